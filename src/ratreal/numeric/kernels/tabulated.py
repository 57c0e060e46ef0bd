"""The flow of a neuron whose activation is a table: δ' = σ(z + κ δ) from 0, solved numerically."""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.compiling import inner
from ratreal.numeric.kernels.lanes import Lanes, load, splat, store
from ratreal.numeric.kernels.layout import ARGUMENTS, DURATIONS, LEFT_TABLE, NOTES, TABLEAU, WIDTH

_SCALAR_LEVELS = 7
_SCALAR_ATTEMPTS = 500


@inner
def look_up(table: Array, z: float, piece: int) -> tuple[float, int]:
    """σ(z), and the piece that holds z, which is looked for in `piece` first. The outermost pieces are NaN."""
    if not table[piece, 0] <= z < table[piece, 1]:
        piece, beyond = 0, len(table)
        while beyond - piece > 1:
            middle = (piece + beyond) // 2
            piece, beyond = (middle, beyond) if table[middle, 0] <= z else (piece, middle)
    offset, value = (z - table[piece, 2]) * table[piece, 3], 0.0
    for column in range(4, table.shape[1]):
        value = value * offset + table[piece, column]
    return value, piece


@inner
def _midpoint_rule(table: Array, z: float, gain: float, tau: float, work: Array) -> float:
    """Gragg's rule, extrapolated until it settles to rounding error; NaN if it does not."""
    slope, piece = look_up(table, z, len(table) // 2)
    for level in range(1, _SCALAR_LEVELS + 1):
        substep = tau / (2 * level)
        before, move = 0.0, substep * slope
        for _ in range(2 * level - 1 if gain else 0):
            value, piece = look_up(table, z + gain * move, piece)
            before, move = move, before + 2 * substep * value
        if piece == 0 or piece == len(table) - 1:
            work[NOTES, LEFT_TABLE, 0] = 1.0
            break
        if gain == 0:
            return tau * slope
        change = math.inf
        for column in range(level - 1):
            change = (move - work[NOTES, TABLEAU, column]) / ((level / (level - 1 - column)) ** 2 - 1)
            work[NOTES, TABLEAU, column] = move
            move += change
        work[NOTES, TABLEAU, level - 1] = move
        if abs(change) <= 1e-14 * abs(move) + 4e-16 * abs(tau * z) < math.inf:
            return move
    return math.nan


@inner
def tabulated_flow(z: Lanes, gain: float, tau: Lanes, table: Array, work: Array) -> Lanes:
    """For any smooth σ, a lane at a time."""
    store(work, NOTES, ARGUMENTS, z)
    store(work, NOTES, DURATIONS, tau)
    for lane in range(WIDTH):
        start, duration = work[NOTES, ARGUMENTS, lane], work[NOTES, DURATIONS, lane]
        moved, left, share = 0.0, 1.0 if duration else 0.0, 1.0
        for _ in range(_SCALAR_ATTEMPTS):
            if left == 0 or share < 1e-9:
                break
            move = _midpoint_rule(table, start + gain * moved, gain, share * duration, work)
            if math.isnan(move):
                share /= 4
            else:
                moved, left = moved + move, left - share
                share = min(left, 2 * share)
        if left:  # the whole step is lost
            return splat(math.nan)
        work[NOTES, ARGUMENTS, lane] = moved
    return load(work, NOTES, ARGUMENTS)
