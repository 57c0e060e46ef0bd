"""Steady states modulo a prime, on the one component that holds all positive ones.

Lemma. Take as many variables W as there are equations: states, unknowns, or exponentials of unknowns. Let the equations
fall into blocks, each affine in its own part of W and free of the later parts. Where no block's determinant is 0, W is
then a rational function of the other variables, so these solutions lie on one irreducible variety V.

A determinant is not 0 at a positive steady state if each of its factors has terms of one sign there. A factor in the
unknowns alone, or with states that affine blocks fix in terms of them, needs no sign: if it is not 0 at one point of V,
it is 0 for almost no values. Now let one point of V have an invertible Jacobian in the states, and rank r. Then V has
the dimension of the unknowns, and the points that lack either lie over a null set of them. So for almost all values the
rank is at least r at every positive steady state, however many there are and whichever are stable.

The values of functions count as further variables, which `points` shows to be independent. It allows functions of the
unknowns outside W; and of the positive states outside W, if no exponential is in W.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import nmod, nmod_mat

from ratreal.expressions.expression import Expression, symbol, symbols_in
from ratreal.proofs.ode.stand_ins import Monomial, linear_form
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.domain import StudyDomain
from ratreal.proofs.study.folding import ZERO
from ratreal.proofs.study.points import ResiduePoint
from ratreal.proofs.study.steady.terms import Terms, as_formula, determinant_factors, numerator, variables_of
from ratreal.watch import Tick


@dataclass(frozen=True)
class AffineBlock:
    """The `equations`, by their places, are solved for the `variables`."""

    equations: tuple[int, ...]
    variables: tuple[Expression, ...]


class Signs:
    """Signs, with these `states` and the unknowns of no stated sign `positive`. It notes those that it has `used`."""

    def __init__(self, domain: StudyDomain, states: Collection[str], positive: Collection[str]) -> None:
        self.states, self.positive, self.used = set(states), set(positive) | domain.by_default, set[str]()
        self._domain, self._signs = domain, dict[Expression, tuple[int, list[str]]]()

    def of(self, value: Expression) -> int:
        if value not in self._signs:
            sign = self._domain.sign(value)
            self._signs[value] = (sign, []) if sign else (self._domain.sign(value, self.positive), symbols_in([value]))
        sign, names = self._signs[value]
        self.used.update(self.positive.intersection(names) if sign else ())
        return sign

    def is_definite(self, terms: Terms) -> bool:
        """Whether all terms have one sign."""
        found = set()
        for monomial, coefficient in terms.items():
            sign = 1 if coefficient > 0 else -1
            for variable, power in monomial:
                sign *= self.of(variable) ** power
            found.add(sign)
        return found in ({1}, {-1})

    def states_in(self, variables: Collection[Expression]) -> set[str]:
        return self.states.intersection(symbols_in(variables))

    def polynomial(self, equation: Expression) -> Terms:
        """Its numerator, divided by the unknowns and the positive states that are factors of every term."""
        terms = numerator(equation)
        powers = [dict(monomial) for monomial in terms]
        common = {v: min(own.get(v, 0) for own in powers) for v in powers[0]} if powers else {}
        common = {
            v: power
            for v, power in common.items()
            if power and ((v.operation == "symbol" and v.detail not in self.states) or self.of(v))
        }
        return {
            frozenset((v, left) for v, power in own.items() if (left := power - common.get(v, 0))): coefficient
            for own, coefficient in zip(powers, terms.values(), strict=True)
        }


def coefficients(block: AffineBlock, polynomials: Mapping[int, Terms]) -> list[list[Terms]]:
    """For each equation those of the block's variables, and then the rest. Raises `Rejected` unless it is affine."""
    places, rows = {variable: place for place, variable in enumerate(block.variables)}, []
    for equation in block.equations:
        row: list[dict[Monomial, Fraction]] = [{} for _ in range(len(places) + 1)]
        for monomial, coefficient in polynomials[equation].items():
            own = [pair for pair in monomial if pair[0] in places]
            if sum(power for _, power in own) > 1:
                raise Rejected("a block of the steady state's equations is not affine")
            row[places[own[0][0]] if own else -1][monomial.difference(own)] = coefficient
        rows.append(list[Terms](row))
    return rows


def is_regular(rows: Sequence[Sequence[Terms]], signs: Signs, fixed: Collection[str]) -> bool:
    """Whether each factor of a block's determinant has one sign, or has no states but the `fixed` ones."""

    def is_fixed(polynomials: Sequence[Terms]) -> bool:
        return signs.states_in(variables_of(polynomials)).issubset(fixed)

    matrix = [row[:-1] for row in rows]
    if is_fixed([entry for row in matrix for entry in row]):
        return True
    return all(f and (is_fixed([f]) or signs.is_definite(f)) for f in determinant_factors(matrix))


def check_blocks(blocks: Sequence[AffineBlock], polynomials: Mapping[int, Terms], signs: Signs, tick: Tick) -> None:
    """All that the lemma asks of them, except at the point. Raises `Rejected` or `TooLarge`."""
    later = {variable for block in blocks for variable in block.variables}
    equations = {equation for block in blocks for equation in block.equations}
    sizes = [(len(block.variables), len(block.equations)) for block in blocks]
    if any(own != other for own, other in sizes) or not len(later) == len(equations) == sum(own for own, _ in sizes):
        raise Rejected("the blocks of the steady state's equations are not square, or they overlap")
    fixed: set[str] = set()
    for block in blocks:
        tick()
        later -= set(block.variables)
        variables = variables_of([polynomials[equation] for equation in block.equations])
        if not later.isdisjoint(variables):
            raise Rejected("the blocks of the steady state's equations are not triangular")
        if not is_regular(coefficients(block, polynomials), signs, fixed):
            raise Rejected("a determinant of the steady state's equations may vanish at a positive steady state")
        others = [variable for variable in variables if variable not in block.variables]
        if signs.states_in(others) <= fixed and set(block.variables) <= {*map(symbol, signs.states_in(variables))}:
            fixed |= signs.states_in(block.variables)


def point_with(bare: ResiduePoint, solved: Mapping[Expression, Any], signs: Signs) -> ResiduePoint:
    """With these values of W, and each state `given` as a variable of its own."""
    states = {name: solved.get(symbol(name), bare.draw(name)) for name in signs.states}
    exponentials = [variable for variable in solved if variable.operation != "symbol"]
    values = {v.detail: value for v, value in solved.items() if v.operation == "symbol" and v.detail not in states}
    for variable in exponentials:
        form = linear_form(variable.operands[0]) if variable.operation == "exp" else {}
        names = symbols_in([variable])
        if list(form.values()) != [1] or not names or signs.states_in([variable]) or solved[variable] == 0:
            raise Rejected("it solves the steady state's equations for a function that is not free")
        values[bare.growth_name(*form)] = solved[variable]
    free = () if exponentials else (name for name in states if name in signs.positive and symbol(name) not in solved)
    given = {name: (value, {name: 1}) for name, value in states.items()}
    return replace(bare, solved=values, given=given, free=frozenset(free))


def check_point(blocks: Sequence[AffineBlock], polynomials: Mapping[int, Terms], point: ResiduePoint) -> None:
    """That it lies on V, where no determinant is 0. Raises `Rejected` or `Singular`."""
    for block in blocks:
        rows, size = coefficients(block, polynomials), len(block.variables)
        entries = [as_formula(entry) if entry else ZERO for row in rows for entry in row[:-1]]
        if nmod_mat(size, size, point.values(entries), point.prime).rank() < size:
            raise Rejected("a block of the steady state's equations is singular at its point")
        if any(
            value != nmod(0, point.prime)
            for value in point.values([as_formula(polynomials[e]) for e in block.equations])
        ):
            raise Rejected("its point is no steady state")
