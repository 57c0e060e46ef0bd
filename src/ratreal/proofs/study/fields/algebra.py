"""Exact arithmetic with the unknowns and the states at rest, which polynomial equations tie to them.

Lemma. The equations are brought into a chain: for each state at rest a polynomial in it and the earlier ones, which is
0 at every steady state. A polynomial is 0 at no steady state, for almost all values, if eliminating those states from
it leaves a function of the unknowns other than 0. Let that hold of each leading coefficient in the chain, and of each
derivative by its own state. Then the steady states are isolated, the chain gives their derivatives by the unknowns, and
a polynomial whose pseudo-remainder by the chain is 0 is 0 at each of them.
"""

from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import compress

from flint import fmpq, fmpq_mpoly

from ratreal.errors import TooLarge
from ratreal.expressions.enclosures import raised
from ratreal.expressions.expression import ARITHMETIC, Expression, is_atom, number, steps, symbol, symbols_in
from ratreal.expressions.polynomials import as_fraction, polynomial_ring, sparse_terms
from ratreal.expressions.sums import product, total
from ratreal.proofs.ode.zero import is_proved_nonzero
from ratreal.proofs.study.folding import divisors_in
from ratreal.proofs.study.sides import Open
from ratreal.watch import Tick

Polynomial = fmpq_mpoly
_Quotient = tuple[Polynomial, Polynomial]
_VARIABLES, _HIGHEST_DEGREE, _LONGEST_PRODUCT, _MOST_BITS = 192, 120, 20_000, 10_000
_TOO_LONG = "the study's formulas are too long for vector fields."
# A product costs about as much as this many further pairs of terms.
_OVERHEAD = 20


class RestAlgebra:
    """Each symbol, and each value of a function, is a variable. Raises `TooLarge` past `work` pairs of terms."""

    def __init__(self, unknowns: Collection[str], positive: Collection[str], work: float, tick: Tick) -> None:
        self.constants = set(unknowns)
        self.leaves: list[Expression] = []
        self.chain: dict[int, Polynomial] = {}
        self._unknowns, self._positive, self._work, self._tick = frozenset(unknowns), positive, work, tick
        self._ring = polynomial_ring(_VARIABLES)
        self.one = self._ring.constant(1)
        self._quotients: dict[Expression, _Quotient] = {}

    def tie(self, names: Sequence[str], equations: Sequence[Expression]) -> None:
        """Adds these states at rest to the `constants`. Raises `Open` unless the lemma holds of their `equations`."""
        self.constants.update(names)
        atoms = filter(is_atom, steps(equations))
        if not self._unknowns.issuperset(symbols_in(atoms)) or not all(map(self.is_constant, equations)):
            raise Open
        pending, found = [self.numerator(equation) for equation in equations], {}
        places = [self.place(symbol(name)) for name in names]
        while places:
            degrees = [own.degrees() for own in pending]
            places.remove(place := min(places, key=lambda place: sum(max(0, own[place]) for own in degrees)))
            holding = [own for own in pending if own.degrees()[place] > 0]
            if not holding:
                raise Open
            found[place] = first = min(holding, key=lambda own: (own.degrees()[place], len(own)))
            pending = [self._eliminated(own, first, place) for own in pending if own is not first]
        for place, equation in reversed(found.items()):
            coefficients = self.coefficients(equation := self.reduced(equation), place)
            common = self.common_factor(coefficients)
            if len(coefficients) < 2 or not self.is_nonzero(coefficients[-1]):
                raise Open
            self.chain[place] = equation / common  # which divides that coefficient
            if not self.is_nonzero(self.chain[place].derivative(place)):
                raise Open

    def is_constant(self, formula: Expression) -> bool:
        return self.constants.issuperset(symbols_in([formula]))

    def is_zero(self, formula: Expression) -> bool:
        """At every steady state, and for all values of its other symbols."""
        above, below = self.quotient(formula)
        return not self.reduced(above) and any(map(self.is_nonzero, self.parts(below, self.varying(below))))

    def is_nonzero(self, polynomial: Polynomial) -> bool:
        """At every steady state, for almost all values of the unknowns."""
        for place, equation in reversed(self.chain.items()):
            polynomial = self._eliminated(polynomial, equation, place)
        if polynomial.is_constant():
            return bool(polynomial)
        formula = self.formula(polynomial)
        needed = (*divisors_in([formula]), formula)  # 0^h is written exp(h log 0), and yet is 0
        is_free = self._unknowns.issuperset(symbols_in([formula]))
        return is_free and all(is_proved_nonzero(own, self._positive) for own in needed)

    def reduced(self, polynomial: Polynomial) -> Polynomial:
        """Its pseudo-remainder by the chain."""
        for place, equation in reversed(self.chain.items()):
            polynomial = self.remainder(polynomial, equation, place)
        return polynomial

    def remainder(self, polynomial: Polynomial, divisor: Polynomial, place: int) -> Polynomial:
        """By that variable, of the polynomial times factors of the divisor's leading coefficient."""
        variable, degree = self._ring.gen(place), divisor.degrees()[place]
        while (own := polynomial.degrees()[place]) >= degree:
            top, leading = polynomial // variable**own, divisor // variable**degree
            common = top.gcd(leading)
            share = top / common * variable ** (own - degree)
            polynomial = self.times(polynomial, leading / common) - self.times(divisor, share)
        return polynomial

    def _eliminated(self, polynomial: Polynomial, equation: Polynomial, place: int) -> Polynomial:
        """One without that variable that is 0 wherever both are."""
        while polynomial.degrees()[place] > 0:
            polynomial, equation = self.remainder(equation, polynomial, place), polynomial
        return polynomial

    def coefficients(self, polynomial: Polynomial, place: int) -> list[Polynomial]:
        """Of the powers of that variable, from the lowest."""
        found = []
        while polynomial:
            polynomial, rest = divmod(polynomial, self._ring.gen(place))
            found.append(rest)
        return found

    def parts(self, polynomial: Polynomial, places: Iterable[int]) -> list[Polynomial]:
        """The coefficients, other than 0, of the monomials in those variables."""
        found = [polynomial] if polynomial else []
        for place in places:
            self._spend(_OVERHEAD * len(found))
            found = [own for part in found for own in self.coefficients(part, place) if own]
        return found

    def common_factor(self, polynomials: Iterable[Polynomial]) -> Polynomial:
        return reduce(Polynomial.gcd, sorted(polynomials, key=len), self.one - 1)

    def support(self, polynomial: Polynomial) -> list[int]:
        return list(compress(range(len(self.leaves)), polynomial.degrees())) if polynomial else []

    def varying(self, polynomial: Polynomial) -> list[int]:
        return [place for place in self.support(polynomial) if not self.is_constant(self.leaves[place])]

    def place(self, leaf: Expression) -> int:
        self.quotient(leaf)
        return self.leaves.index(leaf)

    def formula(self, polynomial: Polynomial) -> Expression:
        self._spend(_OVERHEAD * len(polynomial))
        return total(
            number(as_fraction(coefficient)) * product(self.leaves[place] ** power for place, power in powers)
            for powers, coefficient in sparse_terms(polynomial)
        )

    def numerator(self, formula: Expression) -> Polynomial:
        return self.quotient(formula)[0]

    def quotient(self, formula: Expression) -> _Quotient:
        """In lowest terms. Raises `Open` for a division by 0."""
        known, pending = self._quotients, [formula]
        while pending:
            step = pending[-1]
            if missing := [] if is_atom(step) else [own for own in step.operands if own not in known]:
                pending += missing
            elif pending.pop() not in known:
                known[step] = self._computed(step)
        return known[formula]

    def _computed(self, step: Expression) -> _Quotient:
        if isinstance(value := step.rational, Fraction):
            return self.one * fmpq(value.numerator, value.denominator), self.one
        if step.operation == "^":
            top, bottom = (raised(part, step.detail, self.times) for part in self._quotients[step.operands[0]])
            return top, bottom
        if step.operation not in ARITHMETIC:
            if len(self.leaves) == _VARIABLES:
                raise TooLarge(_TOO_LONG)
            self.leaves.append(step)
            return self._ring.gen(len(self.leaves) - 1), self.one
        (a, b), (c, d) = (self._quotients[operand] for operand in step.operands)
        if step.operation == "/" and not c:
            raise Open
        if step.operation in "*/":
            c, d = (c, d) if step.operation == "*" else (d, c)
            (a, d), (c, b) = _cancelled(a, d), _cancelled(c, b)
            return self.times(a, c), self.times(b, d)
        own, other = _cancelled(b, d)
        above = ARITHMETIC[step.operation](self.times(a, other), self.times(c, own))
        above, shared = _cancelled(above, b / own)  # no other factor can cancel
        return above, self.times(self.times(own, other), shared)

    def times(self, left: Polynomial, right: Polynomial) -> Polynomial:
        self._spend((pairs := len(left) * len(right)) + _OVERHEAD)
        degree = left.total_degree() + right.total_degree()
        if pairs > _LONGEST_PRODUCT or degree > _HIGHEST_DEGREE or (left and _is_long(left.leading_coefficient())):
            raise TooLarge(_TOO_LONG)
        return left * right

    def _spend(self, work: int) -> None:
        self._tick()
        self._work -= work
        if self._work < 0:
            raise TooLarge(_TOO_LONG)


def _cancelled(left: Polynomial, right: Polynomial) -> _Quotient:
    common = right if right.is_constant() else left.gcd(right)
    return left / common, right / common


def _is_long(coefficient: fmpq) -> bool:
    return bool(coefficient.height_bits() > _MOST_BITS)
