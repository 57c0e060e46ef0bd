from argparse import ArgumentParser, Namespace

import ratreal
from ratreal.cli.common import add_certificate, add_model, add_seed, load_model, show_certified
from ratreal.cli.terminal import progress_line
from ratreal.models.kinds import require_network

HELP_EXAMPLES = ("sensors twins",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, networks_only=True)
    add_certificate(parser)
    add_seed(parser)


def run(arguments: Namespace) -> int:
    loaded = load_model(arguments, arguments.certificate)
    with progress_line() as progress:
        result = ratreal.sensors(require_network(loaded.model, "sensors"), seed=arguments.seed, progress=progress)
    show_certified(arguments, result, loaded, result.report.certificate)
    return 0
