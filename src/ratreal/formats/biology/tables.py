"""The tables of a PEtab problem, as spreadsheets save them."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ratreal.errors import PastLimit, RatrealError, located
from ratreal.exact.scalars import parse_number
from ratreal.formats.files import read_text
from ratreal.limits import MAX_PETAB_BYTES, MAX_PETAB_ROWS

# How pandas and R write a missing value.
_MISSING = ("", "nan", "NaN", "NAN", "NA")
_INFINITIES = {"inf": math.inf, "+inf": math.inf, "-inf": -math.inf}


@dataclass(frozen=True)
class PetabRow:
    file: str
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Empty for a missing value or column."""
        text = self.cells.get(column, "")
        return "" if text in _MISSING else text

    def at(self, column: str) -> AbstractContextManager[None]:
        return located(self._place(column))

    def fault(self, column: str, message: str) -> RatrealError:
        return RatrealError(f"{self._place(column)}: {message}")

    def _place(self, column: str) -> str:
        return f"{self.file}: line {self.line}, column {column}"

    def required(self, column: str) -> str:
        if not (text := self[column]):
            raise self.fault(column, "the cell is empty. Fill it in, or delete the row.")
        return text

    def identifier(self, column: str) -> str:
        name = self.required(column)
        if not name.isprintable() or '"' in name or name.startswith("<") or name.endswith("'"):
            raise self.fault(column, f"{name!r:.40} cannot be an id. Use letters, digits and _.")
        return name

    def number(self, column: str) -> Fraction | float:
        """A float only if it is infinite."""
        text = self.required(column)
        with self.at(column):
            if "," in text:
                raise RatrealError(f"{text!r:.40} has a comma. Write numbers with a decimal point, and no separators.")
            return _INFINITIES.get(text.lower().removesuffix("inity")) or parse_number(text)


def read_table(path: Path, name: str, columns: Sequence[str]) -> list[PetabRow]:
    """It must have these `columns`. `name` is what errors call the file."""
    with located(name):
        text = read_text(path, "Use fewer rows.", MAX_PETAB_BYTES)
        if text.count("\n") > MAX_PETAB_ROWS:
            raise PastLimit(f"the table is past the limit of {MAX_PETAB_ROWS:,} rows. Use fewer.")
        lines = _lines(text)
        line, header = next(lines, (1, []))
        if lacking := [column for column in columns if column not in header]:
            raise RatrealError(
                f"line {line}: there is no column {lacking[0]}. Put the headings in the first row, with tabs between."
            )
        headings = [heading for heading in header if heading]
        if len(set(headings)) < len(headings):
            twice = next(heading for place, heading in enumerate(headings) if heading in headings[:place])
            raise RatrealError(f"line {line}: two columns are headed {twice:.40}. Keep one.")
        return [PetabRow(name, line, _cells(header, cells, line)) for line, cells in lines]


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter="\t", skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise RatrealError(f"line {reader.line_num}: this is no table ({error}). Look for an unclosed quote.") from None


def _cells(header: list[str], cells: list[str], line: int) -> dict[str, str]:
    if stray := [cell for place, cell in enumerate(cells) if cell and not (place < len(header) and header[place])]:
        raise RatrealError(f"line {line}: {stray[0]!r:.40} stands under no heading. Add one, or delete the cell.")
    padded = cells + [""] * (len(header) - len(cells))
    return {heading: cell for heading, cell in zip(header, padded, strict=False) if heading}


def by_identifier(rows: Sequence[PetabRow], column: str) -> dict[str, PetabRow]:
    found: dict[str, PetabRow] = {}
    for row in rows:
        if found.setdefault(name := row.identifier(column), row) is not row:
            raise row.fault(column, f"{name:.40} is also in line {found[name].line} of {found[name].file}. Keep one.")
    return found
