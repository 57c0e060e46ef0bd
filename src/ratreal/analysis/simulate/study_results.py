"""What `simulate` returns for a study, beside a `Simulation`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ratreal.analysis.simulate.result import Simulation, columns, method_line, table
from ratreal.exact.rings import Array
from ratreal.models.study import Measurement
from ratreal.storable import storable
from ratreal.text import counted, filled, listed

_ROWS, _WIDEST, _EXPERIMENTS = 30, 32, 6
Cell = str | float


@storable
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SimulatedMeasurements:
    """`values` has a number for each of the study's `measurements`, whose cells stand under `headings`.

    `error_estimate` is the worst of any state or output in any experiment, relative to that one's own size.
    """

    measurements: tuple[Measurement, ...]
    values: Array
    scheme: str
    steps: int
    tolerance: float
    error_estimate: float
    notes: tuple[str, ...]
    headings: tuple[str, ...]

    def __post_init__(self) -> None:
        self.values.setflags(write=False)

    @property
    def _place(self) -> int:
        """Of the simulated value among the cells."""
        return self.headings.index("measurement") if "measurement" in self.headings else len(self.headings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The headings of the measurement table, with `simulation` in place of `measurement`."""
        if not self.headings:
            return "experiment", "output", "time", "simulation"
        return *self.headings[: self._place], "simulation", *self.headings[self._place + 1 :]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        """Under `columns`: each cell as it was written, and the simulated value as a float."""
        pairs, place = zip(self.measurements, self.values.tolist(), strict=True), self._place
        if not self.headings:
            return [(row.experiment, row.output, repr(float(row.time)), value) for row, value in pairs]
        return [(*row.cells[:place], value, *row.cells[place + 1 :]) for row, value in pairs]

    def to_json(self) -> dict[str, Any]:
        """What `ratreal simulate --json` prints."""
        return {
            "format": 1,
            "columns": list(self.columns),
            "rows": [list(row) for row in self.rows],
            **{name: getattr(self, name) for name in ("scheme", "steps", "tolerance", "error_estimate")},
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        """A matplotlib figure with a panel for each output: the simulated values, and the measured ones as dots."""
        from ratreal.plots.measurements import Reading, draw_measurements

        readings = [
            Reading(row.output, row.experiment, float(row.time), value, _number(row.cells[self._place :][:1]))
            for row, value in zip(self.measurements, self.values.tolist(), strict=True)
        ]
        return draw_measurements(readings)

    def __repr__(self) -> str:
        return "\n".join([measurements_summary(self), "", *measurements_table(self)])


def _number(cells: tuple[str, ...]) -> float:
    try:
        return float(cells[0])
    except (IndexError, ValueError):
        return float("nan")


def measurements_summary(run: SimulatedMeasurements) -> str:
    experiments = counted(len({row.experiment for row in run.measurements}), "experiment")
    method = method_line(run.scheme, run.steps, run.tolerance, run.error_estimate)
    return filled(f"{counted(len(run.values), 'measurement')} in {experiments}.", method, *run.notes)


def measurements_table(run: SimulatedMeasurements) -> list[str]:
    shown = list(zip(run.measurements, run.values.tolist(), strict=True))[:_ROWS]
    cells = [("experiment", "output", "time", "simulation")]
    cells += [(row.experiment, row.output, f"{float(row.time):.6g}", f"{value:.6g}") for row, value in shown]
    first, second = (min(_WIDEST, max(len(row[place]) for row in cells)) for place in (0, 1))
    lines = [f"{a:{first}}  {b:{second}} {time:>10} {value:>13}" for a, b, time, value in cells]
    return lines + ["(This is an excerpt: -o FILE or --json gives it all.)"] * (len(run.values) > _ROWS)


@storable
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TimeCourses(Mapping[str, Simulation]):
    """The `Simulation` of each experiment, by its name."""

    simulations: dict[str, Simulation]

    def __getitem__(self, name: str) -> Simulation:
        return self.simulations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.simulations)

    def __len__(self) -> int:
        return len(self.simulations)

    @property
    def error_estimate(self) -> float:
        return max(run.error_estimate for run in self.values())

    @property
    def notes(self) -> tuple[str, ...]:
        """Each once, after the experiments that have it unless all do."""
        owners: dict[str, list[str]] = {}
        for name, run in self.items():
            for note in run.notes:
                owners.setdefault(note, []).append(name)
        return tuple(
            note if len(names) == len(self) else f"{listed(names, 3, 'and')}: {note}" for note, names in owners.items()
        )

    def to_json(self, *, states: bool = False) -> dict[str, Any]:
        """What `ratreal simulate --json` prints."""
        return {"format": 1, "experiments": {name: run.to_json(states=states) for name, run in self.items()}}

    def plot(self, *, states: bool = False) -> Any:
        """A matplotlib figure with a panel for each output, and for each state if asked, and a line an experiment."""
        from ratreal.plots.measurements import Curve, draw_time_courses

        curves = []
        for experiment, run in self.items():
            names, values = columns(run, states)
            curves += [Curve(name, experiment, run.times, values[:, :, c].T) for c, name in enumerate(names)]
        return draw_time_courses(curves)

    def __repr__(self) -> str:
        return "\n".join([courses_summary(self), *courses_tables(self, states=False)])


def courses_summary(courses: TimeCourses) -> str:
    runs = list(courses.values())
    times = f"{counted(max(len(run.times) for run in runs), 'time')} up to t = {runs[0].times[-1]:g}"
    method = method_line(runs[-1].scheme, sum(run.steps for run in runs), runs[0].tolerance, courses.error_estimate)
    return filled(f"{counted(len(runs), 'experiment')}, {times}.", method, *courses.notes)


def courses_tables(courses: TimeCourses, states: bool) -> list[str]:
    lines = []
    for name, run in list(courses.items())[:_EXPERIMENTS]:
        lines += ["", f"Experiment {name}", *table(run, states)]
    if len(courses) > _EXPERIMENTS:
        lines += [
            "",
            f"(There are {len(courses) - _EXPERIMENTS} more: --experiment NAME shows one, and -o FILE has all.)",
        ]
    return lines


def courses_rows(courses: TimeCourses, states: bool) -> tuple[list[str], Iterator[list[Cell]]]:
    """The header and rows of one table. An output that an experiment lacks is empty there."""
    named = {name: columns(run, states) for name, run in courses.items()}
    # A state may have the name of an output, so a name counts with the number of its earlier uses.
    keys = {name: [(each, names[:c].count(each)) for c, each in enumerate(names)] for name, (names, _) in named.items()}
    outputs = [key for name, own in keys.items() for key in own[: len(courses[name].output_names)]]
    header = list(dict.fromkeys([*outputs, *(key for own in keys.values() for key in own)]))
    is_batch = any(run.states.ndim == 3 for run in courses.values())

    def rows() -> Iterator[list[Cell]]:
        for name, (_, values) in named.items():
            for number, trajectory in enumerate(values):
                for time, row in zip(courses[name].times.tolist(), trajectory.tolist(), strict=True):
                    cells = dict(zip(keys[name], row, strict=True))
                    yield [name, *[number] * is_batch, time, *(cells.get(key, "") for key in header)]

    return ["experiment", *["trajectory"] * is_batch, "time", *(name for name, _ in header)], rows()
