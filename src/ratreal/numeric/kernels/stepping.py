"""Taking a tile of trajectories through a schedule."""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels import attempts
from ratreal.numeric.kernels import layout as at
from ratreal.numeric.kernels.compiling import entry, inner, spliced
from ratreal.numeric.kernels.control import is_accepted, plan
from ratreal.numeric.kernels.lanes import fma, larger_size, load, number, store
from ratreal.numeric.kernels.layout import Course, LaneBatch, Method, Splitting
from ratreal.numeric.kernels.switching import set_speeds, unseen_error

OVERFLOW = 1e300
_LEAST_SHARE = 0.02  # of the tolerance, for a step however short


@spliced
def _take_step(
    system: Splitting, method: Method, course: Course, work: Array, drives: Array, clock: Array, stop: float
) -> int:
    """Attempt the planned step towards `stop`. Returns `PAUSED` if there is nothing to report."""
    time, level = clock[at.TIME], int(clock[at.LEVEL])
    parts = (stop - time) / min(clock[at.STEP], course.longest_step * (level // at.LEVELS + 1)) - 1e-6
    arrival = stop if parts < 1 else time + course.stride * (stop - time) / (parts // 1 + 1)
    step = arrival - time
    if not step > 0:
        return at.STALLED

    # The errors of a batch's steps mostly fall on different neurons, and add up as a random walk does.
    share = math.sqrt(step / course.times[-1]) / 4 if method.has_series else step / course.times[-1]
    allowed = course.tolerance * max(share, _LEAST_SHARE)
    for i in range(len(system.linear)):
        least = larger_size(course.depth * load(work, at.PEAK, i), load(work, at.FLOOR, i))
        store(work, at.SIZE, i, larger_size(load(work, at.X, i), least))
    level, error, coarser = attempts.run_sequences(system, method, work, drives, level, step, allowed)
    moved, size = attempts.arrive(system, method, work, drives, level, step, clock[at.STEPS])
    clock[at.LEVEL] = level
    if work[at.NOTES, at.LEFT_TABLE, 0] and not size < math.inf:
        work[at.NOTES, at.LEFT_TABLE, 0] = 0.0
        if course.tolerance == 0 or clock[at.HAS_FAILED]:
            clock[at.LAST_STEP] = clock[at.HAS_FAILED] = 0.0
            return at.OFF_TABLE
    unseen = 0.0
    if course.tolerance > 0 or work[at.NOTES, at.IS_SHADOW, 0]:
        set_speeds(system, work, drives, int(at.NEXT_X), int(at.NEXT_Z), int(at.NEXT_SPEED))
        unseen = unseen_error(system, work, step, level)
    if course.tolerance > 0:
        allowed += 4e-16 * min(moved, 1.0)  # what rounding leaves
        if not is_accepted(clock, step, error if size < math.inf else math.inf, coarser, unseen, allowed):
            return at.PAUSED
    if not size < OVERFLOW:
        return at.OVERFLOWED
    for i in range(len(system.linear)):
        # Both estimates miss the same things, so a shadow is moved by as much as those could matter.
        x = fma(load(work, at.NOTES, at.IS_SHADOW), load(work, at.UNSEEN, i), load(work, at.NEXT_X, i))
        store(work, at.X, i, x)
        store(work, at.PEAK, i, larger_size(x, load(work, at.PEAK, i)))
    if unseen > 0:
        attempts.preactivate(system, work, drives, int(at.X), int(at.NEXT_Z))
    for j in range(len(system.gains)):
        store(work, at.Z, j, load(work, at.NEXT_Z, j))
        store(work, at.SPEED, j, load(work, at.NEXT_SPEED, j))
    clock[at.TIME], clock[at.STEPS] = arrival, clock[at.STEPS] + 1
    return at.PAUSED


@inner
def _begin_tile(method: Method, course: Course, work: Array, clock: Array, batch: LaneBatch, first: int) -> None:
    """Spare lanes repeat trajectories."""
    count = min(len(batch.starts) - first, at.WIDTH)
    for lane in range(at.WIDTH):
        owner = first + (lane % at.PACKED_WIDTH if method.is_packed else lane) % count
        work[at.NOTES, at.IS_SHADOW, lane] = batch.is_shadow
        for i in range(batch.starts.shape[1]):
            work[at.X, i, lane] = number(batch.starts, (owner, i))
            work[at.PEAK, i, lane] = abs(number(batch.starts, (owner, i)))
            work[at.FLOOR, i, lane] = number(batch.floors, (owner, i))
    for place in range(at.FIRST):
        clock[place] = 0.0
    clock[at.STEP], clock[at.LEVEL] = course.first_step, method.first_level


@entry
def advance(
    system: Splitting,
    method: Method,
    course: Course,
    batch: LaneBatch,
    work: Array,
    drives: Array,
    clock: Array,
    tries: int,
) -> int:
    """Go on from `clock`, a tile after another, and pause after so many `tries` at a step."""
    times, switches, states, is_stale = course.times, course.switches, batch.states, True
    for _ in range(tries):
        first = int(clock[at.FIRST])
        if clock[at.LEVEL] == 0:
            _begin_tile(method, course, work, clock, batch, first)
        time, output, segment = clock[at.TIME], int(clock[at.OUTPUT]), int(clock[at.SEGMENT])
        while output < len(times) and times[output] <= time:
            for lane in range(min(len(states) - first, at.WIDTH)):
                for i in range(states.shape[2]):
                    states[first + lane, output, i] = number(work, (at.X, i, lane))
                    if batch.peaks.shape[1]:
                        batch.peaks[first + lane, output, i] = number(work, (at.PEAK, i, lane))
            output += 1
        if output == len(times):
            clock[at.MOST_STEPS] = max(clock[at.MOST_STEPS], clock[at.STEPS])
            clock[at.MOST_ERRORS] = max(clock[at.MOST_ERRORS], clock[at.ERRORS])
            if first + at.WIDTH >= len(states):
                return at.FINISHED
            clock[at.FIRST], clock[at.LEVEL], is_stale = first + at.WIDTH, 0, True
            continue
        while switches[segment] <= time:
            segment, is_stale = segment + 1, True
        clock[at.OUTPUT], clock[at.SEGMENT] = output, segment
        if is_stale:
            attempts.set_input(system, work, drives, course.inputs, segment)
            set_speeds(system, work, drives, int(at.X), int(at.Z), int(at.SPEED))
            is_stale = False

        stop = min(times[output], switches[segment])
        attempts.set_velocities(system, work, drives)
        plan(system, method, course, work, clock, stop - time)
        status = _take_step(system, method, course, work, drives, clock, stop)
        if status != at.PAUSED:
            return status
    return at.PAUSED
