"""SBML's events, as jumps of a study's states."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.formats.biology.quantities import Quantities
from ratreal.models.study import Event, Formulas
from ratreal.models.terms import replaced, term
from ratreal.text import listed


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


def tie_warnings(events: Sequence[Event], quantities: Quantities) -> list[str]:
    """Of simultaneous events with equal priorities SBML draws one at random, while a study takes the first listed."""
    running = quantities.running
    groups: dict[tuple[Expression, Expression | None], list[Event]] = {}
    for event in events:
        if event.priority is not None:
            for trigger in (running(event.trigger), None):
                groups.setdefault((running(event.priority), trigger), []).append(event)
    warnings = []
    for (_, trigger), group in groups.items():
        if len(group) > 1 and _depend_on_order(group, quantities):
            names = listed([event.name for event in group], 5, "and")
            if trigger is not None:
                raise RatrealError(
                    f"the events {names} have the same trigger and priority, and a random order of events is not "
                    "supported. Give them different priorities."
                )
            warnings.append(f"The events {names} have equal priorities. Should they coincide, they fire in this order.")
    return warnings


def _depend_on_order(events: Sequence[Event], quantities: Quantities) -> bool:
    """Whether one changes what another changes too, or still looks at while it waits."""
    running = quantities.running
    jumps = [_jumps({name: running(value) for name, value in each.assignments.items()}, quantities) for each in events]
    changers = Counter(state for each in jumps for state in each)
    for event, own in zip(events, jumps, strict=True):
        watched = [] if event.uses_trigger_values else list(own.values())
        watched += [] if event.is_persistent else [running(event.trigger)]
        if any(changers[name] > (name in own) for name in (*own, *symbols_in(watched))):
            return True
    return False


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
