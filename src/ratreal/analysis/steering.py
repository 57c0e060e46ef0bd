"""Choosing the input values of a relu network, and with them its linear regions at x0.

A rank under some of the allowed values is a lower bound on that under all of them. So a value that
puts x0 on a kink can be left out, and a free input can switch on the neurons that u = 0 leaves off.
"""

from fractions import Fraction
from itertools import islice

import numpy as np

from ratreal.analysis.bounds.witnesses import Rejected
from ratreal.models.decisions import is_zero
from ratreal.models.network import Network, has_kinks, replaced
from ratreal.models.regions import is_off_kinks

Values = tuple[tuple[Fraction, ...], ...]

_MOST_VALUES = 24
_SCALES = (1, 1000, 10**9)


def other_values(network: Network, rng: np.random.Generator) -> Values | None:
    """Values that keep x0 off every kink, unless there are none or they are just the network's own."""
    if not has_kinks(network) or network.x0 is None or is_zero(network.B):
        return None
    if network.inputs is not None:
        candidates = network.inputs[: 4 * _MOST_VALUES].fractions().tolist()
    else:
        width = network.input_count
        draws = [rng.integers(-99, 100, width) * _SCALES[index % len(_SCALES)] for index in range(width + 4)]
        candidates = [[Fraction(sign * int(entry), 32) for entry in draw] for draw in draws for sign in (1, -1)]
    smooth = (value for value in dict.fromkeys(map(tuple, candidates)) if is_off_kinks(network, value))
    values = tuple(islice(smooth, _MOST_VALUES))
    return values if values and (network.inputs is None or len(values) < len(network.inputs)) else None


def steered_by(network: Network, values: Values | None) -> Network:
    return network if values is None else replaced(network, inputs=list(map(list, values)))


def check_values(network: Network, values: Values | None) -> None:
    if values is None:
        return
    if not has_kinks(network) or not 0 < len(set(values)) == len(values) <= _MOST_VALUES:
        raise Rejected("only a relu network can choose input values, and only a few distinct ones")
    if network.input_count == 0 or any(len(value) != network.input_count for value in values):
        raise Rejected("an input value does not fit the model")
    if network.inputs is not None and not set(values) <= set(map(tuple, network.inputs.fractions())):
        raise Rejected("it uses an input value that the model does not allow")
