"""Products of a matrix with the vectors in a slot, skipping the zeros at both ends of each row."""

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.compiling import inlined, inner
from ratreal.numeric.kernels.lanes import Lanes, fma, has_wide_registers, load, number, splat, store
from ratreal.numeric.kernels.layout import COUPLING, Splitting


@inlined
def dot(matrix: Array, row: int, start: int, stop: int, work: Array, slot: int, total: Lanes) -> Lanes:
    for column in range(start, stop):
        total = fma(number(matrix, (row, column)), load(work, slot, column), total)
    return total


@inlined
def _two_dots(
    matrix: Array, row: int, other: int, start: int, stop: int, work: Array, slot: int, first: Lanes, second: Lanes
) -> tuple[Lanes, Lanes]:
    """Sharing the loads, which are what limits one `dot`. The sums are the same either way."""
    if not has_wide_registers():
        return dot(matrix, row, start, stop, work, slot, first), dot(matrix, other, start, stop, work, slot, second)
    for column in range(start, stop):
        value = load(work, slot, column)
        first = fma(number(matrix, (row, column)), value, first)
        second = fma(number(matrix, (other, column)), value, second)
    return first, second


@inlined
def _span(spans: Array, which: int, row: int, other: int) -> tuple[int, int]:
    start = min(number(spans, (which, row, 0)), number(spans, (which, other, 0)))
    return start, max(number(spans, (which, row, 1)), number(spans, (which, other, 1)))


@inner
def multiply(matrix: Array, spans: Array, which: int, work: Array, source: int, target: int) -> None:
    for row in range(0, len(matrix), 2):
        other = min(row + 1, len(matrix) - 1)
        start, stop = _span(spans, which, row, other)
        first, second = _two_dots(matrix, row, other, start, stop, work, source, splat(0.0), splat(0.0))
        store(work, target, row, first)
        store(work, target, other, second)


@inlined
def written(system: Splitting, state: int, neuron: int) -> float:
    """An entry of W."""
    return float(number(system.write, (state, neuron) if len(system.coupling) else (neuron, state)))


@inlined
def sum_ahead(
    system: Splitting, work: Array, moves: int, turn: int, is_forward: bool, latest: Lanes, near: Lanes, far: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """What the next neuron of a sweep gets from those before this `turn`'s, of which the last moved to `latest`.

    Rows of the coupling are summed in pairs, `near` and `far`, which are returned too. An even turn begins a pair and
    the odd turn ends it, so that each has work to do while it waits for its own flow.
    """
    last = len(system.gains) - 1
    is_odd, begun = turn % 2 == 1, turn - turn % 2
    row, other = min(begun + 2, last), min(begun + 3, last)
    j, before = turn, max(turn - 1, 0)
    if not is_forward:
        row, other, j, before = last - row, last - other, last - j, last - before
    ahead = splat(0.0)
    if not is_odd:
        ahead = fma(number(system.coupling, (min(j + 1, last) if is_forward else max(j - 1, 0), before)), latest, far)
        near = far = splat(0.0)
    if begun + 2 <= last:
        low, high = (begun // 2, turn) if is_odd else (0, begun // 2)
        low, high = (low, high) if is_forward else (last + 1 - high, last + 1 - low)
        start, stop = _span(system.spans, COUPLING, row, other)
        near, far = _two_dots(system.coupling, row, other, max(start, low), min(stop, high), work, moves, near, far)
    return near if is_odd else ahead, near, far
