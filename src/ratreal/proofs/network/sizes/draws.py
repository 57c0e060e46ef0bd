"""The random choices behind a bound on the size, as plain data for a certificate."""

from dataclasses import dataclass

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch


@dataclass(frozen=True)
class SizeDraw:
    """A prime, and the `key` from which every other choice is expanded. `region_input` is as in a trial's point."""

    prime: int
    key: str
    region_input: tuple[int, ...] | None = None

    def start(self, network: Network) -> Exact:
        """x0, or else one state: a rank there holds at almost every state."""
        if network.x0 is not None:
            return network.x0
        return as_exact(Batch(self.key, 1, 0, 1).draw("state", (network.states,), self.prime)[0])


def rank_modulo(matrix: Array, prime: int) -> int:
    from flint import nmod_mat

    return nmod_mat(len(matrix), matrix.shape[1], (matrix.astype(np.int64) % prime).ravel().tolist(), prime).rank()
