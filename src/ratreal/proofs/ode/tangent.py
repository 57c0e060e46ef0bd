"""Ranks at x0 where an output has no Taylor series, as a ratio or a root has none from 0.

Lemma. Let s be the derivative of the solution along a change w of the start and the parameters. Wherever an output h is
analytic, its derivative along w is Dh s. If these determine w, the outputs at some times t > 0 are an immersion of the
starts near x0, so the model is observable there.

If the rates are only Lipschitz, s may not exist. The outputs at t = 0 still count, so the rates are then taken as 0.
"""

from dataclasses import replace
from operator import add

from ratreal.expressions.expression import derivative, number, symbol
from ratreal.models.ode import Mode, OdeModel
from ratreal.proofs.ode.corners import is_lipschitz
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.problems import Problems
from ratreal.watch import Tick

# Series of formulas serve no more.
_MOST_VARIABLES = 12


def tangent_model(model: OdeModel, tick: Tick) -> OdeModel | None:
    """Its outputs are the model's unknowns, and h + Dh s, which is real only where h is. None where it is no use."""
    whole = Problems(model, 1).whole
    if not whole.initial or len(whole.variables) > _MOST_VARIABLES or has_regular_start(whole, tick):
        return None
    if not has_regular_start(replace(whole, outputs=()), tick):
        if not is_lipschitz(replace(whole, outputs=()), {}, (), tick):
            return None
        still = (number(0),) * len(model.states)
        model = replace(model, modes=tuple(replace(mode, rates=still) for mode in model.modes))
        if not has_regular_start(replace(whole, rates=still), tick):
            return None
    changes = {name: symbol(f"∂ {name}") for name in whole.variables_but_time}
    moved = [name for name in model.states if name in changes]
    rates = [model.states.index(name) for name in moved]
    modes = tuple(
        Mode(
            mode.values,
            (*derivative([mode.rates[place] for place in rates], changes), *mode.rates),
            (*map(add, mode.outputs, derivative(mode.outputs, changes)), *map(symbol, whole.unknowns)),
        )
        for mode in model.modes
    )
    added = tuple(change.detail for change in changes.values())
    return replace(
        model,
        states=(*added[: len(moved)], *model.states),
        parameters=(*added[len(moved) :], *model.parameters),
        outputs=tuple(f"output {place}" for place in range(len(modes[0].outputs))),
        modes=modes,
        initial=(*(None for _ in moved), *model.initial),
        real=(*added, *model.real),
        source=None,
    )
