"""`identify` of a study: first what `check` proves of it, and then what its plain experiments add."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ratreal.analysis.check.ode.wording import field_texts
from ratreal.analysis.check.study import check_study
from ratreal.analysis.check.study.results import StudyResult
from ratreal.analysis.identify.merging import with_model
from ratreal.analysis.identify.reduced_study import reduced_study
from ratreal.analysis.identify.result import Identifiability, Identification
from ratreal.analysis.identify.stages import Request
from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expression import Expression, first_irrational, substitute, symbol, symbols_in
from ratreal.expressions.notation import formula_text
from ratreal.expressions.sums import product
from ratreal.models.study import Study
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, NO, UNDECIDED
from ratreal.proofs.ode.identification import FunctionClaim
from ratreal.proofs.study.certificate import StudyEvidence
from ratreal.proofs.study.folding import with_settings
from ratreal.proofs.study.identifiable import StudyProof
from ratreal.proofs.study.identification import StudyIdentifyEvidence
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.side_by_side import SideBySide, copy_name, rational_part, short_names, whole_study
from ratreal.search.study.fields import in_lowest_terms
from ratreal.search.study.invariants import invariants_of
from ratreal.text import counted
from ratreal.watch import Watch

# Of the time, for the rank. The rest lets its bounds become verdicts before the child is ended.
_RANK_SHARE = 0.85
_NOT_PLAIN = "an equilibration, a steady output, a switch, a kink, a later dose or an event"
# What the global part says of such a model.
_NOT_RATIONAL = "Uniqueness is decided for rational models only."
_FROM_A_PART = "Uniqueness was sought only in the outputs that follow rational equations from a given start."
_UNFINISHED = "Uniqueness, and whatever else is missing here, had not been settled when the search ended."
_NO_PART = "Uniqueness is undecided: no output follows rational equations from a given start."
_Functions = Mapping[str, Expression]


@dataclass(frozen=True)
class StudyRequest:
    """As a `Request`."""

    study: Study
    functions: _Functions
    blank: Identification

    def __call__(self, watch: Watch) -> Iterator[Identification]:
        answer = self.blank
        for answer in _StudyStages(self, watch).answers():
            yield _with_open(answer, _UNFINISHED)
        yield _with_open(answer, _UNFINISHED) if answer.timed_out else answer


def study_request(study: Study, read: Callable[[_Functions], _Functions] | None, seed: int) -> StudyRequest:
    """`read` gives the functions, if there are any, from what each name stands for."""
    posed = PosedStudy(study)
    short, signed = short_names(posed), posed.domain.stated.keys() - posed.domain.positive
    names, asked = [*short.values()], read(_meanings(posed)) if read else {}
    blank = Identification(
        seed=seed,
        experiments=len(study.experiments),
        unknowns=len(names),
        upper_bound=len(names),
        parameters=dict.fromkeys(posed.parameters, Identifiability()),
        states=dict.fromkeys(names[len(posed.parameters) :], Identifiability()),
        functions=dict.fromkeys(asked, Identifiability()),
        warnings=study.warnings,
        _summary=study.summary + "; outputs count as known at all times" * any(e.outputs for e in study.experiments),
        _real=tuple(own for name, own in short.items() if name in signed),
    )
    return StudyRequest(study, asked, blank)


def _meanings(posed: PosedStudy) -> _Functions:
    """A state stands for its initial value, unless that comes from an equilibration or a switch."""
    short, found = {name: symbol(own) for name, own in short_names(posed).items()}, {}
    for experiment in (each for each in posed.experiments.values() if each.equilibration is None):
        initial = posed.initial(experiment)
        values = with_settings(list(initial.values()), posed.phases(experiment)[0].settings)
        for state, value in zip(initial, values, strict=True):
            if state != posed.clock and short.keys() >= set(posed.reads(value)):
                with suppress(RatrealError):  # a division by zero
                    found[copy_name(posed, state, experiment)] = substitute([value], short)[0]
    return found | {own.detail: own for own in short.values()}


class _StudyStages:
    def __init__(self, request: StudyRequest, watch: Watch) -> None:
        self._request, self._watch, self._posed = request, watch, PosedStudy(request.study)
        self._short = short_names(self._posed)

    def answers(self) -> Iterator[Identification]:
        request, watch = self._request, self._watch
        watch.begin("the rank")
        shorter = Watch(_RANK_SHARE * max(watch.seconds_left, 1e-3), watch.update)
        report = check_study(request.study, seed=request.blank.seed, watch=shorter)
        rank = report.observability
        assert isinstance(rank, StudyResult)
        assert isinstance(report._evidence, StudyEvidence)
        answer = replace(self._from_rank(rank, report._evidence), timed_out=report.timed_out)
        evidence = StudyIdentifyEvidence(report.certificate(), _proved(answer))
        yield replace(answer, _certificate=evidence.certificate())

        watch.begin("combinations")
        proof = StudyProof(self._posed, report._evidence, rank.rank, watch.tick)
        on_functions = {text: self._of_function(own, proof, rank) for text, own in request.functions.items()}
        directions = map(in_lowest_terms, proof.directions) if proof.evidence.fields else proof.directions
        answer = replace(answer, functions=on_functions, vector_fields=tuple(map(field_texts, directions)))
        if rank.rank == rank.upper_bound and not proof.is_exact:
            parameters, states = (
                {name: self._of_function(symbol(name), proof, rank) for name in group}
                for group in (answer.parameters, answer.states)
            )
            answer = replace(answer, parameters=parameters, states=states)
        combinations = self._combinations(proof, answer)
        if rank.rank == rank.upper_bound and (missing := rank.rank - len(combinations)):
            answer = _with_open(answer, f"No formula was found for {counted(missing, 'further combination')}.")
        proved = {text: own.identifiable for text, own in on_functions.items() if own.evidence == "proved"}
        claims = [FunctionClaim(request.functions[text], own) for text, own in proved.items()]
        evidence = StudyIdentifyEvidence(evidence.rank, _proved(answer), claims, combinations)
        answer = replace(
            answer,
            combinations=tuple(map(formula_text, combinations)),
            combinations_evidence="proved" if combinations else None,
            _certificate=evidence.certificate(),
        )
        yield answer
        advice = ""
        if proof.is_exact and len(combinations) == rank.rank:
            watch.begin("the reduced study")
            yield (answer := self._with_reduced(answer, proof, combinations))
            advice = (
                "" if answer.reduced or proof.evidence.shifts or proof.evidence.fields else self._sign_advice(proof)
            )
        if rank.unknowns and not report.timed_out:
            yield from self._from_models(answer, evidence, advice)

    def _from_rank(self, rank: StudyResult, evidence: StudyEvidence) -> Identification:
        """The verdicts that take no further work."""
        blank, is_exact = self._request.blank, rank.rank == rank.upper_bound
        verdicts = {}
        for name, short in self._short.items():
            verdict = NO if name in rank.unobservable else AT_LEAST_LOCALLY if name in rank.observable else UNDECIDED
            if (is_exact and evidence.cut is None) or name in rank.proved_unobservable:
                verdicts[short] = Identifiability(verdict, "proved")
            elif verdict != UNDECIDED and rank.error_bound is not None:
                verdicts[short] = Identifiability(verdict, "bounded", rank.error_bound)
        return replace(
            blank,
            rank=rank.rank,
            upper_bound=rank.upper_bound,
            parameters={name: verdicts.get(name, Identifiability()) for name in blank.parameters},
            states={name: verdicts.get(name, Identifiability()) for name in blank.states},
            assumes=rank.assumes,
            left_open=() if is_exact else (_gap(rank),),
        )

    def _of_function(self, function: Expression, proof: StudyProof, rank: StudyResult) -> Identifiability:
        if (verdict := proof.verdict(function)) != UNDECIDED:
            return Identifiability(verdict, "proved")
        names = set(symbols_in([function]))
        if rank.error_bound is not None and names <= {self._short[name] for name in rank.observable}:
            return Identifiability(AT_LEAST_LOCALLY, "bounded", rank.error_bound)
        if rank.error_bound is not None and function in {symbol(self._short[name]) for name in rank.unobservable}:
            return Identifiability(NO, "bounded", rank.error_bound)
        return Identifiability()

    def _combinations(self, proof: StudyProof, answer: Identification) -> list[Expression]:
        if not proof.is_exact:
            return [symbol(name) for name, verdict in _proved(answer).items() if verdict == AT_LEAST_LOCALLY]
        names = [*self._short.values()]
        found = [own for own in _invariants(proof, names) if proof.verdict(own) == AT_LEAST_LOCALLY]
        found = found if proof.are_combinations(found) else [own for own in found if not own.operands]
        if len(found) < answer.rank and any(len(entries) > 1 for entries in proof.directions):
            with suppress(RatrealError):
                more = self._invariants_of_directions(proof)
                return more if len(more) > len(found) and proof.are_combinations(more) else found
        return found

    def _invariants_of_directions(self, proof: StudyProof) -> list[Expression]:
        """They may take a third of the time that is left."""
        watch, reserve = self._watch, self._watch.seconds_left * 2 / 3

        def tick() -> None:
            watch.tick()
            if watch.seconds_left < reserve:
                raise TooLarge

        rng = random.Random(self._request.blank.seed)
        found = invariants_of(proof.directions, self._posed, self._short, rng, tick)
        return [own for own in found if proof.verdict(own) == AT_LEAST_LOCALLY]

    def _with_reduced(
        self, answer: Identification, proof: StudyProof, combinations: list[Expression]
    ) -> Identification:
        try:
            if (reduced := reduced_study(self._posed, proof, combinations, self._watch.tick)) is not None:
                reduced.text()  # which refuses what no file can hold
        except RatrealError as error:
            return _with_open(answer, f"The reduced model cannot be written as a study: {error}")
        return replace(answer, reduced=reduced and replace(reduced, assumes=answer.assumes))

    def _sign_advice(self, proof: StudyProof) -> str:
        """A reduced study sets the last parameter of each scaling to 1, which takes its sign."""
        fixed = [list(scaling)[-1] for scaling in proof.scalings]
        unsigned = [name for name in fixed if name not in self._posed.domain.positive]
        if not unsigned or not set(unsigned) <= set(self._posed.study.parameters):
            return ""
        return f" The scalings may give a reduced study if you state positive: {', '.join(unsigned)}."

    def _from_models(
        self, answer: Identification, evidence: StudyIdentifyEvidence, advice: str
    ) -> Iterator[Identification]:
        watch, is_reduced = self._watch, answer.reduced is not None
        watch.begin("the experiments side by side")
        whole = whole_study(self._posed, watch.tick)
        is_rational = whole is not None and not first_irrational(
            [*whole.model.roots, *filter(None, whole.model.initial)]
        )
        if whole is None:
            lacking = "Second solutions" if is_reduced else "Second solutions and a reduced model"
            yield (answer := _with_open(answer, f"{lacking} are not sought in a study with {_NOT_PLAIN}.{advice}"))
        elif is_rational or not is_reduced:
            before, earlier = answer, evidence
            for answer, certificate in self._from_model(before, whole):
                evidence = replace(earlier, whole=certificate)
                yield (answer := replace(answer, _certificate=evidence.certificate()))
        if is_rational:
            return
        part = rational_part(self._posed, watch.tick)
        reasons = (reason for reason in answer.left_open if reason != _NOT_RATIONAL)
        yield (answer := replace(answer, left_open=(*reasons, _FROM_A_PART if part else _NO_PART)))
        for found, certificate in self._from_model(answer, part) if part else ():
            yield replace(found, _certificate=replace(evidence, part=certificate).certificate())

    def _from_model(self, answer: Identification, part: SideBySide) -> Iterator[tuple[Identification, Any]]:
        """Ever better answers, each with the certificate of the ODE model that it rests on, or None."""
        request = Request(part.model, self._request.functions, replace(self._request.blank, experiments=1))
        last, certificate = answer, None
        try:
            for other in request(self._watch):
                if not part.speaks_for_the_study(other.assumes):
                    raise RatrealError(f"it would assume what the bounds may rule out. {' '.join(other.assumes)}")
                last, certificate = with_model(answer, other, part), other._certificate
                yield last, certificate
        except RatrealError as error:
            reason = f"The search for uniqueness ended at the experiments' ODE model: {error}"
            yield _with_open(last, reason), certificate


def _proved(answer: Identification) -> dict[str, str]:
    unknowns = {**answer.parameters, **answer.states}
    return {name: own.identifiable for name, own in unknowns.items() if own.evidence == "proved"}


def _with_open(answer: Identification, sentence: str) -> Identification:
    return replace(answer, left_open=(*answer.left_open, sentence))


def _gap(rank: StudyResult) -> str:
    if rank.must_fix is None:
        return f"The rank is not settled, so there are no combinations. {rank.reason}"
    lacking = counted(rank.upper_bound - rank.rank, "direction")
    return f"No exact vector field was found for {lacking} that the outputs miss, so combinations may be lacking."


def _invariants(proof: StudyProof, names: Sequence[str]) -> list[Expression]:
    """A monomial that no scaling changes for each name, but the last of each scaling, which no other moves."""
    own, found = {list(scaling)[-1]: scaling for scaling in proof.scalings}, []
    for name in (name for name in names if name not in own):
        powers = {name: Fraction(1)} | {last: Fraction(-w[name], w[last]) for last, w in own.items() if name in w}
        scale = math.lcm(*(power.denominator for power in powers.values()))
        above, below = (
            product(proof.scaled(n) ** int(sign * power * scale) for n, power in powers.items() if sign * power > 0)
            for sign in (1, -1)
        )
        found.append(above / below if len(powers) > 1 else symbol(name))
    return found
