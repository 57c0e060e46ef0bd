"""Meeting a tolerance for an ODE model: each trajectory is run more and more tightly, until two runs agree."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.functions import joined
from ratreal.numeric.ode_steps import StepSettings, TooStiff, Walk
from ratreal.numeric.odes import FloatOde
from ratreal.numeric.scales import ROUNDING, SMALLEST, Estimate, Grid, Readout, compared, state_scales, with_checkpoints
from ratreal.numeric.schedules import Schedule
from ratreal.watch import Watch

SOLVERS = ("DOP853", "LSODA", "Radau", "BDF")
_TIGHTEST = 3e-14  # SciPy's solvers take no less
_LOOSEST = 1e-5  # beyond this their own estimates are unreliable
_RATIO = 30  # between the tolerances of two runs, so that their gap is the first one's error
_ROUNDS = 12
# A state may decay and later grow back, or be amplified by an output, so it is followed far down.
_FIRST_DEPTH = 1e-60
# The seed of a state that starts at 0 is a guess at first. A run counts once it is well below that state's peak.
_FIRST_SEED, SEED_SHARE, _MOST_SEED_SHARE = 1e-12, 1e-9, 1e-4
_SHORT_MANTISSA = 2**26  # such a number was surely meant exactly
_NOISE = ROUNDING / 8  # `terms` counts a whole ulp for each operation, which rounds by a quarter on average, either way
_STUCK = 1e-6  # a state that would move by less than this share in the whole run may not move at all in one step


class RepeatableRun(Protocol):
    """One trajectory to be computed."""

    grid: Grid
    readout: Readout

    def walked(self, settings: StepSettings, *, is_other: bool) -> Walk:
        """The run that `is_other` starts from values that were rounded the other way."""

    def is_defined(self, states: Array) -> bool:
        """Whether the outputs that were asked for are finite."""


class _OdeCourse:
    def __init__(self, ode: FloatOde, schedule: Schedule, grid: Grid, start: Array, watch: Watch) -> None:
        self.grid = grid
        self.readout: Readout = ode
        self._ode, self._schedule, self._watch = ode, schedule, watch
        other = rounded_otherwise(*ode.rates(grid.inputs[0]), start, ode.is_rounded(start), grid.times[-1])
        self._starts = start, other

    def walked(self, settings: StepSettings, *, is_other: bool) -> Walk:
        walk = Walk(self._starts[is_other], self.grid.times, settings, self._watch)
        walk.run(self._ode, self._schedule)
        return walk

    def is_defined(self, states: Array) -> bool:
        return bool(np.isfinite(self._ode.outputs(states, self.grid.inputs)[self.grid.asked]).all())


def solve(
    ode: FloatOde, schedule: Schedule, times: Array, starts: Array, tolerance: float, solver: Any, watch: Watch
) -> tuple[str, Estimate]:
    """By DOP853, or by LSODA if the model is stiff."""
    checked = with_checkpoints(times, 0.0)
    grid = Grid(checked, schedule.at(checked), checked.searchsorted(times))

    def run(method: str, may_give_up: bool) -> Estimate:
        courses = (_OdeCourse(ode, schedule, grid, start, watch) for start in starts)
        found = (tightened(course, method, may_give_up, tolerance) for course in courses)
        return stacked(found, (len(starts), len(times), starts.shape[1]))

    if solver is not None:
        return (method := named_solver(solver, SOLVERS, "an ODE model")), run(method, False)
    try:
        return "DOP853", run("DOP853", True)
    except TooStiff:
        return "LSODA", run("LSODA", False)


def named_solver(name: Any, choices: tuple[str, ...], noun: str) -> str:
    for choice in choices:
        if choice.lower() == str(name).lower():
            return choice
    raise RatrealError(
        f"scheme: {name!r:.40} does not apply to {noun}, which has no neurons to compose. "
        f"Leave it out, or choose among {', '.join(choices)}."
    )


def stacked(estimates: Iterable[Estimate], shape: tuple[int, int, int]) -> Estimate:
    """Those of single trajectories, as that of their batch."""
    states, found = np.empty(shape), []
    for estimate, rows in zip(estimates, states, strict=True):
        rows[:] = estimate.states
        found.append(estimate[1:])
    steps, errors, vanishing = zip(*found, strict=True)
    return Estimate(states, max(steps), max(errors), np.any(vanishing, axis=0))


def tightened(course: RepeatableRun, method: str, may_give_up: bool, aim: float) -> Estimate:
    grid, local = course.grid, min(_LOOSEST, max(aim / 30, 10 * _TIGHTEST))
    settings = StepSettings(method, local, _FIRST_DEPTH, np.array(_FIRST_SEED), may_give_up)
    coarse = course.walked(settings, is_other=True)
    for _ in range(_ROUNDS):
        is_deep = settings.depth < _FIRST_DEPTH
        seeds = np.maximum((0 if is_deep else SEED_SHARE) * coarse.peaks[-1], SMALLEST)
        settings = settings._replace(tolerance=max(settings.tolerance / _RATIO, _TIGHTEST), seeds=seeds)
        fine = course.walked(settings, is_other=False)
        scales = state_scales(fine.peaks[None], (fine.states - coarse.states)[None], fine.terms[None])
        errors, vanishing = compared(course.readout, grid, fine.states[None], coarse.states[None], scales, aim)
        unseen = (fine.unseen / (fine.peaks[-1] + fine.unseen + SMALLEST)).max(initial=0)
        # Terms that cancel in a rate may round alike in both runs, as in 1 - exp(-c) for a tiny constant c.
        noise = (_NOISE * fine.terms / scales[0, -1]).max(initial=0)
        error = max(errors[0], unseen, ROUNDING * fine.steps**0.5)
        if not (is_deep or course.is_defined(fine.states)):
            error = max(error, 2 * _RATIO * aim)  # as when log(x) meets a state that was not followed far enough down
        is_seeded_well = not ((fine.seeds > _MOST_SEED_SHARE * scales[0, -1] + SMALLEST) & (fine.peaks[-1] > 0)).any()
        is_tight = settings.tolerance < 10 * _TIGHTEST
        if is_seeded_well and (error <= aim or (settings.tolerance == _TIGHTEST and is_deep)):
            break
        if is_tight or error > aim * _RATIO:
            # Two new runs, at the tolerance that this error calls for.
            tolerance = max(settings.tolerance * min(1, _RATIO * aim / error / 3), 10 * _TIGHTEST)
            settings = settings._replace(tolerance=tolerance, depth=SMALLEST, seeds=np.minimum(seeds, SMALLEST))
            fine = course.walked(settings, is_other=True)
        coarse = fine
    return Estimate(fine.states[grid.asked], fine.steps, float(max(error, noise)), vanishing[0])


def rounded_otherwise(rates: Enclosure, arguments: Array, start: Array, is_rounded: Array, length: float) -> Array:
    """An ulp nearer to 0, since the start or its first moves were rounded and the dynamics may amplify that."""
    with np.errstate(all="ignore"):
        moves = np.abs(rates(joined(start, arguments))) * length
        is_exact = (np.frexp(start)[0] * _SHORT_MANTISSA % 1 == 0) & ~is_rounded
        is_exact &= (moves == 0) | (moves > _STUCK * np.abs(start))
        other = np.where(is_exact, start, np.nextafter(start, 0))
        return other if np.isfinite(rates(joined(other, arguments))).all() else start
