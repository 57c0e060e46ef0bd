"""Asking again, of a model that stands in for it, what a kink or a singular start left undecided."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from ratreal.analysis.check.ode import check_near_start, check_ode
from ratreal.analysis.check.ode.verdicts import BY_REDUCE, OBSERVABLE_AT_X0
from ratreal.analysis.check.ode.wording import joined
from ratreal.analysis.check.report import Report
from ratreal.errors import RatrealError
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.certificate import OdeEvidence
from ratreal.proofs.ode.flat_powers import without_flat_powers
from ratreal.proofs.ode.leaving import QUESTIONS_PAST_KINKS, HeldInput, model_past_kinks
from ratreal.proofs.ode.minimality import minimality_assumes
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.signs import questions_with_signs, signed_model
from ratreal.proofs.ode.tangent import tangent_model
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.watch import TimeUp, Watch

_MOST_LEADS = 6
# With more states, each lead takes seconds.
_MANY_STATES, _FEW_LEADS = 20, 2

Check = Callable[..., Report]


def check_around_kinks(
    model: OdeModel, *, questions: Iterable[str], seed: int, watch: Watch, experiments: int = 1
) -> Report:
    check = partial(check_ode, seed=seed, watch=watch, experiments=experiments)
    near_start = partial(check_near_start, seed=seed, watch=watch, experiments=experiments)
    report = check(model, questions=questions)
    for attempt, own_check in ((_with_signs, check), (_past_kinks, near_start), (_by_tangent, near_start)):
        if report.timed_out or not _with_verdict(report, "undecided"):
            break
        try:
            with suppress(RatrealError):  # a divisor is 0 on all that is reached, so the first answer stands
                report = attempt(report, model, own_check, watch)
        except TimeUp:
            report = replace(report, timed_out=True)
    return _by_implication(report, model)


def _with_verdict(report: Report, *verdicts: str) -> dict[str, Any]:
    return {question: own for question in QUESTIONS if (own := getattr(report, question)) and own.verdict in verdicts}


def _with_signs(report: Report, model: OdeModel, check: Check, watch: Watch) -> Report:
    """Without the kinks that no solution reaches."""
    left = questions_with_signs(model).intersection(_with_verdict(report, "undecided"))
    if not left or (signed := signed_model(model, watch.tick)) is None:
        return report
    other = check(signed.model, questions=left)
    found = _with_verdict(other, "proved", "refuted", "likely_false")
    kept = f"No sign ever changes in {joined([*signed.signs])}. " if signed.signs else ""
    for question, own in found.items():
        reason = f"{kept}Some kinks are never reached. {own.reason}".replace(f" {BY_REDUCE}", "")
        scope = "smooth region" if signed.assumes else own.scope
        found[question] = replace(own, assumes=signed.assumes + own.assumes, scope=scope, reason=reason)
    return _joined(replace(report, timed_out=other.timed_out), found, signed=_on(other, found))


def _past_kinks(report: Report, model: OdeModel, check: Check, watch: Watch) -> Report:
    """On the side of the kinks at the start that proves most."""
    left = set(QUESTIONS_PAST_KINKS).intersection(_with_verdict(report, "undecided"))
    best, most, tried = report, 0, set()
    for lead in islice(_leads(model), _MOST_LEADS if len(model.states) <= _MANY_STATES else _FEW_LEADS):
        if most == len(left) or best.timed_out:
            break
        if (entered := model_past_kinks(model, lead, watch.tick)) is None or entered.modes in tried:
            continue
        tried.add(entered.modes)
        if not has_regular_start(replace(Problems(entered, 1).whole, outputs=()), watch.tick):
            continue  # no rank would be full, and looking for resting states is slow
        other = check(entered, questions=left)
        if len(found := _with_verdict(other, "proved")) > most:
            how = "" if entered.modes == without_flat_powers(model, watch.tick).modes else _how_left(model, lead)
            found = {question: replace(own, reason=how + own.reason) for question, own in found.items()}
            best, most = _joined(report, found, past_kinks=_on(other, found), lead=lead), len(found)
        best = replace(best, timed_out=other.timed_out)
    return best


def _leads(model: OdeModel) -> Iterator[HeldInput]:
    """The free inputs differ, lest they cancel."""
    for size in (1, -1, 8, -8) if model.free_inputs else (1,):
        sizes = (abs(size) if name in model.positive else size for name in model.free_inputs)
        inputs = tuple(own * place for place, own in enumerate(sizes, 1))
        yield from (HeldInput(mode, inputs) for mode in range(len(model.modes)))


def _how_left(model: OdeModel, lead: HeldInput) -> str:
    values = (*lead.inputs, *model.modes[lead.mode].values)
    held = [f"{name} = {value}" for name, value in zip(model.inputs, values, strict=True)]
    return f"The start is on a kink, and leaves it at once{f' under {joined(held)}' if held else ''}. "


def _by_tangent(report: Report, model: OdeModel, check: Check, watch: Watch) -> Report:
    """From how the outputs answer to a change of a singular start."""
    open_result = _with_verdict(report, "undecided").get("observability_at_x0")
    if open_result is None or (tangent := tangent_model(model, watch.tick)) is None:
        return report
    other = check(tangent, questions=["observability"])
    if (seen := _with_verdict(other, "proved").get("observability")) is None:
        return replace(report, timed_out=other.timed_out)
    found = _proved(open_result, seen.assumes, reason=OBSERVABLE_AT_X0, rank=open_result.upper_bound)
    return _joined(report, {"observability_at_x0": found}, tangent=other.certificate())


def _by_implication(report: Report, model: OdeModel) -> Report:
    shown = {question: own.assumes for question, own in _with_verdict(report, "proved").items()}
    open_result = _with_verdict(report, "undecided").get("minimality")
    if open_result is None or (assumes := minimality_assumes(model, shown)) is None:
        return report
    reason = "It is accessible, and observable at x0: no analytic system with fewer states has this input-output map."
    full = open_result.upper_bound
    return _joined(
        report, {"minimality": _proved(open_result, assumes, reason=reason, lower_bound=full, lie_rank=full)}
    )


def _proved(result: Any, assumes: tuple[str, ...], **figures: Any) -> Any:
    return replace(result, verdict="proved", assumes=assumes, scope="smooth region" if assumes else None, **figures)


def _on(report: Report, questions: Iterable[str]) -> dict[str, Any]:
    """Its certificate, with the claims on those questions only."""
    certificate = report.certificate()
    return certificate | {"claims": {question: certificate["claims"][question] for question in questions}}


def _joined(report: Report, found: Mapping[str, Any], **evidence: Any) -> Report:
    """With the results `found`, which rest on that further evidence."""
    first = report._evidence
    assert isinstance(first, OdeEvidence)
    assumes = {**(first.assumes or {}), **{question: own.assumes for question, own in found.items()}}
    return replace(report, **found, _evidence=replace(first, assumes=assumes, **evidence)) if found else report
