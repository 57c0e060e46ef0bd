"""The open cells into which hyperplanes cut a space.

Lemma. If there is a plane, every cell has a wall, which is a cell of the other planes restricted to one of them. So
the cells on both sides of all walls are all the cells.
"""

from typing import TYPE_CHECKING

from ratreal.watch import Tick

if TYPE_CHECKING:
    from flint import fmpq_mat


def cells(planes: "fmpq_mat", tick: Tick = lambda: None) -> list[int]:
    """Each row (a, c) is the function a · x + c. Bit i of a cell says that row i is positive there."""
    return sorted(_cells(planes, {}, tick))


def _cells(planes: "fmpq_mat", known: dict[int, set[int]], tick: Tick) -> set[int]:
    """`known` holds the cells of each intersection of planes, under the rows that vanish on it."""
    from flint import fmpq_mat

    rows = planes.tolist()
    vanishing = _bits([not any(row) for row in rows])
    if vanishing in known:
        return known[vanishing]
    tick()
    found: set[int] = set()
    for wall in rows:
        if (pivot := next((at for at, entry in enumerate(wall[:-1]) if entry), None)) is None:
            continue
        ratios = [row[pivot] / wall[pivot] for row in rows]
        on_wall = planes - fmpq_mat(len(rows), 1, ratios) * fmpq_mat([wall])
        coinciding = _bits([not any(row) for row in on_wall.tolist()])
        sides = [coinciding & _bits([side * ratio > 0 for ratio in ratios]) for side in (1, -1)]
        found |= {cell | side for cell in _cells(on_wall, known, tick) for side in sides}
    known[vanishing] = found or {_bits([row[-1] > 0 for row in rows])}
    return known[vanishing]


def _bits(flags: list[bool]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)
