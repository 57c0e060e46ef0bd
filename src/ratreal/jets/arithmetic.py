"""What the jets need of the numbers that they compute with: residues, or balls."""

from typing import Protocol

import numpy as np

from ratreal.exact.arrays import View
from ratreal.exact.rings import Array, Ring
from ratreal.proofs.network.trials import Batch


class RowSpace(Protocol):
    """Grows as rows are added. Its rank never exceeds the true one."""

    @property
    def rank(self) -> int: ...

    @property
    def is_full(self) -> bool: ...

    def add(self, rows: Array) -> int: ...

    def basis(self) -> Array: ...

    def missing_axes(self) -> list[int]: ...


class Arithmetic(Ring):
    view: View
    # Random integers are drawn below this.
    modulus: int

    def drawn(self, integers: Array) -> Array:
        """The numbers that random integers stand for."""
        raise NotImplementedError

    def reciprocals(self, integers: range) -> Array:
        raise NotImplementedError

    def row_space(self, width: int) -> RowSpace:
        raise NotImplementedError

    def is_nonzero(self, values: Array) -> Array:
        """Which entries are certainly not zero."""
        return np.asarray(self.reduce(values) != 0)

    def empty(self, *shape: int) -> Array:
        return np.empty(shape, dtype=self.dtype)

    def weights(self, batch: Batch, label: str, total: int) -> Array:
        """(blend, jets) random weights that sum to `total` in each jet."""
        others = self.drawn(batch.draw(label, (batch.blend - 1,), self.modulus).T)
        return np.concatenate([self.reduce(total - others.sum(axis=0, keepdims=True)), others])

    def stacked_product(self, left: Array, right: Array) -> Array:
        """left @ right for stacks of small matrices."""
        return self.reduce(left @ right)

    def convolve(self, left: Array, right: Array, terms: int, rows: int, offset: int = 0) -> Array:
        """Σ left[i, :rows] · right[terms - 1 - i, offset:offset + width] over i < terms.

        Both are C-contiguous: `left` is (any, any, width) and `right` is (any, any).
        """
        window = right[:terms, offset : offset + left.shape[2]]
        return self.reduce(np.einsum("irw,iw->rw", left[:terms, :rows], window[::-1]))
