"""A network whose outputs are replaced by some of its states."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.models.network import Network, replaced, with_source


def recorded_states(network: Network, states: object) -> tuple[int, ...]:
    """The states in the order given, each once."""
    if isinstance(states, Mapping | bytes):
        raise RatrealError(f"observe is {states!r:.40}. Give a list of the states' numbers.")
    chosen: list[Any] = list(states) if isinstance(states, Iterable) else [states]
    for state in chosen:
        if isinstance(state, bool) or not isinstance(state, numbers.Integral) or not 0 <= int(state) < network.states:
            raise RatrealError(f"there is no state {state!r:.30} to observe. Count from 0 to {network.states - 1}.")
    return tuple(dict.fromkeys(map(int, chosen)))


def observing(network: Network, states: tuple[int, ...] | None) -> Network:
    if states is None:
        return network
    rows = np.arange(network.states) == np.array(states, dtype=np.int64)[:, None]
    others = [line for line in network.equation.splitlines() if not line.replace(" ", "").startswith("y=")]
    text = "\n".join([*others, f"y = x[{list(states)}]"])
    return with_source(replaced(network, C=rows, H=None, D=None, e=None), text)
