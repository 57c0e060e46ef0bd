"""A lower bound on the size of a paper-form tanh or sigmoid network with free inputs: the neurons that its map shows.

For a Lie derivative g of the outputs, the map gives dg · W σ(z + Bu) as a function of u. Its complex
poles show each neuron k that the input drives, that differs from the others by more than a sign,
and that has dg · W_k ≠ 0. The double poles of the next derivative then show every
such neuron that feeds k. Any rival has a neuron with the argument ±z_k for each of these. In paper
form those arguments and y are linear in its state, so the rank of their values bounds its size too.
"""

from collections import Counter

import numpy as np

from ratreal.exact.arrays import View
from ratreal.exact.rings import Array, Residues
from ratreal.models.activations import Logistic
from ratreal.models.network import Network
from ratreal.proofs.network.sizes.draws import SizeDraw, rank_modulo

_MOST_STATES = 1024


def applies_to(network: Network) -> bool:
    is_driven = network.inputs is None and network.input_count > 0 and network.is_paper_form
    return is_driven and isinstance(network.activation, Logistic) and network.states <= _MOST_STATES


def size_from_neurons(merged: Network, draw: SizeDraw) -> int:
    """`merged` is the network with one neuron for each group that stays tied. What differs mod p truly differs."""
    ring = Residues(draw.prime)
    A, B, C, W, start = map(View(ring), (merged.A, merged.B, merged.C, merged.W, draw.start(merged)))
    distinct = B.any(axis=1) & _is_unique(np.column_stack([B, ring.matmul(A, start)]), draw.prime)
    feeds = ring.matmul(A, W) != 0
    shown = newest = distinct & ring.matmul(C, W).any(axis=0)
    while newest.any():
        newest = distinct & feeds[newest].any(axis=0) & ~shown
        shown = shown | newest
    # The input moves the state along the column of each distinct neuron.
    values = ring.matmul(np.concatenate([A[shown], C]), np.column_stack([W[:, distinct], start]))
    return max(int(shown.sum()), rank_modulo(values, draw.prime))


def _is_unique(rows: Array, prime: int) -> Array:
    """Which rows equal no other, even up to sign."""
    integers = rows.astype(np.int64)
    names = [tuple(min(pair)) for pair in zip((integers % prime).tolist(), (-integers % prime).tolist(), strict=True)]
    counts = Counter(names)
    return np.array([counts[name] == 1 for name in names], dtype=bool)
