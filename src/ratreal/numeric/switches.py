"""A study's formulas in floating point. They take rows: the states, the clock, the inputs and all parameters."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, depending_on, evaluate, number, rebuilt, steps, symbols_in
from ratreal.models.study import Switch
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.scales import ROUNDING
from ratreal.numeric.tapes import program_of

# An argument within this share of its terms from a border is on it, so that 3 * 0.1 >= 0.3 and not 3 * 0.1 > 0.3.
ON_BORDER = 2 * ROUNDING
_KEPT_PROGRAMS = 256
_MOST_POWER = 1024
_FACTORIALS = np.array([*(float(math.factorial(n)) for n in range(171)), math.inf])


class Branches:
    """Formulas, with a program for each choice of branches, so that one which is not taken may be undefined.

    The `gates` are put in where they are 0 or 1, and so is the exponent n of x^n where it is an integer, unless it uses
    one of the `moving` names. As exp(n·log x), that power would have no value for x < 0, nor as 0^0.
    """

    def __init__(
        self, roots: Sequence[Expression], names: Sequence[str], gates: Sequence[str], moving: Sequence[str] = ()
    ) -> None:
        self.roots, self._names = list(roots), names
        used = set(symbols_in(roots))
        self._gates = [name for name in gates if name in used]
        self._columns = np.array([names.index(name) for name in self._gates], dtype=np.intp)
        varying = depending_on(moving, roots)
        self._powers = {step: parts for step in steps(roots) if (parts := _as_power(step)) and parts[1] not in varying}
        self._exponents = program_of([exponent for _, exponent in self._powers.values()], names)
        self._program = lru_cache(_KEPT_PROGRAMS)(self._folded)

    def at(self, row: Array) -> Enclosure:
        if self._powers:
            return self._program(tuple(self._keys(row[None])[0].tolist()))
        return self._program(tuple(gate if gate in (0, 1) else math.inf for gate in row[self._columns].tolist()))

    def __call__(self, rows: Array) -> Array:
        return self._read(lambda program, some: program(some), rows)

    def terms(self, rows: Array) -> Array:
        return self._read(lambda program, some: program.terms(some), rows)

    def _read(self, method: Callable[[Enclosure, Array], Array], rows: Array) -> Array:
        if rows.ndim == 1:
            return method(self.at(rows), rows)
        flat = rows.reshape(-1, rows.shape[-1])
        values = np.empty((len(flat), len(self.roots)))
        for key, places in _groups(self._keys(flat)) if self.roots else ():
            values[places] = method(self._program(key), flat[places])
        return values.reshape(*rows.shape[:-1], len(self.roots))

    def _keys(self, rows: Array) -> Array:
        """The values that are put in, with infinity for one that is not."""
        gates = rows[:, self._columns]
        keys = np.where((gates == 0) | (gates == 1), gates, np.inf)
        if not self._powers:
            return keys
        powers = self._exponents(rows)
        return np.hstack([keys, np.where((np.abs(powers) <= _MOST_POWER) & (powers == powers.round()), powers, np.inf)])

    def _folded(self, key: tuple[float, ...]) -> Enclosure:
        known = {
            name: int(value) for name, value in zip([*self._gates, *self._powers], key, strict=True) if value < np.inf
        }
        made: dict[Expression, Expression] = {}

        def rule(step: Expression, operands: list[Expression]) -> Expression:
            try:
                if step in known:
                    made[step] = made[self._powers[step][0]] ** known[step]
                elif step.operation == "symbol" and step.detail in known:
                    made[step] = number(known[step.detail])
                else:
                    made[step] = rebuilt(step, operands) if tuple(operands) != step.operands else step
            except RatrealError:  # such as a division by 0, in a branch that may yet fold away
                made[step] = Expression(step.operation, tuple(operands), step.detail)
            return made[step]

        return program_of(evaluate(self.roots, rule), self._names)


def _as_power(step: Expression) -> tuple[Expression, Expression] | None:
    """The base and the exponent."""
    if step.operation == "exp" and (product := step.operands[0]).operation == "*":
        for logarithm, exponent in (product.operands[::-1], product.operands):
            if logarithm.operation == "log":
                return logarithm.operands[0], exponent
    return None


def _groups(keys: Array) -> Iterator[tuple[tuple[float, ...], Any]]:
    if (keys == keys[:1]).all():
        yield from ((tuple(key), slice(None)) for key in keys[:1].tolist())
        return
    distinct, numbers = np.unique(keys, axis=0, return_inverse=True)
    for place, key in enumerate(distinct.tolist()):
        yield tuple(key), numbers.ravel() == place


class SwitchGroup:
    """Some switches. `is_inexact` marks those whose argument uses an integrated state."""

    def __init__(self, switches: Sequence[Switch], columns: Array, arguments: Branches, inexact: set[str]) -> None:
        self.switches, self.columns, self.arguments = switches, columns, arguments
        self.is_inexact = np.array([switch.name in inexact for switch in switches], dtype=bool)
        kinds = np.array([switch.kind for switch in switches], dtype=str)
        self._is_strict, self._is_factorial = kinds == ">", kinds == "factorial"
        self._is_floor = self._is_factorial | (kinds == "floor")

    def margins(self, terms: Array, blur: float) -> Array:
        """How near to a border counts as on it. Integrated states are good to the share `blur`."""
        return np.asarray(terms * np.where(self.is_inexact, max(blur, ON_BORDER), ON_BORDER))

    def values(self, arguments: Array, margins: Array) -> Array:
        """NaN where the argument is undefined."""
        values = np.where(self._is_strict, arguments > margins, arguments >= -margins).astype(float)
        if self._is_floor.any():
            nearest = arguments.round()
            floors = np.where(np.abs(arguments - nearest) <= margins, nearest, np.floor(arguments))
            factorials = _FACTORIALS[np.nan_to_num(floors).clip(0, len(_FACTORIALS) - 1).astype(int)]
            values = np.where(self._is_floor, floors, values)
            values = np.where(self._is_factorial, np.where(floors < 0, np.nan, factorials), values)
        return np.where(np.isnan(arguments), np.nan, values)

    def borders(self, held: Array, rises: Array, margins: Array) -> Array:
        """About where arguments that rise, or fall, take their switches off these values."""
        return np.where(self._is_floor, held + rises, 0) + np.where(self._is_strict, margins, -margins)

    def at(self, rows: Array, blur: float) -> Array:
        return self.values(self.arguments(rows), self.margins(self.arguments.terms(rows), blur))


class Switchboard:
    """The switches that some formulas need, in levels that each use only those before."""

    def __init__(self, switches: Sequence[Switch], guards: Callable[[Sequence[Switch]], SwitchGroup]) -> None:
        depths: dict[str, int] = {}
        for switch in switches:
            depths[switch.name] = 1 + max((depths.get(name, 0) for name in symbols_in([switch.argument])), default=0)
        self._levels = [
            guards([switch for switch in switches if depths[switch.name] == depth])
            for depth in sorted(set(depths.values()))
        ]

    def settle(self, rows: Array, blur: float = 0.0) -> Array:
        """Gives the switches in these rows the values that the rest calls for."""
        with np.errstate(all="ignore"):
            for level in self._levels:
                rows[..., level.columns] = level.at(rows, blur)
        return rows


def needed(switches: Sequence[Switch], roots: Sequence[Expression]) -> list[Switch]:
    """Those that the roots use, even by way of others."""
    used = set(symbols_in(roots))
    for switch in reversed(switches):
        if switch.name in used:
            used.update(symbols_in([switch.argument]))
    return [switch for switch in switches if switch.name in used]
