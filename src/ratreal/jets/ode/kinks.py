"""The steps at which a model may pass from one analytic formula to another.

A root does so where its argument has a zero or a pole of even order, as in sqrt(4*x^2) = 2|x|; so do
several roots whose arguments multiply to a square. Both show on a line, modulo a prime, without
expanding anything in more than one variable. An arctangent jumps at a pole. No other function adds a
case: each of their identities holds wherever it is defined. What is not shown smooth counts as a kink.
"""

import random
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from flint import nmod_poly

from ratreal.jets.ode.atoms import SCREENING_PRIME, stand_ins
from ratreal.models.expressions import Expression, evaluate, number, steps, symbols_in
from ratreal.models.ranges import LINE, POSITIVE, Range, Singular, range_of

_HIGHEST_DEGREE = 500

Quotient = tuple[nmod_poly, nmod_poly]
# The irreducible factors on the line, by their coefficients, with a negative order for a pole.
Orders = dict[tuple[int, ...], int]


def find_kinks(program: Sequence[Expression], constants: Collection[str] = ()) -> list[Expression]:
    """The roots, logarithms in real powers and arctangents that may have one while the `constants` stay fixed."""
    exponents = set(steps(step for step in program if step.operation in ("exp", "tanh")))
    suspects = [s for s in program if s.operation in ("sqrt", "atan") or (s.operation == "log" and s in exponents)]
    smooth = _ranges_where_smooth(steps(step.operands[0] for step in suspects), constants)
    roots = [step for step in suspects if step.operation != "atan"]

    def vanishing_part(step: Expression, operands: list[Expression]) -> Expression:
        if step in smooth and smooth[step].is_nonzero:
            return number(1)
        return Expression(step.operation, tuple(operands), step.detail) if step.operation in ("*", "/", "^") else step

    parts = dict(zip(roots, evaluate([step.operands[0] for step in roots], vanishing_part), strict=True))
    plain = {root: part for root, part in parts.items() if not _is_square(part) and stand_ins([part]).are_independent}
    divisors = [s.operands[1] for s in steps(plain.values()) if s.operation == "/" and s not in smooth]
    orders = dict(zip(plain, _orders(list(plain.values()), divisors, constants), strict=True))
    odd = {root: found for root, found in orders.items() if found is not None and all(k % 2 for k in found.values())}
    harmless = set(odd) - _multiplying_to_squares(odd)
    return [s for s in suspects if not (s.operands[0] in smooth if s.operation == "atan" else s in harmless)]


def _ranges_where_smooth(program: Sequence[Expression], constants: Collection[str]) -> dict[Expression, Range]:
    """Of the steps that are analytic on one box, which has no gap or pole for a trajectory to cross."""
    found: dict[Expression, Range] = {}
    fixed: set[Expression] = set()
    for step in program:
        is_symbol = step.operation == "symbol"
        if (step.detail in constants) if is_symbol else fixed.issuperset(step.operands):
            fixed.add(step)
        if is_symbol or step in fixed:
            found[step] = LINE
        if step.operation in ("log", "sqrt") and step.operands[0].operation == "symbol":
            found[step] = POSITIVE if step.operation == "sqrt" else LINE
        elif not is_symbol and all(operand in found for operand in step.operands):
            with suppress(Singular):
                found[step] = range_of(step, [found[operand] for operand in step.operands])
    return found


def _is_square(step: Expression) -> bool:
    """Plainly so, as under `abs`. This spares the work on the line."""
    return step.operation == "^" and step.detail % 2 == 0 and bool(symbols_in([step]))


def _orders(arguments: list[Expression], divisors: list[Expression], constants: Collection[str]) -> list[Orders | None]:
    """None where they are not found. Only a zero of one of the `divisors` is a true pole."""
    rng, named = random.Random(0), set(symbols_in(arguments))

    def rule(step: Expression, operands: list[Quotient | None]) -> Quotient | None:
        if step.operation == "symbol":
            top = [rng.randrange(SCREENING_PRIME) for _ in range(2 - (step.detail in constants))]
            # A stand-in gets a pole, because tan(x/2) has one where 1 + cos(x) touches 0.
            return _polynomials(top, [1] if step.detail in named else [rng.randrange(SCREENING_PRIME), 1])
        known = [operand for operand in operands if operand is not None]
        return _on_line(step, known) if len(known) == len(operands) else None

    lines = evaluate(stand_ins([*arguments, *divisors]).rational, rule)
    poles = {factor for line in lines[len(arguments) :] if line for factor in _factors(line[0])}
    return [
        None
        if line is None or line[0].is_zero()
        else _factors(line[0]) | {factor: -order for factor, order in _factors(line[1]).items() if factor in poles}
        for line in lines[: len(arguments)]
    ]


def _factors(polynomial: nmod_poly) -> Orders:
    return {tuple(map(int, factor.coeffs())): order for factor, order in polynomial.factor()[1]}


def _multiplying_to_squares(roots: Mapping[Expression, Orders]) -> set[Expression]:
    """The roots in doubt, if some of their arguments multiply to the square of what may change its sign."""
    while signed := {factor for orders in roots.values() if len(orders) == 1 for factor in orders}:
        roots = {root: {f: k for f, k in orders.items() if f not in signed} for root, orders in roots.items()}
    basis: dict[tuple[int, ...], set[tuple[int, ...]]] = {}
    for distinct in {frozenset(orders.items()) for orders in roots.values() if orders}:
        factors = {factor for factor, _ in distinct}
        while factors and min(factors) in basis:
            factors ^= basis[min(factors)]
        if not factors:
            return {root for root, orders in roots.items() if orders}
        basis[min(factors)] = factors
    return set()


def _polynomials(top: list[int], bottom: list[int]) -> Quotient:
    return nmod_poly(top, SCREENING_PRIME), nmod_poly(bottom, SCREENING_PRIME)


def _on_line(step: Expression, operands: list[Quotient]) -> Quotient | None:
    """In lowest terms, or None where it is too large or the prime does not suit it."""
    degree = sum(part.degree() for operand in operands for part in operand)
    if degree * (step.detail if step.operation == "^" else 1) > _HIGHEST_DEGREE:
        return None
    if step.operation == "number":
        top, bottom = _polynomials(*([part % SCREENING_PRIME] for part in step.detail.as_integer_ratio()))
        return None if bottom.is_zero() or (top.is_zero() and step.detail) else (top, bottom)
    (a, b), (c, d) = operands[0], operands[-1]
    if step.operation == "^":
        return a**step.detail, b**step.detail
    if step.operation in ("*", "/"):
        top, bottom = (a * c, b * d) if step.operation == "*" else (a * d, b * c)
    else:
        top, bottom = a * d + c * b if step.operation == "+" else a * d - c * b, b * d
    if bottom.is_zero():
        return None
    common = top.gcd(bottom)
    return top // common, bottom // common
