"""Why the bound by integrals falls short for a leaky network on one curve, where that is quick to tell."""

import numpy as np
from flint import fmpq, fmpq_mat

from ratreal.exact.decisions import is_zero, nonzero_rows
from ratreal.exact.rings import Array
from ratreal.models.activations import Logistic
from ratreal.models.network import Network
from ratreal.proofs.network.sizes import integrals
from ratreal.proofs.network.subspaces.constants import has_diagonal_leak, leaks

_BOUND = "The bound for one curve"


def obstacle_to_integrals(merged: Network) -> str | None:
    """A sentence. `merged` has one neuron for each group that stays tied."""
    if not isinstance(merged.activation, Logistic) or is_zero(merged.L):
        return None
    if not integrals.applies_to(merged):
        return f"{_BOUND} is not tried with so many states, neurons or time constants."
    acting = nonzero_rows(merged.A) & nonzero_rows(merged.W.T)
    if _has_opposite_eigenvalues(merged):
        return f"{_BOUND} fails, since the leak has an eigenvalue of 0, or two that sum to 0."
    if has_diagonal_leak(merged):
        rates = list(leaks(merged))
        read = [{rate for rate, weight in zip(rates, row, strict=True) if weight} for row in merged.A.fractions()]
        if short := sum(own != set(rates) for own, acts in zip(read, acting, strict=True) if acts):
            how_many = "none does" if short == acting.sum() else f"that leaves out {short} of {acting.sum()}"
            return f"{_BOUND} counts only neurons that read states of every time constant, and {how_many}."
    if (_starts_at_zero(merged) & acting).any():
        return f"{_BOUND} fails, since a neuron's argument is 0 at x0. Another x0 may decide it."
    return None


def _starts_at_zero(network: Network) -> Array:
    """For each neuron, whether its argument is 0 under every input value."""
    if network.x0 is None:
        return ~nonzero_rows(network.A)
    z = (network.A @ network.x0 + network.b).fractions()
    if network.inputs is None or not network.input_count:
        return np.asarray((z == 0) & ~nonzero_rows(network.B))
    return np.asarray(((network.B @ network.inputs.T).fractions() == -z[:, None]).all(axis=1))


def _has_opposite_eigenvalues(network: Network) -> bool:
    if has_diagonal_leak(network):
        rates = set(leaks(network))
        return any(-rate in rates for rate in rates)
    leak = fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in network.L.fractions()])
    return bool(leak.charpoly().gcd((-leak).charpoly()).degree() > 0)
