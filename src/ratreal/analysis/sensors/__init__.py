"""What to record so that a model becomes observable or identifiable."""

from collections.abc import Callable, Iterable
from typing import Any

from ratreal.analysis.sensors.further_outputs import FurtherOutputs, for_ode, for_study
from ratreal.analysis.sensors.network import Sensors, for_network, refuse_ode_options
from ratreal.analysis.sensors.telling import SensorChoice, telling_states
from ratreal.errors import RatrealError
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.seeds import resolve_seed

_BY_KIND: ByKind[Sensors | FurtherOutputs] = {
    "network": for_network,
    "cell": for_network,
    "ode": for_ode,
    "study": for_study,
}
_COUNTED_BY_KIND: ByKind[SensorChoice] = {"network": telling_states, "cell": telling_states}


def sensors(
    model: Model,
    *,
    among: Iterable[str] | None = None,
    count: int | None = None,
    noise: float | None = None,
    horizon: float | None = None,
    schedules: Any = None,
    every: float | None = None,
    seed: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Sensors | FurtherOutputs | SensorChoice:
    """Find a small set of states to record.

    They replace the outputs of a network or a cell, and make it observable. They are added to the outputs of an ODE
    model, or of each experiment of a study, and make it identifiable, or as nearly so as any states can. For those two,
    `among` names the states that could be measured, and after `time_limit` seconds the best set so far is returned.

    With `count`, it picks that many states of a network or a cell which show the most above the `noise`. That is
    numerical, and `noise`, `horizon`, `schedules` and `every` are those of `spectrum`.

    >>> from ratreal import Network, load
    >>> sensors(Network(A=[[0, 0, 0], [1, 0, 0], [1, 0, 0]]), seed=7).states
    (1, 2)
    >>> sensors(load("predator_prey"), seed=7).states
    ('hunters',)
    """
    measuring = {"noise": noise, "horizon": horizon, "schedules": schedules, "every": every}
    options = {name: value for name, value in measuring.items() if value is not None}
    if count is not None:
        refuse_ode_options(among, time_limit, "with count, which is for a network or a cell")
        return for_kind("sensors with a count", model, _COUNTED_BY_KIND)(count, resolve_seed(seed), progress, **options)
    if options:
        raise RatrealError(f"{min(options)} is for the numerical choice of states. Say how many with count.")
    return for_kind("sensors", model, _BY_KIND)(among, resolve_seed(seed), time_limit, progress)
