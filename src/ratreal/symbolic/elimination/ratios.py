"""Equations from a relation that is too long to write with its constants as symbols.

With numbers for the constants it is short. The Wronskian says which ratios of its coefficients the data determine,
and one replay for each constant says which of them depend on a few constants only. Those ratios are then found by a
replay with just these few as symbols, or by interpolation.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement
from math import comb, prod
from operator import itemgetter

import numpy as np
from flint import nmod_mat, nmod_mpoly

from ratreal.errors import TooLarge
from ratreal.symbolic.elimination.polynomials import Monomial, by_monomial, distinct
from ratreal.symbolic.elimination.states import SignalRelation, SignalSystem, StateElimination
from ratreal.symbolic.elimination.triangular import echelon_form
from ratreal.symbolic.elimination.wronskians import Courses, conditions

# A run on the system with these signals, these constants as symbols, these others moved, and this limit on terms.
Runs = Callable[[SignalSystem, Sequence[int], Mapping[int, int], int], StateElimination]

# Of the coefficients with the same ratios to the rest, so many are compared.
_MOST_MEMBERS = 40
# Matrix entries that may be written in order to try pairs of coefficients at one degree.
_INTERPOLATION_WORK = 300_000
_HIGHEST_DEGREE = 5
# Past this, a replay with symbols is slower than interpolation.
_MOST_SYMBOLIC_TERMS = 30_000
# Each is a replay, and a row of a square matrix.
_MOST_SYZYGY_SAMPLES = 900
# Equations of one degree after which more add nothing, as a rule.
_ENOUGH = 12


class NumericRelation:
    """`run` has found it at the true values.

    Samples share `of_corank_one`, the monomials whose Wronskian has that: a rank at one point is a proved lower bound.
    """

    def __init__(
        self,
        relation: SignalRelation,
        run: StateElimination,
        limit: int,
        runs: Runs,
        courses: Courses,
        of_corank_one: set[tuple[Monomial, ...]],
        tick: Callable[[], None],
    ) -> None:
        self._plan, self._system, self._limit = relation.plan, run.system, limit
        self._runs, self._courses, self._tick = runs, courses, tick
        self._of_corank_one = of_corank_one
        self._prime = run.ring.modulus()
        self._derivatives = list(run.derivatives_in(relation.polynomial))
        table = _numeric_table(relation.polynomial, run)
        self._monomials = sorted(table)
        self._true = [table[monomial] for monomial in self._monomials]
        self._inverses = [pow(value, -1, self._prime) for value in self._true]
        self._classes: list[int] | None = None
        self._signatures: dict[int, list[int]] = {}
        self._samples: list[tuple[dict[int, int], list[int]]] = []
        self._ratios: dict[int, dict[tuple[int, ...], list[list[int]]]] = {}
        self._done: set[tuple[object, ...]] = set()
        self._swells_from = 64

    @property
    def fingerprint(self) -> tuple[int, int]:
        """The same for a multiple of it."""
        return len(self._true), sum(self._true) * sum(self._inverses) % self._prime

    def forget(self, is_number: bool) -> None:
        """A constant has been solved for. Unless it became a number, those that it depends on act differently now."""
        self._samples.clear()
        self._ratios.clear()
        if not is_number:
            self._signatures.clear()
            self._done.clear()

    def equations(
        self, unknown: Sequence[int], point: Sequence[int], width: int, most_samples: int, rng: random.Random
    ) -> Iterator[list[nmod_mpoly]]:
        """A batch for each set of `width` constants that some ratio depends on. Raises `TooLarge` if replays fail."""
        for constant in unknown:
            if constant not in self._signatures:
                moved = self._sample({constant: rng.randrange(1, self._prime)})
                self._signatures[constant] = [a * b % self._prime for a, b in zip(moved, self._inverses, strict=True)]
        if width not in self._ratios:
            supports = self._supports(unknown, width)
            if supports and self._classes is None:
                self._classes = self._determined_classes(rng)
                supports = self._supports(unknown, width)
            self._ratios[width] = {support: self._groups(unknown, support) for support in supports}
        for support, groups in self._ratios[width].items():
            task = (support, sum(map(len, groups)), len(groups))
            if task not in self._done and width < self._swells_from:
                try:
                    found = self._by_replay(support, groups, point)
                except TooLarge:
                    self._swells_from = width
                else:
                    self._done.add(task)
                    yield found
            for degree in range(1, _HIGHEST_DEGREE + 1) if task not in self._done else ():
                if 2 * comb(width + degree, degree) < most_samples and (*task, degree) not in self._done:
                    self._done.add((*task, degree))
                    yield self._by_interpolation(unknown, support, groups, degree, point, rng)

    def syzygies(self, unknown: Sequence[int], degree: int, rng: random.Random) -> list[nmod_mpoly]:
        """An identity Σ a_i(θ) c_i(θ) = 0 is an equation of the a_i's degree, if all c_i/c_j are determined."""
        ring, prime, task = self._system.ring, self._prime, (tuple(unknown), degree)
        if comb(len(unknown) + degree, degree) * len(self._true) > _MOST_SYZYGY_SAMPLES or task in self._done:
            return []
        self._done.add(task)
        self._classes = self._classes or self._determined_classes(rng)
        if len(set(self._classes)) > 1:
            return []
        monomials = _monomials(unknown, degree)
        rows = [
            [prod(moved[constant] for constant in own) * value % prime for own in monomials for value in values]
            for moved, values in self._drawn(unknown, len(monomials) * len(self._true) + 2, rng)
        ]
        kernel, nullity = nmod_mat(rows, prime).nullspace()
        basis = [prod(map(ring.gen, own), start=ring.constant(1)) * value for own in monomials for value in self._true]
        vectors = kernel.transpose().tolist()[:nullity]
        equations = [
            sum((own * entry for own, entry in zip(basis, vector, strict=True) if entry), ring.constant(0))
            for vector in vectors
        ]
        return echelon_form(distinct(equations))

    def _drawn(self, unknown: Sequence[int], count: int, rng: random.Random) -> list[tuple[dict[int, int], list[int]]]:
        """Random values of the constants, with the coefficients there."""
        while len(self._samples) < count:
            moved = {constant: rng.randrange(1, self._prime) for constant in unknown}
            self._samples.append((moved, self._sample(moved)))
        return self._samples[:count]

    def _sample(self, moved: Mapping[int, int]) -> list[int]:
        run = self._runs(self._system, (), moved, 2 * self._limit)
        relation = run.replay(self._plan)
        table = _numeric_table(relation, run)
        if list(run.derivatives_in(relation)) != self._derivatives or table.keys() != set(self._monomials):
            raise TooLarge("the relation has other monomials here. Choose another point.")
        return [table[monomial] for monomial in self._monomials]

    def _determined_classes(self, rng: random.Random) -> list[int]:
        """Two coefficients get the same label if their ratio is the same throughout the Wronskian's kernel."""
        if (shape := (*self._derivatives, *self._monomials)) in self._of_corank_one:
            return [0] * len(self._true)
        columns = [[(monomial, 1)] for monomial in self._monomials]
        rows = conditions(columns, self._derivatives, self._courses, self._prime, self._tick)
        if len(rows) == len(columns) - 1:
            self._of_corank_one.add(shape)
        kernel = {column: rng.randrange(self._prime) for column in range(len(columns)) if column not in rows}
        kernel |= {pivot: -sum(entry * kernel[free] for free, entry in row.items()) for pivot, row in rows.items()}
        return [kernel[place] * inverse % self._prime for place, inverse in enumerate(self._inverses)]

    def _supports(self, unknown: Sequence[int], width: int) -> list[tuple[int, ...]]:
        """The sets of `width` constants on which just the ratio of some two coefficients depends."""
        classes = self._classes or [0] * len(self._true)
        rows = np.unique(np.array([classes, *(self._signatures[constant] for constant in unknown)]).T, axis=0)
        found: set[bytes] = set()
        for place, row in enumerate(rows):
            self._tick()
            differs = rows[place + 1 :] != row
            found.update(map(bytes, differs[~differs[:, 0] & (differs.sum(axis=1) == width), 1:]))
        return sorted(tuple(constant for constant, is_in in zip(unknown, own, strict=True) if is_in) for own in found)

    def _groups(self, unknown: Sequence[int], support: Sequence[int]) -> list[list[int]]:
        """Coefficients whose ratios are determined, depend on the support alone, and are not constant."""
        outside = [self._classes or [], *(self._signatures[other] for other in unknown if other not in support)]
        inside = [self._signatures[constant] for constant in support]
        groups: dict[tuple[int, ...], dict[tuple[int, ...], int]] = defaultdict(dict)
        for place, (key, own) in enumerate(zip(zip(*outside, strict=True), zip(*inside, strict=True), strict=True)):
            groups[key].setdefault(own, place)
        return [list(group.values()) for group in groups.values() if len(group) > 1]

    def _by_replay(self, support: Sequence[int], groups: list[list[int]], point: Sequence[int]) -> list[nmod_mpoly]:
        # A short relation can afford many more terms. In a long one each symbol costs too much for that.
        limit = max(
            min(3 * self._limit, _MOST_SYMBOLIC_TERMS), len(self._true) * (300 if len(self._true) < 500 else 20)
        )
        run = self._runs(self._system, support, {}, limit)
        relation = run.replay(self._plan)
        derivatives = run.derivatives_in(relation)
        table = by_monomial(relation, list(derivatives.values()), len(self._true))
        if list(derivatives) != self._derivatives or table.keys() != set(self._monomials):
            raise TooLarge("the relation has other monomials here. Choose another point.")
        equations = []
        for group in groups:
            self._tick()
            members = sorted((table[self._monomials[place]] for place in group), key=len)[:_MOST_MEMBERS]
            first, *others = map(run.exported, members)
            equations += [_same_ratio(first, other, point) for other in others]
        return sorted(equations, key=len)[:_MOST_MEMBERS]

    def _by_interpolation(
        self,
        unknown: Sequence[int],
        support: Sequence[int],
        groups: list[list[int]],
        degree: int,
        point: Sequence[int],
        rng: random.Random,
    ) -> list[nmod_mpoly]:
        """A ratio c/d = P/Q of this degree is a null vector of the samples of P d - Q c."""
        ring, prime = self._system.ring, self._prime
        monomials = _monomials(support, degree)
        samples = self._drawn(unknown, 2 * len(monomials) + 1, rng)
        powers = [[prod(moved[constant] for constant in own) % prime for own in monomials] for moved, _ in samples]
        pairs = [pair for group in groups for pair in combinations(group[:_MOST_MEMBERS], 2)]
        random.Random(degree).shuffle(pairs)
        basis, equations = [prod(map(ring.gen, own), start=ring.constant(1)) for own in monomials], []
        for pair in pairs[: max(10, _INTERPOLATION_WORK // len(samples) ** 2)]:
            self._tick()
            rows = zip(powers, samples, strict=True)
            matrix = [[power * values[place] % prime for place in pair for power in row] for row, (_, values) in rows]
            kernel, nullity = nmod_mat(matrix, prime).nullspace()
            if nullity:
                top, bottom = (
                    sum((own * int(kernel[start + place, 0]) for place, own in enumerate(basis)), ring.constant(0))
                    for start in (0, len(basis))
                )
                equations.append(_same_ratio(top, bottom, point))
                if len(equations) > _ENOUGH:
                    break
        return equations


def _monomials(variables: Sequence[int], degree: int) -> list[tuple[int, ...]]:
    """Up to that degree, each as its factors."""
    return [own for size in range(degree + 1) for own in combinations_with_replacement(variables, size)]


def _numeric_table(relation: nmod_mpoly, run: StateElimination) -> dict[Monomial, int]:
    slots = itemgetter(*run.derivatives_in(relation).values(), 0)
    return {tuple(map(int, slots(powers)))[:-1]: int(factor) for powers, factor in relation.terms()}


def _same_ratio(top: nmod_mpoly, bottom: nmod_mpoly, point: Sequence[int]) -> nmod_mpoly:
    common = top.gcd(bottom)
    top, bottom = top / common, bottom / common
    return top * bottom(*point) - bottom * top(*point)
