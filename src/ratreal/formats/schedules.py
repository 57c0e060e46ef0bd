"""Reading a schedule: a JSON list, or a CSV file with a duration column and one for each input."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any

from ratreal.errors import RatrealError, limits_only, located
from ratreal.formats.arrays.outlines import check_numbers, outline
from ratreal.formats.extremes import may_be_extreme
from ratreal.formats.files import read_text
from ratreal.formats.json_text import json_bytes, parse_json
from ratreal.formats.sheets import Row, Table, find_table, number_reader
from ratreal.text import counted, listed

Segment = tuple[Fraction, list[Fraction]]

_UNIT = re.compile(r"\s*(\(.*\)|\[\D*\])$")
_NUMBERED = re.compile(r"(?:u|input)[\s_\[]*(\d{1,9})\]?|u", re.IGNORECASE)
_COMMENTED_HEADER = re.compile(r"^#[# \t]*+(?=.*duration)", re.IGNORECASE | re.MULTILINE)  # as numpy.savetxt writes it
_DURATION = re.compile(r"durations?(\s*/.*| in .*|_(s|ms|us|sec|min|h|d|seconds|minutes|hours|days)|\s*:)?")
_TRAILING_UNIT = re.compile(r"(/| in ).*")
_MOST_COMPARED = 100  # each heading with each input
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
            raise RatrealError(f"line {line}: {_mismatch(cells, max(used), delimiter)}")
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


def _mismatch(cells: list[str], last_used: int, delimiter: str) -> str:
    if len(cells) <= last_used:
        return (
            f"the row that starts with {cells[0]!r:.40} has too few cells. "
            "Give one for each column, or start a note with #."
        )
    remedy = "With decimal commas, separate the cells by semicolons." if delimiter == "," else "Name its column."
    return f"a cell stands under no heading. {remedy}"


def _table(text: str) -> Table:
    """The likeliest reading goes first, since a title may hold the word too."""
    texts = dict.fromkeys([text, _COMMENTED_HEADER.sub("", text)])
    for is_heading, delimiters in (_is_duration, ",;\t|"), (_means_duration, ",;\t|"), (_means_duration, " "):
        for reading in texts:
            table = find_table(reading, is_heading, delimiters)
            if table and (delimiters != " " or _is_spaced(table)):
                return table
    raise RatrealError(
        "no row has a column named duration. Begin with a header such as duration,u1,u2, or name a .json file."
    )


def _plain(name: str) -> str:
    return _UNIT.sub("", name).casefold()


def _is_duration(name: str) -> bool:
    return _plain(name) == "duration"


def _means_duration(name: str) -> bool:
    return bool(_DURATION.fullmatch(_plain(name)))


def _is_spaced(table: Table) -> bool:
    """Whether numbers stand under its words, which are otherwise a title's."""
    _, cells = next(table.rows(), (0, []))
    return len(cells) > 1 and not any(cell[:1].isalpha() for cell in cells)


def _input_meant(name: str, inputs: Sequence[str]) -> str:
    """The one input that a heading such as I_e/nA names but for its case, underscores and unit, or else the heading."""

    def letters(text: str) -> str:
        return re.sub(r"[\s_]", "", _TRAILING_UNIT.sub("", text)).casefold()

    meant = [known for known in inputs if letters(known) == letters(name)]
    return meant[0] if len(meant) == 1 and not _means_duration(name) else name


def _check_order(headings: list[str], inputs: Sequence[str]) -> None:
    """Columns are about to be read from the left. Refuse a heading that holds or misspells another input's name."""
    known = list(map(_words, inputs))
    for heading, read_as in zip(headings, inputs, strict=True):
        words = "" if _NUMBERED.fullmatch(heading) else _words(heading)
        hinted = [name for name in known if f" {name} " in f" {words} "] or get_close_matches(
            words, known, len(known), 0.75
        )
        if words and hinted and _words(read_as) not in hinted:
            meant = inputs[known.index(hinted[0])]
            raise RatrealError(
                f"the column {heading!r:.40} looks like {meant}, but would be read as {read_as}. "
                f"Name the columns {listed(inputs, joint='and')}."
            )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", _TRAILING_UNIT.sub("", name).casefold()))


def _columns(header: list[str], inputs: Sequence[str]) -> list[int]:
    """The duration's and then each input's: by the model's names, by number (u1, u2), or else from the left."""
    names = [_input_meant(_UNIT.sub("", name), inputs) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise RatrealError(f"the column {repeated[0]!r:.40} occurs twice. Keep one.")
    duration = next(
        column for fits in (_is_duration, _means_duration) for column, name in enumerate(header) if fits(name)
    )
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
    if len(inputs) <= _MOST_COMPARED:
        _check_order([names[column] for column in others], inputs)
    return [duration, *others]
