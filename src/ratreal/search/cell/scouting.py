"""A look in floats at many states or pasts of a small cell with kinks, for one at which the ranks are high.

It only proposes. A region in which all neurons are awake may hold one random state in a hundred.
"""

from contextlib import suppress

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.models.cell import Cell
from ratreal.numeric.cells import float_cell

_MOST_STATES, _MOST_NEURONS, SCOUTED = 16, 256, 256
_RUNS, _NOISE, _HUGE = 8, 1e-9, 1e100


def is_scouted(cell: Cell) -> bool:
    if cell.states > _MOST_STATES or cell.neurons > _MOST_NEURONS:
        return False
    with suppress(RatrealError):  # a weight may be too large for floats
        float_cell(cell)
        return True
    return False


@np.errstate(all="ignore")
def most_promising(cell: Cell, states: Array, rng: np.random.Generator, *, with_columns: bool = False) -> list[int]:
    """The numbers of the `states`, the best first. Columns count only in continuous time."""
    if cell.is_discrete:
        return _best_first(_ranks(_rows_of_futures(cell, states, rng)))
    point = float_cell(cell).at(states[:, None, None], _inputs(cell, len(states), rng))
    moves, shown = point.push(_units(cell, len(states)))
    scores = _closed_ranks(_stacked(shown.swapaxes(2, 3)), moves.swapaxes(2, 3))
    return _best_first(scores + (_closed_ranks(_stacked(point.update), moves) if with_columns else 0))


@np.errstate(all="ignore")
def most_promising_past(
    cell: Cell, starts: Array, inputs: Array, rng: np.random.Generator, *, is_paired: bool
) -> tuple[int, int]:
    """Of trajectories under `inputs`, which have the steps first: its number, and how many of its steps to take."""
    floats, x, scores = float_cell(cell), starts[:, None], []
    columns = np.zeros((len(starts), 0, cell.states))
    for u in inputs:
        point = floats.at(x, u[:, None])
        columns = _spans(np.concatenate([point.push(columns)[0], point.push(None, np.eye(u.shape[1]))[0]], axis=1))
        x = point.update
        scores.append(_ranks(columns @ _rows_of_futures(cell, x[:, 0], rng).swapaxes(1, 2) if is_paired else columns))
    steps, index = divmod(int(np.argmax(scores)), len(starts))
    return index, steps + 1


def _best_first(scores: Array) -> list[int]:
    return list(np.argsort(-scores, kind="stable"))


def _units(cell: Cell, count: int) -> Array:
    return np.broadcast_to(np.eye(cell.states), (count, _RUNS, cell.states, cell.states))


def _rows_of_futures(cell: Cell, states: Array, rng: np.random.Generator) -> Array:
    floats, x, moves, seen = float_cell(cell), states[:, None, None], _units(cell, len(states)), []
    for _ in range(cell.states + 1):
        point = floats.at(x, _inputs(cell, len(states), rng))
        (moves, shown), x = point.push(moves), point.update
        seen.append(_stacked(shown.swapaxes(2, 3)))
    return _spans(np.concatenate(seen, axis=1))


def _inputs(cell: Cell, count: int, rng: np.random.Generator) -> Array:
    if cell.inputs is not None:
        return np.asarray(cell.inputs.floats()[rng.integers(len(cell.inputs), size=(count, _RUNS, 1))])
    return rng.uniform(-1, 1, (count, _RUNS, 1, cell.input_count)) * 2.0 ** rng.integers(-1, 6, (count, _RUNS, 1, 1))


def _stacked(rows: Array) -> Array:
    return rows.reshape(len(rows), -1, rows.shape[-1])


def _spans(rows: Array) -> Array:
    """For each state, orthonormal rows with the same span, and zeros."""
    _, sizes, basis = np.linalg.svd(np.where(np.abs(rows) < _HUGE, rows, 0), full_matrices=False)
    return np.asarray(basis * (sizes > _NOISE * sizes[:, :1])[..., None])


def _closed_ranks(seeds: Array, matrices: Array) -> Array:
    span = _spans(seeds)
    for _ in range(seeds.shape[-1]):
        span = _spans(np.concatenate([span, _stacked(span[:, None] @ matrices)], axis=1))
    return _ranks(span)


def _ranks(rows: Array) -> Array:
    """Of rows whose size is about 1, if they are not 0."""
    return np.asarray((np.linalg.svd(rows, compute_uv=False) > _NOISE).sum(axis=1))
