"""How many of the points with the true gauge lie on one orbit of the kernel's fields.

Move the gauge along a line, and follow the true point as a power series in the line's parameter. A generic coordinate
of it is an algebraic function, whose degree is that number.
"""

from __future__ import annotations

import random
from dataclasses import dataclass

from flint import nmod_mat, nmod_poly

from ratreal.search.ode.solutions.sample import Sample
from ratreal.search.ode.solutions.taylor import value_of

# The degree of the curve in the line's parameter is sought up to this, and with it at most so many terms.
_HIGHEST_DEGREE, _MOST_TERMS = 24, 128
# Conditions beyond the unknowns of a relation, so that none holds by chance.
_SPARE_TERMS = 4


@dataclass(frozen=True)
class _Truncated:
    series: nmod_poly
    length: int

    def __add__(self, other: _Truncated) -> _Truncated:
        return _Truncated(self.series + other.series, self.length)

    def __sub__(self, other: _Truncated) -> _Truncated:
        return _Truncated(self.series - other.series, self.length)

    def __mul__(self, other: _Truncated) -> _Truncated:
        return _Truncated(self.series.mul_low(other.series, self.length), self.length)

    def __truediv__(self, other: _Truncated) -> _Truncated:
        if not other.series[0]:
            raise ZeroDivisionError
        return self * _Truncated(other.series.inverse_series_trunc(self.length), self.length)


def points_on_orbit(sample: Sample, divisors: list[int], rng: random.Random) -> int | None:
    """It is one of the `divisors`, which ascend. None if the curve's degree is too high."""
    curve = _OrbitCurve(sample, rng)
    for height in range(1, _HIGHEST_DEGREE + 1):
        # The least height comes first, since a multiple of the minimal polynomial has no less of either degree.
        for degree in divisors:
            length = (degree + 1) * (height + 1) + _SPARE_TERMS
            if length > _MOST_TERMS:
                break
            coordinate = curve.coordinate(length)
            powers = [coordinate.pow_trunc(power, length) for power in range(degree + 1)]
            rows = [
                [0] * shift + [own[k] for k in range(length - shift)] for own in powers for shift in range(height + 1)
            ]
            if nmod_mat(rows, sample.prime).rank() < len(rows):
                return degree
    return None


class _OrbitCurve:
    """Hensel's lifting, with the Jacobian at the true point throughout."""

    def __init__(self, sample: Sample, rng: random.Random) -> None:
        self._sample, prime, program = sample, sample.prime, sample.rational.program
        self._free = [name for name in program.unknowns if name not in sample.gauge]
        self._weights = [rng.randrange(prime) for _ in self._free]
        self._values = {name: nmod_poly([sample.start.draw(name)], prime) for name in program.unknowns}
        self._mixture = [[rng.randrange(prime) for _ in range(len(sample.outputs) * sample.order)] for _ in self._free]
        shift = nmod_poly([0, 1], prime)
        columns = [self._residual(self._values | {name: self._values[name] + shift}, 1) for name in self._free]
        self._inverse = nmod_mat(columns, prime).transpose().inv()
        for name in sample.gauge:
            self._values[name] += shift * rng.randrange(1, prime)
        self._length = 1

    def coordinate(self, length: int) -> nmod_poly:
        prime = self._sample.prime
        for order in range(self._length, length):
            correction = self._inverse * nmod_mat([[own] for own in self._residual(self._values, order)], prime)
            for name, entry in zip(self._free, correction.entries(), strict=True):
                self._values[name] -= nmod_poly([0] * order + [entry], prime)
        self._length = max(self._length, length)
        terms = (self._values[name] * weight for name, weight in zip(self._free, self._weights, strict=True))
        return sum(terms, nmod_poly([], prime)).truncate(length)

    def _residual(self, values: dict[str, nmod_poly], order: int) -> list[int]:
        """That term of random sums of the outputs' Taylor coefficients, one for each unknown that follows."""
        sample, program = self._sample, self._sample.rational.program

        def scalar(value: int) -> _Truncated:
            return _Truncated(nmod_poly([value % sample.prime], sample.prime), order + 1)

        start = {name: _Truncated(series, order + 1) for name, series in values.items()}
        start |= {name: value_of(own, start, scalar) for name, own in program.initial.items()}
        series = sample.series_over([start[name] for name in program.variables], scalar)
        terms = [int(term.series[order]) for signal in sample.outputs for term in series.terms(signal, sample.order)]
        return [sum(a * b for a, b in zip(row, terms, strict=True)) % sample.prime for row in self._mixture]
