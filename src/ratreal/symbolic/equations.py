"""Lemma 1 of Defourneau and Petreczky (2019): a system of ξ's (A1), and one equation in σ (A2), from each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from flint import fmpq_mat

from ratreal.errors import RatrealError
from ratreal.expressions.differential import DifferentialSystem, xi_name
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, substitute, symbol
from ratreal.expressions.rational import RationalFunction, from_polynomial
from ratreal.expressions.sympy_bridge import to_sympy
from ratreal.precision import working_precision
from ratreal.storable import storable
from ratreal.symbolic.lie import Derivation
from ratreal.symbolic.products import Products, Samples, growing
from ratreal.text import wrapped
from ratreal.watch import Watch

MAX_PRODUCTS = 800  # columns of one elimination, which runs with no time limit
_EXTRA_ORDERS = 2  # an equation that is singular at z = 0 may have a regular one of higher order
_RELATIONS_TRIED = 40  # for each order past the least, in the search for a regular one
_PRECISION = 256  # bits; too few leave regularity unproved, never wrong


@storable
@dataclass(frozen=True, repr=False)
class DifferentialEquation:
    """Q(σ, σ', ..., σ^(N)) = 0. `polynomial` is Q, in `variables`; `initial` has their values at z = 0."""

    _polynomial: RationalFunction
    _initial: tuple[Expression, ...]

    @property
    def order(self) -> int:
        return len(self._initial) - 1

    @property
    def polynomial(self) -> Any:
        return self._polynomial.to_sympy()

    @property
    def variables(self) -> list[Any]:
        return to_sympy([symbol(name) for name in self._polynomial.variables])

    @property
    def initial(self) -> list[Any]:
        return to_sympy(self._initial)

    @property
    def is_regular(self) -> bool:
        """Whether ∂Q/∂σ^(N) is proved non-zero at z = 0, so that the initial values determine σ."""
        return is_regular(self._polynomial, self._initial)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "polynomial": str(self._polynomial),
            "variables": list(self._polynomial.variables),
            "initial": list(map(str, self.initial)),
            "is_regular": self.is_regular,
        }

    def __repr__(self) -> str:
        return "\n".join(wrapped(f"{self._polynomial!r} = 0", hanging=2))


def at_start(function: RationalFunction, start: Sequence[Expression]) -> Expression:
    return substitute([function.expression()], dict(zip(function.variables, start, strict=True)))[0]


def is_regular(polynomial: RationalFunction, initial: Sequence[Expression]) -> bool:
    with working_precision(_PRECISION):
        return bool(enclose([at_start(polynomial.derivative(polynomial.variables[-1]), initial)])[0] != 0)


def expanded(system: DifferentialSystem) -> tuple[RationalFunction, list[RationalFunction]]:
    """σ and each ξ_i' as rational functions of ξ."""
    value, *rates = expand([system.value, *system.derivatives], system.names)
    return value, rates


def equation_of(system: DifferentialSystem) -> DifferentialEquation:
    """The first regular equation found, by order and then degree, or else the first of any kind."""
    first = None
    for equation in _equations(system):
        if equation.is_regular:
            return equation
        first = first or equation
    if first is None:
        raise RatrealError(
            f"every equation for this activation has more than the limit of {MAX_PRODUCTS} possible terms. "
            "Use its differential system, which is all that the analyses need."
        )
    return first


def _equations(system: DifferentialSystem) -> Iterator[DifferentialEquation]:
    """N + 1 functions of N variables are dependent, so an equation of order N exists."""
    value, rates = expanded(system)
    derivatives, rng = [value], Random(0)
    for order in range(1, system.size + _EXTRA_ORDERS + 1):
        derivatives.append(Derivation(rates)(derivatives[-1]))
        samples, names = Samples(derivatives, rng, Watch()), tuple(f"s{k}" for k in range(order + 1))
        searches = (Products(samples, listed) for _, listed in growing([1] * len(names), MAX_PRODUCTS))
        relations = (relation for products in searches for relation in products.relations(using=order))
        initial = tuple(at_start(function, system.at_zero) for function in derivatives)
        excess = len(derivatives) - _jacobian_rank(derivatives, rng)
        # At the least order, every equation is a multiple of the first.
        for relation in islice(relations, 1 if excess == 1 else _RELATIONS_TRIED * excess):
            yield DifferentialEquation(from_polynomial(names, relation), initial)


def _jacobian_rank(functions: list[RationalFunction], rng: Random) -> int:
    names = functions[0].variables
    samples = Samples([function.derivative(name) for function in functions for name in names], rng, Watch())
    entries = [samples.values(place, 1)[0] for place in range(len(samples.functions))]
    return int(fmpq_mat(len(functions), len(names), entries).rank())


def system_of_equation(polynomial: RationalFunction, initial: Sequence[Expression]) -> DifferentialSystem:
    """ξ = (σ, σ', ...) for a regular equation. The last derivative is solved for if it occurs linearly."""
    names, last = polynomial.variables, polynomial.variables[-1]
    unknowns, separant = RationalFunction.generators(names), polynomial.derivative(last)
    if last in separant.support:
        rates = [*unknowns[1:], -Derivation(unknowns[1:])(polynomial) / separant]
    else:
        rates = [*unknowns[1:-1], unknowns[-1] - polynomial / separant]
    renamed = {name: symbol(xi_name(index)) for index, name in enumerate(names)}
    derivatives = substitute([rate.expression() for rate in rates], renamed)
    return DifferentialSystem(symbol(xi_name(0)), tuple(derivatives), tuple(initial[: len(rates)]))
