from argparse import ArgumentParser, Namespace

import ratreal
from ratreal.cli.common import add_model, add_seed, add_time_limit, load_model, show
from ratreal.cli.terminal import progress_line

HELP_EXAMPLES = ("criteria twins",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_time_limit(parser, "leaving the rest undecided")
    add_seed(parser)


def run(arguments: Namespace) -> int:
    loaded = load_model(arguments)
    with progress_line() as progress:
        found = ratreal.criteria(loaded.model, seed=arguments.seed, time_limit=arguments.time_limit, progress=progress)
    show(arguments, found, loaded)
    return 0
