"""The work of `identify`, cheapest first. Each stage yields all that is known by then."""

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ratreal.analysis.check.ode import check_ode
from ratreal.analysis.check.ode.results import IdentifiabilityResult
from ratreal.analysis.check.ode.wording import field_texts
from ratreal.analysis.check.report import Report
from ratreal.analysis.identify.comparison import OutputComparison
from ratreal.analysis.identify.reduction import ReducedModel, reduced_model
from ratreal.analysis.identify.result import EVIDENCE, Identifiability, Identification
from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expression import Expression, first_irrational, symbol, symbols_in
from ratreal.expressions.notation import formula_text
from ratreal.models.ode import OdeModel
from ratreal.proofs.ode.certificate import OdeEvidence
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, GLOBALLY, LOCALLY, NO, UNDECIDED, LocalProof
from ratreal.proofs.ode.identification import FunctionClaim, IdentifyEvidence, asked_globally, combinations_hold
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.witnesses import scaling_fields
from ratreal.search.ode.combinations import Invariants, find_invariants, sampled_invariants
from ratreal.search.ode.solutions import Findings, Uniqueness, global_findings
from ratreal.text import counted
from ratreal.watch import Tick, Watch

_QUESTION = "observability"
# For vector fields: about ten seconds, which leaves most of the default time to the global part.
_ALLOWANCE = 4_000_000


@dataclass(frozen=True)
class Request:
    """`blank` is the answer that knows nothing. `functions` are in the unknowns, under the keys of `blank`."""

    model: OdeModel
    functions: Mapping[str, Expression]
    blank: Identification

    def __call__(self, watch: Watch) -> Iterator[Identification]:
        return _Stages(self, watch).answers()


class _Stages:
    def __init__(self, request: Request, watch: Watch) -> None:
        self._model, self._functions, self._blank = request.model, request.functions, request.blank
        self._watch, self._rng = watch, random.Random(request.blank.seed)
        self._problems = Problems(self._model, self._blank.experiments)
        self._combinations: list[Expression] = []
        self._reduced: ReducedModel | None = None
        self._findings: Findings | None = None
        self._left_open: list[str] = []

    def answers(self) -> Iterator[Identification]:
        self._watch.begin("the start")
        self._problems.prepare(self._watch.tick)
        self._take(self._check(self._watch))
        yield self._answer()
        self._watch.tick()
        if not self._proof.is_exact:
            self._seek_vector_fields()
            yield self._answer()
        self._watch.begin("combinations")
        try:
            blocks = self._proved_blocks() if self._proof.is_exact else self._sampled_blocks()
        except TooLarge:
            blocks = None
            self._left_open.append("The vector fields are too long to give combinations and a reduced model.")
        self._list_combinations(blocks)
        yield self._answer()
        if blocks is not None:
            self._watch.begin("the reduced model")
            self._reduce(blocks)
            yield self._answer()
        self._watch.begin("solutions")
        functions = asked_globally(self._functions.values(), self._proved_combinations)
        for findings in global_findings(self._problems[_QUESTION].program, functions, self._rng, self._watch):
            self._findings = findings
            yield self._answer()
        if self._findings and self._findings.reason:
            self._left_open.append(self._findings.reason)
            yield self._answer()

    @property
    def _proved_combinations(self) -> list[Expression]:
        return self._combinations if self._proof.is_exact else []

    def _seek_vector_fields(self) -> None:
        """For at most half of the time that is left, since sampled combinations need none."""
        self._watch.begin("vector fields")
        seconds = self._watch.seconds_left / 2
        watch = Watch(seconds, lambda _: self._watch.tick()) if 0 < seconds < math.inf else self._watch
        report = self._check(watch, allowance=_ALLOWANCE)
        self._watch.tick()
        found, before = report.observability, self._rank
        if found and (watch.seconds_left > 0 or (found.rank >= before.rank and found.upper_bound < before.upper_bound)):
            self._take(report)

    def _check(self, watch: Watch, **allowance: float) -> Report:
        """Its search for vector fields has a small allowance, unless it is given another."""
        blank = self._blank
        return check_ode(
            self._model, questions=[_QUESTION], seed=blank.seed, watch=watch, experiments=blank.experiments, **allowance
        )

    def _take(self, report: Report) -> None:
        assert isinstance(report.observability, IdentifiabilityResult)
        assert isinstance(report._evidence, OdeEvidence)
        self._rank, self._rank_certificate = report.observability, report.certificate()
        # What the time limit has left is worth its quick verdicts, so this proof does not tick.
        self._proof = LocalProof(self._problems, report._evidence, self._rank.rank, lambda: None)
        fields = report._evidence.vector_fields.get(_QUESTION)
        names = self._problems[_QUESTION].names
        # A scaling also moves the states whose start is known, which only follow the unknowns.
        scalings = [{name: weight for name, weight in own.items() if name in names} for own in self._rank.scalings]
        self._directions: list[VectorField] = list(fields.directions) if fields else scaling_fields(scalings)
        functions = [*map(symbol, names), *self._functions.values()]
        self._local = {function: self._local_verdict(function) for function in functions}

    def _local_verdict(self, function: Expression) -> Identifiability:
        rank = self._rank
        if (verdict := self._proof.verdict(function)) != UNDECIDED:
            return Identifiability(verdict, "proved")
        if rank.error_bound is not None and set(symbols_in([function])) <= set(rank.observable):
            return Identifiability(AT_LEAST_LOCALLY, "bounded", rank.error_bound)
        if rank.error_bound is not None and function.operation == "symbol" and function.detail in rank.unobservable:
            return Identifiability(NO, "bounded", rank.error_bound)
        return Identifiability()

    def _impatient_tick(self) -> Tick:
        """Better combinations may take a third of the time that is left. The later stages need the rest."""
        reserve = self._watch.seconds_left * 2 / 3

        def tick() -> None:
            self._watch.tick()
            if self._watch.seconds_left < reserve:
                raise TooLarge

        return tick

    def _proved_blocks(self) -> list[Invariants]:
        problem, tick = self._problems[_QUESTION], self._watch.tick
        blocks = find_invariants(self._directions, problem.program, self._rng, self._impatient_tick())
        if blocks and not combinations_hold(self._with_the_determined(blocks), replace(self._proof, tick=tick)):
            return [replace(block, formulas=(), coordinates=None) for block in blocks]
        return blocks

    def _sampled_blocks(self) -> list[Invariants] | None:
        """Where vector fields are lacking. None unless the model is rational and its rank is settled."""
        rank, program = self._rank, self._problems[_QUESTION].program
        lacking = counted(rank.upper_bound - rank.rank, "direction")
        self._left_open.append(rank._gap or f"No exact vector field was found for {lacking} that the outputs miss.")
        if rank.fix is None or first_irrational(program.roots):
            self._left_open.append("So combinations may be lacking, and there is no reduced model.")
            return None
        moved, pivots = (
            [name for name in names if name in program.unknowns] for names in (rank.unobservable, rank.fix)
        )
        terms = self._proof.evidence.trials[_QUESTION].length
        return [sampled_invariants(moved, pivots, terms, program, self._rng, self._impatient_tick())]

    def _with_the_determined(self, blocks: list[Invariants]) -> list[Expression]:
        moved = {name for block in blocks for name in block.moved}
        alone = (symbol(name) for name in self._problems[_QUESTION].kept if name not in moved)
        return [*alone, *(formula for block in blocks for formula in block.formulas)]

    def _list_combinations(self, blocks: list[Invariants] | None) -> None:
        found = list(map(symbol, self._rank.observable)) if blocks is None else self._with_the_determined(blocks)
        self._combinations = sorted(found, key=lambda own: not set(symbols_in([own])) <= set(self._model.parameters))
        if blocks is not None and (missing := self._rank.rank - len(found)):
            self._left_open.append(f"No formula was found for {counted(missing, 'further combination')}.")

    def _reduce(self, blocks: list[Invariants]) -> None:
        is_exact, problems, tick = self._proof.is_exact, self._problems, self._watch.tick
        program = problems.for_jets(_QUESTION) or problems[_QUESTION].program
        comparison = OutputComparison(program, self._proof.evidence.trials.get(_QUESTION), tick)
        try:
            directions = self._directions if is_exact else []
            reduced = reduced_model(problems, blocks, directions, tick, comparison, self._has_the_rank)
            reduced.text()  # which refuses what no file can hold
        except RatrealError as error:
            blind = "the outputs depend on no unknown. Another start, an input or a further output may change that."
            self._left_open.append(f"There is no reduced model: {error if self._rank.upper_bound else blind}")
            return
        notes = () if is_exact else ("It rests on samples, and is not proved.",)
        self._reduced = replace(reduced, notes=(*reduced.notes, *notes), assumes=self._rank.assumes)

    def _has_the_rank(self, reduced: ReducedModel) -> bool:
        """One that has the outputs' series has at least the rank, so it is enough to count its unknowns."""
        model = reduced.model
        assert isinstance(model, OdeModel)
        if not reduced.implicit:
            return len(model.parameters) + sum(start is None for start in model.initial) == self._rank.rank
        report = check_ode(model, questions=[_QUESTION], seed=self._blank.seed, watch=self._watch, allowance=0)
        self._watch.tick()
        found = report.observability
        return isinstance(found, IdentifiabilityResult) and found.rank == found.unknowns == self._rank.rank

    def _verdict(self, function: Expression, found: Uniqueness | None) -> Identifiability:
        """The local verdict, refined by what the global part has `found`."""
        local = self._local[function]
        if found is None or local.identifiable == NO:
            return local
        if found.identifiable == GLOBALLY:
            return Identifiability(GLOBALLY, found.evidence, found.error_bound)
        if local.identifiable == UNDECIDED:
            # From a known start a rank may pause and rise again, so only a settled one supports a "no".
            is_supported = found.identifiable != NO or self._rank.fix is not None
            return Identifiability(found.identifiable, "sampled") if is_supported else local
        if found.identifiable != LOCALLY:
            return local
        evidence = max(local.evidence, found.evidence, key=EVIDENCE.index)
        bound = (local.error_bound or 0) + (found.error_bound or 0)
        return Identifiability(LOCALLY, evidence, bound if evidence == "bounded" else None)

    def _answer(self) -> Identification:
        blank, rank, findings = self._blank, self._rank, self._findings
        on_unknowns, on_functions = (findings.variables, findings.functions) if findings else ({}, {})
        unknowns = {n: self._verdict(symbol(n), on_unknowns.get(n)) for n in (*blank.parameters, *blank.states)}
        functions = {
            text: self._verdict(function, on_functions.get(str(place)))
            for place, (text, function) in enumerate(self._functions.items())
        }
        shifts = [{name: "1"} for name in self._problems[_QUESTION].dropped]
        answer = replace(
            blank,
            rank=rank.rank,
            upper_bound=rank.upper_bound,
            parameters={name: unknowns[name] for name in blank.parameters},
            states={name: unknowns[name] for name in blank.states},
            functions=functions,
            combinations=tuple(map(formula_text, self._combinations)),
            combinations_evidence=("proved" if self._proof.is_exact else "sampled") if self._combinations else None,
            vector_fields=(*(field_texts(own.entries) for own in self._directions), *shifts),
            reduced=self._reduced,
            assumes=rank.assumes,
            left_open=tuple(self._left_open),
            _certificate=self._certificate(unknowns, functions),
        )
        if findings is None:
            return answer
        return replace(
            answer,
            solutions=findings.solutions,
            solutions_evidence=findings.solutions_evidence,
            positive=findings.positive,
            symmetries=tuple(
                field_texts({name: twin.images[name] for name in unknowns if name in twin.images})
                for twin in findings.symmetries
            ),
        )

    def _certificate(self, unknowns: dict[str, Identifiability], functions: dict[str, Identifiability]) -> Any:
        def proved(function: Expression, own: Identifiability) -> str | None:
            """A sampled refinement leaves the proved verdict that it refines."""
            return next((v.identifiable for v in (own, self._local[function]) if v.evidence == "proved"), None)

        return IdentifyEvidence(
            self._rank_certificate,
            {name: verdict for name, own in unknowns.items() if (verdict := proved(symbol(name), own))},
            [FunctionClaim(function, proved(function, functions[text])) for text, function in self._functions.items()],
            self._proved_combinations,
            self._findings.certificate if self._findings else None,
        ).certificate()
