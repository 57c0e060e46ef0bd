"""An experiment at one instant: the switches' values then, and the analytic system that it follows afterwards.

A state's value is a formula in the unknowns, and in symbols for what was integrated. A sign counts if a ball shows it,
and a zero only if it is an identity. So every answer here is the same for all values near the point.

Lemma. Just after an instant, an analytic function has the sign of its first derivative that is not 0. For a guard that
is 0 at the instant, every side is tried, and exactly one may agree with the system that it leads to. That refuses both
a solution that slides along a border and one that may leave it either way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from flint import arb

from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, depending_on, derivative, number, steps, symbol, symbols_in
from ratreal.models.study import Formulas, Switch
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.proofs.study.crossing.flow import Graded, Stuck
from ratreal.proofs.study.folding import ZERO, staying_zero, with_settings, with_switches, with_values

# A guard that is still 0 after so many derivatives, or whose derivatives grow so long, is given up.
_HIGHEST_ORDER, _MOST_STEPS = 6, 20_000
# Each guard on its border triples the systems to try.
_MOST_ON_BORDERS = 4
# Beyond this a factorial is no value that a model means.
_LARGEST_FACTORIAL = 170


@dataclass
class PointSigns:
    """Of formulas in the `symbols`. Those in `zeros` are 0 because a crossing was defined by that.

    `read` has each switch whose side was asked for, with the value of its argument then.
    """

    symbols: Callable[[str], Graded]
    zeros: list[Expression] = field(default_factory=list)
    decided: dict[Expression, int] = field(default_factory=dict)
    read: list[tuple[Switch, Expression]] = field(default_factory=list)

    def values(self, roots: Sequence[Expression], states: Mapping[str, arb] | None = None) -> list[arb]:
        states = states or {}
        return enclose(roots, {n: states[n] if n in states else self.symbols(n)[0] for n in symbols_in(roots)})

    def __call__(self, root: Expression) -> int:
        if root.rational is not None:
            return (root.rational > 0) - (root.rational < 0)
        if root not in self.decided:
            (value,) = self.values([root])
            sign = sign_of(value)
            if not (sign or (value.is_finite() and any(are_alike(root, zero) for zero in (ZERO, *self.zeros)))):
                raise Stuck("a sign could not be decided")
            self.decided[root] = sign
        return self.decided[root]

    def is_positive(self, root: Expression) -> bool:
        with suppress(Stuck):
            return self(root) > 0
        return False


def sign_of(value: arb) -> int:
    """0 if the ball does not show one."""
    return int(value > 0) - int(value < 0) if value.is_finite() else 0


def are_alike(one: Expression, other: Expression) -> bool:
    """Whether they are shown to be equal, or opposite."""
    return one is other or is_proved_zero(one - other) or is_proved_zero(one + other)


@dataclass(frozen=True)
class SwitchGuard:
    """A switch keeps its value while `formula` keeps the sign `side`. A stretch begins with `lead` of that sign: the
    formula, or its first derivative that is not 0."""

    switch: Switch
    formula: Expression
    side: int
    lead: Expression


@dataclass(frozen=True)
class Smooth:
    """The system of one stretch. The states in `solved` are formulas in the clock, and are gone from the others."""

    rates: Formulas
    solved: Formulas
    outputs: list[Expression]
    guards: list[SwitchGuard]
    instant: Instant


class _OnBorder(Stuck):
    def __init__(self, guard: Expression) -> None:
        super().__init__("too many guards are 0 at once")
        self.guard = guard


@dataclass
class Instant:
    """When the `states` have these values; or just after, if guards that are then 0 are to take the `sides`."""

    switches: Mapping[str, Switch]
    clock: str
    settings: Formulas
    states: Formulas
    signs: PointSigns
    sides: Mapping[Expression, int] | None = None
    _values: dict[str, int] = field(default_factory=dict)
    _guards: dict[Expression, tuple[Switch, int]] = field(default_factory=dict)

    def put(self, roots: Sequence[Expression]) -> list[Expression]:
        """With the switches and settings put in. Switches go first, and settings may hold more."""
        for settings in (self.settings, {}):
            values = {name: self._value(name) for name in symbols_in(roots) if name in self.switches}
            roots = with_settings(with_switches(roots, values), settings, self.signs.is_positive)
        return list(roots)

    def at(self, roots: Sequence[Expression]) -> list[Expression]:
        """With the states put in too."""
        return with_values(self.put(roots), self.states, self.signs.is_positive)

    def after(self, rates: Formulas, outputs: Sequence[Expression], triggers: Sequence[Expression]) -> Smooth:
        """The one system that the solution follows from here."""
        found: list[Smooth] = []
        pending: list[dict[Expression, int]] = [{}]
        while pending:
            later = Instant(self.switches, self.clock, self.settings, self.states, self.signs, sides := pending.pop())
            try:
                later.put(triggers)
                found += filter(None, [later._smooth(rates, outputs)])
            except _OnBorder as border:
                if len(sides) == _MOST_ON_BORDERS:
                    raise
                pending += [sides | {border.guard: side} for side in (-1, 0, 1)]
        if len(found) != 1:
            raise Stuck("the solution slides along a border, or may leave it in several ways")
        return found[0]

    def _smooth(self, rates: Formulas, outputs: Sequence[Expression]) -> Smooth | None:
        """None if a guard does not go to the side that it was given."""
        roots = [*self.put([*rates.values(), *outputs]), *self._guards]
        solved: dict[str, Expression] = {}
        while found := self._solvable({x: f for x, f in zip(rates, roots, strict=False) if x not in solved}):
            roots, solved = with_values(roots, found, self.signs.is_positive), solved | found
        moving = {state: rate for state, rate in zip(rates, roots, strict=False) if state not in solved}
        guards, last = [], len(rates) + len(outputs)
        for formula, (switch, side) in zip(roots[last:], self._guards.values(), strict=True):
            sign, lead = self._leaving(formula, moving)
            if sign != side:
                return None
            guards += [SwitchGuard(switch, formula, side, lead)] * bool(side)
        return Smooth(moving, solved, roots[len(rates) : last], guards, self)

    def _solvable(self, rates: Formulas) -> dict[str, Expression]:
        """The states that stay at 0, or else those with a constant rate."""

        def is_nonzero(root: Expression) -> bool:
            return bool(sign_of(self.signs.values(with_values([root], self.states))[0]))

        if zeros := staying_zero(rates.items(), {x for x in rates if self.states[x] is ZERO}, is_nonzero):
            return dict.fromkeys(zeros, ZERO)
        varying, elapsed = depending_on(rates, rates.values()), symbol(self.clock) - self.states[self.clock]
        return {x: self.states[x] + f * elapsed for x, f in rates.items() if f not in varying and x != self.clock}

    def _leaving(self, guard: Expression, rates: Formulas) -> tuple[int, Expression]:
        for _ in range(_HIGHEST_ORDER + 1):
            sign = self.signs(with_values([guard], self.states)[0])
            if sign or rates.keys().isdisjoint(symbols_in([guard])) or is_proved_zero(guard):
                return sign, guard
            if len(steps([guard])) > _MOST_STEPS:
                break
            (guard,) = derivative([guard], rates)
        raise Stuck("a guard stays 0 to a high order")

    def _value(self, name: str) -> int:
        if name not in self._values:
            switch = self.switches[name]
            (argument,) = self.put([switch.argument])
            if switch.kind in (">", ">="):
                self._values[name] = int(self._side(switch, argument) >= (switch.kind == ">"))
            else:
                self._values[name] = self._whole(switch, argument)
        return self._values[name]

    def _whole(self, switch: Switch, argument: Expression) -> int:
        (value,) = self.signs.values(with_values([argument], self.states))
        if not abs(value) < 2**50:
            raise Stuck("a floor could not be decided")
        near = round(float(value))
        whole = near - (self._side(switch, argument - near) < 0)
        if self._side(switch, argument - whole) < 0 or self._side(switch, argument - (whole + 1)) >= 0:
            raise Stuck("a floor could not be decided")
        if switch.kind == "factorial" and not 0 <= whole <= _LARGEST_FACTORIAL:
            raise Stuck("a factorial is out of range")
        return whole if switch.kind == "floor" else math.factorial(whole)

    def _side(self, switch: Switch, guard: Expression) -> int:
        (value,) = with_values([guard], self.states)
        side = self.signs(value)
        self.signs.read.append((switch, value))
        if not side and self.sides is not None:
            if self.states.keys() & symbols_in([guard]) <= {self.clock}:
                side = self._leaving(guard, {self.clock: number(1)})[0]
            elif guard in self.sides:
                side = self.sides[guard]
            else:
                raise _OnBorder(guard)
        self._guards[guard] = switch, side
        return side
