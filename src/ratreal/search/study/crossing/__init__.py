"""Points, experiments and stretches from which validated integration shows a higher rank than first stretches do.

The search only chooses. Every bound that it yields is what the checker's own walk and elimination gave.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.expressions.expression import steps, symbols_in
from ratreal.proofs.ode.trials import random_key
from ratreal.proofs.study.crossing import PLAN, CrossingPlan, Leg, SightingTally
from ratreal.proofs.study.crossing.flow import Stuck
from ratreal.proofs.study.crossing.walk import reaching
from ratreal.proofs.study.hooks import AtRest, CrossedRank
from ratreal.proofs.study.outline import Outlines
from ratreal.proofs.study.posed import PosedStudy
from ratreal.search.study.crossing.slow import SlowPoints
from ratreal.search.study.crossing.stretched import stretched_rank
from ratreal.watch import Watch

# In operations on balls, of which five to fifteen million take a second: for all attempts, and for one series.
_MOST_WORK, _MOST_WORK_A_SERIES = 5 * 10**7, 10**7
# Steps of the rates × entries of a gradient. Beyond this, one short series would take more than that.
_LARGEST_EXPERIMENT = 200_000
# What a series costs beyond its arithmetic, for each term.
_OVERHEAD = 1000
# An attempt ends after so many experiments in a row that touch nothing new and add nothing.
_PATIENCE = 8


class _Attempt(NamedTuple):
    """At a slow point, or else one scattered over some octaves. An experiment gets so many series without a gain."""

    length: int
    series: int
    slowness: float = 0
    octaves: float = 0


# Short series at slow points settle most studies. Scattered points reach thresholds, and longer series see further.
_SHORT = 16
_ATTEMPTS = (
    _Attempt(_SHORT, 100, slowness=1),
    _Attempt(32, 100, slowness=2),
    *(_Attempt(_SHORT, 100, octaves=octaves) for octaves in (1, 2, 1, 3, 2, 6) * 2),
    _Attempt(24, 400, slowness=16),
    _Attempt(24, 400, octaves=1),
    _Attempt(64, 250, slowness=1),
)


class _WorkSpent(Exception):
    """The work for all attempts is used up."""


def find_crossed_rank(
    posed: PosedStudy, least: int, most: int, rng: random.Random, watch: Watch
) -> Generator[CrossedRank, None, str]:
    """Ever higher bounds above `least`. It returns a sentence on what it found but could not prove, if anything."""
    for found in crossed_ranks(posed, most, rng, watch):
        if found.rank > least:
            least = found.rank
            yield found
    stretched = 0
    with suppress(RatrealError):  # a guard divides by zero under some settings
        stretched = stretched_rank(posed, most, rng, watch) if least < most else 0
    if stretched <= least:
        return ""
    return (
        f"The rank is {'at least ' * (stretched < most)}{stretched} if the gaps between the switch times are stretched "
        "by almost any factor. That proves nothing for the given times."
    )


def crossed_ranks(
    posed: PosedStudy, most: int, rng: random.Random, watch: Watch, zeros: Collection[str] = ()
) -> Iterator[CrossedRank]:
    """Bounds from one attempt after another, until one is `most` or the work is used up. The `zeros` stay at 0."""
    size = len(steps(posed.rates.values()))
    touched: dict[str, frozenset[str]] = {}
    for name, relations in Outlines(posed, watch.tick).relations.items():
        own = frozenset(symbols_in(relation.formula for relation in relations)).intersection(posed.unknowns)
        touched |= {name: own} if 0 < size * len(own) <= _LARGEST_EXPERIMENT else {}
    if not touched:
        return
    search = _CrossingSearch(posed, touched, most, rng, watch)
    with suppress(_WorkSpent):
        for attempt in filter(search.may_help, _ATTEMPTS):
            for found in search.run(attempt, zeros):
                yield found
                if found.rank >= most:
                    return


class _CrossingSearch:
    """`touched` has the unknowns that can reach the outputs of each experiment that is to be tried."""

    def __init__(
        self, posed: PosedStudy, touched: Mapping[str, frozenset[str]], most: int, rng: random.Random, watch: Watch
    ) -> None:
        self._posed, self._touched, self._most, self._rng, self._watch = posed, touched, most, rng, watch
        self._points = SlowPoints(posed, rng)
        self._work = self._series_left = 0
        self._has_later_data = bool(posed.clock or any(each.periods[1:] for each in posed.experiments.values()))
        self._is_sided: bool | None = None

    def may_help(self, attempt: _Attempt) -> bool:
        """Long attempts need a border that can be reached, and scattered ones a border that the unknowns move."""
        if attempt.length > _SHORT and not self._has_later_data:
            return False
        return bool(attempt.slowness) or self._is_sided is not False

    def run(self, attempt: _Attempt, zeros: Collection[str]) -> Iterator[CrossedRank]:
        """A bound after each experiment that raises it."""
        posed = self._posed
        moves = self._points.slow(attempt.slowness) if attempt.slowness else self._points.scattered(attempt.octaves)
        plan = CrossingPlan(random_key(self._rng), moves | dict.fromkeys(zeros, 0.0), attempt.length)
        point = plan.point(posed)
        if point.outside([*posed.unknowns, *posed.study.model.free_inputs]):
            return
        rest = self._rest(plan)
        plan, tally = replace(plan, rest=rest and rest.evidence), SightingTally(posed, plan, rest)
        for name in self._promising(tally):
            legs = [Leg(name)]
            while legs and tally.rank < self._most:
                self._watch.update(f"rank {tally.rank} of at most {self._most}")
                with point.arithmetic():
                    leg, is_stuck = self._follow(tally, legs.pop(), attempt)
                if leg.sightings:
                    plan = replace(plan, legs=(*plan.legs, leg))
                    yield tally.result(PLAN.write(plan))
                legs += self._parts(name) if is_stuck and not leg.outputs else ()

    def _parts(self, name: str) -> list[Leg]:
        """Outputs that need fewer states or switches than all do, so that a bad one costs only its own rows."""
        posed, experiment, groups = self._posed, self._posed.experiments[name], defaultdict(list)
        moving = {*posed.states, *posed.switches}
        for output, formula in experiment.outputs.items():
            groups[frozenset(reaching(posed, experiment, [formula]) & moving)].append(output)
        whole = frozenset[str]().union(*groups)
        return [Leg(name, outputs=tuple(outputs)) for needed, outputs in groups.items() if needed != whole]

    def _rest(self, plan: CrossingPlan) -> AtRest | None:
        if not any(each.equilibration or each.steady_outputs for each in self._posed.experiments.values()):
            return None
        from ratreal.search.study.steady import rest_at

        return rest_at(self._posed, plan.point(self._posed), self._watch)

    def _promising(self, tally: SightingTally) -> Iterator[str]:
        """First those that touch the most unknowns which no earlier one did, then those unlike the earlier ones."""
        waiting, idle = dict(self._touched), 0
        seen: set[str] = set()
        tried: Counter[frozenset[str]] = Counter()
        while tally.rank < self._most and idle < _PATIENCE:
            scores = {
                name: (len(own - seen), -tried[own], len(own & tally.moved))
                for name, own in waiting.items()
                if own & tally.moved
            }
            if not scores:
                return
            name, rank = max(scores, key=scores.__getitem__), tally.rank
            yield name
            idle = 0 if tally.rank > rank or scores[name][0] else idle + 1
            seen |= waiting[name]
            tried[waiting.pop(name)] += 1

    def _follow(self, tally: SightingTally, leg: Leg, attempt: _Attempt) -> tuple[Leg, bool]:
        """The leg up to the last sighting that raised the rank, and whether the walk got stuck."""
        self._series_left = attempt.series
        try:
            for place, sighting in enumerate(tally.sightings(leg, lambda work: self._spend(work, attempt)), 1):
                self._has_later_data |= bool(sighting.borders)
                self._is_sided = self._is_sided or sighting.is_sided
                if tally.add(leg, sighting):
                    leg, self._series_left = replace(leg, sightings=place), attempt.series
                if tally.rank >= self._most or not self._touched[leg.experiment] & tally.moved:
                    break
        except Stuck:
            return leg, True
        return leg, False

    def _spend(self, work: int, attempt: _Attempt) -> None:
        self._watch.tick()
        self._series_left -= 1
        if self._series_left < 0 or work > _MOST_WORK_A_SERIES:
            raise Stuck("it takes too long")
        self._work += work + _OVERHEAD * attempt.length
        if self._work > _MOST_WORK:
            raise _WorkSpent
