"""Lie derivatives and brackets of rational vector fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flint import fmpq_mpoly

from ratreal.errors import RatrealError
from ratreal.expressions.expansion import as_functions
from ratreal.expressions.polynomials import multiply
from ratreal.expressions.rational import RationalFunction, from_polynomial, quotient
from ratreal.variables import as_variables, for_each_state, symbols_of, with_symbols

Field = Sequence[Any] | Mapping[Any, Any]


class Derivation:
    """Σ `field[i]` ∂/∂X_i, for the first variables of a ring. The others are constants."""

    def __init__(self, field: Sequence[RationalFunction], tick: Callable[[], None] = lambda: None) -> None:
        self._tick = tick
        self._rates = {place: rate for place, rate in enumerate(field) if rate}
        # Rates with one denominator are summed as polynomials, which saves a gcd each.
        self._groups: list[tuple[fmpq_mpoly, list[int]]] = []
        for place, rate in self._rates.items():
            group = next((places for below, places in self._groups if below == rate.denominator), None)
            if group is None:
                self._groups.append((rate.denominator, [place]))
            else:
                group.append(place)

    def __call__(self, function: RationalFunction) -> RationalFunction:
        above = self._of_polynomial(function.numerator, function.variables)
        if function.is_polynomial:
            return above
        below = self._of_polynomial(function.denominator, function.variables)
        self._tick()
        change = function * below
        self._tick()
        change = above - change
        self._tick()
        return change / from_polynomial(function.variables, function.denominator)

    def _of_polynomial(self, polynomial: fmpq_mpoly, variables: tuple[str, ...]) -> RationalFunction:
        result, degrees = from_polynomial(variables, polynomial.context().constant(0)), polynomial.degrees()
        for below, places in self._groups:
            above = polynomial.context().constant(0)
            for place in places:
                if degrees[place] > 0:
                    above += multiply(polynomial.derivative(place), self._rates[place].numerator, self._tick)
            if not above.is_zero():
                result += quotient(variables, above, below)
        return result

    def cost(self, function: RationalFunction) -> int:
        """Roughly how many products of terms the derivative takes."""
        seen = set(function.support)
        rates = [rate for place, rate in self._rates.items() if function.variables[place] in seen]
        below = sum(len(rate.denominator) - 1 for rate in rates) + len(function.denominator)
        return function.size * sum(rate.size for rate in rates) * below


def lie_derivative(function: Any, field: Field, states: Sequence[Any]) -> RationalFunction:
    """The derivative of `function` while the `states` move with the velocities in `field`.

    Each may be a `RationalFunction`, a SymPy expression or a number. Other variables are constants.
    A field is a list in the order of the states, or a dictionary from each state to its velocity.

    >>> x, y = RationalFunction.generators(["x", "y"])
    >>> lie_derivative(x / y, [y, -x], ["x", "y"])
    (x^2 + y^2)/y^2
    """
    (given,), rates = _in_one_ring(states, [function], field)
    return Derivation(rates)(given)


def lie_bracket(first: Field, second: Field, states: Sequence[Any]) -> tuple[RationalFunction, ...]:
    """The field [f, g] = (Dg) f - (Df) g, for which L_[f,g] = L_f L_g - L_g L_f.

    >>> x, y = RationalFunction.generators(["x", "y"])
    >>> lie_bracket([1, 0], [0, x**2], ["x", "y"])
    (0, 2*x)
    """
    _, f, g = _in_one_ring(states, [], first, second)
    along_f, along_g = Derivation(f), Derivation(g)
    return tuple(along_f(g_i) - along_g(f_i) for f_i, g_i in zip(f, g, strict=True))


def _in_one_ring(states: Sequence[Any], others: list[Any], *fields: Field) -> list[list[RationalFunction]]:
    names = as_variables(states)
    groups = [as_functions(others), *(as_functions(for_each_state(field, names)) for field in fields)]
    if any(len(group) != len(names) for group in groups[1:]):
        raise RatrealError(f"a field needs one entry for each of {len(names)} distinct states. Check the lists.")
    rings = [names, *(group[0].variables for group in groups if group)]
    ring = with_symbols(dict.fromkeys(name for each in rings for name in each), symbols_of(rings))
    return [[function.over(ring) for function in group] for group in groups]
