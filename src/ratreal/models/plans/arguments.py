"""From the dictionaries and SymPy expressions of `Study.from_sympy` to the study's fields."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.expressions.expression import Expression, call, steps, symbol, symbols_in
from ratreal.limits import check_study_size
from ratreal.models.experiments import Measurement
from ratreal.models.ode import check_unlisted, input_rows
from ratreal.models.ode_names import TIME_NAMES, unlisted_remedy
from ratreal.models.plans.building import study_fields
from ratreal.models.plans.plan import (
    EVENT_OPTIONS,
    Lines,
    Place,
    Plan,
    Procedure,
    Stated,
    StatedEvent,
    rate_key,
    refuse,
)
from ratreal.models.plans.sympy_terms import SympyTerms
from ratreal.models.sympy_domains import assumed_domain
from ratreal.models.terms import TIME
from ratreal.variables import name_of, with_symbols

_OF_ALL = ("set", "initial", "at_rest", "equilibrate", "at", "events", "outputs", "steady_outputs", "start", "end")
_OF_EVENTS = ("when", "set", "name", "priority", "options")
_LISTS = ("inputs", "per_experiment", "noise_parameters", "positive", "real")


def fields_from_sympy(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` has the arguments by their names. None is an argument left out."""
    reader = _ArgumentReader()
    fields = study_fields(reader.plan(given))
    model = fields["model"]
    fields["model"] = replace(model, states=with_symbols(model.states, reader.terms.symbols))
    fields["columns"] = tuple(map(str, _list(given["columns"], "columns")))
    fields["measurements"] = tuple(map(reader.measurement, _list(given["measurements"], "measurements")))
    return fields


def _place(title: str) -> Place:
    return partial(located, title)


def _list(value: Any, title: str) -> Sequence[Any]:
    if value is not None and not isinstance(value, list | tuple):
        raise RatrealError(f"{title} is {value!r:.40}. Give a list.")
    return value or ()


def _dictionary(value: Any, title: str, keys: Collection[str] | None = None) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise RatrealError(f"{title} is {value!r:.40}. Give a dictionary.")
    for key in (key for key in value or () if keys is not None and not (isinstance(key, str) and key in keys)):
        raise RatrealError(f"{title} has the key {key!r:.40}. Its keys are among: {', '.join(keys or ())}.")
    return value or {}


def _is_infinite(value: Any) -> bool:
    return bool(getattr(value, "is_infinite", False)) or (isinstance(value, float) and math.isinf(value))


class _ArgumentReader:
    def __init__(self) -> None:
        self.terms = SympyTerms()

    def plan(self, given: Mapping[str, Any]) -> Plan:
        experiments = _dictionary(given["experiments"], "experiments")
        check_study_size(experiments=len(experiments))
        model = self._procedure({**given, "set": None}, "")
        model.lines |= self._lines(given["definitions"], "definitions")
        states = list(self._table(given["rates"], "rates", lambda value, title: None))
        lists = {title: self._names(given[title], title) for title in _LISTS}
        plan = Plan(states, model, inputs=tuple(lists.pop("inputs")))
        for title, names in lists.items():
            setattr(plan, title, names)
        for name, each in experiments.items():
            if not isinstance(name, str):
                raise RatrealError(f"experiments has the key {name!r:.40}. Give each experiment a name, as text.")
            title = f"experiment {name}"
            plan.experiments[name] = self._procedure(_dictionary(each, title, ("rates", *_OF_ALL)), f"{title}: ")
        if given["input_values"] is not None:
            plan.finite_inputs = plan.inputs
            plan.input_values = tuple(input_rows(given["input_values"], len(plan.inputs)))
        if given["parameters"] is not None:
            plan.parameters = self._names(given["parameters"], "parameters")
        plan.bounds = self._table(given["bounds"], "bounds", self._bounds)
        plan.nominal = self._table(
            given["nominal"], "nominal", lambda value, title: (self._number(value), _place(title))
        )
        self._check_names(plan)
        self._add_assumptions(plan)
        return plan

    def _name(self, key: Any) -> str:
        name = name_of(key)
        self.terms.note(key)
        return name

    def _names(self, value: Any, title: str) -> dict[str, Place]:
        items = _list(value, title)
        with located(title):
            return {self._name(item): _place(title) for item in items}

    def _table(self, value: Any, title: str, convert: Callable[[Any, str], Any]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, item in _dictionary(value, title).items():
            with located(title):
                if (name := self._name(key)) in table:
                    raise RatrealError(f"{name} is given twice. Keep one.")
            with located(f"{title}[{name}]"):
                table[name] = convert(item, f"{title}[{name}]")
        return table

    def _lines(self, value: Any, title: str) -> Lines:
        return self._table(value, title, lambda item, own: Stated(self.terms(item), _place(own)))

    def _stated(self, value: Any, title: str) -> Stated:
        with located(title):
            return Stated(self.terms(value), _place(title))

    def _number(self, value: Any) -> Fraction:
        if (found := self.terms(value).rational) is None:
            raise RatrealError(f"{value!r:.40} is not a rational number. Give one.")
        return found

    def _bounds(self, value: Any, title: str) -> tuple[Any, Place]:
        is_pair = isinstance(value, list | tuple) and len(value) == 2
        if not is_pair or any(_is_infinite(end) and bool(end > 0) != place for place, end in enumerate(value)):
            raise RatrealError(f"{value!r:.40} are no bounds. Give (low, high), with None for an open end.")
        return tuple(None if end is None or _is_infinite(end) else self._number(end) for end in value), _place(title)

    def _outputs(self, value: Any, title: str) -> Lines | None:
        if isinstance(value, list | tuple):
            value = {f"y{place + 1}": output for place, output in enumerate(value)}
        return None if value is None else self._lines(value, title)

    def _procedure(self, given: Mapping[str, Any], prefix: str) -> Procedure:
        def part(key: str) -> tuple[Any, str]:
            return given.get(key), prefix + key

        rates = {rate_key(name): stated for name, stated in self._lines(*part("rates")).items()}
        changes = [
            (self._stated(time, f"{prefix}at"), self._lines(lines, f"{prefix}at {key}"))
            for key, lines in _dictionary(*part("at")).items()
            for time in (key if isinstance(key, tuple | range) else [key])
        ]
        start, end = (None if given.get(key) is None else self._stated(*part(key)) for key in ("start", "end"))
        return Procedure(
            _place(prefix[:-2] or "the study"),
            lines=self._lines(*part("set")) | rates,
            starts=self._lines(*part("initial")),
            resting=self._names(*part("at_rest")),
            equilibration=None if given.get("equilibrate") is None else self._lines(*part("equilibrate")),
            changes=changes,
            events=[
                self._event(event, f"{prefix}events[{place}]") for place, event in enumerate(_list(*part("events")))
            ],
            outputs=self._outputs(*part("outputs")),
            steady_outputs=self._outputs(*part("steady_outputs")),
            start=start,
            end=end,
        )

    def _event(self, value: Any, title: str) -> StatedEvent:
        event = _dictionary(value, title, _OF_EVENTS)
        options = _list(event.get("options"), f"{title}: options")
        if "when" not in event or any(option not in EVENT_OPTIONS for option in options):
            raise RatrealError(f"{title} needs the key when, and its options are among: {', '.join(EVENT_OPTIONS)}.")
        name, priority = event.get("name"), event.get("priority")
        return StatedEvent(
            None if name is None else str(name),
            self._stated(event["when"], f"{title}: when"),
            self._lines(event.get("set"), f"{title}: set"),
            None if priority is None else self._stated(priority, f"{title}: priority"),
            set(options),
        )

    def measurement(self, row: Any) -> Measurement:
        with located("measurements"):
            if not isinstance(row, list | tuple) or len(row) < 3:
                raise RatrealError(
                    f"{row!r:.40} is no row. Give (experiment, output, time), and a cell for each column."
                )
            time = math.inf if _is_infinite(row[2]) and row[2] > 0 else self._number(row[2])
            return Measurement(str(row[0]), name_of(row[1]), time, tuple(map(str, row[3:])))

    def _check_names(self, plan: Plan) -> None:
        """It also gives the time its meaning."""
        roots = [stated.formula for each in plan.procedures() for stated in each.statements()]
        used, known = self.terms.used | set(symbols_in(roots)), {*plan.states, *plan.inputs}
        for each in plan.procedures():
            for name, stated in (item for lines in (each.lines, *each.blocks()) for item in lines.items()):
                if name in TIME_NAMES and name not in {*plan.states, *plan.model.lines, *(plan.parameters or ())}:
                    refuse(stated.place, f"{name} is the time. Give the experiment a start instead.")
                if name not in used and name not in plan.states and '"' not in name:
                    remedy = unlisted_remedy(name, sorted(used)) or "Drop it, or check the spelling."
                    refuse(stated.place, f"{name} is set but never used. {remedy}")
            known.update(each.lines, *each.blocks())
        for name, place in (plan.parameters or {}).items():
            if name in plan.states or name in plan.inputs or name in plan.model.lines:
                refuse(place, f"{name} is a state, an input or a definition, so it is no parameter. Drop it here.")
        for name in (name for name in plan.inputs if name in plan.states):
            raise RatrealError(f"{name} is both a state and an input. Keep one.")
        free = used.difference(known, plan.parameters or (), plan.per_experiment)
        plan.model.lines |= {name: Stated(symbol(TIME), plan.model.place) for name in TIME_NAMES if name in free}
        plan.mentioned = free.difference(TIME_NAMES)
        listed = None if plan.parameters is None else set(plan.parameters)
        check_unlisted(
            free.difference(TIME_NAMES), listed, [*roots, *map(_logarithm, filter(_is_real_power, steps(roots)))]
        )

    def _add_assumptions(self, plan: Plan) -> None:
        positive, real = assumed_domain(self.terms.symbols.values())
        for name in sorted((positive | plan.positive.keys()) & plan.real.keys()):
            raise RatrealError(f"{name} is both positive and real, which allows either sign. Keep one.")
        for each in plan.procedures():
            for name, (formula, place) in (
                i for lines in (each.lines, each.starts, *each.blocks()) for i in lines.items()
            ):
                if name in positive and (formula.rational or 0) < 0:
                    refuse(place, f"{name} is assumed positive, but is given the value {formula}. Use a plain symbol.")
        plan.assumed = dict.fromkeys(real, False) | dict.fromkeys(positive, True)


def _is_real_power(step: Expression) -> bool:
    return step.operation == "pow" and step.operands[0].operation == "symbol"


def _logarithm(power: Expression) -> Expression:
    return power.operands[1] * call("log", power.operands[0])
