"""Which side of each switch an experiment starts on, and what that answer rests on.

Just after the start, an analytic function has the sign of its first derivative that is not 0. Known numbers or the
stated domain may decide that sign. Otherwise it is an assumption, which one real point of the domain shows can be met.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ratreal.expressions.expression import Expression, derivative, steps, symbols_in
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.proofs.study.folding import with_settings, with_switches, with_values
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.posed import PosedStudy
from ratreal.text import listed

# A guard that is still 0 after so many derivatives, or whose derivatives grow so long, is left open.
_HIGHEST_ORDER, _MOST_STEPS = 6, 20_000
# Beyond this a factorial is no value that a model means.
_LARGEST_FACTORIAL = 170
# Between the name of a state and the number of a steady state. No model's name has a quote.
STEADY = '"steady'


@dataclass(frozen=True)
class Assumed:
    """The `defaults` are positive, and so are the `conditions`, which are in the unknowns and the first inputs."""

    defaults: frozenset[str] = frozenset()
    conditions: tuple[Expression, ...] = ()

    def __or__(self, other: Assumed) -> Assumed:
        return Assumed(self.defaults | other.defaults, tuple(dict.fromkeys(self.conditions + other.conditions)))

    def __bool__(self) -> bool:
        return bool(self.defaults or self.conditions)

    def sentences(self, order: Iterable[str]) -> list[str]:
        names, found = [name for name in order if name in self.defaults], []
        if names:
            found.append(f"{listed(names, len(names), 'and')} {'is' if len(names) == 1 else 'are'} positive.")
        if texts := sorted(map(condition_text, self.conditions)):
            found.append(f"At the start, {listed(texts, len(texts), 'and')}.")
        return found


def condition_text(condition: Expression) -> str:
    relation = ">"
    while condition.operation == "-" and condition.operands[0].rational == 0:
        condition, relation = condition.operands[1], "<" if relation == ">" else ">"
    left, right = condition.operands if condition.operation == "-" else (condition, 0)
    return re.sub(rf"{STEADY}\d*", " at rest", f"{left!r} {relation} {right!r}")


def joined(parts: Iterable[Assumed]) -> Assumed:
    total = Assumed()
    for part in parts:
        total = total | part if part else total
    return total


class Open(Exception):
    """Nothing that may be used decides this sign."""


class Sides:
    """Signs at the start. Unless it `may_assume`, only those that hold on the whole stated domain.

    The `real` point chooses the sides. `hidden` symbols have no value there, and of those the `positive` are so.
    """

    def __init__(
        self,
        posed: PosedStudy,
        real: RealPoint,
        *,
        may_assume: bool,
        hidden: Collection[str] = (),
        positive: Collection[str] = (),
    ) -> None:
        self.posed, self.real, self.may_assume, self._positive = posed, real, may_assume, frozenset(positive)
        self._hidden = {*hidden, *posed.switches, *posed.states, *posed.study.model.finite_inputs, *posed.weights}
        self._signs: dict[Expression, tuple[int, Assumed] | None] = {}

    def sign(self, value: Expression) -> tuple[int, Assumed]:
        """Of an expression in the unknowns. It is 0 only for one that is always 0. Raises `Open`."""
        if value not in self._signs:
            self._signs[value] = self._sign(value)
        if (found := self._signs[value]) is None:
            raise Open
        return found

    def _sign(self, value: Expression) -> tuple[int, Assumed] | None:
        domain = self.posed.domain
        if (sign := domain.sign(value, self._positive)) or value.rational is not None:
            return sign, Assumed()
        at_point = self._at_point(value)
        if not at_point and is_proved_zero(value):
            return 0, Assumed()
        if not self.may_assume:
            return None
        defaults = domain.defaults_in(value)
        if sign := domain.sign(value, self._positive | defaults):
            return sign, Assumed(defaults)
        return (at_point, Assumed(conditions=(at_point * value if at_point > 0 else -value,))) if at_point else None

    def _at_point(self, value: Expression) -> int:
        with suppress(Singular), self.real.arithmetic():
            if self._hidden.isdisjoint(symbols_in([value])):
                (found,) = self.real.values([value])
                return int(found > 0) - int(found < 0)
        return 0

    def is_nonzero(self, value: Expression) -> bool:
        """Whether that is shown for almost all values."""
        if value.rational is not None:
            return value.rational != 0
        return bool(self._at_point(value) or self.posed.domain.sign(value, self._positive))

    def switches(
        self,
        names: Collection[str],
        settings: Mapping[str, Expression],
        start: Mapping[str, Expression],
        *,
        is_after: bool,
    ) -> dict[str, tuple[int, Assumed]]:
        """The values of those that can be decided: at the instant when the states are `start`, or just after it.

        A switch's assumptions include those of the switches that it was decided with.
        """
        found: dict[str, tuple[int, Assumed]] = {}
        for _ in range(2):  # a derivative may need a later switch
            for name, switch in self.posed.switches.items():
                if name in names and name not in found:
                    with suppress(Open):
                        reader = _Reading(self, found, settings, start, is_after=is_after)
                        found[name] = reader.value(switch.kind, switch.argument), reader.assumed
        return found


class _Reading:
    """One switch's value, which collects what it has `assumed`."""

    def __init__(
        self,
        sides: Sides,
        known: Mapping[str, tuple[int, Assumed]],
        settings: Mapping[str, Expression],
        start: Mapping[str, Expression],
        *,
        is_after: bool,
    ) -> None:
        self._sides, self._known, self._settings, self._start, self._is_after = sides, known, settings, start, is_after
        self.assumed = Assumed()

    def value(self, kind: str, argument: Expression) -> int:
        if kind in (">", ">="):
            return int(self._sign(argument) >= (kind == ">"))
        whole = self._floor(argument)
        if kind == "factorial" and not 0 <= whole <= _LARGEST_FACTORIAL:
            raise Open
        return whole if kind == "floor" else math.factorial(whole)

    def _floor(self, argument: Expression) -> int:
        at_start = self._put(with_values([self._put(argument)], self._start)[0])
        try:
            with self._sides.real.arithmetic():
                guess = math.floor(at_start.rational or float(self._sides.real.values([at_start])[0]))
        except (Singular, OverflowError):
            raise Open from None
        guess -= self._sign(argument - guess) < 0
        if self._sign(argument - guess) < 0 or self._sign(argument - (guess + 1)) >= 0:
            raise Open
        return guess

    def _put(self, root: Expression) -> Expression:
        """With the settings, and the switches that are known. Those come first, and settings may hold more."""
        for values in (self._settings, {}):
            used = {name: self._known[name] for name in symbols_in([root]) if name in self._known}
            self.assumed |= joined(assumed for _, assumed in used.values())
            (root,) = with_settings(with_switches([root], {name: value for name, (value, _) in used.items()}), values)
        return root

    def _sign(self, argument: Expression) -> int:
        posed, current = self._sides.posed, self._put(argument)
        for _ in range(_HIGHEST_ORDER + 1):
            sign, assumed = self._sides.sign(self._put(with_values([current], self._start)[0]))
            self.assumed |= assumed
            if sign or not self._is_after or current.rational is not None:
                return sign
            names = symbols_in([current])
            if not set(names).isdisjoint((*posed.inputs, *posed.switches)) or len(steps([current])) > _MOST_STEPS:
                break
            velocities = {name: self._put(posed.rates[name]) for name in names if name in posed.rates}
            if any(step.operation == "/" and step.operands[1].rational == 0 for step in steps([current])):
                break
            current = derivative([current], velocities)[0]
        raise Open
