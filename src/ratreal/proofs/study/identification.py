"""The certificate of `identify` for a study: that of `check`, what follows from it, and those of ODE models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.expressions.notation import formula_text
from ratreal.models.study import Study
from ratreal.proofs.claims import Claims
from ratreal.proofs.ode.formulas import FORMULA
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, GLOBALLY, LOCALLY, NO, UNDECIDED
from ratreal.proofs.ode.identification import FunctionClaim, IdentifyVerification, verify_identification
from ratreal.proofs.reading import (
    FORMAT,
    IDENTIFY_KIND,
    KIND,
    Codec,
    Rejected,
    by_name,
    each,
    has_field,
    malformed,
    nullable,
    plain,
    read_fields,
    structure,
    write_fields,
)
from ratreal.proofs.study.certificate import read_certificate
from ratreal.proofs.study.identifiable import StudyProof
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.side_by_side import SideBySide, rational_part, short_names, whole_study
from ratreal.proofs.study.verify import verify_study
from ratreal.proofs.verdicts import verdict_of
from ratreal.watch import Watch

_QUESTION = "observability"
# What a verdict from a part of the data says of all of them. The rest may tell two values apart, or a continuum.
FROM_A_PART = {GLOBALLY: GLOBALLY, LOCALLY: AT_LEAST_LOCALLY, AT_LEAST_LOCALLY: AT_LEAST_LOCALLY}


@dataclass(frozen=True)
class StudyIdentifyEvidence:
    """The claims follow from `rank`, a certificate of `check`.

    `whole` and `part` are None, or certificates of `identify` for `whole_study` and `rational_part`.
    """

    rank: Mapping[str, Any]
    unknowns: Mapping[str, str]
    functions: Sequence[FunctionClaim] = ()
    combinations: Sequence[Expression] = ()
    whole: Any = None
    part: Any = None

    def certificate(self) -> dict[str, Any]:
        return {"kind": IDENTIFY_KIND, "format": FORMAT} | write_fields(vars(self), _EVIDENCE)


def verify_study_identification(study: Study, data: Mapping[str, Any], watch: Watch) -> IdentifyVerification:
    """Raises `Rejected` unless all holds."""
    if has_field(data, "solutions"):
        raise Rejected("it was written for an ODE model, and this is a study")
    evidence = StudyIdentifyEvidence(**read_fields(data, "the certificate", _EVIDENCE, ("kind", "format")))
    claims, setting = verify_study(study, evidence.rank, watch)
    if _QUESTION not in claims:
        raise malformed("its proof of the rank")
    posed = PosedStudy(study)
    claimed = [*(FunctionClaim(symbol(name), own) for name, own in evidence.unknowns.items()), *evidence.functions]
    if not set(symbols_in([*(own.formula for own in claimed), *evidence.combinations])) <= {
        *short_names(posed).values()
    }:
        raise Rejected("it speaks of a name that is no unknown")
    watch.begin("functions and combinations")
    proof = StudyProof(posed, read_certificate(evidence.rank, study)[1], claims[_QUESTION]["rank"], watch.tick)
    for own in claimed:
        if proof.verdict(own.formula) != own.identifiable:
            raise Rejected(f"the evidence does not show its verdict on {own.formula!r:.60}")
    if not proof.are_combinations(evidence.combinations):
        raise Rejected("its combinations are not shown to be independent and identifiable")
    shown = IdentifyVerification(
        True,
        f"The certificate is valid for this model{setting}. It shows:",
        claims,
        identifiable={formula_text(own.formula): own.identifiable or UNDECIDED for own in claimed},
        combinations=list(map(formula_text, evidence.combinations)),
    )
    for make, more in ((whole_study, evidence.whole), (rational_part, evidence.part)):
        if more is not None:
            shown = _with_model(shown, posed, make(posed, watch.tick), more, watch)
    verdicts = {shown.identifiable.get(formula_text(symbol(name))) for name in short_names(posed).values()}
    return replace(shown, solutions=1) if verdicts == {GLOBALLY} else shown


def _with_model(
    shown: IdentifyVerification, posed: PosedStudy, part: SideBySide | None, data: Any, watch: Watch
) -> IdentifyVerification:
    if part is None:
        raise Rejected("it takes experiments to be plain that are not")
    more = verify_identification(part.model, data, watch)
    own, other = shown.claims[_QUESTION], more.claims[_QUESTION]
    if more.experiments != 1:
        raise Rejected("it repeats the study's experiments")
    if not part.speaks_for_the_study(other.get("assumes", ())):
        raise Rejected("what it assumes of the plain experiments may fail within the bounds")
    if assumes := list(dict.fromkeys([*own.get("assumes", ()), *other.get("assumes", ())])):
        own = own | {"assumes": assumes}
    if not part.is_whole:
        carried = {name: FROM_A_PART[verdict] for name, verdict in more.identifiable.items() if verdict in FROM_A_PART}
        return replace(shown, claims=shown.claims | {_QUESTION: own}, identifiable={**shown.identifiable, **carried})
    rank, most = max(own["rank"], other["rank"]), min(own["upper_bound"], other["upper_bound"])
    hidden = [
        n for n, short in short_names(posed).items() if n in own["unobservable"] or short in other["unobservable"]
    ]
    bounds = {"verdict": verdict_of(rank, most, len(posed.unknowns)), "rank": rank, "upper_bound": most}
    claims: Claims = shown.claims | {_QUESTION: own | bounds | {"unobservable": hidden}}
    return replace(
        more,
        reason=shown.reason,
        claims=claims,
        identifiable={**shown.identifiable, **more.identifiable},
        combinations=max(more.combinations, shown.combinations, key=len),
    )


def _certificate(kind: str) -> Codec:
    return plain(lambda data: isinstance(data, Mapping) and (data.get("kind"), data.get("format")) == (kind, FORMAT))


_VERDICT = plain(lambda data: data in (AT_LEAST_LOCALLY, NO))
_EVIDENCE = {
    "rank": _certificate(KIND),
    "unknowns": by_name(_VERDICT),
    "functions": each(structure(FunctionClaim, formula=FORMULA, identifiable=_VERDICT)),
    "combinations": each(FORMULA),
    "whole": nullable(_certificate(IDENTIFY_KIND)),
    "part": nullable(_certificate(IDENTIFY_KIND)),
}
