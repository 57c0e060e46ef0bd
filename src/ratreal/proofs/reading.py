"""Reading the fields of a certificate, each checked for its type."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ratreal.errors import RatrealError
from ratreal.limits import MAX_DIGITS

FORMAT = 1
KIND = "ratreal check certificate"
_FRACTION = re.compile(rf"-?[0-9]{{1,{MAX_DIGITS}}}(/[1-9][0-9]{{0,{MAX_DIGITS}}})?")


class Rejected(Exception):
    """A piece of evidence does not prove what it is offered for."""


def check_header(data: Any) -> None:
    """Raises `RatrealError` for what is no certificate at all. The readers below raise `Rejected`."""
    if not isinstance(data, Mapping) or data.get("kind") != KIND:
        raise RatrealError("this is not a certificate. Write one with: ratreal check MODEL --certificate FILE")
    if type(data.get("format")) is not int or data["format"] != FORMAT:
        raise RatrealError(f"the certificate's format is not {FORMAT}, the one known here. Upgrade ratreal.")


def record(data: Any, what: str, *names: str) -> None:
    if not isinstance(data, Mapping) or set(data) != set(names):
        raise Rejected(f"{what} must have exactly the fields {', '.join(names)}")


def items(data: Any, what: str, length: int | None = None) -> list[Any]:
    if not isinstance(data, list) or length not in (None, len(data)):
        raise malformed(what)
    return data


def integers(data: Any, what: str) -> tuple[int, ...]:
    if not all(type(value) is int and abs(value) < 2**62 for value in items(data, what)):
        raise malformed(what)
    return tuple(data)


def fraction(data: Any, what: str) -> Fraction:
    if not isinstance(data, str) or not _FRACTION.fullmatch(data):
        raise malformed(what)
    return Fraction(data)


def malformed(what: str) -> Rejected:
    return Rejected(f"{what} is malformed")
