"""Reading a schedule: a JSON list, or a CSV file with a duration column and one for each input."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.formats.files import read_json, read_text
from ratreal.models.scalars import MINUS_SIGNS, parse_number
from ratreal.text import counted

Row = tuple[int, list[str]]

_UNIT = re.compile(r"\s*(\(.*\)|\[\D*\])$")
_NUMBERED = re.compile(r"(?:u|input)[\s_\[]*(\d{1,9})\]?|u", re.IGNORECASE)
# 1,250 and 1.250 are a thousand times apart, depending on the country.
_MAYBE_THOUSANDS = re.compile(rf"[-+{MINUS_SIGNS}]?[1-9]\d{{0,2}}[.,]\d{{3}}")
_GROUPED = re.compile(rf"[-+{MINUS_SIGNS}]?" r"[1-9]\d{0,2}(?:([.,\s'’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FAILED_CELL = re.compile(r"#[A-ZÑ].*|#\S+[!?]")  # #N/A, #DIV/0! and their translations
_COMMENTED_HEADER = re.compile(r"^#[# \t]*+(?=.*duration)", re.IGNORECASE | re.MULTILINE)  # as numpy.savetxt writes it
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_HEADER_LINES = 100


def read_schedule(path: Path, inputs: Sequence[str]) -> Any:
    """The segments, as `simulate` takes them. `inputs` names the model's inputs."""
    with located(path):
        if path.suffix.lower() == ".json":
            content = read_json(path)
            segments = content.get("schedule") if isinstance(content, dict) else content
            if not isinstance(segments, list):
                raise RatrealError('it holds no list of segments. Write one like [{"duration": 1, "u": [0, 1]}].')
            return segments
        if path.suffix.lower() in _WORKBOOKS:
            raise RatrealError("this is a workbook. Save its sheet as CSV in UTF-8.")
        return _from_csv(read_text(path, "Save a longer schedule as JSON."), inputs)


def _from_csv(text: str, inputs: Sequence[str]) -> list[tuple[Fraction, list[Fraction]]]:
    delimiter, header, rows = _table(text)
    used = _columns(header, inputs)
    # Columns without a name may come first, as pandas' index does. Later ones are a number split at its comma.
    named = {column for column, name in enumerate(header) if name or not any(header[:column])}
    for line, cells in rows:
        if len(cells) <= max(used) or any(cell for column, cell in enumerate(cells) if column not in named):
            hint = " With decimal commas, separate the cells by semicolons." if delimiter == "," else ""
            raise RatrealError(f"line {line}: its cells do not match the header's. Give one for each column.{hint}")
    marks = _decimal_marks({cells[column] for _, cells in rows for column in used}, delimiter)
    number = cache(lambda cell: _number(cell, marks))
    segments = []
    for line, cells in rows:
        try:
            duration, *values = [number(cells[column]) for column in used]
            if duration.numerator < 0:
                raise RatrealError("the duration is negative. Give a time of 0 or more.")
        except RatrealError as error:
            raise RatrealError(f"line {line}: {error}") from None
        segments.append((duration, values))
    return segments


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise RatrealError(f"line {reader.line_num}: this is not CSV ({error}). Look for an unclosed quote.") from None


def _is_comment(cells: list[str]) -> bool:
    """A row that begins with #, unless that is a spreadsheet's error or its ### for a narrow column."""
    is_narrow = cells[0].startswith("##") and not cells[0].strip("#") and any(cells[1:])
    return cells[0].startswith("#") and not is_narrow and not _FAILED_CELL.fullmatch(cells[0])


def _table(text: str) -> tuple[str, list[str], list[Row]]:
    """The header is the row that has a cell "duration", under the delimiter that gives it the most cells."""
    top = "\n".join(text.split("\n", _HEADER_LINES)[:_HEADER_LINES])
    candidates = [
        (sum(map(bool, cells)), len(cells), line, delimiter)
        for delimiter in ",;\t|"
        for line, cells in _rows(top, delimiter)
        if "duration" in map(_plain, cells)
    ]
    if not candidates:
        if (uncommented := _COMMENTED_HEADER.sub("", text)) != text:
            return _table(uncommented)
        raise RatrealError(
            "no row has a column named duration. Begin with a header such as duration,u1,u2, or name a .json file."
        )
    *_, first, delimiter = max(candidates, key=lambda found: (found[0], found[1], -found[2]))
    (_, header), *rows = (row for row in _rows(text, delimiter) if row[0] >= first)
    return delimiter, header, [row for row in rows if row[1] != header]


def _plain(name: str) -> str:
    return _UNIT.sub("", name).casefold()


def _input_meant(name: str, inputs: Sequence[str]) -> str:
    """The one input that a heading such as I_e/nA names but for its case, underscores and unit, or else the heading."""

    def letters(text: str) -> str:
        return re.sub(r"(/| in ).*|[\s_]", "", text).casefold()

    meant = [known for known in inputs if letters(known) == letters(name)]
    return meant[0] if len(meant) == 1 and _plain(name) != "duration" else name


def _columns(header: list[str], inputs: Sequence[str]) -> list[int]:
    """The duration's and then each input's: by the model's names, by number (u1, u2), or else from the left."""
    names = [_input_meant(_UNIT.sub("", name), inputs) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise RatrealError(f"the column {repeated[0]!r:.40} occurs twice. Keep one.")
    duration = list(map(_plain, header)).index("duration")
    others = [column for column, name in enumerate(names) if name and column != duration]
    matches = {column: match for column in others if (match := _NUMBERED.fullmatch(names[column]))}
    if set(inputs) <= set(names) and {names[column] for column in matches} <= set(inputs) and inputs:
        return [duration, *map(names.index, inputs)]
    numbers = {column: int(match[1] or 0) for column, match in matches.items()}
    first = 0 if 0 in numbers.values() else 1
    if inputs and sorted(numbers.values()) == list(range(first, first + len(inputs))):
        return [duration, *sorted(numbers, key=numbers.__getitem__)]
    if len(others) != len(inputs):
        raise RatrealError(
            f"there {'is' if len(others) == 1 else 'are'} {counted(len(others), 'column')} beside the duration, "
            f"but the model takes {counted(len(inputs), 'input')}. Give one column for each input."
        )
    times = [names[column] for column in others if names[column].casefold() in ("t", "time", "start")]
    if misplaced := [names[c] for place, c in enumerate(others) if names[c] in inputs and names[c] != inputs[place]]:
        raise RatrealError(f"{misplaced[0]} is an input, but other columns are not. Name them {', '.join(inputs)}.")
    if times:
        raise RatrealError(f"the column {times[0]} would be read as an input. Name the inputs u1, u2 and so on.")
    for place, column in enumerate(others):
        if column in matches and matches[column][1] and numbers[column] != first + place:
            raise RatrealError(
                f"the column {names[column]} would be read as input {place + 1} of {len(inputs)}. "
                "Name the inputs u1, u2 and so on, with none left out."
            )
    return [duration, *others]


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
