"""How many directions the neurons that do not depend on the state add to the velocity.

Lemma. Under each input value they add a constant field. A diagonal leak only scales its part in the states of each
time constant, so k differences between the fields give at most k directions for each time constant, and one field
gives one more. The value u adds W (σ(z) - σ(0)) to a common drift. That is nothing if z = 0, the same for an equal z,
and the opposite for an opposite z if σ is symmetric, all of which lower k.
"""

from collections import Counter

import numpy as np

from ratreal.exact.arrays import Diagonal, Zeros
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero, nonzero_pattern, nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.watch import Tick

_MOST_VALUES = 16


def constant_directions(network: Network, constant: Array, tick: Tick) -> int:
    """`constant` marks those neurons. The leak must be diagonal, and the inputs finite."""
    values, rest = network.inputs, network.activation.value_at_zero
    assert values is not None
    differences, has_own_field = len(values) - 1, True
    if len(values) <= _MOST_VALUES and rest is not None:
        start = Zeros((network.states,)) if network.x0 is None else network.x0
        z = (values @ network.B.T + network.A @ start + network.b)[:, np.flatnonzero(constant)]
        is_resting = ~nonzero_rows(z, tick)
        is_equal = ~nonzero_pattern(z[:, None] - z[None], tick, axis=2)
        is_opposite = ~nonzero_pattern(z[:, None] + z[None], tick, axis=2) & network.activation.is_symmetric
        kinds = int((~is_resting & ~np.tril(is_equal | is_opposite, -1).any(axis=1)).sum())
        # Then some blend of the fields is the drift alone.
        can_cancel = bool(is_resting.any() or is_opposite.any())
        at_rest = network.W @ (as_exact(constant) * as_exact(rest))
        drift = network.L @ start + network.E @ values[0] + network.d + at_rest
        has_drift = not is_zero(drift) or (network.x0 is None and not is_zero(network.L))
        differences, has_own_field = kinds + can_cancel - 1, has_drift or not can_cancel
    fed = nonzero_rows(network.W[:, np.flatnonzero(constant)], tick)
    return has_own_field + sum(min(states, differences) for states in Counter(leaks(network)[fed]).values())


def has_diagonal_leak(network: Network) -> bool:
    return isinstance(network.L, Diagonal | Zeros)


def leaks(network: Network) -> Array:
    """The diagonal of L, as fractions."""
    return (network.L.vector if isinstance(network.L, Diagonal) else Zeros((network.states,))).fractions()
