"""Integrating a model under piecewise-constant inputs."""

from collections.abc import Callable, Mapping
from typing import Any

from ratreal.analysis.simulate.network import simulate_network
from ratreal.analysis.simulate.ode import simulate_ode
from ratreal.analysis.simulate.request import SimulationRequest, checked_aim, checked_times
from ratreal.analysis.simulate.result import Simulation
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.watch import Watch

_BY_KIND: ByKind[Simulation] = {"network": simulate_network, "ode": simulate_ode}


def simulate(
    model: Model,
    *,
    times: Any,
    schedule: Any = None,
    x0: Any = None,
    parameters: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    scheme: Any = None,
    step: float | None = None,
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Simulation:
    """The states and outputs at `times`, from `x0` at time 0. A batch of initial states has one a row.

    `schedule` lists pairs (duration, u). Networks are integrated by composing the exact flows of
    their neurons (Moreau and Vandewalle), and ODE models, which may need `parameters`, by SciPy.

    The step and order are chosen to keep every state and output of every trajectory within
    `tolerance`, relative to its own size, and it is an error if they cannot be. Without a tolerance
    the aim is 1e-8, and a miss, as in chaos, is only noted.

    `step` fixes the step instead. `scheme` is a name such as "leapfrog", or a list of weights.
    A batch uses every core unless `threads` says otherwise.

    >>> from ratreal import Network
    >>> leaky = Network(A=[[0.5]], B=[1], L=[[-1]], C=[1], x0=[0])
    >>> run = simulate(leaky, times=[0, 1, 2], schedule=[(1, [1]), (1, [0])])
    >>> run.outputs.round(6).tolist()
    [[0.0], [0.519899], [0.313153]]
    """
    run = for_kind("simulate", model, _BY_KIND)
    aim, times = checked_aim(tolerance, step, threads), checked_times(times)
    watch = Watch(None, progress)
    watch.stage = "integrating"
    return run(
        SimulationRequest(times, schedule, x0, parameters, aim, tolerance is not None, scheme, step, threads, watch)
    )
