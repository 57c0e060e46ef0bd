"""Reading a schedule: a JSON list, or a CSV file with a duration column and one for each input."""

import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, limits_only, located
from ratreal.formats.arrays.outlines import check_numbers, outline
from ratreal.formats.extremes import may_be_extreme
from ratreal.formats.files import read_text
from ratreal.formats.json_text import json_bytes, parse_json
from ratreal.formats.sheets import Row, Table, find_table, number_reader
from ratreal.text import counted

Segment = tuple[Fraction, list[Fraction]]

_UNIT = re.compile(r"\s*(\(.*\)|\[\D*\])$")
_NUMBERED = re.compile(r"(?:u|input)[\s_\[]*(\d{1,9})\]?|u", re.IGNORECASE)
_COMMENTED_HEADER = re.compile(r"^#[# \t]*+(?=.*duration)", re.IGNORECASE | re.MULTILINE)  # as numpy.savetxt writes it
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_schedule(path: Path, inputs: Sequence[str]) -> Any:
    """The segments, as `simulate` takes them. `inputs` names the model's inputs."""
    with located(path):
        if path.suffix.lower() == ".json":
            check_numbers(_segments_in(outline(content := json_bytes(path))))
            segments = _segments_in(parse_json(content))
            if not isinstance(segments, list):
                raise RatrealError('it holds no list of segments. Write one like [{"duration": 1, "u": [0, 1]}].')
            return segments
        if path.suffix.lower() in _WORKBOOKS:
            raise RatrealError("this is a workbook. Save its sheet as CSV in UTF-8.")
        return _from_csv(read_text(path, "Save a longer schedule as JSON."), inputs)


def _segments_in(tree: Any) -> Any:
    return tree.get("schedule") if isinstance(tree, dict) else tree


def _from_csv(text: str, inputs: Sequence[str]) -> list[Segment]:
    table = _table(text)
    used = _columns(table.header, inputs)
    # Reading every row takes seconds, so the few that may be past a limit go first.
    if extremes := set(filter(may_be_extreme, table.distinct_cells())):
        with limits_only():
            _segments(table, list(table.rows(holding=extremes)), used)
    return _segments(table, list(table.rows()), used)


def _segments(table: Table, rows: list[Row], used: list[int]) -> list[Segment]:
    header, delimiter = table.header, table.delimiter
    # Columns without a name may come first, as pandas' index does. Later ones are a number split at its comma.
    named = {column for column, name in enumerate(header) if name or not any(header[:column])}
    for line, cells in rows:
        if len(cells) <= max(used) or any(cell for column, cell in enumerate(cells) if column not in named):
            hint = " With decimal commas, separate the cells by semicolons." if delimiter == "," else ""
            raise RatrealError(f"line {line}: its cells do not match the header's. Give one for each column.{hint}")
    number = number_reader({cells[column] for _, cells in rows for column in used}, delimiter)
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


def _table(text: str) -> Table:
    if table := find_table(text, lambda cell: _plain(cell) == "duration"):
        return table
    if (uncommented := _COMMENTED_HEADER.sub("", text)) != text:
        return _table(uncommented)
    raise RatrealError(
        "no row has a column named duration. Begin with a header such as duration,u1,u2, or name a .json file."
    )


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
