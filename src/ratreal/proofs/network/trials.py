"""Where and how jets were taken: all that a certificate needs in order to repeat a lower bound."""

import hashlib
import math
from dataclasses import dataclass, field

import numpy as np

from ratreal.exact.arrays import Exact
from ratreal.exact.conversion import as_exact
from ratreal.exact.rings import Array
from ratreal.models.network import Network

BALL_DRAWS = 2**16
MAX_PRECISION = 2**14
MOST_TRIALS = 32


@dataclass(frozen=True)
class ModularPoint:
    """A rational point and a homomorphism to F_p: e^z goes to `base`^(z mod q), where p = 2q + 1.

    `state` is None for the network's own x0. `region_input` is the free input that selects the
    linear region of a relu network.
    """

    prime: int
    base: int
    state: tuple[int, ...] | None = None
    region_input: tuple[int, ...] | None = None

    def start(self, network: Network) -> Exact:
        return _start(network, None if self.state is None else np.array(self.state, dtype=np.int64))


@dataclass(frozen=True)
class BallPoint:
    """A rational point, and the bits of precision for balls. `state` holds draws, or is None for x0."""

    precision: int
    state: tuple[int, ...] | None = None

    def start(self, network: Network) -> Exact:
        return _start(network, None if self.state is None else ball_draw(np.array(self.state, dtype=np.int64)))


def _start(network: Network, state: Array | None) -> Exact:
    start = network.x0 if state is None else as_exact(state)
    assert start is not None
    return start


def ball_draw(integers: Array) -> Array:
    """Draws as exact floats from -1/2 to 1/2: larger states and inputs would saturate the neurons."""
    return np.asarray(integers / BALL_DRAWS - 0.5)


@dataclass(frozen=True)
class Batch:
    """`count` jets up to `order`. Each follows Σ w_a(t) f(x, u_a), a blend of `blend` input values.

    Every coefficient is expanded from `key`, so lowering `count` or `order` keeps those that remain.
    The draws "blend k" are the t^k terms of w_2, w_3, ..., and w_1 makes the sum 1.

    `kicked` jets start at x + E Δu, for a random combination Δu of differences between inputs. Where the
    inputs bypass the neurons, E Δu is a constant field of the Lie algebra. Its flow is a translation,
    along which the rows and columns of an analytic network span the same spaces.
    """

    key: str
    count: int
    order: int
    blend: int
    kicked: bool = field(default=False, kw_only=True)

    def draw(self, label: str, shape: tuple[int, ...], modulus: int) -> Array:
        """Integers below `modulus` of shape (count, *shape)."""
        stream = hashlib.shake_128(f"{self.key}:{label}".encode()).digest(8 * self.count * math.prod(shape))
        words = np.frombuffer(stream, dtype="<u8") % np.uint64(modulus)
        return np.asarray(words, dtype=np.int64).reshape(self.count, *shape)

    def input_choices(self, network: Network, modulus: int) -> Array:
        """For each jet and blended value, a row number of `inputs`, or else a free input's entries."""
        if network.inputs is None:
            return self.draw("inputs", (self.blend, network.input_count), modulus)
        if self.blend == len(network.inputs):
            return np.tile(np.arange(self.blend), (self.count, 1))
        return self.draw("inputs", (self.blend,), len(network.inputs))


def entries_in_a_jet(network: Network, length: int, blend: int) -> int:
    """What one jet adds to the largest array of its batch. The search stays well within what `verify` accepts."""
    return max(length * blend * max(network.neurons, 1), length * network.states, blend * network.input_count)


@dataclass(frozen=True)
class Trial:
    """The jets that gave rows (observability) and columns (accessibility) at one point.

    If `linearised`, they are those of the linear network that bounds a tanh network's ranks from below.
    If `saturated`, the rows also hold those that the limit of saturated neurons shows without jets,
    and if `saturated_columns`, so do the columns.
    """

    point: ModularPoint | BallPoint
    rows: tuple[Batch, ...] = ()
    columns: tuple[Batch, ...] = ()
    linearised: bool = False
    saturated: bool = False
    saturated_columns: bool = False
