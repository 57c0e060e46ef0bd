"""One experiment of a study as a `RepeatableRun`: from its start, through its periods, to its steady state."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ratreal.errors import RatrealError, located
from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, symbols_in
from ratreal.models.study import Experiment, Period
from ratreal.numeric.ode_accuracy import SEED_SHARE, rounded_otherwise
from ratreal.numeric.ode_steps import StepSettings, Walk
from ratreal.numeric.rest import FOR_EVER, RestWalk
from ratreal.numeric.scales import ROUNDING, SMALLEST, Grid, Readout, with_checkpoints
from ratreal.numeric.schedules import Schedule
from ratreal.numeric.studies import Assignments, FloatStudy
from ratreal.numeric.study_steps import StudyWalk
from ratreal.watch import Watch

_SLACK = 4 * ROUNDING  # a period's time, such as 3*0.1, may miss the one that it means by this share
# The runs to rest from each start, by their settings. Many experiments share one.
Rests = dict[bytes, dict[tuple[Any, ...], RestWalk]]


class TimedChange(NamedTuple):
    """From `time` on, a row has these `others` after its states."""

    time: float
    others: Array
    assignments: Assignments | None


class ExperimentOutputs:
    """A `Readout` whose inputs are all of a row after the states."""

    def __init__(self, study: FloatStudy, formulas: Sequence[Expression]) -> None:
        self._formulas, self._switches = study.branches(formulas), study.switchboard(formulas)

    def _rows(self, x: Array, u: Array) -> Array:
        return self._switches.settle(np.concatenate([x, np.broadcast_to(u, (*x.shape[:-1], u.shape[-1]))], axis=-1))

    def outputs(self, x: Array, u: Array) -> Array:
        return self._formulas(self._rows(x, u))

    def output_terms(self, x: Array, u: Array) -> Array:
        return self._formulas.terms(self._rows(x, u))


def period_starts(study: FloatStudy, experiment: Experiment) -> list[float]:
    place = "in a period"
    starts = [float(study.computed("start", each.start).values(study.blank, place)[0]) for each in experiment.periods]
    for (first, second), period in zip(pairwise(starts), experiment.periods[1:], strict=True):
        if second < first:
            raise RatrealError(
                f"the period at {period.start!r:.40} would start at t = {second:.6g}, before the one that it follows "
                f"at {first:.6g}. Change the parameters, or the order of the periods."
            )
    return starts


class ExperimentCourse:
    """The states at rising `times`, of which the last may be infinite. `x0` replaces initial values.

    `wanted` says which of the `outputs` are asked for at each time.
    """

    def __init__(
        self,
        study: FloatStudy,
        experiment: Experiment,
        schedule: Schedule,
        times: Array,
        outputs: Sequence[Expression],
        wanted: Array,
        x0: Mapping[str, float],
        rests: Rests,
        watch: Watch,
    ) -> None:
        self._study, self._experiment, self._wanted, self._watch = study, experiment, wanted, watch
        self.readout: Readout = ExperimentOutputs(study, outputs)
        starts, finite = period_starts(study, experiment), times[times < math.inf]
        self._is_steady = len(finite) < len(times)
        row = study.blank.copy()
        row[study.size - 1], row[study.inputs] = 0, study.first_input
        self._set(row, study.study.settings)
        if experiment.equilibration is None:
            row[study.size - 1], row[study.inputs] = starts[0], schedule.at(np.array(starts[0]))
        self._first, is_rounded = self._first_row(row, experiment.all_periods[0], x0)
        self._stages = self._staged(self._first.copy(), starts, schedule, finite)
        end = max([*finite[-1:], self._stages[-1].time if self._is_steady else starts[0]])
        self._stages = [stage for stage in self._stages if stage.time <= end]

        span = np.array([0, *(finite - starts[0]), end - starts[0]])
        extra = np.setdiff1d(with_checkpoints(span, 0.0), span)
        checked = np.unique([starts[0], *finite, *(starts[0] + extra).clip(max=end), end, *times[len(finite) :]])
        places = np.array([stage.time for stage in self._stages]).searchsorted(checked, side="right") - 1
        others = np.array([stage.others for stage in self._stages])[places]
        others[:, : len(study.first_input)] = schedule.at(checked.clip(max=end))
        self.grid = Grid(checked, others, checked.searchsorted(times))

        states, arguments = np.split(study.switches.settle(self._first), [study.size])
        length = end - starts[0] if experiment.equilibration is None and not self._is_steady else FOR_EVER
        other = rounded_otherwise(study.rates(self._first).at(self._first), arguments, states, is_rounded, length)
        self._other = np.concatenate([other[:-1], states[-1:], arguments])
        self._rests = rests.setdefault(self._first.tobytes(), {})

    def _set(self, row: Array, formulas: Mapping[str, Expression]) -> None:
        assignments = self._study.assignments(formulas)
        row[assignments.columns] = assignments.formulas(assignments.switches.settle(row.copy()))

    def _first_row(self, row: Array, period: Period, x0: Mapping[str, float]) -> tuple[Array, Array]:
        """And which of its states stand for a number that no float holds."""
        study = self._study
        self._set(row, period.settings)
        initial = dict(zip(study.states, study.study.model.initial, strict=False))
        known = {name: value for name, value in initial.items() if value is not None}
        self._set(row, known)
        row[study.columns(list(x0))] = list(x0.values())
        jumps = {
            name: value
            for name, value in period.assignments.items()
            if name not in x0 or name in symbols_in([value])  # a dose adds to what was given
        }
        read = set(symbols_in(jumps.values()))
        unset = [name for name in study.states if name not in known and (name in read or name not in jumps)]
        if missing := [name for name in unset if np.isnan(row[study.columns([name])])]:
            raise RatrealError(
                f"there is no initial value for {', '.join(missing):.200}. Give them as in --x0 {missing[0]}=1, "
                f"or in the model, as in {missing[0]}(0) = 1."
            )
        self._set(row, jumps)
        if not (is_finite := np.isfinite(row[: study.size])).all():
            raise RatrealError(
                f"the initial value of {study.names[is_finite.argmin()]} overflows or is undefined. "
                "Change its formula or the parameters."
            )
        exact = [(known | jumps).get(name) for name in study.states]
        is_rounded = [
            value is not None and name not in x0 and not symbols_in([value]) and value.rational != start
            for name, value, start in zip(study.states, exact, row.tolist(), strict=False)
        ]
        return row, np.array([*is_rounded, False])

    def _staged(self, row: Array, starts: list[float], schedule: Schedule, times: Array) -> list[TimedChange]:
        study, experiment = self._study, self._experiment
        changes: list[tuple[float, Period | None]] = list(zip(starts, experiment.periods, strict=True))
        changes += [(switch, None) for switch in schedule.switches[:-1].tolist() if switch > starts[0]]
        stages: list[TimedChange] = []
        for time, period in sorted(changes, key=lambda change: change[0]):
            row[study.inputs] = schedule.values[schedule.switches.searchsorted(time, side="right")]
            near = times[times.searchsorted(time - _SLACK * abs(time)) :][:1].tolist()
            if period is not None and stages and near and stages[-1].time < near[0] < time:
                time = near[0]
            is_made = period is None or (not stages and experiment.equilibration is None)
            if period is not None:
                self._set(row, period.settings)
            jumps = None if period is None or is_made else study.assignments(period.assignments)
            stages.append(TimedChange(time, row[study.size :].copy(), jumps))
        return stages

    def is_defined(self, states: Array) -> bool:
        return bool(np.isfinite(self.read(states[self.grid.asked])[self._wanted]).all())

    def read(self, states: Array) -> Array:
        """The outputs, from the states at the times that were asked for."""
        return self.readout.outputs(states, self.grid.inputs[self.grid.asked])

    def walked(self, settings: StepSettings, *, is_other: bool) -> Walk:
        study, row = self._study, self._other if is_other else self._first
        triggered = np.array([event.was_triggered for event in study.study.events], dtype=bool)
        steps, unseen = 0, 0.0
        if self._experiment.equilibration is not None:
            with located("in the equilibration"):
                rest = self._equilibrated(row, triggered, settings, is_other)
            row, triggered, steps = rest.row, rest.triggered, rest.steps
            row[study.size - 1] = self._stages[0].time
            unseen = rest.unseen / np.maximum(rest.peaks[-1], SMALLEST) * np.abs(row[: study.size])
        times = self.grid.times[: len(self.grid.times) - self._is_steady]
        walk = StudyWalk(study, row, triggered, times, settings, self._watch)
        walk.steps, walk.unseen = steps, walk.unseen + unseen
        for stage in self._stages:
            walk.run_to(stage.time)
            walk.change(stage.others, stage.assignments)
        walk.run_to(times[-1])
        walk.change(walk.row[study.size :])
        if self._is_steady:
            self._add_steady_state(walk, settings)
        return walk

    def _equilibrated(self, row: Array, triggered: Array, settings: StepSettings, is_other: bool) -> RestWalk:
        key = (settings.tolerance, settings.depth, settings.method, is_other)
        if key not in self._rests:
            for last in list(self._rests.values())[-1:]:
                settings = settings._replace(seeds=np.maximum(SEED_SHARE * last.peaks[-1], SMALLEST))
            rest = RestWalk(self._study, row, triggered, np.zeros(self._study.size), settings, self._watch)
            rest.settle()
            self._rests[key] = rest
        return self._rests[key]

    def _add_steady_state(self, walk: StudyWalk, settings: StepSettings) -> None:
        rest = RestWalk(self._study, walk.row, walk.triggered, walk.peaks[-1], settings, self._watch)
        with located("for the steady outputs"):
            rest.settle()
        walk.states = np.vstack([walk.states, [*rest.row[: self._study.size - 1], FOR_EVER]])
        walk.peaks = np.vstack([walk.peaks, [*rest.peaks[-1, :-1], FOR_EVER]])
        walk.terms, walk.unseen = np.maximum(walk.terms, rest.terms), walk.unseen + rest.unseen
        walk.steps += rest.steps
