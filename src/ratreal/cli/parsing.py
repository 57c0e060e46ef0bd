"""argparse, taking values as people type them and raising `RatrealError`."""

import argparse
import re
from typing import Any, NoReturn

from ratreal.errors import RatrealError
from ratreal.exact.scalars import MINUS_SIGNS, PLAIN_MINUS


class _Layout(argparse.RawDescriptionHelpFormatter):
    def add_usage(self, usage: str | None, actions: Any, groups: Any, prefix: str | None = None) -> None:
        """Only what is required. The options are listed below anyway."""
        required = [action for action in actions if action.required or not action.option_strings]
        if usage is None:
            required.sort(key=lambda action: bool(action.option_strings))
            usage = " ".join(["%(prog)s", *map(_usage_of, required), "[options]"])
        super().add_usage(usage, actions, groups, prefix)


def _usage_of(action: argparse.Action) -> str:
    return (
        f"[{action.metavar} ...]"
        if action.nargs == "*"
        else " ".join([*action.option_strings[:1], f"{action.metavar}"])
    )


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(prog, description=description, formatter_class=_Layout, allow_abbrev=False, **options)
        self.register("type", float, _decimal)
        # Before Python 3.14, argparse takes the -1,0.5 in "--x0 -1,0.5" for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        message = message.rstrip(".")
        if message.startswith("unrecognized") and re.search(f" [{MINUS_SIGNS}]-?[a-z]|[“”]", message):
            message += ". Retype typographic dashes and quotes as plain ones"
        raise RatrealError(f"{message}. See '{self.prog} --help'.")


def _decimal(text: str) -> float:
    try:
        return float(text.translate(PLAIN_MINUS))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r:.40} is not a number. Write one with a point, as in 0.5") from None


def items_of(text: str) -> list[str]:
    """The items between commas, semicolons or spaces. Empty text is one empty item, for the caller to refuse."""
    return re.findall(r"[^\s,;]+", text) or [""]
