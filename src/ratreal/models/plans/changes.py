"""The names that experiments change, and what each of them is at each time.

Such a name becomes one of three things. If only the experiment's own outputs, doses and times read it, it is `local`,
and is replaced there. If it is constant whatever line holds, it is a setting. Otherwise each formula that it ever has
is one of its `cases`, and settings of 0 and 1 choose among these.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ratreal.expressions.expression import Expression, number, symbol, symbols_in
from ratreal.limits import check_study_size
from ratreal.models.plans.plan import UNSET, Lines, Plan, Procedure, Stated, rate_key, refuse, start_name, title_of
from ratreal.models.plans.time_order import TimeOrder
from ratreal.models.terms import TIME, ZERO, Meanings, is_undefined, replaced
from ratreal.reaching import reached

# Ends the name of a state's unknown initial value, in another's.
INITIAL = '"initial'


@dataclass
class PlannedStage:
    """A period, or with no `start` the equilibration. It has the new values of settings and the new cases."""

    start: Stated | None
    jumps: Lines
    values: Lines = field(default_factory=dict)
    cases: dict[str, int] = field(default_factory=dict)


@dataclass
class Timeline:
    stages: list[PlannedStage]
    local: dict[str, Expression]
    end: Stated | None


class Changes:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._states, self._model = plan, set(plan.states), plan.model.lines
        self._moving = {*plan.states, *plan.inputs, TIME}
        self._terms = 0
        self._used: dict[Expression, list[str]] = {}
        for_a_while = dict.fromkeys(plan.settings)
        self.stated: dict[str, list[Stated]] = {name: [] for name in plan.settings}
        for experiment in plan.experiments.values():
            for lines in (experiment.lines, *experiment.blocks()):
                for name in (name for name in lines if name not in self._states):
                    self.stated.setdefault(name, []).append(lines[name])
                    if lines is not experiment.lines:
                        for_a_while[name] = None
        sources = {name: set(self._uses(stated.formula)) for name, stated in self._model.items()}
        for name, lines_of_name in self.stated.items():
            sources.setdefault(name, set()).update(*(self._uses(stated.formula) for stated in lines_of_name))
        readers = _reversed(sources)
        rates = list(map(rate_key, plan.states))
        self._varying = reached([*self._moving, *rates], readers)
        self._coupled = reached((reader for name in self.stated for reader in readers.get(name, ())), readers)
        with_default = (name for name in self.stated if name in self._model and name not in self._varying)
        in_model = [*plan.model.starts.values(), *Procedure(plan.model.place, events=plan.model.events).statements()]
        read = symbols_in(stated.formula for stated in in_model)
        self._shared = reached([*rates, *read, *for_a_while, *with_default], sources)
        changed = [name for name in self.stated if name in self._shared]
        self.by_default = Meanings(self.default)
        self.settings = {name: self.by_default(symbol(name)) for name in changed if name not in self._varying}
        self.cases: dict[str, dict[Expression, int]] = {name: {} for name in changed if name in self._varying}
        self._in_model = set(symbols_in(stated.formula for stated in plan.model.statements()))
        self._coupled.update(name for name, value in self.settings.items() if is_undefined(value))
        self._coupled.intersection_update(self.settings)
        self.left_at_default: set[str] = set()
        for name in (name for name in plan.settings if name in self._varying):
            refuse(plan.settings[name], f"{name} changes with time, and a setting is constant. Drop it here.")

    def _uses(self, formula: Expression) -> list[str]:
        if formula not in self._used:
            self._used[formula] = symbols_in([formula])
        return self._used[formula]

    def default(self, name: str) -> Expression | None:
        if name in self._model:
            return self._model[name].formula
        return symbol(name + UNSET) if name in self.stated else None

    def spend(self, terms: int) -> None:
        self._terms += terms
        check_study_size(terms=self._terms)

    def timeline(self, experiment: Procedure, order: TimeOrder) -> Timeline:
        throughout = self._after({}, experiment.lines)
        stages, now = [], self._meanings(throughout)
        values, assigned = dict(self.settings), experiment.lines
        periods = self._periods(experiment, now, order)
        if experiment.equilibration is not None:
            holding = self._after(throughout, experiment.equilibration)
            stages.append(self._stage(None, experiment.equilibration, assigned, holding, values))
            assigned = experiment.equilibration
        holding = throughout
        for start, lines in periods:
            holding = self._after(holding, lines)
            stages.append(self._stage(start, lines, assigned, holding, values))
            assigned = {}
        if unset := self.settings.keys() - stages[0].values.keys():
            own = set(symbols_in(stated.formula for stated in experiment.statements()))
            self.left_at_default.update(name for name in unset if name in self._in_model or name in own)
        end = experiment.end and self._time(experiment.end, now)
        self.spend(len(now) + len(self.settings))
        return Timeline(stages, {name: value for name, value in throughout.items() if name not in self._shared}, end)

    def rates_at_rest(self, experiment: Procedure, starts: Lines) -> dict[str, Expression]:
        """Of its resting states, before anything is changed at a time. Other states are at their starts."""
        plan, holding = self._plan, self._after({}, experiment.lines)
        known = dict.fromkeys(plan.inputs, ZERO) | {TIME: experiment.start.formula if experiment.start else ZERO}
        known |= dict(zip(plan.finite_inputs, map(number, plan.input_values[0]), strict=True))
        known |= {start_name(state): symbol(state) for state in plan.remembered}
        for state in (state for state in plan.states if state not in experiment.resting):
            known[state] = starts[state].formula if state in starts else symbol(state + INITIAL)
        now = self._meanings(holding | known)
        rates = {state: now(symbol(rate_key(state))) for state in experiment.resting}
        self.spend(len(now) + len(known))
        return rates

    def _meanings(self, holding: Mapping[str, Expression]) -> Meanings:
        return Meanings(lambda name: holding.get(name) or self.default(name))

    def _after(self, holding: dict[str, Expression], lines: Lines) -> dict[str, Expression]:
        """In a line for a name, that name is what it was before."""
        after, before = dict(holding), self._meanings(holding)
        for name, (formula, place) in lines.items():
            if name not in self._states and name in self._uses(formula):
                with place():
                    former = (holding.get(name) or self.default(name)) if name in self._varying else None
                    after[name] = replaced(formula, {name: former or before(symbol(name))})
            elif name not in self._states:
                after[name] = formula
        self.spend(len(before) + len(after))
        return after

    def _time(self, time: Stated, now: Meanings) -> Stated:
        with time.place():
            value = now(time.formula)
        if moving := self._moving.intersection(self._uses(value)):
            name = "the time" if TIME in moving else min(moving)
            refuse(time.place, f"{name} changes, and this must be a constant. Use parameters, or state an event.")
        return Stated(value, time.place)

    def _periods(self, experiment: Procedure, now: Meanings, order: TimeOrder) -> list[tuple[Stated, Lines]]:
        first = self._time(experiment.start or Stated(ZERO, experiment.place), now)
        merged: dict[Expression, tuple[Stated, Lines]] = {first.formula: (first, {})}
        for stated, lines in experiment.changes:
            time = self._time(stated, now)
            if (
                None not in (first.formula.rational, time.formula.rational)
                and time.formula.detail < first.formula.detail
            ):
                refuse(time.place, "this is before the experiment starts. Give it an earlier start.")
            together = merged.setdefault(time.formula, (time, {}))[1]
            for name in (name for name in lines if name in together):
                refuse(lines[name].place, f"{title_of(name)} is given twice at this time. Keep one.")
            together |= lines
        return [merged[time.formula] for time in order.ordered([time for time, _ in merged.values()])]

    def _stage(
        self,
        start: Stated | None,
        lines: Lines,
        also: Lines,
        holding: dict[str, Expression],
        values: dict[str, Expression],
    ) -> PlannedStage:
        """The settings in `lines` and `also` get new values, and those that follow others may. It updates `values`."""
        stage = PlannedStage(start, {name: stated for name, stated in lines.items() if name in self._states})
        now, given = self._meanings(holding), also | lines
        for name in (name for name in (*given, *sorted(self._coupled - given.keys())) if name in self.settings):
            place = (given.get(name) or self._model.get(name) or self.stated[name][0]).place
            with place():
                value = now(symbol(name))
            if name in given or value is not values[name] or is_undefined(value):
                stage.values[name], values[name] = Stated(value, place), value
        for name, cases in self.cases.items():
            formula = holding.get(name) or self.default(name)
            assert formula is not None
            stage.cases[name] = cases.setdefault(formula, len(cases))
        self.spend(len(now) + len(self.cases))
        return stage


def _reversed(sources: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    readers = defaultdict(list)
    for name, used in sources.items():
        for source in used:
            readers[source].append(name)
    return readers
