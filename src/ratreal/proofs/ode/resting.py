"""Leaving out the states that keep their known initial values.

Lemma. If the rates of some states are 0 while those states have their initial values, whatever the others do, and are
Lipschitz at the start, then those states rest. That makes the solution unique: x' = sqrt(x) has several.
So has x' = sqrt(x + v) - sqrt(v) once v is 0. So the rates must be 0 whatever values such roots have.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.expressions.expression import (
    Expression,
    depending_on,
    evaluate,
    number,
    rebuilt,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.proofs.ode.corners import is_lipschitz
from ratreal.proofs.ode.domain import undeclared
from ratreal.proofs.ode.exponents import at_integer_exponents
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.placement import LOG_OF_ZERO, has_regular_start, may_be_positive
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.roots import as_power, as_unknown_power, legs_of, plain_root
from ratreal.proofs.ode.zero import is_proved_nonzero, is_proved_zero
from ratreal.reaching import reached
from ratreal.watch import Tick


class MovingPart(NamedTuple):
    """The `program` without them. It takes some parameters to be `positive`, and the exponents in `steep` above 1."""

    program: Program
    positive: tuple[str, ...] = ()
    steep: tuple[str, ...] = ()


def moving_part(program: Program, is_regular: bool, tick: Tick) -> MovingPart:
    """What the model does not state is assumed only if more states then rest."""
    best = _with_default_signs(program, is_regular, (), tick)
    with suppress(RatrealError):  # a division by zero at the start
        if not is_regular and (steep := _exponents_of_zero(program, tick)):
            other = _with_default_signs(program, is_regular, steep, tick)
            if len(other.program.states) < len(best.program.states) and _may_be_steep(steep, other.program, tick):
                return other
    return best


def _exponents_of_zero(program: Program, tick: Tick) -> tuple[str, ...]:
    """Those in the rates whose base starts at 0, and that can be above 1 as no root or logarithm starts with them."""
    free = set(program.parameters) - _read_at_start(program, ("sqrt", "log"))
    powers = [power for step in steps(program.rates) if (power := as_unknown_power(step, free))]
    bases = substitute([base for base, _ in powers], program.initial)
    return tuple(
        dict.fromkeys(name for (_, name), base in zip(powers, bases, strict=True) if is_proved_zero(base, tick))
    )


def _read_at_start(program: Program, functions: Collection[str]) -> set[str]:
    names = symbols_in(step for step in steps(program.roots) if step.operation in functions)
    return reached(names, {state: symbols_in([value]) for state, value in program.initial.items()})


def _may_be_steep(names: Collection[str], program: Program, tick: Tick) -> bool:
    """Whether they are only exponents in what moves, and that is real above 1. Otherwise a rank might need less."""

    def reads(step: Expression, operands: list[bool]) -> bool:
        return (
            step.detail in names if step.operation == "symbol" else any(operands) and not as_unknown_power(step, names)
        )

    if any(evaluate(program.roots, reads)) or not _read_at_start(program, ("atan",)).isdisjoint(names):
        return False
    if not (used := set(symbols_in(program.roots)).intersection(names)) or has_regular_start(program, tick):
        return True
    rising = at_integer_exponents(program, tick)
    return rising is not None and used <= set(rising.program.exponents)


def _with_default_signs(program: Program, is_regular: bool, steep: tuple[str, ...], tick: Tick) -> MovingPart:
    program = replace(program, positive=program.positive.union(steep), real=program.real.difference(steep))
    stated = _Reducer(program.positive - set(program.states), is_regular, steep, tick).reduced(program)
    if not any(step.operation in ("sqrt", "log") for step in program.seeds):
        return MovingPart(stated)
    positive = program.positive.union(program.parameters) - program.real - {*program.states}
    reducer = _Reducer(positive, is_regular, steep, tick)
    by_default = reducer.reduced(program)
    if len(by_default.states) == len(stated.states) and not reducer.has_folded_power:
        return MovingPart(stated, (), steep)
    assumed = tuple(name for name in undeclared(program, reducer.signed) if name in program.parameters)
    if assumed and not may_be_positive(assumed, program, tick):
        return MovingPart(stated, (), steep)
    return MovingPart(replace(by_default, positive=program.positive.union(assumed)), assumed, steep)


def _with_loose_roots(
    rates: Sequence[Expression], resting: Mapping[str, Expression], program: Program, tick: Tick
) -> list[Expression]:
    """With a symbol for each root and real power of resting states whose argument may come to 0 while they rest.

    A norm is Lipschitz even there. An argument that is 0 throughout is for `is_lipschitz` to judge.
    """
    order, with_resting = steps(rates), depending_on(resting, rates)
    roots = [step for step in order if step.operation == "sqrt" and not legs_of(step.operands[0])]
    roots += [step for step in steps(own for own in order if own.operation == "exp") if step.operation == "log"]
    roots = [step for step in roots if step in with_resting]
    arguments = substitute([step.operands[0] for step in roots], resting)
    varying = depending_on(program.states + program.inputs, arguments)
    ranges = proved_ranges(arguments, positive := program.positive - set(program.states))

    def is_safe(own: Expression) -> bool:
        if (own in ranges and ranges[own].is_nonzero) or is_proved_zero(own, tick):
            return True
        return own not in varying and is_proved_nonzero(own, positive)

    loose = {step: place for place, step in enumerate(roots) if not is_safe(arguments[place])}
    return evaluate(rates, lambda step, own: symbol(f'"root {loose[step]}') if step in loose else rebuilt(step, own))


class _Reducer:
    """`signed` collects the expressions whose sign it has used."""

    def __init__(self, positive: Collection[str], is_regular: bool, steep: Collection[str], tick: Tick) -> None:
        self._positive, self._is_regular, self._steep, self._tick = positive, is_regular, steep, tick
        self.signed: list[Expression] = []
        self.has_folded_power = False

    def reduced(self, program: Program) -> Program:
        """Once a base rests at 0 its power is 0, and that may bring further states to rest."""
        while resting := self._resting(program):
            pairs = zip(program.states, program.rates, strict=True)
            rates = {name: rate for name, rate in pairs if name not in resting}
            formulas = [*rates.values(), *program.outputs]
            if not self._are_defined(formulas, resting):
                break
            roots = evaluate(substitute(formulas, resting), self._without_powers_of_zero)
            program = replace(
                program,
                states=tuple(rates),
                rates=tuple(roots[: len(rates)]),
                outputs=tuple(roots[len(rates) :]),
                initial={name: value for name, value in program.initial.items() if name not in resting},
                omits_resting_states=True,
            )
        return program

    def _resting(self, program: Program) -> dict[str, Expression]:
        """The largest such set, with its values."""
        rates, resting = dict(zip(program.states, program.rates, strict=True)), dict(program.initial)
        reads, doubted = {name: set(symbols_in([rates[name]])) for name in resting}, list(resting)
        while resting:
            moving = self._moving({name: rates[name] for name in doubted}, resting)
            if not moving:
                own = [rates[name] for name in resting]
                loose = _with_loose_roots(own, resting, program, self._tick)
                moving = self._moving(dict(zip(resting, loose, strict=True)), resting) if loose != own else set()
            if not moving and not self._are_lipschitz(program, resting, resting):
                moving = {name for name in resting if not self._are_lipschitz(program, [name], resting)} or set(resting)
            if not moving:
                break
            self._tick()
            resting = {name: value for name, value in resting.items() if name not in moving}
            doubted = [name for name in resting if not moving.isdisjoint(reads[name])]
        return resting

    def _moving(self, rates: Mapping[str, Expression], resting: Mapping[str, Expression]) -> set[str]:
        speeds = evaluate(substitute(list(rates.values()), resting), self._without_plain_roots)
        return {name for name, speed in zip(rates, speeds, strict=True) if not is_proved_zero(speed, self._tick)}

    def _are_defined(self, formulas: Sequence[Expression], resting: Mapping[str, Expression]) -> bool:
        """A factor of 0 would hide a divisor that is 0 too, or a negative power of 0."""
        order = steps(formulas)
        parts = [step.operands[1] for step in order if step.operation == "/"]
        parts += [1 + step for step in order if step.operation == "exp"]
        values = evaluate(substitute(parts, resting), self._without_powers_of_zero)
        return number(0) not in values and LOG_OF_ZERO not in steps(values)

    def _are_lipschitz(self, program: Program, states: Collection[str], resting: Mapping[str, Expression]) -> bool:
        rates = tuple(rate for name, rate in zip(program.states, program.rates, strict=True) if name in states)
        return self._is_regular or is_lipschitz(
            replace(program, rates=rates, outputs=()), resting, self._steep, self._tick
        )

    def _sign(self, expression: Expression) -> int:
        """0 unless intervals show it."""
        self._tick()
        found = proved_ranges([expression], self._positive).get(expression)
        if found is None or not found.is_nonzero:
            return 0
        self.signed.append(expression)
        return 1 if found.is_positive else -1

    def _without_plain_roots(self, step: Expression, operands: list[Expression]) -> Expression:
        step = rebuilt(step, operands)
        if (unknown := as_unknown_power(step, self._steep)) and is_proved_zero(unknown[0], self._tick):
            return number(0)
        if (power := as_power(step)) is None:
            return step
        base, exponent = power
        if exponent > 0 and not self._is_regular and is_proved_zero(base, self._tick):
            return number(0)
        if (root := plain_root(base, exponent.denominator)) is None or not (sign := self._sign(root)):
            return step
        return (sign * root) ** exponent.numerator if sign > 0 or exponent.denominator % 2 == 0 else step

    def _without_powers_of_zero(self, step: Expression, operands: list[Expression]) -> Expression:
        """0^n is exp(n log 0), which is 0 if n > 0."""
        if step.operation == "exp" and operands[0].operation == "*" and LOG_OF_ZERO in operands[0].operands:
            exponent = operands[0].operands[operands[0].operands[0] is LOG_OF_ZERO]
            if LOG_OF_ZERO not in steps([exponent]) and self._sign(exponent) > 0:
                self.has_folded_power = True
                return number(0)
        return rebuilt(step, operands)
