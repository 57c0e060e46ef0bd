"""Whether a reduced model has the original's outputs: the two run side by side, as series, from a few points."""

import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, repeat

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, substitute, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.jets.ode.jet import Jet
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.domain import domain_of, is_even_power
from ratreal.proofs.ode.exponents import at_integer_exponents
from ratreal.proofs.ode.leaving import HeldInput, model_past_kinks
from ratreal.proofs.ode.placement import has_regular_start, into_domain, modular_points, outside
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.resting import moving_part
from ratreal.proofs.ode.trials import SPREADS, BallStart, OdeTrial, Singular, Start, random_key
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick

# A model that is wrong on half of the region passes so many points once in 4,000 times. The draws find them
# if four kinks each halve the domain.
_POINTS, _DRAWS = 12, 200
_PRECISION = 256
# Of a series in balls, which is slow. A wrong branch shows as soon as its function does.
_BALL_TERMS = 8
# Held inputs that may lead a start off its kinks, each to another side.
_MOST_LEADS = 6


class OutputComparison:
    """`trial` showed the rank of the `program`, and so lies in the region that the verdicts assume."""

    def __init__(self, program: Program, trial: OdeTrial | None, tick: Tick) -> None:
        self._program, self._tick = program, tick
        self._point = trial.point if trial else None
        self._length = 1 + (trial.length if trial else len(program.variables))

    def agrees(self, original: OdeModel, reduced: OdeModel, definitions: Mapping[str, Expression]) -> bool:
        if self._has_same_series(original, reduced, definitions):
            return True
        with suppress(RatrealError):
            if not has_regular_start(Problems(original, 1).whole, self._tick):
                models = original, reduced, definitions
                return self._has_same_formulas(*models) or self._agrees_past_kinks(*models)
        return False

    def _has_same_formulas(self, original: OdeModel, reduced: OdeModel, definitions: Mapping[str, Expression]) -> bool:
        """That needs no series, which a singular start may lack."""
        if original.states != reduced.states:
            return False
        pairs = zip(_all_formulas(original), substitute(_all_formulas(reduced), definitions), strict=True)
        return all(is_proved_zero(old - new, self._tick) for old, new in pairs)

    def _agrees_past_kinks(self, original: OdeModel, reduced: OdeModel, definitions: Mapping[str, Expression]) -> bool:
        """On each side of the kinks at the start that a held input leads to."""
        has_left = False
        for lead in islice(_leads(original), _MOST_LEADS):
            if (old := model_past_kinks(original, lead, self._tick)) is None:
                continue
            new = model_past_kinks(reduced, lead, self._tick)
            entered = OutputComparison(Problems(old, 1).whole, None, self._tick)
            entered._length = max(entered._length, self._length)
            if new is None or not entered._has_same_series(old, new, definitions):
                return False
            has_left = True
        return has_left

    def _has_same_series(self, original: OdeModel, reduced: OdeModel, definitions: Mapping[str, Expression]) -> bool:
        with suppress(RatrealError, Singular):  # a pole
            program = self._smoothed(_differences(original, reduced, definitions))
            if program.seeds_at(True).are_independent:
                points = (own for own in modular_points(random.Random(0), at_x0=True) if own.is_regular(program))
                return any(self._is_zero(program, point, self._length) for point in islice(points, 1))
            lengths = chain([self._length], repeat(min(self._length, _BALL_TERMS)))
            pairs = zip(self.points, lengths, strict=False)
            return bool(self.points) and all(self._is_zero(program, point, length) for point, length in pairs)
        return False

    @cached_property
    def points(self) -> list[BallStart]:
        """In the region. An unknown that is not declared real is positive there, if the model allows it."""
        program = self._program
        usual = set(program.unknowns) - program.real
        stated = domain_of(program).positive
        return list(islice(self._inside(usual | stated), _POINTS)) or list(islice(self._inside(stated), _POINTS))

    def _inside(self, positive: Collection[str]) -> Iterator[BallStart]:
        program, rng, known = self._program, random.Random(0), self._point
        drawn = [BallStart(random_key(rng), True, _PRECISION, draw % SPREADS) for draw in range(_DRAWS)]
        if isinstance(known, BallStart):
            drawn.insert(0, BallStart(known.key, True, known.precision, known.spread, known.moves))
        sides = self._sides(known) if isinstance(known, BallStart) else None
        for point in drawn:
            self._tick()
            point = into_domain(program, point, positive, rng, self._tick)
            is_in_domain = not outside(program, point, positive) and point.is_regular(program)
            if is_in_domain and sides in (None, self._sides(point)):
                yield point

    def _sides(self, point: BallStart) -> list[bool]:
        arguments = (kink.operands[0] for kink in domain_of(self._program).kinks)
        borders = [own.operands[0] if is_even_power(own) else own for own in arguments]
        with point.arithmetic():
            return [value > 0 for value in enclose(borders, {name: point.draw(name) for name in symbols_in(borders)})]

    def _smoothed(self, program: Program) -> Program:
        """As for the rank: without the states that rest at a singular point, and with whole exponents."""
        if has_regular_start(program, self._tick):
            return program
        program = moving_part(program, False, self._tick)[0]
        whole = None if has_regular_start(program, self._tick) else at_integer_exponents(program, self._tick)
        return whole.program if whole else program

    def _is_zero(self, program: Program, point: Start, length: int) -> bool:
        """A ball is unequal to 0 only if it excludes 0."""
        with point.arithmetic():
            jet = Jet(program, point, self._tick)
            jet.extend(length)
            return not any(term != 0 for output in program.outputs for term in jet.values[output].coeffs())


def _all_formulas(model: OdeModel) -> list[Expression]:
    starts = (start or symbol(name) for name, start in zip(model.states, model.initial, strict=True))
    return [*starts, *(root for mode in model.modes for root in (*mode.rates, *mode.outputs))]


def _leads(model: OdeModel) -> Iterator[HeldInput]:
    """The free inputs differ, lest they cancel."""
    for mode in range(len(model.modes)):
        for sign in (1, -1) if model.free_inputs else (1,):
            yield HeldInput(mode, [sign * size for size in range(1, len(model.free_inputs) + 1)])


def _differences(original: OdeModel, reduced: OdeModel, definitions: Mapping[str, Expression]) -> Program:
    """Its parameters are the original's unknowns. Free weights switch between the values of the finite inputs."""
    count = len(original.modes)
    weights = tuple(f'"mode {place}' for place in range(count) if count > 1)
    initial: dict[str, Expression] = {}
    rates, outputs = [], []
    for side, model, meanings in (("old", original, {}), ("new", reduced, definitions)):
        states = {name: symbol(f'"{side} {name}') for name in model.states}
        starts = (start or symbol(name) for name, start in zip(model.states, model.initial, strict=True))
        initial |= zip((own.detail for own in states.values()), substitute(list(starts), meanings), strict=True)
        values = {**meanings, **states}
        for own in zip(*(substitute(mode.rates, values) for mode in model.modes), strict=True):
            rates.append(total(symbol(w) * rate for w, rate in zip(weights, own, strict=True)) if weights else own[0])
        outputs.append(substitute([output for mode in model.modes for output in mode.outputs], values))
    gaps = tuple(old - new for old, new in zip(*outputs, strict=True))
    inputs = (*original.free_inputs, *weights)
    constants = (n for n in symbols_in([*rates, *gaps, *initial.values()]) if n not in initial and n not in inputs)
    positive, real = frozenset(original.positive), frozenset(original.real)
    return Program(tuple(initial), tuple(constants), inputs, tuple(rates), gaps, initial, positive=positive, real=real)
