from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import ratreal
from ratreal.analysis.reduce.approximate import checked_goal
from ratreal.cli.common import add_model, add_seed, add_time_limit, as_json, load_model, show
from ratreal.cli.run_options import add_run_files, add_schedules, check_run_files, read_schedules, write_run_files
from ratreal.cli.terminal import progress_line
from ratreal.errors import RatrealError, located
from ratreal.exact.scalars import parse_number
from ratreal.formats.load import Loaded
from ratreal.formats.signatures import NETWORK, REDUCED_MODEL
from ratreal.formats.writers.saving import SUFFIXES, check_suffix

HELP_EXAMPLES = (
    "reduce sir -o smaller.ode",
    "reduce duffing_pruned -o smaller.json",
    "reduce duffing --error 0.05 --plot errors.png -o small.npz",
)


def _share(text: str) -> float:
    try:
        return float(parse_number(text.strip().removesuffix("%")) / (100 if "%" in text else 1))
    except (RatrealError, OverflowError):
        raise ArgumentTypeError(f"{text!r:.40} is not a share, such as 0.05 or 5%") from None


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write the result: .json is always exact; .npz, .mat; a cell's .rnn, .pt; .ode",
    )
    add("--floats", action="store_true", help="write float64 arrays, rounding where needed")
    add("--any-form", action="store_true", help="let x' = σ(Ax + Bu), y = Cx, or a cell, leave its form")
    add_time_limit(parser, "with the best so far, if any (default: none, or 60 for an ODE model)")
    add_seed(parser)

    approximately = parser.add_argument_group("approximately")
    add = approximately.add_argument
    add("--error", metavar="E", type=_share, help="keep the outputs within this share of their standard deviation")
    add("--states", metavar="N", type=int, help="keep this many states, and say what error that makes")
    add("--whole-units", action="store_true", help="drop units and keep the architecture, so that a GRU stays a GRU")
    add_schedules(approximately)
    add_run_files(approximately, "the error against the size, and both outputs")


def run(arguments: Namespace) -> int:
    goal, output = {name: getattr(arguments, name) for name in ("error", "states", "whole_units")}, arguments.output
    run_files = arguments.worst, arguments.plot
    is_approximate = any(value is not None for value in (arguments.error, arguments.states, *run_files))
    if is_approximate := bool(is_approximate or arguments.whole_units or arguments.schedule):
        checked_goal(**goal)
    check_run_files(arguments)
    kind = {".rnn": None, ".ode": REDUCED_MODEL}.get(Path(output or "").suffix.lower(), NETWORK)
    loaded = load_model(arguments, output, kind=kind)
    if loaded.model.kind not in SUFFIXES and not is_approximate:
        return _realize(arguments, loaded)
    if output is not None and loaded.model.kind in SUFFIXES:
        with located(output):
            check_suffix(Path(output), loaded.model.kind)
    if output is None and arguments.floats:
        raise RatrealError("--floats says how to write a file. Name one with -o.")
    schedules = read_schedules(arguments, loaded, output, *run_files)
    model: Any = loaded.model
    with progress_line() as progress:
        result = ratreal.reduce(
            model,
            **goal,
            schedules=schedules,
            keep_form=not arguments.any_form,
            seed=arguments.seed,
            time_limit=arguments.time_limit,
            progress=progress,
        )
    # What an approximation leaves of an exact reduction may be rounded, since its error is far larger.
    floats = arguments.floats or (is_approximate and Path(output or "").suffix.lower() != ".rnn")
    is_rounded = output is not None and ratreal.save(result.network, output, floats=floats)
    lines = write_run_files(arguments, result.distance, result) if is_approximate else []
    if arguments.json:
        print(as_json(arguments, result.to_json() | {"file": output, "rounded": is_rounded}))
        return 0
    show(arguments, result, loaded)
    if output is not None:
        how = "rounded to float64, so its map is only close to the original's" if is_rounded else "with nothing rounded"
        lines.insert(0, f"Written to {output}." if is_approximate else f"Written to {output}, {how}.")
    if not is_approximate and not result.removals and model.states:
        lines.append("For a smaller model that is only close to it, add --error 0.05.")
    for line in lines:
        print(line)
    return 0


def _realize(arguments: Namespace, loaded: Loaded) -> int:
    from ratreal.analysis.identify.result import check_reduced_suffix

    if arguments.floats or arguments.any_form or arguments.every is not None:
        raise RatrealError("--floats, --any-form and --every are for networks and cells. Leave them out.")
    if (output := arguments.output) is not None:
        with located(output):
            check_reduced_suffix(Path(output))
    with progress_line() as progress:
        result = ratreal.reduce(loaded.model, seed=arguments.seed, time_limit=arguments.time_limit, progress=progress)
    if output is not None:
        result.save(output)
    if arguments.json:
        print(as_json(arguments, result.to_json() | {"file": output}))
        return 0
    show(arguments, result, loaded)
    if output is not None:
        print(f"Written to {output}.")
    return 0
