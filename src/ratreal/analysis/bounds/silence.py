"""The relu neurons that never fire from x0, whatever the input does.

With the leak λ ≤ 0, a neuron's a = A_j x obeys a' = λ a + A_j W r + A_j (E u + d), and no rate in r is negative.
If a starts at or below the threshold of every input value, only inhibition comes from the neurons that
may fire, and the other terms do not push a upwards at any threshold, then it never passes one. So the
network without a set of such neurons has the same solutions.
"""

import numpy as np

from ratreal.models.activations import PiecewiseLinear
from ratreal.models.conversion import as_exact
from ratreal.models.decisions import Tick, is_scalar, nonzero_rows, signs
from ratreal.models.exact import Zeros
from ratreal.models.network import Network, replaced
from ratreal.models.rings import Array

_MOST_VALUES = 64
# In a dense network the first few neurons that fire excite all the others.
_SOURCES_AT_ONCE = 16


def silent_neurons(network: Network, tick: Tick, among: Array | None = None, *, nearby: bool = False) -> Array:
    """The largest such set `among` the marked neurons. With `nearby`, it is silent from all states near x0 too."""
    silent = np.zeros(network.neurons, dtype=bool)
    if not _can_fall_silent(network):
        return silent
    candidates = np.flatnonzero(~silent if among is None else among)
    silent[_held_down(network, candidates, nearby)] = True
    pending = np.flatnonzero(~silent)
    while len(pending) and silent.any():
        tick()
        targets, sources = np.flatnonzero(silent), pending[:_SOURCES_AT_ONCE]
        excited = targets[(signs(network.A[targets] @ network.W[:, sources]) > 0).any(axis=1)]
        silent[excited] = False
        pending = np.concatenate([pending[_SOURCES_AT_ONCE:], excited])
    return silent


def muted(network: Network, silent: Array) -> Network:
    """The network in which these neurons have the pre-activation 0."""
    if not silent.any():
        return network
    kept = as_exact(~silent)
    return replaced(network, A=network.A * kept[:, None], B=network.B * kept[:, None], b=network.b * kept)


def _can_fall_silent(network: Network) -> bool:
    is_relu = isinstance(network.activation, PiecewiseLinear) and network.activation.leak == 0
    has_few_values = network.inputs is None or len(network.inputs) <= _MOST_VALUES
    if not (is_relu and has_few_values and network.x0 is not None and network.states and is_scalar(network.L)):
        return False
    return bool(signs(network.L[:1, 0])[0] <= 0)


def _held_down(network: Network, neurons: Array, is_strict: bool) -> Array:
    """Those that would stay silent if no other neuron fired."""
    assert network.x0 is not None
    if network.inputs is None:
        neurons = neurons[~(nonzero_rows(network.B[neurons]) | nonzero_rows(network.A[neurons] @ network.E))]
    values = Zeros((1, network.input_count)) if network.inputs is None else network.inputs
    A = network.A[neurons]
    drives = values @ network.B[neurons].T + network.b[neurons]
    highest = signs(drives + A @ network.x0).max(axis=0)
    pushes = (values @ network.E.T + network.d) @ A.T
    rises = (signs(pushes[:, None] - drives[None] * network.L[0, 0]) > 0).any(axis=(0, 1))
    return np.asarray(neurons[(highest < 0 if is_strict else highest <= 0) & ~rises])
