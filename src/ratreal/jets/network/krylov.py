"""The rows or columns of an affine system: v, v J, v J², ... for a constant Jacobian J."""

from functools import cached_property

import numpy as np

from ratreal.exact.rings import Array
from ratreal.jets.network.operators import Operator
from ratreal.watch import Tick

# One row at a time, a dense product waits for memory. This many rows keep BLAS busy.
_LEAP_ROWS = 32
# Up to this many states J is cheap to form. Beyond, it is kept in factors if those save three quarters of a product.
_ALWAYS_DENSE = 128


class ConstantJacobian:
    """J = linear + through. Both sides of a search share its powers."""

    def __init__(self, linear: Operator, through: Operator) -> None:
        self._linear, self._through, self.field = linear, through, linear.field
        self.size = linear.shape[0]
        self.is_dense = self.size <= _ALWAYS_DENSE or 4 * (linear.cost + through.cost) >= self.size**2
        self._highest: tuple[int, Array] | None = None

    @cached_property
    def _matrix(self) -> Array:
        through = self._through.matrix()
        return through if self._linear.is_zero else self.field.reduce(through + self._linear.matrix())

    def step(self, vectors: Array, *, transposed: bool) -> Array:
        if self.is_dense:
            return self.field.matmul(vectors, self._matrix.T if transposed else self._matrix)
        linear, through = (part.T if transposed else part for part in (self._linear, self._through))
        return self.field.reduce(linear(vectors) + through(vectors))

    def leap(self, least: int, tick: Tick) -> tuple[int, Array]:
        """An exponent of at least `least`, and that power of J."""
        exponent, power = self._highest or (1, self._matrix)
        while exponent < least:
            exponent, power = self._highest = 2 * exponent, self.field.matmul(power, power)
            tick()
        return exponent, power


class KrylovSequence:
    """Hands out the terms in order, each as (jets, states)."""

    def __init__(self, start: Array, jacobian: ConstantJacobian, *, transposed: bool) -> None:
        self._jacobian, self._transposed = jacobian, transposed
        self._latest = start[None]
        self._known, self._taken = 1, 0

    def take(self, length: int, tick: Tick) -> Array:
        parts = [self._latest[len(self._latest) - (self._known - self._taken) :]]
        self._taken += length
        while self._known < self._taken:
            parts.append(self._following(tick))
            self._latest = np.concatenate([self._latest, parts[-1]])[-_LEAP_ROWS:]
            self._known += len(parts[-1])
            tick()
        return np.concatenate(parts)[:length]

    def _following(self, tick: Tick) -> Array:
        """The next terms: one by a step, or a block by a power of J."""
        jacobian, jets = self._jacobian, self._latest.shape[1]
        # Squaring J pays only in a long sequence.
        if not jacobian.is_dense or self._known < _LEAP_ROWS:
            return jacobian.step(self._latest[-1], transposed=self._transposed)[None]
        exponent, power = jacobian.leap(_LEAP_ROWS // jets, tick)
        vectors = self._latest[-exponent:].reshape(-1, jacobian.size)
        return jacobian.field.matmul(vectors, power.T if self._transposed else power).reshape(exponent, jets, -1)
