"""All that an experiment's data can depend on, in every period and on every branch.

Lemma. The data are fixed by the relations listed here, in which each switch that numbers and the domain leave open
stays a symbol. So an unknown from which no chain of relations leads to an output has no effect on them.

A setting that a later period changes is a state that jumps. The equilibration has its own copy of every name.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from ratreal.expressions.expression import Expression, number, symbol
from ratreal.models.study import Experiment, Formulas
from ratreal.proofs.study.domain import Interval
from ratreal.proofs.study.folding import (
    ZERO,
    staying_zero,
    with_settings,
    with_switches,
    with_values,
    without_idle_choices,
)
from ratreal.proofs.study.points import real_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Sides
from ratreal.reaching import reached
from ratreal.watch import Tick

# Suffixes of names. No model's name has a quote.
AT_REST, _AT_ENTRY = '"rest', '"entry'
# An experiment that ends as it starts is watched for a moment. Any length would do here.
_MOMENT = Fraction(1, 2**60)


class Dependence(NamedTuple):
    """`formula` is the "rate" of `target` or a "value" that it takes; or its "sign", or its "fixed" value, bears on it.

    With no target it bears on the data. A rate has a `pace`, a name, if only the limit of its motion matters.
    """

    target: str | None
    kind: Literal["rate", "value", "sign", "fixed"]
    formula: Expression
    pace: str | None = None


class _OutlinedStage(NamedTuple):
    """`ends` has each state's value within the stage: 0, or its symbol."""

    relations: list[Dependence]
    ends: dict[str, Expression]
    triggers: list[Expression]


class Outlines:
    """By experiment, the relations that lead to its outputs."""

    def __init__(self, posed: PosedStudy, tick: Tick) -> None:
        self._posed, self._tick = posed, tick
        self._sides = Sides(posed, real_point("outline", posed.domain), may_assume=False)
        self._equilibrations: dict[object, _OutlinedStage] = {}
        self.relations = {name: self._seen(list(self._all(each))) for name, each in posed.experiments.items()}

    @property
    def unseen(self) -> tuple[str, ...]:
        """The unknowns with no path to an output."""
        formulas = {relation.formula for relations in self.relations.values() for relation in relations}
        seen = {name for formula in formulas for name in self._posed.reads(formula)}
        return tuple(name for name in self._posed.unknowns if name not in seen)

    def _seen(self, relations: list[Dependence]) -> tuple[Dependence, ...]:
        self._tick()
        sources: dict[str, list[str]] = defaultdict(list)
        for target, _, formula, _ in relations:
            sources[target or ""] += self._posed.reads(formula)
        seen = reached([""], sources)
        return tuple(dict.fromkeys(r for r in relations if (r.target or "") in seen and r.formula is not ZERO))

    def _all(self, experiment: Experiment) -> Iterator[Dependence]:
        posed = self._posed
        phases, initial = posed.phases(experiment), posed.initial(experiment)
        first, *later = experiment.periods
        settings, before = phases[-len(experiment.periods)].settings, None
        if experiment.equilibration is not None:
            before = self._equilibration(phases[0].settings, initial, phases[0].start)
            yield from before.relations
            for event, trigger in zip(posed.events, before.triggers, strict=True):
                yield from (Dependence(state, "fixed", trigger) for state in event.assignments)
            initial = {state: symbol(state) for state in posed.states} | dict(first.assignments)
            initial |= {posed.clock: first.start} if posed.clock else {}
        is_endless = experiment.end is None or experiment.steady_outputs
        end = None if is_endless or experiment.end is None else experiment.end + _MOMENT
        later = [p for p in later if end is None or p.start.rational is None or p.start.rational <= end]
        changed = {name for period in later for name in period.settings}
        entry, relations = self._entry(
            initial | {name: settings[name] for name in changed}, settings, before.ends if before else initial, ""
        )
        yield from relations
        own = [
            Dependence(None, "fixed", y) for y in (*experiment.outputs.values(), *experiment.steady_outputs.values())
        ]
        own += [Dependence(None, "fixed", first.start)] * bool(own)
        for period in later:
            for name, value in (*period.settings.items(), *period.assignments.items()):
                own += [Dependence(name, "value", value), Dependence(name, "fixed", period.start)]
        is_limit = not (experiment.outputs or later or posed.inputs)
        kept = {name: value for name, value in settings.items() if name not in changed}
        is_sorted = all(p.start.rational is not None for p in (first, *later))
        times = (min(p.start.detail for p in (first, *later)) if is_sorted else None, end)
        yield from self._stage(own, kept, entry, times, "", is_limit=is_limit).relations

    def _equilibration(self, settings: Formulas, initial: Formulas, start: Expression) -> _OutlinedStage:
        key = (start, *settings.items(), *initial.items())
        if key not in self._equilibrations:
            entry, relations = self._entry(initial, settings, initial, AT_REST)
            stage = self._stage([], settings, entry, (start.rational, None), AT_REST, is_limit=True)
            self._equilibrations[key] = stage._replace(relations=relations + stage.relations)
        return self._equilibrations[key]

    def _entry(
        self, values: Formulas, settings: Formulas, before: Formulas, suffix: str
    ) -> tuple[dict[str, Expression], list[Dependence]]:
        """The values with which a stage begins, from the states `before`, and the relations that say so."""
        relations = [Dependence(name + suffix, "value", value) for name, value in values.items()]
        names = {name: symbol(name + suffix + _AT_ENTRY) for name in self._posed.switches}
        before = dict(zip(before, with_settings(list(before.values()), settings), strict=True))
        clock = self._posed.clock
        before |= {clock: values[clock]} if clock else {}
        relations = self._put(relations, settings, before, names, (None, None))
        return dict(zip(values, (relation.formula for relation in relations), strict=False)), relations

    def _stage(
        self,
        own: list[Dependence],
        settings: Formulas,
        entry: Formulas,
        times: Interval,
        suffix: str,
        *,
        is_limit: bool,
    ) -> _OutlinedStage:
        posed, pace = self._posed, f'"pace{suffix}' if is_limit else None
        relations = [Dependence('"trigger', "fixed", event.trigger) for event in posed.events]
        relations += [*own, *(Dependence(state, "rate", rate, pace) for state, rate in posed.rates.items())]
        for event in posed.events:
            for state, value in event.assignments.items():
                relations += [Dependence(state, "value", value), Dependence(state, "fixed", event.trigger)]
                relations += [Dependence(state, "fixed", event.priority or ZERO)]
        relations = self._put(relations, settings, {}, {name: symbol(name) for name in posed.switches}, times)
        zeros: set[str] = set()
        while found := staying_zero(
            [(r.target, r.formula) for r in relations if r.target and r.kind in ("rate", "value")],
            {name for name, value in entry.items() if value is ZERO} - zeros,
            lambda value: self._sides.is_nonzero(with_values([value], entry)[0]),
        ):
            relations, zeros = self._with_values(relations, dict.fromkeys(found, ZERO)), zeros | found
        if suffix:
            copies = {name: symbol(name + suffix) for name in (*posed.states, *posed.switches)}
            relations = [r._replace(target=f"{r.target}{suffix}") for r in self._with_values(relations, copies)]
        ends = {state: ZERO if state in zeros else symbol(state + suffix) for state in posed.states}
        return _OutlinedStage(relations, ends, [relation.formula for relation in relations[: len(posed.events)]])

    def _put(
        self, relations: list[Dependence], settings: Formulas, states: Formulas, names: Formulas, times: Interval
    ) -> list[Dependence]:
        """With the settings and `states` put in. A switch that can change gets one of the `names`, and a relation."""
        posed, decided, guards = self._posed, dict[str, int](), []
        roots = (*(relation.formula for relation in relations), *states.values(), *settings.values())
        used = {name for root in roots for name in posed.reads(root)} if posed.switches else ()
        needed = reached(used, {name: posed.sources[name] for name in posed.switches})
        for name, switch in posed.switches.items():
            if name in needed:
                (argument,) = self._folded([switch.argument], decided, settings, states)
                if (value := self._throughout(switch.kind, argument, times)) is not None:
                    decided[name] = value
                else:
                    guards.append(Dependence(names[name].detail, "sign" if ">" in switch.kind else "fixed", argument))
        formulas = self._folded([relation.formula for relation in relations], decided, settings, states)
        formulas = without_idle_choices(formulas) if guards else formulas
        found = [r._replace(formula=formula) for r, formula in zip(relations, formulas, strict=True)] + guards
        return self._with_values(found, {name: new for name, new in names.items() if new.detail != name and guards})

    def _folded(
        self, roots: Sequence[Expression], decided: Mapping[str, int], settings: Formulas, states: Formulas
    ) -> list[Expression]:
        roots = with_settings(with_switches(roots, decided), settings, self._is_positive)
        return with_switches(with_values(roots, states, self._is_positive), decided if states else {})

    def _throughout(self, kind: str, argument: Expression, times: Interval) -> int | None:
        """The switch's value, if it has only one."""
        if argument.rational is not None and kind != "factorial":
            return (
                argument.rational // 1
                if kind == "floor"
                else int(argument.rational > 0 or (argument is number(0) and kind == ">="))
            )
        sign = self._posed.domain.sign(argument, closed={self._posed.clock or "": times})
        return int(sign > 0) if sign and ">" in kind else None

    def _is_positive(self, exponent: Expression) -> bool:
        return self._posed.domain.sign(exponent) > 0

    def _with_values(self, relations: list[Dependence], values: Formulas) -> list[Dependence]:
        formulas = with_values([relation.formula for relation in relations], values, self._is_positive)
        return [r if r.formula is f else r._replace(formula=f) for r, f in zip(relations, formulas, strict=True)]
