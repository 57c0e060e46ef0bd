"""The certificate of an ODE model, format 1: evidence to JSON data, and back with every field checked."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from flint import fmpz

from ratreal.expressions.expression import Expression, number, steps
from ratreal.limits import MAX_EXPERIMENTS
from ratreal.models.ode import OdeModel
from ratreal.proofs.claims import Claims, claims_of, read_claims
from ratreal.proofs.ode.fields import FIELD_WITNESS, OBSERVABILITY, FieldWitnesses
from ratreal.proofs.ode.leaving import HeldInput
from ratreal.proofs.ode.realizations import MODEL_MAPS, ModelMap
from ratreal.proofs.ode.singular_starts import MOST_ROUNDS, Detour
from ratreal.proofs.ode.trials import MAX_PRECISION, PRIME_BITS, SPREADS, BallStart, ModularStart, OdeTrial
from ratreal.proofs.ode.witnesses import Witnesses
from ratreal.proofs.reading import (
    ASCII,
    BOOLEAN,
    TEXT,
    Codec,
    Rejected,
    by_name,
    converted,
    each,
    has_field,
    omitted_if,
    plain,
    read_evidence,
    read_fields,
    structure,
    within,
    write_certificate,
    write_fields,
)
from ratreal.proofs.study.points import ResiduePoint, is_safe_prime
from ratreal.proofs.verdicts import QUESTIONS


@dataclass(frozen=True)
class Crossing:
    """The inputs that `as_study` is to take, and the `plan` for a walk across the kinks, which its checker reads."""

    drive: int
    plan: Any


@dataclass(frozen=True)
class OdeEvidence:
    """`assumes` has each question's assumptions. It is None in what 0.1.0 wrote.

    `signed` is a certificate for the model without the kinks that are never reached, which answers some questions.
    `past_kinks` is one for the model that the `lead` enters from a start on a kink, and `tangent` one for the
    model's derivative by its start.
    """

    model: OdeModel
    experiments: int
    witnesses: Witnesses
    trials: Mapping[str, OdeTrial]
    assumes: Mapping[str, Sequence[str]] | None = None
    vector_fields: FieldWitnesses = field(default_factory=dict)
    detour: Detour | None = None
    crossings: Mapping[str, Crossing] = field(default_factory=dict)
    smaller_model: tuple[ModelMap, ...] = ()
    signed: Any = None
    lead: HeldInput | None = None
    past_kinks: Any = None
    tangent: Any = None

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        claims = claims_of(report)
        if "observability" in claims:
            claims["observability"]["unobservable"] = report["observability"]["proved_unobservable"]
        return write_certificate(fingerprint(self.model), claims, self, _EVIDENCE)


def fingerprint(model: OdeModel) -> str:
    """SHA-256 of the names and the program. Certificates hold it, so it may not change within a format.

    The domain is left out: `verify` tests the point against that of the model that it is given.
    """
    roots = [root for mode in model.modes for root in (*map(number, mode.values), *mode.rates, *mode.outputs)]
    order = steps([*roots, *filter(None, model.initial)])
    places: dict[Expression | None, int] = {step: place for place, step in enumerate(order)}
    names = (model.states, model.parameters, model.inputs, model.finite_inputs, model.outputs)
    program = [(step.operation, _detail(step), [places[operand] for operand in step.operands]) for step in order]
    content = (names, program, [places.get(root) for root in (*roots, *model.initial)])
    return f"sha256:{hashlib.sha256(ascii(content).encode()).hexdigest()}"


def _detail(step: Expression) -> Any:
    return step.detail if step.rational is None else [hex(part) for part in step.rational.as_integer_ratio()]


def read_certificate(data: Mapping[str, Any], model: OdeModel) -> tuple[Claims, OdeEvidence]:
    if data.get("model") != fingerprint(model):
        if model.clock and "assumes" not in data:
            raise Rejected(
                f"it was written for another model, perhaps by release 0.1.0 with {model.clock} as a parameter"
            )
        raise Rejected("it was written for another model: an equation, a name, an initial value or the inputs differ")
    if "crossing" in data and "crossings" not in data:  # an earlier spelling within format 1
        crossings = {"observability": {"drive": 0, "plan": data["crossing"]}}
        data = {name: own for name, own in data.items() if name != "crossing"} | {"crossings": crossings}
    evidence = OdeEvidence(model, **read_evidence(data, _EVIDENCE))
    return read_claims(data["claims"]), evidence


def _read_trial(data: Any, what: str) -> OdeTrial:
    kind: Any = BallStart
    if has_field(data, "prime"):
        kind = ResiduePoint if type(data["prime"]) is int and is_safe_prime(data["prime"]) else ModularStart
    values = read_fields(data, "a trial", _TRIALS[kind])
    if kind is ModularStart and not fmpz(values["prime"]).is_prime():
        raise Rejected(f"{values['prime']} is not a prime")
    length = values.pop("length")
    return OdeTrial(kind(**values), length)


def _write_trial(trial: OdeTrial) -> dict[str, Any]:
    return write_fields(vars(trial.point) | {"length": trial.length}, _TRIALS[type(trial.point)])


def _is_finite(data: Any) -> bool:
    """A file's 1.0 arrives as an integer."""
    is_number = isinstance(data, float | Decimal) or type(data) is int
    return is_number and Decimal(data).is_finite() and math.isfinite(Decimal(data))


def _without_empty(lists: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    return {question: own for question, own in lists.items() if own}


# A file's decimals arrive as typed. Any point serves a lower bound, so rounding them is harmless.
FLOAT = converted(plain(_is_finite), float, float)
MOVES = by_name(FLOAT)
_START = {"key": ASCII, "at_x0": BOOLEAN}
_LENGTH = within(1, 2**20)
_TRIALS: dict[type, dict[str, Codec]] = {
    ModularStart: _START | {"prime": within(2 ** (PRIME_BITS - 1), 2**PRIME_BITS), "length": _LENGTH},
    ResiduePoint: _START | {"prime": plain(is_safe_prime), "length": _LENGTH},
    BallStart: {
        **_START,
        "precision": within(2, MAX_PRECISION),
        "spread": within(0, SPREADS - 1),
        "moves": omitted_if(None, MOVES),
        "length": _LENGTH,
        "other_inputs": omitted_if((), each(MOVES)),
    },
}
_NESTED = {"signed", "past_kinks", "tangent"}
_INNER = omitted_if(None, plain(lambda data: isinstance(data, Mapping) and _NESTED.isdisjoint(data)))
_CROSSING = structure(Crossing, drive=within(-1, 2**30), plan=plain(lambda _: True))
_EVIDENCE = {
    "assumes": omitted_if(None, converted(by_name(each(TEXT), QUESTIONS), dict, _without_empty)),
    "experiments": within(1, MAX_EXPERIMENTS),
    "trials": by_name(Codec(_read_trial, _write_trial), QUESTIONS),
    "witnesses": by_name(each(by_name(plain(lambda weight: type(weight) is int))), QUESTIONS),
    "vector_fields": omitted_if({}, by_name(FIELD_WITNESS, OBSERVABILITY)),
    "detour": omitted_if(None, structure(Detour, outputs=each(within(0, 2**30)), rounds=within(0, MOST_ROUNDS))),
    "crossings": omitted_if({}, by_name(_CROSSING, OBSERVABILITY)),
    "smaller_model": omitted_if((), MODEL_MAPS),
    "signed": _INNER,
    "lead": omitted_if(None, structure(HeldInput, mode=within(0, 2**30), inputs=each(within(-(2**30), 2**30)))),
    "past_kinks": _INNER,
    "tangent": _INNER,
}
