"""What the author of a study has stated. Formulas are terms, in which no name has been replaced yet."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, NoReturn

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression
from ratreal.models.input_values import Value

# Adds to an error where its cause was stated.
Place = Callable[[], AbstractContextManager[object]]
Bounds = tuple[Fraction | None, Fraction | None]
EVENT_OPTIONS = ("fires_at_start", "lapses", "late_values")
# No name has a double quote.
_RATE = '"rate'
# Ends the name of the unknown that a name stands for wherever no line sets it.
UNSET = '"unset'


class Stated(NamedTuple):
    formula: Expression
    place: Place


Lines = dict[str, Stated]


def refuse(place: Place, message: str) -> NoReturn:
    with place():
        raise RatrealError(message)
    raise AssertionError("a place passes errors on")


def rate_key(state: str) -> str:
    """Among lines, a state's rate is one more definition."""
    return state + _RATE


def title_of(key: str) -> str:
    return key.replace(_RATE, "'")


def start_name(state: str) -> str:
    """In formulas, the value of the state at the start."""
    return f"{state}(0)"


@dataclass
class StatedEvent:
    name: str | None
    trigger: Stated
    lines: Lines = field(default_factory=dict)
    priority: Stated | None = None
    options: set[str] = field(default_factory=set)


@dataclass
class Procedure:
    """The model's own part of a study, or what one experiment does differently.

    A line for a name holds until a later one replaces it. Those in `lines` hold from the first, and those in
    `equilibration` only there. In that and in `changes`, a line for a state makes it jump.
    """

    place: Place
    lines: Lines = field(default_factory=dict)
    starts: Lines = field(default_factory=dict)
    resting: dict[str, Place] = field(default_factory=dict)
    equilibration: Lines | None = None
    changes: list[tuple[Stated, Lines]] = field(default_factory=list)
    events: list[StatedEvent] = field(default_factory=list)
    outputs: Lines | None = None
    steady_outputs: Lines | None = None
    start: Stated | None = None
    end: Stated | None = None

    def blocks(self) -> Iterator[Lines]:
        """Those that hold for a part of the time."""
        yield self.equilibration or {}
        yield from (lines for _, lines in self.changes)

    def statements(self) -> Iterator[Stated]:
        for lines in (self.lines, self.starts, *self.blocks(), self.outputs or {}, self.steady_outputs or {}):
            yield from lines.values()
        yield from (time for time, _ in self.changes)
        yield from filter(None, (self.start, self.end))
        for event in self.events:
            yield from filter(None, (event.trigger, event.priority, *event.lines.values()))


@dataclass
class Plan:
    """`remembered` are the states whose `start_name` is used. `parameters` is None if they are not listed.

    `assumed` says whether a name is positive or just real, should it turn out to be an unknown. The
    `mentioned` unknowns stay such even if they cancel, or else the data would seem to determine them all.
    """

    states: list[str]
    model: Procedure
    experiments: dict[str, Procedure] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    finite_inputs: tuple[str, ...] = ()
    input_values: tuple[Value, ...] = ((),)
    remembered: tuple[str, ...] = ()
    parameters: dict[str, Place] | None = None
    settings: dict[str, Place] = field(default_factory=dict)
    per_experiment: dict[str, Place] = field(default_factory=dict)
    noise_parameters: dict[str, Place] = field(default_factory=dict)
    positive: dict[str, Place] = field(default_factory=dict)
    real: dict[str, Place] = field(default_factory=dict)
    mentioned: set[str] = field(default_factory=set)
    assumed: dict[str, bool] = field(default_factory=dict)
    bounds: dict[str, tuple[Bounds, Place]] = field(default_factory=dict)
    nominal: dict[str, tuple[Fraction, Place]] = field(default_factory=dict)

    def procedures(self) -> list[Procedure]:
        return [self.model, *self.experiments.values()]
