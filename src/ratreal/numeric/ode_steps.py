"""One run of an ODE model by a SciPy solver, with each state at its own scale and no step over a pulse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.functions import joined
from ratreal.numeric.odes import FloatOde
from ratreal.numeric.reference import has_stepped
from ratreal.numeric.scales import ROUNDING, SMALLEST
from ratreal.numeric.schedules import Schedule
from ratreal.watch import Watch

MOST_STEPS = 200_000
_SAMPLES = np.linspace(0, 1, 9)
_STEPS_TO_SURVEY = 8  # between looks at the terms and the Jacobian, unless the step grows by this factor
_SUMMED_STEPS = 100  # over which a state's rounding errors are taken to add up
_STEPS_TO_JUDGE = 256  # between tests for stiffness
_LONG_RUN = 1_000  # steps yet to come, which are worth a change of solver
_PATIENCE = 10_000  # steps of a run that is not stiff, before their mean length is taken as roughly typical
_STIFF = 1.5  # the step times the fastest rate; accuracy alone keeps it well below 1
_NUDGE = 1e-7  # for the Jacobian, about the root of the rounding error
# In steps too short to move a clock. A solver that starts with them has left them behind after this many.
_MOST_CREEPS = 40
_HOP = 3.3
_MOST_HOPS, _HEADWAY = 6, 1e4  # a jump or a kink is passed after a hop or two, and a blow-up never


class TooStiff(Exception):
    """An explicit solver would take far more steps than an implicit one."""


class StepSettings(NamedTuple):
    """A step's error is within `tolerance` of each state's size, down to `depth` times its largest so far.

    A state that starts at 0 counts as no smaller than its entry in `seeds`, until it has outgrown that.
    """

    method: str
    tolerance: float
    depth: float
    seeds: Array
    may_give_up: bool  # with `TooStiff`


class Walk:
    """Fills `states`, and `peaks` with the largest sizes so far, at `times`, of which the first is the start.

    `terms` is the most that the terms of each rate add up to. `unseen` bounds the effect of pulses
    and jumps that were too sharp for floats to resolve.
    """

    def __init__(self, start: Array, times: Array, settings: StepSettings, watch: Watch) -> None:
        self.states, self.peaks = np.tile(start, (len(times), 1)), np.tile(np.abs(start), (len(times), 1))
        self.terms, self.unseen = np.zeros_like(start), np.zeros_like(start)
        self.seeds = np.where(start == 0, settings.seeds, 0)
        self.steps, self._tries, self._filled = 0, 0, 1
        self._times, self._settings, self._watch = times, settings, watch
        self._time, self._state, self._peak = float(times[0]), start, np.abs(start)
        self._begin, self._end = self._time, float(times[-1])
        self._floors = np.empty_like(start)  # the solver reads this very array at each step

    def run(self, ode: FloatOde, schedule: Schedule) -> None:
        self._most_tries = MOST_STEPS + 100 * len(schedule.values)
        for switch, value in zip(schedule.switches, schedule.values, strict=True):
            if (stop := min(switch, self._times[-1])) > self._time:
                self._follow(*ode.rates(value))
                with np.errstate(all="ignore"):
                    self._cross(stop)

    def _follow(self, program: Enclosure, others: Array) -> None:
        self._program, self._others = program, others
        self._is_polynomial = program.is_polynomial(len(self._state))

    def _field(self, _: float, x: Array) -> Array:
        return self._program(joined(x, self._others))

    def _cross(self, stop: float) -> None:
        """Start a solver afresh after each step that it should not have taken, or could not take."""
        self._stop = stop  # which `_record` may bring forward
        self._survey()
        rate = np.abs(self._jacobian.diagonal()).max(initial=SMALLEST)
        step, reach, hops = min(stop - self._time, 1 / rate) * self._settings.tolerance**0.2, np.inf, 0
        while self._time < self._stop:
            if hops > _MOST_HOPS or not np.isfinite(self._field(0, self._state)).all():
                raise self._failure()
            before = self._time
            step, is_rejected = self._advance(stop, reach, step)
            reach = step if is_rejected else np.inf
            if self._time - before > _HEADWAY * self._least_step():
                hops = 0
            if step == 0 and self._time < self._stop:
                step, hops = self._hop(stop), hops + 1

    def _hop(self, stop: float) -> float:
        """Take one very short Euler step where the solver is stuck, as at a jump in the rate of a state near 0."""
        step, rate = min(_HOP * self._least_step(), stop - self._time), self._field(0, self._state)
        after = self._state + step * rate
        change = self._field(0, after) - rate
        if not np.isfinite(change).all():
            raise self._failure()
        doubt = self._program.doubt(joined(self._state + np.outer(step * _SAMPLES, rate), self._others), is_grainy=True)
        self.unseen += step * (np.abs(change) + np.nan_to_num(doubt, posinf=0))
        self._time = min(stop, self._time + step)
        self._record(after, lambda times: np.outer(after, np.ones_like(times)))
        self._survey()
        return step

    def _advance(self, stop: float, reach: float, step: float) -> tuple[float, bool]:
        """Run one solver. Returns the step to try next, 0 if it is stuck, and whether its last was rejected."""
        self._set_floors(step)
        origin, solver = self._time, self._solver(min(reach, stop - self._time), step)
        creeps, surveyed = 0, step
        while solver.status == "running" and self._time < self._stop:
            self._count()
            if creeps > _MOST_CREEPS or not has_stepped(solver):
                return 0.0, False
            step = solver.t - solver.t_old
            if not (self._is_polynomial or self._is_seen(solver, step)):
                return step / 2, True
            self._time = stop if solver.t == stop - origin else min(stop, origin + solver.t)
            creeps = creeps + 1 if step < self._least_step() else 0
            self._record(solver.y.copy(), lambda times: solver.dense_output()(np.minimum(times - origin, solver.t)))
            if self.steps % _STEPS_TO_SURVEY == 0 or step > _STEPS_TO_SURVEY * surveyed:
                self._survey()
                surveyed = step
            self.terms = np.maximum(self.terms, self._rate_terms * np.minimum(_SUMMED_STEPS * step, self._memory))
            if self.steps % _STEPS_TO_JUDGE == 0:
                self._judge(step)
            self._set_floors(step)
        return step, False

    def _solver(self, span: float, step: float, **options: Any) -> Any:
        """Its time starts at 0, where floats are dense."""
        import scipy.integrate

        method = self._settings.method
        first = min(step, span) * (1e-3 if method in ("LSODA", "BDF") else 1)  # these begin at order 1
        options |= {"rtol": self._settings.tolerance, "atol": self._floors, "first_step": max(first, 5e-324)}
        return getattr(scipy.integrate, method)(self._field, 0.0, self._state, span, **options)

    def _least_step(self) -> float:
        """Below this a clock no longer moves. The run's length stands in for the time at its start."""
        return 4 * ROUNDING * max(abs(self._time), ROUNDING * (self._end - self._begin))

    def _count(self) -> None:
        self._watch.update(f"t = {self._time:.6g} of {self._end:.6g}")
        self._tries += 1
        is_hopeless = self._settings.may_give_up and self._tries > _PATIENCE
        if self._tries > self._most_tries or (
            is_hopeless
            and self._tries * (self._end - self._begin) > 100 * self._most_tries * (self._time - self._begin)
        ):
            raise RatrealError(
                f"the tolerance cannot be met in {MOST_STEPS:,} steps, which reach t = {self._time:.6g}. "
                "Loosen it, simulate a shorter time, or try Radau."
            )

    def _is_seen(self, solver: Any, step: float) -> bool:
        """Whether all that the solver may have missed along this step is within the tolerance."""
        samples = solver.dense_output()(solver.t_old + step * _SAMPLES).T
        samples[0], samples[-1] = self._state, solver.y  # or rounding could leave a gap between two steps
        is_grainy = step < len(_SAMPLES) * self._least_step()
        missed = step * self._program.doubt(joined(samples, self._others), is_grainy=is_grainy)
        if (missed <= self._floors + self._settings.tolerance * np.abs(samples[[0, -1]]).max(axis=0)).all():
            return True
        if step > self._least_step():
            return False
        self.unseen += np.nan_to_num(missed, posinf=0)  # intervals cannot bound a jump such as z/abs(z)
        return True

    def _record(self, state: Array, path: Callable[[Array], Array]) -> None:
        self._state, self.steps = state, self.steps + 1
        rows = slice(self._filled, int(self._times.searchsorted(self._time, side="right")))
        if rows.start < rows.stop:
            self.states[rows] = path(self._times[rows]).T
            self.peaks[rows] = np.maximum(self._peak, np.maximum.accumulate(np.abs(self.states[rows])))
            self._filled, self._peak = rows.stop, self.peaks[rows.stop - 1]
        self._peak = np.maximum(self._peak, np.abs(self._state))

    def _slopes(self) -> Array:
        nudges = _NUDGE * np.maximum(np.abs(self._state), np.where(self._state == 0, self._peak + self.seeds, 0))
        rates = self._field(0, self._state + np.vstack([0 * nudges, np.diag(nudges)]))
        return np.asarray(np.nan_to_num((rates[1:] - rates[0]).T / nudges, posinf=0, neginf=0))

    def _survey(self) -> None:
        self._jacobian = self._slopes()
        # For how long each state adds up its rate: its own time constant, or the whole run.
        self._memory = np.minimum(self._end - self._begin, 1 / np.abs(self._jacobian.diagonal()))
        self._rate_terms = self._program.terms(joined(self._state, self._others))

    def _set_floors(self, step: float) -> None:
        """No error is asked to be smaller than what rounding makes of the rate."""
        tolerance, peak = self._settings.tolerance, self._peak
        sizes = np.where(peak < self.seeds, self.seeds, peak * self._settings.depth)
        noise = ROUNDING * self._rate_terms * np.minimum(step, self._memory)
        self._floors[:] = np.maximum(np.maximum(tolerance * sizes, noise), SMALLEST)

    def _judge(self, step: float) -> None:
        is_long = self._settings.may_give_up and self._end - self._time > _LONG_RUN * step
        if is_long and step * np.abs(np.linalg.eigvals(self._jacobian)).max(initial=0) > _STIFF:
            raise TooStiff

    def _failure(self) -> RatrealError:
        return RatrealError(
            f"the solution cannot be followed past t = {self._time:.6g}, where the state has size "
            f"{np.abs(self._state).max():.3g}: it overflows, or the model is undefined there. Stop earlier, "
            "or change the parameters or the initial state. For a tank that runs empty, write sqrt(relu(x))."
        )
