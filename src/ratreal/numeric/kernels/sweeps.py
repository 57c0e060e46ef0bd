"""Composing the flows: forward through the affine part and the neurons, and back again.

Only the move away from the start of the step is carried, so that rounding errors shrink with the step.
"""

import math

from ratreal.exact.rings import Array
from ratreal.numeric.kernels import flows
from ratreal.numeric.kernels.compiling import inlined, inner
from ratreal.numeric.kernels.elementary import GENTLE, exprel, gentle_exprel
from ratreal.numeric.kernels.lanes import Lanes, fma, if_less, largest, load, number, splat, store
from ratreal.numeric.kernels.layout import (
    DENSE,
    GROWTH,
    HALF_SUMS,
    LEAK_GROWTH,
    LINEAR,
    MORE_SCRATCH,
    READ,
    SCALAR,
    SCRATCH,
    TABULATED,
    TANH,
    VELOCITY,
    WRITE,
    Z_VELOCITY,
    Splitting,
    Z,
)
from ratreal.numeric.kernels.products import dot, multiply, sum_ahead
from ratreal.numeric.kernels.tabulated import tabulated_flow


@inner
def _affine_flow(system: Splitting, work: Array, moves: int, tau: Lanes) -> None:
    """m' = L m + v, where v is the affine field at the start of the step."""
    linear, size = system.linear, len(system.linear)
    if system.linear_kind != DENSE:
        span = tau
        for row in range(size):
            if row == 0 or system.linear_kind != SCALAR:
                span = tau * exprel(linear[row, row] * tau)
            moved = load(work, moves, row)
            store(work, moves, row, fma(span, fma(linear[row, row], moved, load(work, VELOCITY, row)), moved))
        return

    # The exponential's series, summed to rounding error over parts short enough for it not to cancel.
    extent = largest(tau) * system.linear_norm
    parts = math.ceil(extent)
    for _ in range(parts):
        source, bound, power = moves, 1.0, 1
        while bound > 1e-17:
            multiply(linear, system.spans, LINEAR, work, source, MORE_SCRATCH)
            factor = tau / (parts * power)
            for row in range(size):
                term = load(work, MORE_SCRATCH, row)
                term = factor * (term + load(work, VELOCITY, row) if power == 1 else term)
                store(work, SCRATCH, row, term)
                store(work, moves, row, load(work, moves, row) + term)
            source, power = SCRATCH, power + 1
            bound *= extent / (parts * power)


@inlined
def _other_flow(system: Splitting, work: Array, j: int, z: Lanes, tau: Lanes, reach: float, is_new: bool) -> Lanes:
    gain = system.gains[j]
    if system.kind == TABULATED:
        return tabulated_flow(z, gain, tau, system.table, work)
    if is_new:  # for tanh too: once the longer substeps have ended, the others may be gentle
        store(work, GROWTH, j, exprel(gain * tau))
    if system.kind == TANH and reach <= flows.VIOLENT:
        return flows.strong_tanh_flow(z, gain, tau)
    if system.kind == TANH:
        return flows.any_tanh_flow(z, gain, tau, work)
    if is_new:
        store(work, LEAK_GROWTH, j, system.leak * exprel(system.leak * gain * tau))
    return tau * z * if_less(0.0, z, load(work, GROWTH, j), load(work, LEAK_GROWTH, j))


@inner
def _sweep(
    system: Splitting, work: Array, moves: int, tau: Lanes, is_forward: bool, is_new: bool, decay: Lanes, drift: Lanes
) -> None:
    """Each neuron's flow in turn. `is_new` says that τ differs from the previous sweep's.

    With a coupling matrix, the affine flow has scaled every q by `decay` since the previous sweep, and
    has moved the pre-activations by `drift` times their affine velocity since the start of the step.
    """
    count, spans, coupling, longest = len(system.gains), system.spans, system.coupling, largest(tau)
    ahead = near = far = latest = splat(0.0)
    j = 0 if is_forward else count - 1
    for turn in range(count):
        before, j = j, max(turn if is_forward else count - 1 - turn, 0)
        gain, own = system.gains[j], splat(0.0)
        if len(coupling) == 0:
            z = load(work, Z, j) + dot(system.read, j, spans[READ, j, 0], spans[READ, j, 1], work, moves, splat(0.0))
        else:
            own = decay * load(work, moves, j)
            known = fma(decay, load(work, HALF_SUMS, j), gain * own)
            if is_forward:
                ahead = ahead + fma(drift, load(work, Z_VELOCITY, j), load(work, Z, j))
            fresh = fma(number(coupling, (j, before)), latest, ahead)
            store(work, HALF_SUMS, j, fresh)
            z = known + fresh

        reach = abs(gain) * longest
        is_gentle = system.kind == TANH and reach <= GENTLE
        if is_gentle:
            if is_new:
                store(work, GROWTH, j, gentle_exprel(gain * tau))
            span = tau * load(work, GROWTH, j)
            move = flows.begin_gentle_flow(z, span * gain)
        else:
            span, move = tau, _other_flow(system, work, j, z, tau, reach, is_new)

        # While the divider works, the multipliers sum the next neuron's row, all but this neuron's term.
        if len(coupling):
            ahead, near, far = sum_ahead(system, work, moves, turn, is_forward, latest, near, far)
        if is_gentle:
            move = flows.end_gentle_flow(move, gain, span, reach)

        if len(coupling):
            latest = own + move
            store(work, moves, j, latest)
        else:
            for i in range(spans[WRITE, j, 0], spans[WRITE, j, 1]):
                store(work, moves, i, fma(number(system.write, (j, i)), move, load(work, moves, i)))


@inner
def compose(system: Splitting, stages: Array, work: Array, moves: int, step: float, counts: Lanes) -> None:
    """Cross `step` in each lane's count of substeps, and leave the move in the slot `moves`.

    With a coupling matrix that is q, and the move that the affine field makes alone is left out.
    """
    is_coupled, zero, one = len(system.coupling) > 0, splat(0.0), splat(1.0)
    for row in range(len(system.gains) if is_coupled else len(system.linear)):
        store(work, moves, row, zero)
        store(work, HALF_SUMS, row, zero)
    rate = system.linear[0, 0]
    owed, drift, previous = zero, zero, math.nan
    for substep in range(int(largest(counts))):
        length = if_less(substep, counts, step / counts, 0.0)
        for sweep in range(len(stages)):
            is_forward, tau, decay = sweep % 2 == 0, stages[sweep] * length, one
            # The affine flow that ends a backward sweep is owed until the next forward one begins.
            owed = owed + tau
            if is_forward:
                if is_coupled:
                    span = owed * exprel(rate * owed)
                    decay = fma(rate, span, 1.0)
                    drift = fma(drift, decay, span)
                else:
                    _affine_flow(system, work, moves, owed)
                owed = zero
            _sweep(system, work, moves, tau, is_forward, stages[sweep] != previous, decay, drift)
            previous = stages[sweep]
    if is_coupled:
        decay = fma(rate * owed, exprel(rate * owed), 1.0)
        for row in range(len(system.gains)):
            store(work, moves, row, decay * load(work, moves, row))
    else:
        _affine_flow(system, work, moves, owed)
