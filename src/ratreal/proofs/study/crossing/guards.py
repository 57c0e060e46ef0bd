"""The first time within a step at which a guard on the states is 0.

Lemma. A guard that begins a piece of time on its side stays there if it, or its derivative, has that sign throughout.
So it does if its `lead` has had that sign ever since the stretch began. If its derivative has the other sign throughout
and it ends on the other side, it is 0 just once, and Newton's method on intervals keeps that time enclosed.
"""

from collections.abc import Mapping, Sequence

from flint import arb

from ratreal.expressions.expression import Expression, derivative
from ratreal.proofs.study.crossing.flow import Stuck, TaylorStep
from ratreal.proofs.study.crossing.instant import PointSigns, SwitchGuard, are_alike, sign_of
from ratreal.watch import checkpoint

# Pieces of one step. More are needed only where a guard touches its border, or two cross at once.
_MOST_PIECES = 200
# Each of Newton's steps doubles the bits.
_NEWTON_STEPS = 16


class Lookout:
    """For the steps of one stretch, in order."""

    def __init__(self, guards: Sequence[SwitchGuard], rates: Mapping[str, Expression], signs: PointSigns) -> None:
        self._states, self._signs = tuple(rates), signs
        self._guards: list[SwitchGuard] = []
        for guard in guards:
            if not any(are_alike(guard.formula, other.formula) for other in self._guards):
                self._guards.append(guard)
        self.speeds = dict(zip(self._guards, derivative([g.formula for g in self._guards], rates), strict=True))
        self._leading = set(self._guards)

    def first_crossing(self, step: TaylorStep) -> tuple[SwitchGuard, arb] | None:
        pending = [(arb(0), step.length)] if self._guards else []
        for _ in range(_MOST_PIECES):
            if not pending:
                return None
            checkpoint()
            low, high = pending.pop()
            roots = [root for guard in self._guards for root in (guard.formula, self.speeds[guard], guard.lead)]
            values = dict(zip(roots, self._values(roots, step, low.union(high)), strict=True))
            leading = {guard for guard in self._leading if sign_of(values[guard.lead]) == guard.side}
            unclear = [
                guard
                for guard, speed in self.speeds.items()
                if not (values[guard.formula].is_finite() and values[speed].is_finite())
                or not (guard in leading or guard.side in (sign_of(values[guard.formula]), sign_of(values[speed])))
            ]
            if not unclear:
                self._leading = leading
                continue
            guard = unclear[0]
            if len(unclear) == 1 and sign_of(values[self.speeds[guard]]) == -guard.side:
                last = sign_of(self._values([guard.formula], step, high)[0])
                if last == -guard.side and values[guard.formula].is_finite():
                    return guard, self._root(guard, step, low, high)
            middle = ((low + high) / 2).mid()
            pending += [(middle, high), (low, middle)]
        raise Stuck("a guard touches its border, or two cross at once")

    def _root(self, guard: SwitchGuard, step: TaylorStep, low: arb, high: arb) -> arb:
        time = low.union(high)
        for _ in range(_NEWTON_STEPS):
            (value,), (speed,) = (
                self._values([guard.formula], step, time.mid()),
                self._values([self.speeds[guard]], step, time),
            )
            if low < time.mid() < high and sign_of(speed) and value.is_finite():
                time = time.intersection(time.mid() - value / speed)
        return time

    def _values(self, roots: Sequence[Expression], step: TaylorStep, time: arb) -> list[arb]:
        return self._signs.values(roots, dict(zip(self._states, step.values_at(time), strict=True)))
