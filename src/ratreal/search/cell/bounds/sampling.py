"""A cell and its derivative at random points, with arbitrary functions in the place of its activations.

Those keep only the identities that the checker knows, so what holds at the samples is what it can prove. They only
propose: residues and floats can both make unequal values look equal.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy

import numpy as np

from ratreal.exact.arrays import Exact, View
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array, Floats, Residues
from ratreal.jets.field import PrimeField
from ratreal.models.activations import TANH, Activation, Logistic
from ratreal.models.cell import INPUT, STATE, Cell, run_cell
from ratreal.models.inputs import first_input, input_differences

_HALF, _QUARTER = as_exact(0.5), as_exact(0.25)


class RandomNeurons:
    """A `CellArithmetic` in a prime field, or in floats without one. Each row of a value is one sample."""

    def __init__(self, field: PrimeField | None, rng: np.random.Generator) -> None:
        self.ring = field or Floats()
        self.view = field.view if field else View(self.ring)
        self._rng = rng
        self._draw_functions(1)

    def _draw_functions(self, count: int) -> None:
        self._salts: dict[object, Array] = defaultdict(lambda: self._rng.integers(2**62, size=(count, 1)) | 1)

    def for_samples(self, count: int) -> "RandomNeurons":
        """With other functions for each sample. Else a constant such as tanh(1) would pass for a rational one."""
        own = copy(self)
        own._draw_functions(count)
        return own

    def random(self, *shape: int) -> Array:
        if isinstance(self.ring, Residues):
            return self.ring.integers(self._rng.integers(self.ring.prime, size=shape))
        return self._rng.uniform(-1, 1, shape)

    def constant(self, vector: Exact) -> Array:
        return self.view(vector)[None]

    def matmul(self, matrix: Exact, value: Array) -> Array:
        return self.ring.matmul(value, self.view(matrix).T)

    def add(self, left: Array, right: Array) -> Array:
        return self.ring.reduce(left + right)

    def subtract(self, left: Array, right: Array) -> Array:
        return self.ring.reduce(left - right)

    def multiply(self, left: Array, right: Array) -> Array:
        return self.ring.reduce(left * right)

    def divide(self, left: Array, right: Array) -> Array:
        """Among millions of residues some are 0. Any stand-in for their inverse will do."""
        if not isinstance(self.ring, Residues):
            return np.asarray(left / right)
        return self.multiply(left, self.ring.inverse(np.where(right == 0, 1, right)) * (right != 0))

    def pick(self, value: Array, index: slice | Array) -> Array:
        return value[:, index]

    def join(self, values: Sequence[Array]) -> Array:
        count = max(map(len, values))
        return np.hstack([np.broadcast_to(value, (count, value.shape[1])) for value in values])

    def activate(self, activation: Activation, value: Array, place: int = 0, *, derivative: bool = False) -> Array:
        if isinstance(activation, Logistic) and activation.low == 0:
            tanh = self.activate(TANH, self.multiply(value, self.view(_HALF)), derivative=derivative)
            return self.multiply(tanh + (not derivative), self.view(_QUARTER if derivative else _HALF))
        known = activation.slope_at_zero if derivative else activation.value_at_zero
        salt, is_symmetric = self._salts[activation, derivative], activation.is_symmetric
        values = self._scrambled(value, salt, is_symmetric)
        if known is not None:
            is_odd = is_symmetric and not derivative
            values = self._scrambled(value, salt, False, is_odd) if is_odd else values
            values = values - self._scrambled(np.zeros(1), salt, False, is_odd) + self.view(as_exact(known))
        return self.ring.reduce(values)

    def _scrambled(self, z: Array, salt: Array, is_even: bool, is_odd: bool = False) -> Array:
        if not isinstance(self.ring, Residues):
            angles = z * (1 + salt % 1000 / 1000)
            return np.asarray(np.sin(angles) if is_odd else np.cos(angles + (not is_even)))
        prime = self.ring.prime
        residues = z.astype(np.int64) % prime
        signs = np.sign(residues) * np.sign(prime - 2 * residues)
        keys = np.minimum(residues, prime - residues) if is_even or is_odd else residues
        mixed = (keys.astype(np.uint64) + np.uint64(1)) * salt.astype(np.uint64)
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(29))) * salt.astype(np.uint64)
        return self.ring.integers((mixed >> np.uint64(24)).astype(np.int64) * (signs if is_odd else 1))


class SampledCell:
    """The cell at the states `x`, under random inputs from the hull of its own."""

    def __init__(self, cell: Cell, arithmetic: RandomNeurons, x: Array, *, keeps_functions: bool = False) -> None:
        arithmetic = arithmetic if keeps_functions else arithmetic.for_samples(len(x))
        self._cell, self._arithmetic, self._count = cell, arithmetic, len(x)
        u = arithmetic.add(self.input_changes(), arithmetic.constant(first_input(cell)))
        self.values = run_cell(cell, arithmetic, x, u)
        self._steps = [(place, cell.steps[place]) for place in sorted(self.values) if cell.steps[place].operands]

    @property
    def update(self) -> Array:
        return self._full(self.values[self._cell.update])

    @property
    def output(self) -> Array:
        return self._full(self.values[self._cell.output])

    def _full(self, value: Array) -> Array:
        return np.broadcast_to(value, (self._count, value.shape[1]))

    def input_changes(self) -> Array:
        cell, arithmetic = self._cell, self._arithmetic
        if cell.inputs is None:
            return arithmetic.random(self._count, cell.input_count)
        directions = input_differences(cell)
        return arithmetic.ring.matmul(
            arithmetic.random(self._count, directions.shape[1]), arithmetic.view(directions).T
        )

    def _partials(self, place: int) -> list[Array]:
        """Of an entrywise step, by each of its operands."""
        step, arithmetic = self._cell.steps[place], self._arithmetic
        operands, one = [self.values[operand] for operand in step.operands], np.ones((1, 1))
        if step.activation is not None:
            return [arithmetic.activate(step.activation, operands[0], derivative=True)]
        if step.operation == "divide":
            return [arithmetic.divide(one, operands[1]), -arithmetic.divide(self.values[place], operands[1])]
        return {"add": [one, one], "subtract": [one, -one], "multiply": operands[::-1]}[step.operation]

    def pushed(self, dx: Array) -> Array:
        """The change of the update, with these changes of state and random ones of input."""
        arithmetic = self._arithmetic
        slopes = {place: np.zeros((1, value.shape[1])) for place, value in self.values.items()}
        slopes[STATE], slopes[INPUT] = dx, self.input_changes()
        for place, step in self._steps:
            operands = [slopes[operand] for operand in step.operands]
            if step.array is not None:
                slopes[place] = arithmetic.matmul(step.array, operands[0])
            elif step.operation in ("pick", "join"):
                slopes[place] = operands[0][:, step.index] if step.operation == "pick" else arithmetic.join(operands)
            else:
                terms = (a * b for a, b in zip(self._partials(place), operands, strict=True))
                slopes[place] = arithmetic.ring.reduce(np.asarray(sum(terms)))
        return self._full(slopes[self._cell.update])

    def pulled(self, rows: Array, *, with_output: bool) -> tuple[Array, Array]:
        """The gradients in x and in u of `rows` times the update, plus a random combination of the outputs."""
        cell, arithmetic = self._cell, self._arithmetic
        sums = {place: np.zeros((self._count, value.shape[1])) for place, value in self.values.items()}
        sums[cell.update] += rows
        sums[cell.output] += arithmetic.random(self._count, cell.output_count) * with_output
        for place, step in reversed(self._steps):
            gradient = arithmetic.ring.reduce(sums.pop(place))
            if step.array is not None:
                sums[step.operands[0]] += arithmetic.ring.matmul(gradient, arithmetic.view(step.array))
            elif step.operation == "pick":
                if isinstance(step.index, slice):
                    sums[step.operands[0]][:, step.index] += gradient
                else:
                    np.add.at(sums[step.operands[0]].T, step.index, gradient.T)
            elif step.operation == "join":
                ends = np.cumsum([cell.steps[operand].size for operand in step.operands])
                for operand, part in zip(step.operands, np.split(gradient, ends[:-1], axis=1), strict=True):
                    sums[operand] += part
            else:
                for operand, partial in zip(step.operands, self._partials(place), strict=True):
                    sums[operand] += arithmetic.multiply(partial, gradient)
        return arithmetic.ring.reduce(sums[STATE]), arithmetic.ring.reduce(sums[INPUT])
