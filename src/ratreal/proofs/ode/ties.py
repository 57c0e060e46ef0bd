"""Leaving out states that the known initial values tie to others, as when two reactants start equal and stay so.

Lemma. Let some sums of states with known initial values have rate 0 wherever they all have their initial values. If
the model is analytic along its trajectories, these are unique, and so the sums keep their values. One state of each
sum can then be written in terms of the others, and no output changes.
"""

from collections.abc import Mapping
from dataclasses import replace

from ratreal.expressions.expression import substitute, symbol
from ratreal.expressions.sums import total
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.watch import Tick

# For each state that is left out, the coefficients of a sum that holds it, and no other such state.
Ties = Mapping[str, Mapping[str, int]]


def tied_program(program: Program, ties: Ties, tick: Tick) -> Program | None:
    """None unless the ties hold. The caller sees to it that the model is analytic."""
    starts, values = program.initial, {}
    for state, weights in ties.items():
        others = {name: weight for name, weight in weights.items() if name != state}
        if not weights.get(state) or not set(weights) <= set(starts) - {*program.clocks} or set(others) & set(ties):
            return None
        departure = total(weight * (symbol(name) - starts[name]) for name, weight in others.items())
        values[state] = starts[state] - departure / weights[state]
    rates = dict(zip(program.states, substitute(program.rates, values), strict=True))
    for weights in ties.values():
        if not is_proved_zero(total(weight * rates[name] for name, weight in weights.items()), tick):
            return None
    return replace(
        program,
        states=tuple(name for name in rates if name not in ties),
        rates=tuple(rate for name, rate in rates.items() if name not in ties),
        outputs=tuple(substitute(program.outputs, values)),
        initial={name: value for name, value in starts.items() if name not in ties},
    )
