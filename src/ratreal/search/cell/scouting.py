"""A look in floats at many states of a small cell with kinks, for one in whose region the ranks are high.

It only proposes. A region in which all neurons are awake may hold one random state in a hundred.
"""

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.numeric.cells import float_cell

MOST_SCOUTED_STATES, MOST_SCOUTED_NEURONS, SCOUTED = 16, 256, 256
_RUNS, _NOISE = 8, 1e-9


def is_scouted(cell: Cell) -> bool:
    return cell.states <= MOST_SCOUTED_STATES and cell.neurons <= MOST_SCOUTED_NEURONS


@np.errstate(all="ignore")
def most_promising(cell: Cell, states: Array, rng: np.random.Generator, *, with_columns: bool = False) -> list[int]:
    """The numbers of the `states`, the best first. Columns count only in continuous time."""
    floats, size, x = float_cell(cell), cell.states, states[:, None, None]
    unit = np.broadcast_to(np.eye(size), (len(states), _RUNS, size, size))
    if cell.is_discrete:
        moves, seen = unit, []
        for _ in range(size + 1):
            point = floats.at(x, _inputs(cell, len(states), rng))
            (moves, shown), x = point.push(moves), point.update
            seen.append(_stacked(shown.swapaxes(2, 3)))
        scores = _spans(np.concatenate(seen, axis=1)).any(axis=2).sum(axis=1)
    else:
        point = floats.at(x, _inputs(cell, len(states), rng))
        moves, shown = point.push(unit)
        scores = _closed_ranks(_stacked(shown.swapaxes(2, 3)), moves.swapaxes(2, 3))
        scores += _closed_ranks(_stacked(point.update), moves) if with_columns else 0
    return list(np.argsort(-scores, kind="stable"))


def _inputs(cell: Cell, count: int, rng: np.random.Generator) -> Array:
    if cell.inputs is not None:
        return np.asarray(cell.inputs.floats()[rng.integers(len(cell.inputs), size=(count, _RUNS, 1))])
    return rng.uniform(-1, 1, (count, _RUNS, 1, cell.input_count)) * 2.0 ** rng.integers(-1, 6, (count, _RUNS, 1, 1))


def _stacked(rows: Array) -> Array:
    return rows.reshape(len(rows), -1, rows.shape[-1])


def _spans(rows: Array) -> Array:
    """For each state, orthonormal rows with the same span, and zeros."""
    _, sizes, basis = np.linalg.svd(np.where(np.isfinite(rows), rows, 0), full_matrices=False)
    return np.asarray(basis * (sizes > _NOISE * sizes[:, :1])[..., None])


def _closed_ranks(seeds: Array, matrices: Array) -> Array:
    span = _spans(seeds)
    for _ in range(seeds.shape[-1]):
        span = _spans(np.concatenate([span, _stacked(span[:, None] @ matrices)], axis=1))
    return np.asarray(span.any(axis=2).sum(axis=1))
