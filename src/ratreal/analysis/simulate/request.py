"""What a caller asks of `simulate`, and the steps that every kind of model shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ratreal.analysis.simulate.result import Simulation
from ratreal.arguments import checked_finite_positive, checked_integer
from ratreal.errors import RatrealError, located
from ratreal.exact.rings import Array
from ratreal.limits import shape_text
from ratreal.numeric.arrays import as_floats, check_unlabelled
from ratreal.numeric.scales import Estimate
from ratreal.numeric.schedules import Schedule, as_schedule, constant
from ratreal.numeric.tiles import MAX_STEPS
from ratreal.text import counted
from ratreal.watch import Watch

DEFAULT_TOLERANCE = 1e-8  # half the digits of a float64, which leaves the rest for the dynamics to amplify
LEAST_TOLERANCE = 1e-14  # some 50 roundings of a float64
MAX_SAMPLES = 2**30  # 8 GiB of float64
_MOST_NOTES = 5  # on outputs that vanish: more would bury the result
_AMPLIFIED = "the model amplifies rounding errors, as chaos and cancellation do"
_BLURRED = "a segment of the schedule is too short for floating point so late in the run"


@dataclass(frozen=True)
class TimeGrid:
    """Times that nobody chose one by one. The first are left out while an output is undefined, as log(0) is."""

    times: Any


@dataclass(frozen=True)
class SimulationRequest:
    """The arguments of `simulate`. `aim` is the tolerance to work to, or 0 for a fixed step.

    With no `times`, it asks for the measurements of a study.
    """

    times: Array
    schedule: Any
    x0: Any
    parameters: Any
    aim: float
    is_demanded: bool
    scheme: Any
    step: float | None
    threads: int | None
    watch: Watch
    experiment: Any = None
    is_grid: bool = False
    notes: list[str] = field(default_factory=list)

    def check_steps(self) -> None:
        """For a model in discrete time."""
        for name in ("scheme", "step"):
            if getattr(self, name) is not None:
                raise RatrealError(f"{name}: a model in discrete time is not integrated. Leave it out.")
        if len(broken := self.times[self.times % 1 != 0]):
            raise RatrealError(f"times: in discrete time they count steps, and {broken[0]:g} is not a whole number.")
        if self.times[-1] > MAX_STEPS:
            raise RatrealError(f"times: {self.times[-1]:g} is past the limit of {MAX_STEPS:,} steps. Stop earlier.")

    def inputs(self, first: Array, *, is_discrete: bool = False) -> Schedule:
        """Without a schedule, the inputs stay at `first`."""
        if self.schedule is None:
            if len(first):
                self.notes.append(f"No schedule was given, so u stays at {first.tolist() if first.any() else 0}.")
            return constant(first)
        with located("schedule"):
            return as_schedule(self.schedule, len(first), self.times[-1], is_discrete=is_discrete)

    def starts(self, given: Any, size: int) -> Array:
        """One state of that size, or a batch with one a row. A number stands for each entry."""
        with located("x0"):
            check_unlabelled(given)
            starts = as_floats(given)
            if starts.ndim == 0:
                starts = np.full(size, starts)
            if starts.ndim > 2 or starts.shape[-1] != size or (starts.ndim == 2 and len(starts) == 0):
                raise RatrealError(
                    f"this is {shape_text(starts.shape)}, but the model has {counted(size, 'state')}. "
                    "Give a value for each, and one row for each trajectory of a batch."
                )
        check_samples(starts.size * len(self.times))
        return starts

    def judged(self, found: float, blur: float, vanishing: Sequence[str]) -> float:
        """The error in all, from that of the runs and of the schedule. A miss of the aim is noted or refused."""
        error = max(found, blur)
        if 0 < self.aim < error:
            self.notes.append(_missed(error, _AMPLIFIED if error == found else _BLURRED, self.aim, self.is_demanded))
        for output in vanishing[:_MOST_NOTES]:
            self.notes.append(f"{output} cannot be told from 0: its terms cancel, and its error is relative to theirs.")
        return error

    def result(
        self,
        found: Estimate,
        scheme: str,
        starts: Array,
        inputs: Schedule,
        read: Callable[[Array, Array], Array],
        names: Any = None,
    ) -> Simulation:
        """`read` gives the outputs from states and inputs. `names` are those of the states, inputs and outputs."""
        states, values = found.states if starts.ndim == 2 else found.states[0], inputs.at(self.times)
        with np.errstate(all="ignore"):
            outputs = read(states, values)
        first = self._first_reported(outputs)
        vanishing = [names[-1][place] if names else f"y[{place}]" for place in np.flatnonzero(found.vanishing)]
        error = self.judged(found.error, inputs.blur, vanishing)
        return Simulation(
            times=self.times[first:],
            states=states[..., first:, : starts.shape[-1]],
            outputs=outputs[..., first:, :],
            inputs=values[first:],
            scheme=scheme,
            steps=found.steps,
            tolerance=self.aim or None,
            error_estimate=error,
            notes=tuple(self.notes),
            _schedule=inputs,
            _names=names,
        )

    def _first_reported(self, outputs: Array) -> int:
        """The place of the time from which every output is finite."""
        if (is_finite := np.isfinite(outputs)).all():
            return 0
        is_defined = np.asarray(is_finite.reshape(-1, *outputs.shape[-2:]).all(axis=(0, 2)))
        first = int(is_defined.argmax()) if self.is_grid else 0
        if not is_defined[first:].all():
            time = self.times[first + is_defined[first:].argmin()]
            advice = "Stop before it, or step over it with --every." if self.is_grid else "Leave out that time."
            if self.is_grid and not is_defined.any():
                advice = "It is so at every time asked for. Check its formula, the parameters and the start."
            raise RatrealError(f"an output overflows or is undefined at t = {time:.6g}. {advice}")
        when = f"at t = {self.times[0]:g}, so that time is"
        if first > 1:
            when = f"up to t = {self.times[first - 1]:g}, so those times are"
        self.notes.append(f"An output is undefined {when} left out.")
        return first


def check_samples(count: int) -> None:
    if count > MAX_SAMPLES:
        raise RatrealError(
            f"the result would hold {count:.1e} numbers, past the limit of {MAX_SAMPLES:,}. "
            "Ask for fewer times or trajectories."
        )


def checked_aim(tolerance: float | None, step: float | None, threads: int | None) -> float:
    """The tolerance to work to, or 0 for a fixed step."""
    if threads is not None:
        checked_integer("the number of threads", threads, 1)
    if step is not None:
        if tolerance is not None:
            raise RatrealError("a fixed step cannot follow a tolerance. Give one of the two.")
        checked_finite_positive("the step", step)
        return 0.0
    aim = DEFAULT_TOLERANCE if tolerance is None else checked_finite_positive("the tolerance", tolerance)
    if aim < LEAST_TOLERANCE:
        raise RatrealError(f"the tolerance {aim:g} cannot be met in float64. Give {LEAST_TOLERANCE:g} or more.")
    return aim


def _missed(error: float, why: str, aim: float, is_demanded: bool) -> str:
    """The warning for a missed aim. A tolerance that the caller demanded is an error instead."""
    size = f"still about {error:.0e}" if error < 0.1 else "as large as the values themselves"
    cause = f"the error is {size}, because {why}."
    if is_demanded:
        raise RatrealError(
            f"the tolerance {aim:g} cannot be met: {cause} Loosen it, simulate a shorter time, "
            "or leave it out to get the best that can be had."
        )
    return f"Warning: {cause}"


@located("times")
def checked_times(value: Any) -> Array:
    times = as_floats(value).copy()
    if times.ndim != 1 or len(times) == 0:
        raise RatrealError(f"this is {shape_text(times.shape)}. Give a list of one or more times.")
    if times[0] < 0 or (times[1:] < times[:-1]).any():
        raise RatrealError("some are negative or out of order. Give rising times, from 0 or later.")
    return times
