"""Jets for a model that starts with z = 0 under a power z^n of unknown n, where it has no Taylor series.

For n > 1 and z > 0 after the start, the outputs are analytic in n and the other unknowns, so the rank at
one integer n = N is a lower bound. With z ~ t^k, the sensitivity to n is P(t) log t + Q(t), where P is the
response to the factor 1 + k·ε on z^N. No power series cancels log t, so the rank of the P adds to that of
the other unknowns. In the program made here, the name n stands for ε.

The minors of the columns, and of their pairing with the rows, are analytic in n too just after the start. So N also
serves accessibility and minimality.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from ratreal.expressions.enclosures import ball, enclose
from ratreal.expressions.expression import (
    Expression,
    depending_on,
    derivative,
    evaluate,
    number,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.precision import working_precision
from ratreal.proofs.ode.domain import domain_of, undeclared
from ratreal.proofs.ode.kinks import find_borders, proved_ranges
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.roots import as_unknown_power
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick

# Past the powers that models spell out, with which z^N might coincide.
_FIRST_EXPONENT = 5
# A base that is still 0 after so many derivatives, or whose derivatives grow so long, is given up.
_HIGHEST_ORDER, _MOST_STEPS = 12, 20_000
# Enough to meet any pattern of a few signs.
_DRAWS = 200
_BITS = 128


@dataclass(frozen=True)
class RegularStart:
    """The ranks of `program` are lower bounds where the names in `assumed` and the `conditions` are positive."""

    program: Program
    assumed: tuple[str, ...] = ()
    conditions: tuple[Expression, ...] = ()


def at_integer_exponents(program: Program, tick: Tick) -> RegularStart | None:
    """None unless an allowed input makes each base positive just after the start, on an open set of the unknowns."""
    powers = {step: power for step in steps(program.roots) if (power := as_unknown_power(step, program.parameters))}
    starts = substitute([base for base, _ in powers.values()], program.initial)
    vanishing = [step for step, start in zip(powers, starts, strict=True) if is_proved_zero(start, tick)]
    names = dict.fromkeys(powers[step][1] for step in vanishing)
    values = {name: _FIRST_EXPONENT + place for place, name in enumerate(names)}
    kinks = find_borders(program.roots, names).kinks
    if not depending_on(names, kinks).isdisjoint(kinks):  # one integer would show one side only
        return None
    bases = {step: base for step, (base, name) in powers.items() if name in values}

    def rewritten(
        roots: list[Expression], orders: Mapping[Expression, int], *, is_fixed: bool = True
    ) -> list[Expression]:
        """Unless it `is_fixed`, an exponent has its integer value only in the powers of 0."""
        done: dict[Expression, Expression] = {}

        def rule(step: Expression, operands: list[Expression]) -> Expression:
            if step in (bases if is_fixed else vanishing):
                name = powers[step][1]
                done[step] = done[bases[step]] ** values[name] * (1 + orders.get(step, 0) * symbol(name))
            elif is_fixed and step.operation == "symbol" and step.detail in values:
                done[step] = number(values[step.detail])
            else:
                done[step] = Expression(step.operation, tuple(operands), step.detail)
            return done[step]

        return substitute(evaluate(roots, rule), {})  # which folds the constants

    plain = _with_roots(program, rewritten(program.roots, {}))
    if not has_regular_start(plain, tick):
        return None
    # Whether a base rises may depend on an exponent.
    general = _with_roots(program, rewritten(program.roots, {}, is_fixed=False))
    leading = [_leading_term(general, base, tick) for base in rewritten(list(bases.values()), {}, is_fixed=False)]
    found = [term for term in leading if term is not None]
    rising = [coefficient for order, coefficient in found if order]
    assumed = tuple(name for name in undeclared(plain, rising) if name not in values)
    if len(found) < len(bases):
        return None
    coefficients = substitute([coefficient for _, coefficient in found], values)
    inputs = _raising_inputs(plain, coefficients, plain.positive.union(assumed), tick)
    if inputs is None:
        return None
    orders = {step: order for step, (order, _) in zip(bases, found, strict=True)}
    marked = _with_roots(program, rewritten(program.roots, orders))
    marked = replace(marked, initial={**marked.initial, **dict.fromkeys(values, number(0))}, exponents=tuple(values))
    domain = domain_of(marked)
    if domain.assumed or domain.kinks or domain.input_kinks:  # the bases might rise in another region only
        return None
    under_input = substitute(rising, inputs)
    ranges = proved_ranges(under_input, plain.positive.union(assumed, values))
    unshown = (c for c in under_input if not (c in ranges and ranges[c].is_positive))
    return RegularStart(marked, assumed, tuple(dict.fromkeys(unshown)))


def _with_roots(program: Program, roots: list[Expression]) -> Program:
    rates, outputs = len(program.rates), len(program.rates) + len(program.outputs)
    initial = dict(zip(program.initial, roots[outputs:], strict=True))
    return replace(program, rates=tuple(roots[:rates]), outputs=tuple(roots[rates:outputs]), initial=initial)


def _leading_term(program: Program, base: Expression, tick: Tick) -> tuple[int, Expression] | None:
    """The first derivative at the start that is not proved 0, in the unknowns, the inputs and their derivatives."""
    velocities = dict(zip(program.states, program.rates, strict=True))
    for order in range(_HIGHEST_ORDER + 1):
        if not is_proved_zero(value := substitute([base], program.initial)[0], tick):
            return order, value
        velocities |= {_derived(name, order): symbol(_derived(name, order + 1)) for name in program.inputs}
        if len(steps([base := derivative([base], velocities)[0]])) > _MOST_STEPS:
            break
    return None


def _derived(name: str, order: int) -> str:
    return name + '"' * order  # no model's name has a quote


def _raising_inputs(
    program: Program, coefficients: list[Expression], positive: frozenset[str], tick: Tick
) -> dict[str, Fraction] | None:
    """Allowed inputs, with their derivatives, under which all are positive at one point where the model is real."""
    rng, others = random.Random(0), steps(substitute(program.roots, program.initial))
    weights = {_derived(name, order) for name in program.weights for order in range(_HIGHEST_ORDER + 2)}
    names = dict.fromkeys([*program.variables, *symbols_in(coefficients + others)])
    for draw in range(_DRAWS):
        tick()
        signs = (1, -1) if draw % 2 else (1,)
        point = {
            name: (1 if name in positive else rng.choice(signs)) * Fraction(2) ** round(rng.gauss(-1, 2))
            for name in names
        }
        # Finite inputs hold one of their values. A blend might raise a base that each of them lowers first.
        held = rng.choice((None, *program.weights))
        point |= {name: Fraction(name == held) for name in weights}
        inputs = {name: value for name, value in point.items() if name not in program.variables}
        with working_precision(_BITS):
            balls = {name: ball(value) * (1 if name in inputs else 1 + rng.random()) for name, value in point.items()}
            values = enclose(coefficients + others, balls)
        if all(value > 0 for value in values[: len(coefficients)]) and all(value.is_finite() for value in values):
            return inputs
    return None
