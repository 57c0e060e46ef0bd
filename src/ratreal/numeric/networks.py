"""A network in floating point, and its splitting into fields with known flows."""

import copy
import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.arrays import Exact
from ratreal.exact.rings import Array
from ratreal.models.activations import IDENTITY, Logistic, PiecewiseLinear
from ratreal.models.network import Network
from ratreal.numeric.functions import sigma_of
from ratreal.numeric.kernels import layout
from ratreal.numeric.kernels.layout import Splitting
from ratreal.numeric.tables import FIRST_OCTAVES, tabulate

_NONE = np.zeros((0, 0))
_NUDGE = 2.0**-40  # large beside rounding, and small beside any curvature


def floats(array: Exact) -> Array:
    try:
        with np.errstate(all="ignore"):
            values = np.array(array.floats(), order="C")
        if np.isfinite(values).all():
            return values
    except OverflowError:
        pass
    raise RatrealError("a weight is too large for floating point. Rescale the model.")


class FloatNetwork:
    """States and inputs lie along the last axis of what its methods take."""

    def __init__(self, network: Network) -> None:
        self.activation, self.sigma = network.activation, sigma_of(network.activation)
        self.A, self.B, self.b = map(floats, (network.A, network.B, network.b))
        self.L, self.W, self.E, self.d = map(floats, (network.L, network.W, network.E, network.d))
        self.C, self.H, self.D, self.e = map(floats, (network.C, network.H, network.D, network.e))
        self.x0 = None if network.x0 is None else floats(network.x0)
        self.inputs = None if network.inputs is None else floats(network.inputs)
        self.first_input = np.zeros(network.input_count) if self.inputs is None else self.inputs[0]
        self._exact = network.A, network.W
        self._reads_neurons = bool(self.H.any())

    def preactivations(self, x: Array, u: Array) -> Array:
        return np.asarray(x @ self.A.T + (u @ self.B.T + self.b))

    def field(self, x: Array, u: Array) -> Array:
        return np.asarray(x @ self.L.T + self.sigma(self.preactivations(x, u)) @ self.W.T + (u @ self.E.T + self.d))

    def outputs(self, x: Array, u: Array) -> Array:
        outputs = x @ self.C.T + (u @ self.D.T + self.e)
        if self._reads_neurons:
            outputs += self.sigma(self.preactivations(x, u)) @ self.H.T
        return np.asarray(outputs)

    def _neuron_terms(self, x: Array, u: Array) -> Array:
        """Each neuron's size, and what it passes on of the terms of its pre-activation."""
        z, terms = self.preactivations(x, u), np.abs(x) @ np.abs(self.A.T) + np.abs(u) @ np.abs(self.B.T)
        values = self.sigma(z)
        return np.asarray(np.abs(values) + np.abs(self.sigma(z + _NUDGE * terms) - values) / _NUDGE)

    def rate_terms(self, x: Array, u: Array) -> Array:
        """The summed sizes of the terms of each rate, which may cancel."""
        neurons = self._neuron_terms(x, u) @ np.abs(self.W.T)
        return np.asarray(np.abs(x) @ np.abs(self.L.T) + neurons + (np.abs(u) @ np.abs(self.E.T) + np.abs(self.d)))

    def output_terms(self, x: Array, u: Array) -> Array:
        """Likewise for each output."""
        terms = np.abs(x) @ np.abs(self.C.T) + (np.abs(u) @ np.abs(self.D.T) + np.abs(self.e))
        if self._reads_neurons:
            terms += self._neuron_terms(x, u) @ np.abs(self.H.T)
        return np.asarray(terms)

    def balanced(self, duration: float) -> "FloatNetwork":
        """The same network, with the norm of L taken in units of the states that make it small over this time."""
        system = self.splitting
        if system.linear_kind != layout.DENSE or not 1 < system.linear_norm * duration < math.inf:
            return self
        from scipy.linalg.lapack import dgebal

        # The diagonal keeps a state that only reads, or is only read, from being passed over.
        units = dgebal(np.abs(system.linear) + np.eye(len(self.L)) / duration, scale=1, permute=0)[3]
        norm = _classified(system.linear / units[:, None] * units)[1]
        other = copy.copy(self)
        for name in ("longest_step", "fastest_rate"):
            vars(other).pop(name, None)
        other.splitting = system._replace(linear_norm=min(norm, system.linear_norm))
        return other

    @cached_property
    def splitting(self) -> Splitting:
        with np.errstate(all="ignore"):
            return self._split()

    def _split(self) -> Splitting:
        A, W, L = self.A, self.W, self.L
        inner, outer = np.column_stack([self.B, self.b]), np.column_stack([self.E, self.d])
        kind, leak, table, scale = layout.TABULATED, 0.0, _NONE, 1.0
        if self.activation == IDENTITY or not W.any():  # all of it is one exact flow
            L, outer, kind = L + W @ A, outer + W @ inner, layout.KINKED
            A, W, inner = A[:0], W[:, :0], inner[:0]
        elif isinstance(self.activation, PiecewiseLinear):
            kind, leak = layout.KINKED, float(self.activation.leak)
        elif isinstance(self.activation, Logistic):  # σ(z) = 1 - scale + scale tanh(scale z)
            kind, scale = layout.TANH, self.activation.rate / 2
            outer[:, -1] += (1 - scale) * W.sum(axis=1)
            if scale != 1:
                A, W, inner = scale * A, scale * W, scale * inner
        else:
            table = tabulate(self.activation, FIRST_OCTAVES)

        linear_kind, linear_norm = _classified(L)
        is_coupled = linear_kind == layout.SCALAR and 0 < len(A) <= 3 * len(L)
        coupling = scale**2 * floats(self._exact[0] @ self._exact[1]) if is_coupled else _NONE
        matrices = [np.ascontiguousarray(matrix) for matrix in (A, W if is_coupled else W.T, L, coupling)]
        gains = np.einsum("ji,ij->j", A, W)
        drives = np.vstack([inner, outer, A @ outer])
        spans, speeds = _spans(matrices), np.abs(coupling).sum(axis=1)
        read, write, linear, coupling = matrices
        affine, neurons = (linear_kind, linear_norm), (gains, speeds)
        return Splitting(kind, leak, *affine, read, write, linear, coupling, spans, *neurons, drives, table)

    @cached_property
    def has_mild_gains(self) -> bool:
        """Whether these are tanh neurons with a scalar L, none of them stiff by its own gain."""
        system, gains = self.splitting, np.abs(self.splitting.gains)
        if system.kind != layout.TANH or len(system.coupling) == 0:
            return False
        with np.errstate(all="ignore"):
            return bool(gains.max() <= 2 * system.linear_norm + (system.speeds - gains).max())

    @cached_property
    def longest_step(self) -> float:
        """Past L's time constant, every sequence would forget the neurons alike, and hide its error."""
        system = self.splitting
        if system.linear_norm == 0 or (len(system.gains) == 0 and system.linear_kind != layout.DENSE):
            return math.inf
        return (2 if len(system.gains) else 16) / system.linear_norm

    @cached_property
    def fastest_rate(self) -> float:
        """Roughly how fast trajectories can part or meet, for a σ of slope 1. It may be 0."""
        system = self.splitting
        if len(system.gains) == 0:
            return system.linear_norm
        with np.errstate(all="ignore"):
            coupling = system.coupling if len(system.coupling) else system.write.T @ system.read
            return system.linear_norm + float(np.linalg.norm(coupling, axis=1).max())


def _classified(linear: Array) -> tuple[int, float]:
    diagonal = linear.diagonal()
    if np.count_nonzero(linear) == np.count_nonzero(diagonal):
        kind = layout.SCALAR if (diagonal == diagonal[:1]).all() else layout.DIAGONAL
        return kind, float(np.abs(diagonal).max(initial=0))
    is_cheap = len(linear) <= 512 and np.isfinite(linear).all()
    return layout.DENSE, float(np.linalg.norm(linear, 2 if is_cheap else np.inf))


def _spans(matrices: list[Array]) -> Array:
    spans = np.zeros((len(matrices), max(map(len, matrices)), 2), dtype=np.int64)
    for rows, matrix in zip(spans, matrices, strict=True):
        if matrix.size:
            used = matrix != 0
            ends = np.column_stack([used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)])
            rows[: len(matrix)] = np.where(used.any(axis=1, keepdims=True), ends, [used.shape[1], 0])
    return spans


_converted: WeakKeyDictionary[Network, FloatNetwork] = WeakKeyDictionary()


def in_floats(network: Network) -> FloatNetwork:
    """Converted once for as long as the network lives."""
    if network not in _converted:
        _converted[network] = FloatNetwork(network)
    return _converted[network]
