"""Writing trajectories for spreadsheets and for NumPy."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ratreal.exact.rings import Array


def inert(cell: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def csv_text(times: Array, names: Sequence[str], values: Array, is_batch: bool) -> str:
    """`values` is (batch, times, names). Numbers read back exactly."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["trajectory"] * is_batch + ["time", *map(inert, names)])
    for number, rows in enumerate(values):
        writer.writerows([number] * is_batch + row for row in np.column_stack([times, rows]).tolist())
    return text.getvalue()


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()
