"""The order in which bounds on a study's rank are sought: the cheap ones, and those that assume least, first."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.placement import into_domain
from ratreal.proofs.ode.trials import SPREADS
from ratreal.proofs.study.fields import Directions, checked_directions
from ratreal.proofs.study.hooks import AtRest, CrossedRank
from ratreal.proofs.study.outline import Outlines
from ratreal.proofs.study.points import ResiduePoint, residue_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.scalings import StudyScaling, upper_bound
from ratreal.proofs.study.sides import Open
from ratreal.proofs.study.steady.forgetting import ForgetfulOutlines, Forgetting
from ratreal.proofs.study.trials import Footing, StudyTrial
from ratreal.search.study.fields import find_fields
from ratreal.search.study.generic import GenericBound, generic_bound
from ratreal.search.study.scalings import find_scalings
from ratreal.search.study.shifts import find_shifts
from ratreal.search.study.singular import SingularSeries
from ratreal.search.study.steady import find_rest
from ratreal.search.study.steady.cuts import CutBound, find_cut
from ratreal.search.study.sweeps import Cause, Sweeps
from ratreal.watch import Watch

# Estimated seconds for a sweep that follows one without gain: before the dearer bounds are tried, and at last.
_SHORT_SECONDS, _LONG_SECONDS = 0.05, 1.0
# Of the generic bound, in products of short series: some seconds if it may close a gap, and a tenth for advice alone.
_EFFORT_FOR_A_GAP, _EFFORT_FOR_ADVICE = 3e6, 5e4
# Bits for the sides of switches; and for ranks in balls, whose rows lose some with each order.
_SIDE_PRECISION, _BALL_PRECISION = 128, 1024
# Further real points, in search of better sides of the switches or of a place where the formulas are real.
_FURTHER_POINTS = 8


@dataclass(frozen=True)
class LowerBound:
    """From a `trial` or from `crossing`. Without a column of `moved` the rank is the same; `free` meets the kernel."""

    rank: int = 0
    assumes: tuple[str, ...] = ()
    experiments: tuple[str, ...] = ()
    moved: frozenset[str] | None = None
    free: tuple[str, ...] | None = None
    trial: StudyTrial | None = None
    crossing: Any = None


class StudySearch:
    """Its attributes are true at every moment, so that a time limit leaves what was found."""

    def __init__(self, posed: PosedStudy, rng: random.Random, watch: Watch) -> None:
        self.posed, self._rng, self._watch = posed, rng, watch
        self.unseen: tuple[str, ...] = ()
        self.scalings: list[StudyScaling] = []
        self.shifted: dict[str, Expression] = {}
        self.trades: list[StudyScaling] = []
        self.shifts: list[StudyScaling] = []
        self.fields: list[VectorField] = []
        self.directions = Directions()
        self.forgetting: Forgetting | None = None
        self.forgotten: frozenset[str] = frozenset()
        self.cut: CutBound | None = None
        self.most = len(posed.unknowns)
        self.generic: GenericBound | None = None
        self.attempts: list[Sweeps] = []
        self.crossed: CrossedRank | None = None
        self.remark = ""
        self._outlines: Outlines | None = None

    @property
    def rank(self) -> int:
        return max([self.crossed.rank if self.crossed else 0, *(attempt.rank for attempt in self.attempts)])

    @property
    def goal(self) -> int:
        return min(self.most, self.generic.rank) if self.generic else self.most

    @property
    def has_borders(self) -> bool:
        posed = self.posed
        return bool(posed.switches or posed.events or any(e.periods[1:] for e in posed.experiments.values()))

    def run(self) -> None:
        self._watch.begin("observability")
        series = SingularSeries(self._watch)
        for footing in self._footings():
            self.attempts.append(attempt := Sweeps(footing, self._watch))
            self._sweep(attempt, 0)
            if self._has_left_out("singular") and self._is_short(_SHORT_SECONDS):
                attempt.take_detours(self.goal, series)
            if attempt.rank >= self.goal:
                break
        self._bound_above()
        self._go_on(_SHORT_SECONDS)
        self._forget_starts()
        if self.rank < self.most and (cut := find_cut(self.posed, self.most, self._watch)):
            self.cut, self.most = cut, cut.most
        if not self.has_borders:
            self._go_on(_SHORT_SECONDS, is_thorough=True)
        if self.rank < len(self.posed.unknowns):
            self._watch.begin("the generic bound")
            effort = _EFFORT_FOR_A_GAP if self.rank < self.most else _EFFORT_FOR_ADVICE
            self.generic = generic_bound(self.posed, max(self.rank, self.most - 1), effort, self._rng, self._watch)
        self._shift()
        if self.rank < self.goal and self.has_borders:
            self._cross()
        self._go_on(_LONG_SECONDS, is_thorough=True)
        if self.rank < self.goal and not (self.attempts[1:] or self.has_borders):
            # A small prime is unlucky up to once in a thousand times.
            self.attempts.append(Sweeps(self._footing(), self._watch))
            self._sweep(self.attempts[-1], _SHORT_SECONDS)
        self._seek_fields()

    def _sweep(self, attempt: Sweeps, seconds: float, *, is_thorough: bool = False) -> None:
        def progress() -> None:
            self._watch.update(f"rank {self.rank} of at most {self.goal}, order {max(attempt.longest - 1, 0)}")

        self._watch.begin("observability")
        attempt.run(self.goal, seconds, progress, is_thorough=is_thorough)

    def _go_on(self, seconds: float, *, is_thorough: bool = False) -> None:
        """With each attempt that could beat the best rank, or match it and come before it."""
        for place, attempt in enumerate(self.attempts):
            earlier = max((each.rank for each in self.attempts[:place]), default=0)
            is_matched = attempt.reach == self.rank and self.crossed is not None and not self.crossed.assumes
            if attempt.reach >= self.rank and min(attempt.reach, self.goal) > earlier and not is_matched:
                self._sweep(attempt, seconds, is_thorough=is_thorough)

    def _bound_above(self) -> None:
        unknowns = self.posed.unknowns
        if self._outlines or self.rank == len(unknowns):
            return
        self._watch.begin("scalings")
        outlines = Outlines(self.posed, self._watch.tick)
        self.unseen = outlines.unseen
        self.most = len(unknowns) - len(self.unseen)
        if self.rank < self.most:
            self.scalings, self.shifted = self._scalings_of(outlines)
            self.most = upper_bound(unknowns, self.unseen, self.scalings)
        self._outlines = outlines

    def _movable(self, outlines: Outlines) -> set[str]:
        # A symmetry lies in every kernel. In balls, an entry of one may be missed.
        exact = (each.kernel()[0] for each in self.attempts if isinstance(each.footing.point, ResiduePoint))
        return set(self.posed.unknowns).difference(outlines.unseen).intersection(*exact)

    def _scalings_of(self, outlines: Outlines) -> tuple[list[StudyScaling], dict[str, Expression]]:
        return find_scalings(outlines.relations, self.posed.unknowns, self._movable(outlines), self._watch)

    def _shift(self) -> None:
        if (outlines := self._outlines) is None or self.rank >= self.goal:
            return
        self._watch.begin("shifts")
        unknowns = self.posed.unknowns
        found = find_shifts(outlines, unknowns, self._movable(outlines), self._rng, self._watch)
        shifts = [StudyScaling(shift, {}) for shift in found]
        if (most := upper_bound(unknowns, self.unseen, [*self.scalings, *self.trades, *shifts])) < self.most:
            self.shifts, self.most, self.cut = shifts, most, None

    def _seek_fields(self) -> None:
        if (outlines := self._outlines) is None or self.rank >= self.most:
            return
        self._watch.begin("vector fields")
        unknowns = self.posed.unknowns
        wanted = len(unknowns) - len(self.unseen) - self.rank
        fields = find_fields(self.posed, self._movable(outlines), wanted, self._watch)
        directions = checked_directions(self.posed, fields, self._watch.tick)
        if directions and self.rank <= (most := directions.upper_bound(unknowns, self.unseen)) < self.most:
            self.fields, self.directions, self.most, self.cut = fields, directions, most, None

    def _forget_starts(self) -> None:
        """For the steady states that were found, which are isolated. It assumes more, so it must lower the bound."""
        rests = [each.footing.rest for each in self.attempts if each.footing.rest]
        if not rests or self._outlines is None or self.rank == self.most:
            return
        self._watch.begin("scalings")
        posed, rest = self.posed, max(rests, key=lambda each: len(each.starts) + len(each.outputs))
        forgetting = Forgetting(tuple(rest.starts), tuple(rest.outputs))
        outlines = ForgetfulOutlines(self._outlines, posed, forgetting, self._watch.tick)
        if outlines.relations != self._outlines.relations:
            (scalings, shifted), trades = self._scalings_of(outlines), outlines.trades(posed.unknowns)
            if self.rank <= (most := upper_bound(posed.unknowns, outlines.unseen, [*scalings, *trades])) < self.most:
                self.forgotten = frozenset(outlines.unseen).difference(self.unseen)
                self.unseen, self.scalings, self.shifted, self.trades = outlines.unseen, scalings, shifted, trades
                self.most, self.forgetting, self._outlines = most, forgetting, outlines

    def _has_left_out(self, *causes: Cause) -> bool:
        return any(part.cause in causes for part in self.attempts[-1].left_out)

    def _footings(self) -> Iterator[Footing]:
        """Each next one only if the one before left out something that it may take in."""
        yield self._footing()
        needs_rest, may_assume = self._has_left_out("unrested"), False
        if not needs_rest and self._has_left_out("open") and self._is_short():
            yield self._footing(may_assume=(may_assume := True))
        needs_balls = self._has_left_out("functions")
        if needs_rest:
            self._watch.begin("steady states")
            for rest in find_rest(self.posed, self._rng, self._watch):
                yield self._footing(may_assume=True, rest=rest)
                if not self._is_short(_SHORT_SECONDS) or not self._has_left_out("unrested", "functions", "singular"):
                    break
            if self._has_left_out("open") and self._is_short():
                yield self._footing(may_assume=(may_assume := True))
        if needs_balls and self._is_short(_SHORT_SECONDS):
            yield self._footing(in_balls=True)
            if self._has_left_out("open") and self._is_short():
                yield self._footing(in_balls=True, may_assume=(may_assume := True))
        for draw in range(1, _FURTHER_POINTS + 1):
            is_doubtful = self._has_left_out("singular") and (draw == 1 or needs_balls)
            if not (is_doubtful or self.attempts[-1].has_chosen_sides) or not self._is_short(_SHORT_SECONDS):
                return
            yield self._footing(in_balls=needs_balls, may_assume=may_assume, spread=draw % SPREADS)

    def _is_short(self, seconds: float = 0) -> bool:
        self._bound_above()
        if seconds:
            self._go_on(seconds)
        return self.rank < self.goal

    def _footing(
        self, *, in_balls: bool = False, may_assume: bool = False, spread: int = 0, rest: AtRest | None = None
    ) -> Footing:
        point = residue_point(self._rng)
        trial = StudyTrial(
            key=point.key,
            precision=_BALL_PRECISION if in_balls else _SIDE_PRECISION,
            spread=spread,
            prime=None if in_balls or rest else point.prime,
            may_assume=may_assume,
            rest=rest and rest.evidence,
        )
        footing = Footing(self.posed, trial, rest)
        return self._made_real(footing) if in_balls else footing

    def _made_real(self, footing: Footing) -> Footing:
        """With its point moved to where the roots and logarithms are real, if that stays in the domain."""
        posed, point = self.posed, footing.real
        positive = posed.domain.positive | posed.domain.by_default
        for name, experiment in posed.experiments.items():
            try:
                program = footing.stretch(name, list(experiment.outputs)).program(experiment.outputs)
                moved: Any = into_domain(program, point, positive, self._rng, self._watch.tick)
            except (Open, RatrealError):
                continue
            point = point if moved.outside([*posed.unknowns, *posed.study.model.free_inputs]) else moved
        return Footing(posed, replace(footing.trial, moves=point.moves)) if point.moves else footing

    def _cross(self) -> None:
        from ratreal.search.study.crossing import find_crossed_rank  # most studies never load its integrator

        self._watch.begin("switches and doses")
        bounds = find_crossed_rank(self.posed, self.rank, self.goal, self._rng, self._watch)
        try:
            while True:
                found = next(bounds)
                self.crossed = found if found.rank >= self.rank else self.crossed
        except StopIteration as end:
            self.remark = end.value or ""

    def lower_bound(self) -> LowerBound:
        """The highest, and of those the one that assumes least."""
        found = [LowerBound()]
        for attempt in (each for each in self.attempts if each.rank == self.rank):
            trial, assumes = attempt.evidence()
            experiments = tuple(dict.fromkeys(jet.experiment for jet in trial.jets))
            found.append(LowerBound(attempt.rank, assumes, experiments, *attempt.kernel(), trial))
        if (crossed := self.crossed) is not None:
            kernel = crossed.moved, crossed.free
            found.append(
                LowerBound(crossed.rank, crossed.assumes, crossed.experiments, *kernel, None, crossed.evidence)
            )
        return max(found, key=lambda bound: (bound.rank, -len(bound.assumes), bound.moved is not None))
