"""Invariants of a few simple forms. The conditions on their exponents or coefficients are linear."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement

from flint import fmpz_mat

from ratreal.errors import RatrealError
from ratreal.expressions.expression import (
    Expression,
    derivative,
    first_irrational,
    not_rational,
    number,
    steps,
    substitute,
    symbol,
    symbols_in,
)
from ratreal.expressions.rational import RationalFunction, from_polynomial
from ratreal.search.ode.combinations.blocks import Block
from ratreal.search.ode.interpolation import null_vectors, polynomial, small_fraction
from ratreal.watch import Tick

# The matrix of so many monomials takes about a tenth of a second.
_MOST_MONOMIALS = 350
# In the lattice of exponents, a state counts as this many parameters, and an unmet condition as so many.
_STATE_WEIGHT, _CONDITION_WEIGHT = 2**8, 2**40
# The derivatives of the outputs grow about threefold with each order.
_MOST_STEPS = 20_000
# The characteristic polynomial of more states is too long to be read.
_MOST_STATES = 8


def products(block: Block, others: Iterable[RationalFunction] = ()) -> list[RationalFunction]:
    """Products of powers of the variables, and of the factors of the directions' entries and of `others`."""
    names = block.ring.names
    bases = list(RationalFunction.generators(names)[: len(block.names)])
    for function in (*(entry for own in block.velocities for entry in own.values()), *others):
        for part in (part for part in (function.numerator, function.denominator) if len(part) > 1):
            factors = (from_polynomial(names, factor) for factor, _ in part.factor()[1] if len(factor) > 1)
            bases += [base for base in factors if base not in bases and set(base.support) <= set(block.names)]
    slopes = [{name: base.derivative(name) for name in base.support} for base in bases]
    rows = []
    for point in (block.draw() for _ in range(len(bases) + 1)):
        velocity = block.mixed_velocity(point)
        changes = (sum(velocity[name] * block.at(slope, point) for name, slope in own.items()) for own in slopes)
        rows.append([c * pow(block.at(base, point), -1, block.prime) for c, base in zip(changes, bases, strict=True)])
    weights = [size * (_STATE_WEIGHT if states else 1) for states, size in map(block.cost, bases)]
    found = []
    for exponents in _short_lattice_basis(null_vectors(rows, block.prime), weights, block.prime):
        powers = [base**exponent for base, exponent in zip(bases, exponents, strict=True) if exponent]
        found.append(math.prod(powers[1:], start=powers[0]))
    return found


def _short_lattice_basis(vectors: list[list[int]], weights: list[int], prime: int) -> list[list[int]]:
    """Of all the integer vectors in a space that is given modulo a prime (by LLL)."""
    conditions = []
    for residues in null_vectors(vectors, prime) if vectors else ():
        fractions = [value for residue in residues if (value := small_fraction(residue, prime)) is not None]
        if len(fractions) < len(residues):
            return []
        scale = _CONDITION_WEIGHT * math.lcm(*(value.denominator for value in fractions))
        conditions.append([int(value * scale) for value in fractions])
    width = len(weights)
    rows = [[weights[i] * (i == j) for j in range(width)] + [own[i] for own in conditions] for i in range(width)]
    reduced = fmpz_mat(rows).lll().tolist() if vectors else []
    return [[int(e) // w for e, w in zip(row, weights, strict=False)] for row in reduced if not any(row[width:])]


def polynomials(block: Block, degree: int, *, with_states: bool) -> list[RationalFunction]:
    """All up to this degree, unless the monomials are too many. Those with states are linear in them."""
    states = [name for name in block.names if block.states.intersection(_under(block, name))]
    others = [name for name in block.names if name not in states]
    if math.comb(len(others) + degree, degree) > _MOST_MONOMIALS or (with_states and not states):
        return []
    words = [word for size in range(degree + 1) for word in combinations_with_replacement(others, size)]
    if with_states:
        words += [(*word, state) for word in words if len(word) < degree for state in states]
        if degree == 2:
            words += combinations_with_replacement(states, 2)
    changing = {name for name in block.names if not set(block.moved).isdisjoint(_under(block, name))}
    if not 0 < len(words := [word for word in words if not changing.isdisjoint(word)]) <= _MOST_MONOMIALS:
        return []
    rows, prime = [], block.prime
    for point in (block.draw() for _ in range(len(words) + 1)):
        values = dict(zip(block.ring.names, point, strict=True))
        rates = {name: speed * pow(values[name], -1, prime) for name, speed in block.mixed_velocity(point).items()}
        rows.append([math.prod(map(values.__getitem__, w)) * sum(map(rates.__getitem__, w)) % prime for w in words])
    found = []
    for vector in null_vectors(rows, prime):
        monomials = [tuple(Counter(word).items()) for word, residue in zip(words, vector, strict=True) if residue]
        fractions = [value for residue in vector if residue and (value := small_fraction(residue, prime))]
        if len(fractions) == len(monomials):
            found.append(from_polynomial(block.ring.names, polynomial(block.ring.names, monomials, fractions)))
    return found


def _under(block: Block, name: str) -> list[str]:
    return symbols_in([block.ring.atoms.get(name) or symbol(name)])


def subterms(block: Block) -> list[RationalFunction]:
    """Those of the model's own formulas."""
    foreign: set[Expression] = set()
    for step in (order := steps(block.program.roots)):
        if (step.operation == "symbol" and step.detail not in block.variables) or not foreign.isdisjoint(step.operands):
            foreign.add(step)
    return list(_invariant(block, [step for step in order if step.operands and step not in foreign]))


def transfer_coefficients(block: Block, tick: Tick) -> list[RationalFunction]:
    """Those of the model's linearisation at 0, by the recurrence of Faddeev and LeVerrier.

    They are the usual combinations of a compartment model. Unknowns outside the block are small numbers.
    """
    program, found = block.program, list[RationalFunction]()
    if len(program.states) > _MOST_STATES or block.ring.atoms:
        return []
    others = {name: 2 + place for place, name in enumerate(program.unknowns) if name not in block.variables}
    origin = others | dict.fromkeys(program.states + program.inputs, 0)

    def slopes(roots: Sequence[Expression], name: str) -> list[RationalFunction]:
        return _expanded(block, substitute(derivative(roots, {name: 1}), origin))

    with suppress(RatrealError):  # a pole at 0, or too large to expand
        columns = [slopes(program.rates, name) for name in program.states]
        readings = list(zip(*(slopes(program.outputs, name) for name in program.states), strict=True))
        start = substitute(substitute(list(map(symbol, program.states)), program.initial), others)
        sources = [_expanded(block, start), *(slopes(program.rates, name) for name in program.inputs)]
        places = range(len(columns))
        rows = [_expanded(block, [number(int(row == column)) for column in places]) for row in places]
        for order in range(1, len(columns) + 1):
            tick()
            found += (_dot(reading, [_dot(row, source) for row in rows]) for source in sources for reading in readings)
            rows = [[_dot(row, column) for column in columns] for row in rows]
            found.append(coefficient := sum((rows[k][k] for k in places[1:]), start=rows[0][0]) / -order)
            for k in places:
                rows[k][k] += coefficient
            if sum(entry.size for row in rows for entry in row) > _MOST_STEPS:
                break
    return list(filter(block.seems_invariant, found))


def _expanded(block: Block, roots: Sequence[Expression]) -> list[RationalFunction]:
    if step := first_irrational(roots):
        raise not_rational(step)
    return block.ring.functions(roots)


def _dot(left: Sequence[RationalFunction], right: Sequence[RationalFunction]) -> RationalFunction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), start=left[0] * 0)


def output_derivatives(block: Block, tick: Tick) -> Iterator[RationalFunction]:
    """The last resort: they are always invariants, but long. The inputs and the other unknowns are small numbers."""
    program = block.program
    motion, roots = dict(zip(program.states, program.rates, strict=True)), list(program.outputs)
    for order in range(len(program.variables) + 1):
        starts = substitute(roots, program.initial)
        for most in (1, 3):
            tick()
            values = {name: block.rng.randint(0, most) for name in symbols_in(starts) if name not in block.variables}
            with suppress(RatrealError):  # a pole
                yield from _invariant(block, substitute(starts, values))
        motion |= {name + '"' * order: symbol(name + '"' * (order + 1)) for name in program.inputs}
        if len(steps(roots := derivative(roots, motion))) > _MOST_STEPS:
            return


def _invariant(block: Block, roots: Sequence[Expression]) -> Iterator[RationalFunction]:
    for root in filter(block.ring.holds, roots):
        with suppress(RatrealError):  # too large to expand
            if block.seems_invariant(function := block.ring.functions([root])[0]):
                yield function
