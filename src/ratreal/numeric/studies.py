"""A study in floating point, once its parameters have values."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, derivative, number, symbols_in
from ratreal.models.study import Formulas, Study, Switch
from ratreal.numeric.switches import Branches, Switchboard, SwitchGroup, needed

_OWN_CLOCK = '"t"'  # no name in a model has quotes


class Assignments(NamedTuple):
    """New values for some columns of a row."""

    names: tuple[str, ...]
    columns: Array
    formulas: Branches
    switches: Switchboard

    def values(self, row: Array, place: str, blur: float = 0.0) -> Array:
        values = self.formulas(self.switches.settle(row.copy(), blur))
        if not np.isfinite(values).all():
            raise RatrealError(
                f"{place}, the value for {self.names[np.isfinite(values).argmin()]} overflows or is undefined. "
                "Change its formula or the parameters."
            )
        return values


class FloatEvent(NamedTuple):
    assignments: Assignments
    priority: Assignments | None


class FloatStudy:
    """A row has the values of `names`. The first `size` are the states, and the last of those is a clock.

    Of the switches that steer a run, the `timed` ones have arguments that are linear in the time and use no state that
    moves, so they turn at times that can be found beforehand. The `watched` ones are looked at along every step.
    """

    def __init__(self, study: Study, parameters: Mapping[str, float]) -> None:
        model, self.study = study.model, study
        self.states = tuple(name for name in model.states if name != model.clock)
        self.size, clock = len(self.states) + 1, model.clock or _OWN_CLOCK
        self.names = (*self.states, clock, *model.inputs, *model.parameters)
        self._places = {name: place for place, name in enumerate(self.names)}
        self.inputs = slice(self.size, self.size + len(model.inputs))
        self.blank = np.array([parameters.get(name, np.nan) for name in self.names])
        self._gates = [*(switch.name for switch in study.switches), *study.settings]
        self._assignments: dict[tuple[tuple[str, Expression], ...], Assignments] = {}

        fields = [[*mode.rates[: len(self.states)], number(1)] for mode in model.modes]
        moving = {
            name for rates in fields for name, rate in zip(self.states, rates, strict=False) if rate.rational != 0
        }
        self._inexact = {switch.name for switch in study.switches if moving.intersection(symbols_in([switch.argument]))}
        self._finite = self.columns(model.finite_inputs)
        self._rates = {
            tuple(map(float, mode.values)): Branches(rates, self.names, self._gates, [*moving, clock])
            for mode, rates in zip(model.modes, fields, strict=True)
        }
        triggers = [event.trigger for event in study.events]
        roots = [*(rate for rates in fields for rate in rates), *triggers]
        steering = needed(study.switches, roots)
        self.switches, self.triggers = Switchboard(steering, self._guards), self.branches(triggers)
        timed = [switch for switch in steering if clock in symbols_in([switch.argument])]
        timed = [switch for switch in timed if switch.name not in self._inexact and _is_linear(switch, clock)]
        changing = [switch for switch in steering if {*moving, clock}.intersection(symbols_in([switch.argument]))]
        self.timed = self._guards(timed)
        self.watched = self._guards([switch for switch in changing if switch not in timed], [*moving, clock])
        self.uses_time = clock in symbols_in([*roots, *(switch.argument for switch in self.watched.switches)])
        self.events = [
            FloatEvent(
                self.assignments(event.assignments),
                None if event.priority is None else self.computed("priority", event.priority),
            )
            for event in study.events
        ]

    def columns(self, names: Sequence[str]) -> Array:
        return np.array([self._places[name] for name in names], dtype=np.intp)

    def branches(self, roots: Sequence[Expression]) -> Branches:
        return Branches(roots, self.names, self._gates)

    def switchboard(self, roots: Sequence[Expression]) -> Switchboard:
        return Switchboard(needed(self.study.switches, roots), self._guards)

    def _guards(self, switches: Sequence[Switch], moving: Sequence[str] = ()) -> SwitchGroup:
        arguments = Branches([switch.argument for switch in switches], self.names, self._gates, moving)
        return SwitchGroup(switches, self.columns([switch.name for switch in switches]), arguments, self._inexact)

    def assignments(self, formulas: Formulas) -> Assignments:
        if (key := tuple(formulas.items())) not in self._assignments:
            names, roots = tuple(formulas), list(formulas.values())
            self._assignments[key] = Assignments(
                names, self.columns(names), self.branches(roots), self.switchboard(roots)
            )
        return self._assignments[key]

    def computed(self, title: str, formula: Expression) -> Assignments:
        """One value that goes into no column."""
        return Assignments((f"the {title}",), self.columns(()), self.branches([formula]), self.switchboard([formula]))

    @property
    def first_input(self) -> Array:
        row = np.zeros(len(self.names))
        row[self._finite] = next(iter(self._rates))
        return row[self.inputs]

    def rates(self, row: Array) -> Branches:
        if (rates := self._rates.get(tuple(row[self._finite].tolist()))) is None:
            raise RatrealError(
                f"schedule: the model does not list the input {row[self.inputs].tolist()}. Use the values that it does."
            )
        return rates


def _is_linear(switch: Switch, clock: str) -> bool:
    return clock not in symbols_in(derivative([switch.argument], {clock: 1}))
