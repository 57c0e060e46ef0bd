"""A growing row space, of residues or of balls."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ratreal.proofs.ode.trials import Start
from ratreal.watch import Tick


class Span:
    """Vectors over named columns. A ball is a pivot only if it excludes 0, so `rank` is a proved lower bound.

    A vector is held as a polynomial, which makes a row operation one call of FLINT.
    """

    def __init__(self, point: Start, columns: Sequence[str]) -> None:
        self._point, self.columns = point, columns
        self._rows: dict[int, Any] = {}

    @property
    def rank(self) -> int:
        return len(self._rows)

    def add(self, entries: Mapping[str, Any]) -> bool:
        """Whether the vector is shown to be new."""
        vector = self._reduced(self._point.series([entries.get(name, 0) for name in self.columns]), self._rows)
        for place, value in enumerate(vector.coeffs()):
            if value != 0:
                self._rows[place] = vector * (1 / value)
                return True
        return False

    def _reduced(self, vector: Any, pivots: Iterable[int]) -> Any:
        for pivot in pivots:
            if (value := vector[pivot]) == 0:  # for a ball, this is not the opposite of != 0
                continue
            vector = vector - self._rows[pivot] * value
            vector[pivot] = 0
        return vector

    def basis(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row.coeffs(), strict=False)) for row in self._rows.values()]

    def kernel(self, tick: Tick = lambda: None) -> dict[str, dict[str, Any]]:
        """For each column without a pivot, the entries shown not to be 0 of the null vector that is 1 there."""
        pivots = list(self._rows)
        for place in reversed(range(len(pivots))):
            tick()
            self._rows[pivots[place]] = self._reduced(self._rows[pivots[place]], pivots[place + 1 :])
        return {
            name: {self.columns[pivot]: -row[free] for pivot, row in self._rows.items() if row[free] != 0} | {name: 1}
            for free, name in enumerate(self.columns)
            if free not in self._rows
        }
