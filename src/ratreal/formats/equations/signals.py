"""The values of a network's equation: constants, and signals that are affine in x, u and the neurons."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ratreal.errors import PastLimit, RatrealError
from ratreal.exact.arrays import Exact, Zeros, concatenate, identity
from ratreal.exact.conversion import as_exact
from ratreal.exact.scalars import check_bits
from ratreal.formats.equations.unread import is_unread
from ratreal.limits import check_exponent, check_shape, shape_text

# "x", "u", or the number of a layer of neurons.
Source = str | int

_MOST_DEPTH = 200
_FOLDED_SIZE = 16
_MOST_FRACTIONS = 2**21


@dataclass(frozen=True, eq=False)
class Signal:
    """Σ terms[source] @ source + offset. A scalar is held as a vector of one."""

    terms: dict[Source, Exact]
    offset: Exact
    is_scalar: bool = False

    @classmethod
    def of(cls, source: Source, size: int, is_scalar: bool = False) -> Signal:
        return cls({source: identity(size)}, Zeros((size,)), is_scalar)

    @property
    def size(self) -> int:
        return len(self.offset)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.is_scalar else (self.size,)

    def mapped(self, change: Callable[[Exact], Exact], is_scalar: bool) -> Signal:
        """Apply a linear map of the rows."""
        terms = {source: change(matrix) for source, matrix in self.terms.items()}
        offset = change(self.offset[:, None])
        return Signal(terms, offset.reshape(offset.size), is_scalar)

    def widened(self, size: int) -> Signal:
        return self if size == self.size else self.mapped(lambda rows: rows[np.zeros(size, dtype=int)], False)


Value = Exact | Signal


def tidied(value: Value) -> Value:
    """Work out tiny constants now, and refuse arithmetic that runs away."""
    arrays = [value] if isinstance(value, Exact) else [*value.terms.values(), value.offset]
    for array in arrays:
        check_shape(array.shape)
        if is_unread(array):
            continue
        check_bits(array.bits)
        if array.depth > _MOST_DEPTH:
            raise PastLimit(f"more than {_MOST_DEPTH} operations are nested here. Combine some weights first.")
    if isinstance(value, Exact) and value.operands and _is_tiny(value):
        return as_exact(value.fractions())
    return value


def _is_tiny(array: Exact) -> bool:
    return array.size <= _FOLDED_SIZE and array.depth < 6 and all(map(_is_tiny, array.operands))


def as_vector(constant: Exact) -> Exact | None:
    """A number, a vector, or a single row or column, as a vector."""
    return constant.reshape(constant.size) if constant.size == max(constant.shape, default=1) else None


def as_signal(value: Value) -> Signal:
    if isinstance(value, Signal):
        return value
    vector = as_vector(value)
    if vector is None:
        raise RatrealError(f"a vector is needed here, and this is {shape_text(value.shape)}. Multiply with @.")
    return Signal({}, vector, value.ndim == 0)


def _aligned(left: Exact, right: Exact) -> tuple[Exact, Exact]:
    """Two constants in shapes that broadcast as the format says."""

    def against(array: Exact, other: Exact) -> Exact:
        if array.size == 1 and other.size != 1:
            return array.reshape()
        return (as_vector(array) or array) if array.ndim == 2 and other.ndim == 1 and other.size > 1 else array

    pair = against(left, right), against(right, left)
    try:
        check_shape(np.broadcast_shapes(pair[0].shape, pair[1].shape))
    except ValueError:
        raise _mismatch(left, right) from None
    return pair


def _mismatch(left: Value, right: Value) -> RatrealError:
    return RatrealError(
        f"{shape_text(left.shape)} and {shape_text(right.shape)} do not match entry by entry. "
        "Check the shapes; a matrix product is written with @."
    )


def _matched(left: Value, right: Value) -> tuple[Signal, Signal, bool]:
    if any(isinstance(value, Exact) and as_vector(value) is None for value in (left, right)):
        raise _mismatch(left, right)
    first, second = as_signal(left), as_signal(right)
    if first.size != second.size and 1 not in (first.size, second.size):
        raise _mismatch(left, right)
    size = max(first.size, second.size)
    return first.widened(size), second.widened(size), first.is_scalar and second.is_scalar


def add(left: Value, right: Value) -> Value:
    if isinstance(left, Exact) and isinstance(right, Exact):
        left, right = _aligned(left, right)
        return left + right
    first, second, is_scalar = _matched(left, right)
    terms = dict(first.terms)
    for source, matrix in second.terms.items():
        terms[source] = terms[source] + matrix if source in terms else matrix
    return Signal(terms, first.offset + second.offset, is_scalar)


def negate(value: Value) -> Value:
    return -value if isinstance(value, Exact) else value.mapped(Exact.__neg__, value.is_scalar)


def multiply(left: Value, right: Value) -> Value:
    if isinstance(left, Exact) and isinstance(right, Exact):
        left, right = _aligned(left, right)
        return left * right
    if isinstance(left, Signal) and isinstance(right, Signal):
        raise _gated()
    first, second, is_scalar = _matched(left, right)
    signal, scale = (first, second.offset) if isinstance(left, Signal) else (second, first.offset)
    return signal.mapped(lambda rows: rows * scale[:, None], is_scalar)


def _gated() -> RatrealError:
    return RatrealError(
        "this multiplies or divides terms that vary in time, as a gated cell (GRU, LSTM) does. "
        "ratreal checks networks that are linear outside one activation: keep one factor constant."
    )


def divide(left: Value, right: Value) -> Value:
    if isinstance(right, Signal):
        raise _gated()
    return multiply(left, power(right, Fraction(-1)))


def matmul(left: Value, right: Value) -> Value:
    if isinstance(left, Signal) and isinstance(right, Signal):
        raise _gated()
    shapes = left.shape, right.shape
    if not all(1 <= len(shape) <= 2 for shape in shapes) or shapes[0][-1] != shapes[1][0]:
        raise RatrealError(
            f"cannot multiply {shape_text(shapes[0])} by {shape_text(shapes[1])} with @. {_remedy(*shapes)}"
        )
    if isinstance(left, Exact) and isinstance(right, Exact):
        return left @ right
    weights, signal = (left, right) if isinstance(left, Exact) else (right, left)
    assert isinstance(weights, Exact)
    assert isinstance(signal, Signal)
    matrix = weights[None] if weights.ndim == 1 else weights if weights is left else weights.T
    return signal.mapped(matrix.__matmul__, weights.ndim == 1)


def _remedy(left: tuple[int, ...], right: tuple[int, ...]) -> str:
    if not left or not right:
        return "Use * for a number."
    if left[0] == right[0] or left[-1] == right[-1]:
        return "Transpose the matrix with .T, if that is what is meant."
    return "The inner sizes must agree."


def entrywise(constant: Exact, function: Callable[[Fraction], Fraction]) -> Exact:
    if constant.size > _MOST_FRACTIONS:
        raise PastLimit(f"this is limited to {_MOST_FRACTIONS:,} entries. Store the result in the weight file.")
    if is_unread(constant):
        return constant
    return as_exact(np.asarray(np.frompyfunc(function, 1, 1)(constant.fractions()), dtype=object))


def power(base: Exact, exponent: Fraction) -> Exact:
    check_exponent(exponent)
    if exponent.denominator != 1:
        raise RatrealError("an exponent must be a whole number. Write the value out.")
    if not is_unread(base):
        check_bits(base.bits * abs(int(exponent)))
    try:
        return entrywise(base, lambda value: value ** int(exponent))
    except ZeroDivisionError:
        raise RatrealError("this divides by zero. Check the entries of the divisor.") from None


def stack(items: Sequence[Value]) -> Value:
    """An array literal."""
    if all(isinstance(item, Exact) and item.shape == items[0].shape for item in items):
        return concatenate([item[None] for item in items if isinstance(item, Exact)])
    if any(item.size != 1 for item in items):
        raise RatrealError("the items of this array differ in shape, or are varying vectors. List single entries.")
    signals = [as_signal(item) for item in items]
    widths = {source: matrix.shape[1] for signal in signals for source, matrix in signal.terms.items()}
    terms = {
        source: concatenate([signal.terms.get(source, Zeros((1, width))) for signal in signals])
        for source, width in widths.items()
    }
    return Signal(terms, concatenate([signal.offset for signal in signals]))
