"""Turning what users hold (arrays, lists, fractions, tensors) into exact arrays."""

from typing import Any

import numpy as np

from ratreal.errors import RatrealError, is_out_of_memory, located
from ratreal.exact.arrays import Diagonal, Exact, Stored, Zeros
from ratreal.exact.rings import Array
from ratreal.exact.scalars import check_bits, integer_ratio, not_finite
from ratreal.limits import check_shape
from ratreal.variables import is_set


def as_exact(value: Any) -> Exact:
    """An exact copy of `value`. Later changes to `value` do not reach it."""
    if isinstance(value, Exact):
        return value
    if isinstance(value, bool):
        raise RatrealError(f"{value} is not a number. Give the values, or leave this out.")
    array = _as_numpy(value)
    check_shape(array.shape)
    if array.dtype.kind == "c":
        raise RatrealError("the entries are complex. Write the network in real form.")
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        return _from_objects(array.astype(object))
    finite = np.isfinite(array)
    if not finite.all():
        place = np.unravel_index(finite.argmin(), array.shape)
        with located(_entry(place)):
            raise not_finite(array[place])
    dtype = np.int8 if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
    return _with_structure(np.array(array, dtype=dtype, order="C"), None)


def _as_numpy(value: Any) -> Array:
    if hasattr(value, "shape"):
        check_shape(value.shape)
    if hasattr(value, "detach"):
        return _from_tensor(value)
    if hasattr(value, "toarray"):
        return np.asarray(value.toarray())
    if getattr(value, "mask", np.False_) is not np.False_ and np.ma.is_masked(value):
        raise RatrealError("some entries are masked. Fill them, as with .filled(0).")
    if hasattr(value, "dtype"):
        return np.asarray(value)
    if is_set(value):
        raise RatrealError(f"{value!r:.40} is a set, and the order of the entries matters. Put them in a list.")
    if isinstance(value, list | tuple):
        value = [_from_tensor(item) if hasattr(item, "detach") else item for item in value]
    try:
        # As objects, because NumPy would round a long integer that stands beside a float.
        return np.array(value, dtype=object)
    except (ValueError, RuntimeError):
        raise RatrealError("the rows differ in shape. Give every row the same number of entries.") from None


def _from_tensor(tensor: Any) -> Array:
    try:
        dense = tensor.detach().cpu().to_dense()
        if dense.is_floating_point() and dense.element_size() < 4:
            dense = dense.float()
        return np.asarray(dense.numpy(force=True))
    except (TypeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise MemoryError from None
        raise RatrealError(f"the tensor has no plain values ({error}). Save it as float32.") from None


def _from_objects(objects: Array) -> Exact:
    ratios: list[tuple[int, int]] = []
    try:
        for value in objects.reshape(-1):
            ratios.append(integer_ratio(value))
    except RatrealError:
        if objects.ndim == 0:
            raise
        with located(_entry(np.unravel_index(len(ratios), objects.shape))):
            raise
    numerators, denominators = np.array(ratios, dtype=object).reshape(-1, 2).T
    whole = (denominators == 1).all()
    array = _with_structure(numerators.reshape(objects.shape), None if whole else denominators.reshape(objects.shape))
    check_bits(array.bits)
    return array


def _with_structure(values: Array, denominators: Array | None) -> Exact:
    """Recognise zero and diagonal matrices, which the engines never multiply by."""
    nonzero = np.count_nonzero(values)
    if nonzero == 0:
        return Zeros(values.shape)
    if values.ndim == 2 and len(values) == values.shape[1] and nonzero == np.count_nonzero(values.diagonal()):
        below = None if denominators is None else denominators.diagonal().copy()
        return Diagonal(Stored(values.diagonal().copy(), below))
    return Stored(values, denominators)


def _entry(place: tuple[Any, ...]) -> str:
    return f"entry {[int(index) for index in place]}" if place else "its value"
