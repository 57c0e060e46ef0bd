"""An ODE model with the experiments that were done on it.

Every formula is an ordinary expression. What jumps is a `Switch`: a symbol with an integer value that stays the same
from one border to the next. Putting the switches' values in folds the other branches away, so `if(c, a, b)` is
c·a + (1 - c)·b, "and" is a product, and each stretch of an experiment is an analytic system.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from ratreal.expressions.expression import Expression, number
from ratreal.models.ode import OdeModel
from ratreal.text import counted

Formulas = Mapping[str, Expression]
# A measurement's time. Infinity stands for the steady state that the experiment's last period reaches.
Time = Fraction | float


@dataclass(frozen=True)
class Switch:
    """`name` stands for whether `argument` is > 0, or >= 0, as 1 or 0; or for its floor, or the factorial of that.

    The argument may use the time, states, parameters, settings and earlier switches.
    """

    name: str
    kind: Literal[">", ">=", "floor", "factorial"]
    argument: Expression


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


@dataclass(frozen=True, kw_only=True)
class Period:
    """From the time `start` on, which may use parameters, the `settings` hold and the states in `assignments` jump.

    A setting keeps its value until a later period changes it, and uses only parameters. The assignments are made all
    at once, from the states just before and the new settings, so a dose is c = c + F. In an experiment's first period
    they replace those states' initial values.
    """

    start: Expression = field(default_factory=lambda: number(0))
    settings: Formulas = field(default_factory=dict)
    assignments: Formulas = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """One run. If it has an `equilibration`, that period comes first and lasts until the model is at rest.

    The states then carry over to the first of the `periods`, which follow each other in the order of their starts.
    Each of the `outputs` counts as known at all times from the first start to `end` (just after it, if the two are
    equal, and for ever if `end` is None). The `steady_outputs` are known at the steady state of the last period.
    """

    name: str
    equilibration: Period | None = None
    periods: tuple[Period, ...] = (Period(),)
    outputs: Formulas = field(default_factory=dict)
    steady_outputs: Formulas = field(default_factory=dict)
    end: Fraction | None = None


@dataclass(frozen=True)
class Measurement:
    """One row of a table of data: where its value comes from, and its `cells` as they were written."""

    experiment: str
    output: str
    time: Time
    cells: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class Study:
    """A `model` with its `experiments`. Read one with `ratreal.load`.

    The model's parameters are of three kinds: the `switches`, the `settings`, and the rest, which are the unknown
    `parameters` that all experiments share. One that only some experiment's formulas use is listed there too.
    A setting is a constant that experiments may change. It has its default here, in numbers and parameters.

    A state with no initial value has an unknown one of its own in each experiment, and free or finite inputs are chosen
    anew in each. The model's clock is the time in every formula. It begins at the start of the first period.

    `bounds` confine parameters, with None for an open end, and add to the model's `positive` and `real`. `nominal`
    has values for `simulate`, and never decides a verdict. `noise_parameters` are estimated but reach no output.
    `measurements`, under the headings `columns`, are the rows that `simulate` fills.
    """

    model: OdeModel
    experiments: tuple[Experiment, ...]
    settings: Formulas = field(default_factory=dict)
    switches: tuple[Switch, ...] = ()
    events: tuple[Event, ...] = ()
    bounds: Mapping[str, tuple[Fraction | None, Fraction | None]] = field(default_factory=dict)
    nominal: Mapping[str, Fraction] = field(default_factory=dict)
    noise_parameters: tuple[str, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    columns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    source: str | None = field(default=None, compare=False)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The unknown ones."""
        known = {*self.settings, *(switch.name for switch in self.switches)}
        return tuple(name for name in self.model.parameters if name not in known)

    @property
    def summary(self) -> str:
        states = len(self.model.states) - bool(self.model.clock)
        sizes = (states, "state"), (len(self.parameters), "parameter"), (len(self.experiments), "experiment")
        return ", ".join(counted(*size) for size in sizes)

    def __repr__(self) -> str:
        return f"<Study: {self.summary}>"
