"""Taking a tile of trajectories through a schedule, with the step and the order chosen on the way."""

import math

from ratreal.models.rings import Array
from ratreal.numeric import attempts
from ratreal.numeric import layout as at
from ratreal.numeric.compiling import entry, inner, spliced
from ratreal.numeric.lanes import load, number, store
from ratreal.numeric.layout import Batch, Course, Method, Splitting

OVERFLOW = 1e300
_LEAST_SHARE = 0.02  # of the tolerance, for a step however short
_SAFETY = 0.85
_SERIES_SAFETY = 0.92  # these steps are better foreseen, and one more sequence mends a miss
# Steps of equal error go as 1 / pace near the poles of tanh, and hardly depend on it far from them.
_PACE_POWER = 0.65
_MEMORY = 0.6
_CHEAP_STEP = 12  # leapfrogs, beside which measuring the pace would not pay


@inner
def _cheapest(method: Method, longest: float, gap: float, step: float, clock: Array) -> tuple[int, float]:
    """The level and step that cross `gap` most cheaply, if `step` would give the latest errors again."""
    level, error, coarser = int(clock[at.LEVEL]), clock[at.LAST_ERROR], clock[at.LAST_COARSER]
    finer = error * min(1.0, error / coarser) if coarser > 0 else error
    best, chosen, least, safety = level, step, math.inf, _SERIES_SAFETY if method.has_series else _SAFETY
    for near in range(level - 1, level + 2):
        known = coarser if near < level else error if near == level else finer
        for other in range(near % at.LEVELS, len(method.costs), at.LEVELS):
            expected = known * (method.scales[other] / method.scales[near])
            stretch = safety * math.pow(expected + 1e-300, -1 / method.orders[other])
            length = min(step * min(5.0, max(0.1, stretch)), longest * (other // at.LEVELS + 1))
            cost = method.costs[other] * (gap / length // 1 + 1)
            if cost < least and near % at.LEVELS <= method.most_planned:
                best, chosen, least = other, length, cost
    return best, chosen


@inner
def _hindsight(method: Method, clock: Array, pace: float) -> float:
    """One step's error is a noisy guide. By this factor, a running mean finds the going easier than that step did."""
    level = int(clock[at.LEVEL])
    extra = level % at.LEVELS - method.most_planned
    if extra < 0:
        return 1.0
    error = clock[at.LAST_COARSER if extra else at.LAST_ERROR] / method.scales[level - extra] + 1e-300
    ease = clock[at.LAST_STEP] * math.pow(pace, _PACE_POWER) * math.pow(error, -1 / method.orders[level - extra])
    is_known = clock[at.EASE] > 0 and clock[at.LAST_ERROR] <= 1
    factor = math.pow(min(1.5, max(0.6, clock[at.EASE] / ease)), _MEMORY) if is_known else 1.0
    clock[at.EASE] = factor * ease
    return factor


@spliced
def _plan(system: Splitting, method: Method, course: Course, work: Array, clock: Array, gap: float) -> None:
    """Choose the next level and step from how the latest attempt went, and how the pace has changed since."""
    step, earlier, pace = clock[at.LAST_STEP], clock[at.PACE], 0.0
    if method.has_series and method.costs[int(clock[at.LEVEL])] > _CHEAP_STEP:
        pace = attempts.pace(system, work)
    clock[at.PACE] = pace
    if step == 0:
        return
    change = min(2.0, max(0.2, math.pow(earlier / pace, _PACE_POWER))) if pace * earlier > 0 else 1.0
    if earlier > 0:
        change *= _hindsight(method, clock, earlier)
    clock[at.LEVEL], length = _cheapest(method, course.longest_step, gap, change * step, clock)
    if clock[at.HAS_FAILED]:
        length = min(length, _SAFETY * step if clock[at.LAST_ERROR] > 1 else step)
    elif 5 * step < clock[at.STEP]:  # a step that a stop cut very short says little about the next
        length = max(length, clock[at.STEP])
    clock[at.STEP] = length
    clock[at.HAS_FAILED] = clock[at.LAST_ERROR] > 1


@inner
def _is_accepted(
    system: Splitting, work: Array, clock: Array, step: float, error: float, coarser: float, allowed: float
) -> bool:
    """Judge an attempt, and note what the next plan needs. An infinite error stands for any overflow."""
    unseen = attempts.unseen_error(system, work, step, int(clock[at.LEVEL]))
    if not (error < math.inf and unseen <= max(allowed, error)):
        clock[at.STEP], clock[at.LAST_STEP], clock[at.HAS_FAILED] = 0.3 * step, 0.0, 1.0
        return False
    clock[at.LAST_STEP], clock[at.LAST_ERROR], clock[at.LAST_COARSER] = step, error / allowed, coarser / allowed
    if error > allowed:
        clock[at.HAS_FAILED] = 1.0
        return False
    # Elsewhere the move is far better than its check. At a kink it is not, and a shadow errs alike.
    worst = clock[at.WORST_ERROR]
    clock[at.WORST_ERROR] = math.hypot(worst, error + unseen) if system.kind == at.KINKED else max(worst, error)
    return True


@spliced
def _take_step(
    system: Splitting, method: Method, course: Course, work: Array, drives: Array, clock: Array, stop: float
) -> int:
    """Attempt the planned step towards `stop`. Returns `PAUSED` if there is nothing to report."""
    time, level = clock[at.TIME], int(clock[at.LEVEL])
    parts = (stop - time) / min(clock[at.STEP], course.longest_step * (level // at.LEVELS + 1)) - 1e-6
    arrival = stop if parts < 1 else time + (stop - time) / (parts // 1 + 1)
    step = arrival - time
    if not step > 0:
        return at.STALLED

    # The errors of a batch's steps mostly fall on different neurons, and add up as a random walk does.
    share = math.sqrt(step / course.times[-1]) / 4 if method.has_series else step / course.times[-1]
    allowed = course.tolerance * max(share, _LEAST_SHARE)
    level, error, coarser = attempts.run_sequences(system, method, work, drives, level, step, allowed)
    moved, size = attempts.arrive(system, method, work, drives, level, step)
    clock[at.LEVEL] = level
    if work[at.NOTES, at.LEFT_TABLE, 0] and not size < math.inf:
        work[at.NOTES, at.LEFT_TABLE, 0] = 0.0
        if course.tolerance == 0 or clock[at.HAS_FAILED]:
            clock[at.LAST_STEP] = clock[at.HAS_FAILED] = 0.0
            return at.OFF_TABLE
    if course.tolerance > 0:
        allowed += 4e-16 * min(moved, 1.0)  # what rounding leaves
        if not _is_accepted(system, work, clock, step, error if size < math.inf else math.inf, coarser, allowed):
            return at.PAUSED
    if not size < OVERFLOW:
        return at.OVERFLOWED
    for row in range(work.shape[1]):
        store(work, at.X, row, load(work, at.NEXT_X, row))
        store(work, at.Z, row, load(work, at.NEXT_Z, row))
    clock[at.TIME], clock[at.STEPS] = arrival, clock[at.STEPS] + 1
    return at.PAUSED


@inner
def _begin_tile(method: Method, course: Course, work: Array, clock: Array, batch: Batch, first: int) -> None:
    """Spare lanes repeat trajectories."""
    count = min(len(batch.starts) - first, at.WIDTH)
    for lane in range(at.WIDTH):
        owner = first + (lane % at.PACKED_WIDTH if method.is_packed else lane) % count
        work[at.NOTES, at.IS_SHADOW, lane] = owner >= batch.first_shadow
        for i in range(batch.starts.shape[1]):
            work[at.X, i, lane] = number(batch.starts, (owner, i))
    for place in range(at.FIRST):
        clock[place] = 0.0
    clock[at.STEP], clock[at.LEVEL] = course.first_step, method.first_level


@entry
def advance(
    system: Splitting,
    method: Method,
    course: Course,
    batch: Batch,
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
            output += 1
        if output == len(times):
            clock[at.MOST_STEPS] = max(clock[at.MOST_STEPS], clock[at.STEPS])
            clock[at.WORST_OF_ALL] = max(clock[at.WORST_OF_ALL], clock[at.WORST_ERROR])
            if first + at.WIDTH >= len(states):
                return at.FINISHED
            clock[at.FIRST], clock[at.LEVEL], is_stale = first + at.WIDTH, 0, True
            continue
        while switches[segment] <= time:
            segment, is_stale = segment + 1, True
        clock[at.OUTPUT], clock[at.SEGMENT] = output, segment
        if is_stale:
            attempts.set_input(system, work, drives, course.inputs, segment)
            is_stale = False

        stop = min(times[output], switches[segment])
        attempts.set_velocities(system, work, drives)
        _plan(system, method, course, work, clock, stop - time)
        status = _take_step(system, method, course, work, drives, clock, stop)
        if status != at.PAUSED:
            return status
    return at.PAUSED
