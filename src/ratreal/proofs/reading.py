"""The fields of a certificate: written as JSON data, and read back with each checked for its type.

A format is a table from field names to codecs, in the order in which they are written. To extend one, give the
dataclass a field with a default, and its table the entry `name=omitted_if(default, codec)`.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ratreal.errors import RatrealError
from ratreal.limits import MAX_DIGITS

FORMAT = 1
KIND, IDENTIFY_KIND = "ratreal check certificate", "ratreal identify certificate"
_HEADER = ("kind", "format", "model", "claims")
_FRACTION = re.compile(rf"-?[0-9]{{1,{MAX_DIGITS}}}(/[1-9][0-9]{{0,{MAX_DIGITS}}})?")


class Rejected(Exception):
    """A piece of evidence does not prove what it is offered for."""


@dataclass(frozen=True)
class Codec:
    """`read(data, what)` gives a value, or raises `Rejected` with `what` as its name. `write(value)` gives the data."""

    read: Callable[[Any, str], Any]
    write: Callable[[Any], Any] = lambda value: value
    is_optional: bool = False
    omitted: Any = None


Fields = Mapping[str, Codec]


def check_header(data: Any) -> None:
    """Raises `RatrealError` for what is no certificate at all. The readers below raise `Rejected`."""
    if not isinstance(data, Mapping) or data.get("kind") not in (KIND, IDENTIFY_KIND):
        raise RatrealError("this is not a certificate. Write one with: ratreal check MODEL --certificate FILE")
    if type(data.get("format")) is not int or data["format"] != FORMAT:
        raise RatrealError(f"the certificate's format is not {FORMAT}, the one known here. Upgrade ratreal.")


def write_certificate(model: str, claims: Mapping[str, Any], evidence: Any, fields: Fields) -> dict[str, Any]:
    """`model` is the fingerprint, and `evidence` has an attribute for each of the `fields`."""
    return dict(zip(_HEADER, (KIND, FORMAT, model, claims), strict=True)) | write_fields(vars(evidence), fields)


def read_evidence(certificate: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    return read_fields(certificate, "the certificate", fields, _HEADER)


def write_fields(values: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    kept = (name for name, codec in fields.items() if not codec.is_optional or values[name] != codec.omitted)
    return {name: fields[name].write(values[name]) for name in kept}


def read_fields(data: Any, what: str, fields: Fields, others: Collection[str] = ()) -> dict[str, Any]:
    """The value of each field that is present. The `others` must be there too, and are left to the caller."""
    names = [name for name, codec in fields.items() if not codec.is_optional or has_field(data, name)]
    if not isinstance(data, Mapping) or set(data) != {*others, *names}:
        raise Rejected(f"{what} must have exactly the fields {', '.join([*others, *names])}")
    return {name: fields[name].read(data[name], name) for name in names}


def has_field(data: Any, name: str) -> bool:
    return isinstance(data, Mapping) and name in data


def malformed(what: str) -> Rejected:
    return Rejected(f"{what} is malformed")


def plain(is_valid: Callable[[Any], object]) -> Codec:
    """Data that is its own value."""

    def read(data: Any, what: str) -> Any:
        if not is_valid(data):
            raise malformed(what)
        return data

    return Codec(read)


def within(least: int, most: int) -> Codec:
    return plain(lambda data: type(data) is int and least <= data <= most)


def converted(codec: Codec, to_value: Callable[[Any], Any], from_value: Callable[[Any], Any]) -> Codec:
    return Codec(lambda data, what: to_value(codec.read(data, what)), lambda value: codec.write(from_value(value)))


def omitted_if(value: Any, codec: Codec) -> Codec:
    """An optional field. It is not written when it has this value, and where it is missing its default holds."""
    return replace(codec, is_optional=True, omitted=value)


def nullable(codec: Codec) -> Codec:
    return Codec(
        lambda data, what: None if data is None else codec.read(data, what),
        lambda value: None if value is None else codec.write(value),
    )


def each(codec: Codec) -> Codec:
    """A list of any length, as a tuple."""
    return Codec(
        lambda data, what: tuple(codec.read(item, f"an item of {what}") for item in _LIST.read(data, what)),
        lambda values: list(map(codec.write, values)),
    )


def row(*codecs: Codec) -> Codec:
    """A list with one item for each codec, as a tuple."""
    fitting = plain(lambda data: isinstance(data, list) and len(data) == len(codecs))
    return Codec(
        lambda data, what: tuple(c.read(item, what) for c, item in zip(codecs, fitting.read(data, what), strict=True)),
        lambda values: [codec.write(value) for codec, value in zip(codecs, values, strict=True)],
    )


def by_name(codec: Codec, allowed: Collection[str] | None = None) -> Codec:
    """An object whose keys are free, or among those `allowed`, as a dict."""
    named = plain(lambda data: isinstance(data, Mapping) and (allowed is None or set(data) <= set(allowed)))
    return Codec(
        lambda data, what: {name: codec.read(item, what) for name, item in named.read(data, what).items()},
        lambda values: {name: codec.write(value) for name, value in values.items()},
    )


def structure(kind: Callable[..., Any], /, **fields: Codec) -> Codec:
    """An object with these fields, as a dataclass."""
    return Codec(lambda data, what: kind(**read_fields(data, what, fields)), lambda v: write_fields(vars(v), fields))


def either(field: str, having: Codec, lacking: Codec) -> Codec:
    """One of two structures, which the presence of `field` tells apart."""
    return Codec(
        lambda data, what: (having if has_field(data, field) else lacking).read(data, what),
        lambda value: (having if hasattr(value, field) else lacking).write(value),
    )


_LIST = plain(lambda data: isinstance(data, list))
BOOLEAN = plain(lambda data: type(data) is bool)
TEXT = plain(lambda data: isinstance(data, str))
ASCII = plain(lambda data: type(data) is str and data.isascii())
# Small enough that the sum of two fits in NumPy's int64.
INTEGER = within(1 - 2**62, 2**62 - 1)
FRACTION = converted(plain(lambda data: isinstance(data, str) and _FRACTION.fullmatch(data)), Fraction, str)
