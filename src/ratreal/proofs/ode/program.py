"""The part of an ODE model that one question is about, and the order in which its steps are computed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ratreal.expressions.expression import (
    Expression,
    depending_on,
    is_atom,
    number,
    slope,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.proofs.ode.stand_ins import StandIns, stand_ins
from ratreal.reaching import reached


@dataclass(frozen=True, eq=False)
class Program:
    """x' = `rates`, y = `outputs`, under free inputs. `initial` has the known values at time 0.

    The parameters in `exponents` are taken at their `initial` value and yet are unknown. Their effect on
    the outputs carries a factor log t. `positive` and `real` name the symbols whose domain is stated.
    The states in `clocks` are the time, which no question asks to be determined. The inputs in `weights` blend
    the fields of the finite inputs' values, and it `is_switched` if there are several such values. `input_limits`
    holds the whole model's roots and logarithms that may be real for some inputs only, and `start_limits` the
    arguments of its roots and logarithms at the start. No solution brings a state of `never_zero` to 0. If it
    `omits_resting_states`, a logarithm of 0 is singular. Otherwise asking for its slope raises `RatrealError`.
    """

    states: tuple[str, ...]
    parameters: tuple[str, ...]
    inputs: tuple[str, ...]
    rates: tuple[Expression, ...]
    outputs: tuple[Expression, ...]
    initial: Mapping[str, Expression]
    exponents: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    is_switched: bool = False
    input_limits: tuple[Expression, ...] = ()
    start_limits: tuple[Expression, ...] = ()
    positive: frozenset[str] = frozenset()
    real: frozenset[str] = frozenset()
    clocks: tuple[str, ...] = ()
    never_zero: frozenset[str] = frozenset()
    omits_resting_states: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        return self.states + self.parameters

    @property
    def variables_but_time(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name not in self.clocks)

    @property
    def unknowns(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name not in self.initial or name in self.exponents)

    def separated(self, row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        """A row over the unknowns as its parts without and with log t, which are rows in their own right."""
        if not self.exponents:
            return [row]
        return [{n: value for n, value in row.items() if (n in self.exponents) == side} for side in (False, True)]

    @property
    def roots(self) -> list[Expression]:
        return [*self.rates, *self.outputs, *self.initial.values()]

    @cached_property
    def slopes(self) -> dict[Expression, Expression]:
        """The derivative of each function that is called, or that such a derivative calls."""
        found: dict[Expression, Expression] = {}
        pending = self.roots
        while calls := [step for step in steps(pending) if is_atom(step) and step.operands and step not in found]:
            pending = [*map(self._slope, calls)]
            found.update(zip(calls, pending, strict=True))
        return found

    def _slope(self, step: Expression) -> Expression:
        if step.operation == "sqrt":  # written so, it keeps s²/z constant even where s only stands in for the root of z
            return step / (2 * step.operands[0])
        if self.omits_resting_states and step.operation == "log" and step.operands[0].rational == 0:
            return Expression("/", (number(1), number(0)))
        return slope(step)

    @cached_property
    def steps(self) -> list[Expression]:
        return steps([*map(symbol, self.variables + self.inputs), *self.roots, *self.slopes.values()])

    @cached_property
    def varying(self) -> set[Expression]:
        """The steps that change with time."""
        return depending_on(self.states + self.inputs, self.steps)

    @cached_property
    def seeds(self) -> list[Expression]:
        """The steps whose values at time 0 do not follow by arithmetic from the others."""
        return [step for step in self.steps if step.operation == "symbol" or is_atom(step)]

    def seeds_at(self, at_x0: bool) -> StandIns:
        return self._at_x0 if at_x0 and self.initial else self._anywhere

    @cached_property
    def _anywhere(self) -> StandIns:
        return stand_ins(self.seeds)

    @cached_property
    def _at_x0(self) -> StandIns:
        return stand_ins(substitute(self.seeds, self.initial))


def seen_part(program: Program) -> Program:
    """Without the states and parameters that have no path to an output."""
    rates = dict(zip(program.states, program.rates, strict=True))
    sources = {name: symbols_in([rate, program.initial.get(name, rate)]) for name, rate in rates.items()}
    seen = reached(symbols_in(program.outputs), sources)
    return replace(
        program,
        states=tuple(name for name in program.states if name in seen),
        parameters=tuple(name for name in program.parameters if name in seen),
        rates=tuple(rate for name, rate in rates.items() if name in seen),
        initial={name: value for name, value in program.initial.items() if name in seen},
    )
