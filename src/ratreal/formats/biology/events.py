"""SBML's events, as jumps of a study's states."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.formats.biology.quantities import Quantities
from ratreal.models.study import Event, Formulas
from ratreal.models.terms import replaced, term


def events_on_states(events: Sequence[Event], quantities: Quantities) -> Iterator[Event]:
    """Still in terms. They may also assign to new states, which are constant in between and may start anywhere.

    Sizes, and what a new size dilutes, count as they are when an event fires, even if its own formulas were evaluated
    when it was triggered. Where another event could come in between, a new one just before it carries their values.
    """
    running = quantities.running
    values = [{name: running(formula) for name, formula in event.assignments.items()} for event in events]
    jumps = [_jumps(each, quantities) for each in values]
    changers = Counter(state for each in jumps for state in each)
    for given, own_values, own_jumps in zip(events, values, jumps, strict=True):
        priority = given.priority and running(given.priority)
        event = replace(given, trigger=running(given.trigger), priority=priority, assignments=own_jumps)
        at_firing = symbols_in(_jumps({name: symbol(f"<{name}>") for name in own_values}, quantities).values())
        if not event.uses_trigger_values or all(changers[name] == (name in own_jumps) for name in at_firing):
            yield event
            continue
        varying = [name for name, value in own_values.items() if value.rational is None]
        carriers = {name: quantities.names.fresh(f"{event.name}_{name}") for name in varying}
        if carriers:
            carried = {carrier: own_values[name] for name, carrier in carriers.items()}
            yield replace(event, name=quantities.names.fresh(f"{event.name}_values"), assignments=carried)
        later_values = own_values | {name: symbol(carrier) for name, carrier in carriers.items()}
        yield replace(event, assignments=_jumps(later_values, quantities), uses_trigger_values=False)


def _jumps(values: Formulas, quantities: Quantities) -> dict[str, Expression]:
    """A concentration is assigned at the old size, and a new size keeps the amounts."""
    amounts, size = quantities.amounts, quantities.size
    jumps = {
        amounts.get(name, name): term("*", value, size(name)) if name in amounts else value
        for name, value in values.items()
    }
    for name in quantities.diluted:
        if (new_size := replaced(size(name), jumps)) is not size(name):
            jumps[name] = term("/", term("*", jumps.get(name, symbol(name)), size(name)), new_size)
    return jumps
