"""Rechecking the certificate of a study: no search, and nothing taken on trust.

Lemma. Any of the data give a lower bound on the rank: `stretches` says which are expanded, and `expansion` takes their
rank. An upper bound must cover all of them: `outline` lists what they depend on, and `scalings` what leaves them alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ratreal.models.study import Study
from ratreal.proofs.claims import Claims, check_claim
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.ode.verify import verify_ode
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.certificate import StudyEvidence, read_certificate
from ratreal.proofs.study.crossing import checked_crossed_rank
from ratreal.proofs.study.expansion import output_rows, rank_of
from ratreal.proofs.study.fields import checked_directions
from ratreal.proofs.study.outline import Outlines
from ratreal.proofs.study.plain import as_ode_model
from ratreal.proofs.study.points import RealPoint
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.scalings import StudyScaling, all_hold, proved_hidden, upper_bound
from ratreal.proofs.study.shifts import shifts_hold
from ratreal.proofs.study.sides import Open
from ratreal.proofs.study.steady import checked_rest
from ratreal.proofs.study.steady.cuts import CutOutlines
from ratreal.proofs.study.steady.forgetting import FORGETS, ForgetfulOutlines
from ratreal.proofs.study.trials import Expandable, Footing, StudyJet, StudyTrial, series_of
from ratreal.watch import Tick, Watch


def verify_study(study: Study, certificate: Mapping[str, Any], watch: Watch | None = None) -> tuple[Claims, str]:
    """The claims, if they hold, and words for the setting in which they do. Raises `Rejected` otherwise."""
    watch = watch or Watch()
    claims, evidence = read_certificate(certificate, study)
    if others := claims.keys() - {"observability"}:
        if (model := as_ode_model(study)) is None or not isinstance(evidence.plain, Mapping):
            raise Rejected(f"it has no evidence for {min(others)}")
        shown = verify_ode(model, evidence.plain, watch)[0]
        are_shown = all(each in shown and shown[each] | claims[each] == shown[each] for each in others)
        if evidence.plain["experiments"] != 1 or not are_shown:
            raise Rejected("its claims are not those that its evidence shows")
        claims |= {question: shown[question] for question in others}
    if "observability" in claims:
        _check_observability(PosedStudy(study), claims["observability"], evidence, watch)
    return claims, ", with its outputs known at all times" * any(each.outputs for each in study.experiments)


def _check_observability(posed: PosedStudy, claim: dict[str, Any], evidence: StudyEvidence, watch: Watch) -> None:
    unknowns, scalings = posed.unknowns, evidence.scalings
    most, hidden = len(unknowns), set[str]()
    if (directions := checked_directions(posed, evidence.fields, watch.tick)) is None:
        raise Rejected("a vector field that it gives is not shown to leave the data alone")
    if claim["upper_bound"] < most or claim["unobservable"] or scalings or evidence.shifts:
        watch.begin("scalings")
        outlines, trades = Outlines(posed, watch.tick), []
        if evidence.forgetting is not None:
            outlines = ForgetfulOutlines(outlines, posed, evidence.forgetting, watch.tick)
            trades = outlines.trades(unknowns)
        if len(scalings) > len(unknowns) or not all_hold(scalings, outlines.relations, unknowns, watch.tick):
            raise Rejected("a scaling that it gives is none")
        if len(evidence.shifts) > len(unknowns) or not shifts_hold(evidence.shifts, outlines, unknowns, watch.tick):
            raise Rejected("a shift that it gives changes a formula")
        trades += (StudyScaling(shift, {}) for shift in evidence.shifts)
        most = upper_bound(unknowns, outlines.unseen, [*scalings, *trades])
        most = min(most, directions.upper_bound(unknowns, outlines.unseen))
        hidden = directions.moved.union(proved_hidden(unknowns, outlines.unseen, [*scalings, *trades]))
    if (cut := evidence.cut) is not None:
        after = CutOutlines(posed, cut, watch.tick)
        columns = after.columns
        if len(cut.scalings) > len(columns) or not all_hold(cut.scalings, after.relations, columns, watch.tick):
            raise Rejected("a scaling that it gives for the time after a steady state is none")
        most = min(most, after.bound(cut.scalings))
    if not set(claim["unobservable"]) <= hidden:
        raise Rejected("it calls an unknown unobservable that the evidence does not")
    watch.begin("observability")
    least, assumes = 0, tuple[str, ...]()
    if evidence.crossing is not None:
        crossed = checked_crossed_rank(posed, evidence.crossing, watch.tick)
        least, assumes = crossed.rank, crossed.assumes
    elif evidence.trial is not None:
        least, assumes = trial_rank(posed, evidence.trial, watch.tick)
    assumes += (FORGETS,) * (evidence.forgetting is not None) + directions.beyond(assumes)
    check_claim("observability", claim, least, most, len(unknowns))
    if assumes and not evidence.assumes:
        raise Rejected(f"it states no assumption, but rests on this: {' '.join(assumes)[:-1]}")
    if assumes:
        claim["assumes"] = list(assumes)


def trial_rank(posed: PosedStudy, trial: StudyTrial, tick: Tick, without: str = "") -> tuple[int, tuple[str, ...]]:
    """A proved lower bound, and what it assumes. It holds `without` the column of that unknown."""
    columns = [name for name in posed.unknowns if name != without]
    rest = None if trial.rest is None else checked_rest(posed, trial.rest, tick)
    footing, used, blocks = Footing(posed, trial, rest), [], []
    if names := footing.real.outside([*posed.unknowns, *posed.study.model.free_inputs]):
        raise Rejected(f"its point lies outside the domain of {names[0]}")
    point = footing.point
    if isinstance(point, RealPoint):  # these recurrences round differently from the search's
        point = replace(point, precision=2 * point.precision)
    for jet in dict.fromkeys(trial.jets):
        tick()
        try:
            used.append(_expandable(footing, jet, tick))
            blocks.append(output_rows(used[-1].program, point, jet.length, columns, tick))
        except Open:
            raise Rejected(f"nothing in the domain decides how {jet.experiment} starts") from None
        except Singular:
            raise Rejected(f"{jet.experiment} has no series at its point") from None
    return rank_of(point, blocks, tick), footing.assumptions(used)


def _expandable(footing: Footing, jet: StudyJet, tick: Tick) -> Expandable:
    experiment = footing.posed.experiments.get(jet.experiment)
    outputs = {} if experiment is None else experiment.steady_outputs if jet.is_steady else experiment.outputs
    if not jet.outputs or not outputs.keys() >= set(jet.outputs):
        raise Rejected("it names an experiment or an output that the study does not have")
    stretch = footing.stretch(jet.experiment, jet.outputs, is_steady=jet.is_steady)
    if not jet.rounds:
        return footing.expandable(stretch, jet.outputs)
    if jet.is_steady or (start := series_of(stretch.program(jet.outputs), jet.rounds, tick)) is None:
        raise Singular
    return footing.from_series(stretch, start)
