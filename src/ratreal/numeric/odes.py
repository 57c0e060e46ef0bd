"""Simulating an ODE model, once its parameters and initial state have values."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ratreal.errors import RatrealError, located
from ratreal.models.ode import OdeModel
from ratreal.models.rings import Array
from ratreal.numeric.accuracy import Estimate, distance
from ratreal.numeric.arrays import as_floats
from ratreal.numeric.functions import Program, joined
from ratreal.numeric.reference import SOLVERS, TIGHTEST, solver_steps
from ratreal.numeric.schedules import Schedule
from ratreal.watch import Watch

_EXPLICIT_STEPS = 3_000
_MOST_STEPS = 200_000


class _TooSlow(Exception):
    pass


class FloatOde:
    """States and inputs lie along the last axis of what its methods take."""

    def __init__(self, model: OdeModel, parameters: Any) -> None:
        self.model = model
        with located("parameters"):
            given = named_values({} if parameters is None else parameters, model.parameters)
            if missing := [name for name in model.parameters if name not in given]:
                raise RatrealError(
                    f"there is no value for {', '.join(missing):.200}. Give them as in --parameters {missing[0]}=0.5, "
                    f"or in the model, as in {missing[0]} = 0.5."
                )
        self._parameters = np.array([given[name] for name in model.parameters])
        names = (*model.states, *model.inputs, *model.parameters)
        self._finite = np.array([model.inputs.index(name) for name in model.finite_inputs], dtype=np.intp)
        self._modes = {
            tuple(map(float, mode.values)): (Program(mode.rates, names), Program(mode.outputs, names))
            for mode in model.modes
        }

    @property
    def first_input(self) -> Array:
        value = np.zeros(len(self.model.inputs))
        value[self._finite] = next(iter(self._modes))
        return value

    def initial_state(self, given: Mapping[str, float]) -> Array:
        known = {name: value for name, value in zip(self.model.states, self.model.initial, strict=True) if value}
        computed = Program(list(known.values()), self.model.parameters)(self._parameters)
        values = {**dict(zip(known, computed, strict=True)), **given}
        if missing := [name for name in self.model.states if name not in values]:
            raise RatrealError(
                f"there is no initial value for {', '.join(missing):.200}. Give them as in --x0 {missing[0]}=1, "
                f"or in the model, as in {missing[0]}(0) = 1."
            )
        return as_floats([values[name] for name in self.model.states])

    def _run(self, part: int, x: Array, u: Array) -> Array:
        programs = self._modes.get(tuple(u[self._finite].tolist()))
        if programs is None:
            raise RatrealError(
                f"schedule: the model does not list the input {u.tolist()}. Use the values that it does."
            )
        return programs[part](joined(x, np.concatenate([u, self._parameters])))

    def field(self, x: Array, u: Array) -> Array:
        return self._run(0, x, u)

    def outputs(self, x: Array, u: Array) -> Array:
        """`u` has a row for each time, which is the last axis but one of `x`."""
        outputs = np.empty((*x.shape[:-1], len(self.model.outputs)))
        firsts = np.flatnonzero(np.concatenate([[True], (u[1:] != u[:-1]).any(axis=1), [True]]))
        for first, last in pairwise(firsts):
            outputs[..., first:last, :] = self._run(1, x[..., first:last, :], u[first])
        return outputs


def named_values(given: Any, names: tuple[str, ...]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise RatrealError(f"{given!r:.40} does not name its values. Give a dict from names to numbers.")
    values = {}
    for name, value in given.items():
        if name not in names:
            raise RatrealError(f"{name!r:.40} is not among the model's, which are: {', '.join(names) or 'none':.200}.")
        with located(name):
            if (number := as_floats(value)).ndim:
                raise RatrealError("this is a list. Give one number.")
        values[name] = float(number)
    return values


def solve(
    ode: FloatOde, schedule: Schedule, times: Array, starts: Array, tolerance: float, solver: Any, watch: Watch
) -> tuple[str, Estimate]:
    """By DOP853, or by LSODA if that takes so many steps that the model may be stiff."""
    names = {name.lower(): name for name in SOLVERS}
    if solver is not None and str(solver).lower() not in names:
        raise RatrealError(
            f"scheme: {solver!r:.40} does not apply to an ODE model, which has no neurons to compose. "
            f"Leave it out, or choose among {', '.join(SOLVERS)}."
        )

    def run(method: str, local: float, most: int) -> tuple[Array, int]:
        states, steps = np.empty((len(starts), len(times), starts.shape[1])), 0
        for start, rows in zip(starts, states, strict=True):
            time, state, count = 0.0, start, 0
            for time, state in solver_steps(ode.field, schedule, start, rows, times, local, method):  # noqa: B007
                watch.update(f"t = {time:.6g} of {times[-1]:.6g}")
                if (count := count + 1) > most + 20 * len(schedule.values):
                    raise _TooSlow
            if time < times[-1]:
                raise RatrealError(
                    f"the solution cannot be followed past t = {time:.6g}, where the state has size "
                    f"{np.abs(state).max():.3g}: it overflows, or the model is undefined there. Stop earlier, "
                    "or change the parameters or the initial state."
                )
            steps = max(steps, count)
        return states, steps

    attempts = [("DOP853", _EXPLICIT_STEPS), ("LSODA", _MOST_STEPS)]
    for method, most in attempts if solver is None else [(names[str(solver).lower()], _MOST_STEPS)]:
        try:
            local = max(tolerance / 10, 10 * TIGHTEST)
            states, steps = run(method, local, most)
            while local > TIGHTEST:
                coarse, local = states, max(local / 30, TIGHTEST)
                states, steps = run(method, local, most)
                if (error := distance(states, coarse)) <= tolerance:
                    break
            return method, Estimate(states, steps, error)
        except _TooSlow:
            continue
    raise RatrealError(
        f"the tolerance cannot be met in {_MOST_STEPS:,} steps. Loosen it, simulate a shorter time, or try Radau."
    )
