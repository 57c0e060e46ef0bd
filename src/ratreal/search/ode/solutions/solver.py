"""All the points that share one sample's data: eliminate the states, put the data in, substitute, and repeat."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flint import nmod_mpoly

from ratreal.errors import TooLarge
from ratreal.search.ode.solutions.equations import Knowledge
from ratreal.search.ode.solutions.sample import derivatives_of
from ratreal.symbolic.elimination.polynomials import Pivot, variables_of
from ratreal.symbolic.elimination.ratios import NumericRelation
from ratreal.symbolic.elimination.states import StateElimination
from ratreal.symbolic.elimination.triangular import triangular_set
from ratreal.symbolic.elimination.wronskians import equations_from, vanishes_along
from ratreal.symbolic.elimination.zeros import Zero, zeros


@dataclass(frozen=True)
class Effort:
    """The limits of one attempt. `shuffle` varies the order of elimination, on which the sizes depend greatly."""

    terms: int
    shuffle: int
    columns: int
    width: int
    samples: int
    syzygy_degree: int = 0


# Each level takes about five times as long as the last. `width` is the number of constants that a ratio may have.
EFFORTS = (
    Effort(300, 0, 0, 0, 0),
    *(Effort(300, shuffle, 900, 3, 22) for shuffle in (1, 2)),
    *(Effort(1_500, shuffle, 1_600, 5, 22) for shuffle in (3, 4, 5)),
    *(Effort(7_500, shuffle, 2_500, 8, 60, 2) for shuffle in (6, 7)),
    *(Effort(37_500, shuffle, 4_000, 8, 450, 2) for shuffle in (8, 9)),
    Effort(187_500, 10, 6_000, 8, 450, 2),
)
_LIGHT_LEVELS = 4
# With so few unknowns, the equations at time 0 may be solved even where no relation is found.
# Their resultants are dense and so cheap for their length: they may have this many times the terms.
_FEW_UNKNOWNS, _SMALL_ROOM = 6, 8
_LONGEST_IN_CHAIN = 20_000
# Samples for interpolation, in stages. With none, only replays with symbols are used.
_SAMPLE_COUNTS = (0, 9, 14, 22, 60, 450)
# With numbers for the constants, an elimination may have this many times the terms.
_NUMERIC_ROOM = 8
# Once a state is recovered, a fresh start is cheaper than a relation of more terms than this.
_WORTH_FINISHING = 30


@dataclass(frozen=True)
class Solution:
    """A value for each variable, in a finite field. It stands for `zero.degree` conjugate solutions."""

    zero: Zero
    values: list[Any]


class Solver:
    """`solutions` is None until all are found. Without a `telling_length`, it may hold some that are none.

    `candidates` are zeros in the constants alone, among which are those of every solution.
    """

    def __init__(self, knowledge: Knowledge, of_corank_one: set[Any], rng: random.Random) -> None:
        self.knowledge, self.sample, self._rng = knowledge, knowledge.sample, rng
        self._tick, self._of_corank_one = self.sample.tick, of_corank_one
        self.solutions: list[Solution] | None = None
        self.candidates: list[Zero] | None = None
        self._relations: dict[tuple[int, int], NumericRelation | None] = {}
        self._tried: set[tuple[int, ...]] = set()
        self._news = 0
        knowledge.on_solved = self._forget

    def attempts(self) -> Iterator[Effort]:
        """Works on, and yields each effort that has brought something. After a variable is found, it starts low."""
        level = 0
        # Without a kernel there may be no finite set to find, and the heavy efforts would all be spent in vain.
        levels = _LIGHT_LEVELS if self.sample.kernel is None else len(EFFORTS)
        while self.solutions is None and level < levels:
            news, effort = self._news, EFFORTS[level]
            level = 0 if (is_further := self.attempt(effort)) else level + 1
            if is_further or self._news > news or self.solutions is not None:
                yield effort

    def attempt(self, effort: Effort) -> bool:
        """Whether a variable was solved for or a state recovered."""
        knowledge = self.knowledge
        if not knowledge.unsolved:
            self._finish([])
            return False
        if knowledge.recover_driven() or self._from_known_start(effort):
            return True
        run = knowledge.run(knowledge.system(), knowledge.constants, {}, effort.terms)
        is_further, is_whole = self._from_symbols(run, effort)
        if is_further or self._solve(effort):
            with suppress(TooLarge):
                while knowledge.constants and self._from_ratios(EFFORTS[1], range(1, 4)):
                    pass
            return True
        if self._try_to_finish(run, effort):
            return True
        return self.solutions is None and not is_whole and self._from_numbers(effort)

    def _forget(self, is_number: bool) -> None:
        self.candidates = None
        for relation in filter(None, self._relations.values()):
            relation.forget(is_number)

    def _add(self, equations: list[nmod_mpoly]) -> bool:
        is_new = self.knowledge.add(equations)
        self._news += is_new
        return is_new

    def _triangular(self, equations: list[nmod_mpoly], effort: Effort, room: int = 1) -> list[Pivot]:
        limit = min(room * max(effort.terms // 2, 300), _LONGEST_IN_CHAIN)
        return triangular_set(equations, self.sample.point, limit, self._tick)

    def _is_untried(self, *task: int) -> bool:
        task = (len(self.knowledge.solved), len(self.knowledge.equations), *task)
        is_new = task not in self._tried
        self._tried.add(task)
        return is_new

    def _solve(self, effort: Effort) -> bool:
        knowledge = self.knowledge
        if not self._is_untried(effort.terms):
            return False
        equations = [own for own in knowledge.equations if knowledge.rates.keys().isdisjoint(variables_of(own))]
        chain = self._triangular(equations, effort)
        if knowledge.solve_short(chain):
            return True
        if len(chain) == len(knowledge.constants):
            with suppress(TooLarge):
                self.candidates = zeros(chain, self.sample.prime, self._tick)
        return False

    def _from_symbols(self, run: StateElimination, effort: Effort) -> tuple[bool, bool]:
        """Whether it got further, and whether no equation was lost for its size."""
        is_whole = True
        for relation in run.relations(effort.shuffle):
            polynomial = relation.polynomial
            if len(polynomial) > _WORTH_FINISHING and self._recoverable(run):
                break
            if variables_of(polynomial)[0] >= len(run.originals):
                continue
            try:
                columns = min(max(effort.terms // 4, 200), effort.columns or 200)
                equations = equations_from(polynomial, run, self.sample.course, columns, self._tick)
            except TooLarge:
                is_whole = False
                continue
            if self._add(equations) and self._solve(effort):
                for state in self._recoverable(run):
                    self.knowledge.recover(state)
                return True, is_whole
        for state in (states := self._recoverable(run)):
            self.knowledge.recover(state)
        return bool(states), is_whole and run.is_complete

    def _recoverable(self, run: StateElimination) -> list[int]:
        """States that are quotients of the signals' derivatives, on the true trajectory too."""
        return [
            run.hidden[place]
            for place, pivot in run.lowest.items()
            if pivot.degree == 1
            and [own for own in variables_of(pivot.polynomial) if own < len(run.originals)] == [place]
            and not (
                self.sample.start.at_x0
                and vanishes_along(pivot.initial, run, self.sample.course, 2 * self.sample.order + 2)
            )
        ]

    def _from_numbers(self, effort: Effort) -> bool:
        knowledge = self.knowledge
        if not effort.width or not knowledge.constants:
            return False
        widths = range(1, effort.width + 1)
        if self._from_ratios(effort, widths) or self._from_syzygies(effort):
            return True
        limit = _NUMERIC_ROOM * effort.terms
        run = knowledge.run(knowledge.system(), (), {}, limit)
        for found in run.relations(effort.shuffle % 3 if effort.terms > 300 else effort.shuffle - 1):
            if 1 < len(found.polynomial) <= effort.columns:
                relation = NumericRelation(
                    found, run, limit, knowledge.run, self.sample.course, self._of_corank_one, self._tick
                )
                if self._relations.setdefault(relation.fingerprint, relation) is relation:
                    self._news += 1
                    if self._from_ratios(effort, widths):
                        return True
        return False

    def _from_ratios(self, effort: Effort, widths: range) -> bool:
        """Each substitution calls for new samples. So all that so many samples give goes in together."""
        for samples in (own for own in _SAMPLE_COUNTS if own <= effort.samples):
            for width in widths:
                for equations in self._ratio_equations(width, samples):
                    if self._add(equations) and not samples and width > 2 and self._solve(effort):
                        return True
                if (not samples or width == widths[-1]) and self._solve(effort):
                    return True
        return False

    def _ratio_equations(self, width: int, samples: int) -> Iterator[list[nmod_mpoly]]:
        for key, relation in self._relations.items():
            try:
                if relation is not None:
                    yield from relation.equations(
                        self.knowledge.constants, self.sample.point, width, samples, self._rng
                    )
            except TooLarge:
                self._relations[key] = None

    def _from_syzygies(self, effort: Effort) -> bool:
        for degree in range(1, effort.syzygy_degree + 1):
            for relation in filter(None, self._relations.values()):
                with suppress(TooLarge):
                    if self._add(relation.syzygies(self.knowledge.constants, degree, self._rng)) and self._solve(
                        effort
                    ):
                        return True
        return False

    def _from_known_start(self, effort: Effort) -> bool:
        """Known initial values keep the first terms of the outputs short, and tell what no relation can."""
        if not self.sample.start.at_x0 or not self._is_untried(effort.terms, len(self.knowledge.recovered)):
            return False
        equations = [*self.knowledge.equations, *self._first_terms(effort.terms // 10)]
        return self.knowledge.solve_short(self._triangular(equations, effort))

    def _first_terms(self, limit: int) -> list[nmod_mpoly]:
        """The signals' Taylor coefficients in the unsolved variables, until a size or an order passes the limit."""
        knowledge, sample, equations = self.knowledge, self.sample, []
        with suppress(TooLarge):
            series = sample.series_over(list(map(knowledge.value, range(knowledge.ring.nvars()))), knowledge.number)
            for length in range(1, min(limit, sample.order + len(knowledge.unsolved) + 2) + 1):
                terms = {own: series.terms(own, length)[-1] for own in (*knowledge.outputs, *knowledge.recovered)}
                equations += [term.equal_to(int(sample.truth.terms(own, length)[-1])) for own, term in terms.items()]
                if max((term.size for term in terms.values()), default=0) > limit:
                    break
        return equations

    def _systems_at_start(self, run: StateElimination, effort: Effort) -> Iterator[list[Pivot]]:
        """Triangular sets in all the unknowns: from the run's own equations, from the Taylor terms, and from both."""
        knowledge, sample = self.knowledge, self.sample
        if is_promising := self.candidates is not None or run.is_complete or sample.start.at_x0:
            pivots = run.lowest.values()
            own = knowledge.restricted(run.exported(pivot.polynomial, derivatives_of(sample.truth)) for pivot in pivots)
            yield self._triangular([*knowledge.equations, *own], effort)
        is_small = len(knowledge.unsolved) <= _FEW_UNKNOWNS and effort.terms > EFFORTS[0].terms
        if is_small and self._is_untried(-effort.terms, len(knowledge.recovered)):
            yield self._triangular([*knowledge.equations, *self._first_terms(effort.terms // 10)], effort, _SMALL_ROOM)
        if is_promising:
            yield self._triangular([*knowledge.equations, *own, *self._first_terms(effort.terms // 10)], effort)

    def _try_to_finish(self, run: StateElimination, effort: Effort) -> bool:
        """Says whether the equations at time 0 solve for a variable, short of giving all solutions."""
        knowledge = self.knowledge
        for chain in self._systems_at_start(run, effort):
            if len(chain) == len(knowledge.unsolved):
                with suppress(TooLarge):
                    self._finish(chain)
                    return False
            if knowledge.solve_short(chain):
                return True
        return False

    def _finish(self, chain: list[Pivot]) -> None:
        found, sample = [], self.sample
        for zero in zeros(chain, sample.prime, self._tick):
            with suppress(ZeroDivisionError):
                values = [self._value_at(zero, place) for place in range(len(sample.rational.program.variables))]
                is_true = all(value == own for value, own in zip(values, sample.point, strict=False))
                if is_true or self._fits(zero, values):
                    found.append(Solution(zero, values))
        self.solutions = found

    def _fits(self, zero: Zero, values: list[Any]) -> bool:
        if zero.degree > 1:
            return self.sample.fits(values, zero.field)
        return self.sample.fits([self.sample.residue(int(value)) for value in values], self.sample.residue)

    def _value_at(self, zero: Zero, place: int) -> Any:
        value = self.knowledge.value(place)
        return zero.value(value.top) / zero.value(value.bottom)
