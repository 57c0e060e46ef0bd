"""The stretch with which an experiment begins, as an analytic program.

Lemma. Until the first switch, event or later period, an experiment follows one analytic system. Data before then are
among its data, whatever the later times are, so their rank is a lower bound. Any subset of the outputs will do.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ratreal.expressions.expression import Expression, number, symbol
from ratreal.models.study import Event, Experiment, Formulas
from ratreal.proofs.ode.program import Program
from ratreal.proofs.study.folding import ZERO, staying_zero, with_settings, with_switches, with_values
from ratreal.proofs.study.posed import Phase
from ratreal.proofs.study.sides import Assumed, Open, Sides, joined
from ratreal.reaching import reached

# Stands for a value that could not be worked out. No model's name has a quote.
UNSETTLED = '"unsettled'


@dataclass(frozen=True)
class Stretch:
    """x' = `rates` from `initial`, with the settings and the decided `switches` put in.

    The states in `zeros` stay at 0, and are gone from all formulas. A formula may still hold a switch that was left
    open, or `UNSETTLED`: `program` refuses the outputs that depend on one.
    """

    rates: Formulas
    initial: Formulas
    outputs: Formulas
    zeros: frozenset[str]
    settings: Formulas
    switches: Mapping[str, int]
    assumed: Assumed
    sides: Sides = field(repr=False)

    def program(self, outputs: Iterable[str]) -> Program:
        """For these outputs, without what has no path to them. Every state has an initial value. Raises `Open`."""
        posed, roots = self.sides.posed, tuple(self.outputs[name] for name in outputs)
        sources = ({name: posed.reads(root) for name, root in table.items()} for table in (self.rates, self.initial))
        seen = reached((name for root in roots for name in posed.reads(root)), *sources)
        if not seen.isdisjoint((UNSETTLED, *posed.switches, *posed.study.model.finite_inputs)):
            raise Open
        states = tuple(state for state in self.rates if state in seen)
        return Program(
            states=states,
            parameters=tuple(sorted(seen.difference(states, posed.inputs))),
            inputs=tuple(name for name in posed.inputs if name in seen),
            rates=tuple(self.rates[state] for state in states),
            outputs=roots,
            initial={state: self.initial[state] for state in states},
            positive=posed.domain.positive,
            real=frozenset(posed.domain.stated) - posed.domain.positive,
            is_switched=bool(posed.weights),
        )


def first_stretch(
    sides: Sides, experiment: Experiment, outputs: Collection[str], rest: Formulas | None = None
) -> Stretch:
    """Of the first period. `rest` has every state's value after the equilibration, if there is one.

    Only what can reach the `outputs` is decided. Raises `Open` if the stretch is not shown to have a length.
    """
    posed = sides.posed
    phases = posed.phases(experiment)[experiment.equilibration is not None :]
    if (experiment.equilibration is None) != (rest is None) or phases[0].start.rational is None:
        raise Open
    if experiment.end is not None and experiment.end < phases[0].start.rational:
        raise Open
    assumed, opening = Assumed(), 1
    for phase in phases[1:]:
        sign, assumed = sides.sign(phase.start - phases[0].start)
        if sign < 0:
            raise Open
        if sign > 0:
            break
        opening += 1
    start = posed.initial(experiment) if rest is None else dict(rest)
    start |= {posed.clock: phases[0].start} if posed.clock else {}
    jumps = phases[:opening] if rest is not None else [replace(phases[0], assignments={}), *phases[1:opening]]
    stretch = stretch_from(sides, jumps, start, {name: experiment.outputs[name] for name in outputs}, rest is None)
    return replace(stretch, assumed=stretch.assumed | assumed)


def stretch_from(sides: Sides, phases: Sequence[Phase], start: Formulas, outputs: Formulas, is_fresh: bool) -> Stretch:
    """The `phases` begin one after the other at the same instant, with the states at `start`, and the last goes on.

    The start may use the first phase's settings. If it `is_fresh`, triggers have their `was_triggered` before it.
    """
    posed, used = sides.posed, list[Assumed]()
    formulas = [start, *(table for phase in phases for table in (phase.settings, phase.assignments))]
    relevant = posed.reaching(outputs, *formulas)
    events = [event for event in posed.events if not relevant.isdisjoint(event.assignments)]

    def decided(settings: Formulas, states: Formulas, names: Collection[str], *, is_after: bool) -> dict[str, int]:
        found = sides.switches(names, settings, states, is_after=is_after)
        used.extend(assumed for _, assumed in found.values())
        return {name: value for name, (value, _) in found.items()}

    def is_positive(exponent: Expression) -> bool:
        with suppress(Open):
            sign, assumed = sides.sign(exponent)
            used.extend([assumed] * (sign > 0))
            return sign > 0
        return False

    def instantly(values: Formulas, settings: Formulas, states: Formulas) -> dict[str, Expression]:
        """The values at an instant, in the unknowns alone."""
        roots = list(values.values())
        if names := _switches_under(sides, roots, settings):
            switches = decided(settings, states, names, is_after=False)
            roots = with_settings(with_switches(roots, switches), settings, is_positive)
            roots = with_values(with_switches(roots, switches), dict.fromkeys(names, symbol(UNSETTLED)))
        else:
            roots = with_settings(roots, settings, is_positive)
        return dict(zip(values, with_values(roots, states, is_positive), strict=True))

    states = {name: value for name, value in start.items() if name in relevant or name == posed.clock}
    states = instantly(states, phases[0].settings, states)
    for phase in phases:
        assigned = {name: value for name, value in phase.assignments.items() if name in relevant}
        states |= instantly(assigned, phase.settings, states)
    settings = instantly({n: v for n, v in phases[-1].settings.items() if n in relevant}, {}, states)
    is_quiet = is_fresh and len(phases) == 1
    # Between two phases an event might fire unseen.
    due = [event for event in events if phases[1:] or not _is_idle(sides, event, settings, states, is_quiet, used)]
    if len(due) == 1 and is_quiet and not due[0].was_triggered and _fires_alone(sides, due[0], settings, states, used):
        fired = states | instantly(due[0].assignments, settings, states)
        others = (replace(event, was_triggered=event is due[0]) for event in events)
        if all(_is_idle(sides, event, settings, fired, True, used) for event in others):
            states, due = fired, []
    if due:  # one event may set off another
        states |= {state: symbol(UNSETTLED) for event in events for state in event.assignments if state in states}
    rates = {state: rate for state, rate in posed.rates.items() if state in states}
    roots = [*rates.values(), *outputs.values()]
    switches = decided(settings, states, _switches_under(sides, roots, {}), is_after=True)
    roots, zeros = with_settings(with_switches(roots, switches), settings, is_positive), set[str]()
    while found := staying_zero(
        zip(rates, roots, strict=False),
        {state for state in rates if states[state] is ZERO} - zeros,
        lambda value: sides.is_nonzero(with_values([value], states)[0]),
    ):
        roots, zeros = with_values(roots, dict.fromkeys(found, ZERO), is_positive), zeros | found
    return Stretch(
        {state: rate for state, rate in zip(rates, roots, strict=False) if state not in zeros},
        {state: states[state] for state in rates if state not in zeros},
        dict(zip(outputs, roots[len(rates) :], strict=True)),
        frozenset(zeros),
        settings,
        switches,
        joined(used),
        sides,
    )


def _switches_under(sides: Sides, roots: Iterable[Expression], settings: Formulas) -> set[str]:
    """Those in the roots, in the settings there, and in those switches' arguments."""
    posed = sides.posed
    formulas = {**settings, **{name: switch.argument for name, switch in posed.switches.items()}}
    sources = {name: posed.reads(formula) for name, formula in formulas.items()} if posed.switches else {}
    return posed.switches.keys() & reached((name for root in roots if sources for name in posed.reads(root)), sources)


def _trigger(
    sides: Sides, event: Event, settings: Formulas, states: Formulas, *, is_after: bool
) -> tuple[int, Assumed]:
    names = _switches_under(sides, [event.trigger], {})
    found = sides.switches(names, settings, states, is_after=is_after)
    switches = {name: value for name, (value, _) in found.items()}
    (value,) = with_settings(with_switches([event.trigger], switches), settings)
    if value not in (ZERO, number(1)):
        raise Open
    return int(value is not ZERO), joined(assumed for _, assumed in found.values())


def _is_idle(
    sides: Sides, event: Event, settings: Formulas, states: Formulas, is_fresh: bool, used: list[Assumed]
) -> bool:
    """Whether it is shown not to fire at the start or just after."""
    was_triggered = is_fresh and event.was_triggered
    names = _switches_under(sides, [event.trigger], {})
    switches = [sides.posed.switches[name] for name in names]
    arguments = with_values(with_settings([switch.argument for switch in switches], settings), states)
    if was_triggered and all(s.kind in (">", ">=") for s in switches) and all(map(sides.is_nonzero, arguments)):
        return True  # whichever value the trigger has, it keeps it for a while
    with suppress(Open):
        (now, first), (after, second) = (_trigger(sides, event, settings, states, is_after=a) for a in (False, True))
        if was_triggered >= now >= after:
            used.append(first | second)
            return True
    return False


def _fires_alone(sides: Sides, event: Event, settings: Formulas, states: Formulas, used: list[Assumed]) -> bool:
    with suppress(Open):
        now, assumed = _trigger(sides, event, settings, states, is_after=False)
        used.append(assumed)
        return bool(now)
    return False
