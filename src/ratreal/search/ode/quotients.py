"""Expressions as rational functions, in which each value of exp, log or another function is a further variable."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from flint import fmpq, fmpq_mpoly, nmod

from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, evaluate, is_atom, number, rebuilt, steps, symbol, symbols_in
from ratreal.expressions.rational import RationalFunction, from_polynomial

# An expansion past this is of no use to a reader, and slow.
_MOST_TERMS = 20_000


class Quotients:
    """The field of rational functions in the `variables` and in the functions that the `roots` call."""

    def __init__(self, variables: Iterable[str], roots: Iterable[Expression] = ()) -> None:
        atoms = [step for step in steps(roots) if is_atom(step)]
        # No model's name has a quote.
        self.atoms = {f'"value {place}': atom for place, atom in enumerate(atoms)}
        self.names = (*variables, *self.atoms)
        self._symbols = {atom: symbol(name) for name, atom in self.atoms.items()}

    def functions(self, roots: Sequence[Expression], most_terms: int = _MOST_TERMS) -> list[RationalFunction]:
        """Raises `TooLarge` if they are."""

        def rule(step: Expression, operands: list[Expression]) -> Expression:
            return self._symbols[step] if is_atom(step) else rebuilt(step, operands)

        return expand(evaluate(roots, rule) if self.atoms else roots, self.names, most_terms)

    def holds(self, root: Expression) -> bool:
        """Whether it calls no other function."""
        return all(step in self._symbols for step in steps([root]) if is_atom(step))

    def variables_in(self, function: RationalFunction) -> set[str]:
        """Those under its functions too."""
        return set(symbols_in(self.atoms.get(name) or symbol(name) for name in function.support))

    def expression(self, function: RationalFunction) -> Expression:
        """As a person would write it: in factors where that is shorter, and with no fraction inside a fraction."""
        (top, above), (bottom, below) = _factors(function.numerator), _factors(function.denominator)
        scale = top / bottom
        for factors in (above, below):
            if scale < 0 and (place := next((p for p, own in enumerate(factors) if _can_turn(*own)), -1)) >= 0:
                scale, factors[place] = -scale, (-factors[place][0], factors[place][1])
        numerator, denominator = (
            _product(Fraction(int(coefficient)), [self._sum(base) ** power for base, power in factors])
            for factors, coefficient in ((above, scale.p), (below, scale.q))
        )
        return numerator / denominator

    def _sum(self, polynomial: fmpq_mpoly) -> Expression:
        """The added terms come first."""
        total = number(0)
        terms = from_polynomial(self.names, polynomial).terms(polynomial)
        for powers, coefficient in sorted(terms, key=lambda term: term[1] < 0):
            factors = [(self.atoms.get(name) or symbol(name)) ** power for name, power in powers.items()]
            term = _product(abs(coefficient), factors)
            total = total + term if coefficient > 0 else total - term
        return total


def _product(coefficient: Fraction, factors: list[Expression]) -> Expression:
    """From the left and with the sign on its first factor, so that its text needs no brackets."""
    parts = [own for factor in factors for own in _parts(factor)]
    if coefficient == -1 and parts:
        return math.prod(parts[1:], start=-parts[0])
    return math.prod(parts, start=number(coefficient))


def _parts(product: Expression) -> list[Expression]:
    return [*_parts(product.operands[0]), product.operands[1]] if product.operation == "*" else [product]


def _factors(polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    """A number and powers of polynomials. It is factored only if that is no longer."""
    if len(polynomial) <= 1:
        content = polynomial.leading_coefficient() if polynomial else fmpq(0)
        return content, [(polynomial / content, 1)] if polynomial else []
    content, factors = polynomial.factor()
    if sum(size_of(base) + (power > 1) for base, power in factors) > size_of(polynomial / content):
        return content, [(polynomial / content, 1)]
    factors.sort(key=lambda pair: (len(pair[0]), [-power for power in pair[0].monomial(0)]))
    return content, [(base, int(power)) for base, power in factors]


def _can_turn(base: fmpq_mpoly, power: int) -> bool:
    return power % 2 == 1 and any(value < 0 for value in base.coeffs())


def size_of(polynomial: fmpq_mpoly) -> int:
    """About how many names and numbers its text has."""
    return sum(max(1, sum(map(int, powers))) + (abs(value) != 1) for powers, value in polynomial.terms())


def cleared(vector: Mapping[str, RationalFunction], pivot: str) -> dict[str, RationalFunction]:
    """The multiple whose entries are polynomials over the integers with no common factor, and none of them 0."""
    entries = {name: entry / vector[pivot] for name, entry in vector.items() if entry}
    common = entries[pivot].denominator
    for entry in entries.values():
        common *= entry.denominator / common.gcd(entry.denominator)
    parts = {name: entry.numerator * (common / entry.denominator) for name, entry in entries.items()}
    coefficients = [value for part in parts.values() for value in part.coeffs()]
    scale = fmpq(math.lcm(*(int(c.q) for c in coefficients)), math.gcd(*(int(c.p) for c in coefficients)))
    return {name: from_polynomial(vector[pivot].variables, part * scale) for name, part in parts.items()}


def echelon(
    vectors: Iterable[Mapping[str, RationalFunction]], order: Iterable[str]
) -> dict[str, dict[str, RationalFunction]]:
    """A basis of their span by its pivots, which come as early in `order` as they can. No entry is 0."""
    waiting = [{name: entry for name, entry in vector.items() if entry} for vector in vectors]
    done: dict[str, dict[str, RationalFunction]] = {}
    for pivot in order:
        if (place := next((place for place, vector in enumerate(waiting) if pivot in vector), None)) is None:
            continue
        used = waiting.pop(place)
        for vector in (vector for vector in (*waiting, *done.values()) if pivot in vector):
            share = vector[pivot] / used[pivot]
            for name, entry in used.items():
                if value := vector.pop(name, 0) - share * entry:
                    vector[name] = value
        done[pivot] = used
    return done


def residue(function: RationalFunction, point: Sequence[int], prime: int) -> int:
    """Raises `ZeroDivisionError` at a pole."""
    value = function.numerator(*point)
    if not function.is_polynomial:
        value /= function.denominator(*point)
    return int(nmod(value.p, prime) / nmod(value.q, prime))
