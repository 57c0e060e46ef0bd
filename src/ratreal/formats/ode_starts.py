"""Initial values that formulas use, as x(0), and those that follow from x'(0) = 0."""

from collections.abc import Mapping
from dataclasses import replace

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.formats.grammar.syntax import TextError, pointing_at
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.plans.plan import start_name
from ratreal.models.resting import solved_rest
from ratreal.models.terms import ZERO, Meanings, is_undefined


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
    return solved_rest({state: at_start(rates[state]) for state in resting})
