"""Initial values that formulas use, as x(0), and those that follow from x'(0) = 0."""

import random
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import ball, enclose, excludes_zero
from ratreal.expressions.expression import Expression, depending_on, derivative, steps, symbol, symbols_in
from ratreal.formats.grammar.syntax import TextError, pointing_at
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.plans.plan import start_name
from ratreal.models.terms import ZERO, Meanings, is_undefined
from ratreal.precision import working_precision

# Elimination makes a cubic number of steps. More states than this come to rest by an equilibration.
_MOST_SOLVED = 40
_PIVOT_BITS = 256


def with_starts(
    model: OdeModel, remembered: Mapping[str, int], resting: Mapping[str, int], given: Mapping[str, int]
) -> OdeModel | None:
    """The tables have where each state's x(0) is used, its x'(0) = 0 stands, and its initial value is given.

    Each x(0) comes as a parameter, and stays one if nothing gives its value. None if the rest cannot be solved for.
    """
    if not remembered and not resting:
        return model
    for name in (name for name in resting if name not in model.states or name == model.clock):
        raise TextError(resting[name], f"{name} is not a state. Give its rate too: {name}' = ...")
    starts = {state: value for state, value in zip(model.states, model.initial, strict=True) if value}
    if resting:
        with pointing_at(min(resting.values())):
            solved = _rest(model, list(resting), starts)
        if solved is None:
            return None
        for name in (name for name in resting if name in given):
            raise TextError(given[name], f"{name}'(0) = 0 determines where {name} starts. Keep one of the two.")
        starts |= solved
    values = Meanings({start_name(state): value for state, value in starts.items()}.get)

    def value(formula: Expression, offset: int) -> Expression:
        with pointing_at(offset):
            found = values(formula)
        if is_undefined(found):
            raise TextError(offset, f"with the initial values put in, {found.detail}")
        return found

    first = min([*remembered.values(), *resting.values()])
    starts = {state: value(formula, given.get(state, first)) for state, formula in starts.items()}
    modes = tuple(
        Mode(mode.values, *(tuple(value(root, first) for root in part) for part in (mode.rates, mode.outputs)))
        for mode in model.modes
    )
    used = {*symbols_in(starts.values()), *map(start_name, remembered)}
    named = {state: start_name(state) for state in model.states if state not in starts and start_name(state) in used}
    for name in (name for name in resting if name in (*model.positive, *model.real)):
        raise TextError(resting[name], f"{name} starts at rest, so there is no sign to state. Name its parameters.")
    return replace(
        model,
        parameters=(*{*model.parameters, *named.values()}.difference(map(start_name, starts)),),
        modes=modes,
        initial=tuple(symbol(named[state]) if state in named else starts.get(state) for state in model.states),
        positive=tuple(named.get(name, name) for name in model.positive),
        real=tuple(named.get(name, name) for name in model.real),
    )


def _rest(model: OdeModel, resting: list[str], starts: Mapping[str, Expression]) -> dict[str, Expression] | None:
    """The one solution, if the equations are affine in these states and regular. Others' starts stand as x(0)."""
    unknown = {start_name(state): symbol(state) for state in resting}
    others = {state: symbol(start_name(state)) for state in model.states if state not in resting}
    known = {start_name(state): value for state, value in starts.items() if state not in resting}
    at_start = Meanings((dict.fromkeys(model.free_inputs, ZERO) | others | known | unknown).get)
    rates = dict(zip(model.states, model.modes[0].rates, strict=True))
    equations = [at_start(rates[state]) for state in resting]
    for equation in filter(is_undefined, equations):
        raise RatrealError(f"at the start, {equation.detail}")
    if len(resting) > _MOST_SOLVED or not _is_affine(equations, resting):
        return None
    at_zero = Meanings(dict.fromkeys(resting, ZERO).get)
    columns = [derivative(equations, {state: 1}) for state in resting]
    rows = [[*row, -at_zero(equation)] for *row, equation in zip(*columns, equations, strict=True)]
    solution = _solved(rows)
    return solution and dict(zip(resting, solution, strict=True))


def _is_affine(equations: list[Expression], names: list[str]) -> bool:
    moving = depending_on(names, equations)
    for step in (step for step in steps(equations) if step in moving and step.operands):
        is_linear = step.operation == "*" and not moving.issuperset(step.operands)
        if not (
            is_linear or step.operation in ("+", "-") or (step.operation == "/" and step.operands[1] not in moving)
        ):
            return False
    return True


def _solved(rows: list[list[Expression]]) -> list[Expression] | None:
    """Gauss-Jordan elimination. A pivot must be proved not to be 0, by its value at one point."""
    rng = random.Random(0)
    entries = [entry for row in rows for entry in row]
    with working_precision(_PIVOT_BITS):
        point = {name: ball(Fraction(rng.randrange(2**30, 2**31), 2**30)) for name in symbols_in(entries)}
        for place in range(len(rows)):
            column = enclose([row[place] for row in rows[place:]], point)
            chosen = next((index for index, value in enumerate(column, place) if excludes_zero(value)), None)
            if chosen is None:
                return None
            rows[place], rows[chosen] = rows[chosen], rows[place]
            pivot = rows[place]
            for row in (row for row in rows if row is not pivot and row[place] is not ZERO):
                factor = row[place] / pivot[place]
                row[place:] = [
                    ZERO,
                    *(a - factor * b for a, b in zip(row[place + 1 :], pivot[place + 1 :], strict=True)),
                ]
    return [_quotient(row[-1], row[place]) for place, row in enumerate(rows)]


def _quotient(top: Expression, bottom: Expression) -> Expression:
    """Without the two minus signs that -kin/-kout would have."""
    if all(part.operation == "-" and part.operands[0] is ZERO for part in (top, bottom)):
        return top.operands[1] / bottom.operands[1]
    return top / bottom
