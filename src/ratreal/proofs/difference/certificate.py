"""The certificate of a difference equation, format 1, and its check by the lemmas of this package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ratreal.limits import MAX_EXPERIMENTS
from ratreal.models.difference import DifferenceModel
from ratreal.proofs.claims import TIME_INVARIANT_RIVALS, Claims, check_claim, claims_of, read_claims
from ratreal.proofs.difference.fields import NO_FAMILY
from ratreal.proofs.difference.memory import shows_memory
from ratreal.proofs.difference.problems import OF_UNKNOWNS, StepProblem
from ratreal.proofs.difference.ranks import MOST_PRECISION, SPREADS, StepTrial, longest_run, rank_of_trial
from ratreal.proofs.difference.symmetries import AffineField, upper_bound
from ratreal.proofs.ode.certificate import fingerprint
from ratreal.proofs.ode.fields import FIELD_WITNESS, FieldWitness
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.reading import (
    ASCII,
    FRACTION,
    INTEGER,
    Rejected,
    by_name,
    each,
    omitted_if,
    read_evidence,
    structure,
    within,
    write_certificate,
)
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.text import spaced
from ratreal.watch import Watch

NO_TRIAL = StepTrial("", 0)
_TRIAL = structure(StepTrial, key=ASCII, length=INTEGER, precision=within(64, MOST_PRECISION), spread=INTEGER)
_EVIDENCE = {
    "experiments": within(1, MAX_EXPERIMENTS),
    "trials": by_name(_TRIAL, QUESTIONS),
    "fields": by_name(each(by_name(by_name(FRACTION))), QUESTIONS),
    "families": omitted_if({}, by_name(FIELD_WITNESS, (*OF_UNKNOWNS, "accessibility"))),
}


@dataclass(frozen=True)
class DifferenceEvidence:
    model: DifferenceModel
    experiments: int
    trials: Mapping[str, StepTrial]
    fields: Mapping[str, Sequence[AffineField]]
    families: Mapping[str, FieldWitness] = field(default_factory=dict)

    def certificate(self, report: Mapping[str, Any]) -> dict[str, Any]:
        return write_certificate(_digest(self.model), claims_of(report), self, _EVIDENCE)


def _digest(model: DifferenceModel) -> str:
    return f"steps:{fingerprint(model.formulas)}"


def verify_difference(model: DifferenceModel, certificate: Mapping[str, Any], watch: Watch) -> tuple[Claims, str]:
    """The claims, if they hold, and words for the setting in which they do. Raises `Rejected` otherwise."""
    if certificate.get("model") != _digest(model):
        raise Rejected("it was written for another model: the equations, the starts or the time base differ")
    evidence = DifferenceEvidence(model, **read_evidence(certificate, _EVIDENCE))
    claims = read_claims(certificate["claims"])
    setting = f" and {evidence.experiments} experiments" * (evidence.experiments > 1)
    for question, claim in claims.items():
        watch.begin(spaced(question))
        problem, trial = StepProblem(model, question, evidence.experiments), evidence.trials.get(question, NO_TRIAL)
        if not problem.applies:
            raise Rejected(f"{question} does not apply to this model")
        if not 0 <= trial.length <= longest_run(problem) or trial.spread not in SPREADS:
            raise Rejected("it has a run that no search makes")
        try:
            least = rank_of_trial(problem, trial) if trial.length else 0
            counted = int(not least and claim.get("lower_bound", 0) > 0 and shows_memory(problem, trial))
            family = evidence.families.get(question, NO_FAMILY)
            upper = upper_bound(problem, evidence.fields.get(question, ()), trial, family)
        except Singular:
            raise Rejected("a formula has no derivative along one of its runs") from None
        check_claim(question, claim, least, upper.most, len(problem.unknowns), counted)
        if not set(claim.get("unobservable", ())) <= set(upper.moved):
            raise Rejected("it calls a variable unobservable that the evidence does not")
        if problem.assumes and (least or counted or evidence.fields.get(question)):
            claim["assumes"] = list(problem.assumes)
        setting += TIME_INVARIANT_RIVALS * counted
    return claims, setting
