"""Running a cell's instructions in every lane."""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.compiling import inlined, inner, reordered
from ratreal.numeric.kernels.elementary import ATANH_TERMS, atanh_ratio, exponentials, tanh
from ratreal.numeric.kernels.explicit import layout as at
from ratreal.numeric.kernels.explicit.layout import LaneProgram
from ratreal.numeric.kernels.lanes import (
    Lanes,
    fma,
    has_wide_registers,
    if_less,
    load_at,
    number,
    splat,
    sqrt,
    store_at,
)
from ratreal.numeric.kernels.layout import WIDTH

_COLUMNS_AT_ONCE = 96  # 24 KiB of a wide tile, which stay in the first cache
_SATURATED = 20.0  # tanh rounds to ±1


@inlined
def padded(count: int) -> int:
    return (count + WIDTH - 1) // WIDTH * WIDTH


@inner
def _wide_product(matrix: Array, rows: int, columns: int, work: Array, source: int, target: int, addend: int) -> None:
    for start in range(0, columns, _COLUMNS_AT_ONCE):
        begun = target if start else addend
        stop = min(columns, start + _COLUMNS_AT_ONCE)
        # Four rows share each load. Without the registers for that, the compiler drops all but the first.
        for a in range(0, rows, 4 if has_wide_registers() else 1):
            b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
            first = second = third = fourth = splat(0.0)
            if begun:
                first, second = load_at(work, begun + WIDTH * a), load_at(work, begun + WIDTH * b)
                third, fourth = load_at(work, begun + WIDTH * c), load_at(work, begun + WIDTH * d)
            for column in range(start, stop):
                value = load_at(work, source + WIDTH * column)
                first = fma(number(matrix, (a * columns + column,)), value, first)
                second = fma(number(matrix, (b * columns + column,)), value, second)
                third = fma(number(matrix, (c * columns + column,)), value, third)
                fourth = fma(number(matrix, (d * columns + column,)), value, fourth)
            store_at(work, target + WIDTH * a, first)
            if has_wide_registers():
                store_at(work, target + WIDTH * b, second)
                store_at(work, target + WIDTH * c, third)
                store_at(work, target + WIDTH * d, fourth)


@reordered
def _narrow_product(matrix: Array, rows: int, columns: int, work: Array, source: int, target: int, spare: int) -> None:
    """Memory limits this, so a run and its shadow share one pass over the matrix, four rows at a time.

    The passes go down and up in turn, to begin with what is still in the cache.
    """
    work[spare], last = 1 - work[spare], (rows - 1) // 4 * 4
    is_upwards, spare = work[spare] > 0, spare + 8
    for column in range(columns):
        work[spare + column] = number(work, (source + 2 * column,))
        work[spare + columns + column] = number(work, (source + 2 * column + 1,))
    for turn in range(0, rows, 4):
        row = last - turn if is_upwards else turn
        a, b = row * columns, min(row + 1, rows - 1) * columns
        c, d = min(row + 2, rows - 1) * columns, min(row + 3, rows - 1) * columns
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = 0.0
        for j in range(columns):
            run, shadow = number(work, (spare + j,)), number(work, (spare + columns + j,))
            a0, a1 = a0 + number(matrix, (a + j,)) * run, a1 + number(matrix, (a + j,)) * shadow
            b0, b1 = b0 + number(matrix, (b + j,)) * run, b1 + number(matrix, (b + j,)) * shadow
            c0, c1 = c0 + number(matrix, (c + j,)) * run, c1 + number(matrix, (c + j,)) * shadow
            d0, d1 = d0 + number(matrix, (d + j,)) * run, d1 + number(matrix, (d + j,)) * shadow
        for place, total in enumerate((a0, a1, b0, b1, c0, c1, d0, d1)):
            work[target + 2 * row + place] = total


@inner
def _sparse_product(values: Array, indices: Array, rows: int, width: int, work: Array, source: int, to: int) -> None:
    start = 0
    for row in range(rows):
        stop = number(indices, (row,))
        if width == WIDTH:
            total = splat(0.0)
            for k in range(start, stop):
                total = fma(number(values, (k,)), load_at(work, source + WIDTH * number(indices, (rows + k,))), total)
            store_at(work, to + WIDTH * row, total)
        else:
            run = shadow = 0.0
            for k in range(start, stop):
                value, place = number(values, (k,)), source + 2 * number(indices, (rows + k,))
                run, shadow = run + value * number(work, (place,)), shadow + value * number(work, (place + 1,))
            work[to + 2 * row], work[to + 2 * row + 1] = run, shadow
        start = stop


@inlined
def _by_exponential(kind: int, z: Lanes, sides: Lanes, alpha: float) -> Lanes:
    power, excess = exponentials(if_less(709.0, z, 709.0, z) if kind in (at.EXP, at.ELU) else 0.0 - abs(z))
    if kind == at.EXP:
        return if_less(709.0, z, math.inf, power)
    if kind == at.ELU:
        return if_less(0.0, sides, z, alpha * excess)
    if kind == at.SOFTPLUS:  # log(1 + p) is 2 atanh(p / (2 + p)), or ln 2 more than that of (1 + p) / 2
        is_high = if_less(math.sqrt(2.0) - 1, power, 1.0, 0.0)
        s = (power - is_high) / (power + is_high + 2.0)
        return if_less(z, 0.0, 0.0, z) + fma(is_high, math.log(2.0), (s + s) * atanh_ratio(s, ATANH_TERMS))
    sigmoid = if_less(z, 0.0, power, 1.0) / (1.0 + power)
    return sigmoid if kind == at.SIGMOID else z * sigmoid


@inner
def _by_library(kind: int, z: float) -> float:
    if kind == at.GELU:
        return z * math.erfc(-z / math.sqrt(2.0)) / 2
    if kind == at.ARCSINH:
        return math.asinh(z)
    return math.erf(z) if kind == at.ERF else math.atan(z) if kind == at.ARCTAN else math.sin(z)


@inner
def _activate(
    kind: int, parameter: float, count: int, work: Array, source: int, to: int, watch: int, sample: int, addend: int
) -> None:
    """A neuron with a kink keeps its side through a step, so that the field is smooth, unless its lane is fresh."""
    span, sample = padded(count), sample if kind >= at.RELU or sample < at.NODES else -1
    for i in range(0, span if sample >= 0 else 0, WIDTH):
        store_at(work, watch + sample * span + i, load_at(work, source + i))
    for i in range(count, span if sample >= 0 else 0):
        work[watch + sample * span + i] = 0.0
    for i in range(0, span if kind >= at.RELU and sample == 0 else 0, WIDTH):
        place, signs = watch + at.SIDES * span + i, if_less(0.0, load_at(work, source + i), 1.0, -1.0)
        store_at(work, place, if_less(0.0, load_at(work, at.IS_FRESH), signs, load_at(work, place)))
    if kind == at.TANH:
        for i in range(0, span, WIDTH):
            z = load_at(work, source + i)
            value = tanh(if_less(_SATURATED, z, _SATURATED, if_less(z, -_SATURATED, -_SATURATED, z)))
            store_at(work, to + i, fma(parameter, load_at(work, addend + i), value) if addend else value)
    elif at.ERF <= kind <= at.SIN:
        for i in range(count):
            work[to + i] = _by_library(kind, work[source + i])
    else:
        for i in range(0, span, WIDTH):
            z, sides = load_at(work, source + i), load_at(work, watch + at.SIDES * span + i)
            if kind == at.RELU:
                store_at(work, to + i, if_less(0.0, sides, z, parameter * z))
            elif kind == at.DIVISOR:
                store_at(work, to + i, z)
            elif kind == at.ISRU:
                z = if_less(1e100, z, 1e100, if_less(z, -1e100, -1e100, z))
                store_at(work, to + i, z / sqrt(fma(z, z, 1.0)))
            else:
                store_at(work, to + i, _by_exponential(kind, z, sides, parameter))


@inner
def _entrywise(kind: int, factor: float, count: int, work: Array, first: int, second: int, target: int) -> None:
    for i in range(0, count, WIDTH):
        if kind == at.ADD_MULTIPLE:
            store_at(work, target + i, fma(factor, load_at(work, first + i), load_at(work, second + i)))
        elif kind == at.ADD:
            store_at(work, target + i, load_at(work, first + i) + load_at(work, second + i))
        elif kind == at.SUBTRACT:
            store_at(work, target + i, load_at(work, first + i) - load_at(work, second + i))
        elif kind == at.MULTIPLY:
            store_at(work, target + i, load_at(work, first + i) * load_at(work, second + i))
        elif kind == at.DIVIDE:
            store_at(work, target + i, load_at(work, first + i) / load_at(work, second + i))
        else:
            store_at(work, target + i, load_at(work, first + i))


@inner
def evaluate(program: LaneProgram, work: Array, start: int, rates: int, sample: int) -> None:
    """Follow the instructions from `start`. Each may spill into the padding after its target."""
    width = program.width
    for place in range(start, len(program.instructions)):
        row = program.instructions[place]
        kind, first, size, numbers = row[at.KIND], row[at.FIRST], row[at.SIZE], program.numbers[row[at.NUMBERS] :]
        target = rates if row[at.TARGET] == at.RATES else row[at.TARGET]
        if kind >= at.TANH:
            _activate(kind, numbers[0], size * width, work, first, target, row[at.WATCH], sample, row[at.SECOND])
        elif kind == at.SPARSE:
            _sparse_product(numbers, program.indices[row[at.INDICES] :], size, width, work, first, target)
        elif kind == at.DENSE and width == WIDTH:
            _wide_product(numbers, size, row[at.COLUMNS], work, first, target, row[at.SECOND])
        elif kind == at.SINGLE:
            singles = program.singles[row[at.INDICES] :]
            _narrow_product(singles, size, row[at.COLUMNS], work, first, target, row[at.SECOND])
        elif kind == at.DENSE:
            _narrow_product(numbers, size, row[at.COLUMNS], work, first, target, row[at.SECOND])
        else:
            _entrywise(kind, numbers[0], size * width, work, first, row[at.SECOND], target)
    for i in range(program.states * width, padded(program.states * width)):
        work[rates + i] = 0.0
