"""Searching for an exact derivation of what is unique: the samples' elimination again, with symbols for the data."""

import math
import random
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from typing import Any

from ratreal.proofs.ode.solutions import Step
from ratreal.proofs.ode.uniqueness import ExactDerivation
from ratreal.search.ode.solutions.rounds import ExactPivot, OutOfWork, Round
from ratreal.search.ode.solutions.switches import Uncovered
from ratreal.symbolic.elimination.states import waiting_cost

# Of the determined constants, the shortest so many are eliminated from.
_MOST_CONSTANTS = 40
# At a known start, so many Lie derivatives of each order are followed, until they pass so many terms.
_BREADTH_AT_START, _LONGEST_AT_START = 4, 60
# With something new in hand, a fresh round is cheaper than a relation that costs more than this.
_WORTH_FINISHING = 60


class Prover:
    """`derivations` replay to what `derivation` knows. `chain` is the last round's: states first, then constants."""

    def __init__(self, derivation: ExactDerivation, uncovered: Sequence[Uncovered]) -> None:
        self.derivation, self._rational = derivation, derivation.rational
        self.derivations: list[list[Step]] = []
        self.chain: list[ExactPivot] = []
        self._moving = {derivation.places[name] for name in self._rational.moving}
        self._signals = list(range(len(self._rational.outputs)))
        self._begun: set[int] = set()
        self._already_split: set[tuple[Any, ...]] = set()
        self._rng, self._spread = random.Random(0), 0
        self._round = Round(derivation, math.inf)
        for own in uncovered:
            function: int | None = own.output
            for depth, part in enumerate(own.parts):
                is_taken = self._round.take("switch", function, min(depth, 1), part) is not None
                function = len(derivation.determined) - 1 if is_taken else None
            self._signals += () if function is None else [function]
        self._keep_steps()

    def prove(self, names: Collection[str], keys: Collection[str], limit: int, work: int, shuffles: int) -> None:
        """Goes on until these variables and functions are known, or until `work` terms bring no variable."""
        derivation, shuffle, left = self.derivation, 0, float(work)
        derivation.limit = limit
        while left > 0 and shuffle < shuffles and (not all(map(derivation.is_known, names)) or self._open(keys)):
            before = self._progress()
            self._round, self._rng, self._spread = Round(derivation, left), random.Random(shuffle), min(shuffle, 1)
            with suppress(OutOfWork):
                self._search(keys)
            self._keep_steps()
            left = work if len(derivation.known) > before[0] else self._round.work
            shuffle = 0 if self._progress() != before else shuffle + 1 if self._round.too_large else shuffles

    def _progress(self) -> tuple[int, int]:
        return len(self.derivation.known), len(self.derivation.determined)

    def _keep_steps(self) -> None:
        if steps := self._round.needed_steps():
            self.derivations.append(steps)

    def _open(self, keys: Iterable[str]) -> list[str]:
        is_known, rational = self.derivation.is_known, self._rational
        unknown = (key for key in keys if not is_known(rational.stand_ins[key]))
        return [key for key in unknown if not all(map(is_known, rational.functions[key].support))]

    def _has_unknowns(self, function: int) -> bool:
        derivation = self.derivation
        return any(derivation.places[name] not in derivation.known for name in derivation.determined[function].support)

    def _search(self, keys: Collection[str]) -> None:
        self.chain = []
        if self._rational.program.initial:
            self._evaluate_at_start()
        before = self._progress()
        constants = self._eliminate_constants()
        if self._progress() != before:
            return
        self._solve_functions(keys, constants)
        states = self._eliminate_states()
        if self._progress() == before:
            self.chain = states + constants
            self._substitute_back(self.chain, len(states))
            self._solve_functions(keys, self.chain)

    def _solve_functions(self, keys: Collection[str], chain: list[ExactPivot]) -> None:
        for key in self._open(keys):
            self._solve(self._round.reduced(self._round.take("define", key), chain))

    def _evaluate_at_start(self) -> None:
        determined = self.derivation.determined
        for signal in [own for own in self._signals if own not in self._begun]:
            self._begun.add(signal)
            front = self._coefficients(signal, 0) if self._rational.has_inputs(determined[signal]) else [signal]
            for _ in range(len(self._rational.program.variables) + 1):
                short = (own for own in front if determined[own].size <= _LONGEST_AT_START)
                front = sorted(short, key=lambda own: determined[own].size)[:_BREADTH_AT_START]
                for function in front:
                    self._round.take("begin", function)
                front = [part for function in front for part in self._coefficients(function, 1)]

    def _coefficients(self, function: int, order: int) -> list[int]:
        first = len(self.derivation.determined)
        for part in range(len(self._rational.program.inputs) + 1):
            if self._round.take("switch", function, order, part) is None:
                break
        return list(range(first, len(self.derivation.determined)))

    def _solve(self, step: int | None) -> bool:
        if step is None or list((unknown := self._round.unknown_in(step)).values()) != [1]:
            return False
        rate = len(self.derivation.determined)
        if self._round.take("solve", step) is None:
            return False
        if min(unknown) in self._moving:
            self._signals.append(rate)
            if self._rational.program.initial:
                self._round.take("begin", rate + 1)
        return True

    def _substitute_back(self, chain: list[ExactPivot], count: int) -> None:
        """Into the first `count` pivots."""
        known = self.derivation.known
        for index in reversed(range(count)):
            if chain[index].place not in known:
                later = [pivot for pivot in chain[index + 1 :] if pivot.place not in known]
                self._solve(self._round.reduced(chain[index].step, later))

    def _noise(self) -> float:
        return math.pow(2, self._rng.uniform(-self._spread, self._spread))

    def _cost(self, step: int, degrees: dict[int, int]) -> float:
        return waiting_cost(len(self._round.relations[step]), degrees.values()) * self._noise()

    def _eliminate_constants(self) -> list[ExactPivot]:
        derivation, current, before = self.derivation, self._round, self._progress()
        useful = {
            function: place
            for place, function in enumerate(derivation.determined)
            if self._rational.is_constant(function) and self._has_unknowns(place)
        }
        shortest = sorted(useful, key=lambda own: (own.size, own.degree))[:_MOST_CONSTANTS]
        pending = [step for own in shortest if (step := current.take("observe", useful[own])) is not None]
        while sum(map(self._solve, pending)):
            pass
        chain: list[ExactPivot] = []
        involved = {place for step in pending for place in current.unknown_in(step)}
        bias = [self._noise() ** 2 for _ in derivation.places]
        queue = sorted((self._cost(step, current.unknown_in(step)), step) for step in pending)
        while queue and self._progress() == before and sum(pivot.degree == 1 for pivot in chain) < len(involved):
            _, source = heappop(queue)
            step = current.eliminated(source, chain)
            if step is None or not (unknown := current.unknown_in(step)) or self._solve(step):
                continue
            if step != source:
                heappush(queue, (self._cost(step, unknown), step))
            elif (pivot := current.best_pivot(step, unknown, bias)) is not None:
                chain.append(pivot)
        self._substitute_back(chain, len(chain))
        return chain

    def _eliminate_states(self) -> list[ExactPivot]:
        derivation, current, before = self.derivation, self._round, self._progress()
        chain: list[ExactPivot] = []
        bias = [self._noise() ** 2 for _ in derivation.places]
        varying = (own for own in self._signals if not self._rational.is_constant(derivation.determined[own]))
        first = (current.take("observe", signal) for signal in varying if self._has_unknowns(signal))
        queue = sorted((float(len(current.relations[step])), step, False) for step in first if step is not None)
        while queue and (queue[0][0] <= _WORTH_FINISHING or self._progress() == before):
            _, source, is_to_derive = heappop(queue)
            step = current.eliminated(current.take("derive", source) if is_to_derive else source, chain)
            if step is None or not (unknown := current.unknown_in(step)) or self._solve(step):
                continue
            states = {place: degree for place, degree in unknown.items() if place in self._moving}
            if step != source:
                heappush(queue, (self._cost(step, states), step, False))
            elif not states:
                self._split(step)
            elif (pivot := current.best_pivot(step, states, bias)) is not None:
                chain.append(pivot)
                heappush(queue, (2 * len(pivot.relation), step, True))
        return chain

    def _split(self, step: int) -> None:
        """Once for each relation, which comes back in every round."""
        current = self._round
        relation, too_large = current.relations[step], current.too_large
        key = (*sorted(current.unknown_in(step).items()), *sorted(map(sum, relation.monoms())))
        if key not in self._already_split:
            current.work -= len(relation)
            if current.take("split", step, False) is None and current.too_large == too_large:
                current.take("split", step, True)
            if current.too_large == too_large:
                self._already_split.add(key)
