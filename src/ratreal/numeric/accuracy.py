"""Meeting a tolerance over a whole run, and not only in each step.

The dynamics may amplify small errors. So a sample of the trajectories is run twice, once as a shadow
that takes the other estimate of every step, and the distance between the two is measured.
"""

import math
from typing import NamedTuple

import numpy as np

from ratreal.models.rings import Array
from ratreal.numeric.kernels.layout import KINKED, PACKED_WIDTH, WIDTH
from ratreal.numeric.methods import CAUTION
from ratreal.numeric.tiles import MAX_STEPS, Job, run_batch, too_many_steps

_ROUNDING = float(np.finfo(np.float64).eps)
_TIGHTEST = 1e-15
_ROUNDS = 5
_LARGE_BATCH = 8 * WIDTH
# A leak forgets errors. A step's may be this much larger for each time constant that the run lasts, up to the most.
_SLACK, _MOST_SLACK = 0.6, 6.0


class Estimate(NamedTuple):
    """`error` is absolute for states below 1 in size, and relative above."""

    states: Array
    steps: int
    error: float


def distance(states: Array, others: Array) -> float:
    return float((np.abs(states - others) / np.maximum(1, np.abs(states))).max(initial=0))


def _sample(count: int) -> slice:
    """Up to four trajectories, or as many as fit the spare lanes of the last tile."""
    return _spread(count, min(count, max(PACKED_WIDTH, -count % WIDTH)))


def _spread(count: int, wanted: int) -> slice:
    return slice(0, count // wanted * wanted, count // wanted)


def at_fixed_step(job: Job, starts: Array) -> Estimate:
    run, sample = run_batch(job, starts), _sample(len(starts))
    # Stops may be closer than the step, and the comparison must still take shorter ones.
    stops = np.union1d(job.times, job.schedule.switches[job.schedule.switches < job.times[-1]])
    longest = min(job.step, np.diff(stops, prepend=0).max()) or job.step
    finer = run_batch(job._replace(step=longest / 2), starts[sample])
    gap = distance(run.states[sample], finer.states) / (1 - 0.5**job.scheme.order)
    return Estimate(run.states, run.steps, max(gap, _ROUNDING))


def within_tolerance(job: Job, starts: Array) -> Estimate:
    """The first run whose error is within the tolerance, or the last that was worth trying."""
    aim, sequences = job.tolerance, job.scheme.sequences
    order = job.scheme.order if sequences == 1 else 2 * sequences - 2 if sequences else 8
    # A scheme of low order starts with thousands of steps at most, which show at once whether the aim is in reach.
    tolerance = max(aim / (20 if job.network.splitting.kind == KINKED else 2), 1e-3 ** (order + 1))
    if len(starts) >= _LARGE_BATCH and sequences == 0:  # where a wrong guess costs only the sample's run
        tolerance *= min(_MOST_SLACK, max(1.0, _SLACK * job.network.damping * job.times[-1]))
    for left in reversed(range(_ROUNDS)):
        is_last = left == 0 or tolerance <= _TIGHTEST
        estimate = _checked(job._replace(tolerance=tolerance), starts, math.inf if is_last else aim)
        if estimate.error <= aim or is_last:
            break
        excess = 3 * estimate.error / aim
        if (needed := estimate.steps * excess ** (1 / order)) > MAX_STEPS:
            raise too_many_steps(needed, job)
        tolerance = max(_TIGHTEST, tolerance / excess ** (1 + 1 / order))
    return estimate


def _checked(job: Job, starts: Array, aim: float) -> Estimate:
    """A large batch is run only if its sample, which goes first in a tile of its own, meets `aim`."""
    if len(starts) < _LARGE_BATCH:
        return _with_shadows(job, starts)
    sample = _spread(len(starts), WIDTH // 2)
    pilot = _with_shadows(job, starts[sample])
    if pilot.error > aim:
        return pilot
    run = run_batch(job, starts)
    gap = distance(run.states[sample], pilot.states)
    return Estimate(run.states, run.steps, max(pilot.error, gap, run.worst_error))


def _with_shadows(job: Job, starts: Array) -> Estimate:
    count, sample = len(starts), _sample(len(starts))
    run = run_batch(job, np.concatenate([starts, starts[sample]]), len(starts[sample]))
    gap = (1 if job.scheme.sequences == 1 else CAUTION) * distance(run.states[sample], run.states[count:])
    return Estimate(run.states[:count], run.steps, max(gap, run.worst_error, _ROUNDING * run.steps**0.5))
