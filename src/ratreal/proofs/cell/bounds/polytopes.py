"""The neurons of a small relu cell that stay on one side of their kink, by bounds on their own arguments.

Lemma. Let s = T x be the state, followed by the part A x of each neuron's argument that reads it. A box for s is a
polytope of states. If it holds x0, it holds the state for ever when the update maps it into itself or, in continuous
time, when the velocity points out of no face (Nagumo). A neuron whose argument keeps one sign all over it is linear
there, so the cell in which it is made so has the same trajectories from x0. If the sign is strict, it is kept along all
nearby trajectories of finite length too. Intervals of fractions enclose all of these, for each listed input in turn.
"""

from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.models.activations import Activation, PiecewiseLinear
from ratreal.models.cell import Cell, run_cell
from ratreal.models.wiring import Rewiring, Wire, input_wire, state_wire
from ratreal.proofs.cell.affine_forms import relu_forms
from ratreal.proofs.cell.bounds.boxes import Box
from ratreal.proofs.cell.bounds.cuts import rewired
from ratreal.proofs.reading import Rejected
from ratreal.watch import checkpoint

# More listed inputs than this count as the box around them.
_MOST_VALUES = 8


def _image(matrix: Array, ends: Array) -> Array:
    """The lower and the upper ends of a product. Entries lie along the last axis.

    No infinite end is multiplied: that would round its factor to a float, and a tiny one to 0.
    """
    checkpoint()
    is_infinite, rises, falls = np.abs(ends) == np.inf, matrix > 0, matrix < 0
    finite = np.where(is_infinite, 0, ends)[..., None, :]
    low, high = (np.where(rises, finite, finite[::-1]) * matrix).sum(axis=-1)
    has_no_low, has_no_high = is_infinite @ rises.T | is_infinite[::-1] @ falls.T
    return np.stack([np.where(has_no_low, -np.inf, low), np.where(has_no_high, np.inf, high)])


def _layers(nested: Array) -> list[slice]:
    """Runs of neurons, none of which reads another of its own run."""
    starts = [0]
    for neuron, row in enumerate(nested):
        if row[starts[-1] :].any():
            starts.append(neuron)
    return [slice(*pair) for pair in pairwise([*starts, len(nested)])]


class PolytopeArithmetic:
    """On fractions if `numbers` is `object`, and else on floats, which only propose. A box is two rows of ends."""

    def __init__(self, cell: Cell, numbers: type = object) -> None:
        self.program, arguments, update, _ = relu_forms(cell)
        (activation,) = cell.activations
        assert isinstance(activation, PiecewiseLinear)
        if cell.x0 is None or activation.leak < 0:
            raise Rejected("a polytope needs x0, and neurons that never fall as their argument rises")
        T = np.vstack([np.eye(cell.states, dtype=object), arguments.of_state])
        # Any multiple of s can be taken out of T L x. That of a common leak leaves nothing.
        leak, unit = update.of_state[0, 0], np.eye(len(T), dtype=object)
        linear = leak * unit + (T @ update.of_state - leak * T) @ unit[: cell.states]
        self._arguments: list[Array] = [part.astype(numbers) for part in arguments]
        self._update = [part.astype(numbers) for part in (linear, *(T @ part for part in update[1:]))]
        self.start = (T @ cell.x0.fractions()).astype(numbers)
        self._leak: Array = np.array([[activation.leak]]).astype(numbers)
        self._inputs: Array = _input_ends(cell).astype(numbers)
        self._states, self._is_discrete, self._layers = cell.states, cell.is_discrete, _layers(arguments.of_neurons)

    def _neurons(self, ends: Array) -> tuple[Array, Array]:
        """The ends of their arguments and values. After the axis of the two ends come those of boxes and inputs."""
        A, B, nested, b = self._arguments
        direct, own = _image(A, ends[..., : self._states]), ends[..., self._states :]
        z = np.stack([np.maximum(direct[0], own[0]), np.minimum(direct[1], own[1])]) + _image(B, self._inputs) + b
        for layer in self._layers[1:]:
            z[..., layer] += _image(nested[layer, : layer.start], self._activated(z[..., : layer.start]))
        return z, self._activated(z)

    def _activated(self, z: Array) -> Array:
        return np.where(z > 0, z, _image(self._leak, z[..., None])[..., 0] if self._leak.any() else 0)

    def argument_ends(self, box: Array) -> Array:
        z = self._neurons(box[:, None, None])[0]
        return np.stack([z[0].min(axis=(0, 1)), z[1].max(axis=(0, 1))])

    def excesses(self, box: Array) -> Array:
        """For each end, how far or how fast s may pass it. That is 0 where there is no end."""
        sides, entries = np.nonzero(np.abs(box) != np.inf)
        cases, limits = np.arange(len(sides)), box[sides, entries]
        ends = np.repeat(box[:, None, None], len(cases), axis=1)
        if not self._is_discrete:
            ends[:, cases, 0, entries] = limits
        linear, E, W, d = self._update
        rates, excesses = self._neurons(ends)[1], np.zeros_like(box)
        for case, side, entry, limit in zip(cases, sides, entries, limits, strict=True):
            terms = (linear, ends[:, case]), (E, self._inputs[:, 0]), (W, rates[:, case])
            after = sum(_image(matrix[[entry]], part)[side] for matrix, part in terms) + d[entry]
            excesses[side, entry] = np.max((after - limit * self._is_discrete) * (1 if side else -1))
        return excesses


def _input_ends(cell: Cell) -> Array:
    if cell.inputs is None:
        return np.array([-np.inf, np.inf]).repeat(cell.input_count).reshape(2, 1, 1, cell.input_count)
    values = cell.inputs.fractions()
    ends = [values] * 2 if len(values) <= _MOST_VALUES else [values.min(axis=0)[None], values.max(axis=0)[None]]
    return np.stack(ends)[:, None]


class OneSided(NamedTuple):
    """The cell with the `neurons` that keep their side made linear, and with only those that keep off their kink."""

    from_x0: Cell
    near_x0: Cell
    neurons: int


def one_sided(cell: Cell, polytope: Box) -> OneSided:
    arithmetic = PolytopeArithmetic(cell)
    if len(polytope) != len(arithmetic.start):
        raise Rejected("a polytope needs two ends for each state and each neuron")
    box = np.array([[_end(low, -np.inf), _end(high, np.inf)] for low, high in polytope], dtype=object).T
    try:
        holds_x0 = (box[0] <= arithmetic.start).all() and (arithmetic.start <= box[1]).all()
        if not holds_x0 or not (arithmetic.excesses(box) <= 0).all():
            raise Rejected("the state may leave a polytope that is said to hold it")
        low, high = arithmetic.argument_ends(box)
    except OverflowError:  # where a fraction meets an infinite end
        raise Rejected("a polytope has numbers that are too large") from None
    is_above, is_below = low >= 0, high <= 0
    return OneSided(
        _made_linear(cell, arithmetic.program, is_above, is_below),
        _made_linear(cell, arithmetic.program, low > 0, high < 0),
        int((is_above | is_below).sum()),
    )


def _end(end: int | Fraction | None, otherwise: float) -> Any:
    return otherwise if end is None else Fraction(end)


def _made_linear(cell: Cell, program: Cell, is_above: Array, is_below: Array) -> Cell:
    if not (is_above | is_below).any():
        return cell

    class Linearising(Rewiring):
        first = 0

        def activate(self, activation: Activation, value: Wire, place: int) -> Wire:
            assert isinstance(activation, PiecewiseLinear)
            own, self.first = slice(self.first, self.first + value.size), self.first + value.size
            slopes = np.where(is_below[own], np.array([activation.leak]), np.where(is_above[own], 1, 0))
            kinked = (value * as_exact(~(is_above | is_below)[own])).through(activation)
            return kinked + value * as_exact(slopes) if slopes.any() else kinked

    x, u = state_wire(cell.states), input_wire(cell.input_count)
    values = run_cell(program, Linearising(), x, u)
    return rewired(cell, x, u, values[program.update], values[program.output])
