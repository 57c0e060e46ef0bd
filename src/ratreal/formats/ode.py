"""Reading `.ode` text."""

import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter

from ratreal.errors import PastLimit, RatrealError, limits_only
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.diagnosis import LEIBNIZ
from ratreal.formats.grammar.parser import parse
from ratreal.formats.grammar.survey import Survey
from ratreal.formats.grammar.syntax import Node, TextError, as_written, pointing_at
from ratreal.formats.scalar import name_of, scalar
from ratreal.limits import check_input_count, check_variables
from ratreal.models.expressions import Expression, number, steps, symbol
from ratreal.models.ode import Mode, OdeModel

MAX_TERMS = 4_000_000
_LOOKALIKES = str.maketrans("\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}", "\N{GREEK SMALL LETTER MU}\N{MICRO SIGN}")
Setting = dict[str, Fraction]


@dataclass(frozen=True)
class _Line:
    """An equation's right side, which holds while the finite inputs agree with `when`."""

    offset: int
    right: Node
    when: Setting


def read_ode(text: str, experiments: int | None = None) -> OdeModel:
    """A model that is to be checked over `experiments` is refused before it is parsed, if it is too large for that."""
    try:
        statements = parse(text, lambda survey: _check_limits(survey, experiments))
        return replace(_Reader(statements).model(), source=as_written(text))
    except TextError as error:
        raise error.pointed(text) from None


def _check_limits(survey: Survey, experiments: int | None) -> None:
    survey.check_powers(in_definitions=True)
    with limits_only():
        declared = _Reader(parse(survey.directives()))
        _check_terms(survey.field_terms() * len(declared.settings))
        if experiments is not None:
            states, others = survey.free_names()
            check_variables(len(states), len(others.difference(declared.inputs)), experiments)


def _check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise PastLimit(f"the fields are past the limit of {MAX_TERMS:,} terms. List fewer input values.")


def error_at(text: str, step: Expression, message: str) -> RatrealError:
    """An error that points at the first equation of `text` to compute `step`."""
    reader = _Reader(parse(text))
    reader.model()
    offset = next((offset for offset, value in reader.values if step in steps([value])), None)
    return RatrealError(message) if offset is None else TextError(offset, message).pointed(text)


class _Reader:
    def __init__(self, statements: list[Node]) -> None:
        self.values: list[tuple[int, Expression]] = []
        self.inputs: dict[str, None] = {}
        self._choices: list[list[Setting]] = []
        self._listed_outputs: dict[str, Node] = {}
        self._rates: dict[str, list[_Line]] = {}
        self._helpers: dict[str, list[_Line]] = {}
        self._starts: dict[str, list[_Line]] = {}
        for statement in statements:
            if isinstance(statement, syntax.Directive):
                self._add_directive(statement)
        self.settings = [
            {name: value for part in parts for name, value in part.items()}
            for parts in itertools.product(*self._choices)
        ]
        for statement in statements:
            if isinstance(statement, syntax.Equation):
                self._add_equation(*statement.parts)

    def _add_directive(self, directive: syntax.Directive) -> None:
        if directive.keyword == "weights":
            raise TextError(directive.offset, "an ODE model has no weight file. Save a network's equation as .rnn.")
        for item in directive.parts:
            if directive.keyword == "outputs":
                name = _name(item, "Define the output as NAME = ..., and list that name.")
                if self._listed_outputs.setdefault(name, item) is not item:
                    raise TextError(item.offset, f"{name} is listed twice. Keep one.")
                continue
            target = item.parts[0] if isinstance(item, syntax.Membership) else item
            names = [_name(part, "Write inputs: u, v in {0, 1}") for part in _entries(target)]
            if len(set(names)) < len(names) or any(name in self.inputs for name in names):
                raise TextError(item.offset, "an input is listed twice. Keep one.")
            self.inputs |= dict.fromkeys(names)
            if isinstance(item, syntax.Membership):
                self._choices.append(_choices(names, item.parts[1]))
                with pointing_at(item.offset):
                    check_input_count(math.prod(map(len, self._choices)))

    def _add_equation(self, left: Node, right: Node, *conditions: Node) -> None:
        match left:
            case syntax.Derivative(parts=(inner,)):
                name, table = _name(inner, "Write x'' as two states: x' = v and v' = ..."), self._rates
            case syntax.Call(parts=(syntax.Number(value=0),)) if not conditions:
                name, table = unicodedata.normalize("NFC", left.function), self._starts
            case _:
                name, table = _name(left, f"Write x' = ..., x(0) = ..., or NAME = ... {LEIBNIZ}"), self._helpers
        if name in self.inputs:
            raise TextError(left.offset, f"{name} is an input, so it has no equation. Drop one of the two.")
        if table is not self._starts and name in (self._helpers if table is self._rates else self._rates):
            raise TextError(left.offset, f"{name} is both a state and a definition. For a start, write {name}(0) = ...")
        table.setdefault(name, []).append(_Line(left.offset, right, self._condition(conditions)))

    def _condition(self, parts: tuple[Node, ...]) -> Setting:
        when: Setting = {}
        for target, value in zip(parts[::2], parts[1::2], strict=True):
            name = name_of(target)
            if name is None or name not in self.settings[0] or name in when:
                raise TextError(target.offset, "a condition names each finite input once. Declare inputs: u in {0, 1}")
            when[name] = _rational(value)
        if when and not any(when.items() <= setting.items() for setting in self.settings):
            raise TextError(parts[0].offset, "the inputs never take this value. Add it to their set.")
        return when

    def model(self) -> OdeModel:
        self._check_primes()
        outputs = self._outputs()
        for name, (line, *_) in self._starts.items():
            if name not in self._rates:
                raise TextError(line.offset, f"{name} is not a state. To give a parameter's value, write {name} = ...")
        order = self._helper_order(outputs)
        switched = self._depending(order, set(self.settings[0]))
        self._check_starts(self._depending(order, {*self._rates, *self.inputs}))
        self._check_size(switched)
        modes: list[Mode] = []
        defined: dict[str, Expression] = {}
        for setting in self.settings:
            defined |= {name: number(value) for name, value in setting.items()}
            for name in order:
                if not modes or name in switched:
                    defined[name] = self._value(name, self._helpers[name], setting, defined)
            rates = tuple(self._value(f"{name}'", lines, setting, defined) for name, lines in self._rates.items())
            modes.append(Mode(tuple(setting.values()), rates, tuple(defined.get(y) or symbol(y) for y in outputs)))
        starts = {name: self._value(f"{name}(0)", lines, {}, defined) for name, lines in self._starts.items()}
        return OdeModel(
            states=tuple(self._rates),
            parameters=self._parameters(),
            inputs=tuple(self.inputs),
            finite_inputs=tuple(self.settings[0]),
            outputs=outputs,
            modes=tuple(modes),
            initial=tuple(map(starts.get, self._rates)),
        )

    def _check_primes(self) -> None:
        """An unused definition of xʹ was meant as a derivative. Every other fault would follow from that."""
        if primed := [name for name in self._helpers if name.endswith(syntax.LETTER_PRIMES)]:
            used = self._used().union(self._listed_outputs)
            if name := next((name for name in primed if name not in used), None):
                raise TextError(
                    self._helpers[name][0].offset, f"{name[-1]} is a letter that looks like a prime. Retype it as '."
                )

    def _used(self) -> set[str]:
        return {name for lines in self._all_lines() for name, _ in _uses(lines)}

    def _value(self, title: str, lines: list[_Line], setting: Setting, defined: dict[str, Expression]) -> Expression:
        """What the one line that applies under `setting` gives."""
        applying = [line for line in lines if line.when.items() <= setting.items()]
        if len(applying) > 1:
            raise TextError(applying[1].offset, f"{title} is given twice. Keep one.")
        if not applying:
            case = " and ".join(f"{name} = {number(value)!r}" for name, value in setting.items())
            raise TextError(lines[0].offset, f"no line gives {title} when {case}. Add one.")
        self.values.append((applying[0].offset, value := scalar(applying[0].right, defined)))
        return value

    def _outputs(self) -> tuple[str, ...]:
        for name, node in self._listed_outputs.items():
            if name not in self._rates and name not in self._helpers:
                raise TextError(node.offset, f"{name} is neither a state nor a definition. Add {name} = ...")
        # In x(0) = y0, the name is a starting value.
        starts = {name for lines in self._starts.values() for name, _ in _uses(lines)}
        named = (name for name in self._helpers if re.fullmatch("y[0-9]*", name) and name not in starts)
        outputs = tuple(self._listed_outputs or named)
        if not outputs:
            raise RatrealError("no line gives an output. Add one, such as y = x, or list them: outputs: x, z")
        return outputs

    def _helper_order(self, outputs: tuple[str, ...]) -> list[str]:
        """The definitions, each after those that it uses."""
        needs = {name: [n for n, _ in _uses(lines) if n in self._helpers] for name, lines in self._helpers.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            name = error.args[1][0]
            raise TextError(
                self._helpers[name][0].offset, f"{name} is defined in terms of itself. If it is a state, write {name}'."
            ) from None
        used = self._used().union(outputs)
        for name, (line, *_) in self._helpers.items():
            if name not in used:
                raise TextError(line.offset, f"{name} is defined but never used. Drop it, or list it under outputs:")
        return order

    def _all_lines(self) -> list[list[_Line]]:
        return [*self._rates.values(), *self._helpers.values(), *self._starts.values()]

    def _parameters(self) -> tuple[str, ...]:
        lines = [line for lines in self._all_lines() for line in lines]
        declared = {*self._rates, *self._helpers, *self.inputs}
        parameters = {name: node for name, node in _uses(lines) if name not in declared}
        for name, node in parameters.items():
            if isinstance(node, syntax.Name):
                _check_spelling(name, node, lambda other: other in declared or other in parameters)
        return tuple(parameters)

    def _depending(self, order: list[str], sources: set[str]) -> set[str]:
        """`sources`, and the definitions that change with them or with the finite inputs."""
        for name in order:
            lines = self._helpers[name]
            if lines[0].when or any(used in sources for used, _ in _uses(lines)):
                sources.add(name)
        return sources

    def _check_size(self, switched: set[str]) -> None:
        repeated = [*self._rates.values(), *(lines for name, lines in self._helpers.items() if name in switched)]
        longest = (max(sum(1 for _ in line.right.walk()) for line in lines) for lines in repeated)
        _check_terms(sum(longest) * len(self.settings))

    def _check_starts(self, varying: set[str]) -> None:
        for lines in self._starts.values():
            for name, node in _uses(lines):
                if name in varying:
                    raise TextError(node.offset, f"{name} changes with time. Start from numbers and parameters.")


def _check_spelling(name: str, node: Node, is_known: Callable[[str], bool]) -> None:
    """Any unknown name is a parameter, so notation pasted from a paper could pass for one."""
    base = name.rstrip("⁰¹²³⁴⁵⁶⁷⁸⁹").partition("ˆ")[0]
    if base != name and is_known(base):
        raise TextError(node.offset, f'{name} could be a power or a name. Write {base}^..., or "{name}".')
    if unicodedata.name(name[0], "").startswith("VULGAR FRACTION"):
        raise TextError(node.offset, f'{name} could be a number or a name. Write a fraction with /, or "{name}".')
    twin = name.translate(_LOOKALIKES)
    if twin != name and is_known(twin):
        raise TextError(node.offset, f"{name} and {twin} look alike, but are spelled with different signs. Use one.")


def _name(node: Node, remedy: str) -> str:
    if not (name := name_of(node)):
        raise TextError(node.offset, f"a name must stand here. {remedy}")
    return name


def _entries(node: Node) -> tuple[Node, ...]:
    return node.parts if type(node) is syntax.ArrayLiteral else (node,)


def _rational(node: Node) -> Fraction:
    if (value := scalar(node, {}).rational) is None:
        raise TextError(node.offset, "an input's value must be a number. Write an integer, a decimal or a fraction.")
    return value


def _choices(names: list[str], values: Node) -> list[Setting]:
    if not isinstance(values, syntax.SetLiteral):
        raise TextError(values.offset, "the values must be a set. Write u in {0, 1}, or just u for a free input.")
    for value in values.parts:
        if len(value.entries if isinstance(value, syntax.Row) else _entries(value)) != len(names):
            raise TextError(value.offset, "each input needs one number. Write [u, v] in {[0, 1], [1, 0]}")
    rows = dict.fromkeys(
        tuple(v.values if isinstance(v, syntax.Row) else map(_rational, _entries(v))) for v in values.parts
    )
    with pointing_at(values.offset):
        check_input_count(len(rows))
    return [dict(zip(names, row, strict=True)) for row in rows]


def _uses(lines: list[_Line]) -> Iterator[tuple[str, Node]]:
    return ((name, node) for line in lines for node in line.right.walk() if (name := name_of(node)) is not None)
