"""Eliminating the states from a system of differential equations, smallest equation first.

A signal is something whose course is known: an input, an output or a state that has been recovered. Each equation
holds along every trajectory. It is solved for a state, and its derivative joins the queue. What is left without a
state relates the signals' derivatives to the constants.
"""

import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from operator import le
from typing import Any

from flint import nmod_mpoly, nmod_mpoly_ctx

from ratreal.errors import TooLarge
from ratreal.symbolic.elimination.polynomials import (
    Pivot,
    check_pairs,
    check_terms,
    content,
    degree_in,
    vanishes,
    variables_of,
)
from ratreal.symbolic.elimination.quotients import Quotient

# A signal, and the order of a derivative. Signals are numbered as the system's variables, and then its outputs.
Derivative = tuple[int, int]
# For each equation in turn: the derivative that it gives, and the state that it is solved for.
Plan = tuple[tuple[Derivative, int | None], ...]

# Terms. Longer factors are seldom met again, and a gcd with them is slow.
_LONGEST_FACTOR, _LONGEST_GCD = 2_000, 200
# An equation that is linear in no state leads to a resultant, and waits as if it were this many times as long.
_NONLINEAR_PENALTY = 30


@dataclass(frozen=True)
class SignalSystem:
    """`rates` has the moving states, of which `recovered` are signals. Other variables but `inputs` are constants."""

    ring: nmod_mpoly_ctx
    rates: Mapping[int, Quotient]
    inputs: tuple[int, ...]
    recovered: tuple[int, ...]
    outputs: Mapping[int, Quotient]


@dataclass(frozen=True)
class SignalRelation:
    """An equation without states, and the steps that lead to it."""

    polynomial: nmod_mpoly
    plan: Plan


@dataclass(order=True)
class _Waiting:
    cost: float
    turn: int
    derivative: Derivative = field(compare=False)
    polynomial: nmod_mpoly = field(compare=False)
    is_to_derive: bool = field(compare=False, default=False)


class StateElimination:
    """One run. The constants that are not `symbolic` take their `values`.

    Those are a generic point, at which `derivative_at` gives the signals' derivatives. The run has its own ring: the
    hidden states, then the symbolic constants, then `slots` for the derivatives as they are needed.
    """

    def __init__(
        self,
        system: SignalSystem,
        symbolic: Sequence[int],
        values: Sequence[int],
        derivative_at: Callable[[Derivative], int],
        limit: int,
        tick: Callable[[], None],
    ) -> None:
        self.system, self._derivative_at, self._limit, self._tick = system, derivative_at, limit, tick
        self.hidden = [state for state in system.rates if state not in system.recovered]
        self.originals = [*self.hidden, *symbolic]
        self.slots: dict[Derivative, int] = {}
        self.chain: list[Pivot] = []
        # For each state, the equation of least degree that was met.
        self.lowest: dict[int, Pivot] = {}
        self.is_complete = True
        # A derivative is needed for each state that is eliminated, and with it one of each other signal at worst.
        signals = len(system.inputs) + len(system.recovered) + len(system.outputs)
        room = 2 * signals + len(self.hidden) * min(signals, 3) + 4 * len(system.inputs) + 1
        self.ring = nmod_mpoly_ctx.get(("v", len(self.originals) + room), ordering="lex", modulus=system.ring.modulus())
        self._point = [values[place] for place in self.originals] + [0] * room
        for signal in system.inputs + system.recovered:
            self._slot((signal, 0))
        self._values = values
        self._places = {original: place for place, original in enumerate(self.originals)}
        self._places |= {signal: slot for (signal, _), slot in self.slots.items()}
        self._factors: list[tuple[nmod_mpoly, tuple[int, ...]]] = []
        self._rates = [self._moved(system.rates[state]) for state in self.hidden]
        self._leader = 0
        for rate in self._rates:
            self._remember(rate.bottom)

    def relations(self, shuffle: int) -> Iterator[SignalRelation]:
        """`shuffle` seeds a disturbance of the greedy choices, unless it is 0."""
        rng, turns = random.Random(shuffle), count()
        spread = 1 if shuffle else 0
        bias = [4 ** rng.uniform(-spread, spread) for _ in self.hidden]
        queue: list[_Waiting] = []
        for derivative in self._first_derivatives():
            if len(variables := variables_of(first := self._first(derivative))) and variables[0] < len(self.originals):
                heappush(queue, _Waiting(len(first), next(turns), derivative, first))
        plan: list[tuple[Derivative, int]] = []
        needs: dict[Derivative, set[Derivative]] = {}
        while queue:
            own = heappop(queue)
            derivative, polynomial = own.derivative, own.polynomial
            used = needs.setdefault(derivative, {(derivative[0], derivative[1] - 1)})
            try:
                polynomial = self._derived(polynomial) if own.is_to_derive else polynomial
                self._leader = self.slots.get(derivative, 0)
                for pivot, (source, _) in zip(self.chain, plan, strict=True):
                    if degree_in(polynomial, pivot.variable) > 0:
                        used.add(source)
                        polynomial = self._eliminated(polynomial, pivot)
            except TooLarge:
                self.is_complete = False
                continue
            if polynomial.is_zero():
                continue
            if polynomial is not own.polynomial:
                cost = waiting_cost(len(polynomial), self._states_in(polynomial).values())
                cost *= 2 ** rng.uniform(-spread, spread)
                heappush(queue, _Waiting(cost, next(turns), derivative, polynomial))
            elif not self._states_in(polynomial := self._cleaned(polynomial)):
                if len(polynomial):
                    yield SignalRelation(polynomial, (*_needed(plan, needs, used), (derivative, None)))
            elif self._solve(pivot := self._best_pivot(polynomial, bias)):
                plan.append((derivative, pivot.variable))
                following = (derivative[0], derivative[1] + 1)
                heappush(queue, _Waiting(2 * len(polynomial), next(turns), following, polynomial, True))

    def replay(self, plan: Plan) -> nmod_mpoly:
        """The relation that the same steps give here."""
        last: dict[int, nmod_mpoly] = {}
        for derivative, variable in plan:
            signal = derivative[0]
            polynomial = self._derived(last[signal]) if signal in last else self._first(derivative)
            self._leader = self.slots.get(derivative, 0)
            for pivot in self.chain:
                polynomial = self._eliminated(polynomial, pivot)
            last[signal] = polynomial = self._cleaned(polynomial)
            if variable is not None and (
                degree_in(polynomial, variable) < 1 or not self._solve(Pivot(polynomial, variable))
            ):
                raise TooLarge("the steps do not apply at this point. Choose another.")
        return polynomial

    def derivatives_in(self, polynomial: nmod_mpoly) -> dict[Derivative, int]:
        """With their slots, in an order that is the same in every run."""
        degrees = polynomial.degrees()
        return {derivative: slot for derivative, slot in sorted(self.slots.items()) if degrees[slot] > 0}

    def exported(self, polynomial: nmod_mpoly, value_of: Callable[[Derivative], int] = lambda _: 0) -> nmod_mpoly:
        """In the system's ring, with numbers for the derivatives."""
        ring = self.system.ring
        numbers: dict[Any, int] = {slot: value_of(own) for own, slot in self.derivatives_in(polynomial).items()}
        polynomial = polynomial.subs(numbers)
        unused = [ring.constant(0)] * (self.ring.nvars() - len(self.originals))
        return polynomial.compose(*map(ring.gen, self.originals), *unused, ctx=ring)

    def _first_derivatives(self) -> list[Derivative]:
        return [*((state, 1) for state in self.system.recovered), *((signal, 0) for signal in self.system.outputs)]

    def _first(self, derivative: Derivative) -> nmod_mpoly:
        signal = derivative[0]
        function = self._moved(self.system.rates[signal] if derivative[1] else self.system.outputs[signal])
        return function.top - self._slot(derivative) * function.bottom

    def _moved(self, function: Quotient) -> Quotient:
        self._tick()
        numbers: dict[Any, int] = {own: self._values[own] for own in function.variables if own not in self._places}
        places: dict[Any, Any] = self._places
        parts = (part.subs(numbers).project_to_context(self.ring, places) for part in (function.top, function.bottom))
        return Quotient.of(*parts)

    def _slot(self, derivative: Derivative) -> nmod_mpoly:
        if derivative not in self.slots:
            slot = len(self.originals) + len(self.slots)
            if slot == self.ring.nvars():
                raise TooLarge("too many derivatives are needed. Use a smaller model.")
            self._point[slot] = self._derivative_at(derivative)
            self.slots[derivative] = slot
        return self.ring.gen(self.slots[derivative])

    def _states_in(self, polynomial: nmod_mpoly) -> dict[int, int]:
        """Each with its degree."""
        return {v: int(degree) for v, degree in enumerate(polynomial.degrees()[: len(self.hidden)]) if degree > 0}

    def _best_pivot(self, polynomial: nmod_mpoly, bias: Sequence[float]) -> Pivot:
        """Of least degree, and then with a short initial that has few states. A short rate breaks ties."""

        def cost(pivot: Pivot) -> float:
            own = len(pivot.initial) + 3 * len(self._states_in(pivot.initial)) + self._rates[pivot.variable].size / 100
            return own * bias[pivot.variable]

        degrees = self._states_in(polynomial)
        least = min(degrees.values())
        return min((Pivot(polynomial, state) for state, degree in degrees.items() if degree == least), key=cost)

    def _solve(self, pivot: Pivot) -> bool:
        if vanishes(pivot.initial, self._point):
            self.is_complete = False
            return False
        self._remember(pivot.initial)
        self.chain.append(pivot)
        self.lowest[pivot.variable] = pivot
        return True

    def _derived(self, polynomial: nmod_mpoly) -> nmod_mpoly:
        self._tick()
        result, denominator = self.ring.constant(0), self.ring.constant(1)
        for (signal, order), slot in self.derivatives_in(polynomial).items():
            result += polynomial.derivative(slot) * self._slot((signal, order + 1))
        rates = {state: self._rates[state] for state in self._states_in(polynomial)}
        for rate in rates.values():
            check_pairs(len(denominator) * len(rate.bottom), self._limit)
            denominator *= rate.bottom / denominator.gcd(rate.bottom)
        check_pairs(6 * len(polynomial) * len(denominator), self._limit)
        result *= denominator
        for state, rate in rates.items():
            self._tick()
            speed = rate.top * (denominator / rate.bottom)
            check_pairs(len(polynomial) * len(speed), self._limit)
            result += polynomial.derivative(state) * speed
        return result

    def _eliminated(self, polynomial: nmod_mpoly, pivot: Pivot) -> nmod_mpoly:
        """By the primitive remainder sequence, which is one substitution if the pivot is linear."""
        while (degree := degree_in(polynomial, pivot.variable)) > 0:
            self._tick()
            if degree < pivot.degree:
                polynomial, pivot = pivot.polynomial, Pivot(polynomial, pivot.variable)
                self._remember(pivot.initial)
                if pivot.degree < self.lowest[pivot.variable].degree and not vanishes(pivot.initial, self._point):
                    self.lowest[pivot.variable] = pivot
            polynomial = self._cleaned(pivot.remainder(polynomial, self._limit))
            check_terms(len(polynomial), self._limit)
        return polynomial

    def _remember(self, factor: nmod_mpoly) -> None:
        """Keep the parts that do not vanish, since they come back as factors of later equations."""
        if not 1 < len(factor) < _LONGEST_FACTOR:
            return
        factor = self._divided(factor / factor.term_content())
        while len(factor) > 1:
            rest = content(factor, variables_of(factor)[-1])
            if not vanishes((part := factor / rest), self._point):
                self._factors.append((part, part.degrees()))
            factor = rest

    def _divided(self, polynomial: nmod_mpoly) -> nmod_mpoly:
        degrees = polynomial.degrees()
        for factor, own in self._factors:
            while len(factor) <= len(polynomial) and all(map(le, own, degrees)):
                quotient, remainder = divmod(polynomial, factor)
                if not remainder.is_zero():
                    break
                polynomial = quotient
        return polynomial

    def _cleaned(self, polynomial: nmod_mpoly) -> nmod_mpoly:
        """Without the factors that are cheap to find and do not vanish. The highest derivative singles them out."""
        self._tick()
        if polynomial.is_zero() or vanishes((monomial := polynomial.term_content()), self._point):
            return self.ring.constant(0)
        polynomial = self._divided(polynomial / monomial)
        leader = self._leader if degree_in(polynomial, self._leader) > 0 else variables_of(polynomial)[-1]
        if len(common := content(polynomial, leader)) > 1:
            if vanishes(common, self._point):
                return self._cleaned(common)
            polynomial = polynomial / common
            self._remember(common)
        for factor, degrees in self._factors:
            if len(factor) < min(_LONGEST_GCD, len(polynomial)) and degrees[leader] > 0:
                polynomial = polynomial / polynomial.gcd(factor)
        return polynomial


def waiting_cost(terms: int, degrees: Collection[int]) -> float:
    """Of an equation with these degrees in the variables that are still to be eliminated. The cheapest goes first."""
    if not degrees:
        return terms / 4
    return terms * (1 + len(degrees)) * (_NONLINEAR_PENALTY if min(degrees) > 1 else 1)


def _needed(
    plan: Sequence[tuple[Derivative, int]], needs: Mapping[Derivative, set[Derivative]], used: set[Derivative]
) -> list[tuple[Derivative, int]]:
    used = set(used)
    for derivative, _ in reversed(plan):
        if derivative in used:
            used |= needs[derivative]
    return [step for step in plan if step[0] in used]
