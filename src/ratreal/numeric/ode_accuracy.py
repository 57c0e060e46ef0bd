"""Meeting a tolerance for an ODE model: each trajectory is run more and more tightly, until two runs agree."""

from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.functions import joined
from ratreal.numeric.ode_steps import StepSettings, TooStiff, Walk
from ratreal.numeric.odes import FloatOde
from ratreal.numeric.scales import ROUNDING, SMALLEST, Estimate, Grid, compared, state_scales, with_checkpoints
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
_FIRST_SEED, _SEED_SHARE, _MOST_SEED_SHARE = 1e-12, 1e-9, 1e-4
_SHORT_MANTISSA = 2**26  # such a number was surely meant exactly
_NOISE = ROUNDING / 8  # `terms` counts a whole ulp for each operation, which rounds by a quarter on average, either way
_STUCK = 1e-6  # a state that would move by less than this share in the whole run may not move at all in one step


def solve(
    ode: FloatOde, schedule: Schedule, times: Array, starts: Array, tolerance: float, solver: Any, watch: Watch
) -> tuple[str, Estimate]:
    """By DOP853, or by LSODA if the model is stiff."""
    names = {name.lower(): name for name in SOLVERS}
    if solver is not None and str(solver).lower() not in names:
        raise RatrealError(
            f"scheme: {solver!r:.40} does not apply to an ODE model, which has no neurons to compose. "
            f"Leave it out, or choose among {', '.join(SOLVERS)}."
        )
    checked = with_checkpoints(times, 0.0)
    grid = Grid(checked, schedule.at(checked), checked.searchsorted(times))

    def run(method: str, may_give_up: bool) -> tuple[str, Estimate]:
        states, found = np.empty((len(starts), len(times), starts.shape[1])), []
        local = min(_LOOSEST, max(tolerance / 30, 10 * _TIGHTEST))
        for start, rows in zip(starts, states, strict=True):
            settings = StepSettings(method, local, _FIRST_DEPTH, np.where(start == 0, _FIRST_SEED, 0), may_give_up)
            estimate = _tightened(ode, schedule, grid, start, settings, tolerance, watch)
            rows[:] = estimate.states
            found.append(estimate[1:])
        steps, errors, vanishing = zip(*found, strict=True)
        return method, Estimate(states, max(steps), max(errors), np.any(vanishing, axis=0))

    if solver is not None:
        return run(names[str(solver).lower()], False)
    try:
        return run("DOP853", True)
    except TooStiff:
        return run("LSODA", False)


def _tightened(
    ode: FloatOde, schedule: Schedule, grid: Grid, start: Array, settings: StepSettings, aim: float, watch: Watch
) -> Estimate:
    def walked(start: Array, settings: StepSettings) -> Walk:
        walk = Walk(start, grid.times, settings, watch)
        walk.run(ode, schedule)
        return walk

    other = _rounded_otherwise(ode, start, grid)
    coarse = walked(other, settings)
    for _ in range(_ROUNDS):
        is_deep = settings.depth < _FIRST_DEPTH
        seeds = np.where(start == 0, np.maximum((0 if is_deep else _SEED_SHARE) * coarse.peaks[-1], SMALLEST), 0)
        settings = settings._replace(tolerance=max(settings.tolerance / _RATIO, _TIGHTEST), seeds=seeds)
        fine = walked(start, settings)
        scales = state_scales(fine.peaks[None], (fine.states - coarse.states)[None], fine.terms[None])
        errors, vanishing = compared(ode, grid, fine.states[None], coarse.states[None], scales, aim)
        unseen = (fine.unseen / (fine.peaks[-1] + fine.unseen + SMALLEST)).max(initial=0)
        # Terms that cancel in a rate may round alike in both runs, as in 1 - exp(-c) for a tiny constant c.
        noise = (_NOISE * fine.terms / scales[0, -1]).max(initial=0)
        error = max(errors[0], unseen, ROUNDING * fine.steps**0.5)
        if not (is_deep or np.isfinite(ode.outputs(fine.states, grid.inputs)[grid.asked]).all()):
            error = max(error, 2 * _RATIO * aim)  # as when log(x) meets a state that was not followed far enough down
        is_seeded_well = not ((fine.seeds > _MOST_SEED_SHARE * scales[0, -1] + SMALLEST) & (fine.peaks[-1] > 0)).any()
        is_tight = settings.tolerance < 10 * _TIGHTEST
        if is_seeded_well and (error <= aim or (settings.tolerance == _TIGHTEST and is_deep)):
            break
        if is_tight or error > aim * _RATIO:
            # Two new runs, at the tolerance that this error calls for.
            tolerance = max(settings.tolerance * min(1, _RATIO * aim / error / 3), 10 * _TIGHTEST)
            settings = settings._replace(tolerance=tolerance, depth=SMALLEST, seeds=np.minimum(seeds, SMALLEST))
            fine = walked(other, settings)
        coarse = fine
    return Estimate(fine.states[grid.asked], fine.steps, float(max(error, noise)), vanishing[0])


def _rounded_otherwise(ode: FloatOde, start: Array, grid: Grid) -> Array:
    """An ulp nearer to 0, since the start or its first moves were rounded and the dynamics may amplify that."""
    rates, arguments = ode.rates(grid.inputs[0])
    with np.errstate(all="ignore"):
        moves = np.abs(rates(joined(start, arguments))) * grid.times[-1]
        is_exact = (np.frexp(start)[0] * _SHORT_MANTISSA % 1 == 0) & ~ode.is_rounded(start)
        is_exact &= (moves == 0) | (moves > _STUCK * np.abs(start))
        other = np.where(is_exact, start, np.nextafter(start, 0))
        return other if np.isfinite(rates(joined(other, arguments))).all() else start
