"""Rechecking the certificate of an ODE model: no search, and nothing taken on trust."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ratreal.analysis.bounds.witnesses import Rejected
from ratreal.analysis.claims import Claims, check_claim
from ratreal.analysis.ode.certificate import Evidence, read_certificate
from ratreal.analysis.ode.problems import Problems
from ratreal.analysis.ode.replay import replayed_rank
from ratreal.analysis.ode.witnesses import holds, proved_unobservable, upper_bound
from ratreal.analysis.ode.wording import joined
from ratreal.jets.ode.points import ModularPoint, Singular
from ratreal.jets.ode.search import Trial, longest_jet
from ratreal.models.ode import OdeModel
from ratreal.watch import Watch


def verify_ode(model: OdeModel, certificate: Mapping[str, Any], watch: Watch | None = None) -> tuple[Claims, str]:
    """The claims, if they hold, and words for the setting in which they do. Raises `Rejected` otherwise."""
    claims, evidence = read_certificate(certificate, model)
    problems = Problems(model, evidence.experiments)
    _check_claims(claims, evidence, problems)
    setting = f" and {evidence.experiments} experiments" * (evidence.experiments > 1)
    if "observability" in evidence.trials and (program := problems.for_jets("observability")) and program.exponents:
        setting += f", for {joined(program.exponents)} above 1"
    return claims, setting + ", with ranks in a smooth region" * any(problems[name].program.kinks for name in claims)


def _check_claims(claims: Claims, evidence: Evidence, problems: Problems) -> None:
    if foreign := {*claims, *evidence.witnesses, *evidence.trials} - problems.applicable:
        raise Rejected(f"{min(foreign)} does not apply to this model")
    for question, found in evidence.witnesses.items():
        if len(found) > len(problems[question].names):
            raise Rejected(f"it gives more scalings or conserved sums for {question} than can be independent")
        if not all(holds(question, problems[question].program, weights) for weights in found):
            raise Rejected(f"a scaling or conserved sum that it gives for {question} is none")
    for question, claim in claims.items():
        least = _lower_bound(question, problems, evidence.trials[question]) if question in evidence.trials else 0
        most = upper_bound(question, problems, evidence.witnesses)
        check_claim(question, claim, least, most, len(problems[question].names))
    listed = claims.get("observability", {}).get("unobservable", [])
    if not set(listed) <= set(proved_unobservable(problems, evidence.witnesses)):
        raise Rejected("it calls a variable unobservable that the evidence does not")


def _lower_bound(question: str, problems: Problems, trial: Trial) -> int:
    program = problems.for_jets(question)
    if program is None or trial.point.at_x0 != bool(program.initial):
        raise Rejected(f"the jet for {question} does not start at a regular point with the known values")
    if isinstance(trial.point, ModularPoint) and not program.seeds_at(True).are_independent:
        raise Rejected(f"for {question} it treats functions as independent that may not be")
    if trial.length > longest_jet(program):
        raise Rejected(f"the jet for {question} is longer than any search would take")
    if not program.initial:  # each experiment's rows are complete by then, however many there are
        trial = replace(trial, length=min(trial.length, len(problems.model.states + problems.model.parameters) + 1))
    try:
        return replayed_rank(question, program, trial)
    except Singular:
        raise Rejected(f"the jet for {question} starts where the model is not defined") from None
