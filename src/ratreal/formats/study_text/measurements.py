"""The table under `measurements:`. It may be most of a text, so it is cut out before the rest is parsed."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

from ratreal.exact.scalars import parse_number
from ratreal.formats.grammar.syntax import TextError, pointing_at
from ratreal.models.experiments import Experiment, Measurement, Time, check_measurement

HEADINGS = ("experiment", "output", "time")
# Each line with its offset, the headings first.
TableLines = list[tuple[int, str]]
_OPENING = re.compile(r"^\ufeff?([^\S\n]*+)measurements[^\S\n]*+:", re.MULTILINE)
_LINE = re.compile(r"([^\S\n]*+)([^\n]*+)\n?")
_CELL = re.compile(r'\s*+(?:("(?:[^"\\]|\\.)*+")\s*+|([^,"#]*+))(,|#|$)')
_PLAIN_CELL = re.compile(r"(?:[\w.+-](?:[\w.+\-; ()/\[\]]*[\w.+\-)\]])?)?", re.ASCII)


def cut_table(text: str) -> tuple[str, TableLines | None]:
    """The text with blanks for the table, so that every offset stays."""
    if (opening := _OPENING.search(text)) is None:
        return text, None
    depth, end = len(opening[1].expandtabs(4)), len(text)
    lines: TableLines = []
    for line in _LINE.finditer(text, opening.end()):
        if not lines or (line[2] and line[2][0] != "#"):
            if lines and len(line[1].expandtabs(4)) <= depth:
                end = line.start()
                break
            lines.append((line.start(2), line[2]))
    if (second := _OPENING.search(text, end)) is not None:
        raise TextError(second.end(1), "there is a table of measurements already. Put all rows under it.")
    blanks = "\n".join(" " * len(line) for line in text[opening.start() : end].split("\n"))
    return text[: opening.start()] + blanks + text[end:], lines


def read_table(lines: TableLines, experiments: Mapping[str, Experiment]) -> tuple[tuple[str, ...], list[Measurement]]:
    """The further columns, and the rows."""
    headings = _cells(*lines[0])
    if tuple(headings[:3]) != HEADINGS:
        raise TextError(lines[0][0], f"the first three columns are fixed. Write measurements: {', '.join(HEADINGS)}")
    rows, time_of = [], cache(_time)
    for offset, line in lines[1:]:
        if len(cells := _cells(offset, line)) != len(headings):
            raise TextError(
                offset, f"this row has {len(cells)} cells, under {len(headings)} headings. Write decimals with a point."
            )
        name, output = (unicodedata.normalize("NFC", cell) for cell in cells[:2])
        if name not in experiments:
            raise TextError(offset, f"there is no experiment {name:.40}. Check the spelling.")
        with pointing_at(offset):
            rows.append(Measurement(name, output, time_of(cells[2]), tuple(cells[3:])))
            check_measurement(rows[-1], experiments[name], len(headings) - 3)
    return tuple(headings[3:]), rows


def _time(text: str) -> Time:
    return math.inf if text.lower() == "inf" else parse_number(text)


def _cells(offset: int, line: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.partition("#")[0].split(",")]
    cells, place = [], 0
    while cell := _CELL.match(line, place):
        try:
            cells.append(json.loads(cell[1], strict=False) if cell[1] else cell[2].strip())
        except ValueError:
            break
        if cell[3] != ",":
            return cells
        place = cell.end()
    raise TextError(offset + place, 'this cell is not one text. Put all of it in quotes, with \\ before a " or a \\.')


def row_text(cells: Iterable[str]) -> str:
    return ", ".join(map(_cell_text, cells)).rstrip()


def _cell_text(cell: str) -> str:
    return cell if _PLAIN_CELL.fullmatch(cell) else json.dumps(cell, ensure_ascii=not cell.isprintable())
