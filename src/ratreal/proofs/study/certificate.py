"""The certificate of a study: evidence to JSON data, and back with every field checked."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from fractions import Fraction
from typing import Any

from ratreal.expressions.expression import Expression, flattened
from ratreal.models.study import Study
from ratreal.proofs.claims import Claims, claims_of, read_claims
from ratreal.proofs.ode.certificate import MOVES
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.formulas import FORMULA
from ratreal.proofs.ode.singular_starts import MOST_ROUNDS
from ratreal.proofs.ode.trials import MAX_PRECISION, SPREADS
from ratreal.proofs.reading import (
    ASCII,
    BOOLEAN,
    TEXT,
    Rejected,
    by_name,
    each,
    nullable,
    omitted_if,
    plain,
    read_evidence,
    structure,
    within,
    write_certificate,
)
from ratreal.proofs.study.expansion import LONGEST_JET
from ratreal.proofs.study.points import is_safe_prime
from ratreal.proofs.study.scalings import StudyScaling
from ratreal.proofs.study.shifts import Shift
from ratreal.proofs.study.steady.cuts import RestCut
from ratreal.proofs.study.steady.forgetting import Forgetting
from ratreal.proofs.study.trials import StudyJet, StudyTrial


@dataclass(frozen=True)
class StudyEvidence:
    """The lower bound comes from the `trial` or from `crossing`, whose checker reads its own data.

    With `forgetting`, the upper bound takes some steady states to keep only the conserved totals of their starts.
    A `cut` at the steady states gives a second upper bound, and `fields` give a third.
    `plain` is the certificate of an ODE model, for the other questions on a study that is one plain experiment.
    """

    study: Study
    assumes: Sequence[str] = ()
    trial: StudyTrial | None = None
    scalings: Sequence[StudyScaling] = ()
    crossing: Any = None
    plain: Any = None
    forgetting: Forgetting | None = None
    cut: RestCut | None = None
    shifts: Sequence[Shift] = ()
    fields: Sequence[VectorField] = ()

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        claims = claims_of(report)
        if "observability" in claims:
            claims["observability"]["unobservable"] = report["observability"]["proved_unobservable"]
        return write_certificate(study_fingerprint(self.study), claims, self, _EVIDENCE)


def study_fingerprint(study: Study) -> str:
    """SHA-256 of the names and formulas. Certificates hold it, so it may not change within a format.

    The domain is left out: `verify` works with that of the study that it is given.
    """
    roots: list[Expression] = []

    def described(part: Any) -> Any:
        if isinstance(part, Expression):
            roots.append(part)
            return "formula"
        if is_dataclass(part):
            return [described(getattr(part, field.name)) for field in fields(part) if field.name in _DESCRIBED]
        if isinstance(part, Mapping):
            return [(name, described(part[name])) for name in sorted(part)]
        return [*map(described, part)] if isinstance(part, tuple | list) else _exact(part)

    content = described(study), flattened(roots, lambda step: _exact(step.detail))
    return f"sha256:{hashlib.sha256(ascii(content).encode()).hexdigest()}"


def _exact(value: Any) -> Any:
    return [hex(part) for part in value.as_integer_ratio()] if isinstance(value, Fraction | int) else value


def read_certificate(data: Mapping[str, Any], study: Study) -> tuple[Claims, StudyEvidence]:
    if data.get("model") != study_fingerprint(study):
        raise Rejected("it was written for another study: an equation, a name or an experiment differs")
    evidence = StudyEvidence(study, **read_evidence(data, _EVIDENCE))
    return read_claims(data["claims"]), evidence


# The fields of a study, and of its parts, that a rank depends on.
_DESCRIBED = {
    *("model", "experiments", "settings", "switches", "events", "noise_parameters"),
    *("states", "parameters", "inputs", "finite_inputs", "modes", "initial", "clock", "values", "rates"),
    *("name", "equilibration", "periods", "outputs", "steady_outputs", "end", "start", "assignments"),
    *("kind", "argument", "trigger", "was_triggered", "priority", "is_persistent", "uses_trigger_values"),
}
_DATA = omitted_if(None, plain(lambda _: True))
_WEIGHTS = by_name(plain(lambda weight: type(weight) is int))
_JET = structure(
    StudyJet,
    experiment=TEXT,
    outputs=each(TEXT),
    length=within(1, LONGEST_JET),
    is_steady=omitted_if(False, BOOLEAN),
    rounds=omitted_if(0, within(0, MOST_ROUNDS)),
)
_TRIAL = structure(
    StudyTrial,
    key=ASCII,
    precision=within(64, MAX_PRECISION),
    spread=within(0, SPREADS - 1),
    moves=omitted_if({}, MOVES),
    prime=omitted_if(None, plain(lambda prime: type(prime) is int and is_safe_prime(prime))),
    may_assume=BOOLEAN,
    rest=_DATA,
    jets=each(_JET),
)
_SCALINGS = each(structure(StudyScaling, unknowns=_WEIGHTS, states=by_name(_WEIGHTS)))
_EVIDENCE = {
    "assumes": each(TEXT),
    "trial": nullable(_TRIAL),
    "scalings": _SCALINGS,
    "shifts": omitted_if((), each(_WEIGHTS)),
    "fields": omitted_if((), each(structure(VectorField, pivot=TEXT, entries=by_name(FORMULA)))),
    "cut": omitted_if(None, structure(RestCut, starts=BOOLEAN, outputs=BOOLEAN, scalings=_SCALINGS)),
    "forgetting": omitted_if(None, structure(Forgetting, starts=each(TEXT), outputs=each(TEXT))),
    "crossing": _DATA,
    "plain": _DATA,
}
