"""Invariants from a section: where the orbit of a point arrives once the pivots have fixed values.

The directions are integrated as power series along a straight line in the pivots. If the orbit meets the section
once, the series are those of rational functions, and Padé approximation gives their values at the end of the line.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ratreal.expressions.expression import symbol
from ratreal.expressions.rational import RationalFunction
from ratreal.expressions.sums import total
from ratreal.jets.ode.jet import Jet
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import Singular
from ratreal.search.ode.combinations.blocks import Block
from ratreal.search.ode.fields import ChosenStart
from ratreal.search.ode.interpolation import Interpolation, Residues, null_vectors
from ratreal.search.ode.quotients import echelon
from ratreal.watch import Tick

# Along the line. The invariants of a higher degree are too long to interpolate.
_HIGHEST_DEGREE = 10
# Choices of pivots. Where a section exists at all, most choices of a parameter that is scaled give one.
_ATTEMPTS = 12


def section_invariants(block: Block, tick: Tick) -> Iterator[tuple[dict[str, int], list[RationalFunction]]]:
    """Sections, each with the invariants that are the other moved variables on it. They generate all invariants."""
    if block.ring.atoms or not block.velocities:
        return
    tried = set()
    for attempt in range(_ATTEMPTS):
        order = block.rng.sample(block.moved, len(block.moved))
        fields = echelon(block.velocities, sorted(order, key=block.states.__contains__) if attempt % 3 < 2 else order)
        if frozenset(fields) in tried:
            continue
        tried.add(frozenset(fields))
        # All ones give the shortest invariants, but may be a pole.
        for section in (dict.fromkeys(fields, 1), {pivot: 2 + place for place, pivot in enumerate(fields)}):
            with suppress(Singular):
                if found := _Flow(block, fields, section, tick).invariants():
                    yield section, found
                break


class _Flow:
    def __init__(
        self, block: Block, fields: dict[str, dict[str, RationalFunction]], section: dict[str, int], tick: Tick
    ) -> None:
        self._block, self._section, self._tick = block, section, tick
        self._others = [name for name in block.moved if name not in fields]
        rates = [
            total(symbol(f'"to {p}') * (own[name] / own[p]).expression() for p, own in fields.items() if name in own)
            for name in block.moved
        ]
        constants = (*(name for name in block.variables if name not in block.moved), *(f'"to {p}' for p in fields))
        self._program = Program(tuple(block.moved), constants, (), tuple(rates), (), {})

    def invariants(self) -> list[RationalFunction]:
        block = self._block
        point = dict(zip(block.ring.names, block.draw(), strict=True))
        degrees = []
        for series in self._series(point, block.prime, 2 * _HIGHEST_DEGREE + 2):
            fitting = (d for d in range(1, _HIGHEST_DEGREE + 1) if _denominator(series, d, block.prime))
            if (degree := next(fitting, None)) is None:
                return []
            degrees.append(degree)

        def box(values: Residues, prime: int) -> list[int]:
            pairs = zip(self._series(values, prime, 2 * max(degrees) + 1), degrees, strict=True)
            return [_end_value(series, degree, prime) for series, degree in pairs]

        ends, found = Interpolation(box, block.ring.names, block.variables, block.rng, lambda _: self._tick()), []
        for place in range(len(degrees)):
            if (function := ends.function(place)) is None:
                return []
            found.append(function)
        return found

    def _series(self, values: Residues, prime: int, terms: int) -> list[list[int]]:
        line = {f'"to {pivot}': end - values[pivot] for pivot, end in self._section.items()}
        jet = Jet(self._program, ChosenStart("", False, prime, {**values, **line}), self._tick)
        jet.extend(terms)
        return [[int(jet.values[symbol(name)][order]) for order in range(terms)] for name in self._others]


def _denominator(series: Sequence[int], degree: int, prime: int) -> list[int] | None:
    """Of a quotient of two polynomials of this degree that has all these terms."""
    rows = [[series[order - lag] for lag in range(degree + 1)] for order in range(degree + 1, len(series))]
    return next(iter(null_vectors(rows, prime)), None)


def _end_value(series: Sequence[int], degree: int, prime: int) -> int:
    below = _denominator(series, degree, prime)
    if below is None or sum(below) % prime == 0:
        raise Singular
    above = sum(below[lag] * series[order - lag] for order in range(degree + 1) for lag in range(order + 1))
    return above * pow(sum(below), -1, prime) % prime
