from argparse import ArgumentParser, Namespace
from pathlib import Path

import ratreal
from ratreal.cli.common import add_model, add_seed, as_json, load_model, show
from ratreal.cli.terminal import progress_line
from ratreal.errors import RatrealError, located
from ratreal.formats.signatures import NETWORK
from ratreal.formats.writers.saving import check_suffix
from ratreal.models.kinds import require_network

HELP_EXAMPLES = ("reduce duffing_pruned -o smaller.json",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, networks_only=True)
    parser.add_argument("-o", "--output", metavar="FILE", help="write the result: .json is always exact; .npz, .mat")
    parser.add_argument("--floats", action="store_true", help="write float64 arrays, rounding where needed")
    parser.add_argument("--any-form", action="store_true", help="let x' = σ(Ax + Bu), y = Cx leave that form")
    add_seed(parser)


def run(arguments: Namespace) -> int:
    loaded, output = load_model(arguments, arguments.output, kind=NETWORK), arguments.output
    if output is not None:
        with located(output):
            check_suffix(Path(output))
    elif arguments.floats:
        raise RatrealError("--floats says how to write a file. Name one with -o.")
    with progress_line() as progress:
        network = require_network(loaded.model, "reduce")
        result = ratreal.reduce(network, keep_form=not arguments.any_form, seed=arguments.seed, progress=progress)
    is_rounded = output is not None and ratreal.save(result.network, output, floats=arguments.floats)
    if arguments.json:
        print(as_json(arguments, result.to_json() | {"file": output, "rounded": is_rounded}))
        return 0
    show(arguments, result, loaded)
    if output is not None:
        how = "rounded to float64, so its map is only close to the original's" if is_rounded else "with nothing rounded"
        print(f"Written to {output}, {how}.")
    return 0
