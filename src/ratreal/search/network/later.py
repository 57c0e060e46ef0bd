"""The search for inputs that lead a relu network from x0 into regions where its ranks grow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.precision import working_precision
from ratreal.proofs.cell.ranks import CellRanks, best_ranks
from ratreal.proofs.network.input_values import Values
from ratreal.proofs.network.later.courses import MOST_COURSES, Itinerary
from ratreal.proofs.reading import Rejected
from ratreal.watch import Watch

# In steps of half the shortest time constant. Brief legs cross the nearest kinks, and long ones outlast a far start.
_DURATIONS = (0, 1, 2, 4, 8, 16, 16, 32, 32, 64, 128)
# In a deep cell the bound on the Jacobians, and so the shortest time constant, is far from the truth.
_DEEP_DURATIONS = (128, 256, 512)
_VALUES = 3
# Beyond so many states times neurons, each course of a deep cell takes about a second, and the later ones seldom help.
_LARGE_IF_DEEP, _FEW_COURSES = 128, 2


@dataclass
class LaterRanks:
    courses: tuple[Itinerary, ...] = ()
    ranks: CellRanks = field(default_factory=CellRanks)
    hankel: int = 0

    def of(self, question: str) -> int:
        return max(self.ranks.of(question), self.hankel * (question == "minimality"))


def follow_courses(
    network: Network,
    known: Mapping[str, int],
    found: LaterRanks,
    rng: np.random.Generator,
    watch: Watch,
    nested: Array | None = None,
) -> None:
    """Fills `found` with the courses that raise a rank above what is `known` of these questions."""
    from ratreal.proofs.network.later.flow import PRECISION
    from ratreal.proofs.network.later.ranks import Stops, applies_to

    if not applies_to(network):
        return
    watch.begin("later regions")
    has_choice = network.input_count > 0 and (network.inputs is None or len(network.inputs) > 1)
    is_costly = nested is not None and network.states * network.neurons > _LARGE_IF_DEEP
    for attempt in range((_FEW_COURSES if is_costly else MOST_COURSES) if has_choice else 1):
        values, kept = _values(network, attempt, rng), found.courses
        with working_precision(PRECISION), suppress(Rejected):
            stops = Stops(network, Itinerary(values, ()), nested)
            for duration in _DURATIONS + _DEEP_DURATIONS * (nested is not None):
                watch.tick()
                # The first courses hold one value each, which takes the state furthest.
                stops.follow((attempt if attempt < len(values) else int(rng.integers(len(values))), duration))
                ranks, hankel = best_ranks([found.ranks, stops.ranks]), max(found.hankel, stops.hankel)
                if any(LaterRanks((), ranks, hankel).of(each) > max(found.of(each), known[each]) for each in known):
                    found.courses, found.ranks, found.hankel = (*kept, stops.course), ranks, hankel
                if all(found.of(question) == network.states for question in known):
                    return


def _values(network: Network, attempt: int, rng: np.random.Generator) -> Values:
    if network.input_count == 0:
        return ((),)
    if network.inputs is not None:
        count = len(network.inputs)
        chosen = np.arange(count) if count <= _VALUES else rng.permutation(count)[:_VALUES]
        return tuple(map(tuple, network.inputs[chosen].fractions()))
    first, second = (
        tuple(Fraction(int(entry), 8) * 2**attempt for entry in draw)
        for draw in rng.integers(1, 64, (2, network.input_count)) * rng.choice([-1, 1], (2, network.input_count))
    )
    return tuple(dict.fromkeys([first, tuple(-entry for entry in first), second]))
