"""Weight matrices in the jets' arithmetic, kept zero, diagonal, sparse or factored where they are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ratreal.exact.arrays import Diagonal, Exact, Zeros
from ratreal.exact.rings import Array, sparse_or_none
from ratreal.jets.arithmetic import Arithmetic
from ratreal.jets.echelon import echelon_of
from ratreal.jets.field import PrimeField


@dataclass(frozen=True)
class Operator:
    """Multiplies row vectors from the right by its factors in turn. A 1-D factor is a diagonal."""

    field: Arithmetic
    shape: tuple[int, ...]
    factors: tuple[Any, ...]
    is_zero: bool = False

    @cached_property
    def T(self) -> Operator:
        factors = tuple(factor.T for factor in reversed(self.factors))
        return Operator(self.field, self.shape[::-1], factors, self.is_zero)

    @property
    def cost(self) -> int:
        """The multiplications for one row."""
        return sum(factor.size for factor in self.factors)

    @cached_property
    def diagonal(self) -> Array | None:
        """The entries, if it is kept as a diagonal."""
        return self(np.ones(self.shape[0])) if all(factor.ndim == 1 for factor in self.factors) else None

    def then(self, other: Operator) -> Operator:
        is_zero = self.is_zero or other.is_zero or self.shape[1] == 0
        factors = () if is_zero else self.factors + other.factors
        return Operator(self.field, (self.shape[0], other.shape[1]), factors, is_zero)

    def __call__(self, rows: Array) -> Array:
        """The product, which is `rows` itself for the identity."""
        shape = (*rows.shape[:-1], self.shape[1])
        if self.is_zero or rows.size == 0:
            return np.zeros(shape, dtype=self.field.dtype)
        rows = rows.reshape(-1, self.shape[0])
        for factor in self.factors:
            rows = self.field.reduce(rows * factor) if factor.ndim == 1 else self.field.matmul(rows, factor)
        return rows.reshape(shape)

    def of_columns(self, vectors: Array) -> Array:
        """The same product for vectors that lie along the first axis."""
        shape = (self.shape[1], *vectors.shape[1:])
        if self.is_zero or vectors.size == 0:
            return np.zeros(shape, dtype=self.field.dtype)
        field, columns = self.field, vectors.reshape(self.shape[0], -1)
        for factor in self.factors:
            columns = field.reduce(columns * factor[:, None]) if factor.ndim == 1 else field.matmul(factor.T, columns)
        return columns.reshape(shape)

    def matrix(self) -> Array:
        """The entries, with no product spent on a leading diagonal. Callers must not edit them."""
        first = next((place for place, factor in enumerate(self.factors) if factor.ndim == 2), None)
        if first is None or not isinstance(self.factors[first], np.ndarray):
            return self(np.eye(self.shape[0]))
        rows = self.factors[first]
        for scales in self.factors[:first]:
            rows = self.field.reduce(scales[:, None] * rows)
        return Operator(self.field, (rows.shape[1], self.shape[1]), self.factors[first + 1 :])(rows)


def diagonal(field: Arithmetic, vector: Array) -> Operator:
    return Operator(field, vector.shape * 2, () if (vector == 1).all() else (vector,))


def operator(field: Arithmetic, matrix: Exact) -> Operator:
    if isinstance(matrix, Zeros):
        return Operator(field, matrix.shape, (), is_zero=True)
    if isinstance(matrix, Diagonal):
        return Operator(field, matrix.shape, () if matrix.vector.is_ones else (field.view(matrix.vector),))
    dense = field.view(matrix)
    if not isinstance(field, PrimeField):
        return Operator(field, matrix.shape, (dense,))
    # Factoring costs an elimination, and at this rank it saves three quarters of every product.
    if 8 * matrix.rank_bound <= min(matrix.shape):
        row_space = echelon_of(field, dense)
        return Operator(field, matrix.shape, (dense[:, row_space.pivots], row_space.basis()))
    sparse = sparse_or_none(dense)
    return Operator(field, matrix.shape, (dense if sparse is None else sparse,))
