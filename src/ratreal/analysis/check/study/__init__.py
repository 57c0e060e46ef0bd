"""Which of a study's unknowns do its experiments determine?"""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ratreal.analysis.check.ode import check_ode
from ratreal.analysis.check.parts import MOST_PARTS, KnownFromParts, known_from
from ratreal.analysis.check.report import Report
from ratreal.analysis.check.study.verdicts import StudyVerdicts
from ratreal.errors import RatrealError
from ratreal.models.study import Study
from ratreal.proofs.study.certificate import StudyEvidence
from ratreal.proofs.study.plain import as_ode_model
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.steady.forgetting import FORGETS
from ratreal.search.study.ranks import StudySearch
from ratreal.watch import TimeUp, Watch


def check_study(study: Study, *, seed: int, watch: Watch, questions: Iterable[str] = ("observability",)) -> Report:
    """The other `questions` are answered only of one plain experiment, as of its ODE model."""
    others, posed = set(questions) - {"observability"}, PosedStudy(study)
    model = as_ode_model(study) if others else None
    if others and model is None:
        raise RatrealError(
            f"{min(others)} is a question about one experiment with no switch, event, dose or steady state, and this "
            "study has more. Ask for observability."
        )
    evidence = StudyEvidence(study)
    report = Report(
        seed=seed,
        states=study.model.state_count,
        neurons=0,
        parameters=len(posed.parameters),
        parameter_names=posed.parameters,
        warnings=study.warnings,
        equation=study.source or study.summary,
        timed_out=False,
        observability=None,
        observability_at_x0=None,
        accessibility=None,
        minimality=None,
        _summary=study.summary,
        _counts_time=bool(study.model.clock),
        _evidence=evidence,
    )
    if "observability" in questions:
        search, is_finished = StudySearch(posed, random.Random(seed), watch), False
        with suppress(TimeUp), watch.running():
            search.run()
            is_finished = True
        lower = search.lower_bound()
        verdicts = StudyVerdicts(search, lower, is_finished=is_finished)
        result = verdicts.result(KnownFromParts())
        if is_finished and result.undecided:
            parts = (check_study(part, seed=seed, watch=watch) for part in _single_outputs(posed, lower.rank))
            result = verdicts.result(known_from(parts, result.undecided))
        evidence = StudyEvidence(study, lower.assumes, lower.trial, search.scalings, lower.crossing)
        if search.forgetting is not None:
            evidence = replace(evidence, assumes=(*lower.assumes, FORGETS), forgetting=search.forgetting)
        shifts = tuple(shift.unknowns for shift in search.shifts)
        evidence = replace(evidence, cut=search.cut.cut if search.cut else None, shifts=shifts)
        assumes = (*evidence.assumes, *search.directions.beyond(lower.assumes))
        evidence = replace(evidence, assumes=assumes, fields=tuple(search.fields))
        report = replace(report, observability=result, timed_out=not is_finished, _table=verdicts.table(result))
    if model is not None:
        plain = check_ode(model, questions=others, seed=seed, watch=watch)
        evidence = replace(evidence, plain=plain.certificate())
        answers = {question: getattr(plain, question) for question in others}
        report = replace(report, timed_out=report.timed_out or plain.timed_out, **answers)
    return replace(report, _evidence=evidence)


def _single_outputs(posed: PosedStudy, rank: int) -> Iterator[Study]:
    """The study with one of its outputs, for each that so few unknowns reach that it may determine them all."""
    study = posed.study
    names = dict.fromkeys(name for each in study.experiments for name in each.outputs)
    for name in names if 1 < len(names) <= MOST_PARTS else ():
        reading = [each for each in posed.experiments.values() if name in each.outputs]
        reached: set[str] = set()
        for each in reading:
            tables = (table for phase in posed.phases(each) for table in (phase.settings, phase.assignments))
            reached |= posed.reaching({name: each.outputs[name]}, posed.initial(each), *tables)
        if 0 < len(reached.intersection(posed.unknowns)) <= rank:
            experiments = (
                replace(each, outputs={name: each.outputs[name]}, steady_outputs={})
                for each in study.experiments
                if name in each.outputs
            )
            yield replace(study, experiments=tuple(experiments), measurements=())
