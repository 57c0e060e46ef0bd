"""The arrays of numbers that a simulation is given."""

from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.exact.scalars import integer_ratio


def check_unlabelled(value: Any) -> None:
    """The labels of a pandas Series or DataFrame would be dropped, and its values read from the left."""
    labels = getattr(value, "columns", value.index) if hasattr(value, "iloc") else ()
    if any(isinstance(label, str) for label in labels):
        raise RatrealError("its labels are not read. Put the values in the model's order, and call .to_numpy().")


def as_floats(value: Any) -> Array:
    """Finite floats from an array, a tensor, or nested lists that may hold fractions and text such as "1/3"."""
    if np.ma.is_masked(value):
        raise RatrealError("some entries are masked. Give a number for each.")
    try:
        array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
        if array.dtype.kind not in "biuf":
            ratios = map(integer_ratio, array.astype(object).flat)
            array = np.reshape([top / bottom for top, bottom in ratios], array.shape)
    except ValueError:
        raise RatrealError("the rows differ in length. Give every row the same number of entries.") from None
    except OverflowError:
        raise RatrealError("a number is too large for floating point. Rescale it.") from None
    if not np.isfinite(array).all():
        raise RatrealError("there is a NaN or an infinity. Give finite numbers.")
    return np.asarray(array, dtype=np.float64, order="C")
