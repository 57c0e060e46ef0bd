"""A study that is one plain experiment, as an ODE model."""

from dataclasses import replace

from ratreal.expressions.expression import substitute, symbols_in
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.study import Study


def as_ode_model(study: Study) -> OdeModel | None:
    """None if it has more than one run of one system from time 0: further periods, switches or steady states."""
    model, (experiment, *others) = study.model, study.experiments
    period, *later = experiment.periods
    if others or later or study.switches or study.events or experiment.equilibration or experiment.steady_outputs:
        return None
    reads_states = not set(model.states).isdisjoint(symbols_in(period.assignments.values()))
    if period.start.rational != 0 or not experiment.outputs or reads_states:
        return None
    settings = {**study.settings, **period.settings}
    starts = (period.assignments.get(state, start) for state, start in zip(model.states, model.initial, strict=True))
    modes = []
    for mode in model.modes:
        values = settings | dict(zip(model.finite_inputs, mode.values, strict=True))
        rates, outputs = (tuple(substitute(roots, values)) for roots in (mode.rates, [*experiment.outputs.values()]))
        modes.append(Mode(mode.values, rates, outputs))
    above_zero = [name for name, (low, _) in study.bounds.items() if low is not None and low >= 0]
    positive = {*model.positive, *above_zero}.difference(study.settings)
    return replace(
        model,
        parameters=study.parameters,
        outputs=tuple(f"output {name}" for name in experiment.outputs),
        modes=tuple(modes),
        initial=tuple(start and substitute([start], settings)[0] for start in starts),
        positive=tuple(positive),
        real=tuple({*model.real, *study.bounds}.difference(positive, study.settings)),
        source=None,
    )
