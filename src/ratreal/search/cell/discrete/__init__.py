"""The search for the ranks of a discrete cell: in towers of primes, and in balls where those fall short.

A rank that has stopped growing may grow again, so only the upper bound or a budget of work ends a search.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from ratreal.jets.cell.tower import fast_levels
from ratreal.models.cell import INPUT, Cell
from ratreal.proofs.cell.conditions import CONSTANT_ARGUMENT
from ratreal.proofs.cell.discrete import CellProgram, DiscreteChecker
from ratreal.proofs.cell.discrete.balls import ball_rank
from ratreal.proofs.cell.discrete.course import TowerCourse
from ratreal.proofs.cell.discrete.saturation import saturable_neurons
from ratreal.proofs.cell.discrete.settling import check_contraction
from ratreal.proofs.cell.discrete.trials import (
    INPUT_DENOMINATOR,
    MAX_BITS,
    BallTrial,
    DiscreteTrial,
    RealRun,
    StepCosts,
    TowerTrial,
    has_free_input,
    has_one_trajectory,
)
from ratreal.proofs.cell.ranks import CellRanks
from ratreal.proofs.reading import Rejected
from ratreal.search.cell.chains import random_chain
from ratreal.search.cell.discrete.findings import TrialFindings
from ratreal.search.cell.discrete.inputs import drawn_inputs, random_inputs, waking_inputs
from ratreal.search.cell.scouting import SCOUTED, is_scouted, most_promising, most_promising_past
from ratreal.watch import Watch

# Work, as `StepCosts` counts it: about half a second for what is unlikely to help, and a minute for a last resort.
_LITTLE_WORK, _MUCH_WORK = 2**34, 2**41
# The levels of each attempt. An LSTM's limit needs three. More help deep cells, and other primes help bad luck.
_LEVELS = (3, 4, 5)
# With kinks, each attempt sees other regions: inputs are scaled by up to 2 to these powers.
_SPREADS = (3, 6, 1, 10) * 4
# Random rows beyond the rank that is sought. Each divides the chance of a shortfall by the prime.
_SPARE_ROWS = 4
# Enough rows to see whether longer futures help, and to meet several regions or sequences of tokens.
_FEW_ROWS = 32
# Among n residues about n² / 10^6 pairs collide. In a diagonal cell each costs its limit a rank, so near misses repeat.
_NEAR_MISS, _LIMIT_ATTEMPTS = 3, 8
_BALL_ATTEMPTS = 5
# So many of the states that look best in floats are tried, and they are drawn with this spread.
_BEST_SCOUTED, _SCOUTED_SPREAD = 3, 5

Progress = Iterator[None]


def find_ranks(
    cell: Cell, wanted: Mapping[str, int], rng: np.random.Generator, watch: Watch
) -> Iterator[tuple[tuple[DiscreteTrial, ...], CellRanks]]:
    search = DiscreteSearch(cell, rng)
    goals = dict(wanted)
    if goals.get("minimality") == cell.states and search.checker.whole.is_analytic and has_free_input(cell):
        goals = {"observability": cell.states, "accessibility": cell.states, **goals}
    # A rank at x0 is a generic one too, and two full ranks make the pairing needless.
    for question in ("observability_at_x0", "observability", "accessibility", "minimality"):
        if question in goals:
            watch.update(question.replace("_", " "))
            for _ in search.pursue(question, goals[question]):
                yield search.findings.report()
                watch.tick()
    yield search.findings.report()


class DiscreteSearch:
    """Its generators yield whenever `findings` may have changed."""

    def __init__(self, cell: Cell, rng: np.random.Generator) -> None:
        self.cell, self.rng, self.costs = cell, rng, StepCosts(cell)
        self.checker = DiscreteChecker(cell, fast_levels(cell))
        self.findings = TrialFindings(self.checker)
        # The first attempts at all questions share their primes, and so the weights' residues.
        self._first_chain = random_chain(self.checker.whole.cell, _LEVELS[0], rng)
        self._question, self._goal, self._spent = "", 0, 0
        self._refusal: str | None = None
        self._is_saturated = False

    @property
    def _rank(self) -> int:
        return self.findings.ranks.of(self._question)

    @property
    def _is_open(self) -> bool:
        return self._rank < self._goal

    @property
    def _program(self) -> CellProgram:
        return self.checker.dynamics if self._question == "accessibility" else self.checker.whole

    @property
    def _has_past(self) -> bool:
        return self._question in ("accessibility", "minimality")

    def pursue(self, question: str, goal: int) -> Progress:
        self._question, self._goal, self._spent, self._refusal = question, goal, 0, None
        if not self._is_open:
            return
        if self._has_past and not has_free_input(self.cell):
            self.findings.obstacles[question] = (
                "Without a free input only countably many states are reached, and no rank bounds their dimension."
            )
            return
        self._refusal = self._program.obstacle
        if self._refusal is None:
            yield from self._in_towers()
            if self._is_open and self._refusal == CONSTANT_ARGUMENT and question != "observability":
                yield from self._after_saturation()
        if self._is_open:
            yield from self._in_balls()
        if question == "observability_at_x0" and self._program.has_kinks:
            yield from self._on_kinks()
        elif self._is_open and self._program.has_kinks and is_scouted(self.cell):
            yield from self._after_scouted_pasts() if self._has_past else self._at_scouted_states()

    def _key(self) -> str:
        return self.rng.bytes(8).hex()

    def _trial(self, attempt: int) -> TowerTrial:
        levels = _LEVELS[min(attempt, len(_LEVELS) - 1)]
        chain = random_chain(self._program.cell, levels, self.rng) if attempt else self._first_chain
        point = RealRun(spread=_SPREADS[attempt % len(_SPREADS)] if self._program.has_kinks else 0)
        is_generic = self._question == "observability"
        return TowerTrial(chain, self._key(), is_generic, point=point, is_saturated=self._is_saturated)

    def _offer(self, course: TowerCourse) -> None:
        self.findings.offer(course.trial, course.row_rank, course.column_rank, course.paired_rank)

    def _in_towers(self) -> Progress:
        has_settled = False
        if self._has_past:
            for _ in self._by_limits():
                has_settled = True
                yield
        for attempt in range(len(_SPREADS) if self._program.has_kinks else len(_LEVELS)):
            # One more attempt than the first is always worth its price, unless that was a long walk.
            is_dear = self._spent > (_MUCH_WORK // 8 if attempt == 1 else _LITTLE_WORK)
            if not self._is_open or (attempt and is_dear):
                return
            trial = self._trial(attempt)
            try:
                if self._has_past:
                    yield from self._walk(trial, attempt, _LITTLE_WORK if has_settled else self.costs.limit // 2)
                else:
                    yield from self._add_futures(self.checker.course(self._program, trial))
                self._refusal = None if self._rank else self._refusal
            except Rejected as error:
                self._refusal = str(error)

    def _after_saturation(self) -> Progress:
        try:
            saturable_neurons(self._program.paths)
        except Rejected:
            return
        self._is_saturated, self._spent = True, 0
        yield from self._in_towers()
        self._is_saturated = False
        if self._refusal is not None:
            self._refusal = f"{CONSTANT_ARGUMENT}, and {self._refusal}".removesuffix(f", and {CONSTANT_ARGUMENT}")

    def _by_limits(self) -> Progress:
        try:
            check_contraction(self._program.paths)
        except Rejected:
            return
        # Arguments answer to the present input, or as in x+ = a x + W tanh(x) + u to the one before, layer by layer.
        delays, successes = [2] if self._is_saturated else [1, 2, 4], 0
        for attempt in range(_LIMIT_ATTEMPTS):
            if not self._is_open or (successes >= 2 and self._goal - self._rank > _NEAR_MISS):
                return
            try:
                course = self.checker.course(self._program, self._trial(attempt and attempt - 1 + successes))
                course.settle(delays[0])
                successes += 1
                if self._question == "minimality":
                    yield from self._add_futures(course)
                else:
                    self._offer(course)
                    yield
            except Rejected:
                delays = delays if successes else [*delays[1:], delays[0]]

    def _walk(self, trial: TowerTrial, attempt: int, most_work: int) -> Progress:
        """Along one trajectory, for as long as the rank grows and then for about as long again."""
        cell, program = self.cell, self._program
        least = math.ceil(self._goal / cell.input_count)

        def lasting(steps: int) -> TowerTrial:
            # At each step a ball's radius grows by about the root of the size.
            bits = min(MAX_BITS, 64 + steps * cell.states.bit_length() // 2 << attempt % 3)
            point = RealRun(bits, trial.point.spread, (0,)) if program.has_kinks else trial.point
            return replace(trial, past=steps, point=point)

        if self.costs.of(lasting(least)) > most_work:
            most_work = _LITTLE_WORK
            self.findings.obstacles[self._question] = "A trajectory long enough for a higher rank would take too long."
        lengths = range(1, 2 * cell.states + 9)
        longest = bisect_right(lengths, most_work, key=lambda steps: self.costs.of(lasting(steps)))
        if program.has_kinks and longest:
            longest = min(longest, 2 * least + 8 << attempt)
            inputs = waking_inputs(program.cell, longest, trial.key, trial.point.spread, self.rng)
            trial = replace(trial, point=replace(lasting(longest).point, inputs=inputs))
        course, best, grown = self.checker.course(program, trial), 0, 0
        for steps in range(1, longest + 1):
            course.advance()
            work = self.costs.of(course.trial)
            # An elimination costs about as much as a step, so it waits for enough columns to succeed.
            if len(course.columns) >= self._goal or steps == longest or work < _LITTLE_WORK // 16:
                if course.column_rank > best:
                    best, grown = course.column_rank, steps
                    self._offer(course)
                    yield
                # The pairing needs every direction that can be reached, whose number is known by now.
                if (
                    best >= max(self._goal, self.findings.ranks.accessibility)
                    and steps >= grown + attempt * self._pairs
                ):
                    break
            if work > _LITTLE_WORK // 4 and steps > 2 * max(grown, least):
                break
        self._spent += self.costs.of(course.trial)
        if self._pairs and course.trial.past:
            yield from self._add_futures(course)

    @property
    def _pairs(self) -> bool:
        return self._question == "minimality"

    def _first_outputs(self) -> int:
        """The fewest outputs of a future that could give the rank."""
        cell = self.cell
        rows = math.ceil(self._goal / max(cell.output_count, 1))
        if has_one_trajectory(cell):
            return rows + 1
        # An output that reads the state alone is the same in every future, at the first step.
        first = 1 if INPUT in cell.needed_for(cell.output) else 2
        return first if cell.inputs is None else first + math.ceil(math.log(2 * rows, len(cell.inputs)))

    def _add_futures(self, course: TowerCourse) -> Progress:
        """Batches of them, longer whenever most of one was in vain."""
        outputs, count, rank = self._first_outputs(), self._goal + _SPARE_ROWS, 0
        least = _FEW_ROWS if self._program.has_kinks or self.cell.inputs is not None else 0
        allowed, start = self.costs.limit, self.costs.of(course.trial)
        while self._is_open:
            count = max(count, least)
            work = self.costs.of(replace(course.trial, futures=(*course.trial.futures, (outputs, count))))
            if work > allowed:
                if not course.trial.futures:
                    self.findings.obstacles[self._question] = "Trajectories long enough would take too long."
                return
            self._spent += work - max(start, self.costs.of(course.trial))
            course.add_futures(outputs, count)
            self._offer(course)
            yield
            gain = (course.paired_rank if self._pairs else course.row_rank) - rank
            rank += gain
            if gain or len(course.trial.futures) == 1:
                allowed = min(self.costs.limit, start + 4 * (work - start) + _LITTLE_WORK)
            is_fruitful, count = 2 * gain >= count, self._goal - rank + _SPARE_ROWS
            if not is_fruitful:
                if outputs > 2 * self.cell.states or rank == course.column_rank > 0:
                    return
                outputs, count = 2 * outputs, count if outputs < 4 else min(count, _FEW_ROWS)

    def _on_kinks(self) -> Progress:
        """A slope in doubt blurs every row that it is mixed with, so the first few outputs may show more than all."""
        for outputs, spread in product((1, 2, 3), _SPREADS[:2]):
            futures = ((outputs, 4 * (self._goal + _SPARE_ROWS)),)
            trial = BallTrial(self._goal, self._key(), futures=futures, point=RealRun(128, spread))
            if not self._is_open or self.costs.of(trial) > _LITTLE_WORK // 8:
                return
            with suppress(Rejected):
                rank = ball_rank(self._program.cell, trial)
                self.findings.offer(trial, rank, rank, rank)
                yield

    def _at_scouted_states(self) -> Progress:
        cell, point, keys = self._program.cell, RealRun(128, _SCOUTED_SPREAD), [self._key() for _ in range(SCOUTED)]
        states = np.concatenate([point.drawn(key, "start", 1, cell.states) for key in keys])
        for index in most_promising(cell, states, self.rng)[:_BEST_SCOUTED]:
            futures = ((cell.states + 1, _FEW_ROWS),)
            yield from self._if_cheap(BallTrial(self._goal, keys[index], True, futures=futures, point=point))

    def _after_scouted_pasts(self) -> Progress:
        cell, point, steps = self._program.cell, RealRun(256, _SCOUTED_SPREAD), self.cell.states + 2
        futures = ((cell.states + 1, _FEW_ROWS),) if self._pairs else ()
        for attempt in range(_BEST_SCOUTED):
            if not self._is_open or (attempt and self._rank + 1 < self._goal):
                return
            keys = [self._key() for _ in range(SCOUTED)]
            starts = [
                point.drawn(key, "start", 1, cell.states)[0] if cell.x0 is None else cell.x0.floats() for key in keys
            ]
            inputs = drawn_inputs(self.rng, point.spread, steps * SCOUTED, cell.input_count).reshape(steps, SCOUTED, -1)
            index, past = most_promising_past(
                cell, np.array(starts), inputs / INPUT_DENOMINATOR, self.rng, is_paired=self._pairs
            )
            chosen = replace(point, inputs=tuple(inputs[:past, index].ravel().tolist()))
            yield from self._if_cheap(BallTrial(self._goal, keys[index], False, past, futures, chosen))

    def _if_cheap(self, trial: BallTrial) -> Progress:
        if self._is_open and self.costs.of(trial) <= _LITTLE_WORK:
            with suppress(Rejected):
                rank = ball_rank(self._program.cell, trial)
                self.findings.offer(trial, rank, rank, rank)
                yield

    def _in_balls(self) -> Progress:
        """At a higher precision and over more steps with each attempt."""
        cell, program, goal = self.cell, self._program, self._goal
        allowed = _LITTLE_WORK if self._refusal is None else _MUCH_WORK
        is_affordable = True
        for attempt in range(_BALL_ATTEMPTS):
            extra = min(4**attempt, 2 * cell.states)
            past = (math.ceil(goal / cell.input_count) + extra) if self._has_past else 0
            count = (4 if program.has_kinks or cell.inputs is not None else 1) * (goal + _SPARE_ROWS)
            futures = ((self._first_outputs() + extra, count),) if self._question != "accessibility" else ()
            # The columns of a contracting cell shrink, and the radii grow, by a few bits at each step.
            bits = min(MAX_BITS, 64 + 4 * goal << attempt)
            spread = _SPREADS[attempt] if program.has_kinks else 0
            trial = BallTrial(
                goal, self._key(), self._question == "observability", past, futures, RealRun(bits, spread)
            )
            allowed -= self.costs.of(trial)
            if allowed < 0:
                is_affordable = attempt > 0
                break
            if past and program.has_kinks:
                inputs = waking_inputs(program.cell, past, trial.key, spread, self.rng)
            else:
                inputs = random_inputs(cell, past, spread, self.rng)
            trial, before = replace(trial, point=RealRun(bits, spread, inputs)), self._rank
            try:
                rank = ball_rank(program.cell, trial)
            except Rejected:
                continue
            self.findings.offer(trial, rank, rank, rank)
            yield
            if not self._is_open:
                return
            if attempt and rank <= before:
                allowed = min(allowed, _LITTLE_WORK)
        if self._refusal is not None:
            balls = "found no higher rank" if is_affordable else "would take too long at this size"
            self.findings.obstacles[self._question] = (
                f"Residues prove no more: {self._refusal}. Ball arithmetic {balls}."
            )
