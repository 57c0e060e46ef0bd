"""The Lie rank of a map from its coefficients alone (Fliess, 1983): brackets against words."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
from flint import arb

from ratreal.analysis.maps.coefficients import PRECISION, Word
from ratreal.analysis.maps.sampling import Enclosures
from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, steps, symbols_in
from ratreal.jets.network.balls import BallSpan
from ratreal.models.input_values import Value
from ratreal.precision import working_precision
from ratreal.storable import storable
from ratreal.text import counted, filled
from ratreal.watch import Watch

MAX_WORK = 400_000  # steps in all coefficients; counted, not timed, so that a seed fixes the answer
_WORK_OF_A_WORD = 200  # its overhead, in steps, however short its coefficient is


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class LieRank:
    """`rank` is a proved lower bound on the Lie rank, on trdeg A_obs(p) and on the states of any realization.

    `upper_bound` is a proved bound on the Lie rank, not on the transcendence degree; a closed form has
    none. `order` is the length of the longest word used, or None if the rank came from jets.
    """

    rank: int
    upper_bound: int | None
    order: int | None
    seed: int
    reason: str

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self)}

    def __repr__(self) -> str:
        size = f"{'' if self.rank == self.upper_bound else 'at least '}{self.rank}"
        meaning = f"So trdeg A_obs(p) ≥ {self.rank}, and every realization has at least {counted(self.rank, 'state')}."
        return filled(f"Lie rank {size}. {meaning} {self.reason}")


class Hankel:
    """`coefficients(word)` lists a word's coefficient in each component of the map."""

    def __init__(
        self,
        coefficients: Callable[[Word], list[Expression]],
        letters: list[Value],
        rng: np.random.Generator,
        watch: Watch,
    ) -> None:
        self._coefficients, self._letters, self._rng, self._watch = coefficients, letters, rng, watch
        self._balls: dict[Word, list[arb]] = {}
        self.unknowns: dict[str, arb] = {}
        self._enclose = Enclosures(self.unknowns)
        self._work = 0

    def rank(self, most_order: int, upper_bound: int | None) -> tuple[int, int]:
        """The best rank within the budget, and the order that was completed."""
        best = 0
        with working_precision(PRECISION):
            for order in range(1, most_order + 1):
                try:
                    best = max(best, *(self._block_rank(depth, order - depth) for depth in range(1, order + 1)))
                except TooLarge:
                    return best, order - 1
                if best == upper_bound:
                    return best, order
        return best, most_order

    def _block_rank(self, depth: int, length: int) -> int:
        """Of the brackets of up to `depth` letters against the words of up to `length`."""
        words, rows = list(self._words(0, length)), []
        for bracket in filter(None, map(_bracket, self._words(1, depth))):
            entries = (sum(times * self._ball(first + word) for first, times in bracket.items()) for word in words)
            rows.append(np.concatenate([np.asarray(entry) for entry in entries]))
        span = BallSpan(len(rows[0]))
        return span.add(np.array(rows)) if span.width else 0

    def _words(self, shortest: int, longest: int) -> Iterator[Word]:
        if len(self._letters) ** longest * _WORK_OF_A_WORD > MAX_WORK:
            raise TooLarge
        for length in range(shortest, longest + 1):
            yield from product(self._letters, repeat=length)

    def _ball(self, word: Word) -> Any:
        if word not in self._balls:
            self._watch.tick()
            coefficients = self._coefficients(word)
            self._work += _WORK_OF_A_WORD + len(steps(coefficients))
            if self._work > MAX_WORK:
                raise TooLarge
            for name in symbols_in(coefficients):
                self.unknowns.setdefault(name, arb(self._rng.uniform(0.25, 1)))
            self._balls[word] = self._enclose(coefficients)
        return np.array(self._balls[word], dtype=object)


def _bracket(letters: Word) -> dict[Word, int]:
    """[a, [b, [c, ...]]] as a sum of words. These span the free Lie algebra."""
    terms = Counter({letters[-1:]: 1})
    for letter in reversed(letters[:-1]):
        previous, terms = terms, Counter()
        for word, times in previous.items():
            terms[letter, *word] += times
            terms[*word, letter] -= times
    return {word: times for word, times in terms.items() if times}
