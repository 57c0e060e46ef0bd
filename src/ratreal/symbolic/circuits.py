"""Which earlier rows a new one depends on, modulo a prime of any length."""

from collections.abc import Sequence


class Circuits:
    """Keeps the independent rows, each reduced, beside the combination of given rows that it is."""

    def __init__(self, prime: int) -> None:
        self._prime = prime
        self._rows: list[tuple[int, list[int]]] = []

    def add(self, row: Sequence[int]) -> list[int] | None:
        """The places of the kept rows that `row` is a combination of. If there are none such, it is kept."""
        reduced = self._reduced(row)
        pivot = next((place for place in range(len(row)) if reduced[place]), None)
        if pivot is None:
            return [place for place, entry in enumerate(reduced[len(row) :]) if entry]
        inverse = pow(reduced[pivot], -1, self._prime)
        self._rows.append((pivot, [entry * inverse % self._prime for entry in (*reduced, 1)]))
        return None

    def _reduced(self, row: Sequence[int]) -> list[int]:
        reduced = [*row, *[0] * len(self._rows)]
        for pivot, kept in self._rows:
            if factor := reduced[pivot] % self._prime:
                reduced[: len(kept)] = [own - factor * other for own, other in zip(reduced, kept, strict=False)]
        return [entry % self._prime for entry in reduced]
