"""Jets for a model that starts with z = 0 under a power z^n of unknown n, where it has no Taylor series.

For n > 1 and z > 0 after the start, the outputs are analytic in n and the other unknowns, so the rank at
one integer n = N is a lower bound. With z ~ t^k, the sensitivity to n is P(t) log t + Q(t), where P is the
response to the factor 1 + k·ε on z^N. No power series cancels log t, so the rank of the P adds to that of
the other unknowns. In the program made here, the name n stands for ε.
"""

import random
from collections.abc import Mapping
from dataclasses import replace

from flint import arb

from ratreal.analysis.ode.identities import is_proved_zero
from ratreal.jets.ode.program import Program
from ratreal.models.balls import enclose
from ratreal.models.expressions import Expression, derivative, evaluate, number, steps, substitute, symbol

# Past the powers that models spell out, with which z^N might coincide.
_FIRST_EXPONENT = 5
_MOST_STEPS = 20_000
_HIGHEST_ORDER = 12
_DRAWS = 200


def at_integer_exponents(program: Program) -> Program | None:
    """None unless each base is shown to be positive just after the start, on an open set of the unknowns."""
    powers = {step: power for step in steps(program.roots) if (power := _as_power(step, program.parameters))}
    starts = substitute([base for base, _ in powers.values()], program.initial)
    vanishing = [step for step, start in zip(powers, starts, strict=True) if is_proved_zero(start)]
    names = dict.fromkeys(powers[step][1] for step in vanishing)
    values = {name: _FIRST_EXPONENT + place for place, name in enumerate(names)}
    bases = {step: base for step, (base, name) in powers.items() if name in values}

    def rewritten(roots: list[Expression], orders: Mapping[Expression, int]) -> list[Expression]:
        done: dict[Expression, Expression] = {}

        def rule(step: Expression, operands: list[Expression]) -> Expression:
            if step in bases:
                name = powers[step][1]
                done[step] = done[bases[step]] ** values[name] * (1 + orders.get(step, 0) * symbol(name))
            elif step.operation == "symbol" and step.detail in values:
                done[step] = number(values[step.detail])
            else:
                done[step] = Expression(step.operation, tuple(operands), step.detail)
            return done[step]

        return substitute(evaluate(roots, rule), {})  # which folds the constants

    plain = _with_roots(program, rewritten(program.roots, {}))
    leading = [_leading_term(plain, base) for base in rewritten(list(bases.values()), {})]
    found = [term for term in leading if term is not None]
    if len(found) < len(bases) or not _can_be_positive(plain, [coefficient for _, coefficient in found]):
        return None
    orders = {step: order for step, (order, _) in zip(bases, found, strict=True)}
    marked = _with_roots(program, rewritten(program.roots, orders))
    return replace(marked, initial={**marked.initial, **dict.fromkeys(values, number(0))}, exponents=tuple(values))


def _as_power(step: Expression, parameters: tuple[str, ...]) -> tuple[Expression, str] | None:
    if step.operation == "exp" and step.operands[0].operation == "*":
        for exponent, logarithm in (step.operands[0].operands, step.operands[0].operands[::-1]):
            if exponent.operation == "symbol" and exponent.detail in parameters and logarithm.operation == "log":
                return logarithm.operands[0], exponent.detail
    return None


def _with_roots(program: Program, roots: list[Expression]) -> Program:
    rates, outputs = len(program.rates), len(program.rates) + len(program.outputs)
    initial = dict(zip(program.initial, roots[outputs:], strict=True))
    return replace(program, rates=tuple(roots[:rates]), outputs=tuple(roots[rates:outputs]), initial=initial)


def _leading_term(program: Program, base: Expression) -> tuple[int, Expression] | None:
    """The first derivative at the start that is not proved 0. An input's own derivatives can only come later."""
    velocities = dict(zip(program.states, program.rates, strict=True))
    for order in range(_HIGHEST_ORDER + 1):
        if not is_proved_zero(value := substitute([base], program.initial)[0]):
            return order, value
        if len(steps([base := derivative([base], velocities)[0]])) > _MOST_STEPS:
            break
    return None


def _can_be_positive(program: Program, coefficients: list[Expression]) -> bool:
    """All at one point, where the rest of the model is real."""
    rng, others = random.Random(0), steps(substitute(program.roots, program.initial))
    for draw in range(_DRAWS):
        signs = (1, -1) if draw % 2 else (1,)
        names = program.variables + program.inputs
        values = enclose(coefficients + others, {n: arb(rng.choice(signs) * 2 ** rng.gauss(-1, 2)) for n in names})
        if all(value > 0 for value in values[: len(coefficients)]) and all(value.is_finite() for value in values):
            return True
    return False
