"""Linear algebra on int64 residues from 0 to p - 1, for a prime below 2^20."""

import math

import numpy as np

from ratreal.models.rings import Array

# Float64 holds a sum of this many products of 20-bit numbers exactly.
_EXACT_TERMS = 8192


def modulo(values: Array, prime: int) -> Array:
    # NumPy divides by a scalar several times faster than it takes a remainder.
    return np.asarray(values - values // prime * prime)


def product(rows: Array, matrix: Array, prime: int) -> Array:
    flat = rows.reshape(math.prod(rows.shape[:-1]), len(matrix)).astype(np.float64)
    total = np.zeros((len(flat), matrix.shape[1]), dtype=np.int64)
    for start in range(0, len(matrix), _EXACT_TERMS):
        part = slice(start, start + _EXACT_TERMS)
        total += (flat[:, part] @ matrix[part].astype(np.float64, copy=False)).astype(np.int64)
    return modulo(total, prime).reshape(*rows.shape[:-1], matrix.shape[1])


def powers(bases: Array | int, exponents: Array | int, prime: int) -> Array:
    result = np.ones(np.broadcast(bases, exponents).shape, dtype=np.int64)
    for bit in reversed(range(prime.bit_length())):
        # Three factors of 20 bits fit in int64.
        result = modulo(result * result * np.where(exponents >> bit & 1, bases, 1), prime)
    return result


def reduced_rows(rows: Array, prime: int) -> tuple[Array, list[int]]:
    """A basis of the rows' span, and a pivot for each: a column where that row is 1 and the others are 0."""
    rows = rows[rows.any(axis=1)]
    if len(rows) == 0:
        return rows, []
    if len(rows) == 1:
        pivot = int(rows[0].argmax())
        return modulo(rows * pow(int(rows[0, pivot]), -1, prime), prime), [pivot]
    first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    first, first_pivots = reduced_rows(first, prime)
    if len(first) == rows.shape[1]:
        return first, first_pivots
    second, second_pivots = reduced_rows(_cleared(second, first, first_pivots, prime), prime)
    return np.concatenate([_cleared(first, second, second_pivots, prime), second]), first_pivots + second_pivots


def _cleared(rows: Array, basis: Array, pivots: list[int], prime: int) -> Array:
    return modulo(rows - product(rows[:, pivots], basis, prime), prime)
