"""A lower bound on the size of a paper-form tanh network that needs only one input value.

Under a constant input, the derivatives of y are polynomials in one function a neuron, so their
transcendence degree is at most the size of any such network. Their Taylor coefficients are rational
in one transcendental e^(1/D), so a relation among them survives when e becomes e^ε, which scales
z(0) by ε. As ε goes to 0, y' tends to ε C e^(At) z(0). The transcendence degree of this and its
derivatives is at least the dimension over Q of the span of its poles, and no prime can raise that.
"""

from typing import TYPE_CHECKING

import numpy as np

from ratreal.exact.arrays import View
from ratreal.exact.rings import Residues
from ratreal.models.activations import TANH
from ratreal.models.network import Network
from ratreal.proofs.network.sizes.draws import SizeDraw, rank_modulo
from ratreal.proofs.network.trials import Batch

if TYPE_CHECKING:
    from flint import nmod_poly

_MOST_STATES = 128


def applies_to(network: Network) -> bool:
    return network.activation == TANH and network.is_paper_form and network.states <= _MOST_STATES


def pole_polynomial(network: Network, draw: SizeDraw) -> "nmod_poly":
    """The least recurrence of c A^k z(0) modulo the prime. Its roots are residues of true poles."""
    from flint import fmpz_mod_poly_ctx, nmod_poly

    prime, batch = draw.prime, Batch(draw.key, 1, 0, 1)
    ring = Residues(prime)
    view, choice = View(ring), batch.input_choices(network, prime)[0, 0]
    value = ring.integers(choice) if network.inputs is None else view(network.inputs)[choice]
    A, blend = view(network.A), ring.integers(batch.draw("outputs", (network.output_count,), prime)[0])
    vectors = [ring.reduce(ring.matmul(A, view(draw.start(network))) + ring.matmul(view(network.B), value))]
    while len(vectors) < 2 * network.states:
        vectors.append(ring.matmul(A, vectors[-1]))
    terms = ring.matmul(np.array(vectors), ring.matmul(blend, view(network.C))).astype(np.int64)
    return nmod_poly(list(map(int, fmpz_mod_poly_ctx(prime).minpoly(terms.tolist()).coeffs())), prime)


def root_dimension(polynomial: "nmod_poly") -> int:
    """The dimension over F_p of the span of the roots: the rank of their powers p, p^2, ... (Moore's determinant).

    The degree must be below p, so that the first power forgets multiplicities.
    """
    from flint import nmod_poly

    degree, prime = max(polynomial.degree(), 0), polynomial.modulus()
    power, powers = nmod_poly([0, 1], prime), np.zeros((degree, degree), dtype=np.int64)
    for row in powers:
        power = power.pow_mod(prime, polynomial)
        row[: len(power)] = list(map(int, power.coeffs()))
    return rank_modulo(powers, prime)
