"""A lower bound on the size of a paper-form tanh or sigmoid network that needs only one input value.

Under a constant input, the k-th derivative of an output of r neurons is a polynomial of degree at
most 2k - 1 in r functions. With that weight, the monomials of weight up to d in the derivatives
span at most binom(r + d, r) dimensions. A larger rank of their Taylor series rules out r neurons.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.activations import Logistic
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch, ModularPoint

MOST_DIMENSIONS = 2500
HIGHEST_WEIGHT = 120


@dataclass(frozen=True)
class MonomialCount:
    """The jet `key` at `point`, whose monomials up to `weight` rule out `neurons` neurons."""

    point: ModularPoint
    key: str
    neurons: int
    weight: int

    @property
    def dimensions(self) -> int:
        """The most that a network of that size allows."""
        return math.comb(self.neurons + self.weight, self.neurons)

    @property
    def terms(self) -> int:
        return self.dimensions + self.dimensions // 4 + 16

    @property
    def batch(self) -> Batch:
        return Batch(self.key, 1, self.terms + self.weight // 2, 1)


def applies_to(network: Network) -> bool:
    return isinstance(network.activation, Logistic) and network.is_paper_form


def monomial_series(slopes: Array, count: MonomialCount) -> Array:
    """A row of Taylor coefficients for each monomial. `slopes` holds the series of y', a column an output."""
    from flint import nmod_poly

    prime, terms = count.point.prime, count.terms
    factors, derivatives = [], [nmod_poly(column, prime) for column in (slopes.T.astype(np.int64) % prime).tolist()]
    for weight in range(1, count.weight + 1, 2):
        factors += [(weight, series) for series in derivatives]
        derivatives = [series.derivative() for series in derivatives]

    def products(series: nmod_poly, first: int, room: int) -> Iterator[nmod_poly]:
        yield series
        for index in range(first, len(factors)):
            if factors[index][0] <= room:
                yield from products(series.mul_low(factors[index][1], terms), index, room - factors[index][0])

    chosen = list(islice(products(nmod_poly([1], prime), 0, count.weight), 2 * terms))
    rows = np.zeros((len(chosen), terms), dtype=np.int64)
    for row, series in zip(rows, chosen, strict=True):
        row[: len(series)] = list(map(int, series.coeffs()))
    return rows
