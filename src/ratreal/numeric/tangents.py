"""Square roots of a nonlinear network's Gramians, from the tangent equation Φ' = (∂f/∂x) Φ along a trajectory.

The integrals are summed over the solver's own steps, so they resolve whatever it does.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ratreal.errors import without_warnings
from ratreal.exact.rings import Array
from ratreal.models.activations import PiecewiseLinear
from ratreal.numeric import gramians
from ratreal.numeric.gramians import GramianRoots, OutOfReach, gauss_rule, root_of, slopes
from ratreal.numeric.networks import FloatNetwork
from ratreal.numeric.schedules import Schedule
from ratreal.watch import Tick

_NODES, _WEIGHTS = gauss_rule(8)  # exact for the square of the solver's interpolant, of degree 7
_PROBES = np.linspace(0, 1, 17)  # where in a step the neurons' arguments are looked at
# An explicit solver takes a step for every few of the fastest time constants, and an implicit one about a thousand.
_STIFF = 5_000
_ON_KINK = 1e-14  # an argument that is this share of its terms has no sign in floating point


class RestsOnKink(OutOfReach):
    """The flow has only one-sided derivatives."""


def state_scales(network: FloatNetwork, x0: Array, rate: float) -> Array:
    """A size for each state, in its own units: what moves a neuron's argument by 1, or else what it can reach."""
    read = np.abs(network.A).max(axis=0, initial=0)
    driven = np.abs(np.column_stack([rate * x0, network.W, network.E, network.d])).max(axis=1, initial=0) / rate
    return np.asarray(np.divide(1, read, out=np.where(driven > 0, driven, 1.0), where=read > 0))


class TangentFlow:
    """The solver's state is x, then the columns of Φ, then the integral of the slope of each neuron that y reads.

    Those integrals only make the steps follow the slopes. A relu neuron keeps its `sides` entry
    through a step, so that the field is smooth, and the step is cut where a neuron changes side.
    """

    def __init__(self, network: FloatNetwork, rate: float, tolerance: float, most_steps: int) -> None:
        self._network, self._rate, self._tolerance, self._most_steps = network, rate, tolerance, most_steps
        self._size, self._is_kinked = len(network.L), isinstance(network.activation, PiecewiseLinear)
        self._read = network.H.any(axis=0)
        self._live = network.A.any(axis=1) & (self._read | network.W.any(axis=0))
        self._sides = np.ones(len(network.A))
        # How far asinh of an argument may move in one step: 2 at a tolerance of 1e-8, and less with the method's order.
        self._stride = 20 * tolerance ** (1 / 8)

    def roots(self, x0: Array, schedule: Schedule, horizon: float, tick: Tick) -> GramianRoots:
        network, size = self._network, self._size
        pushes = gramians.input_directions(network, x0, schedule.values[0])
        seen, reached = [np.zeros((0, size))], [np.zeros((0, size))]
        for start, stop, u, states in self._steps(x0, schedule, horizon):
            tick()
            for weight, state in zip(math.sqrt(stop - start) * _WEIGHTS, states, strict=True):
                x, columns = self._parts(state)
                readout = network.C
                if self._read.any():
                    readout = readout + (network.H * self._slopes(network.preactivations(x, u))) @ network.A
                seen.append(weight * readout @ columns.T)
                reached.append(weight * pushes @ columns)
            for blocks in (seen, reached):
                if len(blocks) * len(blocks[-1]) > 4 * size:
                    blocks[:] = [root_of(blocks)]
        return GramianRoots(root_of(seen), root_of(reached), horizon)

    def _parts(self, state: Array) -> tuple[Array, Array]:
        size = self._size
        return state[:size], state[size : size + size * size].reshape(size, size)

    def _slopes(self, z: Array) -> Array:
        return slopes(self._network, self._sides if self._is_kinked else z)

    def _field(self, u: Array, _: float, state: Array) -> Array:
        network, (x, columns) = self._network, self._parts(state)
        gains = self._slopes(z := network.preactivations(x, u))
        rates = gains * z if self._is_kinked else network.sigma(z)
        field = network.L @ x + network.W @ rates + (network.E @ u + network.d)
        return np.concatenate([field, (columns @ self._jacobian(gains).T).ravel(), self._rate * gains[self._read]])

    def _jacobian(self, gains: Array) -> Array:
        return np.asarray(self._network.L + (self._network.W * gains) @ self._network.A)

    def _solver(
        self, u: Array, start: float, state: Array, end: float, sizes: Array, step: float, is_stiff: bool
    ) -> Any:
        from scipy.integrate import DOP853, Radau
        from scipy.linalg import lu_factor, lu_solve
        from scipy.sparse import csc_matrix

        # Radau's estimate is of order 3 and its result of order 5, so this keeps about the same error.
        tolerance = 0.1 * self._tolerance ** (2 / 3) if is_stiff else self._tolerance
        problem, size = (partial(self._field, u), start, state, end), self._size
        options = {"rtol": tolerance, "atol": tolerance * sizes, "first_step": min(step, end - start)}
        if not is_stiff:
            return DOP853(*problem, **options)

        def block(_: float, state: Array, __: object = None) -> Array:
            """With a last row and column of zeros, which stand for the integrals."""
            return np.pad(self._jacobian(self._slopes(self._network.preactivations(state[:size], u))), (0, 1))

        def solve(factors: Any, right: Array) -> Array:
            columns, integrals = np.split(right, [size + size * size])
            return np.append(lu_solve(factors[0], columns.reshape(-1, size).T).T, integrals / factors[1])

        # The whole Jacobian is block triangular, with ∂f/∂x all down its diagonal. Newton's method
        # converges with that block alone, so SciPy's linear algebra is replaced by one factorisation of it.
        solver = Radau(*problem, **options, jac=csc_matrix((len(state), len(state))))
        solver.jac, solver.J, solver.I, solver.solve_lu = block, block(start, state), np.eye(size + 1), solve
        solver.lu = lambda matrix: (lu_factor(matrix[:-1, :-1]), matrix[-1, -1])
        return solver

    def _steps(self, x0: Array, schedule: Schedule, horizon: float) -> Iterator[tuple[float, float, Array, Array]]:
        """Each step's start, end and input, and the states at its quadrature nodes."""
        scales, integrals = state_scales(self._network, x0, self._rate), np.ones(self._read.sum())
        sizes = np.concatenate([scales, np.outer(1 / scales, scales).ravel(), integrals])
        is_stiff = self._rate * horizon > _STIFF
        time, state, steps = 0.0, np.concatenate([x0, np.eye(self._size).ravel(), 0 * integrals]), 0
        for switch, u in zip(schedule.switches, schedule.values, strict=True):
            end, solver, first_step = min(switch, horizon), None, 0.1 / self._rate
            self._sides = np.where(self._network.preactivations(state[: self._size], u) > 0, 1.0, -1.0)
            while time < end:
                if (steps := steps + 1) > self._most_steps:
                    raise OutOfReach(f"the trajectory takes over {self._most_steps:,} steps", time)
                if not np.abs(state).max() < gramians.LARGEST:
                    raise OutOfReach("the sensitivities overflow", time)
                solver = solver or self._solver(u, time, state, end, sizes, first_step, is_stiff)
                path = _stepped(solver)
                stop, first_step, crossing = self._trusted(path, u)
                if stop > time:
                    yield time, stop, u, path(time + (stop - time) * _NODES).T
                if crossing is not None:
                    self._sides[crossing] *= -1
                if stop < solver.t or crossing is not None:
                    time, state, solver = stop, path(stop) if stop > time else state, None
                else:
                    time, state, solver.max_step = stop, solver.y, first_step

    def _trusted(self, path: Any, u: Array) -> tuple[float, float, int | None]:
        """Up to when the step holds, how long the next may be, and which neuron changes side there."""
        length = path.t - path.t_old
        times = path.t_old + length * _PROBES
        x = path(times)[: self._size].T
        if self._is_kinked:
            times = self._with_dips(path, times, u)
            stop, crossing = self._first_crossing(path, times, path(times)[: self._size].T, u)
            return stop, math.inf if crossing is None else length, crossing
        # A saturated neuron gives the solver no sign that the step leaps over its whole rise.
        arguments = np.arcsinh(self._network.preactivations(x, u)[:, self._live])
        strides = np.abs(np.diff(arguments, axis=0)).sum(axis=0).max(initial=0) / self._stride
        return path.t if strides <= 1 else path.t_old, length / (2 * strides) if strides else math.inf, None

    def _with_dips(self, path: Any, times: Array, u: Array) -> Array:
        """Also the times between probes at which a neuron that turns near its kink comes nearest to it."""
        from scipy.optimize import minimize_scalar

        def margins(time: Any) -> Array:
            return np.asarray(self._sides * self._network.preactivations(path(time)[: self._size].T, u))

        sampled = margins(times)
        before, middle, after = sampled[:-2], sampled[1:-1], sampled[2:]
        # A parabola through three samples that turns between them passes the least by an eighth of the bend at most.
        bend, least = before - 2 * middle + after, np.minimum(middle, np.minimum(before, after))
        is_near = self._live & (least > 0) & (least < bend / 2) & (np.abs(after - before) < 3 * bend)
        dips = []
        for probe, neuron in zip(*np.nonzero(is_near), strict=True):
            first, span = times[probe], times[probe + 2] - times[probe]
            nearest = minimize_scalar(
                lambda share, first, span, neuron: margins(first + share * span)[neuron],
                bounds=(0, 1),
                args=(first, span, neuron),
                options={"xatol": 1e-9},
            )
            dips.append(first + nearest.x * span)
        return np.sort(np.concatenate([times, dips]))

    def _first_crossing(self, path: Any, times: Array, x: Array, u: Array) -> tuple[float, int | None]:
        from scipy.optimize import brentq

        network = self._network
        terms = np.abs(x).max(axis=0) @ np.abs(network.A.T) + np.abs(network.B) @ np.abs(u) + np.abs(network.b)
        z, doubt = network.preactivations(x, u), _ON_KINK * terms
        # A sliver of a step, as before a switch, is too short to tell.
        if (self._live & (np.abs(z) <= doubt).all(axis=0)).any() and (times[-1] - times[0]) * self._rate > 1e-3:
            raise RestsOnKink("a neuron rests on its kink, where there is no derivative", times[0])
        crossed = (self._sides * z + doubt < 0)[1:]
        if not crossed.any():
            return path.t, None
        probe = int(crossed.any(axis=1).argmax())
        neurons, (before, after) = np.flatnonzero(crossed[probe]), times[probe : probe + 2]

        def margins(time: float) -> Array:
            return np.asarray((self._sides * network.preactivations(path(time)[: self._size], u) + doubt)[neurons])

        if margins(before).min() > 0 > margins(after).min():
            before = brentq(
                lambda time: margins(time).min(), before, after, xtol=_ON_KINK * (after - before), disp=False
            )
        elif margins(before).min() > 0:
            before = after
        return before, int(neurons[margins(before).argmin()])


def _stepped(solver: Any) -> Any:
    """The interpolant over the solver's next step."""
    with without_warnings():
        try:
            if solver.step() is None and np.isfinite(solver.y).all():
                return solver.dense_output()
        except (ValueError, RuntimeError):  # an implicit method met a NaN
            pass
    raise OutOfReach("the trajectory overflows or leaves the activation's domain", solver.t)
