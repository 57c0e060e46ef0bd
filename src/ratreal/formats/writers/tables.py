"""Writing trajectories for spreadsheets and for NumPy."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ratreal.exact.rings import Array

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def inert(cell: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def csv_text(times: Array, names: Sequence[str], values: Array, is_batch: bool, delimiter: str = ",") -> str:
    """`values` is (batch, times, names). Numbers read back exactly."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["trajectory"] * is_batch + ["time", *map(inert, names)])
    for number, rows in enumerate(values):
        writer.writerows([number] * is_batch + row for row in np.column_stack([times, rows]).tolist())
    return text.getvalue()


def rows_text(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str) -> str:
    """Cells as they were written, and floats. A negative number stays a number."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
        [cell if isinstance(cell, str) and _NUMBER.fullmatch(cell) else inert(cell) for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue()


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()
