"""An ODE model in floating point, once its parameters and initial state have values."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ratreal.errors import RatrealError, located
from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, symbols_in
from ratreal.models.ode import OdeModel
from ratreal.numeric.arrays import as_floats
from ratreal.numeric.enclosures import Enclosure
from ratreal.numeric.functions import FloatProgram, joined
from ratreal.variables import by_name


class FloatOde:
    """States and inputs lie along the last axis of what its methods take. The states include the clock."""

    def __init__(self, model: OdeModel, parameters: Any) -> None:
        self.model = model
        self.states = tuple(name for name in model.states if name != model.clock)
        with located("parameters"):
            given = named_values({} if parameters is None else parameters, model.parameters)
            if missing := [name for name in model.parameters if name not in given]:
                raise RatrealError(
                    f"there is no value for {', '.join(missing):.200}. Give them as in --parameters {missing[0]}=0.5, "
                    f"or in the model, as in {missing[0]} = 0.5."
                )
        self._parameters = np.array([given[name] for name in model.parameters])
        names = (*model.states, *model.inputs, *model.parameters)
        self._finite = np.array([model.inputs.index(name) for name in model.finite_inputs], dtype=np.intp)
        self._modes = {
            tuple(map(float, mode.values)): (Enclosure(mode.rates, names), Enclosure(mode.outputs, names))
            for mode in model.modes
        }

    @property
    def first_input(self) -> Array:
        value = np.zeros(len(self.model.inputs))
        value[self._finite] = next(iter(self._modes))
        return value

    def initial_state(self, given: Mapping[str, float]) -> Array:
        known = {name: value for name, value in zip(self.model.states, self.model.initial, strict=True) if value}
        computed = FloatProgram(list(known.values()), self.model.parameters)(self._parameters)
        values = {**dict(zip(known, computed, strict=True)), **given}
        if missing := [name for name in self.states if name not in values]:
            raise RatrealError(
                f"there is no initial value for {', '.join(missing):.200}. Give them as in --x0 {missing[0]}=1, "
                f"or in the model, as in {missing[0]}(0) = 1."
            )
        return as_floats([values[name] for name in self.states])

    def is_rounded(self, start: Array) -> Array:
        """Which entries stand for a constant initial value that no float holds."""
        return np.array(
            [
                known is not None
                and not symbols_in([known])
                and known.rational != value
                and self._float(known) == value
                for known, value in zip(self.model.initial, start.tolist(), strict=True)
            ],
            dtype=bool,
        )

    @staticmethod
    def _float(constant: Expression) -> float:
        return float(FloatProgram([constant], ())(np.empty(0))[0])

    def with_clock(self, starts: Array) -> Array:
        return joined(starts, np.zeros(len(self.model.states) - len(self.states)))

    def _programs(self, u: Array) -> tuple[Enclosure, Enclosure]:
        programs = self._modes.get(tuple(u[self._finite].tolist()))
        if programs is None:
            raise RatrealError(
                f"schedule: the model does not list the input {u.tolist()}. Use the values that it does."
            )
        return programs

    def rates(self, u: Array) -> tuple[Enclosure, Array]:
        """The field under this input, and the arguments that it takes after the states."""
        return self._programs(u)[0], np.concatenate([u, self._parameters])

    def outputs(self, x: Array, u: Array) -> Array:
        """`u` has a row for each time, which is the last axis but one of `x`."""
        return self._read(Enclosure.__call__, x, u)

    def output_terms(self, x: Array, u: Array) -> Array:
        """The summed sizes of the terms of each output, which may cancel."""
        return self._read(Enclosure.terms, x, u)

    def _read(self, method: Callable[[Enclosure, Array], Array], x: Array, u: Array) -> Array:
        values = np.empty((*x.shape[:-1], len(self.model.outputs)))
        firsts = np.flatnonzero(np.concatenate([[True], (u[1:] != u[:-1]).any(axis=1), [True]]))
        for first, last in pairwise(firsts):
            arguments = joined(x[..., first:last, :], np.concatenate([u[first], self._parameters]))
            values[..., first:last, :] = method(self._programs(u[first])[1], arguments)
        return values


def named_values(given: Any, names: tuple[str, ...]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise RatrealError(f"{given!r:.40} does not name its values. Give a dict from names to numbers.")
    values = {}
    for name, value in by_name(given, names).items():
        if name not in names:
            raise RatrealError(f"{name!r:.40} is not among the model's, which are: {', '.join(names) or 'none':.200}.")
        with located(name):
            if (number := as_floats(value)).ndim:
                raise RatrealError("this is a list. Give one number.")
        values[name] = float(number)
    return values
