"""An ODE model with the experiments that were done on it.

Every formula is an ordinary expression. What jumps is a `Switch`: a symbol with an integer value that stays the same
from one border to the next. Putting the switches' values in folds the other branches away, so `if(c, a, b)` is
c·a + (1 - c)·b, "and" is a product, and each stretch of an experiment is an analytic system.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Any

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, symbols_in
from ratreal.models.experiments import Event as Event
from ratreal.models.experiments import Experiment as Experiment
from ratreal.models.experiments import Formulas as Formulas
from ratreal.models.experiments import Measurement as Measurement
from ratreal.models.experiments import Period as Period
from ratreal.models.experiments import Switch as Switch
from ratreal.models.experiments import Time as Time
from ratreal.models.experiments import check_measurement
from ratreal.models.model import Model
from ratreal.models.ode import OdeModel
from ratreal.storable import storable
from ratreal.text import counted


@storable
@dataclass(frozen=True, kw_only=True, repr=False)
class Study(Model):
    """A `model` with its `experiments`. Read one with `ratreal.load`, or make one with `from_sympy`.

    The model's parameters are of three kinds: the `switches`, the `settings`, and the rest, which are the unknown
    `parameters` that all experiments share. One that only some experiment's formulas use is listed there too.
    A setting is a constant that experiments may change. It has its default here, in numbers and parameters.

    A state with no initial value has an unknown one of its own in each experiment, and free or finite inputs are chosen
    anew in each. The model's clock is the time in every formula. It begins at the start of the first period.

    `bounds` confine parameters, with None for an open end, and add to the model's `positive` and `real`. `nominal`
    has values for `simulate`, and never decides a verdict. `noise_parameters` are estimated but reach no output.
    `measurements`, under the headings `columns`, are the rows that `simulate` fills.
    """

    kind, noun = "study", "a study"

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
    warnings: tuple[str, ...] = field(default=(), compare=False)
    source: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _check_names(self)
        _check_formulas(self)
        _check_times(self)
        _check_values(self)

    @staticmethod
    def from_sympy(
        rates: Mapping[Any, Any],
        outputs: Mapping[Any, Any] | Sequence[Any] | None = None,
        *,
        experiments: Mapping[str, Mapping[str, Any]] | None = None,
        definitions: Mapping[Any, Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
        at_rest: Sequence[Any] = (),
        equilibrate: Mapping[Any, Any] | None = None,
        at: Mapping[Any, Mapping[Any, Any]] | None = None,
        events: Sequence[Mapping[str, Any]] = (),
        steady_outputs: Mapping[Any, Any] | Sequence[Any] | None = None,
        start: Any = None,
        end: Any = None,
        inputs: Sequence[Any] = (),
        input_values: Sequence[Any] | None = None,
        parameters: Sequence[Any] | None = None,
        per_experiment: Sequence[Any] = (),
        noise_parameters: Sequence[Any] = (),
        positive: Sequence[Any] = (),
        real: Sequence[Any] = (),
        bounds: Mapping[Any, tuple[Any, Any]] | None = None,
        nominal: Mapping[Any, Any] | None = None,
        measurements: Sequence[Sequence[Any]] = (),
        columns: Sequence[str] = (),
    ) -> Study:
        """As `OdeModel.from_sympy`, with the statements of a study's `.ode` text as arguments.

        Formulas may hold `Piecewise`, comparisons, `&`, `|`, `~`, `Min`, `Max`, `Abs`, `sign`, `floor`, `ceiling` and
        `Heaviside`. `definitions` gives symbols their formulas, or their defaults. `at` maps a time, or a tuple of
        times, to the new values of states and constants. An event has the keys `when` and `set`, and may have `name`,
        `priority` and `options`. A row of `measurements` is an experiment, an output, a time, and a cell for each of
        the `columns`.

        Each of the `experiments` is a dictionary. Its `set` gives symbols their values or formulas, and its further
        keys are the arguments `rates`, `outputs` and those from `initial` to `end`, which here hold for all.

        >>> from sympy import symbols
        >>> c, k, V, dose = symbols("c k V dose", positive=True)
        >>> arms = {"once": {"set": {dose: 10}}, "twice": {"set": {dose: 5}, "at": {12: {c: c + dose}}}}
        >>> Study.from_sympy({c: -k * c}, [c / V], initial={c: dose}, experiments=arms)
        <Study: 1 state, 2 parameters, 2 experiments>
        """
        given = dict(locals())
        from ratreal.models.plans.arguments import fields_from_sympy  # which a study from a file need not load

        return Study(**fields_from_sympy(given))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The unknown ones."""
        known = {*self.settings, *(switch.name for switch in self.switches)}
        return tuple(name for name in self.model.parameters if name not in known)

    @property
    def state_count(self) -> int:
        return self.model.state_count

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.model.inputs

    @property
    def summary(self) -> str:
        sizes = (self.state_count, "state"), (len(self.parameters), "parameter"), (len(self.experiments), "experiment")
        return ", ".join(counted(*size) for size in sizes)


def _check_names(study: Study) -> None:
    if not isinstance(study.model, OdeModel) or not all(isinstance(each, Experiment) for each in study.experiments):
        raise RatrealError("a study is not made from these parts. Use Study.from_sympy(...) or ratreal.load(path).")
    if not study.experiments:
        raise RatrealError("a study needs an experiment. Add one.")
    known = [*study.settings, *(switch.name for switch in study.switches)]
    experiments = [experiment.name for experiment in study.experiments]
    for noun, names in (("settings or switches", known), ("experiments", experiments)):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise RatrealError(f"two {noun} are called {twice[0]}. Rename one.")
    outputs = {name for each in study.experiments for name in (*each.outputs, *each.steady_outputs)}
    for name in (*experiments, *outputs, *(event.name for event in study.events), *study.noise_parameters):
        if not name or not name.isprintable() or '"' in name:
            raise RatrealError(f"{name!r:.40} cannot be a name. Use printable characters other than quotes.")
    _require_among(known, set(study.model.parameters), "is a setting or a switch, so the model must list it")
    states = set(study.model.states) - {study.model.clock}
    periods = [period for experiment in study.experiments for period in experiment.all_periods]
    for jumps in [each.assignments for each in study.events] + [each.assignments for each in periods]:
        _require_among(jumps, states, "is given a new value, and is not a state")
    for period in periods:
        _require_among(period.settings, study.settings, "is set by an experiment, and is not a setting")


def _require_among(names: Iterable[str], allowed: Collection[str | None], fault: str) -> None:
    for name in names:
        if name not in allowed:
            raise RatrealError(f"{name} {fault}. Correct the name.")


def _check_formulas(study: Study) -> None:
    model = study.model
    names = {*model.states, *model.parameters, *model.inputs}
    _require_among(symbols_in(_changing_formulas(study)), names, "is in a formula, and is not in the model")
    constants, later = set(study.parameters), {switch.name for switch in study.switches}
    for switch in study.switches:
        used = set(symbols_in([switch.argument]))
        if early := used & later:
            raise RatrealError(f"the switch {switch.name} uses {min(early)}, which is not before it. Reorder them.")
        later.remove(switch.name)
        if used <= constants:
            constants.add(switch.name)
    fixed = list(study.settings.values())
    for period in (period for experiment in study.experiments for period in experiment.all_periods):
        fixed += [period.start, *period.settings.values()]
    if others := set(symbols_in(fixed)) - constants:
        raise RatrealError(f"a setting or the time of a period uses {min(others)}. Use numbers and parameters only.")


def _changing_formulas(study: Study) -> Iterator[Expression]:
    yield from (*study.model.roots, *(switch.argument for switch in study.switches))
    for event in study.events:
        yield from filter(None, (event.trigger, event.priority, *event.assignments.values()))
    for experiment in study.experiments:
        yield from (*experiment.outputs.values(), *experiment.steady_outputs.values())
        yield from (value for period in experiment.all_periods for value in period.assignments.values())


def _check_times(study: Study) -> None:
    for experiment in study.experiments:
        name, starts = experiment.name, [period.start.rational for period in experiment.periods]
        if not starts:
            raise RatrealError(f"experiment {name} has no period. Give it one.")
        if any(first >= second for first, second in pairwise(start for start in starts if start is not None)):
            raise RatrealError(f"the periods of experiment {name} are not in the order of their starts. Sort them.")
        if experiment.end is not None and starts[0] is not None and experiment.end < starts[0]:
            raise RatrealError(f"experiment {name} ends before it starts. Correct one of the two times.")
    experiments = {experiment.name: experiment for experiment in study.experiments}
    for row in study.measurements:
        if row.experiment not in experiments:
            raise RatrealError(f"a measurement names the experiment {row.experiment}, and there is none. Correct it.")
        check_measurement(row, experiments[row.experiment], len(study.columns))


def _check_values(study: Study) -> None:
    model, unknowns = study.model, set(study.parameters)
    valued = {*unknowns, *model.states, *model.inputs, *study.noise_parameters}
    _require_among((*study.bounds, *study.nominal), valued, "has bounds or a nominal value, and is not an unknown")
    for name, (low, high) in study.bounds.items():
        if low is not None and high is not None and low >= high:
            raise RatrealError(f"the bounds of {name} leave no interval. Widen them, or give it a known value.")
