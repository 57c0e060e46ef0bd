"""The linear region of a relu network that holds x0."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ratreal.exact.arrays import View, ones
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import signs
from ratreal.exact.rings import Array, Support
from ratreal.models.network import Network, has_kinks, replaced


class Kink(Exception):
    """x0 lies where some neurons are not differentiable."""

    def __init__(self, neurons: list[int]) -> None:
        super().__init__(neurons)
        self.neurons = neurons


def active_neurons(network: Network, region_input: tuple[int, ...] | None) -> Array:
    """Which neurons are above their kink at x0: a row for each input value, or one for `region_input`."""
    assert network.x0 is not None
    values = network.inputs
    if values is None:
        values = as_exact(np.array([region_input], dtype=np.int64))
    sides = signs(values @ network.B.T + network.A @ network.x0 + network.b)

    # A kink is harmless in a neuron that feeds nothing, or that neither state nor free input moves.
    pattern = View(Support())
    moves = network.A @ ones(network.states)
    if network.inputs is None:
        moves += network.B @ ones(network.input_count)
    feeds = ones(network.states) @ network.W + ones(network.output_count) @ network.H
    on_kink = (sides == 0).any(axis=0) & (pattern(moves * feeds) != 0)
    if on_kink.any():
        raise Kink(np.flatnonzero(on_kink).tolist())
    return np.asarray(sides > 0)


def at_unit_slope(network: Network, region_input: tuple[int, ...] | None) -> Array:
    """`active_neurons`, or one row of every neuron if the activation is the identity."""
    return active_neurons(network, region_input) if has_kinks(network) else np.ones((1, network.neurons), dtype=bool)


def fits_as_region_input(network: Network, region_input: tuple[int, ...] | None) -> bool:
    """A network with kinks, x0 and free inputs needs a value for each. No other takes any."""
    width = network.input_count if has_kinks(network) and network.inputs is None and network.x0 is not None else None
    return width == (None if region_input is None else len(region_input))


def is_off_kinks(network: Network, value: Sequence[Fraction]) -> bool:
    """Whether x0 is inside a linear region under this input value."""
    try:
        active_neurons(replaced(network, inputs=as_exact(list(value))[None]), None)
    except Kink:
        return False
    return True
