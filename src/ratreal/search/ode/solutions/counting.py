"""What one sample's solutions say: which functions are the same on all of them, and how many orbits they lie on."""

import random
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, number, symbols_in
from ratreal.search.ode.solutions.orbits import points_on_orbit
from ratreal.search.ode.solutions.solver import Solver
from ratreal.search.ode.solutions.taylor import value_of
from ratreal.symbolic.elimination.zeros import minimal_polynomial

# A multiple of the order of each root of unity up to the twelfth.
_COMMON_ORDER = 27_720


def is_unique(solver: Solver, function: Expression) -> bool | None:
    """Of a function that is locally identifiable, or any if no gauge is fixed. None if it is not known yet."""
    sample, knowledge = solver.sample, solver.knowledge
    names, true = sample.rational.names, int(sample.value(function))
    with suppress(ZeroDivisionError, TooLarge):
        if solver.solutions is not None:
            values = (
                value_of(function, dict(zip(names, own.values, strict=False)), own.zero.field)
                for own in solver.solutions
            )
            is_same = all(value == true for value in values)
            return is_same if is_same or sample.telling_length else None
        solved = {name: knowledge.value(names.index(name)) for name in symbols_in([function])}
        if not (rest := value_of(function, solved, knowledge.number)).variables:
            return True
        if solver.candidates is not None and rest.variables.isdisjoint(knowledge.rates):
            return all(zero.value(rest.equal_to(true)) == 0 for zero in solver.candidates) or None
    return None


def orbit_count(solver: Solver, invariants: Sequence[Expression], rng: random.Random) -> int | None:
    """The solutions of the reduced model. Each orbit has as many of the points, and `invariants` are constant on it."""
    sample = solver.sample
    if solver.solutions is None:
        return None
    points = sum(solution.zero.degree for solution in solver.solutions)
    if points == 1 or sample.telling_length is None:
        return points if points == 1 else None
    if not sample.gauge:
        return points
    mixture, polynomials = sum(rng.randrange(sample.prime) * own for own in invariants) + number(0), set()
    for solution in solver.solutions:
        value = value_of(mixture, dict(zip(sample.rational.names, solution.values, strict=False)), solution.zero.field)
        polynomials.add(minimal_polynomial(value, solution.zero.field))
    most = points // sum(len(polynomial) - 1 for polynomial in polynomials)
    each = 1 if most == 1 else points_on_orbit(sample, [own for own in range(1, most + 1) if most % own == 0], rng)
    return None if each is None else points // each


def rotated_share(solver: Solver, names: Sequence[str]) -> Fraction:
    """The share of the solutions that multiply one of these variables by a root of unity other than 1."""
    sample, rotated, points = solver.sample, 0, 0
    places = [sample.rational.names.index(name) for name in names]
    for solution in solver.solutions or ():
        ratios = (solution.values[place] / sample.point[place] for place in places)
        rotated += solution.zero.degree * any(ratio != 1 and ratio**_COMMON_ORDER == 1 for ratio in ratios)
        points += solution.zero.degree
    return Fraction(rotated, max(points, 1))
