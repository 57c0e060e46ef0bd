"""The relu units that never fire from x0, whatever the input does.

Lemma. A box that holds x0 holds the state for ever if the update maps it into itself or, in continuous time, if on each
face the velocity does not point outwards (Nagumo). A relu whose argument is at most 0 all over that box gives 0, so the
cell in which it is `silenced` has the same trajectories from x0. If the argument stays below 0, it does so along all
nearby trajectories of finite length too, so silencing it keeps the observability rank at x0. If the box is the whole
space, silencing changes neither the update nor the output. Intervals enclose all of these, and keep zeros exact.

A box with an interior has open sets of starts as near x0 as one likes, even if x0 lies on its edge. The silenced cell
is the true one there, so its observability rank bounds that at x0, although a relu may rest on its kink.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np

from ratreal.exact.arrays import Exact, View
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array, Floats, Ring
from ratreal.models.activations import Activation, Logistic, PiecewiseLinear
from ratreal.models.cell import Cell, run_cell
from ratreal.models.wiring import Rewiring, Wire, input_wire, state_wire
from ratreal.proofs.cell.bounds.cuts import rewired
from ratreal.proofs.reading import Rejected

# The lower and the upper end for each state, with None for no end. Ends are multiples of `FINEST_END`, and so floats.
Box = tuple[tuple[int | Fraction | None, int | Fraction | None], ...]
LARGEST_END, FINEST_END = 2**20, Fraction(1, 256)

# The relative error of 2^22 roundings in a row, which is more than any array within the limits takes.
_SLACK = 2.0**-30
# A size that is not zero counts as at least this, so that no product of two underflows.
_TINY = 2.0**-400
_UNBOUNDED = np.array([[-np.inf], [np.inf]])


def is_relu(activation: Activation | None) -> bool:
    return isinstance(activation, PiecewiseLinear) and activation.leak == 0


class _NonzeroSizes(Ring):
    """What an array would be if no term were negative, and so the scale of its rounding errors."""

    def stored(self, values: Array, denominators: Array | None) -> Array:
        return np.where(values != 0, np.maximum(np.abs(Floats().stored(values, denominators)), _TINY), 0)

    def reduce(self, values: Array) -> Array:
        return np.where(values == 0, 0, np.maximum(values, _TINY))


def _outwards(ends: Array, sizes: Array | None = None) -> Array:
    """Widens rounded ends, the lower in the first row. One that is 0 stays so, unless its size is not."""
    sizes = _NonzeroSizes().reduce(np.abs(ends) if sizes is None else sizes)
    low, high = ends[0] - _SLACK * sizes[0], ends[1] + _SLACK * sizes[1]
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    is_small = (np.abs(low) < _TINY) & (low != 0), (np.abs(high) < _TINY) & (high != 0)
    return np.stack([np.where(is_small[0], -_TINY * (low < 0), low), np.where(is_small[1], _TINY * (high > 0), high)])


def _enclosure(array: Exact) -> Array:
    values, sizes = array.floats(), View(_NonzeroSizes())(array)
    return _outwards(np.stack([values, values]), np.stack([sizes, sizes]))


def _products(left: Array, right: Array) -> Array:
    corners = np.stack([np.where((a == 0) | (b == 0), 0, a * b) for a in left for b in right])
    return np.stack([corners.min(axis=0), corners.max(axis=0)])


def _activated(activation: Activation, z: Array) -> Array:
    if isinstance(activation, PiecewiseLinear) and activation.leak >= 0:
        leak = _enclosure(as_exact([activation.leak]))
        return _outwards(np.maximum(z, 0) + _products(leak, np.minimum(z, 0)))
    if isinstance(activation, Logistic):
        middle = (1 + activation.low) / 2
        return np.stack([np.where(z[0] >= 0, middle, activation.low), np.where(z[1] <= 0, middle, 1)])
    return np.broadcast_to(_UNBOUNDED, z.shape)


@dataclass(frozen=True)
class _Ranges:
    """The `ends` over the box, and over the face on which the state `owners` of each entry is at its end, or -1."""

    ends: Array
    on_face: Array
    owners: Array

    def seen_by(self, owners: Array) -> Array:
        return np.where(self.owners == owners, self.on_face, self.ends)


def _unowned(ends: Array) -> _Ranges:
    return _Ranges(ends, ends, np.full(ends.shape[1], -1))


class BoxArithmetic:
    """The `CellArithmetic` of intervals, for one cell and any number of boxes."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self._enclosure = cell, cache(_enclosure)

    @np.errstate(all="ignore")
    def run(self, x: _Ranges) -> dict[int, _Ranges]:
        inputs = np.broadcast_to(_UNBOUNDED, (2, self._cell.input_count))
        if self._cell.inputs is not None:
            low, high = self._enclosure(self._cell.inputs)
            inputs = np.stack([low.min(axis=0), high.max(axis=0)])
        return run_cell(self._cell, self, x, _unowned(inputs))

    def highest(self, values: dict[int, _Ranges]) -> dict[int, Array]:
        """By step, the greatest argument of each relu."""
        steps = self._cell.steps
        return {place: values[steps[place].operands[0]].ends[1] for place in values if is_relu(steps[place].activation)}

    def escapes(self, box: Array) -> tuple[Array, dict[int, Array]]:
        """Which ends the state may pass, and the `highest` in the box."""
        cell, owners = self._cell, np.arange(self._cell.states)
        assert cell.x0 is not None
        runs = [self.run(_Ranges(box, box[[side] * 2], owners)) for side in (0, 1)]
        with np.errstate(all="ignore"):
            start = self._enclosure(cell.x0)
        if cell.is_discrete:
            gaps = np.where(np.isinf(box), 0, runs[0][cell.update].ends - np.nan_to_num(box))
        else:
            gaps = np.where(np.isinf(box), 0, [runs[side][cell.update].seen_by(owners)[side] for side in (0, 1)])
        holds = np.stack([(gaps[0] >= 0) & (start[0] >= box[0]), (gaps[1] <= 0) & (start[1] <= box[1])])
        return ~holds, self.highest(runs[0])

    def constant(self, vector: Exact) -> _Ranges:
        return _unowned(self._enclosure(vector))

    def matmul(self, matrix: Exact, value: _Ranges) -> _Ranges:
        weights = self._enclosure(matrix)
        # In pieces, as each term is held in memory several times.
        terms = (_products(weights[:, at : at + 64], value.ends[:, None]) for at in range(0, len(matrix), 64))
        return _unowned(np.hstack([_outwards(part.sum(axis=2), np.abs(part).sum(axis=2)) for part in terms]))

    def add(self, left: _Ranges, right: _Ranges) -> _Ranges:
        owners = np.where(left.owners >= 0, left.owners, right.owners)
        return _Ranges(
            _outwards(left.ends + right.ends), _outwards(left.seen_by(owners) + right.seen_by(owners)), owners
        )

    def subtract(self, left: _Ranges, right: _Ranges) -> _Ranges:
        return self.add(left, _Ranges(-right.ends[::-1], -right.on_face[::-1], right.owners))

    def multiply(self, left: _Ranges, right: _Ranges) -> _Ranges:
        owners = np.where(left.owners >= 0, left.owners, right.owners)
        on_face = _products(left.seen_by(owners), right.seen_by(owners))
        return _Ranges(_outwards(_products(left.ends, right.ends)), _outwards(on_face), owners)

    def divide(self, left: _Ranges, right: _Ranges) -> _Ranges:
        has_sign = (right.ends[0] > 0) | (right.ends[1] < 0)
        if not has_sign.all():
            raise Rejected("a denominator may vanish in the box")
        return self.multiply(left, _unowned(_outwards(1 / right.ends[::-1])))

    def pick(self, value: _Ranges, index: slice | Array) -> _Ranges:
        return _Ranges(value.ends[:, index], value.on_face[:, index], value.owners[index])

    def join(self, values: Sequence[_Ranges]) -> _Ranges:
        return _Ranges(*(np.hstack([getattr(v, part) for v in values]) for part in ("ends", "on_face", "owners")))

    def activate(self, activation: Activation, value: _Ranges, place: int) -> _Ranges:
        return _Ranges(_activated(activation, value.ends), _activated(activation, value.on_face), value.owners)


def dead_units(cell: Cell, box: Box) -> tuple[dict[int, Array], dict[int, Array]]:
    """For each step with any, which of its relus never fire, and which never even reach their kink."""
    if cell.x0 is None or len(box) != cell.states:
        raise Rejected("a box needs x0, and two ends for each state")
    finite = [Fraction(end) for pair in box for end in pair if end is not None]
    if any(abs(end) > LARGEST_END or end % FINEST_END for end in finite):
        raise Rejected("a box has an end that is too large or too fine")
    ends = np.array(box, dtype=np.float64).reshape(-1, 2).T
    escapes, highest = BoxArithmetic(cell).escapes(np.where(np.isnan(ends), _UNBOUNDED, ends))
    if escapes.any():
        raise Rejected("the state may leave a box that is said to hold it")
    dead = {place: top <= 0 for place, top in highest.items() if (top <= 0).any()}
    return dead, {place: top < 0 for place, top in highest.items() if (top < 0).any()}


def dead_in_open_box(cell: Cell, box: Box) -> dict[int, Array]:
    if any(low is not None and high is not None and low >= high for low, high in box):
        raise Rejected("a box that is said to hold an open set of starts is flat")
    return dead_units(cell, box)[0]


def dead_everywhere(cell: Cell) -> dict[int, Array]:
    """For each step with any, which of its relus fire at no state at all."""
    arithmetic = BoxArithmetic(cell)
    highest = arithmetic.highest(arithmetic.run(_unowned(np.broadcast_to(_UNBOUNDED, (2, cell.states)))))
    if not (dead := {place: top <= 0 for place, top in highest.items() if (top <= 0).any()}):
        raise Rejected("no relu is shown to be dead at every state")
    return dead


def silenced(cell: Cell, dead: dict[int, Array]) -> Cell:
    if not dead:
        return cell

    class Silencing(Rewiring):
        def activate(self, activation: Activation, value: Wire, place: int) -> Wire:
            return (value * as_exact(~dead[place]) if place in dead else value).through(activation)

    x, u = state_wire(cell.states), input_wire(cell.input_count)
    values = run_cell(cell, Silencing(), x, u)
    return rewired(cell, x, u, values[cell.update], values[cell.output])
