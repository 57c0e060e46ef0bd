"""Checking the evidence of what is unique and what is not: derivations and symmetries, read as untrusted data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import fmpq_mpoly, fmpz

from ratreal.errors import RatrealError
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, first_irrational, number, substitute, symbol, symbols_in
from ratreal.expressions.polynomials import MAX_DEGREE
from ratreal.expressions.sums import product, total
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.placement import has_regular_start
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.symmetries import check_symmetry, is_positive_pair, moves, turned_negative
from ratreal.proofs.ode.trials import PRIME_BITS, ModularStart, Singular
from ratreal.proofs.ode.uniqueness import ExactDerivation
from ratreal.proofs.ode.zero import is_proved_nonzero
from ratreal.proofs.reading import (
    ASCII,
    FRACTION,
    Rejected,
    by_name,
    converted,
    each,
    malformed,
    nullable,
    plain,
    row,
    structure,
    within,
)
from ratreal.watch import Tick

# Terms. A longer function is left out, so that it does not cost the unknowns their verdicts.
_LONGEST_FUNCTION = 5_000

Step = list[Any]
_Terms = Sequence[tuple[Fraction, Mapping[str, int]]]


@dataclass(frozen=True)
class SymmetryEvidence:
    """`positive_at` is a point of the domain whose image lies in it too."""

    images: Mapping[str, Expression]
    positive_at: Mapping[str, Fraction] | None


@dataclass(frozen=True)
class SolutionEvidence:
    """The key and the prime give the point at which values are shown to differ from 0."""

    key: str
    prime: int
    derivations: Sequence[Sequence[Step]]
    symmetries: Sequence[SymmetryEvidence]


@dataclass(frozen=True)
class ProvedSolutions:
    """`positive` says of each symmetry whether it can carry a point of the domain to another: yes, never, unknown."""

    unique_variables: frozenset[str] = frozenset()
    unique_functions: frozenset[str] = frozenset()
    moved_variables: frozenset[str] = frozenset()
    moved_functions: frozenset[str] = frozenset()
    symmetries: tuple[dict[str, Expression], ...] = ()
    positive: tuple[str, ...] = ()


def with_bare_outputs(program: Program) -> Program:
    """An output such as log(V) or 2 + exp(V)/log(10) tells just what V does, since those maps are one to one.

    A root or logarithm goes only if its argument starts positive throughout the domain, which it then does not narrow.
    """

    def is_positive(argument: Expression) -> bool:
        (start,) = substitute([argument], program.initial)
        found = proved_ranges([start], set(program.unknowns) - program.real).get(start)
        return found is not None and found.is_positive

    def bare(output: Expression) -> Expression:
        while first_irrational([output]):
            inner = [operand for operand in output.operands if symbols_in([operand])]
            constants = [operand for operand in output.operands if not symbols_in([operand])]
            is_affine = output.operation in ("+", "-") or (
                output.operation in ("*", "/") and all(map(is_proved_nonzero, constants))
            )
            if len(inner) != 1 or not (
                is_affine or output.operation == "exp" or (output.operation in ("log", "sqrt") and is_positive(*inner))
            ):
                break
            (output,) = inner
        return output

    if not first_irrational(program.outputs) or not has_regular_start(program, lambda: None):
        return program
    return replace(program, outputs=tuple(map(bare, program.outputs)))


def rational_functions(program: Program, functions: Mapping[str, Expression]) -> dict[str, Expression]:
    """Those that are rational functions of the unknowns, and short enough to be expanded."""
    kept = {}
    for key, function in functions.items():
        with suppress(RatrealError):
            expand([function], program.unknowns, _LONGEST_FUNCTION)
            kept[key] = function
    return kept


def check_solutions(program: Program, functions: Mapping[str, Expression], data: Any, tick: Tick) -> ProvedSolutions:
    """None is evidence of nothing."""
    if data is None:
        return ProvedSolutions()
    program = with_bare_outputs(program)
    if first_irrational(program.roots) or program.exponents:
        raise Rejected("the model is not rational")
    functions = rational_functions(program, functions)
    try:
        evidence: SolutionEvidence = SOLUTION_EVIDENCE.read(data, "the evidence on solutions")
        if not fmpz(evidence.prime).is_prime():
            raise Rejected(f"{evidence.prime} is not a prime")
        start = ModularStart(evidence.key, True, evidence.prime)
        derivation = ExactDerivation(RationalProgram(program, functions, tick), start)
        for steps in evidence.derivations:
            derivation.clear()
            relations: list[fmpq_mpoly | None] = []
            for step in steps:
                relations.append(take_step(derivation, step, relations))
        symmetries = [_symmetry(program, own, start, tick) for own in evidence.symmetries]
    except (RatrealError, Singular, ZeroDivisionError) as error:
        raise Rejected(f"the evidence on solutions cannot be replayed: {str(error) or 'its point is a pole'}") from None
    unique = frozenset(filter(derivation.is_known, program.unknowns))
    maps = tuple(images for images, _ in symmetries)
    return ProvedSolutions(
        unique_variables=unique,
        unique_functions=frozenset(
            key
            for key, function in functions.items()
            if derivation.is_known(derivation.rational.stand_ins[key]) or unique.issuperset(symbols_in([function]))
        ),
        moved_variables=frozenset(name for own in maps for name in own if moves(own, symbol(name), start)),
        moved_functions=frozenset(key for key, f in functions.items() if any(moves(own, f, start) for own in maps)),
        symmetries=maps,
        positive=tuple(sign for _, sign in symmetries),
    )


def take_step(derivation: ExactDerivation, step: Any, relations: list[fmpq_mpoly | None]) -> fmpq_mpoly | None:
    """A step names a relation by the place of the step that gave it, and a determined function by its own place."""

    def place(value: Any, count: int = len(derivation.determined)) -> int:
        if type(value) is not int or not 0 <= value < count:
            raise malformed("a step")
        return value

    def relation(value: Any) -> fmpq_mpoly:
        if (found := relations[place(value, len(relations))]) is None:
            raise malformed("a step")
        return found

    match step:
        case ["observe", function]:
            return derivation.observe(place(function))
        case ["define", str(key)] if key in derivation.rational.functions:
            return derivation.define(key)
        case ["derive", source]:
            return derivation.derive(relation(source))
        case ["reduce", source, pivot, str(name)] if name in derivation.places:
            return derivation.reduce(relation(source), relation(pivot), derivation.places[name])
        case ["solve", source]:
            derivation.solve(relation(source))
        case ["split", source, bool(with_known)]:
            derivation.split(relation(source), with_known)
        case ["switch", function, order, part]:
            derivation.switch(place(function), place(order, 2), place(part, 2**31))
        case ["begin", function]:
            derivation.begin(place(function))
        case _:
            raise malformed("a step")
    return None


def _symmetry(
    program: Program, evidence: SymmetryEvidence, start: ModularStart, tick: Tick
) -> tuple[dict[str, Expression], str]:
    images = check_symmetry(program, evidence.images, start, tick)
    if evidence.positive_at is None:
        return images, "never" if turned_negative(program, images, tick) else "unknown"
    if not is_positive_pair(program, images, evidence.positive_at):
        raise Rejected("a symmetry does not carry its point to another in the domain")
    return images, "yes"


def _from_terms(parts: Sequence[_Terms]) -> Expression:
    top, bottom = (
        total(
            number(factor) * product(symbol(name) ** power for name, power in powers.items()) for factor, powers in part
        )
        for part in parts
    )
    return top / bottom


def _to_terms(image: Expression) -> list[_Terms]:
    (function,) = expand([image], symbols_in([image]))
    parts = (function.numerator, function.denominator)
    return [[(factor, powers) for powers, factor in function.terms(part)] for part in parts]


_POLYNOMIAL = each(row(FRACTION, by_name(within(1, MAX_DEGREE))))
_IMAGE = converted(row(_POLYNOMIAL, _POLYNOMIAL), _from_terms, _to_terms)
SOLUTION_EVIDENCE = structure(
    SolutionEvidence,
    key=ASCII,
    prime=within(2 ** (PRIME_BITS - 1), 2**PRIME_BITS),
    derivations=each(each(plain(lambda step: isinstance(step, list)))),
    symmetries=each(structure(SymmetryEvidence, images=by_name(_IMAGE), positive_at=nullable(by_name(FRACTION)))),
)
