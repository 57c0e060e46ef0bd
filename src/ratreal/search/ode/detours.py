"""Choosing the outputs and the series from which to take a rank, where the start has no Taylor series."""

import random
from collections.abc import Iterator
from contextlib import suppress

from ratreal.jets.ode.measures import unknown_rows
from ratreal.proofs.ode.exponents import RegularStart
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.singular_starts import MOST_ROUNDS, Detour, regular_start
from ratreal.proofs.ode.trials import Singular
from ratreal.search.ode.ranks import OdeRankSearch, Outcome
from ratreal.watch import Watch

# The work of an expansion grows about as the cube of its rounds, so each takes some three times the last.
_FIRST_ROUNDS, _GROWTH = 3, 1.45
# Series that have added nothing so many times in a row are given up.
_PATIENCE = 3


def detours(program: Program, watch: Watch) -> Iterator[tuple[Detour, RegularStart]]:
    """Cheapest first: the outputs that are regular, those that are at integer exponents, and ever longer series."""
    places = range(len(program.outputs))
    alone = {place: start for place in places if (start := regular_start(program, Detour((place,)), watch.tick))}
    regular = tuple(place for place, start in alone.items() if not start.program.exponents)
    for outputs in dict.fromkeys(filter(None, (regular, tuple(alone)))):
        if start := regular_start(program, Detour(outputs), watch.tick):
            yield Detour(outputs), start
    yield from longer_series(program, watch)


def longer_series(program: Program, watch: Watch) -> Iterator[tuple[Detour, RegularStart]]:
    places, rounds, has_series = range(len(program.outputs)), _FIRST_ROUNDS, False
    while rounds <= MOST_ROUNDS:
        watch.update(f"series from a singular start, {rounds} rounds")
        if start := regular_start(program, detour := Detour(tuple(places), rounds), watch.tick):
            has_series = True
            yield detour, start
        elif has_series or rounds > 2 * len(program.states):  # over budget, or a term would have come by now
            return
        rounds = round(rounds * _GROWTH + 0.5)


def better_ranks(
    program: Program, least: int, most: int, rng: random.Random, watch: Watch
) -> Iterator[tuple[Detour, RegularStart, Outcome]]:
    """Each has a higher rank than the one before, and the first a higher one than `least`."""
    idle = 0
    for detour, start in detours(program, watch):
        search = OdeRankSearch(start.program, unknown_rows, min(most, len(start.program.unknowns)), rng, watch)
        with suppress(Singular):
            search.run(wants_error_bound=False)
        idle += detour.rounds > len(program.states)
        if search.outcome.proved.value > least:
            least, idle = search.outcome.proved.value, 0
            yield detour, start, search.outcome
        if least >= most or idle >= _PATIENCE:
            return
