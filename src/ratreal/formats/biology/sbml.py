"""What an SBML model says, as terms in its own identifiers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.expressions.expression import Expression, number, symbol, symbols_in
from ratreal.formats.biology.documents import open_document
from ratreal.formats.biology.mathml import MathReader, decimal
from ratreal.formats.files import read_text
from ratreal.limits import MAX_SBML_BYTES
from ratreal.models.operators import applied
from ratreal.models.study import Event
from ratreal.models.terms import ONE, RATE_MARK, TIME, ZERO, Identifiers, reached, replaced, term, undefined
from ratreal.text import listed


@dataclass
class SbmlModel:
    """A name with an assignment rule is in `rules`, as is a reaction, which stands for its rate. Others have `starts`.

    `fluxes` are the amounts per time that reactions add to species. `homes` has the compartment of each species whose
    name means a concentration. The `parameters` include the local ones, as REACTION_NAME.
    """

    starts: dict[str, Expression] = field(default_factory=dict)
    rules: dict[str, Expression] = field(default_factory=dict)
    rate_rules: dict[str, Expression] = field(default_factory=dict)
    fluxes: dict[str, Expression] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    species: list[str] = field(default_factory=list)
    compartments: list[str] = field(default_factory=list)
    parameters: list[str] = field(default_factory=list)
    local_names: dict[str, str] = field(default_factory=dict)
    initially_assigned: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {*self.starts, *self.rules}

    @property
    def moving(self) -> set[str]:
        """What reactions, rate rules and events change."""
        return {*self.fluxes, *self.rate_rules, *(name for event in self.events for name in event.assignments)}

    @property
    def event_formulas(self) -> list[Expression]:
        return [
            formula
            for event in self.events
            for formula in (event.trigger, event.priority or ZERO, *event.assignments.values())
        ]

    @property
    def dynamics(self) -> list[Expression]:
        """Every formula that moves something."""
        sizes = map(symbol, dict.fromkeys(self.homes.values()))
        return [*self.fluxes.values(), *self.rate_rules.values(), *self.event_formulas, *sizes]

    def sources(self, formulas: Iterable[Expression]) -> set[str]:
        """The names that these reach through rules and initial values."""

        def definitions(name: str) -> list[Expression]:
            if name.endswith(RATE_MARK):
                return [symbol(name.removesuffix(RATE_MARK))]
            return [each[name] for each in (self.rules, self.starts) if name in each]

        return reached(formulas, definitions)

    def influences(self, formulas: Iterable[Expression]) -> set[str]:
        """The `sources` of these and of the dynamics."""
        return self.sources([*formulas, *self.dynamics, *map(symbol, self.moving)])


def read_sbml(path: Path) -> SbmlModel:
    document = open_document(read_text(path, "Read a part of the model.", MAX_SBML_BYTES))
    return _SbmlReader(document.getModel()).result


class _SbmlReader:
    def __init__(self, model: Any) -> None:
        self.result = SbmlModel()
        self._model = model
        self._math = MathReader({function.getId(): function for function in model.getListOfFunctionDefinitions()})
        self._declared = self._identifiers()
        self._names = Identifiers(self._declared)
        self._gaps: list[str] = []
        self._read_quantities()
        self._read_reactions()
        self._read_rules()
        for place, event in enumerate(model.getListOfEvents(), 1):
            self._read_event(event, self._names.fresh(event.getId() or f"event{place}"))
        self._warn("Where no piece of a piecewise holds, it counts as 0, in {}. Add an otherwise.", self._gaps)
        if model.getNumConstraints():
            self.result.warnings.append("The model's constraints change no equation, and are not checked.")

    def _identifiers(self) -> set[str]:
        model = self._model
        reactions = list(model.getListOfReactions())
        parts = [*model.getListOfCompartments(), *model.getListOfSpecies(), *model.getListOfParameters(), *reactions]
        parts += [reference for reaction in reactions for _, reference in _references(reaction) if reference.isSetId()]
        counts = Counter(part.getId() for part in parts)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise RatrealError(f"two elements have the id {twice[0]}. Rename one.")
        return set(counts)

    def _warn(self, template: str, names: list[str]) -> None:
        if names:
            self.result.warnings.append(template.format(listed(names, 5, "and")))

    def _formula(self, element: Any, place: str, local: dict[str, Expression] | None = None) -> Expression | None:
        """None if the element has no formula, which SBML takes as having no such element."""
        if element is None or not element.isSetMath():
            return None
        gaps = self._math.gaps
        with located(f"line {element.getLine()}, {place}"):
            formula = self._math.read(element.getMath())
            for name in symbols_in([formula]):
                if (plain := name.removesuffix(RATE_MARK)) not in self._declared and plain not in (
                    TIME,
                    *(local or ()),
                ):
                    raise RatrealError(f"{plain} is not defined in the model. Define it, or check the spelling.")
        if self._math.gaps > gaps:
            self._gaps.append(place)
        return replaced(formula, local) if local else formula

    def _read_quantities(self) -> None:
        result, compartments = self.result, {}
        for compartment in self._model.getListOfCompartments():
            name = compartment.getId()
            compartments[name] = compartment
            result.starts[name] = _value(name, compartment.isSetSize(), compartment.getSize())
        result.compartments += compartments
        points = {name for name, compartment in compartments.items() if is_sizeless_point(compartment)}
        for species in self._model.getListOfSpecies():
            name, home = species.getId(), species.getCompartment()
            if home not in compartments:
                raise RatrealError(f"line {species.getLine()}: the compartment of {name} is not defined. Define it.")
            is_point = home in points
            if not (species.getHasOnlySubstanceUnits() or is_point):
                result.homes[name] = home
            if species.isSetInitialAmount():
                amount = decimal(species.getInitialAmount(), name)
                result.starts[name] = term("/", amount, symbol(home)) if name in result.homes else amount
            else:
                value = _value(name, species.isSetInitialConcentration(), species.getInitialConcentration())
                result.starts[name] = value if name in result.homes or is_point else term("*", value, symbol(home))
            result.species.append(name)
        for parameter in self._model.getListOfParameters():
            self._add_parameter(parameter.getId(), parameter)

    def _add_parameter(self, name: str, parameter: Any) -> None:
        self.result.starts[name] = _value(name, parameter.isSetValue(), parameter.getValue())
        self.result.parameters.append(name)

    def _read_reactions(self) -> None:
        species = {each.getId(): each for each in self._model.getListOfSpecies()}
        fluxes, lawless = self.result.fluxes, []
        for reaction in self._model.getListOfReactions():
            name, place = reaction.getId(), f"line {reaction.getLine()}, reaction {reaction.getId()}"
            if reaction.isSetFast() and reaction.getFast():
                raise RatrealError(f"{place}: a fast reaction is not supported. Give it a large rate instead.")
            if (rate := self._rate(reaction)) is None:
                lawless.append(name)
            self.result.rules[name] = rate or ZERO
            net: dict[str, Expression] = {}
            for sign, reference in _references(reaction):
                if (target := reference.getSpecies()) not in species:
                    raise RatrealError(f"{place}: the species {target} is not defined. Define it.")
                net[target] = term(sign, net.get(target, ZERO), self._stoichiometry(reference, name))
            for target, count in net.items():
                if not (count is ZERO or species[target].getBoundaryCondition() or species[target].getConstant()):
                    sign, count = ("-", -count) if (count.rational or 0) < 0 else ("+", count)
                    fluxes[target] = term(sign, fluxes.get(target, ZERO), term("*", count, symbol(name)))
        for name in fluxes:
            if factor := species[name].getConversionFactor() or self._model.getConversionFactor():
                if factor not in self._declared:
                    raise RatrealError(f"the conversion factor {factor} is not defined. Define it as a parameter.")
                fluxes[name] = term("*", symbol(factor), fluxes[name])
        self._warn("There is no kinetic law for {}, so the rate counts as 0.", lawless)

    def _rate(self, reaction: Any) -> Expression | None:
        if (law := reaction.getKineticLaw()) is None:
            return None
        local: dict[str, Expression] = {}
        for parameter in law.getListOfLocalParameters() if law.getLevel() > 2 else law.getListOfParameters():
            name = self._names.fresh(f"{reaction.getId()}_{parameter.getId()}")
            self._add_parameter(name, parameter)
            self.result.local_names[parameter.getId()] = name
            local |= {parameter.getId(): symbol(name), parameter.getId() + RATE_MARK: ZERO}
        return self._formula(law, f"reaction {reaction.getId()}", local)

    def _stoichiometry(self, reference: Any, reaction: str) -> Expression:
        what = f"the stoichiometry of {reference.getSpecies()} in {reaction}"
        value = self._formula(reference.getStoichiometryMath(), what)
        is_formula = value is not None
        if value is None:
            is_given = reference.getLevel() < 3 or reference.isSetStoichiometry()
            # libSBML turns a formula that is a fraction into these two numbers.
            value = term("/", _value(what, is_given, reference.getStoichiometry()), number(reference.getDenominator()))
        if not reference.isSetId():
            return value
        (self.result.rules if is_formula else self.result.starts)[reference.getId()] = value
        return symbol(reference.getId())

    def _target(self, element: Any, name: str) -> str:
        if name not in self.result.starts:
            fault = "is already given by a rule or a kinetic law" if name in self.result.rules else "is not defined"
            raise RatrealError(f"line {element.getLine()}: {name} is assigned to, but {fault}. Correct the target.")
        return name

    def _read_rules(self) -> None:
        result = self.result
        for rule in self._model.getListOfRules():
            if rule.isAlgebraic() and rule.isSetMath():
                raise RatrealError(
                    f"line {rule.getLine()}: an algebraic rule is not supported. Solve it, and use an assignment rule."
                )
            if (formula := self._formula(rule, f"the rule for {rule.getVariable()}")) is None:
                continue
            name = self._target(rule, rule.getVariable())
            if name in result.fluxes or name in result.rate_rules:
                raise RatrealError(
                    f"line {rule.getLine()}: {name} has a rule, and a reaction or another rule changes it too. "
                    "Keep one, or make it a boundary species."
                )
            if rule.isRate():
                result.rate_rules[name] = formula
            else:
                result.rules[name] = formula
                del result.starts[name]
        for assignment in self._model.getListOfInitialAssignments():
            name = assignment.getSymbol()
            if (formula := self._formula(assignment, f"the initial assignment to {name}")) is not None:
                if name in result.initially_assigned:
                    raise RatrealError(f"line {assignment.getLine()}: {name} has two initial assignments. Keep one.")
                result.starts[self._target(assignment, name)] = formula
                result.initially_assigned.add(name)

    def _read_event(self, event: Any, name: str) -> None:
        place = f"event {name}"
        if (trigger := self._formula(event.getTrigger(), place)) is None:
            return
        if self._formula(event.getDelay(), place) not in (None, ZERO):
            raise RatrealError(
                f"line {event.getLine()}, {place}: an event with a delay is not supported. "
                "Put the delay into its trigger."
            )
        assignments = {
            self._target(assignment, assignment.getVariable()): formula
            for assignment in event.getListOfEventAssignments()
            if (formula := self._formula(assignment, place)) is not None
        }
        self.result.events.append(
            Event(
                name=name,
                trigger=applied("and", ONE, trigger),
                assignments=assignments,
                was_triggered=event.getTrigger().getInitialValue(),
                priority=self._formula(event.getPriority(), place),
                is_persistent=event.getTrigger().getPersistent(),
                uses_trigger_values=event.getUseValuesFromTriggerTime(),
            )
        )


def is_sizeless_point(compartment: Any) -> bool:
    """Its species are amounts. Level 3 lets a compartment of no dimension have a size, and then concentrations."""
    model, name = compartment.getModel(), compartment.getId()
    has_size = (
        compartment.isSetSize() or model.getInitialAssignment(name) is not None or model.getRule(name) is not None
    )
    return compartment.getSpatialDimensionsAsDouble() == 0 and not (has_size and compartment.getLevel() > 2)


def _references(reaction: Any) -> list[tuple[str, Any]]:
    return [("-", each) for each in reaction.getListOfReactants()] + [
        ("+", each) for each in reaction.getListOfProducts()
    ]


def _value(name: str, is_given: bool, value: float) -> Expression:
    return decimal(value, name) if is_given else undefined(f"{name} has no value. Give it one.")
