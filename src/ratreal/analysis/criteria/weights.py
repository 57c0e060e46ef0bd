"""What the criteria need to know about a network's weight matrices."""

import math
from contextlib import suppress

from flint import fmpq, fmpq_mat, fmpz

from ratreal.exact.arrays import Exact
from ratreal.exact.primes import word_primes
from ratreal.exact.rings import UnusablePrime
from ratreal.jets.echelon import echelon_of
from ratreal.jets.field import field_for

MAX_EXACT = 64  # rows or columns; elimination over Q cannot be interrupted, and its numbers grow
_PRIMES_TRIED = 3  # a full rank seldom drops modulo one prime, let alone several


def has_trivial_kernel(matrix: Exact) -> bool | None:
    """None if no prime shows a full rank, and the matrix is too large to decide over Q."""
    columns = matrix.shape[1]
    if matrix.rank_bound < columns:
        return False
    for prime in word_primes()[:_PRIMES_TRIED]:
        with suppress(UnusablePrime):
            field = field_for(prime, max(matrix.shape))
            if echelon_of(field, field.view(matrix)).is_full:
                return True
    return kernel_vector(matrix) is None if max(matrix.shape) <= MAX_EXACT else None


def kernel_vector(matrix: Exact) -> list[int] | None:
    """The shortest vector in one basis of the kernel, in coprime integers. For small matrices."""
    entries = [fmpq(*value.as_integer_ratio()) for value in matrix.fractions().flat]
    basis, nullity = fmpq_mat(*matrix.shape, entries).numer_denom()[0].nullspace()  # type: ignore[call-overload]
    vectors = ([int(fmpz(entry)) for entry in vector] for vector in basis.transpose().tolist()[:nullity])
    primitive = [[entry // math.gcd(*vector) for entry in vector] for vector in vectors]
    return min(primitive, key=lambda vector: sum(map(abs, vector)), default=None)
