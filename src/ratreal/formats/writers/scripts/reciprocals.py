"""A sum of n fractions can expand to 2^n terms. With a variable for each reciprocal, it stays a short polynomial."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, evaluate, number, steps, substitute, symbol
from ratreal.expressions.notation import fresh_names
from ratreal.expressions.rational import RationalFunction
from ratreal.expressions.sums import total
from ratreal.formats.writers.scripts.content import Content
from ratreal.models.ode import Formulas
from ratreal.models.systems import FirstIntegral

MOST_DIVISORS = 8  # 2^8 terms are still short, and the system keeps its own states


def with_reciprocals(content: Content) -> Content:
    """Past MOST_DIVISORS, each divisor q gets a state r = 1/q, with r' = -r^2 q' while the input is held."""
    system = content.system
    divisions = (step for step in steps(system.roots) if step.operation == "/")
    divisors = list(dict.fromkeys(step.operands[1] for step in divisions if step.operands[1].rational is None))
    if content.letters is not None or len(divisors) <= MOST_DIVISORS:
        return content
    taken = {*system.variables, *system.inputs, *content.meanings}
    names = dict(zip(divisors, fresh_names("r", taken), strict=False))

    states = (*system.states, *names.values())
    variables = (*states, *system.variables[system.dimension :])
    cleared = dict(zip(names.values(), _cleared(divisors, names), strict=True))
    expanded = dict(zip(cleared, expand(list(cleared.values()), variables), strict=True))
    modes = []
    for field, outputs in system.modes:
        rates = dict(zip(system.states, _cleared(field, names), strict=True))
        modes.append(Formulas(_with_reciprocal_rates(rates, expanded), tuple(_cleared(outputs, names))))
    meanings = {name: 1 / divisor for divisor, name in names.items()}
    start = dict(zip(system.states, content.initial, strict=False))
    return replace(
        content,
        system=replace(system, states=states, modes=tuple(modes), initial=None),
        variables=variables,
        initial=[*content.initial, *substitute(list(meanings.values()), start)] if start else (),
        meanings={**content.meanings, **meanings},
        integrals=[*content.integrals, *(FirstIntegral(symbol(name) * q, number(1)) for name, q in cleared.items())],
    )


def _cleared(roots: Sequence[Expression], names: Mapping[Expression, str]) -> list[Expression]:
    """With a product by the named reciprocal in place of each division."""

    def rule(step: Expression, operands: list[Expression]) -> Expression:
        if step.operation == "/" and step.operands[1] in names:
            return operands[0] * symbol(names[step.operands[1]])
        return Expression(step.operation, tuple(operands), step.detail)

    return evaluate(roots, rule)


def _with_reciprocal_rates(
    rates: dict[str, Expression], divisors: Mapping[str, RationalFunction]
) -> tuple[Expression, ...]:
    """A divisor comes after those that it holds, so their rates are known by then."""
    for name, q in divisors.items():
        slope = total(q.derivative(state).expression() * rates[state] for state in q.support if state in rates)
        rates[name] = -(symbol(name) ** 2) * slope
    return tuple(rates.values())
