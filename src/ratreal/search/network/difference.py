"""Different maps: a word of inputs after which one Taylor coefficient of the outputs provably differs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ratreal.exact.rings import UnusablePrime
from ratreal.jets.network.points import PointSampler, is_modular, system_at
from ratreal.jets.network.switching import output_series
from ratreal.jets.network.system import SystemAtPoint
from ratreal.models.kinks import is_off_kinks
from ratreal.models.network import Network, has_kinks, replaced
from ratreal.proofs.network.one_sided import held_at
from ratreal.watch import Watch

# Multiplications for one word, on BLAS and in balls. More buys longer words, which show more of the switching.
_WORK = 2**30
_BALL_WORK = 2**19
# A difference that is found must be shortened again, by about one series for each segment.
_MOST_SEGMENTS = 256
# Of a free input, besides 0 and 1, which a network may treat specially.
_RANDOM_VALUES = 3
# The values that get to end a word. Each costs the whole series again.
_ENDINGS = 8
# Values that put x0 on a kink are followed in rationals, which grow with the order: so few, and not far.
_MOST_HELD = 64
_HIGHEST_HELD_ORDER = 16
# States or neurons up to which the first orders can afford 16 times the precision.
_PRECISE_SIZE = 32

Value = tuple[Fraction, ...]
Word = list[tuple[int, int]]


@dataclass(frozen=True)
class Difference:
    """Hold each value of `word` for its duration times t. Then `output` differs in its t^`order` term."""

    word: tuple[Value, ...]
    durations: tuple[int, ...]
    order: int
    output: int


class DifferenceSearch:
    """Switches among the input values under which both networks have Taylor series, and holds each other one."""

    def __init__(self, first: Network, second: Network, rng: np.random.Generator, watch: Watch) -> None:
        self._networks, self._rng, self._watch = (first, second), rng, watch
        self.in_balls = not (is_modular(first) and is_modular(second))
        values = _candidates(first, rng)
        kinked = list(filter(has_kinks, self._networks))
        smooth = [] if kinked and self.in_balls else [v for v in values if all(is_off_kinks(n, v) for n in kinked)]
        self._words = _WordSearch(first, second, smooth, rng, watch) if smooth else None
        self._held = sorted(set(values) - set(smooth))[:_MOST_HELD]
        self.highest_order = 0

    def up_to(self, order: int) -> Difference | None:
        for search in self._searches(order):
            if difference := search.up_to(order):
                return difference
            self.highest_order = max(self.highest_order, search.highest_order)
        return None

    def _searches(self, order: int) -> Iterator["_WordSearch"]:
        if self._words is not None:
            yield self._words
        for value in self._held if order <= _HIGHEST_HELD_ORDER else ():
            first, second = (held_at(network, value, order, self._watch.tick) for network in self._networks)
            yield _WordSearch(first, second, [value], self._rng, self._watch)


class _WordSearch:
    def __init__(
        self, first: Network, second: Network, values: list[Value], rng: np.random.Generator, watch: Watch
    ) -> None:
        self._values, self._rng, self._watch = values, rng, watch
        self._in_balls = not (is_modular(first) and is_modular(second))
        self._networks = [replaced(network, inputs=values) for network in (first, second)]
        self._size = max(first.states, first.neurons, second.states, second.neurons, 1)
        self._has_feedthrough = any(n.D.rank_bound or (n.H.rank_bound and n.B.rank_bound) for n in (first, second))
        self.highest_order = 0

    def up_to(self, order: int) -> Difference | None:
        """Try one long random word, as long as this order affords. It holds the short words within it."""
        last_letters = min(_ENDINGS, len(self._values)) if self._has_feedthrough else 1
        work = _BALL_WORK // last_letters if self._in_balls else _WORK
        affordable = work // (self._size * (order + 1) ** 2 * (order + 1 + self._size // 64))
        if affordable == 0 and self.highest_order:
            return None
        self._watch.begin(f"comparing Taylor series to order {order}")
        is_first, self.highest_order, count = self.highest_order == 0, order, len(self._values)
        length = 1 if count == 1 else max(count if is_first else 2, min(affordable, _MOST_SEGMENTS))
        letters = [int(letter) for _ in range(order + 1) for letter in self._rng.permutation(count)][:length]
        word = [(letter, int(self._rng.integers(1, 1000))) for letter in letters]
        # The output may depend on the input of the moment, so several letters get to be the last.
        starts = [([(letter, 1)], 0) for letter in range(count * is_first)]
        endings = dict.fromkeys(letters[::-1][:last_letters])
        # In balls, the second attempt has 4 times the precision; or 16 times, which any two floats need at most.
        for attempt in (0, 2 if is_first and self._size <= _PRECISE_SIZE else 1):
            with self._systems(attempt) as systems:
                for candidate, top in [*starts, *(([*word, (ending, 1)], order) for ending in endings)]:
                    if found := self._first_difference(systems, candidate, top):
                        return self._shortened(systems, candidate, *found)
        return None

    @contextmanager
    def _systems(self, attempt: int) -> Iterator[list[SystemAtPoint]]:
        first, second = self._networks
        points = PointSampler(first, self._rng, in_balls=self._in_balls)
        while True:
            with points.system(attempt, at_x0=True) as (point, system):
                try:
                    systems = [system, system_at(second, point)]
                    for each in systems:  # the jets of a check never need these, so the prime may not suit them
                        each.field.view(each.network.D)
                        each.field.view(each.network.e)
                except UnusablePrime:
                    continue
                yield systems
                return

    def _first_difference(self, systems: Sequence[SystemAtPoint], word: Word, order: int) -> tuple[int, int] | None:
        letters, durations = zip(*word, strict=True)
        first, second = (output_series(system, letters, durations, order, self._watch.tick) for system in systems)
        places = np.argwhere(systems[0].field.is_nonzero(first - second))
        return (int(places[0, 0]), int(places[0, 1])) if len(places) else None

    def _shortened(self, systems: Sequence[SystemAtPoint], word: Word, order: int, output: int) -> Difference:
        """Drop segments, and then their odd durations, for as long as the difference survives."""

        def adopt(candidate: Word) -> bool:
            nonlocal word, order, output
            if candidate and (found := self._first_difference(systems, candidate, order)):
                word, (order, output) = candidate, found
                return True
            return False

        piece = len(word) // 2
        while piece:
            start = 0
            while start < len(word):
                start += 0 if adopt(word[:start] + word[start + piece :]) else piece
            piece //= 2
        adopt([(letter, 1) for letter, _ in word])
        return Difference(tuple(self._values[letter] for letter, _ in word), tuple(d for _, d in word), order, output)


def _candidates(network: Network, rng: np.random.Generator) -> list[Value]:
    """The input values, or for free inputs zero and a few more that are easy to read."""
    if network.inputs is not None:
        return list(map(tuple, network.inputs.fractions()))
    width = network.input_count
    rows = [[0] * width, [16] * width, *rng.integers(-40, 41, (_RANDOM_VALUES, width)).tolist()]
    return list(dict.fromkeys(tuple(Fraction(entry, 16) for entry in row) for row in rows))
