"""The order of work: a cheap exact attempt, then two samples in step, then exact work on what they call unique."""

import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expression import Expression, evaluate, substitute, symbol
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.solutions import (
    SOLUTION_EVIDENCE,
    ProvedSolutions,
    SolutionEvidence,
    SymmetryEvidence,
    check_solutions,
)
from ratreal.proofs.ode.symmetries import Images, check_symmetry, turned_negative
from ratreal.proofs.ode.uniqueness import ExactDerivation
from ratreal.proofs.reading import Rejected
from ratreal.search.ode.solutions import twins
from ratreal.search.ode.solutions.counting import is_unique, orbit_count, rotated_share
from ratreal.search.ode.solutions.equations import Knowledge
from ratreal.search.ode.solutions.findings import Findings, Twin, Uniqueness
from ratreal.search.ode.solutions.prover import Prover
from ratreal.search.ode.solutions.sample import Sample
from ratreal.search.ode.solutions.solver import Solver
from ratreal.search.ode.solutions.switches import uncovered_functions
from ratreal.watch import Watch

# For the exact search: terms of one relation, terms of all, and orders of elimination. They take about 1 s and 3 s.
_QUICK_PROOF = (300, 30_000, 2)
_LONG_PROOF = (3_000, 150_000, 3)


class Inquiry:
    def __init__(self, program: Program, functions: Mapping[str, Expression], rng: random.Random, watch: Watch) -> None:
        self._program, self._functions, self._rng, self._watch = program, functions, rng, watch
        watch.begin("uniqueness")
        self._rational = RationalProgram(program, functions, watch.tick)
        self._uncovered = []
        with suppress(TooLarge):
            self._uncovered = uncovered_functions(self._rational)
        extra = [own.function.expression() for own in self._uncovered]
        self._samples = [Sample(self._rational, extra, rng, watch.tick) for _ in range(2)]
        self._start = self._samples[0].start
        self._is_local = {
            target: _agreed(sample.is_locally_identifiable(target) for sample in self._samples)
            for target in (*map(symbol, program.unknowns), *functions.values())
        }
        self._invariants = [target for target, is_local in self._is_local.items() if is_local]
        self._prover = Prover(ExactDerivation(self._rational, self._start), self._uncovered)
        self._sampled: dict[Expression, bool] = {}
        self._count: int | None = None
        self._rotated = Fraction(0)
        self._symmetries: dict[tuple[int, ...], SymmetryEvidence] = {}
        self._certificate: Any = None
        self._proved = ProvedSolutions()
        self._reason = "The search had not ended."

    def run(self) -> Iterator[Findings]:
        yield self._findings()
        self._prove(*_QUICK_PROOF)
        self._offer(twins.sign_changes(self._rational))
        self._certify()
        yield self._findings()
        if not self._proved.unique_variables.issuperset(self._program.unknowns):
            with suppress(TooLarge):
                yield from self._solve()
            is_certain = self._samples[0].telling_length is not None
            self._reason = (
                "The elimination passed its limits on size."
                if is_certain
                else "The known initial values are special, so no number of derivatives is known to be enough."
            )
            yield self._findings()
            self._prove(*_LONG_PROOF)
            self._certify()
        yield self._findings()

    def _solve(self) -> Iterator[Findings]:
        """The second sample repeats just the attempts that brought the first something."""
        extra = [own.function for own in self._uncovered]
        shared: set[Any] = set()
        solvers = first, second = [Solver(Knowledge(sample, extra), shared, self._rng) for sample in self._samples]
        for effort in first.attempts():
            self._watch.update(f"{len(first.knowledge.unsolved)} unknowns left")
            if second.solutions is None:
                second.attempt(effort)
            self._compare(solvers)
            yield self._findings()
        if first.solutions is not None:
            for _ in second.attempts():
                self._compare(solvers)
                yield self._findings()
            self._offer(twins.permutations(first.sample, first.solutions))
            self._certify()
            with suppress(ZeroDivisionError):
                self._count = _agreed(orbit_count(solver, self._invariants, self._rng) for solver in solvers)
                names = [n for n in self._program.unknowns if self._is_local[symbol(n)] and n not in self._program.real]
                self._rotated = _agreed(rotated_share(solver, names) for solver in solvers) or Fraction(0)

    def _compare(self, solvers: list[Solver]) -> None:
        for target, is_local in self._is_local.items():
            if is_local is False or (is_local is None and any(solver.sample.gauge for solver in solvers)):
                continue
            if (verdict := _agreed(is_unique(solver, target) for solver in solvers)) is not None:
                self._sampled[target] = verdict

    def _prove(self, limit: int, work: int, shuffles: int) -> None:
        """Goes for all that may be unique, and for the symmetries that are missing."""
        self._watch.update("exact derivations")
        is_missing = self._count is not None and len(self._symmetries) + 1 < min(self._count, twins.MOST_SYMMETRIES)
        moved = {
            *map(symbol, self._proved.moved_variables),
            *(self._functions[k] for k in self._proved.moved_functions),
        }

        def is_wanted(target: Expression) -> bool:
            may_be_unique = self._sampled.get(target, True) and target not in moved
            return self._is_local[target] is not False and (may_be_unique or is_missing)

        names = [name for name in self._program.unknowns if is_wanted(symbol(name))]
        keys = [key for key, function in self._functions.items() if is_wanted(function)]
        self._prover.prove(names, keys, limit, work, shuffles)
        self._offer(twins.other_roots(self._prover.derivation, self._prover.chain))

    def _offer(self, candidates: Iterable[Images]) -> None:
        """Keeps each symmetry that leads to an orbit not reached before, as far as the invariants tell."""
        program, tick, rule = self._program, self._watch.tick, self._start.rule
        targets = self._invariants or ([] if self._samples[0].kernel else list(self._is_local))
        true = tuple(map(int, evaluate(targets, rule)))
        for images in candidates:
            with suppress(Rejected, RatrealError, ZeroDivisionError):
                moved = check_symmetry(program, images, self._start, tick)
                orbit = tuple(map(int, evaluate(substitute(targets, moved), rule)))
                if orbit != true and orbit not in self._symmetries and len(self._symmetries) < twins.MOST_SYMMETRIES:
                    is_never = turned_negative(program, moved, tick)
                    point = None if is_never else twins.positive_point(program, moved, self._rng, tick)
                    self._symmetries[orbit] = SymmetryEvidence(images, point)

    def _certify(self) -> None:
        """Nothing counts as proved until the checker has read it afresh."""
        evidence = SolutionEvidence(
            self._start.key, self._start.prime, self._prover.derivations, list(self._symmetries.values())
        )
        certificate = SOLUTION_EVIDENCE.write(evidence)
        if certificate != self._certificate:
            self._proved = check_solutions(self._program, self._functions, certificate, self._watch.tick)
            self._certificate = certificate

    def _verdict(self, target: Expression, is_proved_unique: bool, is_moved: bool) -> Uniqueness | None:
        is_local, is_unique = self._is_local[target], self._sampled.get(target)
        if is_proved_unique:
            return Uniqueness("globally", "proved")
        if is_local is False:
            return Uniqueness("no", "sampled")
        if is_local and is_moved:
            return Uniqueness("locally", "proved")
        if is_unique is not None and not is_moved:
            return Uniqueness("globally" if is_unique else "locally", "sampled")
        return Uniqueness("at least locally", "sampled") if is_local else None

    def _findings(self) -> Findings:
        proved, unknowns = self._proved, self._program.unknowns
        variables = {
            name: self._verdict(symbol(name), name in proved.unique_variables, name in proved.moved_variables)
            for name in unknowns
        }
        functions = {
            key: self._verdict(function, key in proved.unique_functions, key in proved.moved_functions)
            for key, function in self._functions.items()
        }
        is_one = proved.unique_variables.issuperset(unknowns)
        count = 1 if is_one else self._count
        verdicts = [None if own is None else own.identifiable for own in (*variables.values(), *functions.values())]
        is_open = count is None or None in verdicts or "at least locally" in verdicts
        has_second = bool(proved.symmetries) or "locally" in verdicts or count not in (None, 1)
        reasons = [self._reason] if is_open else []
        is_shown = count in (None, len(proved.symmetries) + 1)
        is_sampled = Uniqueness("locally", "sampled") in (*variables.values(), *functions.values()) or not is_shown
        if self._program.initial and is_sampled and (terms := self._samples[0].telling_length):
            reasons.append(
                f"A sampled second solution matches the first {terms} Taylor terms of the outputs. "
                "From known initial values a later term may still rule it out."
            )
        return Findings(
            variables={name: verdict for name, verdict in variables.items() if verdict is not None},
            functions={key: verdict for key, verdict in functions.items() if verdict is not None},
            solutions=count,
            solutions_evidence=None if count is None else "proved" if is_one else "sampled",
            symmetries=tuple(map(Twin, map(self._moved_only, proved.symmetries), proved.positive)),
            positive=self._positive(count) if has_second else None,
            certificate=self._certificate,
            reason=" ".join(reasons),
        )

    def _moved_only(self, images: Images) -> dict[str, Expression]:
        expanded = zip(images, self._rational.expanded(list(images.values())), strict=True)
        return {name: own for name, image in expanded if (own := image.expression()) is not symbol(name)}

    def _positive(self, count: int | None) -> str:
        """A whole orbit lies outside the domain if a variable that is constant on it is negative or not real."""
        if "yes" in self._proved.positive:
            return "yes"
        negative = (turned_negative(self._program, images, self._watch.tick) for images in self._proved.symmetries)
        outside = sum(any(self._is_local[symbol(name)] for name in names) for names in negative)
        return "never" if count is not None and count - 1 in (outside, count * self._rotated) else "unknown"


def _agreed(answers: Iterable[Any]) -> Any:
    """What both samples say, or None."""
    first, second = answers
    return first if first == second else None
