"""Square roots of the empirical Gramians, from trajectories that start a little to either side of x0.

The Gramians themselves are never formed: squaring would drown the small singular values.
"""

import math
from typing import NamedTuple

import numpy as np

from ratreal.models.rings import Array
from ratreal.numeric.kernels.layout import WIDTH
from ratreal.numeric.networks import FloatNetwork
from ratreal.numeric.tiles import Job, run_batch

TOLERANCE = 1e-10
_NUDGE = 1e-5
_TIME_CONSTANTS = 10
_MOST_PANELS = 400
_BATCH_SAMPLES = 2**24


class Quadrature(NamedTuple):
    times: Array
    weights: Array


class Scales(NamedTuple):
    """How long to watch, and the widths of the first and the widest panel that resolve what happens."""

    horizon: float
    first: float
    widest: float


def is_linear(network: FloatNetwork) -> bool:
    return len(network.splitting.gains) == 0


def time_scales(network: FloatNetwork) -> Scales:
    """A stable linear network is watched until it has died out, and others for ten time constants."""
    fastest = network.fastest_rate or 1.0
    if is_linear(network) and len(network.L):
        modes = np.linalg.eigvals(network.splitting.linear)
        decay, widest = -modes.real.max(), 1 / max(np.abs(modes.imag).max(), 1e-300)
        if decay > 1e-9 * fastest:
            return Scales(30 / decay, 0.5 / fastest, min(widest, 1 / decay))
    else:
        widest = 4 / fastest
    leaks = -network.L.diagonal()
    slowest = float(np.median(leaks)) if len(leaks) and leaks.min() > 1e-2 * fastest else fastest
    return Scales(_TIME_CONSTANTS / slowest, 1 / fastest, widest)


def quadrature(scales: Scales, switches: Array, nodes: int) -> Quadrature:
    """Gauss-Legendre on panels that double in width, and never straddle a switch."""
    widest, edges = max(scales.widest, scales.horizon / _MOST_PANELS), [0.0]
    while edges[-1] < scales.horizon:
        edges.append(min(scales.horizon, edges[-1] + min(widest, max(scales.first, edges[-1]))))
    ends = np.union1d(edges, switches[switches < scales.horizon])
    points, weights = np.polynomial.legendre.leggauss(nodes)
    halves = np.diff(ends)[:, None] / 2
    return Quadrature((ends[:-1, None] + halves * (1 + points)).ravel(), (halves * weights).ravel())


def input_directions(network: FloatNetwork, x: Array, u: Array) -> Array:
    """A row for each input: ∂f/∂u, or for listed values the slope that best fits the differences between fields."""
    if network.inputs is None:
        nudge = 1.0 if is_linear(network) else _NUDGE
        nudges = nudge * np.eye(len(u))
        return np.asarray((network.field(x, u + nudges) - network.field(x, u - nudges)) / (2 * nudge))
    fields = network.field(x, network.inputs)
    fields, values = fields - fields[0], network.inputs - network.inputs[0]
    return np.asarray(np.linalg.pinv(values - values.mean(axis=0)) @ (fields - fields.mean(axis=0)))


def responses(job: Job, x0: Array, directions: Array, *, of_outputs: bool) -> Array:
    """(direction, time, output or state): the derivatives along each direction at x0, by central differences.

    The two sides of a difference share a tile, and so their steps: the integrator's error cancels too.
    """
    network, inputs = job.network, job.schedule.at(job.times)
    if is_linear(network):
        x0, nudge = np.zeros_like(x0), 1.0
    else:
        nudge = _NUDGE * max(1.0, float(np.abs(x0).max(initial=0)) / 100)
    sizes = np.linalg.norm(directions, axis=1)
    nudges = nudge * directions / np.where(sizes > 0, sizes, 1)[:, None]
    found = np.empty((len(directions), len(job.times), len(network.C) if of_outputs else len(x0)))
    count = WIDTH * math.ceil(_BATCH_SAMPLES / (WIDTH * (1 + len(job.times) * max(network.A.shape))))
    for first in range(0, len(directions), count):
        part = nudges[first : first + count]
        values = run_batch(job, np.stack([x0 + part, x0 - part], axis=1).reshape(2 * len(part), len(x0))).states
        if of_outputs:
            values = network.outputs(values, inputs)
        found[first : first + count] = values[::2] - values[1::2]
    return np.asarray(found * (sizes / (2 * nudge))[:, None, None])


def extended(root: Array, samples: Array, weights: Array) -> Array:
    """A square R' with R'ᵀR' = RᵀR + Σ weight · sampleᵀ sample, for `samples` (·, time, state)."""
    rows = (samples * np.sqrt(weights)[:, None]).reshape(samples.shape[0] * samples.shape[1], len(root))
    return np.asarray(np.linalg.qr(np.vstack([root, rows]), mode="r"))
