"""A cell's ranks as those of differences between its trajectories. No code is shared with the engine.

`Quick` takes complex steps in float64, for many trajectories at once. `Precise` takes differences in 600 bits.
"""

from fractions import Fraction

import numpy as np
from flint import arb

from property_tests.flows import FUNCTIONS, basis
from ratreal.precision import working_precision

_ENTRYWISE = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
_OF_COMPLEX = {
    "tanh": np.tanh,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "softplus": lambda z: np.where(z.real > 0, z + np.log(1 + np.exp(-z)), np.log(1 + np.exp(z))),
    "relu": lambda z: np.where(z.real > 0, z, 0),
    "elu": lambda z: np.where(z.real > 0, z, np.expm1(z)),
    "exp": np.exp,
}
BITS = 600
# Only so many pasts, those of the highest rank, are paired with futures.
_PAIRED = 64
# In continuous time each input is held for this long.
_HELD = 0.5


def spread(rng, shape, scale):
    """Random numbers, each with a size of its own between 1 and `scale`."""
    return rng.normal(size=shape) * float(scale) ** rng.random(shape)


class Quick:
    """Trajectories lie along every axis but the last."""

    nudge, substeps = 1e-30j, 2

    def __init__(self, cell):
        self.cell = cell
        self._arrays = [None if step.array is None else self.numbers(step.array.fractions()) for step in cell.steps]

    def numbers(self, values):
        return np.asarray(values, dtype=float)

    def activated(self, name, z):
        return _OF_COMPLEX[name](z)

    def slopes(self, values):
        """Along the first axis lie a trajectory, and then its nudged copies."""
        return values[1:].imag / self.nudge.imag

    def ranks(self, matrices):
        is_finite = np.isfinite(matrices).all(axis=(1, 2), keepdims=True)
        sizes = np.linalg.svd(np.where(is_finite, matrices, 0), compute_uv=False)
        return (sizes > 1e-8 * np.maximum(1, sizes[:, :1])).sum(axis=1).tolist()

    def at(self, x, u):
        values, shape = [x, np.broadcast_to(u, (*x.shape[:-1], u.shape[-1]))], x.shape[:-1]
        for step, array in zip(self.cell.steps[2:], self._arrays[2:], strict=True):
            operands = [values[operand] for operand in step.operands]
            if step.activation is not None:
                values.append(self.activated(step.activation.name, operands[0]))
            elif step.array is not None:
                values.append(operands[0] @ array.T if operands else array)
            elif step.operation == "join":
                values.append(np.concatenate([np.broadcast_to(v, (*shape, v.shape[-1])) for v in operands], axis=-1))
            elif step.operation == "pick":
                values.append(operands[0][..., list(step.entries)])
            else:
                values.append(_ENTRYWISE[step.operation](*operands))
        roots = values[self.cell.update], values[self.cell.output]
        return [np.broadcast_to(value, (*shape, value.shape[-1])) for value in roots]

    def later(self, x, u):
        """The classical Runge-Kutta rule. It keeps flat subspaces, but may leave a curved one."""
        h = _HELD / self.substeps
        for _ in range(self.substeps):
            slopes = [self.at(x, u)[0]]
            for share in (0.5, 0.5, 1):
                slopes.append(self.at(x + share * h * slopes[-1], u)[0])
            x = x + h * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 6
        return x

    def run(self, x, inputs):
        """The last state, and all outputs side by side."""
        outputs = []
        for u in inputs:
            update, output = self.at(x, u)
            x = update if self.cell.is_discrete else self.later(x, u)
            outputs.append(output)
        return x, np.concatenate(outputs, axis=-1)

    def inputs(self, rng, steps, count, scale=1, wait=0):
        """The first of each trajectory is held for `wait` more steps."""
        if wait:
            return self.inputs(rng, steps, count, scale)[[0] * wait + list(range(steps))]
        if self.cell.inputs is None:
            return self.numbers(spread(rng, (steps, count, self.cell.input_count), scale))
        return self.numbers(self.cell.inputs.fractions()[rng.integers(len(self.cell.inputs), size=(steps, count))])

    def _nudges(self, count):
        return np.eye(count + 1, dtype=int)[:, 1:] * self.nudge

    def rows(self, starts, inputs):
        """For each trajectory, the derivatives of its outputs by its start."""
        moved = starts + self._nudges(self.cell.states)[:, None]
        return self.slopes(self.run(moved, inputs)[1]).transpose(1, 2, 0)

    def columns(self, starts, inputs):
        """For each trajectory its end, and the derivatives of that by the free inputs.

        In continuous time each listed value may also replace the first for a moment, and the last velocity counts.
        """
        cell, (steps, _, width) = self.cell, inputs.shape
        values = () if cell.inputs is None or cell.is_discrete else self.numbers(cell.inputs.fractions())
        width = width if cell.inputs is None else len(values[1:])
        nudges = self._nudges(steps * width)[:, None]
        x = np.broadcast_to(starts + 0 * self.nudge, (len(nudges), *starts.shape))
        for step, u in enumerate(inputs):
            own = nudges[..., step * width : (step + 1) * width]
            for number, value in enumerate(values[1:]):
                x = x + own[..., [number]] * (self.at(x, value)[0] - self.at(x, values[0])[0])
            x = self.run(x, [u + own if cell.inputs is None else u])[0]
        ends, columns = x[0].real if x.dtype == complex else x[0], self.slopes(x)
        if not cell.is_discrete:
            columns = np.concatenate([columns, self.at(ends, inputs[-1])[0][None]])
        return ends, columns.transpose(1, 2, 0)

    def steered_ranks(self, starts, steps, rng, scale, wait=0):
        """The highest accessibility rank and Lie rank along a trajectory from one of the `starts`."""
        size, count = self.cell.states, len(starts)
        ends, columns = self.columns(self.numbers(starts), self.inputs(rng, steps, count, scale, wait))
        best = np.argsort(ranks := self.ranks(columns))[-_PAIRED:]
        each = size * -(-count // _PAIRED)
        futures = self.rows(np.repeat(ends[best], each, 0), self.inputs(rng, size + 1, each * len(best), scale))
        return max(ranks), max(self.ranks(futures.reshape(len(best), -1, size) @ columns[best]))

    def observability(self, start, rng, count, scale, wait=0):
        size = self.cell.states
        rows = self.rows(np.tile(self.numbers(start), (count, 1)), self.inputs(rng, size + 1, count, scale, wait))
        return self.ranks(rows.reshape(1, -1, size))[0]


class Precise(Quick):
    """Use it within `precisely`. In continuous time it takes Euler's steps, which keep flat subspaces but no others."""

    @property
    def nudge(self):
        return arb(2) ** (-BITS // 2)

    def numbers(self, values):
        exact = np.frompyfunc(lambda value: arb(Fraction(value).numerator) / Fraction(value).denominator, 1, 1)
        return exact(np.asarray(values, dtype=object))

    def activated(self, name, z):
        return np.frompyfunc(lambda value: FUNCTIONS[name](arb(value).mid()), 1, 1)(z)

    def slopes(self, values):
        return (values[1:] - values[0]) / self.nudge

    def ranks(self, matrices):
        return [len(basis(rows + arb(0), BITS // 3)) if rows.size else 0 for rows in matrices]

    def later(self, x, u):
        return x + self.at(x, u)[0] / 4


class Fine(Quick):
    substeps = 256


def precisely():
    return working_precision(BITS)


def output_gap(first, second, starts, inputs):
    """Between two cells, under one row of inputs for each step."""
    with precisely():
        runs = [Precise(first), Precise(second)]
        one, other = (run.run(run.numbers(x), run.numbers(inputs))[1] for run, x in zip(runs, starts, strict=True))
        return max((abs(float(value)) for value in one - other), default=0)


def give_the_same_outputs(first, second, starts, inputs):
    """Euler's steps keep an affine change of state, but no exponential of the time. That takes the flows themselves."""
    if output_gap(first, second, starts, inputs) < 1e-100:
        return True
    if first.is_discrete or "exp" not in (activation.name for activation in second.activations):
        return False
    runs = [Fine(first), Fine(second)]
    one, other = (run.run(run.numbers(x), run.numbers(inputs))[1] for run, x in zip(runs, starts, strict=True))
    return np.abs(one - other).max() < 1e-7 * max(1, np.abs(one).max())
