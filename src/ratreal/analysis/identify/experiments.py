"""Several experiments as one model."""

from dataclasses import replace
from itertools import product

from ratreal.expressions.expression import Expression, substitute, symbol
from ratreal.limits import check_input_count
from ratreal.models.ode import Mode, OdeModel


def side_by_side(model: OdeModel, count: int) -> OdeModel:
    """Copies x[1], x[2], ... of the states, inputs and outputs, which share the parameters and the time."""
    if count == 1:
        return model
    check_input_count(len(model.modes) ** count)
    runs, own = range(1, count + 1), len(model.states) - bool(model.clock)

    def copies(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{name}[{run}]" for run in runs for name in names)

    def copied(roots: tuple[Expression, ...], run: int) -> list[Expression]:
        return substitute(roots, {name: symbol(f"{name}[{run}]") for name in model.states[:own] + model.inputs})

    def joined(modes: tuple[Mode, ...]) -> Mode:
        rates = (rate for run, mode in enumerate(modes, 1) for rate in copied(mode.rates[:own], run))
        outputs = (output for run, mode in enumerate(modes, 1) for output in copied(mode.outputs, run))
        values = tuple(value for mode in modes for value in mode.values)
        return Mode(values, (*rates, *modes[0].rates[own:]), tuple(outputs))

    def domain(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(copy for name in names for copy in ([name] if name in model.parameters else copies((name,))))

    return replace(
        model,
        states=copies(model.states[:own]) + model.states[own:],
        inputs=copies(model.inputs),
        finite_inputs=copies(model.finite_inputs),
        outputs=copies(model.outputs),
        modes=tuple(map(joined, product(model.modes, repeat=count))),
        initial=model.initial[:own] * count + model.initial[own:],
        positive=domain(model.positive),
        real=domain(model.real),
        source=None,
    )
