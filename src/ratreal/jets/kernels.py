"""Compiled loops on balanced float64 residues. All in one module: numba's cache misses edits elsewhere."""

import numpy as np

from ratreal.compiling import compiled
from ratreal.exact.rings import Array

# Entries of a running total that stay in the first cache: 8 kB.
_TILE = 1024
# Terms of a series held in vector registers during one pass. More would spill.
_TAPS = 8

# Fusing a multiply with an add is exact here: every sum is an integer below 2^53.
_compiled = compiled(fastmath={"contract"})


@_compiled
def _residue(value: float, prime: float) -> float:
    return value - prime * float(np.rint(value * (1.0 / prime)))


@_compiled
def _inverse(value: float, prime: float) -> float:
    result, exponent = 1.0, int(prime) - 2
    while exponent:
        if exponent & 1:
            result = _residue(result * value, prime)
        value = _residue(value * value, prime)
        exponent >>= 1
    return result


@_compiled
def reduce(values: Array, result: Array, prime: float) -> None:
    for index in range(len(values)):
        result[index] = _residue(values[index], prime)


@_compiled
def reduce_in_place(values: Array, prime: float) -> None:
    for index in range(len(values)):
        values[index] = _residue(values[index], prime)


@_compiled
def invert(values: Array, result: Array, prime: float) -> None:
    """Invert non-zero residues with a single exponentiation (Montgomery, 1987)."""
    product = 1.0
    for index in range(len(values)):
        result[index] = product
        product = _residue(product * values[index], prime)
    inverse = _inverse(product, prime)
    for index in range(len(values) - 1, -1, -1):
        result[index] = _residue(result[index] * inverse, prime)
        inverse = _residue(inverse * values[index], prime)


@_compiled
def convolve(left: Array, right: Array, terms: int, offset: int, result: Array, prime: float) -> None:
    width = left.shape[2]
    for start in range(0, width, _TILE):
        stop = min(start + _TILE, width)
        low, high = offset + start, offset + stop
        for row in range(len(result)):
            total = result[row, start:stop]
            total[:] = 0.0
            # Four terms a pass keep more memory streams in flight and store a quarter as often.
            for term in range(0, terms - 3, 4):
                a0, b0 = left[term, row, start:stop], right[terms - 1 - term, low:high]
                a1, b1 = left[term + 1, row, start:stop], right[terms - 2 - term, low:high]
                a2, b2 = left[term + 2, row, start:stop], right[terms - 3 - term, low:high]
                a3, b3 = left[term + 3, row, start:stop], right[terms - 4 - term, low:high]
                for i in range(stop - start):
                    total[i] += a0[i] * b0[i] + a1[i] * b1[i] + a2[i] * b2[i] + a3[i] * b3[i]
            for term in range(terms - terms % 4, terms):
                a0, b0 = left[term, row, start:stop], right[terms - 1 - term, low:high]
                for i in range(stop - start):
                    total[i] += a0[i] * b0[i]
            for i in range(stop - start):
                total[i] = _residue(total[i], prime)


@_compiled
def series_product(left: Array, right: Array, result: Array, prime: float) -> None:
    """Each pass takes two runs of `_TAPS` terms of `left`, which share their loads from `right`."""
    length = left.shape[2]
    # Zeros after the one and before the other leave no pass a remainder.
    room = length + 2 * _TAPS
    padded, delayed, first, second = np.zeros(room), np.zeros(room), np.zeros(room), np.zeros(room)
    for row in range(left.shape[0]):
        for jet in range(left.shape[1]):
            for i in range(length):
                padded[i] = left[row, jet, i]
            for i in range(length):
                delayed[i + _TAPS - 1] = right[row, jet, i]
            first[:] = second[:] = 0.0
            for start in range(0, length, 2 * _TAPS):
                taps, early, late = padded[start:], first[start:], second[start + _TAPS :]
                for i in range((length - start + _TAPS - 1) // _TAPS * _TAPS):
                    one, other = early[i], late[i]
                    for tap in range(_TAPS):
                        factor = delayed[i + _TAPS - 1 - tap]
                        one += taps[tap] * factor
                        other += taps[tap + _TAPS] * factor
                    early[i], late[i] = one, other
            for i in range(length):
                result[row, jet, i] = _residue(first[i] + second[i], prime)


@_compiled
def derivative_plus(series: Array, sign: float, leaks: Array, other: Array, result: Array, prime: float) -> None:
    for row in range(result.shape[0]):
        for jet in range(result.shape[1]):
            for i in range(result.shape[2]):
                added = leaks[row] * series[row, jet, i] + other[row, jet, i]
                result[row, jet, i] = _residue((i + 1) * series[row, jet, i + 1] + sign * added, prime)


@_compiled
def eliminate(rows: Array, pivots: Array, prime: float) -> None:
    """Gauss-Jordan in place. A row that becomes zero keeps the pivot -1."""
    for index in range(len(rows)):
        unit = rows[index]
        pivot = 0
        while pivot < len(unit) and unit[pivot] == 0.0:
            pivot += 1
        if pivot == len(unit):
            continue
        pivots[index] = pivot
        scale = _inverse(unit[pivot], prime)
        for i in range(len(unit)):
            unit[i] = _residue(unit[i] * scale, prime)
        for other in range(len(rows)):
            row = rows[other]
            factor = row[pivot]
            if other != index and factor != 0.0:
                for i in range(len(row)):
                    row[i] = _residue(row[i] - factor * unit[i], prime)
