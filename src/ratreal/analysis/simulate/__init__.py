"""Integrating a model under piecewise-constant inputs."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ratreal.analysis.simulate.result import Simulation
from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError, located
from ratreal.exact.rings import Array
from ratreal.limits import shape_text
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel
from ratreal.numeric import odes
from ratreal.numeric.accuracy import at_fixed_step, within_tolerance
from ratreal.numeric.arrays import as_floats, check_unlabelled
from ratreal.numeric.networks import FloatNetwork, in_floats
from ratreal.numeric.ode_accuracy import solve
from ratreal.numeric.schedules import Schedule, as_schedule, constant
from ratreal.numeric.schemes import as_scheme
from ratreal.numeric.tiles import Job
from ratreal.text import counted
from ratreal.watch import Watch

DEFAULT_TOLERANCE = 1e-8
LEAST_TOLERANCE = 1e-14
MAX_SAMPLES = 2**30
_MOST_NOTES = 5


def simulate(
    model: Network | OdeModel,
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
    if not isinstance(model, Network | OdeModel):
        raise RatrealError(f"simulate takes a model, not {type(model).__name__}. Use ratreal.load(path).")
    aim = _aim(tolerance, step, threads)
    with located("times"):
        times = _times(times)
    notes: list[str] = []
    watch = Watch(None, progress)
    watch.stage = "integrating"
    if isinstance(model, Network):
        if parameters is not None and not (isinstance(parameters, Mapping) and not parameters):
            raise RatrealError("parameters: a network has none. Leave them out.")
        floats: FloatNetwork | odes.FloatOde = in_floats(model)
    else:
        floats = odes.FloatOde(model, parameters)
    inputs = _schedule(floats, schedule, times[-1], notes)
    with located("x0"):
        starts = _starts(floats, x0, notes)
    batch = starts if starts.ndim == 2 else starts[None]
    check_samples(len(batch) * len(times) * batch.shape[1])

    if isinstance(floats, FloatNetwork):
        job = Job(floats, inputs, times, as_scheme(scheme), aim, float(step or math.inf), threads, watch)
        found = within_tolerance(job, batch) if aim else at_fixed_step(job, batch, DEFAULT_TOLERANCE)
        name = job.scheme.name
    elif step is not None:
        raise RatrealError("step: an ODE model is integrated with steps that adapt. Give a tolerance instead.")
    else:
        name, found = solve(floats, inputs, times, floats.with_clock(batch), aim, scheme, watch)

    states, values = found.states if starts.ndim == 2 else found.states[0], inputs.at(times)
    outputs = _outputs(floats, states, values, times)
    if 0 < aim < found.error:
        notes.append(_missed(found.error, aim, is_demanded=tolerance is not None))
    for place in np.flatnonzero(found.vanishing)[:_MOST_NOTES]:
        output = model.outputs[place] if isinstance(model, OdeModel) else f"y[{place}]"
        notes.append(f"{output} cannot be told from 0: its terms cancel, and its error is relative to theirs.")
    return Simulation(
        times=times,
        states=states[..., : batch.shape[1]],
        outputs=outputs,
        inputs=values,
        scheme=name,
        steps=found.steps,
        tolerance=aim or None,
        error_estimate=found.error,
        notes=tuple(notes),
        _schedule=inputs,
        _names=(floats.states, floats.model.inputs, floats.model.outputs)
        if isinstance(floats, odes.FloatOde)
        else None,
    )


def check_positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 1e-300 < value < 1e300:  # type: ignore[operator]
        raise RatrealError(f"the {name} is {value!r:.40}. Give a positive number.")
    return float(value)


def check_samples(count: int) -> None:
    if count > MAX_SAMPLES:
        raise RatrealError(
            f"the result would hold {count:.1e} numbers, past the limit of {MAX_SAMPLES:,}. "
            "Ask for fewer times or trajectories."
        )


def _aim(tolerance: float | None, step: float | None, threads: int | None) -> float:
    """The tolerance to work to, or 0 for a fixed step."""
    if threads is not None:
        checked_integer("the number of threads", threads, 1)
    if step is not None:
        if tolerance is not None:
            raise RatrealError("a fixed step cannot follow a tolerance. Give one of the two.")
        check_positive("step", step)
        return 0.0
    aim = DEFAULT_TOLERANCE if tolerance is None else check_positive("tolerance", tolerance)
    if aim < LEAST_TOLERANCE:
        raise RatrealError(f"the tolerance {aim:g} cannot be met in float64. Give {LEAST_TOLERANCE:g} or more.")
    return aim


def _missed(error: float, aim: float, is_demanded: bool) -> str:
    size = f"still about {error:.0e}" if error < 0.1 else "as large as the values themselves"
    cause = f"the error is {size}, because the model amplifies rounding errors, as chaos and cancellation do."
    if is_demanded:
        raise RatrealError(
            f"the tolerance {aim:g} cannot be met: {cause} Loosen it, simulate a shorter time, "
            "or leave it out to get the best that can be had."
        )
    return f"Warning: {cause}"


def _times(value: Any) -> Array:
    times = as_floats(value).copy()
    if times.ndim != 1 or len(times) == 0:
        raise RatrealError(f"this is {shape_text(times.shape)}. Give a list of one or more times.")
    if times[0] < 0 or (times[1:] < times[:-1]).any():
        raise RatrealError("some are negative or out of order. Give rising times, from 0 or later.")
    return times


def _schedule(floats: FloatNetwork | odes.FloatOde, segments: Any, until: float, notes: list[str]) -> Schedule:
    first = floats.first_input
    if segments is None:
        if len(first):
            notes.append(f"No schedule was given, so u stays at {first.tolist() if first.any() else 0}.")
        return constant(first)
    with located("schedule"):
        return as_schedule(segments, len(first), until)


def _starts(floats: FloatNetwork | odes.FloatOde, given: Any, notes: list[str]) -> Array:
    if isinstance(floats, odes.FloatOde):
        size = len(floats.states)
        if given is None or isinstance(given, Mapping):
            return floats.initial_state(odes.named_values(given or {}, floats.states))
    else:
        size = len(floats.L)
        if given is None:
            if floats.x0 is None:
                notes.append("The model has no initial state, so x starts at 0.")
            return np.zeros(size) if floats.x0 is None else floats.x0
        if isinstance(given, Mapping):
            raise RatrealError("a network's states have no names. List their values in order.")
    check_unlabelled(given)
    starts = as_floats(given)
    if starts.ndim == 0:
        return np.full(size, starts)
    if starts.ndim > 2 or starts.shape[-1] != size or (starts.ndim == 2 and len(starts) == 0):
        raise RatrealError(
            f"this is {shape_text(starts.shape)}, but the model has {counted(size, 'state')}. "
            "Give a value for each, and one row for each trajectory of a batch."
        )
    return starts


def _outputs(floats: FloatNetwork | odes.FloatOde, states: Array, inputs: Array, times: Array) -> Array:
    with np.errstate(all="ignore"):
        outputs = floats.outputs(states, inputs)
    if not (is_finite := np.isfinite(outputs)).all():
        first = times[np.nonzero(~is_finite)[-2].min()]
        raise RatrealError(f"an output overflows or is undefined at t = {first:.6g}. Leave out that time.")
    return outputs
