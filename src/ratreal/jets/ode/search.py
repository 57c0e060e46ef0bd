"""Choosing points, orders and precisions until a rank is known, or more effort is of no use."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from ratreal.errors import RatrealError
from ratreal.jets.ode.chance import chance_of_shortfall
from ratreal.jets.ode.domain import across_kinks, into_domain
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.points import SPREADS, BallPoint, Point, Singular, modular_point, random_key
from ratreal.jets.ode.program import Program
from ratreal.jets.ode.ranks import Measure, Measured, columns, unknown_rows
from ratreal.seeds import ERROR_BOUND
from ratreal.watch import Watch

MAX_PRECISION = 8192
_USABLE_CHANCE = 0.2
_MODULAR_DRAWS = 4
_BALL_ROUNDS = 3
_REGIONS = 24
# Steps × order², which the time of a long jet follows.
_EFFORT = 4_000_000


@dataclass(frozen=True)
class Trial:
    """A jet of `length` terms: all that a certificate needs in order to repeat a lower bound."""

    point: Point
    length: int


@dataclass
class Rank:
    """The best rank seen, with the columns that null vectors of that rank move and a set that meets them all."""

    value: int = 0
    moved: set[str] = field(default_factory=set)
    free: tuple[str, ...] = ()
    trial: Trial | None = None
    whole: int = 0

    def update(self, measured: Measured, jet: Jet) -> None:
        span, self.whole = measured.span, max(self.whole, measured.whole)
        if self.trial is None or span.rank >= self.value:
            kernel = span.kernel()
            if self.trial is None or span.rank > self.value:
                self.value, self.moved, self.free = span.rank, set(), tuple(kernel)
                self.trial = Trial(jet.point, jet.length)
            self.moved.update(*kernel.values())


@dataclass
class Outcome:
    """`proved` is a lower bound. `likely`, over stand-ins, is an upper bound up to `error_bound`."""

    proved: Rank = field(default_factory=Rank)
    likely: Rank = field(default_factory=Rank)
    error_bound: float | None = None
    longest: int = 0


def longest_jet(program: Program) -> int:
    """The most terms that a search takes. Only from known initial values can more than one a variable help."""
    enough = len(program.variables) + 1
    if not program.initial:
        return enough
    affordable = max(2 * enough + 6, math.isqrt(_EFFORT // (len(program.steps) + 1)))
    return affordable if program.seeds_at(True).are_independent else max(2 * enough, affordable // 4)


def modular_jet(program: Program, rng: random.Random, watch: Watch, *, at_x0: bool = False) -> Jet:
    return _first_regular(program, (modular_point(rng, at_x0=at_x0) for _ in range(_MODULAR_DRAWS)), watch)


def true_jet(
    program: Program, rng: random.Random, watch: Watch, *, at_x0: bool, precision: int = 256, spread: int = 0
) -> Jet:
    """One whose ranks are lower bounds: modulo a prime if that is sound, and otherwise in balls."""
    try:
        are_independent = program.seeds_at(at_x0).are_independent
    except RatrealError:
        raise Singular from None
    if are_independent:
        return modular_jet(program, rng, watch, at_x0=at_x0)
    points = (BallPoint(random_key(rng), at_x0, precision, (spread + draw) % SPREADS) for draw in range(SPREADS))
    return _first_regular(program, (into_domain(program, point, rng, watch) for point in points), watch)


def _first_regular(program: Program, points: Iterator[Point], watch: Watch) -> Jet:
    for point in points:
        try:
            with point.arithmetic():
                return Jet(program, point, watch.tick)
        except Singular:
            watch.tick()
    raise Singular


class Search:
    """Fills `outcome` as it goes, so that a time limit leaves what was found."""

    def __init__(self, program: Program, measure: Measure, most: int, rng: random.Random, watch: Watch) -> None:
        self._program, self._measure, self._most, self._rng, self._watch = program, measure, most, rng, watch
        self._drops_columns = measure is unknown_rows and bool(program.initial)
        self._generic_error: float | None = None
        self.outcome = Outcome()

    def run(self, *, wants_error_bound: bool = True) -> None:
        program, outcome = self._program, self.outcome
        is_true = not program.initial and program.seeds_at(False).are_independent
        if is_true:
            outcome.proved = outcome.likely
        length = self._generic(self._first_length())
        is_short = outcome.likely.value < self._most
        if (is_short or self._drops_columns) and wants_error_bound and not program.crossable_kinks:
            self._generic_error = _repeated(lambda: self._generic(length), chance_of_shortfall(program))
            outcome.error_bound = self._generic_error if outcome.likely.value < self._most else None
        if not is_true:
            self._prove(length)

    def _first_length(self) -> int:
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
            rank.update(measured, jet)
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
            is_listed = not isinstance(jet.point, BallPoint) or proved.moved >= outcome.likely.moved
            if proved.value >= outcome.likely.value and is_listed:
                return

    def _true_jet(self, precision: int, attempt: int) -> Jet:
        """Where there are kinks, two attempts in three try to better the best point so far."""
        program, rng, best = self._program, self._rng, self.outcome.proved
        if program.kinks and attempt % 3 and best.trial and isinstance(best.trial.point, BallPoint):
            point = across_kinks(program, replace(best.trial.point, precision=precision), best.moved, rng)
            with suppress(Singular):
                return _first_regular(program, iter([into_domain(program, point, rng, self._watch)]), self._watch)
        return true_jet(program, rng, self._watch, at_x0=bool(program.initial), precision=precision, spread=attempt)

    def _schedule(self, first: int) -> Iterator[tuple[int, int]]:
        """Lengths and precisions, ever greater, and then some more short jets in search of a better region."""
        program = self._program
        is_exact, longest = program.seeds_at(True).are_independent, longest_jet(program)
        length, precision = first, 128 + 8 * first
        for attempt in count(1):
            yield length, min(MAX_PRECISION, precision + 4 * length)
            if length == longest and (is_exact or attempt >= _BALL_ROUNDS):
                break
            length, precision = min(2 * length + 2, longest), precision * (2 if attempt < _BALL_ROUNDS else 1)
        yield from [(first, min(MAX_PRECISION, precision))] * (_REGIONS if program.kinks else 0)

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
