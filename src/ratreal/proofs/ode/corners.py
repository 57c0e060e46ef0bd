"""Starts on a kink at which the model is still Lipschitz, so that it has one solution.

A *corner* is an absolute value, a Euclidean norm or a power above 1, of arguments that are 0 at the start. It is
a Lipschitz function of them. So the model is Lipschitz there if it is analytic with a further variable for each corner.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, evaluate, number, rebuilt, substitute, symbol
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.roots import as_power, as_unknown_power, legs_of
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick


def is_lipschitz(program: Program, resting: Mapping[str, Expression], steep: Collection[str], tick: Tick) -> bool:
    """Whether that is shown at some start, if the exponents in `steep` are above 1.

    A power is real on one side only, so `resting` must keep its base at 0.
    """
    start, arguments = dict(program.initial), []

    def are_zero(formulas: list[Expression], values: Mapping[str, Expression]) -> bool:
        return all(is_proved_zero(value, tick) for value in substitute(formulas, values))

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        step = rebuilt(step, operands)
        base, exponent = as_power(step) or (step, Fraction(0))
        if unknown := as_unknown_power(step, steep):
            base, exponent = unknown[0], Fraction(2)
        if exponent == Fraction(1, 2) and (legs := legs_of(base)) and are_zero(legs, start):
            arguments.extend(legs)
        elif exponent > 1 and are_zero([base], resting):
            arguments.append(base)
        else:
            return step
        start[name := f'"corner {len(start)}'] = number(0)
        return symbol(name)

    try:
        formulas = evaluate([*program.rates, *program.outputs], rule)
    except RatrealError:  # a division by zero at the start
        return False
    corners = tuple(name for name in start if name not in program.initial)
    smooth = replace(program, states=program.states + corners, rates=(), outputs=(*formulas, *arguments), initial=start)
    return has_regular_start(smooth, tick)
