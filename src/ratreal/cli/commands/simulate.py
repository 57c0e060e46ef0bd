import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ratreal.analysis.simulate import simulate
from ratreal.analysis.simulate.request import TimeGrid, check_samples
from ratreal.analysis.simulate.result import Simulation, columns, summary, table
from ratreal.analysis.simulate.study import chosen_experiments
from ratreal.analysis.simulate.study_results import (
    SimulatedMeasurements,
    TimeCourses,
    courses_rows,
    courses_summary,
    courses_tables,
    measurements_summary,
    measurements_table,
)
from ratreal.cli.common import add_model, as_json, euler_lines, load_model, model_name, save
from ratreal.cli.terminal import complain, progress_line
from ratreal.errors import RatrealError, limits_only, located
from ratreal.exact.scalars import parse_number
from ratreal.formats.files import check_destination, file_size
from ratreal.formats.schedules import ScheduleColumns, ScheduleFile, read_schedule
from ratreal.formats.values import evenly_spaced, names_a_file, option_values, time_count
from ratreal.formats.writers.tables import csv_text, npz_bytes, rows_text
from ratreal.models.by_step import is_by_step
from ratreal.models.model import Model
from ratreal.models.study import Study
from ratreal.numeric.schedules import as_schedule, durations_of
from ratreal.numeric.schemes import RUNGE_KUTTA, SCHEMES, as_scheme
from ratreal.numeric.tiles import MAX_STEPS
from ratreal.plots import check_plot_name, figure_bytes
from ratreal.text import wrapped

HELP_EXAMPLES = (
    "simulate flipflop --time 4 --every 0.5",
    "simulate twins --time 2 --x0 -1,0.5,0 --states -o run.csv",
    "simulate receptor -o simulations.tsv",
)
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_OUTPUT_TYPES = (*_DELIMITERS, ".npz", ".json")
Result = Simulation | TimeCourses | SimulatedMeasurements


def _time(text: str) -> Fraction:
    try:
        value = parse_number(text)
    except RatrealError as error:
        raise ArgumentTypeError(str(error)) from None
    if not (value == 0 or 1e-100 < value < 1e100):
        raise ArgumentTypeError(f"{text:.40} is negative or out of range")
    return value


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add(
        "--time",
        metavar="T",
        type=_time,
        help="run from 0 to T, or for T steps (default: the schedule, or a study's measurements or end)",
    )
    add(
        "--every",
        metavar="DT",
        type=_time,
        help="report at 0, DT, ..., T (default: T/100, T/2000 for a plot alone, or each step)",
    )
    add("--experiment", metavar="NAME", help="of a study: only this one")
    rows = "a duration and u for each segment, or in discrete time u for each step, also as an array in .npy or .pt"
    add("--schedule", metavar="FILE", help=f"the inputs, as JSON or CSV: {rows}")
    add("--x0", metavar="STATE", help="start here: -1,0.5 or prey=1,hunter=2, or a .json or .npy file, one state a row")
    add("--parameters", metavar="VALUES", help="of an ODE model or a study: a=1,b=0.5, or a .json file")
    add("--states", action="store_true", help="give the states as well as the outputs")
    add("-o", "--output", metavar="FILE", help=f"write the result: {', '.join(_OUTPUT_TYPES)}")
    add("--plot", metavar="FILE", help="draw the result: .png, .svg, .pdf")

    add = parser.add_argument_group("the integrator").add_argument
    add("--tolerance", metavar="E", type=float, help="for the states over the whole run (default: aim at 1e-8)")
    add("--step", metavar="H", type=float, help="take steps of at most H, with no error control")
    schemes = f"{', '.join(SCHEMES)}, triple_jump_ORDER, extrapolated_ORDER, or weights as in 0.5,0.5"
    add(
        "--scheme",
        metavar="NAME",
        help=f"{RUNGE_KUTTA.name}; for a network {schemes}; for an ODE model DOP853, LSODA, Radau or BDF",
    )
    add("--threads", metavar="N", type=int, help="for a batch (default: one a core)")


def run(arguments: Namespace) -> int:
    _spacing(arguments, arguments.time, is_discrete=False)  # its limit, before a long file is read
    _check_integrator(arguments)
    model = load_model(arguments, arguments.output, arguments.plot, observes="optional").model
    schedule = None
    if arguments.time is None and arguments.schedule is not None and not isinstance(model, Study):
        schedule = _schedule(arguments.schedule, model, 0)
        arguments.time = _last_time(schedule, model)
    if arguments.time is None:
        arguments.time = _stated_end(arguments, model)
    end = arguments.time
    every, count = _spacing(arguments, end, is_discrete=model.is_discrete)
    check_samples(count * model.state_count)
    _check_files(arguments)
    _check_options(arguments, model)
    if schedule is None and arguments.schedule is not None:
        schedule = _schedule(arguments.schedule, model, float(end or 0))
    with progress_line() as progress:
        result = simulate(
            model,
            times=None if end is None else TimeGrid(evenly_spaced(end, every)),
            schedule=schedule.segments if schedule else None,
            x0=_values("--x0", arguments.x0, count),
            parameters=_values("--parameters", arguments.parameters, count),
            **{name: getattr(arguments, name) for name in ("experiment", "tolerance", "scheme", "step", "threads")},
            progress=progress,
        )
    _deliver(result, schedule.columns if schedule else None, arguments)
    return 0


def _last_time(schedule: ScheduleFile, model: Model) -> Fraction:
    """Its end, or in discrete time its last step, which gives an output for each input, as a forward pass does."""
    if model.is_discrete and is_by_step(schedule.segments, len(model.input_names)):
        return Fraction(len(schedule.segments) - 1)
    durations = durations_of(schedule.segments)
    if not 1e-100 < (length := math.fsum(durations)) < 1e100:
        raise RatrealError(f"the schedule lasts {length:g}. Give --time.")
    return Fraction(f"{length:.15g}") - model.is_discrete


def _stated_end(arguments: Namespace, model: Model) -> Fraction | None:
    """The last end of a study's chosen experiments, if each has one and time courses are wanted."""
    if not isinstance(model, Study) or (model.measurements and arguments.every is None and not arguments.states):
        return None
    chosen = chosen_experiments(model, arguments.experiment)
    ends = [experiment.end for experiment in chosen if experiment.end is not None]
    return max(ends) if len(ends) == len(chosen) and 0 <= max(ends) < 1e100 else None


def _spacing(arguments: Namespace, end: Fraction | None, *, is_discrete: bool) -> tuple[Fraction, int]:
    """The interval between the output times, and their number."""
    intervals = 2000 if arguments.plot and not (arguments.output or arguments.json) else 100
    usual = Fraction(1) if is_discrete or not end else end / intervals
    every = usual if arguments.every is None else arguments.every
    for flag, value in (("--time", end or 0), ("--every", every)):
        if is_discrete and value % 1:
            raise RatrealError(f"{flag}: in discrete time it counts steps. Give a whole number.")
    with located("--every"):
        return every, 1 if end is None else time_count(end, every)


def _check_integrator(arguments: Namespace) -> None:
    """Its limits, before a long file is read. Which schemes exist depends on the model."""
    with limits_only():
        as_scheme(arguments.scheme)
    if (step := arguments.step) is not None and step > 0 and float(arguments.time or 0) > MAX_STEPS * step:
        raise RatrealError(f"--step: that is past the limit of {MAX_STEPS:,} steps. Lengthen it, or shorten --time.")


def _check_options(arguments: Namespace, model: Model) -> None:
    study = model if isinstance(model, Study) else None
    if arguments.time is None:
        if not (study and study.measurements):
            raise RatrealError("--time is missing. Add it, as in --time 10.")
        if arguments.every is not None or arguments.states:
            raise RatrealError(f"{'--states' if arguments.states else '--every'} is for time courses. Add --time.")
    has_several = study and len(study.experiments) > 1 and arguments.experiment is None
    if Path(arguments.output or "").suffix.lower() == ".npz" and (arguments.time is None or has_several):
        raise RatrealError(
            f"{arguments.output}: this type holds the time course of one experiment. "
            "Give --time and --experiment, or end the name in .tsv, .csv or .json."
        )


def _check_files(arguments: Namespace) -> None:
    if arguments.output is not None and Path(arguments.output).suffix.lower() not in _OUTPUT_TYPES:
        raise RatrealError(f"{arguments.output}: this type is unknown. End the name in {', '.join(_OUTPUT_TYPES)}.")
    if arguments.plot is not None:
        check_plot_name(arguments.plot)
    names = [arguments.schedule, *filter(names_a_file, (arguments.x0 or "", arguments.parameters or ""))]
    sources = [Path(name) for name in names if name is not None]
    for source in sources:
        with located(source):
            file_size(source)
    for output in filter(None, (arguments.output, arguments.plot)):
        with located(output):
            check_destination(Path(output), sources)


def _schedule(name: str, model: Model, end: float) -> ScheduleFile:
    schedule = read_schedule(Path(name), model.input_names, is_discrete=model.is_discrete)
    with located(name):
        as_schedule(schedule.segments, len(model.input_names), end, is_discrete=model.is_discrete)
    return schedule


def _values(flag: str, text: str | None, times: int) -> Any:
    return option_values(flag, text, lambda entries: check_samples(entries * times))


def _deliver(result: Result, sources: ScheduleColumns | None, arguments: Namespace) -> None:
    files, states = {}, {} if isinstance(result, SimulatedMeasurements) else {"states": arguments.states}
    is_json = arguments.output is not None and Path(arguments.output).suffix.lower() == ".json"
    answer = ""
    if arguments.json or is_json:
        answer = as_json(
            arguments, result.to_json(**states) | ({"schedule_columns": sources._asdict()} if sources else {})
        )
    if arguments.output is not None:
        files[arguments.output] = f"{answer}\n" if is_json else _content(result, arguments)
    if arguments.plot is not None:
        files[arguments.plot] = figure_bytes(result.plot(**states), arguments.plot)
    for name, content in files.items():
        save(name, content)
    if arguments.json:
        print(answer)
        for note in result.notes:
            complain(note)
    else:
        head, lines = _text(result, arguments.states)
        details = [f"Written to {name}." for name in files] or lines
        print(model_name(arguments), *euler_lines(arguments), head, *wrapped(str(sources or "")), *details, sep="\n")


def _text(result: Result, states: bool) -> tuple[str, list[str]]:
    if isinstance(result, SimulatedMeasurements):
        return measurements_summary(result), ["", *measurements_table(result)]
    if isinstance(result, TimeCourses):
        return courses_summary(result), courses_tables(result, states)
    return summary(result), ["", *table(result, states)]


def _content(result: Result, arguments: Namespace) -> str | bytes:
    delimiter = _DELIMITERS.get(Path(arguments.output).suffix.lower(), "")
    if isinstance(result, SimulatedMeasurements):
        return rows_text(result.columns, result.rows, delimiter)
    if isinstance(result, TimeCourses):
        return rows_text(*courses_rows(result, arguments.states), delimiter)
    if delimiter:
        return csv_text(result.times, *columns(result, arguments.states), result.states.ndim == 3, delimiter)
    names = ("times", "states", "outputs", "inputs", "state_names", "output_names", "error_estimate")
    return npz_bytes({name: getattr(result, name) for name in names})
