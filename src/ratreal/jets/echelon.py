"""A growing row space over F_p, in reduced echelon form, with the elimination done by BLAS."""

from typing import Protocol

import numpy as np

from ratreal.exact.rings import Array

# Up to this many rows are eliminated one by one. More are halved, so that most of the work is matrix products.
_DIRECT_ROWS = 16


class RowOperations(Protocol):
    prime: int

    def eliminate(self, rows: Array) -> tuple[Array, Array]: ...

    def subtract_product(self, minuend: Array, left: Array, right: Array, out: Array) -> Array: ...


class Echelon:
    """Row i is 1 in column `pivots[i]`, 0 in the other pivot columns, and `tail[i]` in the `free` ones."""

    def __init__(self, field: RowOperations, width: int) -> None:
        self.field = field
        self.width = width
        self.pivots = np.zeros(0, dtype=np.int64)
        self.free = np.arange(width)
        self.tail = np.zeros((0, width))

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def is_full(self) -> bool:
        return self.rank == self.width

    def add(self, rows: Array) -> int:
        """Take in `rows`, and return by how much the rank grew. If time runs out, none is taken in."""
        if self.is_full or len(rows) == 0:
            return 0
        if self.rank == 0:
            new = Echelon(self.field, self.width)
            new._start(_nonzero(rows))
            self.pivots, self.free, self.tail = new.pivots, new.free, new.tail
            return self.rank
        new = Echelon(self.field, len(self.free))
        new._start(_nonzero(self._remainders(rows, np.empty((len(rows), len(self.free))))))
        if new.rank:
            self._join(new)
        return new.rank

    def _remainders(self, rows: Array, out: Array) -> Array:
        """The free columns of what is left of `rows` once the pivots are cleared."""
        if np.array_equal(self.pivots, np.arange(self.rank)):
            # The usual case needs no copies.
            return self.field.subtract_product(rows[:, self.rank :], rows[:, : self.rank], self.tail, out)
        return self.field.subtract_product(rows.take(self.free, 1), rows.take(self.pivots, 1), self.tail, out)

    def _join(self, new: "Echelon") -> None:
        """Take in an echelon form over the free columns."""
        tail = np.empty((self.rank + new.rank, len(new.free)))
        new._remainders(self.tail, tail[: self.rank])
        tail[self.rank :] = new.tail
        self.tail = tail
        self.pivots = np.concatenate([self.pivots, self.free[new.pivots]])
        self.free = self.free[new.free]

    def _start(self, rows: Array) -> None:
        if len(rows) > _DIRECT_ROWS:
            half = min(len(rows) // 2, max(self.width, _DIRECT_ROWS))
            self._start(rows[:half])
            self.add(rows[half:])
        elif len(rows):
            reduced, self.pivots = self.field.eliminate(rows)
            self.free = np.delete(self.free, self.pivots)
            self.tail = reduced.take(self.free, 1)

    def basis(self, start: int = 0) -> Array:
        """The rows at full width, oldest first, leaving out the first `start`."""
        rows = np.zeros((self.rank - start, self.width))
        rows[:, self.free] = self.tail[start:]
        rows[np.arange(len(rows)), self.pivots[start:]] = 1
        return rows

    def missing_axes(self) -> list[int]:
        """The coordinates whose unit vector is not in the row space."""
        return sorted([*self.free.tolist(), *self.pivots[self.tail.any(axis=1)].tolist()])


def _nonzero(rows: Array) -> Array:
    is_nonzero = rows.any(axis=1)
    return rows if is_nonzero.all() else rows[is_nonzero]


def echelon_of(field: RowOperations, rows: Array) -> Echelon:
    echelon = Echelon(field, rows.shape[1])
    echelon.add(rows)
    return echelon
