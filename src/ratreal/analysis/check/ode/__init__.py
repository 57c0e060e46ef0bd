"""Is this ODE model observable and identifiable, accessible, minimal?"""

import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ratreal.analysis.check.ode.crossing import ranks_across_kinks
from ratreal.analysis.check.ode.smaller import smaller_model
from ratreal.analysis.check.ode.undefined import refuse_if_never_measured, refuse_if_undefined
from ratreal.analysis.check.ode.verdicts import OdeVerdicts
from ratreal.analysis.check.parts import MOST_PARTS, known_from
from ratreal.analysis.check.report import Report
from ratreal.errors import RatrealError
from ratreal.jets.ode import measures as ranks
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.certificate import Crossing, OdeEvidence
from ratreal.proofs.ode.fields import OBSERVABILITY, FieldWitness
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.ode.witnesses import Weights, upper_bound
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.search.ode.detours import better_ranks
from ratreal.search.ode.fields import find_fields
from ratreal.search.ode.ranks import OdeRankSearch, Outcome, Rank
from ratreal.search.ode.scalings import find_witnesses
from ratreal.text import counted
from ratreal.watch import TimeUp, Watch

MEASURES = dict(zip(QUESTIONS, (ranks.unknown_rows, ranks.start_rows, ranks.columns, ranks.pairing), strict=True))
# For vector fields, in steps × terms over all jets: a few tenths of a second. `identify` has no such limit.
_ALLOWANCE = 100_000
# From here on, rows over all the states cost several times as much as rows over the unknowns alone.
_MANY_KNOWN_STATES = 24


def check_ode(
    model: OdeModel,
    *,
    questions: Iterable[str],
    seed: int,
    watch: Watch,
    experiments: int = 1,
    allowance: float = _ALLOWANCE,
) -> Report:
    """Of `questions`, those that do not apply to the model are left out, unless that is all of them.

    With an `allowance` of 0, no vector field and no smaller model is looked for.
    """
    return _check(model, questions, seed, watch, experiments, allowance, may_cross=True)


def check_near_start(model: OdeModel, *, questions: Iterable[str], seed: int, watch: Watch, experiments: int) -> Report:
    """For full ranks of a model that stands for another near its start only, and so is followed across no kink."""
    return _check(model, questions, seed, watch, experiments, 0, may_cross=False)


def _check(
    model: OdeModel,
    questions: Iterable[str],
    seed: int,
    watch: Watch,
    experiments: int,
    allowance: float,
    *,
    may_cross: bool,
) -> Report:
    problems, wanted = Problems(model, experiments), set(questions)
    asked = [question for question in QUESTIONS if question in wanted & problems.applicable]
    if not asked:
        need = (
            "initial values. Add lines such as x(0) = 1"
            if "accessibility" in problems.applicable
            else "states. Ask for observability"
        )
        raise RatrealError(f"{min(wanted)} needs {need}.")
    rng = random.Random(seed)
    witnesses: dict[str, list[Weights]] = {}
    fields: dict[str, FieldWitness] = {}
    outcomes, finished = {question: Outcome() for question in asked}, set()
    detour, forward, smaller = None, Rank(), None
    with suppress(TimeUp):
        watch.begin("the start")
        problems.prepare(watch.tick)
        if not problems.is_analytic("observability"):
            refuse_if_undefined(problems, watch)
        refuse_if_never_measured(problems)
        # What is hidden with x0 known bounds the rank at x0 too.
        for question in dict.fromkeys(["observability"] * ("observability_at_x0" in asked) + asked):
            watch.begin("scalings and conserved sums")
            with suppress(Singular):
                witnesses[question] = find_witnesses(question, problems[question], rng, watch)
        for question in asked:
            watch.begin(question.replace("_", " "))
            most = upper_bound(question, problems, witnesses, fields)
            if question == "observability":
                for forward in _forward_ranks(problems, most, rng, watch):
                    outcomes[question] = Outcome(forward)
            if outcomes[question].proved.value < most and (program := problems.for_jets(question)) is not None:
                search = OdeRankSearch(program, MEASURES[question], most, rng, watch)
                outcomes[question] = search.outcome
                with suppress(Singular):
                    search.run(wants_error_bound=question != "minimality" and problems.is_analytic(question))
            is_short = outcomes[question].proved.value < most
            if question == "observability" and is_short and not problems.is_analytic(question):
                least = outcomes[question].proved.value
                for better in better_ranks(problems[question].program, least, most, rng, watch):
                    detour, problems.regular_starts[question], outcomes[question] = better
            outcome, kept = outcomes[question], len(problems[question].kept)
            if question in OBSERVABILITY and outcome.proved.value < most:
                watch.begin("vector fields")
                witness = find_fields(question, problems, outcome.proved, rng, watch, allowance)
                if kept - len(witness.directions) < most:
                    fields[question] = witness
            is_open = question in OBSERVABILITY and outcome.error_bound is None
            if may_cross and is_open and _may_gain(question, problems, outcomes):
                most = upper_bound(question, problems, witnesses, fields)
                for higher in ranks_across_kinks(question, problems, outcome.proved.value, most, rng, watch):
                    outcomes[question], detour = higher, None if question == "observability" else detour
            if question == "minimality" and allowance and outcome.proved.value < most:
                smaller = smaller_model(model, outcome.proved.value, most, rng, watch)
            finished.add(question)

    if forward.value and forward.value > (outcome := outcomes["observability"]).proved.value:  # time ran out
        outcome.proved = forward
    findings = OdeVerdicts(problems, witnesses, fields, outcomes, finished, smaller=smaller)
    if "observability" in finished and (undecided := findings.observability().undecided):
        reports = []
        for part in _single_outputs(problems, outcomes["observability"].proved.value):
            with suppress(RatrealError):  # an output that is never defined is refused if it stands alone
                reports.append(
                    _check(part, ["observability"], seed, watch, experiments, allowance, may_cross=may_cross)
                )
        findings = replace(findings, known=known_from(reports, undecided))
    trials = {question: trial for question in asked if (trial := outcomes[question].proved.trial) is not None}
    assumes = {question: findings.proof_assumes(question) for question in asked}
    crossings = {q: Crossing(own.drive, own.crossed.evidence) for q, own in outcomes.items() if own.crossed}
    maps = smaller.maps if smaller else ()
    return Report(
        seed=seed,
        states=len(model.states) - bool(model.clock),
        neurons=0,
        parameters=len(model.parameters),
        parameter_names=model.parameters,
        warnings=model.warnings,
        equation=_equation(model),
        timed_out=len(finished) < len(asked),
        **{question: getattr(findings, question)() if question in asked else None for question in QUESTIONS},
        _summary=model.summary + (f"; {counted(experiments, 'experiment')}" if experiments > 1 else ""),
        _footnote=findings.advice(asked),
        _counts_time=bool(model.clock),
        _evidence=OdeEvidence(model, problems.experiments, witnesses, trials, assumes, fields, detour, crossings, maps),
    )


def _may_gain(question: str, problems: Problems, outcomes: Mapping[str, Outcome]) -> bool:
    """Crossing kinks is slow, and cannot fill the rank at x0 if it has failed to with x0 known."""
    if question == "observability":
        return True
    known = None if problems.asks_for_states else outcomes.get("observability")
    return problems.is_analytic(question) and (not known or known.proved.value == len(problems["observability"].names))


def _single_outputs(problems: Problems, rank: int) -> Iterator[OdeModel]:
    """The model with one of its outputs, for each that so few unknowns reach that it may determine them all."""
    model = problems.model
    for place, name in enumerate(model.outputs if 1 < len(model.outputs) <= MOST_PARTS else ()):
        modes = tuple(replace(mode, outputs=(mode.outputs[place],)) for mode in model.modes)
        part = replace(model, outputs=(name,), modes=modes)
        if 0 < len(Problems(part, problems.experiments)["observability"].kept) <= rank:
            yield part


def _forward_ranks(problems: Problems, most: int, rng: random.Random, watch: Watch) -> Iterator[Rank]:
    program = problems["observability"].program
    is_large = len(program.initial) >= _MANY_KNOWN_STATES and problems.is_analytic("observability")
    if is_large and program.seeds_at(True).are_independent:
        from ratreal.search.study.models import forward_ranks

        yield from forward_ranks(program, most, rng, watch)


def _equation(model: OdeModel) -> str:
    if model.source is not None:
        return model.source
    from ratreal.formats.writers.ode_writer import write_ode

    try:
        return write_ode(model).rstrip()
    except RatrealError:
        return "(the equations have no form as text)"
