"""A lower bound on the size of a leaky tanh or sigmoid network, from the integrals in its output that no formula gives.

Hold an input value, and raise every e^z at the start to a large power, positive or negative. Let v be the saturated
velocity there. Neuron j is then short of its limit by ε^|z_j| exp(φ_j), where its *pace* φ_j' is a multiple of
±A_j e^(Lτ) v, and it adds to x the integral I_j of e^(-Lτ) W_j exp(φ_j). Let no two eigenvalues of L sum to 0. Call the
neuron *plain* if its pace has every eigenvalue for an exponent, and differs from that of each other neuron whose |z|
is no larger.

Lemma. Take the neurons whose |z| is at most that of each neuron that is not plain, and of these the plain ones. If v
and their L^k W_j span d of the n dimensions, and the derivatives of y have rank r in the state, a rival has at least
d + r - n states, however many neurons it has. docs/mathematics/networks.md has the full proof, in these steps:

1. No combination of the entries of a plain I_j is elementary, unless its integrand is 0. So derivations that commute
   with d/dτ shift I_j by any vector in the span of the L^k W_j. Some are commutators, and fix the I of other paces.
2. With the passing of time, these commutators move the start in d directions, and so y in at least d + r - n.
3. A commutator keeps each relation between a rival's state and its exponentials. So it moves y only as a change of the
   rival's start would.

Each test says that some rational number is not 0, which a prime can only make harder.
"""

import numpy as np

from ratreal.exact.arrays import View
from ratreal.exact.conversion import as_exact
from ratreal.exact.decisions import is_zero, nonzero_rows
from ratreal.exact.rings import Array, Residues
from ratreal.models.activations import Logistic
from ratreal.models.network import Network
from ratreal.proofs.network.ranks.modular import ModularJets
from ratreal.proofs.network.sizes.draws import rank_modulo
from ratreal.proofs.network.sizes.rigidity import Rigidity, held
from ratreal.proofs.network.subspaces.constants import has_diagonal_leak, leaks
from ratreal.proofs.network.trials import Batch

# States, and neurons. The rank under one input value takes a jet of that order.
_MOST_STATES = 128
# Each neuron takes the rank of a matrix of this size.
_MOST_TIME_CONSTANTS = 32
# At a special start a rank may rest for a few orders, and then grow again.
_SPARE_ORDERS = 4


def applies_to(network: Network) -> bool:
    if not isinstance(network.activation, Logistic) or max(network.states, network.neurons) > _MOST_STATES:
        return False
    return not is_zero(network.L) and _time_constants(network) <= _MOST_TIME_CONSTANTS


def size_from_integrals(merged: Network, proof: Rigidity) -> int:
    """`merged` is the network with one neuron for each group that stays tied. `proof` has the one input value."""
    # The jets come first, since they reject a modulus that is not a prime.
    jets, states = ModularJets(held(merged, proof.values[:1]), proof.point), merged.states
    if (directions := max(_moved_directions(merged, proof, side) for side in (1, -1))) < 2:
        return 0
    rows = jets.rows(Batch(proof.key, min(merged.output_count, states) or 1, states + _SPARE_ORDERS, 1))
    return max(directions + jets.rank(rows) - states, 0)


def _time_constants(network: Network) -> int:
    """An upper bound on the degree of the minimal polynomial of L."""
    return len(set(leaks(network))) if has_diagonal_leak(network) else network.states


def _moved_directions(network: Network, proof: Rigidity, side: int) -> int:
    """As e^z grows, or shrinks if the `side` is -1."""
    assert isinstance(network.activation, Logistic)
    ring, degree = Residues(proof.point.prime), _time_constants(network)
    start, value = proof.point.start(network), as_exact(list(proof.values[0]))
    z = side * (network.A @ start + network.B @ value + network.b).fractions()
    # A neuron that reads no state is a part of the drift, and one that feeds none is a part of the output.
    acting = np.flatnonzero(nonzero_rows(network.A) & nonzero_rows(network.W.T))
    if len(acting) == 0 or not z[acting].all():
        return 0
    middle = network.activation.value_at_zero
    limits = as_exact([1 if each > 0 else network.activation.low if each < 0 else middle for each in z])
    velocity = network.L @ start + network.W @ limits + network.E @ value + network.d
    L, A, W, v = map(View(ring), (network.L, network.A[acting], network.W[:, acting], velocity[:, None]))
    if _has_opposite_eigenvalues(L, ring.prime):
        return 0

    def orbit(columns: Array, length: int) -> Array:
        found = [columns]
        while len(found) < length:
            found.append(ring.matmul(L, found[-1]))
        return np.concatenate(found, axis=1)

    depths, sides = abs(z[acting]), np.where(z[acting] > 0, 1, -1)
    paces = sides[:, None] * ring.matmul(A, orbit(v, 2 * degree - 1)).astype(np.int64) % ring.prime
    hankel = np.add.outer(np.arange(degree), np.arange(degree))
    is_plain = np.array(
        [
            rank_modulo(pace[hankel], ring.prime) == degree
            and (depths[(paces == pace).all(axis=1)] <= depth).sum() == 1
            for pace, depth in zip(paces, depths, strict=True)
        ]
    )
    taken = is_plain & (depths <= min(depths[~is_plain], default=max(depths)))
    return rank_modulo(np.concatenate([v, orbit(W[:, taken], degree)], axis=1), ring.prime) if taken.any() else 0


def _has_opposite_eigenvalues(matrix: Array, prime: int) -> bool:
    """Modulo the prime. An eigenvalue of 0 is its own opposite."""
    from flint import nmod_mat

    square = nmod_mat((matrix.astype(np.int64) % prime).tolist(), prime)
    return bool(square.charpoly().gcd((-square).charpoly()).degree() > 0)
