"""One attempt at a step: its sequences, the move that they give together, and its error."""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels import layout as at
from ratreal.numeric.kernels.batch_sweeps import leapfrogs, prepare
from ratreal.numeric.kernels.compiling import inner, spliced
from ratreal.numeric.kernels.elementary import exprel
from ratreal.numeric.kernels.lanes import (
    fma,
    larger_size,
    largest,
    load,
    number,
    packed_sum,
    splat,
    store,
)
from ratreal.numeric.kernels.layout import Method, Splitting
from ratreal.numeric.kernels.products import multiply
from ratreal.numeric.kernels.sweeps import compose

_USUAL_GAIN = 50.0  # in accuracy, from one more sequence
_MOST_DOUBT = 3.0
_ROUNDING = 4e-16  # two ulps


@inner
def preactivate(system: Splitting, work: Array, drives: Array, source: int, target: int) -> None:
    multiply(system.read, system.spans, at.READ, work, source, target)
    for j in range(len(system.gains)):
        store(work, target, j, load(work, target, j) + drives[j])


@inner
def set_input(system: Splitting, work: Array, drives: Array, inputs: Array, segment: int) -> None:
    for row in range(len(drives)):
        total = 0.0
        for column in range(inputs.shape[1]):
            total += number(system.drives, (row, column)) * number(inputs, (segment, column))
        drives[row] = total
    preactivate(system, work, drives, int(at.X), int(at.Z))


@inner
def set_velocities(system: Splitting, work: Array, drives: Array) -> None:
    states, neurons = len(system.linear), len(system.gains)
    multiply(system.linear, system.spans, at.LINEAR, work, at.X, at.VELOCITY)
    for i in range(states):
        store(work, at.VELOCITY, i, load(work, at.VELOCITY, i) + drives[neurons + i])
    for j in range(len(system.coupling)):
        velocity = fma(system.linear[0, 0], load(work, at.Z, j) - drives[j], drives[neurons + states + j])
        store(work, at.Z_VELOCITY, j, velocity)


@inner
def _weigh(system: Splitting, method: Method, work: Array, recipe: int) -> float:
    """Put a weighted sum of the sequences' moves in SCRATCH, and return its size."""
    passes, size = 1 if method.is_packed else recipe // 3 % at.LEVELS, splat(0.0)
    for row in range(len(system.gains) if len(system.coupling) else len(system.linear)):
        total = splat(0.0)
        for index in range(passes):
            total = fma(load(method.weights, recipe, index), load(work, at.MOVES + index, row), total)
        total = packed_sum(total) if method.is_packed else total
        store(work, at.SCRATCH, row, total)
        size = larger_size(size, total)
    return float(largest(size))


@inner
def _into_states(system: Splitting, work: Array, target: int) -> float:
    """Put in `target` the move of the states that SCRATCH stands for. Returns its size, relative to SIZE."""
    source, size = target if len(system.coupling) else at.SCRATCH, splat(0.0)
    if len(system.coupling):
        multiply(system.write, system.spans, at.WRITE, work, at.SCRATCH, target)
    for i in range(len(system.linear)):
        move = load(work, source, i)
        store(work, target, i, move)
        size = larger_size(size, move / load(work, at.SIZE, i))
    return float(largest(size))


@spliced
def run_sequences(
    system: Splitting, method: Method, work: Array, drives: Array, level: int, step: float, allowed: float
) -> tuple[int, float, float]:
    """Returns the level reached, its error, and roughly the error one level down.

    Sequences that run one after another stop a level early if that is enough, or go on for one more if it is not.
    """
    lowest = highest = level
    if not method.is_packed:
        lowest -= level < at.LEVELS and method.costs[level - 1] < math.inf
        highest += method.costs[level + 1] < math.inf
    is_summed = method.has_series and prepare(system, drives, work, step, method.counts[level, 0, 0], allowed)
    done, error, coarser = 0, 0.0, 0.0
    for reached in range(lowest, highest + 1):
        level = reached
        while done < (1 if method.is_packed else level % at.LEVELS):
            if is_summed:
                leapfrogs(system, work, at.MOVES + done, step, int(method.counts[level, done, 0]))
            else:
                compose(system, method.stages, work, at.MOVES + done, step, load(method.counts, level, done))
            done += 1
        if allowed == 0:
            break
        lower, upper = _weigh(system, method, work, 3 * level + 2), _weigh(system, method, work, 3 * level + 1)
        error = _into_states(system, work, int(at.ERROR))
        coarser = error * (lower / upper) if upper > 0 else lower
        if level >= at.LEVELS and lower > 0:
            # Where the last sequence gained little, the move is hardly better than its check.
            error *= math.sqrt(min(_MOST_DOUBT**2, max(1.0, _USUAL_GAIN * upper / lower)))
        is_hopeless = error * min(1.0, error / coarser) ** (highest - level) > 2 * allowed + 1e-15
        if error <= allowed or is_hopeless:
            break
    return level, error, coarser


@inner
def _rounding(turn: float, row: int) -> float:
    """A relative error that rounding might make, with a size and sign that vary from step to step and row to row."""
    phase = 0.6180339887 * (turn + 1.7) * (row + 1.3 + turn % 7)
    return _ROUNDING * math.copysign(0.5 + phase * 64 % 1, phase % 1 - 0.5)


@inner
def arrive(
    system: Splitting, method: Method, work: Array, drives: Array, level: int, step: float, turn: float
) -> tuple[float, float]:
    """Fill NEXT_X and NEXT_Z, and return the sizes of the move and the state.

    A shadow takes the other estimate, and is rounded differently at each `turn`.
    """
    _weigh(system, method, work, 3 * level)
    is_shadow = load(work, at.NOTES, at.IS_SHADOW)
    for j in range(len(system.coupling)):
        q = load(work, at.SCRATCH, j)
        store(work, at.SCRATCH, j, fma(is_shadow * _rounding(turn + 0.5, j), q, q))
    moved, rate, size = _into_states(system, work, int(at.NEXT_X)), system.linear[0, 0], splat(0.0)
    span = step * exprel(splat(rate * step)) if len(system.coupling) else splat(0.0)
    for i in range(len(system.linear)):
        move = fma(span, load(work, at.VELOCITY, i), load(work, at.NEXT_X, i))
        error = fma(_rounding(turn, i), load(work, at.X, i), load(work, at.ERROR, i))
        x = load(work, at.X, i) + (move - is_shadow * error)
        store(work, at.NEXT_X, i, x)
        size = larger_size(size, x)
    preactivate(system, work, drives, int(at.NEXT_X), int(at.NEXT_Z))
    return moved, float(largest(size))
