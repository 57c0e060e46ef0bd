"""Products of a matrix with the vectors in a slot, skipping the zeros at both ends of each row."""

from ratreal.models.rings import Array
from ratreal.numeric.compiling import inlined, inner
from ratreal.numeric.lanes import Lanes, fma, has_wide_registers, load, number, splat, store
from ratreal.numeric.layout import COUPLING, Splitting


@inlined
def dot(matrix: Array, row: int, start: int, stop: int, work: Array, slot: int) -> Lanes:
    total = splat(0.0)
    for column in range(start, stop):
        total = fma(number(matrix, (row, column)), load(work, slot, column), total)
    return total


@inlined
def _two_dots(
    matrix: Array, row: int, other: int, start: int, stop: int, work: Array, slot: int
) -> tuple[Lanes, Lanes]:
    """Sharing the loads, which are what limits one `dot`. The sums are the same either way."""
    if not has_wide_registers():
        return dot(matrix, row, start, stop, work, slot), dot(matrix, other, start, stop, work, slot)
    first = second = splat(0.0)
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
        first, second = _two_dots(matrix, row, other, start, stop, work, source)
        store(work, target, row, first)
        store(work, target, other, second)


@inlined
def sum_ahead(
    system: Splitting, work: Array, moves: int, turn: int, is_forward: bool, latest: Lanes, spare: Lanes
) -> tuple[Lanes, Lanes]:
    """What the next neuron of a sweep gets from those before this `turn`'s, of which the last moved to `latest`.

    Odd turns sum two rows of the coupling, and return the second as the `spare` for the turn after.
    """
    last = len(system.gains) - 1
    j, way = (turn, 1) if is_forward else (last - turn, -1)
    if turn == 0 or turn == last:
        return splat(0.0), spare
    if turn % 2 == 0:
        return fma(number(system.coupling, (j + way, j - way)), latest, spare), spare
    other = j + 2 * way if turn + 2 <= last else j + way
    start, stop = _span(system.spans, COUPLING, j + way, other)
    start, stop = (start, min(stop, j)) if is_forward else (max(start, j + 1), stop)
    return _two_dots(system.coupling, j + way, other, start, stop, work, moves)
