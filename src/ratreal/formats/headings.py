"""Which column of a schedule feeds which input. Only the headings decide, never their order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ratreal.errors import RatrealError
from ratreal.text import counted, listed

# Digits alone in brackets are an index.
_UNIT = re.compile(r"(\((?!\d+\)).*\)|\[(?!\d+\]).*\])$|(/| in ).*")
_NUMBERED = re.compile(r"(?:u|input)(?:[\s_\[(]*(\d{1,9})[\])]?)?", re.IGNORECASE)
_DURATION = re.compile(r"durations?(_(s|ms|us|sec|min|h|d|seconds|minutes|hours|days)|\s*:)?")
_CLOCK_WORD = re.compile(
    r"(time|timestamp|onset|start|begin|beginning|end|stop|finish|until)s?|t(0|1|start|end|on|off)"
)


class ColumnPlaces(NamedTuple):
    duration: int
    inputs: list[int]
    unused: list[int]


def is_duration(heading: str) -> bool:
    return _without_unit(heading).casefold() == "duration"


def means_duration(heading: str) -> bool:
    return bool(_DURATION.fullmatch(_without_unit(heading).casefold()))


def is_clock(heading: str) -> bool:
    """Whether the column says when its segment starts or ends, as in onset, start_time or End (s)."""
    words = re.split(r"[\s_.-]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", _without_unit(heading)).casefold())
    is_qualified = words[-1] in ("onset", "onsets", "start", "end")  # as in stim_onset, but not reaction_time
    return words == ["t"] or is_qualified or bool(_CLOCK_WORD.fullmatch(words[words[0] == "t"]))


def column_places(header: Sequence[str], inputs: Sequence[str]) -> ColumnPlaces:
    """Every input has a column of its name, or else every input has one of its number."""
    durations = [c for c, heading in enumerate(header) if is_duration(heading)]
    durations = durations or [c for c, heading in enumerate(header) if means_duration(heading)]
    if len(durations) > 1:
        raise _twice("the duration", header[durations[0]], header[durations[1]])
    others = {c: heading for c, heading in enumerate(header) if heading and c != durations[0]}
    named = _by_name(others, inputs)
    numbers = {c: match[1] for c, heading in others.items() if (match := _NUMBERED.fullmatch(_without_unit(heading)))}
    if len(named) == len(inputs) and numbers.keys() <= set(named.values()) and (inputs or not others):
        used = [named[name] for name in inputs]
    else:
        used = _by_number(numbers, len(inputs))
        by_number = dict(zip(inputs, used, strict=False))
        if not used or not named.items() <= by_number.items():
            raise RatrealError(_unassigned(list(others.values()), inputs))
    return ColumnPlaces(durations[0], used, sorted(others.keys() - set(used)))


def _without_unit(heading: str) -> str:
    return _UNIT.sub("", heading).strip()


def _letters(name: str) -> str:
    """A single letter keeps its case: t is a time, and T a temperature."""
    letters = re.sub(r"[\s_]", "", name)
    return letters.casefold() if len(letters) > 1 else letters


def _by_name(headings: dict[int, str], inputs: Sequence[str]) -> dict[str, int]:
    known, alike = set(inputs), defaultdict(list)
    for name in inputs:
        alike[_letters(name)].append(name)
    named: dict[str, int] = {}
    for column, heading in headings.items():
        bare = _without_unit(heading)
        meant = [name for name in (heading, bare) if name in known][:1] or alike[_letters(bare)]
        if len(meant) == 1 and named.setdefault(meant[0], column) != column:
            raise _twice(f"the input {meant[0]}", headings[named[meant[0]]], heading)
    return named


def _by_number(numbers: dict[int, str | None], count: int) -> list[int]:
    """The columns in order, if they count from 0 or from 1 up to the last input. Only a single one needs no number."""
    if None in numbers.values():
        return list(numbers) if len(numbers) == count == 1 else []
    places = {column: int(digits or 0) for column, digits in numbers.items()}
    is_whole = sorted(places.values()) in (list(range(count)), list(range(1, count + 1)))
    return sorted(places, key=places.__getitem__) if is_whole else []


def _twice(what: str, first: str, second: str) -> RatrealError:
    return RatrealError(f"{what} occurs twice, as the columns {first!r:.40} and {second!r:.40}. Keep one.")


def _unassigned(headings: list[str], inputs: Sequence[str]) -> str:
    found = listed([f"{heading!r:.40}" for heading in headings] or ["nothing"], joint="and")
    cause = f"the model takes {counted(len(inputs), 'input')}, but beside the duration the header has {found}."
    if not inputs:
        return f"{cause} Leave out the schedule, or declare the model's inputs."
    names, numbers = listed(inputs, joint="and"), listed([f"u{n + 1}" for n in range(len(inputs))], joint="and")
    wanted = numbers if inputs[0] == "u[0]" else names
    return f"{cause} Give each input one column, headed {wanted}."
