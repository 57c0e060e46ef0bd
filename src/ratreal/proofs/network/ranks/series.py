"""The rows and columns of the lemma in `replay`, straight from their recurrences.

A series is an array whose first axis is the power of t. A subclass supplies the numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ratreal.exact.arrays import Diagonal, Exact, Zeros
from ratreal.exact.rings import Array
from ratreal.models.network import Network
from ratreal.proofs.network.trials import Batch, entries_in_a_jet
from ratreal.proofs.reading import Rejected
from ratreal.watch import checkpoint

_MOST_ENTRIES = 2**27

# The t^k terms of σ(z) and σ'(z), given k and the terms of z' below t^k.
Neurons = Callable[[int, Array], tuple[Array, Array]]


class PlainJets:
    dtype: Any
    modulus: int
    # In an affine system every series that the rows and columns need is constant.
    is_affine = False

    def numbers(self, array: Exact) -> Array:
        raise NotImplementedError

    def factor(self, matrix: Exact) -> Array:
        """A matrix in the form that `product` takes it best."""
        return self.numbers(matrix)

    def drawn(self, integers: Array) -> Array:
        raise NotImplementedError

    def tidy(self, values: Array) -> Array:
        raise NotImplementedError

    def divided(self, values: Array, integer: int) -> Array:
        raise NotImplementedError

    def product(self, rows: Array, matrix: Array) -> Array:
        raise NotImplementedError

    def neurons(self, batch: Batch, choices: Array, inputs: Array, length: int) -> Neurons:
        raise NotImplementedError

    def independent(self, rows: Array) -> tuple[Array, set[int]]:
        """Independent vectors in the span of `rows`, and the axes that are certainly outside theirs."""
        raise NotImplementedError

    def __init__(self, network: Network, start: Exact) -> None:
        self.network = network
        self.x0, self.d = self.numbers(start), self.numbers(network.d)
        self.values = None if network.inputs is None else self.numbers(network.inputs)
        self._matrices = {name: self._matrix(getattr(network, name)) for name in "ABCLWEH"}

    def _matrix(self, matrix: Exact) -> Array | None:
        if isinstance(matrix, Zeros):
            return None
        return self.numbers(matrix.vector) if isinstance(matrix, Diagonal) else self.factor(matrix)

    def times(self, rows: Array, name: str) -> Array:
        """Rows times the matrix called "A", "A.T" and so on."""
        matrix, is_turned = self._matrices[name[0]], name.endswith(".T")
        if matrix is None:
            return np.zeros((*rows.shape[:-1], getattr(self.network, name[0]).shape[not is_turned]), self.dtype)
        return self.tidy(rows * matrix) if matrix.ndim == 1 else self.product(rows, matrix.T if is_turned else matrix)

    def starts(self, batch: Batch) -> Array:
        return np.tile(self.x0, (batch.count, 1))

    def term(self, left: Array, right: Array, power: int) -> Array:
        """The coefficient of t^power in the product of two series."""
        checkpoint()
        return self.tidy(np.einsum("i...,i...->...", left[: power + 1], right[power::-1]))

    def series_product(self, left: Array, right: Array) -> Array:
        """To as many powers as `left` has."""
        return np.stack([self.term(left, right, power) for power in range(len(left))])

    def rows(self, batch: Batch) -> Array:
        *_, gain = self.trajectory(batch)
        outputs = self.drawn(batch.draw("outputs", (self.network.output_count,), self.modulus))
        series = self.times(self.tidy(self.times(outputs, "H") * gain), "A")
        series[0] = self.tidy(series[0] + self.times(outputs, "C"))
        return self._iterate(series, batch.order, gain, 1, ("L", "W", "A"))

    def columns(self, batch: Batch) -> Array:
        velocity, inputs, rates, gain = self.trajectory(batch)
        contrast = self._weights(batch, "contrast", 0)
        series = self.times(self.tidy((contrast * rates).sum(axis=2)), "W.T")
        series[0] = self.tidy(series[0] + self.times(self.tidy((contrast * inputs).sum(axis=1)), "E.T"))
        return np.concatenate([velocity, self._iterate(series, batch.order, gain, -1, ("L.T", "A.T", "W.T"))])

    def _iterate(self, series: Array, order: int, gain: Array, sign: int, names: tuple[str, str, str]) -> Array:
        """The values at t = 0 of N, N' + sign · N J, and so on, for J = L + W diag(gain) A."""
        L, W, A = names
        values = [series[0]]
        for _ in range(order):
            length = max(1, len(series) - 1)
            gated = self.series_product(self.times(series[:length], W), gain)
            following = sign * (self.times(series[:length], L) + self.times(gated, A))
            following[: len(series) - 1] += series[1:] * np.arange(1, len(series)).astype(self.dtype)[:, None, None]
            series = self.tidy(following)
            values.append(series[0].copy())
        return np.concatenate(values)

    def _weights(self, batch: Batch, label: str, total: int) -> Array:
        others = self.drawn(batch.draw(label, (batch.blend - 1, 1), self.modulus))
        return np.concatenate([self.tidy(total - others.sum(axis=1, keepdims=True)), others], axis=1)

    def trajectory(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        """x'(0), the blended inputs, the series of σ(z) for each of them, and that of the blended σ'(z)."""
        network, length = self.network, 1 if self.is_affine else batch.order + 1
        if batch.count * entries_in_a_jet(network, length, batch.blend) > _MOST_ENTRIES:
            raise Rejected("a batch of jets is too large to repeat")
        choices = batch.input_choices(network, self.modulus)
        inputs = self.drawn(choices) if self.values is None else self.values[choices]
        weights = np.stack([self._weights(batch, f"blend {k}", int(k == 0)) for k in range(length)])
        rates, slopes = np.zeros((2, length, batch.count, batch.blend, network.neurons), self.dtype)
        speeds = np.zeros((length, batch.count, 1, network.neurons), self.dtype)
        neurons, state, velocities = self.neurons(batch, choices, inputs, length), self.starts(batch), []
        for k in range(length):
            rates[k], slopes[k] = neurons(k, speeds)
            velocity = (
                self.times(state, "L.T")
                + self.times(self.tidy(self.term(weights, rates, k).sum(axis=1)), "W.T")
                + self.times(self.tidy((weights[k] * inputs).sum(axis=1)), "E.T")
            )
            velocities.append(self.tidy(velocity + self.d if k == 0 else velocity))
            if k + 1 < length:
                speeds[k, :, 0] = self.times(velocities[k], "A.T")
                state = self.divided(velocities[k], k + 1)
        gain = np.stack([self.tidy(self.term(weights, slopes, k).sum(axis=1)) for k in range(length)])
        return velocities[0], inputs, rates, gain
