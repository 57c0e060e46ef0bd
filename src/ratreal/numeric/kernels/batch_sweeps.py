"""Leapfrogs for the usual batch: tanh neurons, a scalar L, and the same substep in every lane.

Two things set them apart from those of `sweeps`. A neuron's flow is summed as a series in μ, whose
coefficients all lanes share. And half of the affine flow lies between the two sweeps, so that the
neurons see it at twice as many times.
"""

import math

import numpy as np
from numpy.polynomial import Polynomial

from ratreal.exact.rings import Array
from ratreal.numeric.kernels.compiling import inlined, inner
from ratreal.numeric.kernels.elementary import GENTLE, TANH_RANGE, tanh
from ratreal.numeric.kernels.lanes import Lanes, fma, larger_size, largest, load, number, splat, store
from ratreal.numeric.kernels.layout import HALF_SUMS, SCRATCH, SERIES, SIZE, WIDTH, Splitting, Z
from ratreal.numeric.kernels.products import sum_ahead, written

_MOST_TERMS = 22
# The columns of the slot SERIES.
_TERMS, _PUSH, _COEFFICIENTS = range(3)
_INVERSE_SIZE = WIDTH - 1  # in the row of each state
# The flow is singular at μ = iπ/2. Term k > 2 is below 0.09 (2μ/π)^k, and the extrapolation leaves little of it.
_TERM_BOUND = 0.1


def _flow_series() -> Array:
    """[m, k]: the move is τ Σ this μ^k T^(2m + 1), since T = tanh(z) obeys T' = κ T (1 - T²)."""
    table, derivative = np.zeros((_MOST_TERMS, _MOST_TERMS)), Polynomial([0, 1])
    for k in range(_MOST_TERMS):
        table[: k + 1, k] = derivative.coef[1::2]
        derivative = derivative.deriv() * Polynomial([0, 1, 0, -1]) / (k + 2)
    return table


_FLOW_SERIES = _flow_series()


@inner
def prepare(system: Splitting, drives: Array, work: Array, step: float, count: float, allowed: float) -> bool:
    """Whether `leapfrogs` can cross this step in `count` substeps or more, with an error well below `allowed`."""
    neurons, rate, size = len(system.gains), system.linear[0, 0], splat(0.0)
    for i in range(len(system.linear)):
        work[SERIES, i, _INVERSE_SIZE] = largest(1.0 / load(work, SIZE, i))
    for j in range(neurons):
        # The affine field gives z' = rate z + push.
        push, reach = drives[len(drives) - neurons + j] - rate * drives[j], abs(system.gains[j]) * step / (2 * count)
        if not reach <= GENTLE:
            return False
        size = larger_size(size, abs(load(work, Z, j)) + 2 * step * (abs(push) + system.speeds[j]))
        # With an even number of terms, the first left out is symmetric, and is extrapolated away with the rest.
        ratio, strength = reach / (math.pi / 2), 0.0
        for i in range(len(system.linear)):
            strength = max(strength, abs(written(system, i, j)) * number(work, (SERIES, i, _INVERSE_SIZE)))
        terms, rest = 2, _TERM_BOUND * step * strength * ratio * ratio * ratio
        while rest > allowed and terms < _MOST_TERMS:
            terms, rest = terms + 2, rest * ratio * ratio
        work[SERIES, j, _TERMS], work[SERIES, j, _PUSH] = terms, push
    return float(largest(size)) * math.exp(max(rate * step, 0.0)) <= TANH_RANGE


@inner
def _set_series(system: Splitting, work: Array, tau: float) -> None:
    for j in range(len(system.gains)):
        terms, mu, scale = int(number(work, (SERIES, j, _TERMS))), system.gains[j] * tau, tau
        for m in range(terms):
            total = 0.0
            for k in range(terms - 1, m - 1, -1):
                total = total * mu + number(_FLOW_SERIES, (m, k))
            work[SERIES, j, _COEFFICIENTS + m], scale = scale * total, scale * mu


@inlined
def _flow(work: Array, j: int, slope: Lanes, start: Lanes) -> Lanes:
    place, square = _COEFFICIENTS + int(number(work, (SERIES, j, _TERMS))) - 2, slope * slope
    total = fma(number(work, (SERIES, j, place + 1)), square, number(work, (SERIES, j, place)))
    while place > _COEFFICIENTS:
        place -= 2
        total = fma(fma(total, square, number(work, (SERIES, j, place + 1))), square, number(work, (SERIES, j, place)))
    return fma(slope, total, start)


@inner
def leapfrogs(system: Splitting, work: Array, moves: int, step: float, count: int) -> None:
    """Cross `step` in `count` leapfrogs, and leave q in the slot `moves`, as `compose` does."""
    neurons, rate, tau = len(system.gains), system.linear[0, 0], step / (2 * count)
    _set_series(system, work, tau)
    for j in range(neurons):
        store(work, moves, j, splat(0.0))
        store(work, HALF_SUMS, j, splat(0.0))
    decay = math.exp(rate * tau)
    for sweep in range(2 * count):
        # By now the affine flow alone has taken z to `kept` z + `drift` push.
        is_forward, time = sweep % 2 == 0, (sweep + 0.5) * tau
        kept, drift = math.exp(rate * time), math.expm1(rate * time) / rate if abs(rate * time) > 1e-17 else time
        ahead = near = far = latest = splat(0.0)
        j = 0 if is_forward else neurons - 1
        for turn in range(neurons):
            before, j = j, max(turn if is_forward else neurons - 1 - turn, 0)
            if is_forward:
                ahead = fma(kept, load(work, Z, j), ahead)
            known = fma(decay, load(work, HALF_SUMS, j), drift * number(work, (SERIES, j, _PUSH)))
            fresh = fma(number(system.coupling, (j, before)), latest, ahead)
            slope = tanh(known + fresh)
            # While the divider works, the multipliers sum the rows to come. Without the store, LLVM divides last.
            store(work, SCRATCH, 0, slope)
            ahead, near, far = sum_ahead(system, work, moves, turn, is_forward, latest, near, far)
            latest = _flow(work, j, slope, decay * load(work, moves, j))
            store(work, moves, j, latest)
            store(work, HALF_SUMS, j, fma(system.gains[j], latest, fresh))
    decay = math.exp(rate * tau / 2)
    for j in range(neurons):
        store(work, moves, j, decay * load(work, moves, j))
