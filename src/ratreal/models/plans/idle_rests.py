"""Experiments that start at rest under their own dose, so that the dose shows no response."""

from collections.abc import Iterator
from itertools import islice

from ratreal.expressions.expression import symbols_in
from ratreal.models.plans.plan import Plan, rate_key
from ratreal.models.terms import TIME
from ratreal.reaching import reached

# Each costs a pass over the model, and the slip is one of texts typed by hand.
_EXAMINED = 50


def idle_rests(plan: Plan) -> Iterator[str]:
    """A warning about the first one. The plan's shorthands must not have been written out."""
    model = plan.model
    if model.changes or model.events or model.equilibration is not None:
        return
    sources: dict[str, list[str]] = {}
    for title, each in islice(plan.experiments.items(), _EXAMINED):
        resting = model.resting | each.resting
        is_only_steady = (each.steady_outputs or model.steady_outputs) and not (each.outputs or model.outputs)
        if not resting or is_only_steady or each.changes or each.events or each.equilibration is not None:
            continue
        sources = sources or {name: symbols_in([stated.formula]) for name, stated in model.lines.items()}
        own = {name: symbols_in([stated.formula]) for name, stated in each.lines.items()}
        read = reached(map(rate_key, resting), sources | own)
        moving = {*plan.states, *plan.inputs, TIME} - resting.keys()
        held = [name for name in own if name in read and name not in map(rate_key, resting)]
        if held and read.isdisjoint(moving):
            state = next(iter(resting))
            yield (
                f"In experiment {title}, {state}'(0) = 0 is the rest under its own {held[0]}, so {state} never moves. "
                f"To start from the rest without it, add equilibrate: {held[0]} = 0"
            )
            return
