"""Lower bounds from a start where the model has no Taylor series: 0/0, log 0, or a real power of 0.

Lemma. Some of the outputs tell no more than all of them, and a root, logarithm or constant multiple of a formula tells
what that formula does. Picard's iteration turns what is known of every solution near t = 0 into more, so it yields true
terms of each output's series, in the sense of `puiseux`. If every rate that reaches the output has such a series, the
output determines those terms' coefficients and exponents. So they may stand for it, in a program with no states.
The terms that are cut off must be real too, or there may be no solution. So the program's point must meet their limits.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import Expression, call, depending_on, number, steps, symbol, symbols_in
from ratreal.expressions.sums import product, total
from ratreal.proofs.ode.domain import undeclared
from ratreal.proofs.ode.exponents import RegularStart, at_integer_exponents
from ratreal.proofs.ode.kinks import find_borders, proved_ranges
from ratreal.proofs.ode.placement import has_regular_start, may_be_real
from ratreal.proofs.ode.program import Program, seen_part
from ratreal.proofs.ode.puiseux import NoSeries, OverBudget, Power, Puiseux, PuiseuxRing
from ratreal.proofs.ode.roots import legs_of
from ratreal.proofs.ode.stand_ins import Monomial, linear_form, stand_ins
from ratreal.watch import Tick

MOST_ROUNDS = 40
_ROUNDS_TO_MOVE = 4
# Products of coefficients in one expansion: a few seconds, and about as many steps in the program that results.
_BUDGET = 150_000
# A free input is a parabola with free coefficients, and each of the first few values of finite ones is held in turn.
_INPUT_TERMS, _MOST_VALUES = 3, 4


@dataclass(frozen=True)
class Detour:
    """The places of the `outputs` to keep, and the `rounds` of Picard's iteration, or 0 if jets serve those outputs."""

    outputs: tuple[int, ...]
    rounds: int = 0


def regular_start(program: Program, detour: Detour, tick: Tick) -> RegularStart | None:
    """A program whose rows are rows of this one, over some of the same unknowns. None if the detour gives none."""
    part = seen_part(replace(program, outputs=tuple(_bare(program.outputs[place]) for place in detour.outputs)))
    with suppress(RatrealError, OverBudget):
        if detour.rounds:
            return _from_series(part, detour.rounds, tick)
        return RegularStart(part) if has_regular_start(part, tick) else at_integer_exponents(part, tick)
    return None


def moving_start(program: Program, tick: Tick) -> RegularStart | None:
    """A program of rank 1 wherever an output's series under a constant input is not constant.

    The state then moves, and no system without a state has those outputs. So accessibility and minimality have rank 1.
    """
    with suppress(RatrealError, OverBudget):
        expansion = _PicardIteration(program, _ROUNDS_TO_MOVE, tick, input_terms=1)
        terms, state = expansion.terms(), symbol('"motion')
        changes = [value for power, value in terms if any(power)]
        # The terms are outputs, so that a point counts only if they are all real.
        if changes and (start := _standing_for(program, expansion, (state, *(value for _, value in terms)), tick)):
            speed, initial = total(value**2 for value in changes), {state.detail: number(0)}
            return replace(start, program=replace(start.program, states=(*initial,), rates=(speed,), initial=initial))
    return None


def _bare(output: Expression) -> Expression:
    """Without the roots, logarithms and constant factors around it."""
    while output.operation in ("log", "sqrt", "*", "/"):
        varying = [operand for operand in output.operands if symbols_in([operand])]
        constants = [operand for operand in output.operands if operand not in varying]
        ranges = proved_ranges(constants, ())
        if len(varying) != 1 or not all(each in ranges and ranges[each].is_nonzero for each in constants):
            break
        output = varying[0]
    return output


def _from_series(program: Program, rounds: int, tick: Tick) -> RegularStart | None:
    expansion = _PicardIteration(program, rounds, tick)
    told: list[Expression] = []
    for power, coefficient in expansion.terms():
        # The product tells the exponent only where the term is really there.
        told += (coefficient, coefficient * expansion.ring.exponent(power)) if any(power[2:]) else (coefficient,)
    outputs = tuple(dict.fromkeys(value for value in told if value.rational is None))
    return _standing_for(program, expansion, outputs, tick) if outputs else None


def _standing_for(
    program: Program, expansion: "_PicardIteration", outputs: tuple[Expression, ...], tick: Tick
) -> RegularStart | None:
    """A program without states, whose `outputs` are formulas in the coefficients of the `expansion`.

    None unless the whole series are shown to be real somewhere, under what the result will assume.
    """
    # Under a finite input, another value may keep a base at 0, and the model real, where this one lowers it.
    signs = [*map(symbol, sorted(expansion.in_exponents)), *(expansion.ring.leads if program.is_switched else ())]
    assumed = undeclared(program, signs)
    positive = program.positive.union(assumed)
    limits = expansion.limits(positive)
    left_out = [call("log", argument) for argument in program.start_limits] if assumed else []
    if not may_be_real(limits + left_out, positive, tick):
        return None
    # Unless the rank holds almost everywhere, its own point must meet them. A factor 0 keeps them out of the rank.
    if find_borders(limits, positive, is_switched=program.is_switched).kinks or not stand_ins(outputs).are_independent:
        order = steps(outputs)
        met = {*order, *(Expression("log", step.operands) for step in order if step.operation == "sqrt")}
        outputs += tuple(Expression("*", (number(0), limit)) for limit in limits if limit not in met)
    used = set(symbols_in(outputs))
    ranges = proved_ranges(signs, positive)
    conditions = dict.fromkeys(sign for sign in signs if not (sign in ranges and ranges[sign].is_positive))
    inputs = (name + '"' * order for name in program.inputs for order in range(_INPUT_TERMS))
    stateless = replace(
        program,
        states=(),
        parameters=program.unknowns,
        inputs=tuple(name for name in inputs if name in used),
        rates=(),
        outputs=outputs,
        initial={},
        positive=positive,
        clocks=(),
        weights=(),
    )
    return RegularStart(stateless, assumed, tuple(conditions))


class _PicardIteration:
    """`in_exponents` collects the parameters that the series take to be positive."""

    def __init__(self, program: Program, rounds: int, tick: Tick, input_terms: int = _INPUT_TERMS) -> None:
        self._program, self._rounds, self._input_terms = program, rounds, input_terms
        self._order = steps([*program.rates, *program.outputs])
        self._varying = depending_on(program.states + program.inputs, self._order)
        self._powers = {step: power for step in self._order if (power := self._as_power(step))}
        forms = (linear_form(exponent) for _, exponent in self._powers.values())
        plain = (each for form in forms for each in form if each and all(f.operation == "symbol" for f, _ in each))
        self._monomials: list[Monomial] = sorted(set(plain), key=_spelled)
        exponents = [product(symbol(name) ** power for name, power in _spelled(each)) for each in self._monomials]
        self.ring = PuiseuxRing(exponents, rounds, _BUDGET, tick)
        self.in_exponents: set[str] = set()

    def _as_power(self, step: Expression) -> tuple[Expression, Expression] | None:
        """Its base and its constant exponent."""
        if step not in self._varying:
            return None
        if step.operation == "sqrt":
            return step.operands[0], number(Fraction(1, 2))
        if step.operation == "exp" and step.operands[0].operation == "*":
            for exponent, logarithm in (step.operands[0].operands, step.operands[0].operands[::-1]):
                if logarithm.operation == "log" and exponent not in self._varying:
                    return logarithm.operands[0], exponent
        return None

    def _formal(self, exponent: Expression) -> Power | None:
        form, places = linear_form(exponent), [frozenset(), *self._monomials]
        return (Fraction(0), *(form.get(each, Fraction(0)) for each in places)) if set(form) <= set(places) else None

    def terms(self) -> list[tuple[Power, Expression]]:
        """Those of the outputs, under each of the first values of the finite inputs."""
        return [term for held in (None, *self._program.weights)[:_MOST_VALUES] for term in self._terms(held)]

    def limits(self, positive: Collection[str]) -> list[Expression]:
        """Formulas that must have values for the series to hold, but for those that intervals show to have them."""
        fixed = (step for step in self._order if step not in self._varying)
        limits = [
            *(call("log", sign) for sign in (*map(symbol, sorted(self.in_exponents)), *self.ring.leads)),
            *(1 / divisor for divisor in self.ring.divisors),
            *(step for step in fixed if _may_lack_a_value(step)),
        ]
        shown = proved_ranges(limits, positive)
        return [limit for limit in dict.fromkeys(limits) if limit not in shown]

    def _terms(self, held: str | None) -> Iterator[tuple[Power, Expression]]:
        """While the weight `held` is 1 and the others are 0."""
        program, ring = self._program, self.ring
        starts = {name: program.initial.get(name, symbol(name)) for name in program.states}
        known = {name: ring.near(start) for name, start in starts.items()}
        for name in program.inputs:
            free = (symbol(name + '"' * order) for order in range(self._input_terms))
            known[name] = ring.polynomial([number(name == held)] if name in program.weights else free)
        for _ in range(self._rounds):
            known |= self._integrated(starts, self._values(known, may_bound=True))
        values = self._values(known, may_bound=False)
        failed = set(program.states) - set(self._integrated(starts, values))
        for output in program.outputs:
            if output in values and failed.isdisjoint(seen_part(replace(program, outputs=(output,))).states):
                yield from values[output].terms.items()

    def _integrated(self, starts: Mapping[str, Expression], values: Mapping[Expression, Puiseux]) -> dict[str, Puiseux]:
        """The states whose rates have an integral."""
        ring, found = self.ring, {}
        for name, rate in zip(self._program.states, self._program.rates, strict=True):
            with suppress(NoSeries, KeyError):
                change = ring.integral(values[rate])
                found[name] = (
                    change if starts[name].rational == 0 else ring.add(ring.polynomial([starts[name]]), change)
                )
        return found

    def _values(self, known: Mapping[str, Puiseux], *, may_bound: bool) -> dict[Expression, Puiseux]:
        """Of the steps that have a series. If it `may_bound`, a power needs no first term of its base."""
        values: dict[Expression, Puiseux] = {}
        for step in self._order:
            with suppress(NoSeries):
                if step not in self._varying:
                    values[step] = self.ring.polynomial([step])
                elif step.operation == "symbol":
                    values[step] = known[step.detail]
                elif step in self._powers:
                    values[step] = self._power(*self._powers[step], values, may_bound)
                elif all(operand in values for operand in step.operands):
                    values[step] = self._applied(step, [values[operand] for operand in step.operands])
        return values

    def _power(
        self, base: Expression, exponent: Expression, values: Mapping[Expression, Puiseux], may_bound: bool
    ) -> Puiseux:
        if base not in values:
            raise NoSeries
        try:
            result = self.ring.power(values[base], exponent, self._formal(exponent))
        except NoSeries:
            if not may_bound:
                raise
            result = self.ring.small_power(values[base], self._formal(exponent))
        if not result.is_plain:
            self.in_exponents.update(symbols_in([exponent]))
        return result

    def _applied(self, step: Expression, operands: Sequence[Puiseux]) -> Puiseux:
        ring, operation = self.ring, step.operation
        if operation in ("+", "-"):
            return ring.add(operands[0], operands[1], 1 if operation == "+" else -1)
        if operation in ("*", "/"):
            factor = operands[1] if operation == "*" else ring.power(operands[1], number(-1), None)
            return ring.multiply(operands[0], factor)
        if operation == "^":
            power: Puiseux = raised(operands[0], step.detail, ring.multiply)
            return power
        if operation == "xi":
            raise NoSeries
        return ring.logarithm(operands[0]) if operation == "log" else ring.analytic(operation, operands[0])


def _may_lack_a_value(step: Expression) -> bool:
    return step.operation in ("/", "log") or (step.operation == "sqrt" and not legs_of(step.operands[0]))


def _spelled(monomial: Collection[tuple[Expression, int]]) -> list[tuple[str, int]]:
    return sorted((factor.detail, power) for factor, power in monomial)
