"""Integrating a model under piecewise-constant inputs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ratreal.analysis.simulate.network import simulate_cell, simulate_network
from ratreal.analysis.simulate.ode import simulate_difference, simulate_ode
from ratreal.analysis.simulate.request import SimulationRequest, TimeGrid, checked_aim, checked_times
from ratreal.analysis.simulate.study import simulate_study
from ratreal.errors import RatrealError
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.watch import Watch

_BY_KIND: ByKind[Any] = {
    "network": simulate_network,
    "cell": simulate_cell,
    "ode": simulate_ode,
    "difference": simulate_difference,
    "study": simulate_study,
}


def simulate(
    model: Model,
    *,
    times: Any = None,
    schedule: Any = None,
    x0: Any = None,
    parameters: Mapping[str, Any] | None = None,
    experiment: str | None = None,
    tolerance: float | None = None,
    scheme: Any = None,
    step: float | None = None,
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Any:
    """The states and outputs at `times`, from `x0` at time 0. A batch of initial states has one a row.

    `schedule` lists pairs (duration, u). In discrete time the times and durations count steps, and
    `schedule` may be an array with the input of each step. A cell's `x0` may name its vectors.
    ODE models may need `parameters`.

    A study runs at its nominal values, but for `parameters`. With no `times` it gives its
    `SimulatedMeasurements`. With them it gives a `Simulation` of its only experiment or of the
    `experiment` named, and otherwise `TimeCourses`, which have one for each.

    The steps are chosen to keep every state and output of every trajectory within
    `tolerance`, relative to its own size, and it is an error if they cannot be. Without a tolerance
    the aim is 1e-8, and a miss, as in chaos, is only noted.

    `step` fixes the step instead. `scheme` is "runge_kutta", which is the usual choice, or for a
    network a composition of its neurons' exact flows: a name such as "leapfrog", or a list of weights.
    A batch uses every core unless `threads` says otherwise.

    >>> from ratreal import Network
    >>> leaky = Network(A=[[0.5]], B=[1], L=[[-1]], C=[1], x0=[0])
    >>> run = simulate(leaky, times=[0, 1, 2], schedule=[(1, [1]), (1, [0])])
    >>> run.outputs.round(6).tolist()
    [[0.0], [0.519899], [0.313153]]
    """
    run = for_kind("simulate", model, _BY_KIND)
    if model.kind != "study" and times is None:
        raise RatrealError(f"times: {model.noun} has no measurements to take them from. Give a list of times.")
    if model.kind != "study" and experiment is not None:
        raise RatrealError(f"experiment: {model.noun} has none. Leave it out.")
    is_grid = isinstance(times, TimeGrid)
    times = times.times if is_grid else times
    aim, times = checked_aim(tolerance, step, threads), np.empty(0) if times is None else checked_times(times)
    is_demanded = tolerance is not None
    watch = Watch(None, progress)
    watch.stage = "integrating"
    method = aim, is_demanded, scheme, step, threads
    return run(SimulationRequest(times, schedule, x0, parameters, *method, watch, experiment, is_grid))
