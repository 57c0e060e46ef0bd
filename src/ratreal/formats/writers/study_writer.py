"""Writing a study as `.ode` text: the model, and then what each experiment does differently."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from itertools import groupby

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.formats.scalar import is_function, is_study_function
from ratreal.formats.study_text.measurements import HEADINGS, row_text
from ratreal.formats.writers.ode_formulas import name_text, texts_of
from ratreal.formats.writers.ode_writer import equation_lines, input_lines
from ratreal.formats.writers.study_formulas import Restatement, as_trigger, decimal_piece, spelled
from ratreal.limits import MAX_TEXT_BYTES, check_bytes
from ratreal.models.ode_names import PI_NAMES, TIME_NAMES
from ratreal.models.study import Event, Experiment, Formulas, Period, Study, Time
from ratreal.models.terms import ZERO

_WIDTH = 120
_INDENT = "    "


def write_study(study: Study, heading: str) -> str:
    for experiment in (each for each in study.experiments if not each.outputs and not each.steady_outputs):
        raise RatrealError(f"an .ode file needs an output in each experiment, and {experiment.name} has none. Add one.")
    notes = ("".join(char if char.isprintable() else " " for char in warning) for warning in study.warnings)
    parts = [[heading, *(f"# {note}" for note in notes)], *map(list, _StudyWriter(study).parts())]
    text = "\n\n".join("\n".join(part) for part in parts if part) + "\n"
    check_bytes(len(text.encode()), MAX_TEXT_BYTES, "No .ode file may be longer. Keep the study in its own files.")
    return text


def _listed(keyword: str, items: Iterable[str]) -> list[str]:
    """On as many lines as it takes."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + len(_INDENT) + 2 <= _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(f"{keyword}: {item}")
    return lines


def _block(header: str, equations: list[str], others: Iterable[str] = ()) -> list[str]:
    line, rest = f"{header}: {', '.join(equations)}".rstrip(), list(others)
    if not rest and len(line) + len(_INDENT) <= _WIDTH:
        return [line]
    return [f"{header}:", *(_INDENT + each for each in (*equations, *rest))]


def _number(value: Fraction) -> str:
    return decimal_piece(value).text


def _time(time: Time) -> str:
    return "inf" if time == math.inf else _number(Fraction(time))


def _bounds(name: str, low: Fraction | None, high: Fraction | None) -> str:
    return (
        f"{name_text(name)} in [{'-inf' if low is None else _number(low)}, {'inf' if high is None else _number(high)}]"
    )


class _StudyWriter:
    def __init__(self, study: Study) -> None:
        self.study, model = study, study.model
        self.states = [state for state in model.states if state != model.clock]
        taken = {*self.states, *study.parameters, *study.settings, *model.inputs}
        self.defined = self._defined_outputs(taken | {*TIME_NAMES, *PI_NAMES, *study.noise_parameters})
        free = [name for name in TIME_NAMES if name not in taken]
        # With a state called exp, the reader would not know what exp(t) is.
        is_unclear = any(is_function(name) or is_study_function(name) for name in (*taken, *self.defined))
        restate = Restatement(study, free[0] if free and not is_unclear else "time()")
        roots = list(dict.fromkeys(self._formulas()))
        self.restated = dict(zip(roots, restate(roots), strict=True))
        triggers = [as_trigger(each) for each in restate([event.trigger for event in study.events])]
        self.doses = {
            (state, value): self.restated[value].operands[1]
            for state, value in self._written()
            if self.restated[value].operation == "+" and self.restated[value].operands[0] is symbol(state)
        }
        written = [self.doses.get(pair) or self.restated[pair[1]] for pair in self._written()]
        names = {name for each in study.experiments for name in (*each.outputs, *each.steady_outputs)}
        self.spellings, self.helpers = texts_of([*written, *triggers], taken | names, spelled)
        self.triggers = [self.spellings[trigger] for trigger in triggers]

    def _defined_outputs(self, taken: set[str]) -> dict[str, Expression]:
        """Those that can have a line in the model: the name is free, and means one thing."""
        meanings: dict[str, set[Expression]] = {}
        for experiment in self.study.experiments:
            for name, formula in (*experiment.outputs.items(), *experiment.steady_outputs.items()):
                meanings.setdefault(name, set()).add(formula)
        return {name: found.pop() for name, found in meanings.items() if len(found) == 1 and name not in taken}

    def _written(self) -> Iterator[tuple[str, Expression]]:
        """Every formula but the triggers, with the state that it is the new value of."""
        study, count = self.study, len(self.states)
        plain = [*study.settings.values(), *(rate for mode in study.model.modes for rate in mode.rates[:count])]
        plain += filter(None, (*study.model.initial[:count], *(event.priority for event in study.events)))
        jumps = [event.assignments for event in study.events]
        for experiment in study.experiments:
            plain += [*experiment.outputs.values(), *experiment.steady_outputs.values()]
            for period in experiment.all_periods:
                plain += [period.start, *period.settings.values()]
                jumps.append(period.assignments)
        yield from (("", formula) for formula in plain)
        yield from (pair for assignments in jumps for pair in assignments.items())

    def _formulas(self) -> Iterator[Expression]:
        return (formula for _, formula in self._written())

    def _text(self, formula: Expression) -> str:
        return self.spellings[self.restated[formula]]

    def _equations(self, formulas: Formulas) -> list[str]:
        return [
            f"{name_text(name)} += {self.spellings[self.doses[name, value]]}"
            if (name, value) in self.doses
            else f"{name_text(name)} = {self._text(value)}"
            for name, value in formulas.items()
        ]

    def _definitions(self, formulas: Formulas) -> list[str]:
        return [f"{name_text(name)} = {self._text(value)}" for name, value in formulas.items()]

    def parts(self) -> Iterator[Iterable[str]]:
        study, model = self.study, self.study.model
        yield [*input_lines(model), *(_listed("parameters", map(name_text, study.parameters)) or ["parameters:"])]
        yield [*_listed("settings", map(name_text, study.settings)), *self._definitions(study.settings)]
        yield self.helpers
        yield self._rates()
        starts = zip(self.states, model.initial, strict=False)
        yield (f"{name_text(state)}(0) = {self._text(start)}" for state, start in starts if start)
        yield self._definitions(self.defined)
        for event, trigger in zip(study.events, self.triggers, strict=True):
            yield self._event(event, trigger)
        observed = [self._observed(experiment) for experiment in study.experiments]
        is_shared = all(lines == observed[0] for lines in observed)
        yield observed[0] if is_shared else []
        blocks = [
            self._experiment(each, [] if is_shared else own)
            for each, own in zip(study.experiments, observed, strict=True)
        ]
        for is_short, group in groupby(blocks, lambda lines: len(lines) == 1):
            some = list(group)
            yield from [[lines[0] for lines in some]] if is_short else some
        yield [
            *_listed("positive", map(name_text, model.positive)),
            *_listed("real", map(name_text, model.real)),
            *_listed("bounds", (_bounds(name, *ends) for name, ends in study.bounds.items())),
            *_listed("nominal", (f"{name_text(name)} = {_number(value)}" for name, value in study.nominal.items())),
            *_listed("noise parameters", map(name_text, study.noise_parameters)),
        ]
        yield self._table() if study.measurements or study.columns else []

    def _rates(self) -> Iterator[str]:
        model = self.study.model
        for state, column in zip(self.states, zip(*(mode.rates for mode in model.modes), strict=True), strict=False):
            yield from equation_lines(
                model, f"{name_text(state)}'", column, {each: self._text(each) for each in column}
            )

    def _event(self, event: Event, trigger: str) -> list[str]:
        usual = {"fires_at_start": event.was_triggered, "lapses": event.is_persistent}
        usual["late_values"] = event.uses_trigger_values
        others = [f"priority: {self._text(event.priority)}"] if event.priority else []
        others += _listed("options", (option for option, is_usual in usual.items() if not is_usual))
        return _block(f"event {name_text(event.name)} when {trigger}", self._equations(event.assignments), others)

    def _observed(self, experiment: Experiment) -> list[str]:
        def item(name: str, formula: Expression) -> str:
            is_state = formula is symbol(name) and name in self.study.model.states and name != self.study.model.clock
            return name_text(name) + ("" if is_state or name in self.defined else f" = {self._text(formula)}")

        return [
            *_listed("outputs", (item(*pair) for pair in experiment.outputs.items())),
            *_listed("steady outputs", (item(*pair) for pair in experiment.steady_outputs.items())),
            *([] if experiment.end is None else [f"end: {_number(experiment.end)}"]),
        ]

    def _experiment(self, experiment: Experiment, observed: list[str]) -> list[str]:
        before, (first, *later) = experiment.equilibration, experiment.periods
        others = [] if first.start is ZERO else [f"start: {self._text(first.start)}"]
        if before is None:
            equations = self._definitions(first.settings)
            if set(self.study.model.states).isdisjoint(symbols_in(first.assignments.values())):
                equations += [
                    f"{name_text(name)}(0) = {self._text(value)}" for name, value in first.assignments.items()
                ]
            else:
                later.insert(0, Period(start=first.start, assignments=first.assignments))
        else:
            kept = {name: value for name, value in before.settings.items() if name not in first.settings}
            passing = {name: value for name, value in before.settings.items() if name in first.settings}
            equations = self._definitions(kept)
            others += _block("equilibrate", self._definitions(passing) + self._equations(before.assignments))
            later[:0] = [first] if first.settings or first.assignments else []
        for changes, periods in groupby(later, self._changes):
            times = ", ".join(self._text(period.start) for period in periods)
            others += _block(f"at {times}", changes)
        return _block(f"experiment {name_text(experiment.name)}", equations, [*others, *observed])

    def _changes(self, period: Period) -> list[str]:
        return self._definitions(period.settings) + self._equations(period.assignments)

    def _table(self) -> Iterator[str]:
        yield f"measurements: {row_text((*HEADINGS, *self.study.columns))}"
        time = cache(_time)
        for row in self.study.measurements:
            yield _INDENT + row_text((row.experiment, row.output, time(row.time), *row.cells))
