"""Programs that a compiled loop runs step by step. A reaction network is deep and narrow, which is slow in NumPy."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import numpy as np

from ratreal.exact.rings import Array
from ratreal.expressions.expression import Expression, steps
from ratreal.numeric.enclosures import Enclosure


def program_of(roots: Sequence[Expression], names: Sequence[str]) -> Enclosure:
    """A `FloatTape`, unless a function has to be integrated."""
    return (Enclosure if any(step.operation == "xi" for step in steps(roots)) else FloatTape)(roots, names)


class FloatTape(Enclosure):
    def __init__(self, roots: Sequence[Expression], names: Sequence[str]) -> None:
        from ratreal.numeric import tape_kernels

        super().__init__(roots, names)
        self._kernels = tape_kernels
        parts = [
            np.broadcast_arrays(tape_kernels.OPERATIONS.index(name), columns[0], columns[-1], power or 0)
            for _, (name, power), _, columns in self._calls
        ]
        self._code = np.ascontiguousarray(np.hstack([np.empty((4, 0)), *parts]).T, dtype=np.uint32)
        self._given = np.concatenate([np.zeros(self._width), self._constants[:, 0]])

    def _evaluated(self, arguments: Array, wants_terms: bool) -> Array:
        rows = np.array(arguments.reshape(math.prod(arguments.shape[:-1]), self._width), dtype=float, order="C")
        found = self._kernels.evaluated(self._code, self._given, self._roots, rows, wants_terms)
        return found.reshape(*arguments.shape[:-1], len(self._roots))

    def __call__(self, arguments: Array) -> Array:
        return self._evaluated(arguments, False)

    def terms(self, arguments: Array) -> Array:
        return self._evaluated(arguments, True)

    def doubt(self, samples: Array, *, is_grainy: bool) -> Array:
        if not is_grainy and self._kernels.is_resolved(self._code, self._given, np.ascontiguousarray(samples)):
            return np.zeros(len(self._roots))
        return super().doubt(samples, is_grainy=is_grainy)

    def with_others(self, others: Array) -> "TapeField":
        leaves = self._given.copy()
        leaves[self._width - len(others) : self._width] = others
        return TapeField(self._kernels, (self._code, leaves, self._roots))


class TapeField:
    """A tape as a function of the states alone: `rates` takes them in rows, with the floors of their errors."""

    def __init__(self, kernels: ModuleType, tape: tuple[Array, Array, Array]) -> None:
        self.rates: Callable[[Array, Array], Array] = partial(kernels.field, *tape)
        self.jacobian: Callable[[Array], Array] = partial(kernels.jacobian, *tape)
