"""A study's plain experiments as one ODE model.

Lemma. An experiment with no equilibration, event, switch or later period follows one analytic system, so its outputs
on any span of time give their series, and the series give them. Copies of the states, one for each experiment, then
have just the study's data as their outputs. They may share the inputs, since each output depends on its own copy alone.

Of another experiment the opening may be such a system, for some outputs. The model then has a part of the data: what
that determines, the study does too. Nothing else carries over.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, first_irrational, number, steps, substitute, symbol, symbols_in
from ratreal.expressions.notation import unused_name
from ratreal.models.ode import Mode, OdeModel, with_clock
from ratreal.models.study import Experiment, Formulas
from ratreal.proofs.ode.domain import is_even_power
from ratreal.proofs.study.folding import with_settings, with_switches, without_idle_choices
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.trials import unwrapped
from ratreal.reaching import reached
from ratreal.watch import Tick

# The length of an opening, and how long an experiment is watched past its end. Any would do.
_MOMENT = Fraction(1, 2**60)


def short_names(posed: PosedStudy) -> dict[str, str]:
    """For each unknown the name that `identify` gives it: x for x(0), and otherwise its own."""
    starts = posed.unknowns[len(posed.parameters) :]
    return {name: name for name in posed.parameters} | {name: name.removesuffix("(0)") for name in starts}


def copy_name(posed: PosedStudy, name: str, experiment: Experiment) -> str:
    return name if len(posed.experiments) == 1 else f"{name}[{experiment.name}]"


@dataclass(frozen=True)
class SideBySide:
    """The `model` has the study's unknowns, by their short names. If it `is_whole`, it has all of the study's data."""

    model: OdeModel
    is_whole: bool
    is_bounded: bool

    def speaks_for_the_study(self, assumes: Iterable[str]) -> bool:
        """The model knows signs only. So a result that assumes something may be about values outside the bounds."""
        return not (self.is_bounded and tuple(assumes))


@dataclass(frozen=True)
class _Run:
    """`rates` and `outputs` have a formula for each value of the finite inputs. `sources` are what each rate reads."""

    starts: Formulas
    rates: Mapping[str, list[Expression]]
    outputs: Mapping[str, list[Expression]]
    sources: Mapping[str, list[str]]

    @property
    def formulas(self) -> list[Expression]:
        return [*self.starts.values(), *chain(*self.rates.values(), *self.outputs.values())]

    def leading_to(self, names: Iterable[str]) -> "_Run":
        """With these outputs, and the states that reach them."""
        outputs = {name: self.outputs[name] for name in names}
        seen = reached(symbols_in(chain(*outputs.values())), self.sources)
        starts = {state: start for state, start in self.starts.items() if state in seen}
        return _Run(starts, {state: self.rates[state] for state in starts}, outputs, self.sources)


def whole_study(posed: PosedStudy, tick: Tick) -> SideBySide | None:
    """None unless every experiment is plain."""
    runs = {}
    for name, experiment in posed.experiments.items():
        tick()
        start, end = experiment.periods[0].start.rational, experiment.end
        if start is None or experiment.equilibration or experiment.periods[1:] or experiment.steady_outputs:
            return None
        run = _run(posed, experiment, start, None if end is None else end + _MOMENT)
        if run is None or not _is_plain(posed, run := run.leading_to(run.outputs)):
            return None
        runs[name] = run
    return _side_by_side(posed, runs, is_whole=True)


def rational_part(posed: PosedStudy, tick: Tick) -> SideBySide | None:
    """The outputs that are plain and rational as their experiments open, but for an outer logarithm or root."""
    runs = {}
    for name, experiment in posed.experiments.items():
        start, *later = (period.start.rational for period in experiment.periods)
        if start is None or None in later or experiment.equilibration:
            continue
        if (run := _run(posed, experiment, start, start + _MOMENT)) is None:
            continue
        run = replace(run, outputs={output: [*map(unwrapped, column)] for output, column in run.outputs.items()})
        kept = []
        for output in run.outputs:
            tick()
            alone = run.leading_to([output])
            kept += [output] * (_is_plain(posed, alone) and not first_irrational(alone.formulas))
        runs[name] = run.leading_to(kept)
    return _side_by_side(posed, runs, is_whole=False)


def _side_by_side(posed: PosedStudy, runs: Mapping[str, _Run], *, is_whole: bool) -> SideBySide | None:
    if not posed.unknowns or not any(run.outputs for run in runs.values()):
        return None
    is_bounded = any(low or high is not None for low, high in posed.domain.stated.values())
    return SideBySide(_joined(posed, runs), is_whole, is_bounded)


def _run(posed: PosedStudy, experiment: Experiment, start: Fraction, end: Fraction | None) -> _Run | None:
    """The first period, with its clock from 0. A switch that may change before `end` stays a symbol."""
    model, settings = posed.study.model, posed.phases(experiment)[0].settings
    switches = _steady_switches(posed, settings, start, end)

    def folded(roots: Iterable[Expression], values: Formulas) -> list[Expression]:
        roots = with_switches(with_settings(with_switches(list(roots), switches), settings), switches)
        return substitute(without_idle_choices(roots), values)

    stated = next(each for each in posed.study.experiments if each.name == experiment.name).outputs
    initial, short = posed.initial(experiment), short_names(posed)
    time = {posed.clock: symbol(posed.clock) + start} if posed.clock and start else {}
    rates: dict[str, list[Expression]] = {state: [] for state in posed.states if state != posed.clock}
    outputs: dict[str, list[Expression]] = {name: [] for name in stated}
    try:
        for mode in model.modes:
            values = time | {name: number(value) for name, value in zip(model.finite_inputs, mode.values, strict=True)}
            roots = folded([*mode.rates[: len(rates)], *stated.values()], values)
            for column, root in zip([*rates.values(), *outputs.values()], roots, strict=True):
                column.append(root)
        starts = folded((initial[state] for state in rates), {name: symbol(own) for name, own in short.items()})
    except RatrealError:  # a division by zero
        return None
    sources = {state: symbols_in(column) for state, column in rates.items()}
    return _Run(dict(zip(rates, starts, strict=True)), rates, outputs, sources)


def _is_plain(posed: PosedStudy, run: _Run) -> bool:
    """No switch is left, no event moves a state, and there is no kink, whose side the bounds might decide."""
    names = {*posed.states, *posed.parameters, *posed.study.model.free_inputs, *short_names(posed).values()}
    return (
        names.issuperset(symbols_in(run.formulas))
        and set(symbols_in(run.starts.values())) <= set(short_names(posed).values())
        and all(run.starts.keys().isdisjoint(event.assignments) for event in posed.events)
        and not any(step.operation == "sqrt" and is_even_power(step.operands[0]) for step in steps(run.formulas))
    )


def _steady_switches(posed: PosedStudy, settings: Formulas, start: Fraction, end: Fraction | None) -> dict[str, int]:
    """Those that keep one value, whatever the unknowns are: a second solution may lie outside the domain."""
    found: dict[str, int] = {}
    for name, switch in posed.switches.items():
        (argument,) = with_switches(with_settings(with_switches([switch.argument], found), settings), found)
        if switch.kind not in (">", ">=") or not set(symbols_in([argument])) <= {posed.clock}:
            continue
        with suppress(RatrealError):  # a division by zero
            if argument.rational == 0:
                found[name] = int(switch.kind == ">=")
            elif sign := posed.domain.sign(argument, closed={posed.clock or "": (start, end)}):
                found[name] = int(sign > 0)
    return found


def _joined(posed: PosedStudy, runs: Mapping[str, _Run]) -> OdeModel:
    model, short = posed.study.model, short_names(posed)
    unknowns = set(short.values())
    taken = {*unknowns, *model.inputs, posed.clock or ""}
    initial: dict[str, Expression | None] = {}
    rates, outputs = [], {}

    def fresh(name: str) -> str:
        taken.add(name := unused_name(name, taken))
        return name

    for name, run in runs.items():
        experiment, copies = posed.experiments[name], {}
        in_formulas = set(symbols_in(start for start in run.starts.values() if start.operands))
        starts = list(run.starts.values())
        for state, start in run.starts.items():
            own = copy_name(posed, state, experiment)
            # An unknown initial value that another one uses must be a parameter.
            is_free = start is symbol(own) and own not in posed.parameters and own not in in_formulas
            is_free = is_free and starts.count(start) == 1
            own = own if is_free else fresh(own)
            initial[own], copies[state] = None if is_free else start, symbol(own)
        rates += [substitute(column, copies) for column in run.rates.values()]
        for output, column in run.outputs.items():
            own, column = copy_name(posed, output, experiment), substitute(column, copies)
            is_state = own in initial and own not in outputs and set(column) == {symbol(own)}
            outputs[own if is_state else fresh(own)] = column
    positive = {short.get(name, name) for name in posed.domain.positive}
    joined = OdeModel(
        states=tuple(initial),
        parameters=tuple(unknowns.difference(initial)),
        inputs=model.inputs,
        finite_inputs=model.finite_inputs,
        outputs=tuple(outputs),
        modes=tuple(
            Mode(mode.values, *(tuple(column[place] for column in part) for part in (rates, outputs.values())))
            for place, mode in enumerate(model.modes)
        ),
        initial=tuple(initial.values()),
        positive=tuple(positive),
        real=tuple({short.get(name, name) for name in posed.domain.stated} - positive),
        lists_parameters=True,
    )
    return with_clock(joined, posed.clock) if posed.clock else joined
