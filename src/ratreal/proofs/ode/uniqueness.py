"""Deriving, exactly, that a variable is a formula in the derivatives of the inputs and outputs.

Call a function determined if each of its Taylor coefficients is such a formula. The inputs, the outputs and the time
are determined, and so are the derivatives and quotients of determined functions. A relation is a polynomial over Q, in
the variables and in slots for the derivatives of determined functions, that is 0 along the generic trajectory.

Lemma. Derivatives and remainders of relations are relations. So is a relation without a factor that is not 0 along the
trajectory, since power series have no divisors of 0.
1. If a relation is A v + B, with A and B determined and A not 0, then v = -B/A is determined.
2. Let it be Σ c_i m_i, with n determined m_i, constant c_i, and c_n not 0. If the Taylor coefficients of the m_i have
   rank n - 1, then the c_i span their kernel, and by Cramer's rule each c_i/c_n is determined.

Only ranks from below and values other than 0 are taken modulo a prime, and both prove the same over Q.
"""

from collections import defaultdict
from typing import Any

from flint import fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx, nmod_mat, nmod_poly

from ratreal.errors import TooLarge
from ratreal.expressions.expression import evaluate, symbol
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.proofs.ode.courses import Trajectory, polynomial_series
from ratreal.proofs.ode.observed import RationalProgram
from ratreal.proofs.ode.trials import ModularStart
from ratreal.proofs.reading import Rejected

# A determined function's place, and the order of a derivative.
Slot = tuple[int, int]

MOST_RELATION_TERMS = 20_000
_SLOTS = 120
_PAIRS_A_TERM = 30
# Of the matrix of the c_i. Its rank is then at most 500.
_MOST_ENTRIES = 250_000
# Terms of a series beyond those that a generic trajectory needs. A special one may start with zeros.
_SPARE_TERMS = 8


class ExactDerivation:
    """`determined` functions and `known` variables. Each method raises `Rejected` if its rule does not apply.

    Relations are valid until `clear` frees the slots. One past `limit` terms raises `TooLarge`.
    """

    def __init__(self, rational: RationalProgram, start: ModularStart) -> None:
        self.rational, self._start, self._tick = rational, start, rational.tick
        self.limit = MOST_RELATION_TERMS
        program, names = rational.program, rational.variables
        self.places = {name: place for place, name in enumerate(names)}
        self.ring = fmpq_mpoly_ctx.get(("x", len(names) + len(program.states) + _SLOTS), "lex")
        self.slots: dict[Slot, int] = {}
        self._trajectory = Trajectory(program, start, self._tick)
        self._courses: dict[int, tuple[int, nmod_poly]] = {}
        self._generators = dict(zip(names, RationalFunction.generators(names), strict=True))
        self.determined = [*rational.outputs, *(self._generators[name] for name in program.inputs)]
        self.known = {self.places[name] for name in program.inputs}
        # The slot of the derivative of each known variable that is not constant.
        self._speeds = {
            self.places[name]: (place, 1) for place, name in enumerate(program.inputs, len(program.outputs))
        }
        for name in program.clocks:
            if name in program.initial and name in rational.moving:
                self._learn(self.places[name])

    def clear(self) -> None:
        self.slots = {}

    def is_known(self, name: str) -> bool:
        return any(self.places.get(own) in self.known for own in (name, self.rational.starts.get(name, name)))

    def unknown_in(self, relation: fmpq_mpoly) -> dict[int, int]:
        """Each such variable's place, with its degree."""
        degrees = enumerate(relation.degrees()[: len(self.places)])
        return {place: int(degree) for place, degree in degrees if degree > 0 and place not in self.known}

    # Rules that give relations.

    def observe(self, function: int) -> fmpq_mpoly:
        top, bottom = self._parts(self.determined[function])
        return top - self._slot((function, 0)) * bottom

    def define(self, key: str) -> fmpq_mpoly:
        top, bottom = self._parts(self.rational.functions[key])
        return top - self.ring.gen(self.places[self.rational.stand_ins[key]]) * bottom

    def derive(self, relation: fmpq_mpoly) -> fmpq_mpoly:
        top, bottom = self.ring.constant(0), self.ring.constant(1)
        for place in _variables(relation):
            above, below = self._speed(place)
            common = bottom.gcd(below)
            own = self._product(self._product(relation.derivative(place), above), bottom / common)
            top, bottom = self._product(top, below / common) + own, self._product(bottom, below / common)
        return self._vanishing_part(top)

    def reduce(self, relation: fmpq_mpoly, pivot: fmpq_mpoly, place: int) -> fmpq_mpoly:
        """The pseudo-remainder in the variable at `place`."""
        generator, degree = self.ring.gen(place), pivot.degrees()[place]
        if degree < 1:
            raise Rejected("a relation lacks the variable that it is to eliminate")
        initial = pivot // generator**degree
        while (own := relation.degrees()[place]) >= degree:
            leading = relation // generator**own
            common = leading.gcd(initial)
            multiple = self._product(leading / common * generator ** (own - degree), pivot)
            relation = self._product(relation, initial / common) - multiple
        return self._vanishing_part(relation)

    # Rules that give determined functions.

    def solve(self, relation: fmpq_mpoly) -> None:
        unknown = self.unknown_in(relation)
        if list(unknown.values()) != [1] or not self.is_nonzero(relation.derivative(min(unknown))):
            raise Rejected("a relation does not give a variable as a quotient")
        self._learn(min(unknown))

    def split(self, relation: fmpq_mpoly, with_known: bool) -> None:
        """The c_i are a basis, in the unknown constants or, `with_known`, in all of them."""
        names, generators = self.rational.variables, self._generators
        constants = {
            place
            for place in _variables(relation)
            if place < len(names) and names[place] not in self.rational.stand_ins.values()
            if self.rational.is_constant(generators[names[place]]) and (with_known or place not in self.known)
        }
        if not constants or not self.unknown_in(relation).keys() <= constants:
            raise Rejected("a relation that is split has an unknown that is not constant")
        factors, sums = self._separated(relation, constants)
        length = len(sums) + _SPARE_TERMS
        rows = [[series[order] for order in range(length)] for series in (self.series(own, length) for own in sums)]
        if nmod_mat(rows, self._start.prime).rank() != len(sums) - 1:
            raise Rejected("the data of one experiment do not determine a relation's coefficients")
        *others, simplest = factors
        if not self.is_nonzero(self._widened(simplest)):
            raise Rejected("a relation's last coefficient is not shown to differ from 0")
        self.determined += [quotient(names, factor, simplest) for factor in others]

    def switch(self, function: int, order: int, part: int) -> None:
        """A coefficient, by the inputs, of a determined function or of its derivative."""
        own = self.determined[function]
        if order not in (0, 1) or (order and self.rational.has_inputs(own)):
            raise Rejected("a function with an input has no derivative here")
        parts = self.rational.input_coefficients(self.rational.lie_derivative(own) if order else own)
        if part >= len(parts):
            raise Rejected("a function has no such coefficient")
        self.determined.append(parts[part])

    def begin(self, function: int) -> None:
        """The value of a determined function at time 0."""
        own = self.determined[function]
        if not self.rational.program.initial or self.rational.has_inputs(own):
            raise Rejected("a function has no value at the start")
        self.determined.append(self.rational.at_start(own))

    # What the rules share.

    def _speed(self, place: int) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """The derivative of a variable or a slot, as a quotient."""
        zero, one = self.ring.constant(0), self.ring.constant(1)
        if place >= len(self.places):
            function, order = list(self.slots)[place - len(self.places)]
            is_constant = self.rational.is_constant(self.determined[function])
            return zero if is_constant else self._slot((function, order + 1)), one
        if place in self._speeds:
            return self._slot(self._speeds[place]), one
        if (name := self.rational.variables[place]) in self.rational.stand_ins.values():
            raise Rejected("a given function has no derivative here")
        return self._parts(self.rational.moving[name]) if name in self.rational.moving else (zero, one)

    def _learn(self, place: int) -> None:
        self.known.add(place)
        if (name := self.rational.variables[place]) in self.rational.moving:
            self._speeds[place] = (len(self.determined), 0)
            self.determined += [self.rational.moving[name], self._generators[name]]

    def _function_at(self, stand_in: str) -> RationalFunction:
        return next(self.rational.functions[key] for key, name in self.rational.stand_ins.items() if name == stand_in)

    def _separated(self, relation: fmpq_mpoly, constants: set[int]) -> tuple[list[fmpq_mpoly], list[fmpq_mpoly]]:
        """The c_i in reduced echelon form, and the m_i, which are then the coefficients of their first monomials."""
        table: dict[tuple[int, ...], dict[Any, Any]] = defaultdict(dict)
        for powers, coefficient in relation.terms():
            own, rest = [0] * len(self.places), list(powers)
            for place in constants:
                own[place], rest[place] = int(rest[place]), 0
            table[tuple(own)][tuple(rest)] = coefficient
        monomials = sorted(table, key=lambda own: (sum(own), own), reverse=True)
        others = {rest: row for row, rest in enumerate({rest for column in table.values() for rest in column})}
        if len(monomials) * len(others) > min(_MOST_ENTRIES, 50 * self.limit):
            raise TooLarge("a relation has too many coefficients. Use a smaller model.")
        matrix = fmpq_mat(len(others), len(monomials))
        for column, monomial in enumerate(monomials):
            for rest, coefficient in table[monomial].items():
                matrix[others[rest], column] = coefficient
        reduced, rank = matrix.rref()
        rows = [{m: entry for m, entry in zip(monomials, row, strict=True) if entry} for row in reduced.tolist()[:rank]]
        ring = self.determined[0].numerator.context()
        return list(map(ring.from_dict, rows)), [self.ring.from_dict(table[next(iter(row))]) for row in rows]

    def _parts(self, function: RationalFunction) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        return self._widened(function.numerator), self._widened(function.denominator)

    def _widened(self, polynomial: fmpq_mpoly) -> fmpq_mpoly:
        moves: dict[Any, Any] = {place: place for place in range(len(self.places))}
        return polynomial.project_to_context(self.ring, moves)

    def _slot(self, slot: Slot) -> fmpq_mpoly:
        if slot not in self.slots and len(self.places) + len(self.slots) == self.ring.nvars():
            raise TooLarge("too many derivatives are needed. Use a smaller model.")
        return self.ring.gen(self.slots.setdefault(slot, len(self.places) + len(self.slots)))

    def _product(self, left: fmpq_mpoly, right: fmpq_mpoly) -> fmpq_mpoly:
        self._tick()
        if len(left) * len(right) > _PAIRS_A_TERM * self.limit:
            raise TooLarge(f"a relation would pass {self.limit:,} terms. Use a smaller model.")
        return left * right

    def _vanishing_part(self, relation: fmpq_mpoly) -> fmpq_mpoly:
        """The product of its irreducible factors but those shown not to be 0."""
        if len(relation) > self.limit:
            raise TooLarge(f"a relation would pass {self.limit:,} terms. Use a smaller model.")
        if relation.is_zero():
            return relation
        linear = [place for place, degree in enumerate(relation.degrees()) if degree == 1]
        if linear:
            # Without its content in such a variable it is irreducible, and that is far cheaper than factoring.
            slope, rest = divmod(relation, self.ring.gen(linear[-1]))
            if self.is_nonzero(content := slope.gcd(rest)):
                return relation / content
        factors = sorted((factor for factor, _ in relation.factor()[1]), key=len)
        product = self.ring.constant(1)
        for factor in factors:
            # If all the others are not 0, the last is.
            if (factor is factors[-1] and product.is_one()) or not self.is_nonzero(factor):
                product *= factor
        return product

    def is_nonzero(self, polynomial: fmpq_mpoly) -> bool:
        """Whether that is shown along the trajectory. From a generic start, time 0 tells."""
        length = len(self.rational.program.states) + _SPARE_TERMS if self.rational.program.initial else 1
        return any(not self.series(polynomial, own).is_zero() for own in sorted({1, length}))

    def series(self, polynomial: fmpq_mpoly, length: int) -> Any:
        self._tick()
        slots = {place: slot for slot, place in self.slots.items()}
        courses = (
            (place, self._derivative(slots[place], length) if place in slots else self._variable(place, length))
            for place in _variables(polynomial)
        )
        return polynomial_series(polynomial, courses, length, self._start.prime)

    def _variable(self, place: int, length: int) -> Any:
        name = self.rational.variables[place]
        if name in self.rational.stand_ins.values():
            return self._function(self._function_at(name), length)
        if place < len(self.rational.names):
            return self._trajectory.series(name, length)
        state = next(state for state, start in self.rational.starts.items() if start == name)
        return nmod_poly(evaluate([symbol(state)], self._start.rule), self._start.prime)

    def _function(self, function: RationalFunction, length: int) -> Any:
        top, bottom = (self.series(part, length) for part in self._parts(function))
        if bottom[0] == 0:
            raise Rejected("a function has a pole at the start")
        return top.mul_low(bottom.inverse_series_trunc(length), length)

    def _derivative(self, slot: Slot, length: int) -> Any:
        function, order = slot
        if self._courses.get(function, (0,))[0] < length + order:
            self._courses[function] = length + order, self._function(self.determined[function], length + order)
        series = self._courses[function][1]
        for _ in range(order):
            series = series.derivative()
        return series.truncate(length)


def _variables(polynomial: fmpq_mpoly) -> list[int]:
    return [place for place, degree in enumerate(polynomial.degrees()) if degree > 0]
