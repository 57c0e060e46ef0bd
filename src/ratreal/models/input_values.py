"""The values that an input takes, as rows of fractions."""

from fractions import Fraction
from typing import Any

import numpy as np

from ratreal.exact.scalars import fraction_text, integer_ratio
from ratreal.limits import check_input_count
from ratreal.variables import is_dictionary

Value = tuple[Fraction, ...]


def as_value(value: Any) -> Value:
    """One input value: a number, or a number for each input."""
    is_row = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    return tuple(Fraction(*integer_ratio(entry)) for entry in (value if is_row else [value]))


def distinct_values(values: Any) -> list[Value]:
    """Each once, in the order given. What is no list has none."""
    is_list = np.iterable(values) and not (isinstance(values, str | bytes) or is_dictionary(values))
    listed = values.tolist() if getattr(values, "is_Matrix", False) and 1 not in values.shape else values
    rows = list(dict.fromkeys(map(as_value, listed))) if is_list and not hasattr(values, "columns") else []
    check_input_count(len(rows))
    return rows


def value_text(value: Value) -> str:
    entries = ", ".join(map(fraction_text, value))
    return entries if len(value) == 1 else f"({entries})"
