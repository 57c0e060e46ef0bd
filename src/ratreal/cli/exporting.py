"""--to and -o, as `embed` and `algebra` share them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from ratreal.cli.common import as_json
from ratreal.errors import RatrealError
from ratreal.formats.writers.exports import EXTENSIONS


def add_export(parser: ArgumentParser, targets: Collection[str]) -> None:
    formats = f"{', '.join(targets)} (default: by the file's extension)"
    parser.add_argument("--to", metavar="FORMAT", type=str.lower, choices=list(targets), help=formats)
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file instead of standard output")


def chosen_target(arguments: Namespace, targets: Collection[str]) -> str | None:
    target: str | None = arguments.to
    if target is not None or arguments.output is None:
        return target
    target = EXTENSIONS.get(PurePath(arguments.output).suffix.lower(), "json" if arguments.json else None)
    if target not in targets:
        raise RatrealError(f"{arguments.output}: the name does not show the format. Add --to {'|'.join(targets)}.")
    return target


def print_json(arguments: Namespace, answer: dict[str, Any], text: str | None) -> None:
    """An export that goes to no file travels inside the answer."""
    is_carried = arguments.output is None and arguments.to not in (None, "json")
    print(as_json(arguments, answer | {"export": text} if is_carried else answer))
