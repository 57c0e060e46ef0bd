"""Choosing points, orders and precisions until a rank is known, or more effort is of no use."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from ratreal.expressions.expression import steps, symbols_in
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.measures import Measure, Measured, columns, pairing, unknown_rows
from ratreal.proofs.ode.domain import crossings, domain_of
from ratreal.proofs.ode.placement import into_domain, modular_points, outside, true_points
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import (
    MAX_PRECISION,
    SPREADS,
    BallStart,
    OdeTrial,
    Singular,
    Start,
    longest_jet,
    random_key,
)
from ratreal.proofs.study.hooks import CrossedRank
from ratreal.search.ode.chance import chance_of_shortfall
from ratreal.seeds import ERROR_BOUND
from ratreal.watch import Watch

# At this chance of bad luck for one draw, `ERROR_BOUND` takes 14 of them.
_USABLE_CHANCE = 0.2
# Doublings of the precision, after which a gap is more likely an identity than rounding.
_BALL_ROUNDS = 3
# Further draws in search of a better side of the kinks. A side that one draw in four has is missed once in 1,000.
_REGIONS = 24


@dataclass
class Rank:
    """The best rank seen, with the columns that null vectors of that rank move and a set that meets them all."""

    value: int = 0
    moved: set[str] = field(default_factory=set)
    free: tuple[str, ...] = ()
    trial: OdeTrial | None = None
    whole: int = 0

    def update(self, measured: Measured, trial: OdeTrial, *, is_regional: bool = False) -> None:
        """If it `is_regional`, another point may lie in another region, where other columns move."""
        span, self.whole = measured.span, max(self.whole, measured.whole)
        if self.trial is not None and span.rank < self.value:
            return
        kernel = span.kernel()
        moved = set().union(*kernel.values())
        if self.trial is None or span.rank > self.value or (is_regional and len(moved) > len(self.moved)):
            self.value, self.moved, self.free, self.trial = span.rank, moved, tuple(kernel), trial
        elif not is_regional:
            self.moved |= moved


@dataclass
class Outcome:
    """`proved` is a lower bound. `likely`, over stand-ins, is an upper bound up to `error_bound`.

    A lower bound has a trial, or else it has `crossed` a kink under the inputs that `drive` chooses.
    """

    proved: Rank = field(default_factory=Rank)
    likely: Rank = field(default_factory=Rank)
    error_bound: float | None = None
    longest: int = 0
    crossed: CrossedRank | None = None
    drive: int = 0


def modular_jet(program: Program, rng: random.Random, watch: Watch, *, at_x0: bool = False) -> Jet:
    return _first_regular(program, modular_points(rng, at_x0=at_x0), watch)


def _first_regular(program: Program, points: Iterable[Start], watch: Watch) -> Jet:
    for point in points:
        try:
            with point.arithmetic():
                return Jet(program, point, watch.tick)
        except Singular:
            watch.tick()
    raise Singular


class OdeRankSearch:
    """Fills `outcome` as it goes, so that a time limit leaves what was found."""

    def __init__(self, program: Program, measure: Measure, most: int, rng: random.Random, watch: Watch) -> None:
        self._program, self._measure, self._most, self._rng, self._watch = program, measure, most, rng, watch
        self._drops_columns = measure is unknown_rows and bool(program.initial)
        self._domain = domain_of(program)
        self._kinks = self._domain.kinks + self._domain.input_kinks
        self._generic_error: float | None = None
        self.outcome = Outcome()

    def run(self, *, wants_error_bound: bool = True) -> None:
        program, outcome = self._program, self.outcome
        is_true = not program.initial and program.seeds_at(False).are_independent
        if is_true:
            outcome.proved = outcome.likely
        elif self._glance():
            return
        length = self._generic(self._first_length())
        is_short = outcome.likely.value < self._most
        wants_error_bound &= is_short or self._drops_columns
        if wants_error_bound and not crossings(program, self._domain.positive).kinks:
            self._generic_error = _repeated(lambda: self._generic(length), chance_of_shortfall(program))
            outcome.error_bound = self._generic_error if outcome.likely.value < self._most else None
        if not is_true:
            self._prove(length)
        if self._domain.input_kinks and self._measure is not pairing:
            self._pool_inputs()

    def _glance(self) -> bool:
        """Whether a short jet meets the bound. With few unknowns among many known states, it mostly does."""
        length = 2 * self._most + 2
        if not self._drops_columns or 2 * length > self._first_length():
            return False
        with suppress(Singular):
            self._measured(self._true_jet(128 + 12 * length, 0), length, self._most, self.outcome.proved)
        return self.outcome.proved.value >= self._most

    def _first_length(self) -> int:
        """Half as many terms again as if each were new, and never more than a generic point can need."""
        program = self._program
        if self._measure is columns:
            width, sequences = len(program.states) * bool(program.inputs), len(program.inputs)
        else:
            width, sequences = len(program.variables), len(program.outputs)
        return min(width + 1, 3 * width // (2 * sequences or 1) + 2)

    def _generic(self, length: int) -> int:
        """One draw away from x0, lengthened until its span closes. Returns the length that this took."""
        jet = modular_jet(self._program, self._rng, self._watch)
        while not self._measured(jet, length, self._most, self.outcome.likely):
            length = min(2 * length, len(self._program.variables) + 1)
        return length

    def _measured(self, jet: Jet, length: int, goal: int, rank: Rank) -> bool:
        self._watch.update(f"rank {self.outcome.proved.value} of at most {self._most}, order {length - 1}")
        with jet.point.arithmetic():
            jet.extend(length)
            measured = self._measure(jet, goal)
            is_regional = isinstance(jet.point, BallStart) and bool(self._domain.kinks)
            rank.update(measured, OdeTrial(jet.point, jet.length), is_regional=is_regional)
        return measured.is_closed

    def _prove(self, length: int) -> None:
        """Jets at true values: there, no plateau shows that the rank is reached."""
        outcome = self.outcome
        proved, generic = outcome.proved, outcome.likely
        for spread, (terms, precision) in enumerate(self._schedule(length)):
            jet = self._true_jet(precision, spread)
            self._measured(jet, terms, min(self._most, outcome.likely.value), proved)
            outcome.longest = max(outcome.longest, terms)
            if proved.value >= self._most:
                return
            if self._drops_columns and outcome.likely is generic and proved.whole >= generic.whole:
                self._bound_at_x0(terms)
            is_listed = not isinstance(jet.point, BallStart) or proved.moved >= outcome.likely.moved
            if proved.value >= outcome.likely.value and is_listed:
                return

    def _true_jet(self, precision: int, attempt: int) -> Jet:
        """Where there are kinks, two attempts in three try to better the best point so far."""
        program, best, positive, tick = self._program, self.outcome.proved, self._domain.positive, self._watch.tick
        if self._kinks and attempt % 3 and best.trial and isinstance(best.trial.point, BallStart):
            point = replace(best.trial.point, precision=precision)
            point = replace(point, moves={**point.moves, **self._redrawn(self._under_kinks_that_hide(best.moved))})
            with suppress(Singular):
                return _first_regular(program, [into_domain(program, point, positive, self._rng, tick)], self._watch)
        return _first_regular(program, true_points(program, positive, self._rng, tick, precision, attempt), self._watch)

    def _under_kinks_that_hide(self, hidden: set[str]) -> list[str]:
        """The symbols under the kinks of those equations that hold a `hidden` variable."""
        program, kinks = self._program, set(self._kinks)
        at_start = dict(zip(program.seeds, program.seeds_at(True).exact, strict=True))
        equations = steps(root for root in program.roots if not hidden.isdisjoint(symbols_in([root])))
        return symbols_in(at_start[step] for step in equations if at_start.get(step) in kinks)

    def _redrawn(self, names: Iterable[str]) -> dict[str, float]:
        other = BallStart(random_key(self._rng), False, MAX_PRECISION, self._rng.randrange(SPREADS))
        with other.arithmetic():
            return {name: float(other.draw(name)) for name in names}

    def _pool_inputs(self) -> None:
        """Join the spans of inputs on different sides of their kinks, which one experiment can visit in turn."""
        program, proved, pooled = self._program, self.outcome.proved, None
        assert proved.trial is not None
        assert isinstance(proved.trial.point, BallStart)
        point, length, names = proved.trial.point, proved.trial.length, symbols_in(self._domain.input_kinks)
        for attempt in range(1 + 2 * _REGIONS):
            if proved.value >= self._most:
                return
            other = self._redrawn(names) if attempt else {}
            moved = replace(point, moves={**point.moves, **other}, other_inputs=())
            if outside(program, moved, self._domain.positive) or not moved.is_regular(program):
                continue
            with moved.arithmetic():
                jet = Jet(program, moved, self._watch.tick)
                jet.extend(length)
                measured = self._measure(jet, self._most)
                if pooled is None:
                    pooled = measured
                elif sum(map(pooled.span.add, measured.span.basis())):
                    point = replace(point, other_inputs=(*point.other_inputs, other))
                    proved.update(pooled, OdeTrial(point, length))

    def _schedule(self, first: int) -> Iterator[tuple[int, int]]:
        """Lengths and precisions, ever greater, and then some more short jets in search of a better region."""
        program = self._program
        is_exact, longest = program.seeds_at(True).are_independent, longest_jet(program)
        # Bits: balls widen with each term. Too few hide a pivot, which costs a doubling and no soundness.
        length, precision = first, 128 + 8 * first
        for attempt in count(1):
            yield length, min(MAX_PRECISION, precision + 4 * length)
            if length == longest and (is_exact or attempt >= _BALL_ROUNDS):
                break
            length, precision = min(2 * length + 2, longest), precision * (2 if attempt < _BALL_ROUNDS else 1)
        yield from [(first, min(MAX_PRECISION, precision))] * (_REGIONS if self._kinks else 0)

    def _bound_at_x0(self, length: int) -> None:
        """The rows at x0 have reached the generic rank, so later ones add nothing, whichever columns are kept."""
        if self._generic_error is None:
            return
        program, rank = self._program, Rank()

        def draw() -> None:
            self._measured(modular_jet(program, self._rng, self._watch, at_x0=True), length, self._most, rank)

        draw()
        error = _repeated(draw, chance_of_shortfall(program, length, at_x0=True))
        if error is not None and rank.value < self._most and rank.value <= self.outcome.likely.value:
            self.outcome.likely, self.outcome.error_bound = rank, self._generic_error + error


def _repeated(draw: Callable[[], object], chance: float) -> float | None:
    """After one draw, make as many more as bring the chance that all fall short below half of `ERROR_BOUND`."""
    if chance > _USABLE_CHANCE:
        return None
    bound = chance
    while bound > ERROR_BOUND / 2:
        draw()
        bound *= chance
    return bound
