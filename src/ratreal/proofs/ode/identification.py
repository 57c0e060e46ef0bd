"""The certificate of `identify`: that of `check` for the rank, the global part's, and the verdicts that follow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.expressions.notation import formula_text
from ratreal.models.ode import OdeModel
from ratreal.proofs.claims import Verification
from ratreal.proofs.ode.formulas import FORMULA
from ratreal.proofs.ode.identifiable import AT_LEAST_LOCALLY, GLOBALLY, LOCALLY, NO, LocalProof
from ratreal.proofs.ode.solutions import check_solutions
from ratreal.proofs.ode.verify import checked_ranks
from ratreal.proofs.reading import (
    FORMAT,
    IDENTIFY_KIND,
    KIND,
    Rejected,
    by_name,
    each,
    malformed,
    nullable,
    plain,
    read_fields,
    structure,
    write_fields,
)
from ratreal.text import listed, wrapped
from ratreal.watch import Watch

_CLAIMABLE = (GLOBALLY, LOCALLY, AT_LEAST_LOCALLY, NO)


@dataclass(frozen=True, repr=False)
class IdentifyVerification(Verification):
    """`identifiable` has the verdict on each unknown and function. Formulas are written from what was checked.

    `solutions` is 1 if every unknown that an output depends on is unique.
    """

    identifiable: Mapping[str, str] = field(default_factory=dict)
    combinations: Sequence[str] = ()
    symmetries: Sequence[Mapping[str, str]] = ()
    solutions: int | None = None

    def __repr__(self) -> str:
        lines = [super().__repr__()]
        for verdict in _CLAIMABLE:
            if names := [name for name, own in self.identifiable.items() if own == verdict]:
                title = "not identifiable" if verdict == NO else verdict
                lines += wrapped(f"{title:<21}{', '.join(names)}", 2, hanging=21)
        if self.combinations:
            lines += wrapped(f"{'combinations':<21}{listed(self.combinations, 40, 'and')}", 2, hanging=21)
        for images in self.symmetries:
            lines += wrapped(f"{'symmetry':<21}{', '.join(map(' → '.join, images.items()))}", 2, hanging=21)
        return "\n".join(lines)


@dataclass(frozen=True)
class FunctionClaim:
    """`identifiable` is None if nothing is proved of it."""

    formula: Expression
    identifiable: str | None


@dataclass(frozen=True)
class IdentifyEvidence:
    """`rank` is a certificate of `check`, and `solutions` the data for `check_solutions`."""

    rank: Mapping[str, Any]
    unknowns: Mapping[str, str]
    functions: Sequence[FunctionClaim]
    combinations: Sequence[Expression]
    solutions: Any

    def certificate(self) -> dict[str, Any]:
        return {"kind": IDENTIFY_KIND, "format": FORMAT} | write_fields(vars(self), _EVIDENCE)


def verify_identification(model: OdeModel, data: Mapping[str, Any], watch: Watch) -> IdentifyVerification:
    """Raises `Rejected` unless all holds."""
    evidence = IdentifyEvidence(**read_fields(data, "the certificate", _EVIDENCE, ("kind", "format")))
    claims, on_rank, problems = checked = checked_ranks(model, evidence.rank, watch)
    if "observability" not in claims or on_rank.assumes is None or on_rank.signed is not None:
        raise malformed("its proof of the rank")
    problem, proof = (
        problems["observability"],
        LocalProof(problems, on_rank, claims["observability"]["rank"], watch.tick),
    )
    functions = asked_globally((own.formula for own in evidence.functions), evidence.combinations)
    claimed = [*(FunctionClaim(symbol(name), own) for name, own in evidence.unknowns.items()), *evidence.functions]
    if not set(symbols_in([*(own.formula for own in claimed), *evidence.combinations])) <= set(problem.names):
        raise Rejected("it speaks of a name that is no unknown")

    watch.begin("solutions")
    proved = check_solutions(problem.program, functions, evidence.solutions, watch.tick)
    unique = {*map(symbol, proved.unique_variables), *map(functions.__getitem__, proved.unique_functions)}
    moved = {*map(symbol, proved.moved_variables), *map(functions.__getitem__, proved.moved_functions)}

    watch.begin("functions and combinations")
    for own in claimed:
        local = proof.verdict(own.formula)
        is_finite_and_moved = local == AT_LEAST_LOCALLY and own.formula in moved
        if own.identifiable not in (None, local, own.formula in unique and GLOBALLY, is_finite_and_moved and LOCALLY):
            raise Rejected(f"the evidence does not show its verdict on {own.formula!r:.60}")
    if evidence.combinations and not combinations_hold(evidence.combinations, proof):
        raise Rejected("its combinations are not shown to be independent and identifiable")
    return IdentifyVerification(
        True,
        f"The certificate is valid for this model{checked.setting}. It shows:",
        claims,
        experiments=on_rank.experiments,
        identifiable={formula_text(own.formula): own.identifiable for own in claimed if own.identifiable},
        combinations=list(map(formula_text, evidence.combinations)),
        symmetries=[{name: formula_text(image) for name, image in images.items()} for images in proved.symmetries],
        solutions=1 if unique.issuperset(map(symbol, problem.kept)) else None,
    )


def asked_globally(functions: Iterable[Expression], combinations: Iterable[Expression]) -> dict[str, Expression]:
    """By their places. The combinations tell the solutions of the reduced model apart."""
    return {str(place): own for place, own in enumerate([*functions, *(c for c in combinations if c.operands)])}


def combinations_hold(combinations: Sequence[Expression], proof: LocalProof) -> bool:
    return (
        set(symbols_in(combinations)) <= set(proof.problems["observability"].names)
        and all(proof.verdict(own) == AT_LEAST_LOCALLY for own in combinations)
        and proof.are_independent(combinations)
    )


_VERDICT = plain(lambda data: data in _CLAIMABLE)
_EVIDENCE = {
    "rank": plain(lambda data: isinstance(data, Mapping) and (data.get("kind"), data.get("format")) == (KIND, FORMAT)),
    "unknowns": by_name(_VERDICT),
    "functions": each(structure(FunctionClaim, formula=FORMULA, identifiable=nullable(_VERDICT))),
    "combinations": each(FORMULA),
    "solutions": plain(lambda data: True),
}
