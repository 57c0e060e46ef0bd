from argparse import ArgumentParser, Namespace
from pathlib import Path

import ratreal
from ratreal.cli.common import FAILED, add_model, load_model, show
from ratreal.errors import located
from ratreal.formats.json_text import read_json, whole_or_decimal

HELP_EXAMPLES = ("check twins --certificate proof.json", "verify twins proof.json")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("certificate", metavar="CERTIFICATE", help="a file that --certificate wrote")


def run(arguments: Namespace) -> int:
    model = load_model(arguments).model
    with located(arguments.certificate):
        result = ratreal.verify(model, read_json(Path(arguments.certificate), whole_or_decimal))
    show(arguments, result)
    return 0 if result.valid else FAILED
