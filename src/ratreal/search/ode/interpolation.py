"""Rational functions over Q from their values modulo primes.

One changed variable at a time shows what each function depends on, and often that it has a mere power of that
variable as a factor. The monomials in the other variables are found one variable at a time (after Zippel, 1979).
The coefficients are then solved for at fresh points, modulo as many primes as their size asks for.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count, islice

from flint import fmpq, fmpq_mpoly, nmod_mat

from ratreal.expressions.polynomials import polynomial_ring
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.proofs.ode.trials import modular_point

Residues = Mapping[str, int]
# The values of all the functions at a point, modulo a prime.
BlackBox = Callable[[Residues, int], Sequence[int]]
Monomial = tuple[tuple[str, int], ...]
# The monomials of a numerator and of its denominator.
Shape = tuple[list[Monomial], list[Monomial]]
Sample = tuple[Residues, Sequence[int]]

# In one variable. Witnesses that a person can read stay far below this, and below so many monomials.
_HIGHEST_DEGREE, _MOST_MONOMIALS = 8, 400
# Coefficients of up to 100 digits above and below.
_MOST_PRIMES = 12
# A random residue passes for a fraction this much smaller than its modulus allows about once in 2^16.
_SPARE_BITS = 20


def random_prime(rng: random.Random) -> int:
    return modular_point(rng).prime


def null_vectors(rows: Sequence[Sequence[int]], prime: int) -> list[list[int]]:
    """In echelon form: each ends with a 1, where all others are 0."""
    reduced, rank = nmod_mat(list(map(list, rows)), prime).rref()
    width, pivots = reduced.ncols(), list[int]()
    for row in range(rank):
        pivots.append(next(c for c in range(pivots[-1] + 1 if pivots else 0, width) if int(reduced[row, c])))
    vectors = []
    for free in sorted(set(range(width)).difference(pivots)):
        vector = [0] * width
        vector[free] = 1
        for row, pivot in enumerate(pivots):
            vector[pivot] = int(-reduced[row, free])
        vectors.append(vector)
    return vectors


def small_fraction(residue: int, modulus: int) -> Fraction | None:
    """The fraction with this residue, if there is one that is too small to be chance (Monagan, 2004)."""
    (previous, current), (before, factor) = (modulus, residue % modulus), (0, 1)
    while current * abs(factor) << _SPARE_BITS > modulus:
        times = previous // current
        previous, current, before, factor = current, previous - times * current, factor, before - times * factor
    return Fraction(current, factor) if current or factor == 1 else None


class Interpolation:
    """Of the functions of `names` that `box` gives. They probably depend on the `likely` names, and on few others.

    `spend` is told the number of entries of each matrix before it is built, and may raise.
    """

    def __init__(
        self,
        box: BlackBox,
        names: tuple[str, ...],
        likely: Sequence[str],
        rng: random.Random,
        spend: Callable[[int], None],
    ) -> None:
        self._box, self._names, self._rng, self._spend = box, names, rng, spend
        self._primes = [random_prime(rng)]
        self._base = {name: rng.randrange(1, self._primes[0]) for name in names}
        self._values = box(self._base, self._primes[0])
        self._pools: dict[tuple[tuple[str, ...], int], list[Sample]] = {}
        self._columns: dict[tuple[Monomial, tuple[str, ...], int], list[int]] = {}
        others = tuple(name for name in names if name not in likely)
        groups = [*zip(likely), others] if self._samples(names, 1, self._primes[0])[0][1] != self._values else []
        relevant = [name for group in groups for name in self._relevant(group)]
        self._powers = [{name: self._power(name, place) for name in relevant} for place in range(len(self._values))]
        self._order = tuple(name for name in relevant if any(own[name] is None for own in self._powers))

    def function(self, place: int) -> RationalFunction | None:
        """None if it is too large, or is no such function."""
        shape = self._shape(place, self._powers[place], self._order) if self._values[place] else ([], [()])
        return None if shape is None else self._solved(place, shape)

    def _samples(self, varied: tuple[str, ...], number: int, prime: int) -> list[Sample]:
        """The functions share them."""
        pool = self._pools.setdefault((varied, prime), [])
        while len(pool) < number:
            point = self._base | {name: self._rng.randrange(1, prime) for name in varied}
            pool.append((point, self._box(point, prime)))
        return pool[:number]

    def _relevant(self, group: tuple[str, ...]) -> Iterator[str]:
        """Those on which some function depends, by halving."""
        if group and self._samples(group, 1, self._primes[0])[0][1] != self._values:
            if len(group) == 1:
                yield group[0]
            else:
                yield from self._relevant(group[: len(group) // 2])
                yield from self._relevant(group[len(group) // 2 :])

    def _power(self, name: str, place: int) -> int | None:
        """The power of `name` that is all of a function's dependence on it, if there is one."""
        prime = self._primes[0]
        ((point, values),) = self._samples((name,), 1, prime)
        before, after, old, new = self._values[place], values[place], 1, 1
        for power in range(_HIGHEST_DEGREE + 1):
            if (before * new - after * old) % prime == 0:
                return power
            if (before * old - after * new) % prime == 0:
                return -power
            old, new = old * self._base[name] % prime, new * point[name] % prime
        return None

    def _shape(self, place: int, powers: Mapping[str, int | None], order: tuple[str, ...]) -> Shape | None:
        above = [tuple((name, power) for name, power in powers.items() if power and power > 0)]
        below = [tuple((name, -power) for name, power in powers.items() if power and power < 0)]
        prime = self._primes[0]
        for stage, name in enumerate(order):
            if powers[name] is not None:
                continue
            for degree in count(1):
                shape: Shape = _with_powers(above, name, degree), _with_powers(below, name, degree)
                if degree > _HIGHEST_DEGREE or sum(map(len, shape)) > _MOST_MONOMIALS:
                    return None
                if vector := self._coefficients(place, shape, order[: stage + 1], prime):
                    break
            above = [monomial for monomial, value in zip(shape[0], vector, strict=False) if value]
            below = [monomial for monomial, value in zip(shape[1], vector[len(shape[0]) :], strict=True) if value]
        return above, below

    def _coefficients(self, place: int, shape: Shape, varied: tuple[str, ...], prime: int) -> list[int]:
        """From one sample more than they need, so that a wrong shape has none."""
        self._spend((size := sum(map(len, shape))) ** 2)
        samples = self._samples(varied, size, prime)
        above, below = ([self._column(monomial, varied, size, prime) for monomial in part] for part in shape)
        below = [[-term * values[place] for term, (_, values) in zip(own, samples, strict=True)] for own in below]
        return next(iter(null_vectors(list(zip(*above, *below, strict=True)), prime)), [])

    def _column(self, monomial: Monomial, varied: tuple[str, ...], size: int, prime: int) -> list[int]:
        """Its values at the first samples. Each is that of a shorter monomial, times a power."""
        if not monomial:
            return [1] * size
        column, (name, power) = self._columns.setdefault((monomial, varied, prime), []), monomial[-1]
        if (known := len(column)) < size:
            pairs = zip(self._column(monomial[:-1], varied, size, prime), self._pools[varied, prime], strict=False)
            column += [term * point[name] ** power % prime for term, (point, _) in islice(pairs, known, None)]
        return column[:size]

    def _solved(self, place: int, shape: Shape) -> RationalFunction | None:
        residues, modulus = [0] * sum(map(len, shape)), 1
        for attempt in range(_MOST_PRIMES):
            if attempt == len(self._primes):
                self._primes.append(random_prime(self._rng))
            prime = self._primes[attempt]
            if not (vector := self._coefficients(place, shape, self._names, prime)):
                return None
            inverse = pow(modulus, -1, prime)
            residues = [
                old + (new - old) * inverse % prime * modulus for old, new in zip(residues, vector, strict=True)
            ]
            modulus *= prime
            fractions = [value for residue in residues if (value := small_fraction(residue, modulus)) is not None]
            if len(fractions) == len(residues):
                parts = fractions[: len(shape[0])], fractions[len(shape[0]) :]
                return quotient(
                    self._names, *(polynomial(self._names, *pair) for pair in zip(shape, parts, strict=True))
                )
        return None


def _with_powers(monomials: list[Monomial], name: str, degree: int) -> list[Monomial]:
    return [(*monomial, (name, power)) if power else monomial for power in range(degree + 1) for monomial in monomials]


def polynomial(names: tuple[str, ...], monomials: Sequence[Monomial], coefficients: Sequence[Fraction]) -> fmpq_mpoly:
    terms = {
        tuple(powers.get(name, 0) for name in names): fmpq(value.numerator, value.denominator)
        for powers, value in zip(map(dict, monomials), coefficients, strict=True)
    }
    return polynomial_ring(len(names)).from_dict(terms)
