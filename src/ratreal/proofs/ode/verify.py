"""Rechecking the certificate of an ODE model, by the lemmas of `lower_bounds`, `witnesses` and `realizations`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from ratreal.models.ode import OdeModel
from ratreal.proofs.claims import Claims, check_claim
from ratreal.proofs.ode.assumptions import assumptions
from ratreal.proofs.ode.certificate import Crossing, OdeEvidence, read_certificate
from ratreal.proofs.ode.fields import witness_holds
from ratreal.proofs.ode.leaving import QUESTIONS_PAST_KINKS, model_past_kinks
from ratreal.proofs.ode.lower_bounds import lower_bound
from ratreal.proofs.ode.migration import migrated
from ratreal.proofs.ode.minimality import minimality_assumes
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.realizations import states_needed
from ratreal.proofs.ode.signs import questions_with_signs, signed_model
from ratreal.proofs.ode.singular_starts import Detour, regular_start
from ratreal.proofs.ode.tangent import tangent_model
from ratreal.proofs.ode.witnesses import holds, proved_unobservable, upper_bound
from ratreal.proofs.reading import Rejected
from ratreal.text import spaced
from ratreal.watch import Tick, Watch

# A lower bound, and what it assumes.
_Bound = tuple[int, tuple[str, ...]]


class CheckedRanks(NamedTuple):
    """The `evidence` shows the `claims`, for the questions as the `problems` pose them."""

    claims: Claims
    evidence: OdeEvidence
    problems: Problems

    @property
    def setting(self) -> str:
        return f" and {self.evidence.experiments} experiments" * (self.evidence.experiments > 1)


def verify_ode(model: OdeModel, certificate: Mapping[str, Any], watch: Watch | None = None) -> tuple[Claims, str]:
    """The claims, if they hold, and words for the setting in which they do. Raises `Rejected` otherwise."""
    checked = checked_ranks(model, certificate, watch or Watch())
    return checked.claims, checked.setting


def checked_ranks(model: OdeModel, certificate: Mapping[str, Any], watch: Watch) -> CheckedRanks:
    """The evidence may be for the model without its resting states, or with them. Either has the same ranks."""
    claims, evidence = read_certificate(certificate, model)
    problems = Problems(model, evidence.experiments)
    if foreign := {*claims, *evidence.witnesses, *evidence.trials, *evidence.vector_fields} - problems.applicable:
        raise Rejected(f"{min(foreign)} does not apply to this model")
    watch.begin("the start")
    problems.prepare(watch.tick)
    try:
        return _checked(deepcopy(claims), evidence, problems, watch)
    except Rejected:
        if problems.has_resting_states:
            problems = Problems(model, evidence.experiments)
            problems.prepare(watch.tick, keeps_resting_states=True)
            with suppress(Rejected):
                return _checked(claims, evidence, problems, watch)
        raise


def _checked(claims: Claims, evidence: OdeEvidence, problems: Problems, watch: Watch) -> CheckedRanks:
    model, fields = evidence.model, evidence.vector_fields
    if evidence.assumes is None:
        claims, evidence = migrated(claims, evidence, problems, watch.tick)
    if evidence.detour is not None:
        _take_detour(evidence.detour, problems, watch.tick)
    watch.begin("scalings and conserved sums")
    _check_witnesses(evidence, problems, watch.tick)
    inner = {} if evidence.signed is None else _signed_claims(evidence, watch)
    inner |= {} if evidence.past_kinks is None else _claims_past_kinks(evidence, watch)
    for question, claim in claims.items():
        if question in inner:
            if inner[question] | claim != inner[question]:
                raise Rejected(f"its claim on {question} is not the one that is shown without the kinks")
            claim.update(inner[question])
        else:
            watch.begin(spaced(question))
            least, assumed = _least_rank(question, claims, evidence, problems, watch)
            most = upper_bound(question, problems, evidence.witnesses, fields)
            if question == "minimality" and evidence.smaller_model:
                most = min(most, states_needed(model, evidence.smaller_model, watch.tick))
            check_claim(question, claim, least, most, len(problems[question].names))
            claim.update({"assumes": list(assumed)} if assumed else {})
            if not least and question not in (*evidence.trials, *evidence.witnesses, *fields):
                continue
        if (stated := claim.get("assumes")) and evidence.assumes is not None and not evidence.assumes.get(question):
            raise Rejected(f"it states no assumption for {question}, but rests on this: {' '.join(stated)[:-1]}")
    listed = [] if "observability" in inner else claims.get("observability", {}).get("unobservable", [])
    if not set(listed) <= set(proved_unobservable(problems, evidence.witnesses, fields)):
        raise Rejected("it calls a variable unobservable that the evidence does not")
    return CheckedRanks(claims, evidence, problems)


def _least_rank(question: str, claims: Claims, evidence: OdeEvidence, problems: Problems, watch: Watch) -> _Bound:
    """The `claims` on earlier questions are checked by now."""
    full, trial = len(problems[question].names), evidence.trials.get(question)
    if question == "observability_at_x0" and evidence.tangent is not None:
        return full, _tangent_assumes(evidence, watch)
    if question in evidence.crossings:
        return _crossed(question, evidence.crossings[question], problems, watch.tick)
    least = 0 if trial is None else lower_bound(question, problems, trial, watch.tick)
    if question == "minimality" and least < claims[question]["lower_bound"]:
        shown = {name: own.get("assumes", ()) for name, own in claims.items() if own["verdict"] == "proved"}
        if (assumed := minimality_assumes(evidence.model, shown)) is not None:
            return full, assumed
    return least, assumptions(question, problems, trial.point if trial else None, least)


def _signed_claims(evidence: OdeEvidence, watch: Watch) -> Claims:
    watch.begin("the signs")
    if (signed := signed_model(evidence.model, watch.tick)) is None:
        raise Rejected("it leaves out kinks that are not shown to be out of reach")
    claims = _inner(signed.model, evidence.signed, questions_with_signs(evidence.model), evidence, watch).claims
    for claim in claims.values() if signed.assumes else ():
        claim["assumes"] = [*signed.assumes, *claim.get("assumes", ())]
    return claims


def _claims_past_kinks(evidence: OdeEvidence, watch: Watch) -> Claims:
    watch.begin("the kinks at the start")
    if evidence.lead is None or (entered := model_past_kinks(evidence.model, evidence.lead, watch.tick)) is None:
        raise Rejected("its input is not shown to lead off the kinks at the start")
    claims = _claims_near_start(entered, evidence.past_kinks, QUESTIONS_PAST_KINKS, evidence, watch)
    if any(claim["verdict"] != "proved" for claim in claims.values()):
        raise Rejected("it takes a shortfall on one side of a kink for that of the model")
    return claims


def _tangent_assumes(evidence: OdeEvidence, watch: Watch) -> tuple[str, ...]:
    watch.begin("the derivative by the start")
    if (tangent := tangent_model(evidence.model, watch.tick)) is None:
        raise Rejected("it differentiates by a start that is regular, or at which a rate is not")
    claim = _claims_near_start(tangent, evidence.tangent, ["observability"], evidence, watch)["observability"]
    if claim["verdict"] != "proved":
        raise Rejected("the outputs' derivatives by the start are not shown to have full rank")
    return tuple(claim.get("assumes", ()))


def _claims_near_start(
    model: OdeModel, data: Any, allowed: Collection[str], outer: OdeEvidence, watch: Watch
) -> Claims:
    inner = _inner(model, data, allowed, outer, watch)
    if inner.evidence.crossings:
        raise Rejected("it crosses a kink in a model that stands for this one only near the start")
    return inner.claims


def _inner(model: OdeModel, data: Any, allowed: Collection[str], outer: OdeEvidence, watch: Watch) -> CheckedRanks:
    inner = checked_ranks(model, data, watch)
    if inner.evidence.experiments != outer.experiments:
        raise Rejected("its two parts are for different numbers of experiments")
    if foreign := set(inner.claims).difference(allowed):
        raise Rejected(f"it leaves out kinks that count for {min(foreign)}")
    return inner


def _crossed(question: str, crossing: Crossing, problems: Problems, tick: Tick) -> _Bound:
    from ratreal.proofs.study.crossing import PLAN, checked_crossed_rank
    from ratreal.proofs.study.crossing.models import as_study

    if (study := as_study(problems, question, crossing.drive)) is None:
        raise Rejected("it crosses a kink, and the model has none to cross")
    moves = PLAN.read(crossing.plan, "the crossing").moves
    if any(moves.get(shift) != 0 for shift in study.shifts):
        raise Rejected("it crosses a kink from another start than x0")
    crossed = checked_crossed_rank(study.posed, crossing.plan, tick)
    return crossed.rank, assumptions(question, problems, None, 0) + crossed.assumes


def _take_detour(detour: Detour, problems: Problems, tick: Tick) -> None:
    program = problems["observability"].program
    places = set(detour.outputs)
    if problems.is_analytic("observability") or len(places & set(range(len(program.outputs)))) < len(detour.outputs):
        raise Rejected("it leaves out a start that is regular, or keeps outputs that do not exist")
    problems.regular_starts["observability"] = regular_start(program, detour, tick)


def _check_witnesses(evidence: OdeEvidence, problems: Problems, tick: Tick) -> None:
    for question, found in evidence.witnesses.items():
        if len(found) > len(problems[question].names):
            raise Rejected(f"it gives more scalings or conserved sums for {question} than can be independent")
        if not all(holds(question, problems[question].program, weights, tick) for weights in found):
            raise Rejected(f"a scaling or conserved sum that it gives for {question} is none")
    for question, witness in evidence.vector_fields.items():
        if not witness_holds(question, problems, witness, tick):
            raise Rejected(f"the vector fields that it gives for {question} are not shown to keep the outputs")
