"""One round of an exact derivation: the steps taken so far by the checker's own rules, within a budget of work."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flint import fmpq_mpoly

from ratreal.errors import RatrealError
from ratreal.proofs.ode.solutions import Step, take_step
from ratreal.proofs.ode.uniqueness import ExactDerivation
from ratreal.proofs.reading import Rejected

# A step on a relation of no length costs as much as this many terms.
_OVERHEAD = 10
# The places in a step that name relations.
_OPERANDS = {"derive": (1,), "reduce": (1, 2), "solve": (1,), "split": (1,)}


class OutOfWork(Exception):
    pass


@dataclass(frozen=True)
class ExactPivot:
    """The relation that a step gave, and the variable that it eliminates."""

    step: int
    relation: fmpq_mpoly
    place: int
    degree: int


class Round:
    """A step is named by its place, and one that failed by None. `work` counts terms, and raises `OutOfWork` at 0."""

    def __init__(self, derivation: ExactDerivation, work: float) -> None:
        derivation.clear()
        self.derivation, self.work = derivation, work
        self.relations: list[Any] = []
        self.too_large = 0
        self._steps: list[Step] = []

    def take(self, *step: Any) -> int | None:
        if None in step:
            return None
        if self.work < 0:
            raise OutOfWork
        try:
            relation = take_step(self.derivation, list(step), self.relations)
        except (Rejected, ZeroDivisionError):
            self.work -= _OVERHEAD
            return None
        except RatrealError:
            self.too_large += 1
            self.work -= self.derivation.limit
            return None
        self._steps.append(list(step))
        self.relations.append(relation)
        self.work -= _OVERHEAD + (0 if relation is None else len(relation))
        return len(self._steps) - 1

    def needed_steps(self) -> list[Step]:
        """Those that lead to a conclusion, numbered afresh."""
        needed = {place for place, relation in enumerate(self.relations) if relation is None}
        for place, step in reversed(list(enumerate(self._steps))):
            if place in needed:
                needed.update(step[own] for own in _OPERANDS.get(step[0], ()))
        places = {old: new for new, old in enumerate(sorted(needed))}
        return [
            [places[entry] if own in _OPERANDS.get(step[0], ()) else entry for own, entry in enumerate(step)]
            for step in map(self._steps.__getitem__, places)
        ]

    def unknown_in(self, step: int) -> dict[int, int]:
        return self.derivation.unknown_in(self.relations[step])

    def reduced(self, step: int | None, chain: Iterable[ExactPivot]) -> int | None:
        """By each pivot once, which leaves lower powers of its variable in."""
        for pivot in chain:
            if step is not None and self._degree(step, pivot.place) >= pivot.degree:
                step = self.take("reduce", step, pivot.step, self.derivation.rational.variables[pivot.place])
        return step

    def eliminated(self, step: int | None, chain: list[ExactPivot]) -> int | None:
        """By remainder sequences. A pivot in the chain gives way to one of a lower degree."""
        for index in range(len(chain)):
            while step is not None and (degree := self._degree(step, chain[index].place)) > 0:
                if degree < chain[index].degree:
                    if (lower := self._pivot(step, chain[index].place)) is None:
                        return None
                    step, chain[index] = chain[index].step, lower
                step = self.reduced(step, [chain[index]])
        return step

    def best_pivot(self, step: int, degrees: Mapping[int, int], bias: Sequence[float]) -> ExactPivot | None:
        """Of least degree, and then with a short initial that has few of the other variables."""

        def cost(place: int) -> tuple[int, float]:
            initial = self._initial(step, place)
            others = self.derivation.unknown_in(initial).keys() & degrees.keys()
            return degrees[place], (len(initial) + 3 * len(others)) * bias[place]

        return self._pivot(step, min(degrees, key=cost))

    def _degree(self, step: int, place: int) -> int:
        return int(self.relations[step].degrees()[place])

    def _initial(self, step: int, place: int) -> fmpq_mpoly:
        initial: fmpq_mpoly = self.relations[step] // self.derivation.ring.gen(place) ** self._degree(step, place)
        return initial

    def _pivot(self, step: int, place: int) -> ExactPivot | None:
        with suppress(Rejected, ZeroDivisionError):
            if self.derivation.is_nonzero(self._initial(step, place)):
                return ExactPivot(step, self.relations[step], place, self._degree(step, place))
        return None
