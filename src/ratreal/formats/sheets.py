"""CSV as spreadsheets save it: finding the table among titles and comments, and reading its numbers."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import chain, filterfalse
from typing import Any

from ratreal.errors import RatrealError
from ratreal.exact.scalars import MINUS_SIGNS, parse_number

# A line's number, and its cells.
Row = tuple[int, list[str]]

# 1,250 and 1.250 are a thousand times apart, depending on the country.
_MAYBE_THOUSANDS = re.compile(rf"[-+{MINUS_SIGNS}]?[1-9]\d{{0,2}}[.,]\d{{3}}")
_GROUPED = re.compile(rf"[-+{MINUS_SIGNS}]?" r"[1-9]\d{0,2}(?:([.,\s'’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FAILED_CELL = re.compile(r"#[A-ZÑ].*|#\S+[!?]")  # #N/A, #DIV/0! and their translations
_HEADER_LINES = 100


@dataclass(frozen=True)
class Table:
    text: str
    delimiter: str
    header: list[str]
    header_line: int

    def distinct_cells(self) -> set[str]:
        """Of the whole text, as they stand in it."""
        with _reader(self.text, self.delimiter) as reader:
            return set(chain.from_iterable(reader))

    def rows(self, holding: set[str] | None = None) -> Iterator[Row]:
        """Those below the header, or only those that hold one of the given cells."""
        rows = _rows(self.text, self.delimiter, holding)
        return ((line, cells) for line, cells in rows if line > self.header_line and cells != self.header)

    def comments(self) -> Iterator[Row]:
        """The rows below the header that begin with #."""
        with _reader(self.text, self.delimiter) as reader:
            for row in reader:
                if row and reader.line_num > self.header_line and _is_comment(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells


def find_table(text: str, is_heading: Callable[[str], bool], delimiters: str) -> Table | None:
    """The header is a row that has such a heading, under the delimiter that gives it the most cells."""
    top = "\n".join(text.split("\n", _HEADER_LINES)[:_HEADER_LINES])
    candidates = [
        (sum(map(bool, cells)), len(cells), line, delimiter)
        for delimiter in delimiters
        for line, cells in _rows(top, delimiter)
        if any(map(is_heading, cells))
    ]
    if not candidates:
        return None
    *_, first, delimiter = max(candidates, key=lambda found: (found[0], found[1], -found[2]))
    line, header = next(row for row in _rows(text, delimiter) if row[0] >= first)
    return Table(text, delimiter, header, line)


@contextmanager
def _reader(text: str, delimiter: str) -> Iterator[Any]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield reader
    except csv.Error as error:
        raise RatrealError(f"line {reader.line_num}: this is not CSV ({error}). Look for an unclosed quote.") from None


def _rows(text: str, delimiter: str, holding: set[str] | None = None) -> Iterator[Row]:
    with _reader(text, delimiter) as reader:
        for row in reader if holding is None else filterfalse(holding.isdisjoint, reader):
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells):
                yield reader.line_num, cells


def _is_comment(cells: list[str]) -> bool:
    """A row that begins with #, unless that is a spreadsheet's error or its ### for a narrow column."""
    is_narrow = cells[0].startswith("##") and not cells[0].strip("#") and any(cells[1:])
    return cells[0].startswith("#") and not is_narrow and not _FAILED_CELL.fullmatch(cells[0])


def number_reader(cells: set[str], delimiter: str) -> Callable[[str], Fraction]:
    """For these cells, which together show the decimal mark."""
    marks = _decimal_marks(cells, delimiter)
    return cache(lambda cell: _number(cell, marks))


def _decimal_marks(cells: set[str], delimiter: str) -> set[str]:
    """The marks that are seen, or can be taken, to be decimal in this file."""
    plain = "".join(_ungrouped(cell) for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell))
    marks = {mark for mark in ".," if mark in plain}
    return marks or (set() if delimiter == ";" else {"."})


def _ungrouped(cell: str) -> str:
    """Without thousands separators, where they can be nothing else."""
    grouped = not _MAYBE_THOUSANDS.fullmatch(cell) and _GROUPED.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped else cell


def _number(cell: str, marks: set[str]) -> Fraction:
    if not cell:
        raise RatrealError("a cell is empty. Give a number, such as 0.")
    if _MAYBE_THOUSANDS.fullmatch(cell) and marks != {cell[-4]}:
        raise RatrealError(
            f"{cell} may be a decimal or have a thousands separator. Write {cell}0 or {cell[:-4]}{cell[-3:]}."
        )
    cell = _ungrouped(cell)
    return parse_number(cell.replace(",", ".") if cell.count(",") == 1 and "." not in cell else cell)
