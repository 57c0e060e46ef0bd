"""From an SBML model and what was done to it, to a study."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ratreal.errors import RatrealError, located
from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.formats.biology.events import events_on_states, tie_warnings
from ratreal.formats.biology.quantities import Quantities, periods_of
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.formats.biology.unknowns import Unknown, introduce_unknowns
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.study import Event, Experiment, Formulas, Period, Study
from ratreal.models.terms import ONE, ZERO, Lowering, is_undefined, replaced, term


def assemble(model: SbmlModel, unknowns: Sequence[Unknown], experiments: Sequence[Experiment]) -> Study:
    """The experiments are in the model's own names, with every change that a period makes among its `assignments`."""
    named = introduce_unknowns(model, unknowns)
    return _Assembly(model, Quantities(model, named, experiments)).study(named, experiments)


class _Assembly:
    def __init__(self, model: SbmlModel, quantities: Quantities) -> None:
        self.model, self.quantities = model, quantities
        self.lower = Lowering(quantities.names)
        at_start = quantities.at_start({}, ZERO, keeps_settings=True)
        self.rates = self._running({name: quantities.rate(name) for name in quantities.states})
        self.initial = {name: at_start(symbol(name)) for name in quantities.states}
        self.defaults = {name: quantities.by_default(symbol(name)) for name in quantities.settings}
        self.in_dynamics = set(symbols_in([*self.rates.values(), *map(quantities.running, model.event_formulas)]))

    def study(self, unknowns: dict[str, Unknown], plans: Sequence[Experiment]) -> Study:
        rates = self._lowered(self.rates, "the rate of")
        events = tuple(map(self._event, events_on_states(self.model.events, self.quantities)))
        experiments = tuple(map(self._experiment, plans))
        # No experiment needs an initial value or a default that is undefined: `_first_period` has seen to that.
        starts = {name: value for name, value in self.initial.items() if not is_undefined(value)}
        starts = self._lowered(starts, "the start of")
        defaults = {name: ONE if is_undefined(value) else value for name, value in self.defaults.items()}
        defaults = self._lowered(defaults, "the value of")
        for carrier in [name for event in events for name in event.assignments if name not in rates]:
            rates[carrier] = starts[carrier] = ZERO
        if (clock := self.lower.clock) is not None:
            rates[clock], starts[clock] = ONE, ZERO
        model = OdeModel(
            states=tuple(rates),
            parameters=(*unknowns, *defaults, *(switch.name for switch in self.lower.switches)),
            outputs=(),
            modes=(Mode((), tuple(rates.values()), ()),),
            initial=tuple(map(starts.get, rates)),
            positive=tuple(name for name, unknown in unknowns.items() if unknown.is_positive),
            real=tuple(name for name, unknown in unknowns.items() if not unknown.is_positive),
            clock=clock,
            lists_parameters=True,
        )
        return Study(
            model=model,
            experiments=experiments,
            settings=defaults,
            switches=tuple(self.lower.switches),
            events=events,
            bounds={name: unknown.bounds for name, unknown in unknowns.items() if unknown.is_bounded},
            nominal={name: unknown.nominal for name, unknown in unknowns.items() if unknown.nominal is not None},
            warnings=(*self.model.warnings, *tie_warnings(self.model.events, self.quantities)),
        )

    def _lowered(self, formulas: Formulas, role: str) -> dict[str, Expression]:
        lowered = {}
        for name, formula in formulas.items():
            with located(f"{role} {name}"):
                lowered[name] = self.lower(formula)
        return lowered

    def _running(self, formulas: Formulas) -> dict[str, Expression]:
        return {name: self.quantities.running(formula) for name, formula in formulas.items()}

    def _event(self, event: Event) -> Event:
        with located(f"event {event.name}"):
            return replace(
                event,
                trigger=self.lower(event.trigger),
                assignments=self._lowered(event.assignments, "the new value of"),
                priority=event.priority and self.lower(event.priority),
            )

    def _experiment(self, plan: Experiment) -> Experiment:
        with located(f"experiment {plan.name}"):
            outputs, steady_outputs = self._running(plan.outputs), self._running(plan.steady_outputs)
            first, *later = periods_of(plan)
            first = self._first_period(first, [*outputs.values(), *steady_outputs.values()])
            periods = (first, *map(self._later_period, later))
            return replace(
                plan,
                equilibration=plan.equilibration and first,
                periods=periods[plan.equilibration is not None :],
                outputs=self._lowered(outputs, "the output"),
                steady_outputs=self._lowered(steady_outputs, "the output"),
            )

    def _first_period(self, period: Period, outputs: Sequence[Expression]) -> Period:
        quantities, given, starts = self.quantities, period.assignments, self.initial
        values = quantities.at_start(given, period.start, keeps_settings=False)
        settings = {name: values(symbol(name)) for name in quantities.settings}
        if period.start is not ZERO or not quantities.moving.isdisjoint(given):
            at_start = quantities.at_start(given, period.start, keeps_settings=True)
            starts = {name: at_start(symbol(name)) for name in quantities.states}
        for name, value in starts.items():
            if is_undefined(value):
                raise RatrealError(f"the start of {name}: {value.detail}")
        if lacking := [name for name, value in settings.items() if is_undefined(value)]:
            used = self.in_dynamics.union(symbols_in([*outputs, *starts.values()]))
            if needed := [name for name in lacking if name in used]:
                raise RatrealError(f"the value of {needed[0]}: {settings[needed[0]].detail}")
        return Period(
            start=period.start,
            settings=self._lowered(_differing(settings, self.defaults, given), "the value of"),
            assignments=self._lowered(_differing(starts, self.initial, given), "the start of"),
        )

    def _later_period(self, period: Period) -> Period:
        """Unlike an event, a condition that changes a size keeps the concentrations."""
        quantities, changes = self.quantities, self._running(period.assignments)
        settings = {name: value for name, value in changes.items() if name in quantities.settings}
        jumps = {name: changes[name] for name in changes if name not in settings and name not in quantities.amounts}
        for name, amount in quantities.amounts.items():
            if name in changes or self.model.homes[name] in changes:
                concentration = changes.get(name) or quantities.running(symbol(name))
                jumps[amount] = term("*", concentration, replaced(quantities.size(name), jumps))
        return Period(
            start=period.start,
            settings=self._lowered(settings, "the value of"),
            assignments=self._lowered(jumps, "the new value of"),
        )


def _differing(values: Formulas, usual: Formulas, given: Collection[str]) -> dict[str, Expression]:
    return {name: value for name, value in values.items() if name in given or value is not usual[name]}
