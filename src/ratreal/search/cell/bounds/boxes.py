"""A box that holds a relu cell's states, grown from x0."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.activations import Activation
from ratreal.models.cell import Cell, run_cell
from ratreal.proofs.cell.bounds.boxes import LARGEST_END, Box, BoxArithmetic, is_relu
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.bounds.sampling import RandomNeurons

_COARSE = (1, 2, 4, 16, 256)
_FINE = (*(size * 2.0**power for power in range(-3, 4) for size in (1, 1.25, 1.5)), 16, 256)
_MOST_FINE_STATES = 16
# Inputs of either sign, from the size of data to where every bias is lost.
_INPUT_SCALES = np.array([1, -1, 30, -30, 1e3, -1e3, 1e9, -1e9])[:, None]
_STEPS = 4
# Up to this many pinned states are given room in every way, and more only all on the same side.
_MOST_MIXED = 3


def invariant_box(cell: Cell, rng: np.random.Generator) -> Box | None:
    """None unless some relu never fires in it."""
    if cell.x0 is None or not any(map(is_relu, cell.activations)) or _all_fire(cell, rng):
        return None
    start, ladder = np.nan_to_num(cell.x0.floats()), _ladder(cell)
    return _grown(cell, np.stack([np.searchsorted(ladder, start, "right") - 1, np.searchsorted(ladder, start)]))


def open_boxes(cell: Cell, box: Box) -> Iterator[Box]:
    """Invariant boxes around this one, in which each state that it pins is given room on one side."""
    ends = np.array(box, dtype=np.float64).T
    rungs = np.searchsorted(_ladder(cell), np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends))
    flat = np.flatnonzero(rungs[0] == rungs[1])
    ways = product((1, 0), repeat=len(flat)) if len(flat) <= _MOST_MIXED else ([side] * len(flat) for side in (1, 0))
    for way in ways:
        sides, wider = np.array(way, dtype=np.int64), rungs.copy()
        wider[sides, flat] += 2 * sides - 1
        yield from filter(None, [_grown(cell, wider)])


def _ladder(cell: Cell) -> Array:
    """The ends that a box may have."""
    sizes = np.array([*(_FINE if cell.states <= _MOST_FINE_STATES else _COARSE), LARGEST_END, np.inf])
    return np.concatenate([-sizes[::-1], [0], sizes])


def _grown(cell: Cell, rungs: Array) -> Box | None:
    """Each round takes several passes over the weights. After the `careful` ones, an end that fails is given up."""
    arithmetic, ladder = BoxArithmetic(cell), _ladder(cell)
    careful = len(ladder) - 3
    for round_ in range(careful + 2 * cell.states + 1):
        try:
            escapes, highest = arithmetic.escapes(ladder[rungs])
        except Rejected:
            return None
        if not any((top <= 0).any() for top in highest.values()):
            return None
        if not escapes.any():
            return as_box(ladder[rungs])
        stride = 1 if round_ < careful else len(ladder)
        rungs = np.clip(rungs + escapes * np.array([[-stride], [stride]]), 0, len(ladder) - 1)
    return None


def as_box(ends: Array) -> Box:
    return tuple((_end(low), _end(high)) for low, high in ends.T)


def _end(value: float) -> int | Fraction | None:
    return None if np.isinf(value) else int(value) if value == int(value) else Fraction(value)


class _Firing(RandomNeurons):
    """Floats with true relus, which notes those that fire. Any other activation counts as its value at zero."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(None, rng)
        self.fired: dict[int, Array] = {}

    def activate(self, activation: Activation, value: Array, place: int = 0, *, derivative: bool = False) -> Array:
        if not is_relu(activation):
            return np.full_like(value, float(activation.value_at_zero or 0))
        self.fired[place] = np.asarray(self.fired.get(place, False) | (value > 0).any(axis=0))
        return np.maximum(value, 0)


def may_have_dead_relus(cell: Cell, rng: np.random.Generator) -> bool:
    """Whether some relu fires at none of a few random states and inputs."""
    if not any(map(is_relu, cell.activations)):
        return False
    arithmetic, scales = _Firing(rng), np.tile(_INPUT_SCALES, (_STEPS, 1))
    x, u = (scales * arithmetic.random(len(scales), size) for size in (cell.states, cell.input_count))
    with np.errstate(all="ignore"):
        run_cell(cell, arithmetic, x, u)
    return not all(units.all() for units in arithmetic.fired.values())


def _all_fire(cell: Cell, rng: np.random.Generator) -> bool:
    """Whether a few steps make every relu fire, so that no box is worth looking for."""
    assert cell.x0 is not None
    arithmetic = _Firing(rng)
    x = np.tile(arithmetic.constant(cell.x0), (len(_INPUT_SCALES), 1))
    for _ in range(_STEPS):
        if cell.inputs is None:
            u = _INPUT_SCALES * arithmetic.random(cell.input_count)
        else:
            u = arithmetic.view(cell.inputs)[rng.integers(len(cell.inputs), size=len(x))]
        with np.errstate(all="ignore"):
            update = run_cell(cell, arithmetic, x, u)[cell.update]
        if all(units.all() for units in arithmetic.fired.values()):
            return True
        if not cell.is_discrete:
            return False
        x = np.broadcast_to(update, x.shape)
    return False
