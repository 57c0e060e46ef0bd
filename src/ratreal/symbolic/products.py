"""Linear relations among products of rational functions.

Values at random points, modulo a prime, show which products occur in a relation. Its coefficients
then come from one rational system, and the result is verified by exact substitution.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly, nmod_mat

from ratreal.models.polynomials import multiply, polynomial_ring
from ratreal.models.rational import RationalFunction
from ratreal.models.rings import Array
from ratreal.symbolic.points import random_prime
from ratreal.watch import Watch

Monomial = tuple[int, ...]

_SPARE_POINTS = 4
_COORDINATE_BITS = 14


def monomials(weights: Sequence[int], most_weight: int, limit: int) -> list[Monomial] | None:
    """The exponents whose weighted degree is at most `most_weight`, lightest first. None if more than `limit`."""
    found: list[tuple[int, Monomial]] = [(0, ())]
    for weight in weights:
        found = [
            (used + power * weight, (*powers, power))
            for used, powers in found
            for power in range((most_weight - used) // weight + 1)
        ]
        if len(found) > limit:
            return None
    return [powers for _, powers in sorted(found, key=lambda item: (item[0], item[1][::-1]))]


def growing(weights: Sequence[int], limit: int) -> Iterator[tuple[int, list[Monomial]]]:
    """A weight and the monomials up to it: about twice as many each time, and last the most within `limit`."""
    size, weight = 1, 1
    listed = monomials(weights, weight, limit) if weights else None
    while listed is not None:
        following = monomials(weights, weight + 1, limit)
        if following is None or len(listed) >= 2 * size:
            size = len(listed)
            yield weight, listed
        weight, listed = weight + 1, following


def units(length: int) -> list[Monomial]:
    """The exponents of each function by itself."""
    return [tuple(int(place == own) for place in range(length)) for own in range(length)]


class Samples:
    """The functions' exact values at random integer points, each computed when it is first needed."""

    def __init__(self, functions: Sequence[RationalFunction], rng: Random) -> None:
        self.functions, self.rng = functions, rng
        self._points: list[list[fmpq]] = []
        self._values: list[list[fmpq]] = [[] for _ in functions]

    def values(self, place: int, length: int) -> list[fmpq]:
        while len(self._points) < length:
            draws = (self.rng.getrandbits(_COORDINATE_BITS + 1) for _ in self.functions[0].variables)
            point = [fmpq(draw - 2**_COORDINATE_BITS) for draw in draws]
            if all(function.is_polynomial or function.denominator(*point) for function in self.functions):
                self._points.append(point)
        function, known = self.functions[place], self._values[place]
        known += [function.numerator(*at) / function.denominator(*at) for at in self._points[len(known) : length]]
        return known[:length]


class Products:
    """The `independent` products are proved so. Each of the others seems a combination of earlier ones."""

    def __init__(self, samples: Samples, products: Sequence[Monomial]) -> None:
        self._samples, self._products = samples, products
        self._used = np.flatnonzero(np.any(products, axis=0)).tolist()
        columns = {place: samples.values(place, len(products) + _SPARE_POINTS) for place in self._used}
        primes = (random_prime(31, samples.rng) for _ in count())
        prime = next(each for each in primes if all(value.q % each for own in columns.values() for value in own))
        self._echelon, rank = nmod_mat(_residues(columns, products, prime).tolist(), prime).rref()
        self.independent: list[Monomial] = []
        self._dependent: list[int] = []
        for column, product in enumerate(products):
            if len(self.independent) < rank and self._echelon[len(self.independent), column]:
                self.independent.append(product)
            else:
                self._dependent.append(column)

    def relations(self, watch: Watch, *, using: int | None = None) -> Iterator[fmpq_mpoly]:
        """For each dependent product, a polynomial in coprime integers that vanishes at the functions.

        With `using`, only those in which that function occurs. Bad luck may leave one out.
        """
        for column in self._dependent:
            others = [product for row, product in enumerate(self.independent) if self._echelon[row, column]]
            support = [*others, self._products[column]]
            if using is None or any(powers[using] for powers in support):
                relation = self._solved(support)
                if relation is not None and vanishes(relation, self._samples.functions, watch):
                    yield relation

    def _solved(self, support: list[Monomial]) -> fmpq_mpoly | None:
        size = len(support) - 1
        points = zip(*(self._samples.values(place, size) for place in self._used), strict=True)
        rows = [[_product(point, [powers[place] for place in self._used]) for powers in support] for point in points]
        left: Any = fmpq_mat(size, size, [entry for row in rows for entry in row[:-1]])
        try:
            solution = left.solve(fmpq_mat([[-row[-1]] for row in rows]), algorithm="dixon").entries() if size else []
        except ZeroDivisionError:
            return None
        scale = math.lcm(*(int(entry.q) for entry in solution))
        terms = {powers: value * scale for powers, value in zip(support, [*solution, fmpq(1)], strict=True)}
        polynomial = polynomial_ring(len(support[0])).from_dict(terms)
        return polynomial if polynomial.leading_coefficient() > 0 else -polynomial


def _residues(columns: dict[int, list[fmpq]], products: Sequence[Monomial], prime: int) -> Array:
    """A row for each point and a column for each product."""
    table, exponents = np.ones((len(products) + _SPARE_POINTS, len(products)), dtype=np.int64), np.array(products)
    for place, values in columns.items():
        base = np.array([[int(value.p % prime) * pow(int(value.q), -1, prime) % prime] for value in values])
        for power in range(exponents[:, place].max()):
            raised = exponents[:, place] > power
            table[:, raised] = table[:, raised] * base % prime
    return table


def _product(values: Sequence[fmpq], powers: Sequence[int]) -> fmpq:
    return math.prod((value**power for value, power in zip(values, powers, strict=True) if power), start=fmpq(1))


def vanishes(polynomial: fmpq_mpoly, functions: Sequence[RationalFunction], watch: Watch) -> bool:
    """Whether P(`functions`) = 0 exactly: Horner's rule, with the denominators multiplied through."""
    ring, degrees = functions[0].numerator.context(), [int(degree) for degree in polynomial.degrees()]

    def horner(terms: list[tuple[Any, fmpq]], place: int) -> fmpq_mpoly:
        if not terms or place == len(functions):
            return ring.constant(terms[0][1] if terms else 0)
        watch.tick()
        result, below = ring.constant(0), ring.constant(1)
        for power in range(degrees[place], -1, -1):
            inner = horner([term for term in terms if term[0][place] == power], place + 1)
            result = multiply(result, functions[place].numerator) + multiply(inner, below)
            below = multiply(below, functions[place].denominator) if power else below
        return result

    return horner(list(polynomial.terms()), 0).is_zero()
