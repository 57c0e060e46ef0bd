"""What the pattern of a network's weights alone says."""

import numpy as np

from ratreal.exact.decisions import nonzero_pattern
from ratreal.models.network import Network


def coordinate_subspace(network: Network) -> list[int]:
    """The states from which no path of weights leads to an output. In paper form they span O_c(A, C)."""
    A, C, H, L, W = (nonzero_pattern(getattr(network, name)) for name in "ACHLW")
    states, neurons = C.any(axis=0), H.any(axis=0)
    new_states, new_neurons = states, neurons
    while new_states.any() or new_neurons.any():
        new_states, new_neurons = (
            (L[new_states].any(axis=0) | A[new_neurons].any(axis=0)) & ~states,
            W[new_states].any(axis=0) & ~neurons,
        )
        states, neurons = states | new_states, neurons | new_neurons
    return np.flatnonzero(~states).tolist()
