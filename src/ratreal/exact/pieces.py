"""Large array operations in pieces, between which a time limit and Ctrl-C can take effect."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratreal.watch import checkpoint

# Each is about a quarter of a second on one core: multiplications on BLAS, and operations on Python objects.
_BLAS_TERMS = 2**32
OBJECT_TERMS = 2**14
# With fewer rows, BLAS would wait for memory.
_LEAST_ROWS = 128


def product(left: Any, right: Any, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """left @ right in floating point, where either may be sparse if there is no `out`."""
    is_large = left.ndim == right.ndim == 2 and left.size * right.shape[1] > _BLAS_TERMS
    if not (is_large and isinstance(left, np.ndarray) and isinstance(right, np.ndarray)):
        checkpoint()
        return np.asarray(left @ right if out is None else np.matmul(left, right, out=out))
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right)) if out is None else out
    rows = max(_LEAST_ROWS, _BLAS_TERMS // right.size)
    for start in range(0, len(left), rows):
        checkpoint()
        np.matmul(left[start : start + rows], right, out=result[start : start + rows])
    return result


def entrywise(operation: Callable[..., Any], *operands: Any) -> NDArray[Any]:
    """An operation that broadcasts its operands and gives Python objects, such as fractions or balls."""
    checkpoint()
    if np.broadcast(*operands).size <= OBJECT_TERMS:
        return np.asarray(operation(*operands), dtype=object)
    arrays = np.broadcast_arrays(*operands)
    result = np.empty(arrays[0].size, dtype=object)
    for start in range(0, result.size, OBJECT_TERMS):
        checkpoint()
        part = slice(start, start + OBJECT_TERMS)
        result[part] = operation(*(array.flat[part] for array in arrays))
    return result.reshape(arrays[0].shape)


def along_last_axis(operation: Callable[..., Any], *operands: NDArray[Any]) -> NDArray[Any]:
    """An operation on Python objects that treats each place of the last axis by itself, as it does neurons."""
    width = max(operand.shape[-1] for operand in operands)
    step = max(1, OBJECT_TERMS * width // max(1, *(operand.size for operand in operands)))
    parts = []
    for start in range(0, max(width, 1), step):
        checkpoint()
        parts.append(operation(*(a[..., start : start + step] if a.shape[-1] == width else a for a in operands)))
    return np.concatenate(parts, axis=-1)
