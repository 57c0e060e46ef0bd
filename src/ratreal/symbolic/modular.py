"""Linear algebra modulo a 31-bit prime in steps short enough to interrupt, and the way back to fractions."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from flint import nmod_mat

from ratreal.exact.rings import Array

PRIME_BITS = 31  # so that the product of two residues fits int64
# A limb times a residue, summed over up to 2^11 columns, is exact in float64.
MAX_COLUMNS = 2**11
_LIMB_BITS = 11
# A residue passes for a fraction only with this many bits to spare, so that few pass by accident.
_SPARE_BITS = 16


class StepwiseEchelon:
    """The reduced echelon form of the rows so far. `pivots[i]` is the first column in which `rows[i]` is not 0."""

    def __init__(self, columns: int, prime: int) -> None:
        assert columns <= MAX_COLUMNS
        self.prime = prime
        self.rows = np.zeros((0, columns), dtype=np.int64)
        self.pivots = np.zeros(0, dtype=np.int64)

    @property
    def free(self) -> Array:
        """The columns that are combinations of earlier ones."""
        return np.setdiff1d(np.arange(self.rows.shape[1]), self.pivots)

    def add(self, block: Array) -> int:
        """Returns by how much the rank grew."""
        free, prime = self.free, self.prime
        rest = (block[:, free] - self._product(block[:, self.pivots], self.rows[:, free])) % prime
        echelon, rank = nmod_mat(len(rest), len(free), rest.ravel().tolist(), prime).rref()
        if rank:
            new = np.zeros((rank, block.shape[1]), dtype=np.int64)
            new[:, free] = np.fromiter(map(int, echelon.entries()), np.int64, rank * len(free)).reshape(rank, -1)
            pivots = (new != 0).argmax(axis=1)
            self.rows[:, free] = (self.rows[:, free] - self._product(self.rows[:, pivots], new[:, free])) % prime
            self.rows, self.pivots = np.vstack([self.rows, new]), np.append(self.pivots, pivots)
        return int(rank)

    def kernel_vector(self, column: int) -> Array:
        """The combination of the pivots and of this free column that is 0, with 1 at the latter."""
        vector = np.zeros(self.rows.shape[1], dtype=np.int64)
        vector[self.pivots], vector[column] = -self.rows[:, column] % self.prime, 1
        return vector

    def _product(self, left: Array, right: Array) -> Array:
        result, floats = np.zeros((len(left), right.shape[1]), dtype=np.int64), right.astype(float)
        for shift in reversed(range(0, PRIME_BITS, _LIMB_BITS)):
            limb = (left >> shift) % 2**_LIMB_BITS
            result = ((result << _LIMB_BITS) + (limb.astype(float) @ floats).astype(np.int64)) % self.prime
        return result


def integer_vector(residues: Sequence[int], modulus: int, tick: Callable[[], None]) -> list[int] | None:
    """The short fractions with these residues (Wang, 1981), times their common denominator. None if there are none."""
    bound, scale = math.isqrt(modulus >> _SPARE_BITS), 1
    for residue in residues:
        tick()
        (before, above), (earlier, below) = (modulus, residue * scale % modulus), (0, 1)
        while above > bound:
            times = before // above
            before, above, earlier, below = above, before - times * above, below, earlier - times * below
        if (scale := scale * abs(below)) > bound:
            return None
    half = modulus // 2
    return [(residue * scale + half) % modulus - half for residue in residues]
