"""A small analytic network, written out as an ODE model."""

from ratreal.errors import TooLarge
from ratreal.exact.arrays import Exact, Zeros
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.expressions.sums import total
from ratreal.models.network import Network
from ratreal.models.ode import Mode, OdeModel

MAX_WEIGHTS = 20_000  # each becomes a step of its own, and every derivative passes over them all


def dynamics_of(network: Network) -> OdeModel:
    """In x1, x2, ... and u1, u2, ... The inputs are left free, so that many values cost nothing."""
    assert network.activation.system is not None
    if (network.states + network.output_count) * (network.states + network.neurons) > MAX_WEIGHTS:
        raise TooLarge(f"the network has more than {MAX_WEIGHTS:,} weights to write out. Use 'ratreal check'.")
    states = tuple(f"x{index + 1}" for index in range(network.states))
    inputs = tuple(f"u{index + 1}" for index in range(network.input_count))
    x, u = list(map(symbol, states)), list(map(symbol, inputs))
    rates = list(map(network.activation.system.sigma, _affine(network.b, (network.A, x), (network.B, u))))
    field = _affine(network.d, (network.L, x), (network.W, rates), (network.E, u))
    return OdeModel(
        states=states,
        inputs=inputs,
        outputs=tuple(f"y{index + 1}" for index in range(network.output_count)),
        modes=(Mode((), field, _affine(network.e, (network.C, x), (network.H, rates), (network.D, u))),),
        initial=(None,) * len(x) if network.x0 is None else tuple(map(number, network.x0.fractions())),
    )


def _affine(offset: Exact, *products: tuple[Exact, list[Expression]]) -> tuple[Expression, ...]:
    rows = [[number(value)] for value in offset.fractions()]
    for matrix, vector in products:
        for row, weights in zip(rows, () if isinstance(matrix, Zeros) else matrix.fractions(), strict=False):
            row += [weight * entry for weight, entry in zip(weights, vector, strict=True) if weight]
    return tuple(map(total, rows))
