"""Firing the events of one instant, in the order that `models.study.Event` states."""

import math

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.numeric.studies import FloatStudy

_MOST_FIRINGS = 10_000  # at one instant. A cascade that counts up to some number stays below this


def fire(study: FloatStudy, row: Array, triggered: Array, blur: float, passed: Array | None = None) -> None:
    """Brings `row` and its switches, and which events are `triggered`, to what they are once none is waiting.

    `passed` has the switches as they were on a border that the states have just gone through.
    """
    events, time = study.study.events, f"at t = {row[study.size - 1]:.6g}"
    waiting: list[tuple[int, Array | None]] = []

    def values(place: int) -> Array:
        return study.events[place].assignments.values(row, f"in event {events[place].name} {time}", blur)

    def rank(entry: tuple[int, Array | None]) -> tuple[float, int]:
        priority = study.events[entry[0]].priority
        place = f"in event {events[entry[0]].name} {time}"
        return (-math.inf if priority is None else priority.values(row, place, blur)[0]), -entry[0]

    for _ in range(_MOST_FIRINGS):
        study.switches.settle(row, blur)
        now = study.triggers(row if passed is None else passed)
        if np.isnan(now).any():
            raise RatrealError(
                f"the trigger of event {events[np.isnan(now).argmax()].name} is undefined {time}. "
                "Change its formula or the parameters."
            )
        waiting = [entry for entry in waiting if now[entry[0]] or events[entry[0]].is_persistent]
        for place in np.flatnonzero((now != 0) & ~triggered).tolist():
            waiting.append((place, values(place) if events[place].uses_trigger_values else None))
        triggered[:] = now != 0
        if waiting:
            place, kept = waiting.pop(max(range(len(waiting)), key=lambda index: rank(waiting[index])))
            row[study.events[place].assignments.columns] = values(place) if kept is None else kept
        elif passed is None:
            return
        passed = None
    raise RatrealError(
        f"event {events[place].name} has no end of firing {time}, because events trigger each other in a circle. "
        "Break the circle."
    )
