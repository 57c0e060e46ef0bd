"""Short independent invariants of the directions: the combinations of the unknowns that the outputs determine.

Simple forms are tried first, until there are enough invariants and they can be solved for the variables.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq

from ratreal.errors import RatrealError, TooLarge
from ratreal.expressions.expression import Expression
from ratreal.expressions.polynomials import as_fraction
from ratreal.expressions.rational import RationalFunction
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.program import Program
from ratreal.search.ode.combinations.blocks import Block, SampledBlock, blocks_of
from ratreal.search.ode.combinations.candidates import (
    output_derivatives,
    polynomials,
    products,
    subterms,
    transfer_coefficients,
)
from ratreal.search.ode.combinations.coordinates import Coordinates, coordinates
from ratreal.search.ode.combinations.flows import section_invariants
from ratreal.watch import Tick

# An invariant with more terms is neither shortened nor solved for a variable: both would swell.
_MOST_TERMS = 40


@dataclass(frozen=True)
class Invariants:
    """Those of the directions with these `pivots`, which change the `moved`. They are proposed, and not yet checked."""

    moved: Sequence[str]
    pivots: Sequence[str]
    formulas: Sequence[Expression]
    coordinates: Coordinates | None


def find_invariants(
    directions: Sequence[VectorField], program: Program, rng: random.Random, tick: Tick
) -> list[Invariants]:
    return [_invariants(block, tick)[0] for block in blocks_of(directions, program, rng)]


def sampled_invariants(
    moved: Sequence[str], pivots: Sequence[str], terms: int, program: Program, rng: random.Random, tick: Tick
) -> Invariants:
    """Without directions, as `SampledBlock` describes. They are tested again at another point and prime."""
    found, functions = _invariants(SampledBlock(moved, pivots, terms, program, rng, tick), tick)
    second = SampledBlock(moved, pivots, terms, program, rng, lambda: None)  # one jet, for which there is time
    return found if all(map(second.seems_invariant, functions)) else Invariants(moved, pivots, (), None)


def _invariants(block: Block, tick: Tick) -> tuple[Invariants, list[RationalFunction]]:
    """Best are enough of them, then ones that can be solved, and then many without states.

    If an expansion or `tick` raises `TooLarge`, the best so far stand.
    """
    best: tuple[tuple[int, ...], list[RationalFunction], Coordinates | None] = ((), [], None)
    with suppress(TooLarge):
        for chosen, section in _proposals(block, tick):
            is_solvable = len(chosen) == block.rank and all(function.size <= _MOST_TERMS for function in chosen)
            solved = coordinates(block, chosen, tick, section) if is_solvable else None
            in_parameters = sum(block.cost(function)[0] == 0 for function in chosen)
            merit = (len(chosen), solved is not None, solved is not None and not solved.equations, in_parameters)
            best = max(best, (merit, chosen, solved), key=lambda found: found[0])
            if all(merit[1:3]) and in_parameters >= block.most_in_parameters():
                break
    _, chosen, solved = best
    return Invariants(block.moved, block.pivots, list(map(block.ring.expression, chosen)), solved), chosen


def _proposals(block: Block, tick: Tick) -> Iterator[tuple[list[RationalFunction], Mapping[str, int]]]:
    """Ever costlier ones, each with the section on which it can be solved, if it came from one."""
    pool: list[RationalFunction] = []

    def best_with(found: Sequence[RationalFunction]) -> list[RationalFunction]:
        tick()
        pool.extend(_normalised(block, function) for function in found if function.support)
        return _shortened(block, block.independent(sorted(pool, key=block.cost)))

    def of_degree(degree: int) -> list[RationalFunction]:
        return [found for states in (False, True) for found in polynomials(block, degree, with_states=states)]

    chosen = best_with(products(block))
    if all(function.size <= 2 and len(function.numerator) == 1 for function in chosen):
        yield chosen, {}
    linear = of_degree(1)
    yield best_with(linear + products(block, linear) + polynomials(block, 2, with_states=False)), {}
    yield best_with(polynomials(block, 2, with_states=True) + subterms(block)), {}
    if found := transfer_coefficients(block, tick):
        yield best_with(found), {}
    for degree in (3, 4):
        yield best_with(of_degree(degree)), {}
    with suppress(RatrealError):  # an expansion that is too large
        for section, generators in section_invariants(block, tick):
            yield best_with(generators + products(block, generators)), {}
            yield _shortened(block, [_normalised(block, function) for function in generators]), section
            break
    if len(best_with([])) < block.rank:
        for function in output_derivatives(block, tick):
            if len(chosen := best_with([function])) == block.rank:
                break
        yield chosen, {}


def _normalised(block: Block, function: RationalFunction) -> RationalFunction:
    """The simplest of its images under z → (a z + b) / (c z + d) that are tried, which all tell the same."""

    def weight(part: RationalFunction) -> tuple[bool, bool, int]:
        return not block.states.isdisjoint(block.ring.variables_in(part)), len(part.numerator) > 1, part.degree

    names = function.variables
    one = function.denominator**0
    above, below = (RationalFunction(names, part, one) for part in (function.numerator, function.denominator))
    if weight(below) > weight(above):
        function = 1 / function
    shared = function.numerator.to_dict().get(function.denominator.monomial(0), 0)
    function = min(function, function - _fraction(shared), key=lambda own: own.size)
    content = function.numerator.factor_squarefree()[0] / function.denominator.factor_squarefree()[0]
    function /= _fraction(content)
    # Most terms are added, or else the one with the simplest coefficient.
    coefficients = list(map(as_fraction, function.numerator.coeffs()))
    surplus, simplest = sum(1 if value > 0 else -1 for value in coefficients), min(coefficients, key=abs)
    return function if (surplus or simplest) > 0 else -function


def _fraction(value: fmpq | int) -> Fraction:
    return as_fraction(fmpq(value))


def _shortened(block: Block, functions: list[RationalFunction]) -> list[RationalFunction]:
    """Each is combined with the others and with unmoved variables while that shortens it. They generate the same."""
    generators = dict(zip(block.ring.names, RationalFunction.generators(block.ring.names), strict=True))
    unmoved = [generators[name] for name in block.variables if name not in block.moved]
    for place in reversed(range(len(functions))):
        while 2 < len((own := functions[place]).numerator) + len(own.denominator) <= _MOST_TERMS:
            others = [f for f in (*functions, *unmoved) if f is not own and not set(f.support).isdisjoint(own.support)]
            tried = (value for other in others for value in (own + other, own - other, own * other, own / other))
            shortest = min((_normalised(block, value) for value in tried), key=block.cost, default=own)
            if block.cost(shortest) >= block.cost(own):
                break
            functions[place] = shortest
    return sorted(functions, key=block.cost)
