"""Finding jets that prove the ranks of a cell in continuous time: modulo a tower where it applies, or else in balls."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ratreal.models.cell import Cell
from ratreal.proofs.cell.conditions import has_kink, is_transcendental
from ratreal.proofs.cell.continuous import MOST_SECONDS, FlowRanks, is_piecewise, paired_ranks, ranks_shown
from ratreal.proofs.cell.continuous.balls import drawn_settings
from ratreal.proofs.cell.continuous.leads import STEPS, Lead
from ratreal.proofs.cell.continuous.modular import ConstantArgument, CoveredCell
from ratreal.proofs.cell.continuous.trials import FlowTrial, seconds_of, widest_blend
from ratreal.proofs.cell.continuous.vectors import columns_of, rows_of
from ratreal.proofs.cell.ranks import CellRanks, best_ranks
from ratreal.proofs.cell.regions.program import TwoSidedProgram
from ratreal.proofs.network.trials import MAX_PRECISION, Batch
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.chains import random_chain
from ratreal.search.cell.continuous.climbing import Climb
from ratreal.search.cell.continuous.sources import BallSource, FlowSource, JetAllowance, TowerSource
from ratreal.search.cell.scouting import SCOUTED, is_scouted, most_promising
from ratreal.watch import Watch

FoundJets = Iterator[tuple[tuple[FlowTrial, ...], CellRanks]]

# A short rank is tried on a second chain. One that divides a denominator, or makes a divisor 0, is drawn again.
_CHAINS, _DRAWS_OF_CHAINS = 2, 8
# For all jets in balls, by `seconds_of`.
_BALL_SECONDS = 120
# The search through linear regions has been there before, and pools more of them.
_BALL_SECONDS_IF_AFFINE = 2
# A rank that stays short up to this many bits is taken for short. They resolve the slope of tanh at 700.
_ENOUGH_BITS = 2048
# Each lead may enter another region. Together they get about so many seconds.
_LEAD_SPREADS, _LEAD_SECONDS = (0, 3, 3, 6), 10
# So many of the states that look best in floats share these seconds.
_BEST_SCOUTED, _SCOUTING_SECONDS = 3, 1


def find_ranks(cell: Cell, wanted: Mapping[str, int], rng: np.random.Generator, watch: Watch) -> FoundJets:
    """Yields all the trials so far, with their ranks, whenever one has grown, and at the end with the obstacles."""
    return _JetSearch(cell, wanted, rng, watch).run()


def _is_piecewise_affine(cell: Cell) -> bool:
    try:
        return TwoSidedProgram.of(cell).is_piecewise_linear
    except Rejected:
        return False


def _depth(cell: Cell) -> int:
    """The most activations on one path."""
    depths: list[int] = []
    for step in cell.steps:
        depths.append(
            max((depths[operand] for operand in step.operands), default=0) + is_transcendental(step.activation)
        )
    return max(depths)


class _JetSearch:
    """Its methods take `is_generic`: a drawn state, or else x0. `_doubts` says why the tower left a point open."""

    def __init__(self, cell: Cell, wanted: Mapping[str, int], rng: np.random.Generator, watch: Watch) -> None:
        self._cell, self._wanted, self._rng, self._watch = cell, wanted, rng, watch
        self._trials: dict[FlowTrial, CellRanks] = {}
        self._best = CellRanks()
        self._is_affine = _is_piecewise_affine(cell)
        self._modular = JetAllowance(MOST_SECONDS - _BALL_SECONDS - 1)
        self._balls = JetAllowance(_BALL_SECONDS_IF_AFFINE if self._is_affine else _BALL_SECONDS)
        self._doubts: dict[bool, str] = {}
        self._obstacles: dict[str, str] = {}
        self._is_on_kink = False

    def run(self) -> FoundJets:
        points = (True,) if self._cell.x0 is None else (False, True)
        try:
            covered = CoveredCell(self._cell)
        except Rejected as refusal:
            self._doubts = dict.fromkeys(points, str(refusal))
        else:
            for is_generic in points:
                yield from self._in_towers(covered, is_generic)
        for is_generic in self._doubts:
            yield from self._in_balls(is_generic)
        if self._is_on_kink:
            yield from self._after_leads()
        if self._open(is_generic=True) and any(map(has_kink, self._cell.activations)) and is_scouted(self._cell):
            yield from self._at_scouted_states()
        obstacles = {question: text for question, text in self._obstacles.items() if self._is_short(question)}
        yield tuple(self._trials), replace(self._best, obstacles={} if self._is_affine else obstacles)

    def _is_short(self, question: str) -> bool:
        return self._best.of(question) < self._wanted.get(question, 0)

    def _open(self, is_generic: bool) -> list[str]:
        """The questions that are left for this point."""
        at_x0 = ("observability_at_x0", "accessibility", "minimality")
        questions = at_x0 if not is_generic else ("observability", *(at_x0[1:] if self._cell.x0 is None else ()))
        return list(filter(self._is_short, questions))

    def _targets(self, is_generic: bool) -> tuple[int, int]:
        """For the rows and the columns. A pairing may need more of each than its own rank."""
        questions = self._open(is_generic)
        rows, columns = (
            self._wanted.get(question, self._cell.states) if question in questions or "minimality" in questions else 0
            for question in ("observability" if is_generic else "observability_at_x0", "accessibility")
        )
        return rows, min(columns, 1) if widest_blend(self._cell) == 1 else columns

    def _key(self) -> str:
        return self._rng.bytes(6).hex()

    def _in_towers(self, covered: CoveredCell, is_generic: bool) -> FoundJets:
        """Each activation on a path needs a level of its own, or its argument no longer varies between jets."""
        is_kicked, levels, finished, refusals = bool(covered.kicks.size), _depth(covered.cell) + 1, 0, 0
        for _ in range(_DRAWS_OF_CHAINS):
            if not self._open(is_generic) or _CHAINS in (finished, refusals):
                return
            self._watch.begin("jets modulo primes")
            chain = random_chain(covered.cell, levels, self._rng)
            trial = FlowTrial(self._key() if is_generic else None, chain)
            source = TowerSource(self._cell, trial, self._key(), self._modular, covered, is_kicked=is_kicked)
            try:
                yield from self._tried(source, *self._targets(is_generic))
            except Rejected as refusal:
                self._doubts[is_generic] = str(refusal)
                refusals += isinstance(refusal, ConstantArgument)
                if is_kicked and refusals == _CHAINS:  # a kick hides that an argument is exactly 0
                    is_kicked, refusals = False, 0
                continue
            finished = _CHAINS if source.is_exhausted else finished + 1
            self._doubts.pop(is_generic, None)
            if source.has_dropped or len(chain.primes) < levels:
                self._doubts[is_generic] = "the tower of primes gave only part of the rank"

    def _in_balls(self, is_generic: bool) -> FoundJets:
        """Elimination loses some bits for each state. Each precision gets another drawn state."""
        cell, precision, is_regular = self._cell, min(128 + 8 * self._cell.states, MAX_PRECISION), False
        while self._open(is_generic):
            targets, before = self._targets(is_generic), self._best
            rows, columns = (self._in_reach(target, precision) for target in targets)
            trial = FlowTrial(self._key() if is_generic else None, precision=precision)
            source = BallSource(cell, trial, self._key(), self._balls)
            self._watch.begin("jets in ball arithmetic")
            yield from self._tried(source, rows, columns)
            is_regular |= source.has_kept
            self._is_on_kink |= source.has_dropped and not is_generic
            is_too_large = source.is_exhausted or (rows, columns) != targets
            if is_too_large or precision >= (_ENOUGH_BITS if self._best == before else MAX_PRECISION):
                if obstacle := self._obstacle(is_generic, is_too_large=is_too_large, is_regular=is_regular):
                    self._obstacles |= dict.fromkeys(self._open(is_generic), obstacle)
                return
            precision = min(4 * precision, MAX_PRECISION)

    def _after_leads(self) -> FoundJets:
        """The end of a lead is known to within its step, and the precision resolves that step's third power."""
        precision = min(4 * (48 + 4 * self._cell.states), MAX_PRECISION)
        self._balls.seconds = min(self._balls.seconds, _LEAD_SECONDS)
        for spread in _LEAD_SPREADS:
            self._balls.seconds -= seconds_of(self._cell, Batch("", 4 * STEPS, 0, 1), precision)
            if not self._open(is_generic=False) or self._balls.seconds < 0:
                return
            trial = FlowTrial(None, precision=precision, lead=Lead(self._key(), spread, halvings=precision // 4))
            source = BallSource(self._cell, trial, self._key(), self._balls)
            with suppress(Rejected):
                targets = (self._in_reach(target, precision) for target in self._targets(is_generic=False))
                yield from self._tried(source, *targets)

    def _at_scouted_states(self) -> FoundJets:
        cell, keys = self._cell, [self._key() for _ in range(SCOUTED)]
        states = np.concatenate([drawn_settings(cell, key, "state", 1, cell.states) for key in keys])
        allowance = JetAllowance(_SCOUTING_SECONDS)
        for index in most_promising(cell, states, self._rng, with_columns=cell.x0 is None)[:_BEST_SCOUTED]:
            if self._open(is_generic=True):
                trial = FlowTrial(keys[index], precision=128 + 8 * cell.states)
                yield from self._tried(BallSource(cell, trial, self._key(), allowance), *self._targets(is_generic=True))

    def _obstacle(self, is_generic: bool, *, is_too_large: bool, is_regular: bool) -> str | None:
        if is_too_large:
            cause = self._doubts[is_generic]
            return f"The cell is too large to go on in ball arithmetic, and residues prove no more: {cause}."
        if not is_regular:
            where = "at each state tried" if is_generic else "at x0"
            return f"The cell is undefined or on a kink {where}, so it has no Taylor series there."
        if is_piecewise(self._cell):
            return "The rank falls short in the regions tried, but others may make up for it."
        return None

    def _in_reach(self, target: int, precision: int) -> int:
        """The target, or 0 if even the cheapest jets that could meet it would take too long."""
        cheapest = Batch("", 1, target - 1, 1) if widest_blend(self._cell) == 1 else Batch("", target, 1, 1)
        return target if target and seconds_of(self._cell, cheapest, precision) < self._balls.seconds else 0

    def _tried(self, source: FlowSource, row_target: int, column_target: int) -> FoundJets:
        """Until a side is done, the pairing has only Sylvester's bound, which costs nothing."""
        rows, columns = (
            Climb(source, rows_of, row_target, self._watch),
            Climb(source, columns_of, column_target, self._watch),
        )

        def noted(ranks: FlowRanks) -> FoundJets:
            trial = replace(source.trial, rows=tuple(rows.batches), columns=tuple(columns.batches))
            if self._keeps(trial, ranks_shown(self._cell, trial, ranks)):
                yield tuple(self._trials), self._best

        for climb in (columns, rows):
            for _ in climb.run():
                found = rows.span.rank, columns.span.rank
                yield from noted(FlowRanks(*found, max(0, sum(found) - self._cell.states)))
        if min(rows.span.rank, columns.span.rank) > 0 and not (rows.span.is_full or columns.span.is_full):
            yield from noted(paired_ranks(rows.span.basis(), columns.span.basis(), source.rank_of_product))

    def _keeps(self, trial: FlowTrial, ranks: CellRanks) -> bool:
        """Whether it improves on those so far, of which it replaces each that is then best at no question."""
        if (best := best_ranks([self._best, ranks])) == self._best:
            return False
        self._best, self._trials[trial] = best, ranks
        for earlier in list(self._trials):
            if best_ranks([shown for other, shown in self._trials.items() if other is not earlier]) == best:
                del self._trials[earlier]
        return True
