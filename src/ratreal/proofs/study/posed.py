"""A study in the form that its ranks are taken from: named unknowns, free inputs, and every kink a switch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ratreal.errors import RatrealError
from ratreal.expressions.expression import (
    Expression,
    evaluate,
    number,
    rebuilt,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.models.study import Event, Experiment, Formulas, Period, Study, Switch
from ratreal.proofs.ode.domain import is_even_power
from ratreal.proofs.study.domain import StudyDomain
from ratreal.proofs.study.folding import with_values
from ratreal.reaching import reached


@dataclass(frozen=True)
class Phase:
    """A period of an experiment, with the value of every setting. Its formulas may use switches."""

    start: Expression
    settings: Formulas
    assignments: Formulas


class PosedStudy:
    """The rank is over `unknowns`: the parameters, then the initial values that experiments leave open.

    Read formulas from here, not from `study`. In `rates`, `experiments`, `events` and `settings`, |z| is (2s - 1) z for
    a further switch s, which is among `switches` and `kinks`. Finite inputs are blended by the free `weights`, which
    keeps the ranks, and an output that uses them is there once for each of their values. The clock is a state.
    The rank is asked for only where the unknowns in `at_zero` are 0.
    """

    def __init__(self, study: Study, at_zero: Iterable[str] = ()) -> None:
        model, self.at_zero = study.model, tuple(at_zero)
        self.study, self.states, self.clock = study, model.states, model.clock
        self.switches: dict[str, Switch] = {}
        self.kinks: set[str] = set()
        self._reads: dict[Expression, list[str]] = {}
        self._written: dict[Expression, Expression] = {}
        for switch in study.switches:
            argument = self._rewritten([switch.argument])[0]
            self.switches[switch.name] = replace(switch, argument=argument)
        rates, self.weights = _blended([self._rewritten(mode.rates) for mode in model.modes])
        self.rates = dict(zip(model.states, rates, strict=True))
        self.inputs = (*model.free_inputs, *self.weights)
        self.settings = self._formulas(study.settings)
        self.events = tuple(map(self._event, study.events))
        self.experiments = {experiment.name: self._experiment(experiment) for experiment in study.experiments}
        self._initial = self._formulas({s: x for s, x in zip(model.states, model.initial, strict=True) if x})
        self._own = {name: self._open_starts(experiment) for name, experiment in self.experiments.items()}
        self.experiments = {name: self._deciding_before_jumps(each) for name, each in self.experiments.items()}
        for experiment in self.experiments.values():
            self._check_steady_outputs(experiment)
        self.parameters = study.parameters
        origins = {own: state for starts in self._own.values() for state, own in starts.items()}
        if clashes := origins.keys() & set(model.parameters):
            raise RatrealError(f"{min(clashes)} is the name of an initial value in one experiment. Rename it.")
        self.unknowns = (*self.parameters, *origins)
        self.domain = StudyDomain.of(study, origins)

    def phases(self, experiment: Experiment) -> list[Phase]:
        """The equilibration first, if there is one."""
        settings, found = dict(self.settings), []
        for period in filter(None, (experiment.equilibration, *experiment.periods)):
            settings = settings | dict(period.settings)
            found.append(Phase(period.start, settings, period.assignments))
        return found

    def initial(self, experiment: Experiment) -> dict[str, Expression]:
        """Of every state, when the first phase has begun. The values may use its settings, and switches."""
        first = experiment.equilibration or experiment.periods[0]
        values = self._before_jumps(experiment)
        assigned = with_values(list(first.assignments.values()), values)
        return values | dict(zip(first.assignments, assigned, strict=True))

    def _before_jumps(self, experiment: Experiment) -> dict[str, Expression]:
        values = self._initial | {state: symbol(own) for state, own in self._own[experiment.name].items()}
        return values | ({self.clock: (experiment.equilibration or experiment.periods[0]).start} if self.clock else {})

    def _through_switches(self, formulas: Iterable[Expression]) -> set[str]:
        """Their symbols, and those of their switches at any depth."""
        names = symbols_in(formulas)
        if self.switches.keys().isdisjoint(names):
            return set(names)
        return reached(names, {name: self.reads(switch.argument) for name, switch in self.switches.items()})

    def _deciding_before_jumps(self, experiment: Experiment) -> Experiment:
        """Its first assignments get switches of their own, which read the states from before those assignments."""
        first = experiment.equilibration or experiment.periods[0]
        values = self._before_jumps(experiment)
        copies: dict[str, Expression] = {}
        read = self._through_switches(first.assignments.values())
        for name, switch in [pair for pair in self.switches.items() if pair[0] in read]:
            (argument,) = with_values([switch.argument], values | copies)
            if argument is not switch.argument:
                copies[name] = symbol(own := f'{name}"{experiment.name}')
                self.switches[own] = Switch(own, switch.kind, argument)
                self.kinks |= {own} if name in self.kinks else set()
        if not copies:
            return experiment
        assigned = with_values(list(first.assignments.values()), copies)
        first = replace(first, assignments=dict(zip(first.assignments, assigned, strict=True)))
        if experiment.equilibration:
            return replace(experiment, equilibration=first)
        return replace(experiment, periods=(first, *experiment.periods[1:]))

    def _check_steady_outputs(self, experiment: Experiment) -> None:
        inputs = {*self.inputs, *self.study.model.finite_inputs}
        if inputs and experiment.steady_outputs and inputs & self.reaching(experiment.steady_outputs):
            raise RatrealError(
                f"an input reaches the steady outputs of {experiment.name}, so there is no one steady state. "
                "Make the input a setting, with an experiment for each of its values."
            )

    def reads(self, formula: Expression) -> list[str]:
        """Its symbols. They are remembered, since experiments share most formulas."""
        if formula not in self._reads:
            self._reads[formula] = symbols_in([formula])
        return self._reads[formula]

    def reaching(self, outputs: Formulas, *tables: Formulas) -> set[str]:
        """The names with a path to the outputs, through the model and the `tables` of settings and states' values."""
        reads = ({name: self.reads(root) for name, root in table.items()} for table in tables)
        return reached((name for root in outputs.values() for name in self.reads(root)), self.sources, *reads)

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """The symbols that each state's rate and events, and each switch, read."""
        found = {state: symbols_in([rate]) for state, rate in self.rates.items()}
        for event in self.events:
            for state, value in event.assignments.items():
                found[state] += symbols_in(filter(None, [value, event.trigger, event.priority]))
        return found | {name: symbols_in([switch.argument]) for name, switch in self.switches.items()}

    def _open_starts(self, experiment: Experiment) -> dict[str, str]:
        assignments = (experiment.equilibration or experiment.periods[0]).assignments
        read = self._through_switches(assignments.values())
        # A state may itself be called x(0), to remember an initial value.
        is_plain = len(self.study.experiments) == 1 and not any(state.endswith("(0)") for state in self.states)
        label = "(0)" if is_plain else f"[{experiment.name}]"
        unknown = (state for state in self.states if state not in self._initial)
        return {state: state + label for state in unknown if state in read or state not in assignments}

    def _experiment(self, experiment: Experiment) -> Experiment:
        return replace(
            experiment,
            equilibration=experiment.equilibration and self._period(experiment.equilibration),
            periods=tuple(map(self._period, experiment.periods)),
            outputs=self._for_each_input(self._formulas(experiment.outputs)),
            steady_outputs=self._formulas(experiment.steady_outputs),
        )

    def _for_each_input(self, outputs: Formulas) -> Formulas:
        model, found = self.study.model, {}
        for name, output in outputs.items():
            if not model.finite_inputs or set(model.finite_inputs).isdisjoint(symbols_in([output])):
                found[name] = output
                continue
            for place, mode in enumerate(model.modes):
                values = dict(zip(model.finite_inputs, mode.values, strict=True))
                found[f'{name}"{place}'] = substitute([output], values)[0]
        return found

    def _period(self, period: Period) -> Period:
        settings, assignments = self._formulas(period.settings), self._formulas(period.assignments)
        return replace(period, start=self._rewritten([period.start])[0], settings=settings, assignments=assignments)

    def _event(self, event: Event) -> Event:
        priority = event.priority and self._rewritten([event.priority])[0]
        return replace(event, assignments=self._formulas(event.assignments), priority=priority)

    def _formulas(self, formulas: Formulas) -> dict[str, Expression]:
        return dict(zip(formulas, self._rewritten(list(formulas.values())), strict=True))

    def _rewritten(self, roots: Sequence[Expression]) -> list[Expression]:
        new = [root for root in roots if root not in self._written]
        self._written.update(
            zip(new, evaluate(new, self._rule) if any(map(_is_kink, steps(new))) else new, strict=True)
        )
        return [self._written[root] for root in roots]

    def _rule(self, step: Expression, operands: list[Expression]) -> Expression:
        if _is_kink(step) and is_even_power(operands[0]):
            inner = operands[0].operands[0]
            return (2 * self._side(inner) - 1) * inner
        for place, operand in enumerate(step.operands if step.operation == "+" else ()):
            if _is_kink(operand) and operand.operands[0].operands[0] is step.operands[1 - place]:
                return 2 * self._side(operands[1 - place]) * operands[1 - place]  # relu, so that a side folds to 0
        return rebuilt(step, operands)

    def _side(self, argument: Expression) -> Expression:
        name = next((name for name in self.kinks if self.switches[name].argument is argument), None)
        if name is None:
            self.kinks.add(name := f'"kink {len(self.kinks)}')  # no model's name has a quote
            self.switches[name] = Switch(name, ">", argument)
        return symbol(name)


def _is_kink(step: Expression) -> bool:
    return step.operation == "sqrt" and step.operands[0].operation == "^" and step.operands[0].detail == 2


def _blended(fields: Sequence[Sequence[Expression]]) -> tuple[list[Expression], tuple[str, ...]]:
    """f_0 + Σ w_a (f_a - f_0), and the names of the w_a."""
    first, *others = fields
    rates, weights = list(first), tuple(f'"weight {place}' for place in range(len(others)))
    for weight, field in zip(weights, others, strict=True):
        for state, (rate, base) in enumerate(zip(field, first, strict=True)):
            rates[state] += number(0) if rate is base else symbol(weight) * (rate - base)
    return rates, weights
