"""The polynomial relation of least degree among dependent rational functions."""

import math
from collections.abc import Sequence
from itertools import count
from random import Random

from flint import fmpq_mpoly

from ratreal.expressions.rational import RationalFunction
from ratreal.symbolic.products import Products, Samples, growing
from ratreal.watch import Watch

MAX_MONOMIALS = 2_000  # within the columns that `StepwiseEchelon` multiplies exactly


def highest_degree(functions: int) -> int:
    """The last degree whose monomials in so many functions are within the limit."""
    return next(d for d in count() if math.comb(functions + d + 1, functions) > MAX_MONOMIALS)


def find_relation(
    functions: Sequence[RationalFunction], max_degree: int, rng: Random, watch: Watch
) -> fmpq_mpoly | None:
    """A non-zero P of least degree with P(`functions`) = 0, in coprime integers; None if it passes `max_degree`."""
    samples, limit = Samples(functions, rng, watch), math.comb(len(functions) + max_degree, max_degree)
    for degree, monomials in growing([1] * len(functions), limit):
        watch.update(f"degree {degree}")
        # Monomials come in order of degree, so the first dependent one gives the least relation.
        for relation in Products(samples, monomials).relations():
            return relation
    return None
