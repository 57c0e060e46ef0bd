"""The number systems in which an exact array can be viewed."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratreal.exact.pieces import entrywise, product
from ratreal.watch import checkpoint

Array = NDArray[Any]

# Residues are at most 2^19 in size, so this many products sum to 2^52, which float64 holds exactly.
EXACT_TERMS = 2**14
_CHUNK = 2**15
_LEAST_EXPONENT = -1126
_SPARSE_FROM = 512
_SPARSE_SHARE = 1 / 64


class UnusablePrime(ArithmeticError):
    """The prime divides a denominator."""


def sparse_or_none(matrix: Array) -> Any:
    """SciPy's form of a matrix, if it is so large and so nearly zero that this beats BLAS."""
    if min(matrix.shape) < _SPARSE_FROM or np.count_nonzero(matrix) > _SPARSE_SHARE * matrix.size:
        return None
    from scipy.sparse import csr_array

    return csr_array(matrix)


class Ring:
    """Arithmetic on NumPy arrays. Subclasses say how stored numbers enter and how results are tidied."""

    dtype: type = np.float64

    def stored(self, values: Array, denominators: Array | None) -> Array:
        raise NotImplementedError

    def reduce(self, values: Array) -> Array:
        return values

    def matmul(self, left: Array, right: Array) -> Array:
        return self.reduce(np.asarray(left @ right if self.dtype is object else product(left, right), dtype=self.dtype))

    def each(self, operation: Callable[[Array, Array], Array], left: Array, right: Array) -> Array:
        """A sum or product, entry by entry."""
        return self.reduce(entrywise(operation, left, right) if self.dtype is object else operation(left, right))


class Floats(Ring):
    """Rounded float64 values."""

    def stored(self, values: Array, denominators: Array | None) -> Array:
        if values.dtype != object:
            return values.astype(np.float64)
        quotients = np.frompyfunc(_rounded, 2, 1)(values, 1 if denominators is None else denominators)
        return np.asarray(quotients, dtype=np.float64)


def _rounded(numerator: int, denominator: int) -> float:
    try:
        return float(numerator / denominator)
    except OverflowError:
        return np.inf if numerator > 0 else -np.inf


class Rationals(Ring):
    """One Python fraction an entry: for small arrays."""

    dtype = object

    def stored(self, values: Array, denominators: Array | None) -> Array:
        if denominators is None:
            return entrywise(lambda part: np.frompyfunc(Fraction, 1, 1)(part.astype(object)), values)
        return entrywise(np.frompyfunc(Fraction, 2, 1), values, denominators)

    def matmul(self, left: Array, right: Array) -> Array:
        if left.ndim == 2 and right.ndim == 1:
            return self.matmul(left, right[:, None])[:, 0]
        if left.ndim == 1 and right.ndim == 2:
            return np.asarray(self.matmul(left[None], right)[0])
        if left.ndim != 2 or right.ndim != 2:
            return super().matmul(left, right)
        # A fraction's product with zero costs as much as any other, and selections are nearly all zeros.
        total = np.zeros((len(left), right.shape[1]), dtype=object)
        for column, row in zip(left.T, right, strict=True):
            down, across = np.flatnonzero(column), np.flatnonzero(row)
            block = np.ix_(down, across)
            total[block] = entrywise(lambda a, b, c: a + b * c, total[block], column[down, None], row[across])
        return total


class Support(Ring):
    """1 wherever an entry might not be zero, and 0 where the pattern of zeros alone says that it is."""

    dtype = np.float32

    def stored(self, values: Array, denominators: Array | None) -> Array:
        return self.reduce(values)

    def reduce(self, values: Array) -> Array:
        return np.asarray(values != 0, dtype=np.float32)


class Residues(Ring):
    """Integers modulo a prime below 2^20, held as float64 between -p/2 and p/2 so that BLAS multiplies them.

    Zero has one representative. Other residues next to ±p/2 may have two, so compare by subtracting.
    """

    def __init__(self, prime: int) -> None:
        self.prime = prime

    def stored(self, values: Array, denominators: Array | None) -> Array:
        if values.dtype.kind == "f":
            return self._dyadic(values)
        residues = self.integers(values)
        if denominators is None:
            return residues
        return self.reduce(residues * self.inverse(self.integers(denominators)))

    def integers(self, values: Array) -> Array:
        if values.dtype.itemsize == 8 or values.dtype == object:
            return self.reduce(np.asarray(values % self.prime, dtype=np.float64))
        exact = values.astype(np.float64)
        # Selections and signs, the usual bytes, are residues as they stand.
        return exact if values.dtype.itemsize == 1 and self.prime > 512 else self.reduce(exact)

    def reduce(self, values: Array) -> Array:
        multiples = np.asarray(values * (1 / self.prime))
        np.rint(multiples, out=multiples)
        multiples *= -self.prime
        multiples += values
        return multiples

    def matmul(self, left: Array, right: Array) -> Array:
        if left.shape[-1] <= EXACT_TERMS:
            return self.reduce(product(left, right))
        first = self.matmul(left[..., :EXACT_TERMS], right[:EXACT_TERMS])
        return self.reduce(first + self.matmul(left[..., EXACT_TERMS:], right[EXACT_TERMS:]))

    def inverse(self, values: Array) -> Array:
        if not values.all():
            raise UnusablePrime(self.prime)
        distinct, places = np.unique(values, return_inverse=True)
        inverses = [pow(int(value), -1, self.prime) for value in distinct.tolist()]
        return self.reduce(np.array(inverses, dtype=np.float64)[places].reshape(values.shape))

    def _dyadic(self, values: Array) -> Array:
        flat = values.reshape(-1)
        result = np.empty(flat.shape)
        powers, digits = _powers_of_two(self.prime), np.finfo(values.dtype).nmant + 1
        for start in range(0, flat.size, _CHUNK):
            checkpoint()
            mantissas, exponents = np.frexp(flat[start : start + _CHUNK])
            integers: Array = mantissas.astype(np.float64) * 2.0**digits
            if digits > 32:  # too long to multiply by a residue
                integers = integers.astype(np.int64) % self.prime
            result[start : start + _CHUNK] = self.reduce(integers * powers.take(exponents - digits - _LEAST_EXPONENT))
        return result.reshape(values.shape)


@lru_cache(maxsize=64)
def _powers_of_two(prime: int) -> Array:
    """2^e mod `prime` for every exponent that a float64 can have, from the least up."""
    coarse = [pow(2, _LEAST_EXPONENT + 40 * step, prime) for step in range(54)]
    return (np.outer(coarse, 1 << np.arange(40)) % prime).reshape(-1).astype(np.float64)
