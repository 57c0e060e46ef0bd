"""Equations as polynomials in their symbols and in the values of their functions."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, call, evaluate, is_atom, number, rebuilt
from ratreal.expressions.polynomials import as_fraction, multiply, polynomial_ring
from ratreal.expressions.rational import RationalFunction, applied
from ratreal.expressions.sums import product, total
from ratreal.proofs.ode.stand_ins import Monomial, linear_form

# By the powers of its variables, each term's coefficient. A variable is a symbol or a function's value.
Terms = Mapping[Monomial, Fraction]

# Past this many terms an expansion is given up, so that a product of two stays within a fraction of a second.
_MOST_TERMS = 2_000


def variables_of(polynomials: Sequence[Terms]) -> list[Expression]:
    found = {variable for terms in polynomials for monomial in terms for variable, _ in monomial}
    return sorted(found, key=variable_name)


def variable_name(variable: Expression) -> str:
    return str(variable.detail) if variable.operation == "symbol" else repr(variable)


def as_formula(terms: Terms) -> Expression:
    return total(number(coefficient) * monomial_formula(monomial) for monomial, coefficient in terms.items())


def monomial_formula(monomial: Monomial) -> Expression:
    return product(factor**power for factor, power in sorted(monomial, key=lambda pair: variable_name(pair[0])))


def numerator(root: Expression) -> Terms:
    """It is 0 wherever the root is. exp(a + 2 b) counts as exp(a) exp(b)². Raises `TooLarge`."""
    (root,) = evaluate([root], _split_exponential)
    leaves: dict[Expression, None] = {}
    order: dict[Expression, None] = {}
    pending = [root]
    while pending:
        step = pending[-1]
        if step.operation == "symbol" or is_atom(step):
            leaves[pending.pop()] = None
        elif missing := [operand for operand in step.operands if operand not in order and operand not in leaves]:
            pending += missing
        else:
            order[pending.pop()] = None
    names = [f"v{place}" for place in range(len(leaves) + 1)]
    *generators, spare = RationalFunction.generators(names)
    values = dict(zip(leaves, generators, strict=True))
    for step in order:
        operands = [values[operand] for operand in step.operands]
        if step.operation == "^" and operands[0].size ** min(step.detail, 64) > _MOST_TERMS**2:
            raise TooLarge("a power is too long to expand.")
        values[step] = applied(step, operands) if operands else spare * 0 + step.detail
        _check_length(values[step].size)
    return _terms(values[root].numerator, list(leaves))


def _split_exponential(step: Expression, operands: list[Expression]) -> Expression:
    if step.operation == "exp":
        form = linear_form(step.operands[0])
        if all(c.denominator == 1 and abs(c) < 64 for c in form.values()):
            return product(call("exp", monomial_formula(monomial)) ** int(c) for monomial, c in form.items())
    return step if is_atom(step) else rebuilt(step, operands)


def determinant_factors(matrix: Sequence[Sequence[Terms]]) -> list[Terms]:
    """The irreducible ones, by Bareiss's elimination; and the factor 0 if it is singular. Raises `TooLarge`."""
    variables = variables_of([entry for row in matrix for entry in row])
    ring = polynomial_ring(len(variables) + 1)
    generators, previous = dict(zip(variables, ring.gens(), strict=False)), ring.constant(1)

    def converted(terms: Terms) -> Any:
        found = ring.constant(0)
        for monomial, coefficient in terms.items():
            term = ring.constant(coefficient.numerator) / coefficient.denominator
            for variable, power in monomial:
                term *= generators[variable] ** power
            found += term
        return found

    rows = [[*map(converted, row)] for row in matrix]
    while rows:
        lengths = [(len(row[0]), place) for place, row in enumerate(rows) if not row[0].is_zero()]
        if not lengths:
            return [{}]
        pivot, *top = rows.pop(min(lengths)[1])
        rows = [
            [(multiply(pivot, own) - multiply(first, above)) / previous for own, above in zip(row, top, strict=True)]
            for first, *row in rows
        ]
        previous = pivot
        _check_length(max([len(pivot), *(len(entry) for row in rows for entry in row)]))
    return [_terms(factor, variables) for factor, _ in previous.factor()[1]]


def _check_length(length: int) -> None:
    if length > _MOST_TERMS:
        raise TooLarge(f"an expansion has more than {_MOST_TERMS:,} terms.")


def _terms(polynomial: Any, variables: Sequence[Expression]) -> Terms:
    return {
        frozenset((v, int(power)) for v, power in zip(variables, powers, strict=False) if power): as_fraction(value)
        for powers, value in polynomial.terms()
    }
