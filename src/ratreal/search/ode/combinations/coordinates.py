"""Solving invariants for the variables, which makes them coordinates on the space of orbits.

Each step solves one invariant for a variable in which it has degree 1. If that exhausts them, the old variables are
rational in the invariants and in the variables left over, so the invariants generate all others.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from flint import fmpq_mpoly, nmod_mat

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, substitute, symbols_in
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.search.ode.combinations.blocks import Block
from ratreal.search.ode.quotients import Quotients
from ratreal.watch import Tick

# Values for a variable that is fixed, the simplest first.
CONSTANTS = (0, 1, 2, 3)
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Coordinates:
    """`values` has moved variables in terms of the invariants, by `slot`, and of the other moved variables.

    Each invariant was solved for the variable at its place in `solved_for`. Where it has a higher degree in that
    variable, the variable has no value, and `equations` has what is 0 for it.
    """

    values: Mapping[str, Expression]
    solved_for: Sequence[str]
    equations: Mapping[str, Expression]


def slot(place: int) -> str:
    return f'"invariant {place}'  # no model's name has a quote


def coordinates(
    block: Block, invariants: Sequence[RationalFunction], tick: Tick, section: Mapping[str, int] | None = None
) -> Coordinates | None:
    """`section` fixes some variables from the outset."""
    with suppress(RatrealError):  # a pole, or an expansion that is too large
        return _Solver(block, invariants, tick).solved(section or {})
    return None


class _Solver:
    def __init__(self, block: Block, invariants: Sequence[RationalFunction], tick: Tick) -> None:
        self._block, self._tick = block, tick
        slots = [slot(place) for place in range(len(invariants))]
        self._ring = Quotients([*block.variables, *slots], block.ring.atoms.values())
        self._slots = RationalFunction.generators(self._ring.names)[len(block.variables) :]
        self._waiting = {place: function.over(self._ring.names) for place, function in enumerate(invariants)}
        self._has_state = [block.cost(function)[0] > 0 for function in invariants]
        atoms = [block.ring.atoms[name] for own in invariants for name in own.support if name in block.ring.atoms]
        self._open = [name for name in block.moved if name not in symbols_in(atoms)]
        self._values: dict[str, RationalFunction] = {}

    def solved(self, section: Mapping[str, int]) -> Coordinates | None:
        for name, value in section.items():
            self._put(name, RationalFunction.constant(value, self._ring.names))
        solved_for, equations = {}, {}
        while self._waiting:
            self._tick()
            if step := min(self._linear_steps(), key=lambda step: step[0], default=None):
                place, name = step[1:]
                equation, index = self._equation(place), self._ring.names.index(name)
                del self._waiting[place]
                self._put(name, quotient(self._ring.names, -equation.subs({index: 0}), equation.derivative(index)))
            elif self._fix_one():
                continue
            else:
                place = next(iter(self._waiting))
                name = next((name for name in self._waiting[place].support if name in self._open), "")
                if not name:
                    return None
                equations[name] = (self._waiting.pop(place) - self._slots[place]).expression()
                self._open.remove(name)
            solved_for[place] = name
        values = {name: self._ring.expression(value) for name, value in self._values.items()}
        equations = dict(zip(equations, substitute(list(equations.values()), self._ring.atoms | values), strict=True))
        return Coordinates(values, [solved_for[place] for place in sorted(solved_for)], equations)

    def _equation(self, place: int) -> fmpq_mpoly:
        function = self._waiting[place]
        return function.numerator - self._slots[place].numerator * function.denominator

    def _linear_steps(self) -> Iterator[tuple[tuple[int, ...], int, str]]:
        """Best is an invariant without states, then a variable of its own kind that few others hold."""
        supports = {place: function.support for place, function in self._waiting.items()}
        for place, support in supports.items():
            equation = self._equation(place)
            degrees = dict(zip(self._ring.names, equation.degrees(), strict=True))
            for name in (name for name in support if name in self._open and degrees[name] == 1):
                factor = equation.derivative(self._ring.names.index(name))
                is_alike = self._has_state[place] == (name in self._block.states)
                uses = sum(name in own for own in supports.values())
                yield (self._has_state[place], not is_alike, len(factor), uses, factor.total_degree()), place, name

    def _put(self, name: str, value: RationalFunction) -> None:
        self._waiting, self._values = self._with(self._waiting, name, value), self._with(self._values, name, value)
        self._open.remove(name)
        self._values[name] = value

    def _with(
        self, functions: dict[_Key, RationalFunction], name: str, value: RationalFunction
    ) -> dict[_Key, RationalFunction]:
        changed = {key: function.expression() for key, function in functions.items() if name in function.support}
        roots = substitute(list(changed.values()), {name: value.expression()}) if changed else []
        return functions | dict(zip(changed, self._ring.functions(roots), strict=True))

    def _fix_one(self) -> bool:
        """Give a value to a variable, if the invariants that wait stay independent functions of the others."""
        held = [name for name in self._open if any(name in own.support for own in self._waiting.values())]
        for name in sorted(held, key=lambda name: (name in self._block.states, -held.index(name))):
            for constant in CONSTANTS:
                with suppress(RatrealError):  # a pole
                    value = RationalFunction.constant(constant, self._ring.names)
                    if self._are_independent(self._with(self._waiting, name, value), held):
                        self._put(name, value)
                        return True
        return False

    def _are_independent(self, functions: dict[int, RationalFunction], names: list[str]) -> bool:
        block = self._block
        point = [block.rng.randrange(block.prime) for _ in self._ring.names]
        rows = [[block.at(function.derivative(name), point) for name in names] for function in functions.values()]
        return bool(nmod_mat(rows, block.prime).rank() == len(rows))
