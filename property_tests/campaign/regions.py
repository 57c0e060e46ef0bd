"""A relu network's ranks at a few random states, each taken in the region where it really lies."""

from fractions import Fraction

import numpy as np

from property_tests.campaign import closure
from ratreal.models.network import replaced
from ratreal.proofs.network.regions import far_inputs

_SCALES = (1, 1, 3, 3, 10, 1000)
# Beyond the ratio of any two generated weights.
_FAR = 2**8000


def random_start(states, scale, rng):
    return np.array([Fraction(int(rng.integers(-(2**62), 2**62)) * scale, 2**62 - 57) for _ in range(states)])


def sampled_bounds(network, key, rng):
    """The least over the states. A free input takes real values, far out in the directions of `key`."""
    inputs = network.inputs
    if inputs is None:
        directions = far_inputs(network, key).fractions()
        inputs = np.concatenate([_FAR * directions, 2 * _FAR * directions])
    starts = (random_start(network.states, scale, rng) for scale in _SCALES)
    samples = [closure.symbolic_bounds(replaced(network, x0=start, inputs=inputs), None, rng) for start in starts]
    least = {name: tuple(np.min([sample[name] for sample in samples], axis=0).tolist()) for name in samples[0]}
    if network.x0 is None:
        return least
    return dict.fromkeys(least, (0, network.states)) | {"observability": least["observability"]}
