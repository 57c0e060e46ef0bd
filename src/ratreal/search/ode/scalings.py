"""Finding witnesses. Their conditions are linear, so random points propose them all; each is then checked exactly."""

import math
import random
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from ratreal.expressions.expression import symbol
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.problems import Problem
from ratreal.proofs.ode.trials import ModularStart, Singular, random_key
from ratreal.proofs.ode.witnesses import Weights, holds, scaled_roots
from ratreal.search.ode.ranks import modular_jet
from ratreal.watch import Watch

# Below the square root of a 62-bit prime, so that a residue has one such fraction with a numerator as small.
_LARGEST_DENOMINATOR = 2**28


def find_witnesses(question: str, problem: Problem, rng: random.Random, watch: Watch) -> list[Weights]:
    """A basis in which each ends with a variable that no other has."""
    program, counted = problem.program, set(problem.kept)
    if not counted:
        return []
    jet = modular_jet(program, rng, watch)
    point = jet.point
    assert isinstance(point, ModularStart)
    if question in ("accessibility", "minimality"):
        span = Span(point, program.states)
    else:
        span = Span(point, sorted(program.variables, key=counted.__contains__))
    while sum(map(span.add, _conditions(question, jet))) and span.rank < len(span.columns):
        try:
            jet = Jet(program, ModularStart(random_key(rng), False, point.prime), watch.tick)
        except Singular:
            break
    found = []
    for last, vector in span.kernel(watch.tick).items():
        watch.tick()
        if last in counted and holds(question, program, weights := lifted(vector, span, point.prime), watch.tick):
            found.append(weights)
    return found


def _conditions(question: str, jet: Jet) -> Iterator[dict[str, Any]]:
    """The linear equations that the weights of a witness satisfy at the jet's point."""
    program = jet.program
    if question in ("accessibility", "minimality"):
        yield {state: jet.values[rate][0] for state, rate in zip(program.states, program.rates, strict=True)}
        return
    for state, root in scaled_roots(question, program):
        jet.tick()
        row = {name: series[0] * jet.values[symbol(name)][0] for name, series in jet.gradient(root).items()}
        if state is not None:
            row[state] = row.get(state, 0) - jet.values[root][0]
        yield row


def lifted(residues: Mapping[str, Any], span: Span, prime: int) -> Weights:
    """Small integers in the same proportion, the first of them positive."""
    fractions = {}
    for name in filter(residues.__contains__, span.columns):
        ratio = Fraction(int(residues[name]), prime)
        fractions[name] = (ratio - ratio.limit_denominator(_LARGEST_DENOMINATOR)) * prime
    scale = math.lcm(*(value.denominator for value in fractions.values()))
    scale *= -1 if next(iter(fractions.values())) < 0 else 1
    return {name: int(value * scale) for name, value in fractions.items()}
