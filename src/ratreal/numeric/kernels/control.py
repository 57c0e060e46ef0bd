"""Step control: judging an attempt, and choosing the step and the level of the next."""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels import layout as at
from ratreal.numeric.kernels.compiling import inner, spliced
from ratreal.numeric.kernels.lanes import fma, larger_size, largest, load, splat
from ratreal.numeric.kernels.layout import Course, Method, Splitting

_SAFETY = 0.85
_SERIES_SAFETY = 0.92  # these steps are better foreseen, and one more sequence mends a miss
# Steps of equal error go as 1 / `_pole_rate` near the poles of tanh, and hardly depend on it far from them.
_POLE_RATE_POWER = 0.65
_MEMORY = 0.6
_CHEAP_STEP = 12  # leapfrogs, beside which measuring the `_pole_rate` would not pay


@inner
def _pole_rate(system: Splitting, work: Array) -> float:
    """The greatest speed of a pre-activation, over its distance from the poles of tanh at ±iπ/2."""
    square = splat(0.0)
    for j in range(len(system.gains)):
        z, speed = load(work, at.Z, j), load(work, at.SPEED, j)
        square = larger_size(square, speed * speed / fma(z, z, (math.pi / 2) ** 2))
    return math.sqrt(largest(square))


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
def _hindsight(method: Method, clock: Array, pole_rate: float) -> float:
    """One step's error is a noisy guide. By this factor, a running mean finds the going easier than that step did."""
    level = int(clock[at.LEVEL])
    extra = level % at.LEVELS - method.most_planned
    if extra < 0:
        return 1.0
    error = clock[at.LAST_COARSER if extra else at.LAST_ERROR] / method.scales[level - extra] + 1e-300
    ease = (
        clock[at.LAST_STEP] * math.pow(pole_rate, _POLE_RATE_POWER) * math.pow(error, -1 / method.orders[level - extra])
    )
    is_known = clock[at.EASE] > 0 and clock[at.LAST_ERROR] <= 1
    factor = math.pow(min(1.5, max(0.6, clock[at.EASE] / ease)), _MEMORY) if is_known else 1.0
    clock[at.EASE] = factor * ease
    return factor


@spliced
def plan(system: Splitting, method: Method, course: Course, work: Array, clock: Array, gap: float) -> None:
    """Choose the next level and step from how the latest attempt went, and how the `_pole_rate` has changed since."""
    step, earlier, pole_rate = clock[at.LAST_STEP], clock[at.POLE_RATE], 0.0
    if method.has_series and method.costs[int(clock[at.LEVEL])] > _CHEAP_STEP:
        pole_rate = _pole_rate(system, work)
    clock[at.POLE_RATE] = pole_rate
    if step == 0:
        return
    change = min(2.0, max(0.2, math.pow(earlier / pole_rate, _POLE_RATE_POWER))) if pole_rate * earlier > 0 else 1.0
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
def is_accepted(clock: Array, step: float, error: float, coarser: float, unseen: float, allowed: float) -> bool:
    """Judge an attempt, and note what the next plan needs. An infinite error stands for any overflow."""
    if not (error < math.inf and unseen <= max(allowed, error)):
        clock[at.STEP], clock[at.LAST_STEP], clock[at.HAS_FAILED] = 0.3 * step, 0.0, 1.0
        return False
    clock[at.LAST_STEP], clock[at.LAST_ERROR], clock[at.LAST_COARSER] = step, error / allowed, coarser / allowed
    if error > allowed:
        clock[at.HAS_FAILED] = 1.0
        return False
    clock[at.ERRORS] = math.hypot(clock[at.ERRORS], error)
    return True
