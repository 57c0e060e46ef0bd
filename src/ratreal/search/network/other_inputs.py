"""Input values that put the start of a relu network in other linear regions."""

from fractions import Fraction
from itertools import islice

import numpy as np

from ratreal.exact.decisions import is_zero
from ratreal.models.kinks import is_off_kinks
from ratreal.models.network import Network, has_kinks
from ratreal.proofs.network.input_values import MOST_VALUES, Values

# From inputs that leave most neurons on their side, to ones that decide every side alone.
_SCALES = (1, 1000, 10**9)


def other_values(network: Network, rng: np.random.Generator) -> Values | None:
    """Values that keep x0 off every kink, unless there are none or they are just the network's own."""
    if not has_kinks(network) or network.x0 is None or is_zero(network.B):
        return None
    if network.inputs is not None:
        # Each test is exact arithmetic, so a long list is cut, with room for three in four to lie on a kink.
        candidates = network.inputs[: 4 * MOST_VALUES].fractions().tolist()
    else:
        width = network.input_count
        # A few more directions than span the inputs. Entries up to about 3 are easy to read in a certificate.
        draws = [rng.integers(-99, 100, width) * _SCALES[index % len(_SCALES)] for index in range(width + 4)]
        candidates = [[Fraction(sign * int(entry), 32) for entry in draw] for draw in draws for sign in (1, -1)]
    smooth = (value for value in dict.fromkeys(map(tuple, candidates)) if is_off_kinks(network, value))
    values = tuple(islice(smooth, MOST_VALUES))
    return values if values and (network.inputs is None or len(values) < len(network.inputs)) else None
