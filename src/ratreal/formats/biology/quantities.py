"""What each name of an SBML model becomes in a study, and what it means at the start and during a run.

What moves is a state. A constant that experiments change, or whose initial assignment they change, is a setting.
An unknown is a parameter. Everything else is replaced by its rule or its value.
"""

from collections.abc import Collection, Sequence

from ratreal.expressions.expression import Expression, derivative, steps, symbol, symbols_in
from ratreal.formats.biology.sbml import SbmlModel
from ratreal.models.study import Experiment, Formulas, Period
from ratreal.models.terms import (
    ONE,
    RATE_MARK,
    TIME,
    ZERO,
    Identifiers,
    Meanings,
    dependents,
    reached,
    term,
    undefined,
)

_NO_DERIVATIVE = ("pow", "if", ">", ">=", "truth", "floor", "factorial", "undefined")


def periods_of(experiment: Experiment) -> tuple[Period, ...]:
    return (*filter(None, [experiment.equilibration]), *experiment.periods)


class Quantities:
    """The experiments have every change that a period makes among its `assignments`. The `unknowns` must not move.

    It is the amount that stays when a compartment changes. So `amounts` names the state that stands for each
    concentration there, but for the `diluted` species, whose rate rules are about the concentration itself.
    """

    def __init__(self, model: SbmlModel, unknowns: Collection[str], experiments: Sequence[Experiment]) -> None:
        self._model, self._unknowns = model, set(unknowns)
        periods = [period for experiment in experiments for period in periods_of(experiment)]
        outputs = [pair for each in experiments for pair in (*each.outputs.items(), *each.steady_outputs.items())]
        self.names = Identifiers([*model.names, *unknowns, *dict(outputs), *(event.name for event in model.events)])
        self._targets = {name for period in periods for name in period.assignments}
        self.moving = model.moving
        changing = self._changing_compartments()
        self.amounts = {
            name: self.names.fresh(f"{name}_amount")
            for name, home in model.homes.items()
            if home in changing and name not in model.rules and name not in model.rate_rules
        }
        self._species_of = {amount: name for name, amount in self.amounts.items()}
        self.diluted = [name for name in model.rate_rules if model.homes.get(name) in changing]
        self.moving |= set(self.amounts)
        self.moving |= self._changed_by_formulas(experiments)
        self.states = [self.amounts.get(name, name) for name in model.starts if name in self.moving]
        changes = [formula for period in periods for formula in period.assignments.values()]
        used = model.influences([*(formula for _, formula in outputs), *changes, *map(symbol, self.moving)])
        changed = self._targets | (used & dependents({TIME, *self._targets}, model.starts, self._origin))
        self.settings = dict.fromkeys(name for name in model.starts if name in changed and name not in self.moving)
        self.by_default = self.at_start({}, ZERO, keeps_settings=False)
        self.running = Meanings(self._while_running)

    def _rule(self, name: str) -> list[Expression]:
        """What the name's value depends on at the same instant."""
        if name.endswith(RATE_MARK):
            return [symbol(TIME)]
        if name in self._model.rules:
            return [self._model.rules[name]]
        return [symbol(self._model.homes[name])] if name in self._model.homes else []

    def _origin(self, name: str) -> list[Expression]:
        """What the name's value depends on at the start."""
        if name.endswith(RATE_MARK):
            return [self.rate(name.removesuffix(RATE_MARK))]
        if name in self._model.rules:
            return [self._model.rules[name]]
        return [self._model.starts[name]] if name in self._model.starts and name not in self._unknowns else []

    def _changing_compartments(self) -> set[str]:
        """A condition that sets a size itself keeps the concentrations, so that does not count."""
        homes = set(self._model.homes.values())
        varying = dependents({TIME, *self.moving, *self._targets}, homes, self._rule)
        return {home for home in homes & varying if home in self.moving or home in self._model.rules}

    def _changed_by_formulas(self, experiments: Sequence[Experiment]) -> set[str]:
        """A setting takes only parameters, and a period sees its new value. So these constants must be states."""
        later = [period for experiment in experiments for period in periods_of(experiment)[1:]]
        changes = {pair for period in later for pair in period.assignments.items()}
        formulas = [formula for _, formula in changes]
        varying = dependents({TIME, *self.moving, *self._targets}, symbols_in(formulas), self._origin)
        found = {name for name, formula in changes if not varying.isdisjoint(symbols_in([formula]))}
        return found | (reached(formulas, self._while_running_sources) & self._targets)

    def _while_running_sources(self, name: str) -> list[Expression]:
        return self._origin(name) if name.endswith(RATE_MARK) or name in self._model.rules else []

    def rate(self, name: str) -> Expression:
        model = self._model
        if name in model.rate_rules:
            return model.rate_rules[name]
        if name in self._species_of:
            return model.fluxes.get(self._species_of[name], ZERO)
        if name in model.rules or name in self.amounts:
            formula = model.rules.get(name) or self._concentration(name)
            if any(step.operation in _NO_DERIVATIVE for step in steps([formula])):
                return undefined(f"rateOf is not supported for the rule of {name}. Give {name} a rate rule.")
            return derivative([formula], {each: symbol(each + RATE_MARK) for each in symbols_in([formula])})[0]
        if name.endswith(RATE_MARK):
            return undefined(f"rateOf is not supported for a rule that uses rateOf({name[:-1]}). Use a rate rule.")
        flux = ONE if name == TIME else model.fluxes.get(name, ZERO)
        return term("/", flux, symbol(model.homes[name])) if name in model.homes else flux

    def _concentration(self, species: str) -> Expression:
        return symbol(self.amounts[species]) / symbol(self._model.homes[species])

    def size(self, species: str) -> Expression:
        """Of its compartment, during a run."""
        return self.running(symbol(self._model.homes[species]))

    def _while_running(self, name: str) -> Expression | None:
        if name in self.amounts:
            return self._concentration(name)
        if sources := self._while_running_sources(name):
            return sources[0]
        if name in self._model.starts and not (name in self.moving or name in self.settings or name in self._unknowns):
            return self.by_default(symbol(name))
        return None

    def at_start(self, changes: Formulas, time: Expression, *, keeps_settings: bool) -> Meanings:
        """The `changes` of a first period take the place of initial assignments."""

        def define(name: str) -> Expression | None:
            if keeps_settings and name in self.settings:
                return None
            if (species := self._species_of.get(name)) is not None:
                return symbol(species) * symbol(self._model.homes[species])
            return time if name == TIME else changes.get(name) or next(iter(self._origin(name)), None)

        return Meanings(define)
