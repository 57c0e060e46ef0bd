"""SciPy's solvers under a schedule, as a second opinion on the composition."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ratreal.errors import without_warnings
from ratreal.exact.rings import Array
from ratreal.numeric.schedules import Schedule

Field = Callable[[Array, Array], Array]


def solver_steps(
    field: Field, schedule: Schedule, start: Array, states: Array, times: Array, tolerance: float, method: str
) -> Iterator[tuple[float, Array]]:
    """Fill `states` at `times`, yielding the time and state after each step. It ends early if the solver fails.

    `field` takes states in the shape of `start`, and an input. The solver restarts at every switch.
    """
    import scipy.integrate

    time, state, filled = 0.0, start.ravel(), times.searchsorted(0.0, side="right")
    states[:filled] = start
    for switch, value in zip(schedule.switches, schedule.values, strict=True):
        if (stop := min(switch, times[-1])) <= time:
            continue

        def rates(_: float, flat: Array, value: Array = value) -> Array:
            return field(flat.reshape(start.shape), value).ravel()

        with np.errstate(all="ignore"):
            if not (np.isfinite(state).all() and np.isfinite(rates(time, state)).all()):
                return
            solver = getattr(scipy.integrate, method)(rates, time, state, stop, rtol=tolerance, atol=tolerance / 100)
        while solver.status == "running":
            if not has_stepped(solver):
                return
            time, state, reached = solver.t, solver.y, times.searchsorted(solver.t, side="right")
            if reached > filled:
                with np.errstate(all="ignore"):
                    values = solver.dense_output()(times[filled:reached])
                states[filled:reached], filled = values.T.reshape(reached - filled, *start.shape), reached
            yield time, state.reshape(start.shape)


def has_stepped(solver: Any) -> bool:
    with np.errstate(all="ignore"), without_warnings():
        try:
            return solver.step() is None and bool(np.isfinite(solver.y).all()) and solver.t > solver.t_old
        except ValueError:  # an implicit method met a NaN
            return False
