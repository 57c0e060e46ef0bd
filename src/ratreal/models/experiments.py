"""What a study adds to its model: switches, events, experiments and measurements."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, number
from ratreal.storable import storable

Formulas = Mapping[str, Expression]
# A measurement's time. Infinity stands for the steady state that the experiment's last period reaches.
Time = Fraction | float


@storable
@dataclass(frozen=True)
class Switch:
    """`name` stands for whether `argument` is > 0, or >= 0, as 1 or 0; or for its floor, or the factorial of that.

    The argument may use the time, states, parameters, settings and earlier switches.
    """

    name: str
    kind: Literal[">", ">=", "floor", "factorial"]
    argument: Expression


@storable
@dataclass(frozen=True, kw_only=True)
class Event:
    """When `trigger`, which is 0 or 1, turns 1, the states in `assignments` jump, all at once and with no delay.

    Just before the start the trigger counts as `was_triggered`. Of simultaneous events the highest `priority` goes
    first, and then the first listed. A waiting event lapses when its trigger turns 0, unless it `is_persistent`. Its
    formulas see the states from when it was triggered if it `uses_trigger_values`, and otherwise from when it fires.
    """

    name: str
    trigger: Expression
    assignments: Formulas
    was_triggered: bool = True
    priority: Expression | None = None
    is_persistent: bool = True
    uses_trigger_values: bool = True


@storable
@dataclass(frozen=True, kw_only=True)
class Period:
    """From the time `start` on, which may use parameters, the `settings` hold and the states in `assignments` jump.

    A setting keeps its value until a later period changes it, and uses only parameters. The assignments are made all
    at once, from the states just before and the new settings, so a dose is c = c + F. In an experiment's first period
    they see the initial values, and replace them.
    """

    start: Expression = field(default_factory=lambda: number(0))
    settings: Formulas = field(default_factory=dict)
    assignments: Formulas = field(default_factory=dict)


@storable
@dataclass(frozen=True, kw_only=True)
class Experiment:
    """One run. If it has an `equilibration`, that period comes first and lasts until the model is at rest.

    The inputs are then 0, or at their first value. The states carry over to the first of the `periods`, which are
    listed in the order of their starts.
    Each of the `outputs` counts as known at all times from the first start to `end` (just after it, if the two are
    equal, and for ever if `end` is None). The `steady_outputs` are known at the steady state of the last period.
    """

    name: str
    equilibration: Period | None = None
    periods: tuple[Period, ...] = (Period(),)
    outputs: Formulas = field(default_factory=dict)
    steady_outputs: Formulas = field(default_factory=dict)
    end: Fraction | None = None

    @property
    def all_periods(self) -> tuple[Period, ...]:
        """The equilibration first, if there is one."""
        return (*filter(None, [self.equilibration]), *self.periods)


@storable
@dataclass(frozen=True)
class Measurement:
    """One row of a table of data: where its value comes from, and its `cells` as they were written."""

    experiment: str
    output: str
    time: Time
    cells: tuple[str, ...] = ()


def check_measurement(row: Measurement, experiment: Experiment, width: int) -> None:
    name, start, is_steady = experiment.name, experiment.periods[0].start.rational, row.time == math.inf
    if row.output not in (experiment.steady_outputs if is_steady else experiment.outputs):
        kind = "steady outputs" if is_steady else "outputs"
        raise RatrealError(f"{row.output} is measured, and is not among the {kind} of experiment {name}. List it.")
    is_late = not is_steady and experiment.end is not None and row.time > experiment.end
    if is_late or (start is not None and row.time < start):
        raise RatrealError(f"a measurement lies outside the time of experiment {name}. Correct one of the two.")
    if len(row.cells) != width:
        raise RatrealError(f"a measurement has {len(row.cells)} cells under {width} columns. Give one for each.")
