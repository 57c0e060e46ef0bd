"""A network's certificate, format 1: evidence to JSON data, and back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from fractions import Fraction
from typing import Any, TypeVar

from ratreal.models.network import Network
from ratreal.proofs.claims import Claims, claims_of, read_claims
from ratreal.proofs.network.fingerprint import fingerprint
from ratreal.proofs.network.input_values import Values
from ratreal.proofs.network.reduction.recipe import Recipe
from ratreal.proofs.network.sizes.draws import Draw
from ratreal.proofs.network.sizes.monomials import Count
from ratreal.proofs.network.subspaces.witnesses import Basis, Generators, Span, Ties, Witness
from ratreal.proofs.network.trials import BallPoint, Batch, ModularPoint, Trial
from ratreal.proofs.reading import FORMAT, KIND, Rejected, fraction, integers, items, malformed, record

Part = TypeVar("Part")
# Fields that are left out when false or absent.
_SHORTCUTS = ("kicked", "linearised", "saturated", "saturated_columns")
_OPTIONAL = frozenset({*_SHORTCUTS, "axes", "forced", "hankel", "distinct", "poles", "input_values", "regions"})


@dataclass(frozen=True)
class NetworkEvidence:
    """`observe` lists the states that replace the outputs of `network`, if any do.

    The `trials` and the `hankel` matrix use only the `input_values`, if there are any. With `regions`, the
    key of a relu network's `Regions`, the trials are repeated in each of those.
    """

    network: Network
    observe: tuple[int, ...] | None
    trials: tuple[Trial, ...]
    subspaces: Witness
    reduction: Recipe | None
    count: Count | None = None
    hankel: Draw | None = None
    distinct: Draw | None = None
    poles: Draw | None = None
    input_values: Values | None = None
    regions: str | None = None

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        header = {"kind": KIND, "format": FORMAT, "model": fingerprint(self.network), "claims": claims_of(report)}
        return header | _plain_fields(self, _EVIDENCE)


def _plain_fields(value: Any, names: Iterable[str]) -> dict[str, Any]:
    parts = {name: _plain(getattr(value, name)) for name in names}
    return {name: part for name, part in parts.items() if part not in (None, False) or name not in _OPTIONAL}


def _plain(value: Any) -> Any:
    if isinstance(value, Ties):
        return _plain(value.links)
    if is_dataclass(value):
        return _plain_fields(value, (field.name for field in fields(value)))
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Fraction) else value


def read_certificate(data: Mapping[str, Any], network: Network) -> tuple[Claims, NetworkEvidence]:
    if data.get("model") != fingerprint(network):
        raise Rejected("it was written for another model: a weight, x0, the inputs or the activation differ")
    readers = _expected(data, _EVIDENCE)
    record(data, "the certificate", "kind", "format", "model", "claims", *readers)
    return read_claims(data["claims"]), NetworkEvidence(network, **_read_fields(data, readers))


Reader = Callable[[Any, str], Any]


def _expected(data: Any, readers: Mapping[str, Reader]) -> dict[str, Reader]:
    """Without the optional fields that `data` leaves out."""
    absent = _OPTIONAL.difference(data if isinstance(data, Mapping) else ())
    return {name: reader for name, reader in readers.items() if name not in absent}


def _read_fields(data: Any, readers: Mapping[str, Reader]) -> dict[str, Any]:
    return {name: reader(data[name], name) for name, reader in readers.items()}


def _structure(kind: Callable[..., Part], **readers: Reader) -> Callable[[Any, str], Part]:
    def read(data: Any, what: str) -> Part:
        expected = _expected(data, readers)
        record(data, what, *expected)
        return kind(**_read_fields(data, expected))

    return read


def _optional(reader: Reader) -> Reader:
    return lambda data, what: None if data is None else reader(data, what)


def _each(reader: Reader) -> Reader:
    return lambda data, what: tuple(reader(item, f"an item of {what}") for item in items(data, what))


def _typed(kind: type) -> Reader:
    def read(data: Any, what: str) -> Any:
        if type(data) is not kind or not str(data).isascii():
            raise malformed(what)
        return data

    return read


def _integer(data: Any, what: str) -> int:
    return integers([data], what)[0]


def _ties(data: Any, what: str) -> Ties:
    return Ties(_each(lambda link, what: integers(items(link, what, 3), what))(data, what))


def _entry(data: Any, what: str) -> tuple[int | Fraction, ...]:
    *place, value = items(data, what, 3)
    return *integers(place, what), fraction(value, what)


def _span(data: Any, what: str) -> Span | None:
    span: Span | None = (_generators if isinstance(data, Mapping) and "neurons" in data else _basis)(data, what)
    return span


def _point(data: Any, what: str) -> ModularPoint | BallPoint:
    return (_ball_point if isinstance(data, Mapping) and "precision" in data else _modular_point)(data, what)


_basis = _optional(_structure(Basis, pivots=integers, entries=_each(_entry)))
_generators = _structure(Generators, neurons=integers, relations=_basis, axes=integers)
_state, _vector = _optional(integers), _optional(_each(fraction))
_modular_point = _structure(ModularPoint, prime=_integer, base=_integer, state=_state, region_input=_state)
_ball_point = _structure(BallPoint, precision=_integer, state=_state)
_batches = _each(
    _structure(Batch, key=_typed(str), count=_integer, order=_integer, blend=_integer, kicked=_typed(bool))
)
_draw = _optional(_structure(Draw, prime=_integer, key=_typed(str), region_input=_state))
_SUBSPACES: dict[str, Reader] = {"ties": _ties, "observed": _span, "ties_from_x0": _ties, "reached": _span}
_EVIDENCE: dict[str, Reader] = {
    "observe": _state,
    "trials": _each(
        _structure(
            Trial,
            point=_point,
            rows=_batches,
            columns=_batches,
            linearised=_typed(bool),
            saturated=_typed(bool),
            saturated_columns=_typed(bool),
        )
    ),
    "subspaces": _structure(
        Witness,
        **_SUBSPACES,
        observed_from_x0=_span,
        steered=_span,
        driven=_span,
        forced=_span,
        reached_pairing=_basis,
        steered_pairing=_basis,
    ),
    "reduction": _optional(_structure(Recipe, **_SUBSPACES, shift=_vector, unit_gain=_vector, carrier=_typed(bool))),
    "count": _optional(_structure(Count, point=_modular_point, key=_typed(str), neurons=_integer, weight=_integer)),
    "hankel": _draw,
    "distinct": _draw,
    "poles": _draw,
    "input_values": _optional(_each(_each(fraction))),
    "regions": _optional(_typed(str)),
}
