"""From a plan to the fields of its `Study`."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, number, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.models.experiments import Event, Experiment, Period
from ratreal.models.ode import Mode, OdeModel
from ratreal.models.plans.changes import INITIAL, Changes, PlannedStage, Timeline
from ratreal.models.plans.idle_rests import idle_rests
from ratreal.models.plans.plan import UNSET, Lines, Plan, Procedure, Stated, StatedEvent, rate_key, refuse, start_name
from ratreal.models.plans.shorthands import write_out
from ratreal.models.plans.time_order import TimeOrder
from ratreal.models.plans.unknowns import with_stated_unknowns
from ratreal.models.terms import ONE, TIME, ZERO, Identifiers, Lowering, Meanings, is_undefined, replaced, term


def study_fields(plan: Plan) -> dict[str, Any]:
    """All but the measurements. The plan is used up."""
    return _Builder(plan).fields()


class _PlanLowering(Lowering):
    """It notes the names that are `used`, and those that are unknowns because they are `unset`."""

    def __init__(self, names: Identifiers) -> None:
        super().__init__(names)
        self.used: set[str] = set()
        self.unset: set[str] = set()

    def _step(self, step: Expression, operands: Sequence[Expression]) -> Expression:
        if step.operation != "symbol" or step.detail == TIME:
            return super()._step(step, operands)
        self.used.add(name := step.detail.removesuffix(UNSET))
        if name != step.detail:
            self.unset.add(name)
        return symbol(name)


class _Builder:
    def __init__(self, plan: Plan) -> None:
        self.idle_rests = tuple(idle_rests(plan))
        self.plan, self.additions = plan, write_out(plan)
        self.changes = changes = Changes(plan)
        self.order = TimeOrder(plan, self.additions.copies)
        self.timelines = {name: changes.timeline(each, self.order) for name, each in plan.experiments.items()}
        names = self.additions.names
        unset = self._unset_in_use()
        # Where a setting's name is that of an unknown too, the unknown keeps it.
        self.setting_names = {
            name: names.fresh(f"{name}_now") if name + UNSET in unset else name for name in changes.settings
        }
        idle = {name + UNSET: ONE for name in changes.stated if name + UNSET not in unset}
        self.defaults = {name: replaced(value, idle) for name, value in changes.settings.items()}
        self.selectors = {
            name: [names.fresh(f"{name.partition(chr(34))[0]}_case{place + 1}") for place in cases.values()]
            for name, cases in changes.cases.items()
            if len(cases) > 1
        }
        self.running = Meanings(self._while_running)
        self.lower = _PlanLowering(names)
        self.memories = {start_name(state): symbol(state) for state in plan.remembered}
        self.moving = {*plan.states, *plan.inputs, TIME} - self.memories.keys()

    def _unset_in_use(self) -> set[str]:
        """Among the constants."""
        values = [self.changes.settings[name] for name in self.changes.left_at_default]
        values += [formula for cases in self.changes.cases.values() for formula in cases]
        values += (stated.formula for each in self.plan.experiments.values() for stated in each.starts.values())
        for timeline in self.timelines.values():
            values += timeline.local.values()
            values += (stated.formula for stage in timeline.stages for stated in stage.values.values())
            values += (stage.start.formula for stage in timeline.stages if stage.start)
        listed = (name + UNSET for name in self.plan.parameters or () if name not in self.plan.per_experiment)
        return {*symbols_in(values), *listed}

    def _while_running(self, name: str) -> Expression | None:
        if name in self.setting_names:
            return None if self.setting_names[name] == name else symbol(self.setting_names[name])
        if name in self.selectors:
            cases = zip(self.selectors[name], self.changes.cases[name], strict=True)
            return total(symbol(selector) * formula for selector, formula in cases)
        if name in self.changes.cases:
            return next(iter(self.changes.cases[name]))
        return self.changes.default(name)

    def _resolved(self, lines: Lines, meanings: Meanings | None = None) -> Lines:
        found = {}
        for name, (formula, place) in lines.items():
            with place():
                found[name] = Stated((self.running if meanings is None else meanings)(formula), place)
        return found

    def _lowered(self, stated: Stated) -> Expression:
        switches, inputs = self.lower.switches, self.plan.inputs
        count = len(switches)
        with stated.place():
            lowered = self.lower(stated.formula)
            if inputs and (used := set(inputs).intersection(symbols_in(each.argument for each in switches[count:]))):
                raise RatrealError(f"a condition cannot use the input {min(used)}. Let experiments set it instead.")
        return lowered

    def _all_lowered(self, lines: Lines) -> dict[str, Expression]:
        return {name: self._lowered(stated) for name, stated in lines.items()}

    def _new_values(self, lines: Lines) -> dict[str, Expression]:
        for formula, place in lines.values() if self.plan.inputs else ():
            if used := set(self.plan.inputs).intersection(symbols_in([formula])):
                refuse(place, f"a state's new value cannot use the input {min(used)}. Use a parameter or a setting.")
        return self._all_lowered(lines)

    def fields(self) -> dict[str, Any]:
        plan = self.plan
        rates, starts = self._rates(), self._starts(plan.model.starts, self.running)
        self._check_memories([*rates.values(), *starts.values()])
        fields = [self._all_lowered(self._at_inputs(rates, row)) for row in plan.input_values]
        events = tuple(self._event(event, count) for count, event in enumerate(plan.model.events, 1))
        # A start that uses another's is worked out in each experiment.
        initial = {name: each for name, each in starts.items() if not self._remembers(each)}
        experiments = tuple(self._experiment(name, each, starts, initial) for name, each in plan.experiments.items())
        known = self._all_lowered(initial)
        settings = {
            self.setting_names[name]: self._lowered(Stated(ONE if is_undefined(value) else value, plan.model.place))
            for name, value in self.defaults.items()
        }
        settings |= {each: number(place == 0) for row in self.selectors.values() for place, each in enumerate(row)}
        if (clock := self.lower.clock) is not None:
            fields, known[clock] = [field | {clock: ONE} for field in fields], ZERO
        unknowns = self.lower.used - self.moving - self.memories.keys() - settings.keys()
        model = OdeModel(
            states=tuple(fields[0]),
            parameters=(*unknowns, *settings, *(switch.name for switch in self.lower.switches)),
            inputs=plan.inputs,
            finite_inputs=plan.finite_inputs,
            outputs=(),
            modes=tuple(Mode(row, tuple(f.values()), ()) for row, f in zip(plan.input_values, fields, strict=True)),
            initial=tuple(map(known.get, fields[0])),
            clock=clock,
        )
        found = {"experiments": experiments, "settings": settings, "switches": tuple(self.lower.switches)}
        stated = with_stated_unknowns(plan, model, unknowns, self.additions.copies, self.lower.unset)
        stated["warnings"] += tuple(dict.fromkeys(self._warnings(experiments, starts)))
        return found | stated | {"events": events}

    def _warnings(self, experiments: Sequence[Experiment], starts: Lines) -> Iterator[str]:
        yield from (*self.idle_rests, *self.order.warnings)
        for each in experiments:
            times = (period.start.rational for period in each.periods)
            late = [time for time in times if time is not None and each.end is not None and time > each.end]
            if late and not each.steady_outputs:
                yield (
                    f"The change at {late[0]} comes after the end of experiment {each.name}, so no output "
                    "shows it. Drop it, or give a later end."
                )
            if each.equilibration is None:
                continue
            is_driven = self.plan.inputs or self.lower.clock or not each.outputs
            if not is_driven and not any(period.settings or period.assignments for period in each.periods):
                yield f"Nothing changes after the equilibration of experiment {each.name}. Say what differs in it."
            for name in self.plan.experiments[each.name].resting or self.plan.states:
                is_constant = self.plan.model.lines[rate_key(name)].formula is ZERO
                if name not in starts and name not in each.equilibration.assignments and not is_constant:
                    yield (
                        f"{name} settles from an unknown value, which counts as the unknown {name}(0). "
                        f"To name one that leads to the same rest, add {name}(0) = 1."
                    )

    def _rates(self) -> Lines:
        lines, gates = self.plan.model.lines, self.additions.gates
        keys = {state: rate_key(state) for state in self.plan.states}
        rates = self._resolved({state: Stated(symbol(key), lines[key].place) for state, key in keys.items()})
        for state, (rate, place) in rates.items():
            if TIME in gates:
                rate = replaced(rate, {TIME: symbol(gates[TIME]) * symbol(TIME)})
            rates[state] = Stated(term("*", symbol(gates[state]), rate) if state in gates else rate, place)
        return rates

    def _at_inputs(self, rates: Lines, row: Sequence[Fraction]) -> Lines:
        values = dict(zip(self.plan.finite_inputs, map(number, row), strict=True))
        return self._resolved(rates, Meanings(values.get)) if values else rates

    def _starts(self, lines: Lines, meanings: Meanings) -> Lines:
        starts = self._resolved(lines, meanings)
        for formula, place in starts.values():
            if moving := self.moving.intersection(symbols_in([formula])):
                name = "the time" if TIME in moving else min(moving)
                refuse(place, f"{name} changes with time. Start from numbers and parameters.")
        return starts

    def _remembers(self, stated: Stated) -> bool:
        return bool(self.memories) and not self.memories.keys().isdisjoint(symbols_in([stated.formula]))

    def _check_memories(self, statements: list[Stated]) -> None:
        if any(each.equilibration is not None for each in self.plan.experiments.values()):
            for stated in filter(self._remembers, statements):
                refuse(
                    stated.place,
                    "this uses a state's value at the start, which an equilibration has yet to find. Use a parameter.",
                )

    def _event(self, event: StatedEvent, count: int) -> Event:
        trigger = self._resolved({"": event.trigger})[""]
        priority = event.priority and self._resolved({"": event.priority})[""]
        return Event(
            name=event.name or self.additions.names.fresh(f"event{count}"),
            trigger=self._lowered(Stated(term("truth", trigger.formula), trigger.place)),
            assignments=self._new_values(self._resolved(event.lines)),
            was_triggered="fires_at_start" not in event.options,
            priority=priority and self._lowered(priority),
            is_persistent="lapses" not in event.options,
            uses_trigger_values="late_values" not in event.options,
        )

    def _experiment(self, name: str, procedure: Procedure, starts: Lines, initial: Lines) -> Experiment:
        timeline = self.timelines[name]
        meanings = self.running
        if timeline.local:
            meanings = Meanings(lambda name: timeline.local.get(name) or self._while_running(name))
        jumps = [self._resolved(stage.jumps, meanings) for stage in timeline.stages]
        own = self._starts(procedure.starts, meanings)
        own = {state: each for state, each in starts.items() if state not in initial} | own
        if own or jumps[0]:
            jumps[0] = self._first_values(timeline.stages[0], jumps[0], own, initial)
        first = jumps[procedure.equilibration is not None]
        for memory, state in self.memories.items():
            known = initial.get(state.detail) if procedure.equilibration is None else None
            first[memory] = first.get(state.detail) or known or Stated(state, procedure.place)
        chosen = dict.fromkeys(self.selectors, 0)
        periods = [self._period(*pair, chosen) for pair in zip(timeline.stages, jumps, strict=True)]
        experiment = Experiment(
            name=name,
            equilibration=None if procedure.equilibration is None else periods.pop(0),
            periods=tuple(periods),
            outputs=self._all_lowered(self._resolved(procedure.outputs or {}, meanings)),
            steady_outputs=self._all_lowered(self._resolved(procedure.steady_outputs or {}, meanings)),
            end=_end(timeline, periods[0]),
        )
        self.changes.spend(len(meanings) if timeline.local else 0)
        return experiment

    def _first_values(self, stage: PlannedStage, jumps: Lines, own: Lines, initial: Lines) -> Lines:
        """The experiment's own initial values and its first jumps, in terms of the unknown initial values only."""
        known = {TIME: stage.start.formula if stage.start else ZERO} | self.memories

        def at_start(name: str) -> Expression | None:
            if name.endswith(INITIAL):
                return symbol(name.removesuffix(INITIAL))
            stated = own.get(name) or initial.get(name)
            return known.get(name) or (stated.formula if stated else None)

        meanings = Meanings(at_start)
        found = self._resolved(own | jumps, meanings)
        self.changes.spend(len(meanings))
        return found

    def _period(self, stage: PlannedStage, jumps: Lines, chosen: dict[str, int]) -> Period:
        """`chosen` has the cases that held before, and is updated."""
        settings = {self.setting_names[name]: self._lowered(value) for name, value in stage.values.items()}
        for name, selectors in self.selectors.items():
            if stage.cases[name] != chosen[name]:
                settings |= {selectors[chosen[name]]: ZERO, selectors[stage.cases[name]]: ONE}
                chosen[name] = stage.cases[name]
        start = self._lowered(stage.start) if stage.start else ZERO
        return Period(start=start, settings=settings, assignments=self._new_values(jumps))


def _end(timeline: Timeline, first: Period) -> Fraction | None:
    if timeline.end is None:
        return None
    end, start = timeline.end.formula.rational, first.start.rational
    if end is None:
        refuse(timeline.end.place, "the end must be a number. Give one, or leave it out for no end.")
    if start is not None and end < start:
        refuse(timeline.end.place, "the experiment ends before it starts. Correct one of the two times.")
    return end
