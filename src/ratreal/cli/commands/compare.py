from argparse import ArgumentParser, Namespace

import ratreal
from ratreal.cli.common import add_model, add_seed, add_time_limit, load_model, model_name, read_model, show, warn
from ratreal.cli.terminal import progress_line
from ratreal.errors import RatrealError
from ratreal.models.kinds import require_network

HELP_EXAMPLES = ("compare duffing duffing_pruned",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, networks_only=True)
    parser.add_argument("other", metavar="OTHER", help="the network to compare it with")
    parser.add_argument("--other-equation", metavar="TEXT", help="the equation of OTHER, if it needs one")
    add_time_limit(parser, "undecided")
    add_seed(parser)


def run(arguments: Namespace) -> int:
    if arguments.model == arguments.other == "-":
        raise RatrealError("standard input holds only one of the two models. Name a file for the other.")
    loaded = load_model(arguments), read_model(arguments.other, arguments.other_equation, None, arguments.input_name)
    names = model_name(arguments), arguments.input_name if arguments.other == "-" else arguments.other
    warn(names[1], loaded[1])
    arguments.warnings = [
        f"{name}: {warning}" for name, each in zip(names, loaded, strict=True) for warning in each.model.warnings
    ]
    first, second = (require_network(each.model, "compare") for each in loaded)
    with progress_line() as progress:
        result = ratreal.compare(first, second, seed=arguments.seed, time_limit=arguments.time_limit, progress=progress)
    show(arguments, result)
    return 0
