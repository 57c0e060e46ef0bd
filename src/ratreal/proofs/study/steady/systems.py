"""The equations that hold once an experiment has come to rest.

Lemma. Let a run converge to x, where the rates are analytic. Then the rates of its last period vanish at x, with each
switch in time at its final value. A state that stays at 0 on every branch of every period is 0 there. A combination of
states that no dose or event changes, and whose rate is 0 on every branch of every period, has its initial value.

Putting in a state that ends at 0 makes x/(x + z) vanish. That is its limit only if the divisor does not end at 0 too.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, as_expression, derivative, symbol, symbols_in
from ratreal.expressions.sums import total
from ratreal.models.study import Experiment, Formulas, Switch
from ratreal.proofs.study.folding import ZERO, divisors_in, staying_zero, with_settings, with_switches, with_values
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.posed import Phase, PosedStudy
from ratreal.proofs.study.sides import STEADY, Assumed, Open, Sides
from ratreal.proofs.study.steady.terms import as_formula, numerator
from ratreal.proofs.study.steady.totals import Law, conservation_laws, independent_columns
from ratreal.proofs.study.stretches import UNSETTLED, stretch_from
from ratreal.reaching import reached
from ratreal.watch import Tick


@dataclass(frozen=True, kw_only=True, eq=False)
class RestSystem:
    """`values` has each state at rest: a formula, or one of the symbols in `names`, for which the equations are.

    The equations are the `rates` of these, and then each of the `laws` less its `totals`, which may use the symbols of
    the system `before`. The `guards` are the switches that the states decide. `motion` and `start` are for simulation.
    The start of the `followed` states is known, and `conserved` has the laws by state, also for those that end at 0.
    If some do, `emptied` is the `motion` with all of them at 0.
    """

    values: Formulas
    rates: Formulas
    laws: Sequence[Law]
    totals: Sequence[Expression]
    guards: Sequence[Switch]
    motion: Formulas
    start: Formulas
    followed: Sequence[str]
    conserved: Sequence[Law]
    before: "RestSystem | None"
    assumed: Assumed
    emptied: Sequence[Expression] = ()

    @cached_property
    def names(self) -> list[str]:
        return list(self.rates)

    @property
    def zeros(self) -> Formulas:
        """By their symbols, the states that move but end at 0."""
        return {name: ZERO for name in self.motion if name not in self.rates}

    def independent(self, order: Sequence[str]) -> list[int]:
        """The places of as many equations as `names`. Each law replaces one rate, as early in `order` as may be."""
        replaced = independent_columns(self.laws, order)
        kept = [place for place, name in enumerate(self.names) if name not in replaced]
        return kept + [len(self.rates) + place for place in range(len(self.laws))]

    def on(self, sides: Mapping[str, int]) -> tuple[list[Expression], list[Expression]]:
        """The equations with these values of the guards, and what must then be positive."""
        sums = (total(weight * symbol(name) for name, weight in law.items()) for law in self.laws)
        laws = [own - fixed for own, fixed in zip(sums, self.totals, strict=True)]
        sides, conditions = self._decided(sides)
        return with_switches(list(self.rates.values()), sides) + laws, conditions

    def needed_divisors(self, sides: Mapping[str, int]) -> list[Expression]:
        """Putting in the `zeros` keeps the equations true if none of these is 0 at the steady state."""
        if not self.emptied:
            return []
        sides = self._decided(sides)[0]
        if ZERO in divisors_in(with_switches(self.emptied, sides)):
            return [ZERO]
        return _divisors_at_rest(with_switches(list(self.motion.values()), sides), self.zeros)

    def _decided(self, sides: Mapping[str, int]) -> tuple[dict[str, int], list[Expression]]:
        sides, conditions = dict(sides), []
        for guard in self.guards:
            (argument,) = with_switches([guard.argument], sides)
            if argument is ZERO:
                sides[guard.name] = int(guard.kind == ">=")
            else:
                conditions.append(argument if sides[guard.name] else -argument)
        return sides, conditions


class RestSystems:
    """`before` and `after` have, by experiment, the system of its equilibration and that of its steady outputs.

    Equal runs share one, and each comes in `systems` after the one that it starts from. An experiment is left out if
    its rates never stop depending on the time or on an input. The `real` point decides switches in the unknowns alone.
    """

    def __init__(self, posed: PosedStudy, real: RealPoint, tick: Tick) -> None:
        self.posed, self.real = posed, real
        self.systems: list[RestSystem] = []
        self.before: dict[str, RestSystem] = {}
        self.after: dict[str, RestSystem] = {}
        self._sides = Sides(posed, real, may_assume=True, hidden=[UNSETTLED])
        self._known: dict[object, RestSystem | None] = {}
        self._seen, self._powers = _seen_names(posed), Assumed()
        self._states = [state for state in posed.states if state in self._seen and state != posed.clock]
        self._read = reached(self._states, posed.sources)
        model = posed.study.model
        quiet_inputs = dict.fromkeys(posed.inputs, ZERO)
        quiet_inputs |= zip(model.finite_inputs, map(as_expression, model.modes[0].values), strict=True)
        for name, experiment in posed.experiments.items():
            tick()
            phases, rest = posed.phases(experiment), None
            if experiment.equilibration is not None:
                quiet = replace(phases[0], settings={**phases[0].settings, **quiet_inputs})
                if (rest := self._system(experiment, [quiet], None)) is None:
                    continue
                self.before[name] = rest
            if experiment.steady_outputs and (end := self._system(experiment, phases[rest is not None :], rest)):
                self.after[name] = end

    def at_precision(self, precision: int) -> "RestSystems":
        same = copy(self)
        same.real = replace(self.real, precision=precision)
        return same

    def steady_outputs(self, name: str, sides: Sides) -> tuple[dict[str, Expression], Assumed]:
        """In the symbols at rest. A switch that `sides` cannot decide stays in its formula.

        A divisor d that would be lost with a state that ends at 0 stays too, as the term d/d - 1.
        """
        posed = self.posed
        experiment, values = posed.experiments[name], self.after[name].values
        phase, self._powers = posed.phases(experiment)[-1], Assumed()
        roots, guards, final, assumed = self._in_phase(list(experiment.steady_outputs.values()), phase)
        roots, decided = with_switches(roots, final), dict[str, int]()
        for guard in guards:
            with suppress(Open):
                sign, more = sides.sign(with_values(with_switches([guard.argument], final | decided), values)[0])
                decided[guard.name], assumed = int(sign >= (guard.kind == ">")), assumed | more
        values = {**values, posed.clock or UNSETTLED: symbol(UNSETTLED)} | dict.fromkeys(
            posed.inputs, symbol(UNSETTLED)
        )
        roots = with_switches(roots, decided)
        outputs = with_values(roots, values, self._is_positive)
        if zeros := self.after[name].zeros:
            values |= {own.partition(STEADY)[0]: symbol(own) for own in zeros}
            for place, root in enumerate(with_values(roots, values, self._is_positive)):
                kept = divisors_in([outputs[place]])
                outputs[place] += total(d / d - 1 for d in _divisors_at_rest([root], zeros) if d not in kept)
        return dict(zip(experiment.steady_outputs, outputs, strict=True)), assumed | self._powers

    def _system(self, experiment: Experiment, phases: Sequence[Phase], before: RestSystem | None) -> RestSystem | None:
        start = dict(before.values) if before else self.posed.initial(experiment)
        start |= {self.posed.clock: phases[0].start} if self.posed.clock else {}
        read = self._read.union(symbols_in([*start.values(), *(v for p in phases for v in p.assignments.values())]))
        read |= reached(read, self.posed.sources)
        if before is None:  # `initial` has made the first assignments
            phases = [replace(phases[0], assignments={}), *phases[1:]]
        phases = [replace(p, settings={n: v for n, v in p.settings.items() if n in read}) for p in phases]
        key = (before, *start.items(), *((p.start, *p.settings.items(), None, *p.assignments.items()) for p in phases))
        if key not in self._known:
            self._known[key] = None
            with suppress(Open, RatrealError):
                self.systems.append(found := self._built(phases, start, before))
                self._known[key] = found
        return self._known[key]

    def _built(self, phases: Sequence[Phase], start: Formulas, before: RestSystem | None) -> RestSystem:
        posed, states, self._powers = self.posed, self._states, Assumed()
        hidden = before.names if before else ()
        unclear = {UNSETTLED, *posed.switches, *posed.inputs}
        for may_assume in (False, True):
            sides = Sides(posed, self.real, may_assume=may_assume, hidden=(*hidden, UNSETTLED))
            first = stretch_from(sides, phases[:1], start, {state: symbol(state) for state in states}, before is None)
            if unclear.isdisjoint(symbols_in(first.initial.values())):
                break
        start, assumed = {state: first.initial.get(state, ZERO) for state in states}, first.assumed
        history = []
        for phase in phases:
            rates, guards, final, more = self._in_phase([posed.rates[state] for state in states], phase)
            history.append(rates)
            assumed |= more
        jumps = set[str]().union(*(p.assignments for p in phases[1:]), *(e.assignments for e in posed.events))
        followed = [s for s in states if s not in jumps and unclear.isdisjoint(symbols_in([start[s]]))]
        values, history = self._unchanged(history, {state: start[state] for state in followed}, sides)
        moving = [state for state in states if state not in values]
        tables = [{s: rate for s, rate in zip(states, rates, strict=True) if s not in values} for rates in history]
        followed = [state for state in followed if state in moving]
        laws = conservation_laws(tables, followed, posed.unknowns)
        totals = [total(weight * start[state] for state, weight in law.items()) for law in laws]

        names = {state: f"{state}{STEADY}{len(self.systems)}" for state in moving}
        values |= {state: symbol(name) for state, name in names.items()}
        roots = with_switches([*tables[-1].values(), *(guard.argument for guard in guards)], final)
        roots = with_values(roots, values, self._is_positive)
        guards = [replace(guard, argument=root) for guard, root in zip(guards, roots[len(moving) :], strict=True)]
        needed = reached(symbols_in(roots[: len(moving)]), {g.name: symbols_in([g.argument]) for g in guards})
        guards = [guard for guard in guards if guard.name in needed]
        if not needed <= {*posed.unknowns, *names.values(), *hidden, *(guard.name for guard in guards)}:
            raise Open
        motion = dict(zip(names.values(), roots, strict=False))
        system = RestSystem(
            values={state: values.get(state, symbol(UNSETTLED)) for state in posed.states if state != posed.clock},
            rates=motion,
            laws=[{names[state]: weight for state, weight in law.items()} for law in laws],
            totals=totals,
            guards=guards,
            motion=motion,
            start={name: start[state] for state, name in names.items()},
            followed=followed,
            conserved=laws,
            before=before,
            assumed=assumed,
        )
        system = self._drained(system)
        return replace(system, assumed=assumed | self._powers)

    def _unchanged(
        self, history: list[list[Expression]], start: Formulas, sides: Sides
    ) -> tuple[dict[str, Expression], list[list[Expression]]]:
        """The states that keep their values in `start`, and the rates with these put in."""
        values: dict[str, Expression] = {}
        while True:
            changes = [pair for rates in history for pair in zip(self._states, rates, strict=True)]
            kept = start.keys() - {state for state, rate in changes if rate is not ZERO}
            kept |= staying_zero(
                changes,
                {state for state, value in start.items() if value is ZERO},
                lambda value: sides.is_nonzero(with_values([value], start)[0]),
            )
            if kept <= values.keys():
                return values, history
            values |= {state: start[state] for state in kept}
            history = [with_values(rates, values, self._is_positive) for rates in history]

    def _drained(self, system: RestSystem) -> RestSystem:
        """Without the states whose equations are c x = 0, for a c in the unknowns alone."""
        while drained := {name: ZERO for name, rate in system.rates.items() if self._is_multiple(rate, name)}:
            rates = {name: rate for name, rate in system.rates.items() if name not in drained}
            rates, values = (
                dict(zip(table, with_values(list(table.values()), drained, self._is_positive), strict=True))
                for table in (rates, system.values)
            )
            arguments = with_values([guard.argument for guard in system.guards], drained, self._is_positive)
            system = replace(
                system,
                values=values,
                rates=rates,
                laws=[{name: weight for name, weight in law.items() if name in rates} for law in system.laws],
                guards=[replace(guard, argument=a) for guard, a in zip(system.guards, arguments, strict=True)],
            )
        if zeros := system.zeros:
            system = replace(system, emptied=with_values(list(system.motion.values()), zeros, self._is_positive))
        return system

    def _is_multiple(self, rate: Expression, name: str) -> bool:
        if set(symbols_in([rate])).difference(self.posed.unknowns) != {name}:
            return False
        with suppress(RatrealError):
            terms, factor = numerator(rate), (symbol(name), 1)
            coefficient = as_formula({monomial - {factor}: value for monomial, value in terms.items()})
            is_linear = all(factor in monomial for monomial in terms) and name not in symbols_in([coefficient])
            return is_linear and self._sides.is_nonzero(coefficient)
        return False

    def _in_phase(
        self, roots: Sequence[Expression], phase: Phase
    ) -> tuple[list[Expression], list[Switch], dict[str, int], Assumed]:
        """With the settings put in, and the switches that keep one value from the phase's start on.

        Also the guards, the final values of the switches that change with time alone, and what all this assumes.
        """
        posed, settings = self.posed, phase.settings
        reads = {name: posed.sources[name] for name in posed.switches}
        reads |= {name: symbols_in([value]) for name, value in settings.items() if reads}
        needed = reached(symbols_in(with_settings(roots, settings)), reads) & posed.switches.keys()
        moving = {*posed.states, *posed.inputs, *posed.study.model.finite_inputs} - settings.keys()
        constant = [name for name in needed if reached([name], reads).isdisjoint(moving)]
        kept, final, guards, assumed = dict[str, int](), dict[str, int](), [], Assumed()
        for name, (value, more) in self._sides.switches(constant, settings, {}, is_after=False).items():
            kept[name], assumed = value, assumed | more

        def put(formulas: Sequence[Expression]) -> list[Expression]:
            return with_switches(with_settings(with_switches(formulas, kept), settings, self._is_positive), kept)

        for name, switch in posed.switches.items():
            if name not in needed or name in kept or ">" not in switch.kind:
                continue
            (argument,) = put([switch.argument])
            slope = derivative([argument], {posed.clock or UNSETTLED: 1})[0]
            if set(symbols_in([argument])).difference(posed.unknowns) != {posed.clock}:
                guards.append(replace(switch, argument=argument))
            elif set(symbols_in([slope])) <= set(posed.unknowns) and (sign := posed.domain.sign(slope)):
                (opening,) = with_values([sign * argument], {posed.clock or UNSETTLED: phase.start})
                (kept if opening is ZERO or posed.domain.sign(opening) > 0 else final)[name] = int(sign > 0)
        return put(roots), guards, final, assumed

    def _is_positive(self, exponent: Expression) -> bool:
        """So that its power of 0 is 0. What that assumes joins `_powers`."""
        with suppress(Open):
            sign, assumed = self._sides.sign(exponent)
            self._powers |= assumed if sign > 0 else Assumed()
            return sign > 0
        return False


def _divisors_at_rest(roots: Sequence[Expression], zeros: Formulas) -> list[Expression]:
    """Those that still hold a state at rest when the `zeros` are put in."""
    found = with_values(divisors_in(roots), zeros, lambda _: True)  # any other power of 0 leaves its root undefined
    return [own for own in found if any(STEADY in name for name in symbols_in([own]))]


def _seen_names(posed: PosedStudy) -> Collection[str]:
    """All that some output depends on. Any other state need not come to rest."""
    reads: dict[str, set[Expression]] = {}
    outputs: set[Expression] = set()
    for experiment in posed.experiments.values():
        outputs.update(experiment.outputs.values(), experiment.steady_outputs.values())
        for period in filter(None, (experiment.equilibration, *experiment.periods)):
            for state, value in period.assignments.items():
                reads.setdefault(state, set()).add(value)
    return reached(symbols_in(outputs), posed.sources, {state: symbols_in(values) for state, values in reads.items()})
