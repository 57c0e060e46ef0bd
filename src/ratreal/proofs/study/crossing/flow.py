"""Taylor steps of an analytic system in balls, each value with its gradient by the unknowns.

Lemma (Corliss and Rihm, 1996). Let z be the states with their gradients, P the first N terms of its series, and B a
box that holds P([0, h]) with the margin δ. Let R enclose the next term of the series from every start in B. If
|R| h^N < δ, then z exists on [0, h], and z(t) lies in P(t) + R t^N. For that is Lagrange's remainder for as long as z
stays in B, and it keeps z off the border of B.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import Any

from flint import arb, arb_poly

from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, evaluate, slope, symbol
from ratreal.proofs.ode.program import Program
from ratreal.watch import checkpoint

# A ball and its gradient, whose entries are the coefficients of a polynomial.
Graded = tuple[arb, Any]
# The terms of a series, and their gradients. A constant has one term.
Terms = tuple[list[arb], list[Any]]
# Told beforehand about how many operations on balls a computation takes. It may raise to stop it.
Spend = Callable[[int], None]

FLAT = arb_poly([])
# A step's error is 2^-4 for each term, which suits steps of about a tenth of the radius of convergence.
BITS_A_TERM = 4
# A call into FLINT costs as much as this many entries of a gradient.
_CALL_COST = 8
_MOST_RETRIES = 8


class Stuck(Exception):
    """The solution cannot be followed further with proof. The message says why."""


def graded(roots: Sequence[Expression], symbols: Callable[[str], Graded]) -> list[Graded]:
    """A value is not finite where its formula is undefined, and a gradient where it has no derivative."""

    def rule(step: Expression, operands: list[Graded]) -> Graded:
        if step.operation == "symbol":
            return symbols(step.detail)
        return _first_term(step, operands) if operands else (enclose([step])[0], FLAT)

    return evaluate(roots, rule)


def _first_term(step: Expression, operands: Sequence[Graded]) -> Graded:
    (a, da), (b, db) = operands[0], operands[-1]
    if step.operation in ("+", "-"):
        return (a + b, da + db) if step.operation == "+" else (a - b, da - db)
    if step.operation == "*":
        return a * b, da * b + db * a
    if step.operation == "/":
        return a / b, (da - db * (a / b)) * (1 / b)
    alone = Expression(step.operation, (symbol("z"),), step.detail)
    value, factor = enclose([alone, slope(alone)], {"z": a})
    return value if a.is_finite() else arb.nan(), da * factor


def _convolved(left: Terms, right: Terms, order: int) -> Graded:
    """A term of the product, from those of the factors' terms that exist."""
    first, last = max(0, order + 1 - len(right[0])), min(order + 1, len(left[0]))
    a, da = (part[first:last] for part in left)
    b, db = (part[order + 1 - last : order + 1 - first][::-1] for part in right)
    return sum(map(mul, a, b), arb(0)), sum(map(mul, db, a), sum(map(mul, da, b), FLAT))


def _term(terms: Terms, order: int) -> Graded:
    return (terms[0][order], terms[1][order]) if order < len(terms[0]) else (arb(0), FLAT)


def _append(terms: Terms, term: Graded) -> None:
    terms[0].append(term[0])
    terms[1].append(term[1])


class Flow:
    """x' = `rates`, with `outputs`. Any other symbol is one of the `constants`."""

    def __init__(
        self,
        rates: Mapping[str, Expression],
        outputs: Sequence[Expression],
        constants: Callable[[str], Graded],
        spend: Spend,
    ) -> None:
        self._program = program = Program(tuple(rates), (), (), tuple(rates.values()), tuple(outputs), {})
        self._spend = spend
        self._moving = [step for step in program.steps if step in program.varying and step.operands]
        self._products = sum(program.varying.issuperset(s.operands) for s in self._moving if s.operation not in "+-")
        fixed = [step for step in program.steps if step not in program.varying]
        self._fixed = dict(zip(fixed, graded(fixed, constants), strict=True))

    def width(self, start: Sequence[Graded]) -> int:
        """Beyond so many entries, every gradient stays 0."""
        return int(max(gradient.length() for _, gradient in (*start, *self._fixed.values())))

    def series(self, start: Sequence[Graded], length: int) -> tuple[list[Terms], list[Terms]]:
        """Of the states and the outputs. One that is not analytic here has a term that is not finite."""
        self._spend((self._products * length + 2 * len(self._moving)) * length * (self.width(start) + _CALL_COST))
        program, states = self._program, [([a], [da]) for a, da in start]
        terms: dict[Any, Terms] = {step: ([a], [da]) for step, (a, da) in self._fixed.items()}
        terms |= dict(zip(map(symbol, program.states), states, strict=True))
        terms |= {step: ([], []) for step in self._moving}
        for order in range(length):
            checkpoint()
            if order:
                for state, rate in zip(states, program.rates, strict=True):
                    value, gradient = _term(terms[rate], order - 1)
                    _append(state, (value / order, gradient * (1 / arb(order))))
            for step in self._moving:
                _append(terms[step], self._next(step, terms, order))
        return states, [terms[output] for output in program.outputs]

    def _next(self, step: Expression, terms: dict[Any, Terms], order: int) -> Graded:
        left, right = terms[step.operands[0]], terms[step.operands[-1]]
        if step.operation == "^":
            return self._power(step, step.detail, terms, order)
        if step.operation == "*":
            return _convolved(left, right, order)
        if step.operation in ("+", "-") or order == 0:
            return _first_term(step, [_term(left, order), _term(right, order)])
        if step.operation == "/":  # from left = own × right, with this order of own still missing
            (a, da), (b, db) = _term(left, order), _convolved(terms[step], right, order)
            return _first_term(step, [(a - b, da - db), _term(right, 0)])
        speed = terms.setdefault((step, "speed"), ([], []))  # from own' = left' × slope
        _append(speed, (left[0][order] * order, left[1][order] * order))
        value, gradient = _convolved(speed, terms[self._program.slopes[step]], order - 1)
        return value / order, gradient * (1 / arb(order))

    def _power(self, step: Expression, exponent: int, terms: dict[Any, Terms], order: int) -> Graded:
        factors = []
        for part in (exponent // 2, exponent - exponent // 2):
            factors.append(terms[step.operands[0]] if part == 1 else terms.setdefault((step, part), ([], [])))
            if len(factors[-1][0]) <= order:
                _append(factors[-1], self._power(step, part, terms, order))
        return _convolved(factors[0], factors[1], order)


class TaylorStep:
    """Encloses the solution whose series `terms` begins, at the times from 0 to `length`, which is at most `longest`.

    Any length would be sound. It is guessed from the last terms, times `caution`, which later steps may take over.
    """

    def __init__(self, flow: Flow, terms: Sequence[Terms], longest: arb, caution: arb) -> None:
        order, self._terms = len(terms[0][0]), terms
        sizes = [_size([_term(own, k) for own in terms]) for k in (0, order - 2, order - 1)]
        if not all(size.is_finite() for size in sizes):
            raise Stuck("the rates are not shown to be analytic")
        margin = (sizes[0] if sizes[0] > 0 else arb(1)) * arb(2) ** (-BITS_A_TERM * order)
        guesses = [(margin / size).root(k) for k, size in enumerate(sizes[1:], order - 2) if size > 0]
        self.length, self.caution = min([longest, *((guess * caution).mid() for guess in guesses)]), caution
        slack = arb(0, margin)
        slacks = arb_poly([slack] * flow.width([_term(own, 0) for own in terms]))
        for _ in range(_MOST_RETRIES):
            box = [(a + slack, da + slacks) for a, da in self.at(self.length.union(arb(0)))]
            rests = [_term(own, order) for own in flow.series(box, order + 1)[0]]
            if (error := _size(rests) * self.length**order) < margin:
                self._terms = [([*a, b], [*da, db]) for (a, da), (b, db) in zip(terms, rests, strict=True)]
                self.caution = min(arb(1), (self.caution * 17 / 16).mid())
                return
            factor = max(arb(1) / 8, ((margin / error).root(order) * 7 / 8).mid()) if error.is_finite() else arb(1) / 8
            self.length, self.caution = (self.length * factor).mid(), (self.caution * factor).mid()
        raise Stuck("no step could be enclosed")

    def values_at(self, time: arb) -> list[arb]:
        return [arb_poly(values)(time) for values, _ in self._terms]

    def at(self, time: arb) -> list[Graded]:
        gradients = [reduce(lambda total, term: total * time + term, own[::-1]) for _, own in self._terms]
        return list(zip(self.values_at(time), gradients, strict=True))


def _size(terms: Sequence[Graded]) -> arb:
    """An exact bound on every value and entry."""
    entries = [entry for value, gradient in terms for entry in (value, *gradient.coeffs())]
    return max(entry.abs_upper() for entry in entries) if all(e.is_finite() for e in entries) else arb.nan()
