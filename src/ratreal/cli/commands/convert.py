from argparse import ArgumentParser, Namespace

from ratreal.cli.common import add_model, as_json, load_model
from ratreal.errors import RatrealError
from ratreal.formats.writers.saving import ode_text, save
from ratreal.models.network import Network

HELP_EXAMPLES = ("convert receptor", "convert receptor -o study.ode")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write .ode text; of a network, .json, .npz or .mat")


def run(arguments: Namespace) -> int:
    model, output, text = load_model(arguments, arguments.output).model, arguments.output, None
    if output is not None:
        save(model, output)
    elif isinstance(model, Network):
        raise RatrealError(
            "a network is written as arrays. Name a .json file with -o, or try 'ratreal embed --to ode'."
        )
    else:
        text = ode_text(model)
    if arguments.json:
        print(as_json(arguments, {"format": 1, "summary": model.summary, "file": output, "text": text}))
    else:
        print(text or f"Written to {output}: {model.summary}.\n", end="")
    return 0
