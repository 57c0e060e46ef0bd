"""ODE models to and from rational systems."""

from ratreal.errors import RatrealError
from ratreal.expressions.expression import first_irrational, number, symbol
from ratreal.expressions.notation import unused_name
from ratreal.models import systems
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.systems import RationalSystem
from ratreal.variables import symbols_of, with_symbols


def from_system(system: RationalSystem) -> OdeModel:
    """Derived inputs are written out, and finite inputs put in. An output that is named like a variable is renamed."""
    values = system.input_values
    modes = [Mode((), *system.programs())] if values is None else [Mode(row, *system.programs(row)) for row in values]
    variables = {*system.states, *system.inputs}
    taken = {*variables, *system.output_names}
    return OdeModel(
        states=system.states,
        inputs=system.inputs,
        finite_inputs=() if values is None else system.inputs,
        outputs=tuple(unused_name(name, taken) if name in variables else name for name in system.output_names),
        modes=tuple(modes),
        initial=system.initial or (None,) * system.dimension,
    )


def to_system(model: OdeModel) -> RationalSystem:
    """Parameters become states that do not move. The initial state is kept only if all of it is known.

    The clock is a last output as well as a state, since whoever measures the outputs knows the time.
    """
    roots = (root for mode in model.modes for root in (*mode.rates, *mode.outputs))
    if (step := first_irrational(roots)) is not None:
        raise RatrealError(
            f"{step!r:.60} is not rational, and this needs a rational model. Make it a state, with its "
            "derivative as its equation, or use 'ratreal check', which takes the model as it is."
        )
    if model.free_inputs and model.finite_inputs:
        raise RatrealError("a rational system has free inputs or finite ones, and this model has both. Use one kind.")
    constants = (number(0),) * len(model.parameters)
    clocks = () if model.clock is None else (model.clock,)
    taken = {*model.states, *model.parameters, *model.inputs, *model.outputs}
    readings = tuple(map(symbol, clocks))
    system = RationalSystem(
        states=with_symbols(model.states + model.parameters, symbols_of(model.states)),
        output_names=(*model.outputs, *(unused_name("clock", taken) for _ in clocks)),
        modes=tuple(systems.Mode(mode.rates + constants, mode.outputs + readings) for mode in model.modes),
        inputs=model.inputs,
        input_values=None if model.free_inputs else tuple(mode.values for mode in model.modes),
        initial=tuple(filter(None, model.initial)) if model.has_x0 and not model.parameters else None,
    )
    systems.validate(system)
    return system
