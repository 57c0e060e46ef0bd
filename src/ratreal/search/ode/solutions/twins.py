"""Candidates for symmetries, which the checker then accepts or not."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice

from flint import fmpq_mpoly, nmod_mat

from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, number, substitute, symbol
from ratreal.expressions.polynomials import as_fraction
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.expressions.sums import product, total
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.symmetries import Images, is_positive_pair
from ratreal.proofs.ode.uniqueness import ExactDerivation
from ratreal.search.ode.solutions.rounds import ExactPivot
from ratreal.search.ode.solutions.sample import Sample
from ratreal.search.ode.solutions.solver import Solution
from ratreal.search.ode.solutions.taylor import TaylorSeries
from ratreal.watch import Tick

MOST_SYMMETRIES = 24
# Terms held while an image is worked out. Nobody would read a longer one.
_MOST_TERMS = 5_000
_WITNESS_DRAWS = 300


def sign_changes(rational: RationalProgram) -> Iterator[Images]:
    """A basis of those that keep every term's sign in step, from the exponents modulo 2."""
    names = rational.program.variables
    rows: set[tuple[int, ...]] = set()
    for state, function in [
        *rational.moving.items(),
        *rational.initial.items(),
        *((None, y) for y in rational.outputs),
    ]:
        above, below = (
            [[int(power) for power in powers[: len(names)]] for powers in part.monoms()]
            for part in (function.numerator, function.denominator)
        )
        own = [int(name == state) for name in names]
        for first, others in ((below[0], below), ([a + b for a, b in zip(below[0], own, strict=True)], above)):
            rows.update(tuple((a - b) % 2 for a, b in zip(first, other, strict=True)) for other in others)
    kernel, nullity = nmod_mat([[0] * len(names), *map(list, sorted(rows))], 2).nullspace()
    for column in range(nullity):
        yield {name: -symbol(name) for row, name in enumerate(names) if kernel[row, column]}


def permutations(sample: Sample, solutions: Sequence[Solution]) -> Iterator[Images]:
    """Solutions whose variables run as those of the true point do, in another order or with other signs."""
    names = sample.rational.program.variables

    def courses(series: TaylorSeries, sign: int = 1) -> list[tuple[int, ...]]:
        return [
            tuple(int(sign * term) for term in series.terms(place, sample.order + 1)) for place in range(len(names))
        ]

    true = courses(sample.truth)
    images = {course: -symbol(name) for name, course in zip(names, courses(sample.truth, -1), strict=True)}
    images |= {course: symbol(name) for name, course in zip(names, true, strict=True)}
    for solution in (solution for solution in solutions if solution.zero.degree == 1):
        others = courses(sample.series_from(list(map(int, solution.values))))
        moved = {name: other for name, other, own in zip(names, others, true, strict=True) if other != own}
        if moved and images.keys() >= set(moved.values()):
            yield {name: images[course] for name, course in moved.items()}


def other_roots(derivation: ExactDerivation, chain: Sequence[ExactPivot]) -> Iterator[Images]:
    """Each rational way to solve a triangular set, with the data written as functions of the true point."""
    found = _RootFinder(derivation).completed({}, list(chain))
    return (images for images in islice(found, 2 * MOST_SYMMETRIES) if images)


class _RootFinder:
    def __init__(self, derivation: ExactDerivation) -> None:
        self._derivation, self._rational = derivation, derivation.rational
        self._slots = {place: slot for slot, place in derivation.slots.items()}
        self._derivatives: dict[tuple[int, int], RationalFunction] = {}

    def completed(self, images: dict[str, Expression], chain: list[ExactPivot]) -> Iterator[dict[str, Expression]]:
        if not chain:
            yield {name: image for name, image in images.items() if name in self._rational.names}
            return
        *earlier, pivot = chain
        name = self._rational.variables[pivot.place]
        roots = [symbol(name)]
        if images or pivot.relation.degrees()[pivot.place] > 1:
            try:
                roots = self._roots(pivot, images)
            except RatrealError:  # too long, or an initial that is 0 on this branch
                return
        for root in roots:
            yield from self.completed(images if root is symbol(name) else images | {name: root}, earlier)

    def _roots(self, pivot: ExactPivot, images: Mapping[str, Expression]) -> list[Expression]:
        rational = self._rational
        names = (*rational.variables, '"root')
        values = {
            place: self._value(place, images) for place, degree in enumerate(pivot.relation.degrees()) if degree > 0
        } | {pivot.place: symbol(names[-1])}
        (function,) = expand([_program(pivot.relation, values)], names, _MOST_TERMS, rational.tick)
        roots, last = [], len(names) - 1
        for factor, _ in function.numerator.factor()[1]:
            if factor.degrees()[last] == 1:
                slope = factor.derivative(last)
                root = quotient(names, slope * factor.context().gen(last) - factor, slope)
                roots.append(root.expression())
        return roots

    def _value(self, place: int, images: Mapping[str, Expression]) -> Expression:
        if place in self._slots:
            return self._derivative(*self._slots[place]).expression()
        name = self._rational.variables[place]
        return images.get(name, symbol(name))

    def _derivative(self, function: int, order: int) -> RationalFunction:
        """Under constant inputs: a symmetry is the same under all."""
        if order == 0:
            return self._derivation.determined[function]
        if (function, order) not in self._derivatives:
            if (lower := self._derivative(function, order - 1)).size > _MOST_TERMS // 10:
                raise TooLarge("a Lie derivative is too long. Use a smaller model.")
            self._derivatives[function, order] = self._rational.lie_derivative(lower)
        return self._derivatives[function, order]


def _program(polynomial: fmpq_mpoly, values: Mapping[int, Expression]) -> Expression:
    return total(
        number(as_fraction(factor)) * product(value ** int(powers[place]) for place, value in values.items())
        for powers, factor in polynomial.terms()
    )


def positive_point(program: Program, images: Images, rng: random.Random, tick: Tick) -> dict[str, Fraction] | None:
    """One whose image is positive too. The values spread further with each draw, since some must dwarf others."""
    moved = [image for name, image in images.items() if name not in program.real]
    for draw in range(_WITNESS_DRAWS):
        tick()
        spread = 1 + draw // 20
        point = {name: rng.randint(1, 9) * Fraction(2) ** rng.randint(-spread, spread) for name in program.unknowns}
        point = {name: -own if name in program.real and rng.random() < 0.5 else own for name, own in point.items()}
        with suppress(RatrealError):  # a pole
            if all(own.detail > 0 for own in substitute(moved, point)) and is_positive_pair(program, images, point):
                return point
    return None
