"""Small complex linear systems for `radau`, by elimination along the diagonal."""

import numpy as np

from ratreal.compiling import compiled
from ratreal.exact.rings import Array


@compiled()
def factored(matrix: Array, shifts: Array) -> Array:
    """For each shift, L and U of shift - matrix in one square, with the inverses of the pivots on its diagonal."""
    size = len(matrix)
    factors = np.empty((len(shifts), size, size), dtype=np.complex128)
    for number in range(len(shifts)):
        square = factors[number]
        for row in range(size):
            for column in range(size):
                square[row, column] = (shifts[number] if row == column else 0) - matrix[row, column]
        for pivot in range(size):
            value = square[pivot, pivot]
            square[pivot, pivot] = value.conjugate() * (1 / (value.real * value.real + value.imag * value.imag))
            for row in range(pivot + 1, size):
                if square[row, pivot] != 0:
                    square[row, pivot] = ratio = square[row, pivot] * square[pivot, pivot]
                    for column in range(pivot + 1, size):
                        square[row, column] -= ratio * square[pivot, column]
    return factors


@compiled()
def solved(factors: Array, rows: Array) -> Array:
    found, size = rows.copy(), rows.shape[1]
    for number in range(len(rows)):
        square, x = factors[number], found[number]
        for row in range(size):
            total = x[row]
            for column in range(row):
                total -= square[row, column] * x[column]
            x[row] = total
        for row in range(size - 1, -1, -1):
            total = x[row]
            for column in range(row + 1, size):
                total -= square[row, column] * x[column]
            x[row] = total * square[row, row]
    return found
