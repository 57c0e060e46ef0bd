"""Scalar differential equations with unknown parameters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.models.expressions import Expression, call, steps, substitute, symbol, symbols_in
from ratreal.models.sympy_bridge import from_sympy, name_of
from ratreal.models.values import Value, distinct_values
from ratreal.text import counted

_LIKELY_MISTAKES = {
    "t": "t is read as an unknown constant. If it is time, add the lines t' = 1 and t(0) = 0.",
    "pi": "pi is read as an unknown constant. For 3.14159…, write pi().",
}


@dataclass(frozen=True)
class Mode:
    """The model while its finite inputs have `values`, which are already put into the expressions."""

    values: Value
    rates: tuple[Expression, ...]
    outputs: tuple[Expression, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class OdeModel:
    """x' = f(x, θ, u), y = h(x, θ, u), with unknown constant parameters θ. Read one with `ratreal.load`.

    `states`, `parameters`, `inputs` and `outputs` are names. The inputs in `finite_inputs` take
    the values of one of the `modes`, and the others are free; with none there is one mode.
    `initial` has for each state None, or its known value at time 0, which may use parameters.
    """

    states: tuple[str, ...]
    parameters: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    finite_inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...]
    modes: tuple[Mode, ...]
    initial: tuple[Expression | None, ...]
    source: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", in_natural_order(self.parameters))
        object.__setattr__(self, "inputs", self.free_inputs + self.finite_inputs)
        defined = tuple(
            name
            for place, name in enumerate(self.outputs)
            if name not in self.states or any(mode.outputs[place] is not symbol(name) for mode in self.modes)
        )
        names = Counter(self.states + self.parameters + self.inputs + defined)
        for name, count in (*names.items(), *Counter(self.outputs).items()):
            if count > 1:
                raise RatrealError(f"{name} is named twice among the variables and outputs. Rename one.")
            if not name or not name.isprintable() or '"' in name:
                raise RatrealError(f"{name!r:.40} cannot be a name. Use printable characters other than quotes.")
        known = [value for value in self.initial if value is not None]
        if others := set(symbols_in(known)) - set(self.parameters):
            raise RatrealError(f"an initial value uses {min(others)}. Use numbers and parameters only.")

    @staticmethod
    def from_sympy(
        rates: Mapping[Any, Any],
        outputs: Mapping[Any, Any] | Sequence[Any],
        *,
        inputs: Sequence[Any] = (),
        input_values: Sequence[Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
    ) -> OdeModel:
        """`rates` maps each state to its derivative. Any symbol that is no state or input is a parameter.

        The `inputs` are free, unless `input_values` lists what they may be, one row a value.

        >>> from sympy import exp, symbols
        >>> x, a, u = symbols("x a u")
        >>> OdeModel.from_sympy({x: a * exp(-x) + u}, [x], inputs=[u], initial={x: 0})
        <OdeModel: 1 state, 1 parameter, 1 free input, 1 output>
        """
        return _from_sympy(rates, outputs, inputs, input_values, initial)

    @property
    def free_inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.inputs if name not in self.finite_inputs)

    @property
    def has_x0(self) -> bool:
        """Whether every state has a known initial value."""
        return None not in self.initial

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [text for name, text in _LIKELY_MISTAKES.items() if name in self.parameters]
        if not self.inputs and (names := [name for name in self.parameters if re.fullmatch("u[0-9]*", name)]):
            found.append(
                f"{names[0]} is read as an unknown constant. If it is an input, add the line: inputs: {names[0]}"
            )
        roots = (root for mode in self.modes for root in (*mode.rates, *mode.outputs))
        if "e" in self.parameters and call("log", symbol("e")) in steps(roots):
            found.append("e is read as an unknown constant. For the exponential function, write exp(...).")
        return tuple(found)

    @property
    def summary(self) -> str:
        inputs = [counted(len(self.free_inputs), "free input")] if self.free_inputs else []
        if self.finite_inputs:
            inputs.append(f"{counted(len(self.finite_inputs), 'input')} taking {counted(len(self.modes), 'value')}")
        sizes = [counted(len(self.states), "state"), counted(len(self.parameters), "parameter")]
        return ", ".join([*sizes, *(inputs or ["no input"]), counted(len(self.outputs), "output")])

    def __repr__(self) -> str:
        return f"<OdeModel: {self.summary}>"


def in_natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Sorted so that k2 comes before k10."""
    return tuple(sorted(names, key=lambda name: (re.sub("[0-9]+", lambda run: run[0].zfill(12), name), name)))


def _from_sympy(rates: Any, outputs: Any, inputs: Any, input_values: Any, initial: Any) -> OdeModel:
    if isinstance(outputs, Sequence) and not isinstance(outputs, str):
        outputs = {f"y{index + 1}": output for index, output in enumerate(outputs)}
    parts = {"rates": rates, "outputs": outputs, "initial": {} if initial is None else initial}
    for title, part in parts.items():
        if not isinstance(part, Mapping) or (title == "outputs" and not part):
            raise RatrealError(f"{title} is {part!r:.40}. Give a dictionary from symbols to expressions.")
    if not isinstance(inputs, list | tuple):
        raise RatrealError(f"inputs is {inputs!r:.40}. Give a list of symbols.")
    # In one call, which sees to it that no two symbols share a name.
    keys = [key for key in (*rates, *inputs) if not isinstance(key, str)]
    roots = from_sympy([*(value for part in parts.values() for value in part.values()), *keys])
    states, names, count = tuple(map(name_of, rates)), tuple(map(name_of, inputs)), len(rates) + len(outputs)
    starts: dict[str, Expression] = dict(zip(map(name_of, parts["initial"]), roots[count:], strict=False))
    if strangers := starts.keys() - set(states):
        raise RatrealError(f"initial: {min(strangers)} is not a state. Substitute a known parameter's value.")
    with located("input_values"):
        rows = [()] if input_values is None else _input_rows(input_values, len(names))
    settings = [substitute(roots[:count], dict(zip(names, row, strict=False))) for row in rows]
    return OdeModel(
        states=states,
        parameters=tuple(set(symbols_in(roots)) - {*states, *names}),
        inputs=names,
        finite_inputs=() if input_values is None else names,
        outputs=tuple(map(name_of, outputs)),
        modes=tuple(
            Mode(row, tuple(put[: len(states)]), tuple(put[len(states) :]))
            for row, put in zip(rows, settings, strict=True)
        ),
        initial=tuple(map(starts.get, states)),
    )


def _input_rows(values: Any, width: int) -> list[Value]:
    rows = distinct_values(values)
    if not rows or any(len(row) != width for row in rows):
        raise RatrealError(f"each value needs a number for each of the {width} inputs. Give a list of such values.")
    return rows
