"""From an SBML model and what was done to it, to a study.

The experiments come with every change that a period makes among its `assignments`. Here each name of the model becomes
one of four things. What moves is a state. A constant that experiments change, or whose initial assignment they change,
is a setting. An unknown is a parameter. Everything else is replaced by its rule or its value.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ratreal.errors import RatrealError, located
from ratreal.expressions.expression import Expression, derivative, steps, symbol, symbols_in
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.formats.biology.terms import (
    ONE,
    RATE_MARK,
    TIME,
    ZERO,
    Identifiers,
    Lowering,
    Meanings,
    is_undefined,
    reached,
    replaced,
    term,
    undefined,
)
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.study import Event, Experiment, Formulas, Period, Study

_NOT_SMOOTH = ("pow", "if", ">", ">=", "truth", "floor", "factorial")


def assemble(model: SbmlModel, unknowns: Sequence[str], experiments: Sequence[Experiment]) -> Study:
    """The `unknowns` must not move."""
    return _Assembly(model, unknowns, experiments).study()


def _periods(experiment: Experiment) -> tuple[Period, ...]:
    return (*filter(None, [experiment.equilibration]), *experiment.periods)


class _Assembly:
    def __init__(self, model: SbmlModel, unknowns: Sequence[str], experiments: Sequence[Experiment]) -> None:
        self.model, self.unknowns, self.experiments = model, set(unknowns), experiments
        outputs = [name for experiment in experiments for name in (*experiment.outputs, *experiment.steady_outputs)]
        names = Identifiers([*model.names, *unknowns, *outputs, *(event.name for event in model.events)])
        self.lower = Lowering(names)
        self.targets = {name for each in experiments for period in _periods(each) for name in period.assignments}
        self.moving = model.moving
        changing = {home for home in set(model.homes.values()) if self._changes_size(home)}
        # It is the amount that stays when a compartment changes, so there the amount is the state.
        self.amounts = {
            name: names.fresh(f"{name}_amount")
            for name, home in model.homes.items()
            if home in changing and name not in model.rules and name not in model.rate_rules
        }
        self.species_of = {amount: name for name, amount in self.amounts.items()}
        self.diluted = [name for name in model.rate_rules if model.homes.get(name) in changing]
        self.moving |= set(self.amounts)
        self.moving |= self._changed_by_formulas()
        self.states = [self.amounts.get(name, name) for name in model.starts if name in self.moving]
        self.settings = dict.fromkeys(filter(self._is_setting, model.starts))
        self.by_default = self._at_start({}, ZERO, keeps_settings=False)
        self.running = Meanings(self._while_running)

    def _rule(self, name: str) -> list[Expression]:
        """What the name's value depends on at the same instant."""
        if name.endswith(RATE_MARK):
            return [symbol(TIME)]
        if name in self.model.rules:
            return [self.model.rules[name]]
        return [symbol(self.model.homes[name])] if name in self.model.homes else []

    def _origin(self, name: str) -> list[Expression]:
        """What the name's value depends on at the start."""
        if name.endswith(RATE_MARK):
            return [self._rate(name.removesuffix(RATE_MARK))]
        if name in self.model.rules:
            return [self.model.rules[name]]
        return [self.model.starts[name]] if name in self.model.starts and name not in self.unknowns else []

    def _changes_size(self, compartment: str) -> bool:
        sources = reached([symbol(compartment)], self._rule)
        return TIME in sources or not (
            sources.isdisjoint(self.moving) and self.targets.isdisjoint(sources - {compartment})
        )

    def _changed_by_formulas(self) -> set[str]:
        """A setting takes only parameters, and a period sees its new value. So these constants must be states."""
        found: set[str] = set()
        changes = {
            pair for each in self.experiments for later in _periods(each)[1:] for pair in later.assignments.items()
        }
        for name, formula in changes:
            sources = reached([formula], self._origin)
            if TIME in sources or not (sources.isdisjoint(self.moving) and sources.isdisjoint(self.targets)):
                found |= {name} | (sources & self.targets)
        return found

    def _is_setting(self, name: str) -> bool:
        if name in self.moving or name in self.unknowns:
            return False
        sources = reached([symbol(name)], self._origin)
        return TIME in sources or not sources.isdisjoint(self.targets)

    def _rate(self, name: str) -> Expression:
        model = self.model
        if name in model.rate_rules:
            return model.rate_rules[name]
        if name in self.species_of:
            return model.fluxes.get(self.species_of[name], ZERO)
        if name in model.rules or name in self.amounts:
            formula = model.rules.get(name) or symbol(self.amounts[name]) / symbol(model.homes[name])
            if is_undefined(formula) or any(step.operation in _NOT_SMOOTH for step in steps([formula])):
                return undefined(f"rateOf is not supported for the rule of {name}. Give {name} a rate rule.")
            return derivative([formula], {each: symbol(each + RATE_MARK) for each in symbols_in([formula])})[0]
        if name.endswith(RATE_MARK):
            return undefined(f"rateOf is not supported for a rule that uses rateOf({name[:-1]}). Use a rate rule.")
        flux = ONE if name == TIME else model.fluxes.get(name, ZERO)
        return term("/", flux, symbol(model.homes[name])) if name in model.homes else flux

    def _while_running(self, name: str) -> Expression | None:
        if name in self.amounts:
            return symbol(self.amounts[name]) / symbol(self.model.homes[name])
        if name in self.model.rules or name.endswith(RATE_MARK):
            return self._origin(name)[0]
        if name in self.model.starts and not (name in self.moving or name in self.settings or name in self.unknowns):
            return self.by_default(symbol(name))
        return None

    def _at_start(self, changes: Formulas, time: Expression, *, keeps_settings: bool) -> Meanings:
        """The changes of a first period take the place of initial assignments."""

        def define(name: str) -> Expression | None:
            if keeps_settings and name in self.settings:
                return None
            if name in self.species_of:
                return symbol(self.species_of[name]) * symbol(self.model.homes[self.species_of[name]])
            return time if name == TIME else changes.get(name) or next(iter(self._origin(name)), None)

        return Meanings(define)

    def study(self) -> Study:
        rates = self._lowered({name: self.running(self._rate(name)) for name in self.states}, "the rate of")
        events = tuple(map(self._event, self.model.events))
        at_start = self._at_start({}, ZERO, keeps_settings=True)
        initial = {name: at_start(symbol(name)) for name in self.states}
        defaults = {name: self.by_default(symbol(name)) for name in self.settings}
        experiments = []
        for experiment in self.experiments:
            with located(f"experiment {experiment.name}"):
                experiments.append(self._experiment(experiment, initial, defaults))
        known = self._lowered(
            {name: value for name, value in initial.items() if not is_undefined(value)}, "the start of"
        )
        # No experiment needs a default that is undefined: `_first_period` has seen to that.
        settings = self._lowered({name: ONE if is_undefined(v) else v for name, v in defaults.items()}, "the value of")
        if (clock := self.lower.clock) is not None:
            rates[clock], known[clock] = ONE, ZERO
        model = OdeModel(
            states=tuple(rates),
            parameters=(*self.unknowns, *settings, *(switch.name for switch in self.lower.switches)),
            outputs=(),
            modes=(Mode((), tuple(rates.values()), ()),),
            initial=tuple(map(known.get, rates)),
            clock=clock,
            lists_parameters=True,
        )
        return Study(
            model=model,
            experiments=tuple(experiments),
            settings=settings,
            switches=tuple(self.lower.switches),
            events=events,
            warnings=tuple(self.model.warnings),
        )

    def _lowered(self, formulas: Formulas, role: str) -> dict[str, Expression]:
        lowered = {}
        for name, formula in formulas.items():
            with located(f"{role} {name}"):
                lowered[name] = self.lower(formula)
        return lowered

    def _now(self, formulas: Formulas) -> dict[str, Expression]:
        return {name: self.running(formula) for name, formula in formulas.items()}

    def _size(self, species: str) -> Expression:
        return self.running(symbol(self.model.homes[species]))

    def _event(self, event: Event) -> Event:
        """A concentration is assigned at the old size, and a new size keeps the amounts."""
        jumps = {}
        for name, value in self._now(event.assignments).items():
            jumps[self.amounts.get(name, name)] = term("*", value, self._size(name)) if name in self.amounts else value
        for name in self.diluted:
            if (size := replaced(self._size(name), jumps)) is not self._size(name):
                jumps[name] = term("/", term("*", jumps.get(name, symbol(name)), self._size(name)), size)
        with located(f"event {event.name}"):
            return replace(
                event,
                trigger=self.lower(self.running(event.trigger)),
                assignments=self._lowered(jumps, "the new value of"),
                priority=event.priority and self.lower(self.running(event.priority)),
            )

    def _experiment(self, experiment: Experiment, initial: Formulas, defaults: Formulas) -> Experiment:
        outputs, steady_outputs = self._now(experiment.outputs), self._now(experiment.steady_outputs)
        first, *later = _periods(experiment)
        first = self._first_period(first, initial, defaults, [*outputs.values(), *steady_outputs.values()])
        for name, value in initial.items():
            if is_undefined(value) and name not in first.assignments:
                raise RatrealError(f"the start of {name}: {value.detail}")
        periods = (first, *map(self._later_period, later))
        return replace(
            experiment,
            equilibration=experiment.equilibration and first,
            periods=periods[experiment.equilibration is not None :],
            outputs=self._lowered(outputs, "the output"),
            steady_outputs=self._lowered(steady_outputs, "the output"),
        )

    def _first_period(
        self, period: Period, initial: Formulas, defaults: Formulas, outputs: Iterable[Expression]
    ) -> Period:
        given = period.assignments
        values = self._at_start(given, period.start, keeps_settings=False)
        settings = {name: values(symbol(name)) for name in self.settings}
        starts = {}
        if period.start is not ZERO or not self.moving.isdisjoint(given):
            at_start = self._at_start(given, period.start, keeps_settings=True)
            starts = {name: at_start(symbol(name)) for name in self.states}
        if lacking := [name for name, value in settings.items() if is_undefined(value)]:
            rates = [self.running(self._rate(name)) for name in self.states]
            events = map(self.running, self.model.event_formulas)
            used = symbols_in([*outputs, *rates, *events, *(starts or initial).values()])
            if needed := [name for name in lacking if name in used]:
                raise RatrealError(settings[needed[0]].detail)
        return Period(
            start=period.start,
            settings=self._lowered(_differing(settings, defaults, given), "the value of"),
            assignments=self._lowered(_differing(starts, initial, given), "the start of"),
        )

    def _later_period(self, period: Period) -> Period:
        """Unlike an event, a condition that changes a size keeps the concentrations."""
        changes = self._now(period.assignments)
        settings = {name: value for name, value in changes.items() if name in self.settings}
        jumps = {name: value for name, value in changes.items() if name not in settings and name not in self.amounts}
        for name, amount in self.amounts.items():
            if name in changes or self.model.homes[name] in changes:
                concentration = changes.get(name) or self.running(symbol(name))
                jumps[amount] = term("*", concentration, replaced(self._size(name), jumps))
        return Period(
            start=period.start,
            settings=self._lowered(settings, "the value of"),
            assignments=self._lowered(jumps, "the new value of"),
        )


def _differing(values: Formulas, usual: Formulas, given: Mapping[str, object]) -> dict[str, Expression]:
    return {name: value for name, value in values.items() if name in given or value is not usual[name]}
