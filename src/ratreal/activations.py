"""Activation functions: the shipped ones, and your own from a formula, a system or an equation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ratreal.errors import RatrealError, located
from ratreal.expressions.derivation import check_size, system_of
from ratreal.expressions.differential import DifferentialSystem, Z, xi_name
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, flattened, number, steps, substitute, symbol, symbols_in
from ratreal.expressions.ranges import MayBeSingular
from ratreal.expressions.rational import RationalFunction, as_quotient
from ratreal.expressions.sympy_bridge import as_expressions, to_sympy
from ratreal.models.activations import ACTIVATIONS, Activation, as_activation
from ratreal.precision import working_precision
from ratreal.symbolic import traits
from ratreal.symbolic.equations import (
    DifferentialEquation,
    at_start,
    equation_of,
    expanded,
    is_regular,
    system_of_equation,
)
from ratreal.variables import as_list, as_variables, for_each_state, name_of, symbols_of

__all__ = [
    "Activation",
    "DifferentialEquation",
    "from_equation",
    "from_expression",
    "from_system",
    "shipped",
    "to_equation",
    "to_system",
]


@dataclass(frozen=True, repr=False, kw_only=True)
class _Own(Activation):
    """A user's activation. Its name ends in a digest of its system, so that it is no other's name."""

    is_analytic: bool | None

    def __repr__(self) -> str:
        return f"<activation {self.name}{'' if self.is_analytic else ', not proved analytic on the whole line'}>"


def shipped() -> dict[str, Activation]:
    """The activations that a network may name."""
    return dict(ACTIVATIONS)


def from_expression(expression: Any, *, name: str = "custom", assume_analytic: bool = False) -> Activation:
    """The activation given by a SymPy expression in one symbol. Its differential system is found for you.

    It is refused unless it is proved analytic on the whole real line, or you vouch for that.

    >>> from sympy import exp, log, symbols, tanh
    >>> z = symbols("z")
    >>> to_system(from_expression(z * tanh(log(1 + exp(z))), name="mish"))["xi"]
    [xi1, xi2, xi3]
    """
    if not isinstance(assume_analytic, bool):
        raise RatrealError(f"assume_analytic is {assume_analytic!r:.40}. Give True or False.")
    if not hasattr(expression, "free_symbols"):
        raise RatrealError(f"{expression!r:.40} is not a SymPy expression. Write one such as sympy.tanh(z) + z / 10.")
    formulas = as_expressions([expression])
    variables = symbols_in(formulas)
    if len(variables) != 1:
        found = ", ".join(sorted(variables)) or "none"
        raise RatrealError(f"an activation has one symbol, and this has {found}. Give every other symbol a value.")
    (own,) = symbols_of(expression).values()
    if own.is_extended_nonnegative or own.is_extended_nonpositive or own.is_rational or own.is_extended_real is False:
        raise RatrealError(
            f"an activation takes every real value, and SymPy may have simplified it by the assumptions on {own}. "
            "Use a plain or real symbol."
        )
    formula = substitute(formulas, {variables[0]: Z})[0]
    try:
        traits.formula_range(formula)
    except MayBeSingular as doubt:
        if not assume_analytic:
            raise RatrealError(
                f"{doubt.step!r:.80} is not proved analytic for every real z: a divisor, or the argument of a root "
                "or logarithm, may reach 0. If it never does, pass assume_analytic=True."
            ) from None
        return _activation(name, system_of(formula), is_analytic=False)
    return _activation(name, system_of(formula), is_analytic=True)


def from_system(
    xi: Sequence[Any], U: Sequence[Any], V: Sequence[Any] | None = None, *, initial: Sequence[Any], name: str = "custom"
) -> Activation:
    """Assumption A1: σ = U[0] / V[0] and xi[i - 1]' = U[i] / V[i], where xi is `initial` at z = 0.

    U and V are polynomials over Q in the symbols `xi`; without V each is 1. `initial` may be irrational.

    >>> from sympy import symbols
    >>> t = symbols("t")
    >>> from_system([t], [2 * t, 1 - t**2], initial=[0]).is_symmetric
    True
    """
    names = _variables("xi", xi)
    with located("U and V"):
        U, V = as_list(U, "polynomials"), None if V is None else as_list(V, "polynomials")
        symbols_of(list(xi), U, V)
    with located("initial"):
        initial = for_each_state(initial, as_variables(xi))
    above = _listed("U", U, len(names) + 1)
    below = [number(1)] * len(above) if V is None else _listed("V", V, len(above))
    with located("U and V"):
        expand([*above, *below], names)
        quotients = [top / bottom for top, bottom in zip(above, below, strict=True)]
    start = _numbers(initial, len(names))
    _check_defined([1 / bottom for bottom in below], dict(zip(names, start, strict=True)))
    value, *rates = substitute(quotients, {own: symbol(xi_name(index)) for index, own in enumerate(names)})
    return _activation(name, DifferentialSystem(value, tuple(rates), tuple(start)))


def from_equation(
    polynomial: Any, variables: Sequence[Any], *, initial: Sequence[Any], name: str = "custom"
) -> Activation:
    """Assumption A2: the solution of Q(σ, σ', ..., σ^(N)) = 0 that has the values `initial` at z = 0.

    `variables` are the symbols for σ, σ', ..., or a SymPy function and its derivatives. `initial` has
    a value for each; the last may be left out if Q is linear in σ^(N).

    >>> from sympy import symbols
    >>> s, ds = symbols("s ds")
    >>> to_system(from_equation(ds + s**2 - 1, [s, ds], initial=[0]))["U"]
    [xi1, 1 - xi1**2]
    """
    equation = _polynomial(polynomial, variables)
    order, last = len(equation.variables) - 1, equation.variables[-1]
    separant = equation.derivative(last)
    if order == 0 or not separant:
        raise RatrealError("the last of the variables must be a derivative that occurs. List σ, σ', ... in order.")
    with located("initial"):
        initial = as_list(initial, "values")
    is_implied = last not in separant.support and len(initial) == order
    start = _numbers(initial, order + 1 - is_implied) + [number(0)] * is_implied
    if not is_implied and to_sympy([at_start(equation, start)])[0].expand() != 0:
        raise RatrealError("the initial values are not proved to satisfy the equation. Give them exactly.")
    if not is_regular(equation, start):
        raise RatrealError(
            "the equation's derivative with respect to its last variable is 0 at the initial values, so they do "
            "not determine σ. Differentiate the equation and divide by the common factor, or use from_system."
        )
    return _activation(name, system_of_equation(equation, start))


def to_system(activation: Activation | str) -> dict[str, list[Any]]:
    """The arguments of `from_system`, in SymPy."""
    system = _system(activation)
    value, rates = expanded(system)
    above, below = zip(*map(as_quotient, (value, *rates)), strict=True)
    return {
        "xi": to_sympy([symbol(name) for name in value.variables]),
        "U": to_sympy(above),
        "V": to_sympy(below),
        "initial": to_sympy(system.at_zero),
    }


def to_equation(activation: Activation | str) -> DifferentialEquation:
    """A polynomial equation in s0 = σ, s1 = σ', ..., found by linear algebra and verified exactly.

    One that `from_equation` accepts is preferred to one of lower order.

    >>> to_equation("sigmoid")
    s0^2 - s0 + s1 = 0
    """
    return equation_of(_system(activation))


def _system(activation: Activation | str) -> DifferentialSystem:
    found = as_activation(activation)
    if found.system is None:
        raise RatrealError(f"{found.name} has a kink, so it satisfies neither A1 nor A2. Use an analytic activation.")
    return found.system


def _activation(name: str, system: DifferentialSystem, is_analytic: bool | None = None) -> Activation:
    if not (isinstance(name, str) and name.isidentifier()):
        raise RatrealError(f"the name is {name!r:.40}. Use letters, digits and underscores.")
    _check_defined([system.value, *system.derivatives], system.named(system.at_zero))
    with working_precision(traits.PRECISION):
        if not traits.varies(system):
            raise RatrealError("the activation is constant, as far as its series at 0 shows. Check the initial values.")
        if is_analytic is None:
            is_analytic = traits.exists_on_the_line(system)
        return _Own(
            f"{name}_{_digest(system)}",
            system,
            is_symmetric=traits.is_symmetric(system),
            is_lipschitz=(is_analytic and traits.slope_range(system).is_bounded) or None,
            is_analytic=is_analytic or None,
        )


def _digest(system: DifferentialSystem) -> str:
    program = flattened([system.value, *system.derivatives, *system.at_zero], _detail_text)
    return hashlib.sha256(repr(list(program)).encode()).hexdigest()[:8]


def _detail_text(step: Expression) -> object:
    return step.detail if step.rational is None else tuple(map(hex, step.rational.as_integer_ratio()))


def _check_defined(functions: Sequence[Expression], start: dict[str, Expression]) -> None:
    with working_precision(traits.PRECISION):
        balls = dict(zip(start, enclose(list(start.values())), strict=True))
        if not all(value.is_finite() for value in (*balls.values(), *enclose(steps(functions), balls))):
            raise RatrealError("a denominator is 0 at z = 0, or a value there is not real. Correct the definition.")


def _variables(place: str, given: Any) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Sequence) or not given:
        raise RatrealError(f"{place} is {given!r:.40}. Give a list of SymPy symbols.")
    check_size(len(given))
    with located(place):
        names = list(map(name_of, given))
    if len(set(names)) < len(names):
        raise RatrealError(f"{place}: two symbols have the same name. List each once.")
    return names


def _listed(place: str, given: Any, length: int) -> list[Expression]:
    with located(place):
        items = as_expressions(given)
    if len(items) != length:
        raise RatrealError(f"{place} has {len(items)} entries, and needs {length}. Correct its length.")
    return items


def _numbers(initial: Any, length: int) -> list[Expression]:
    values = _listed("initial", initial, length)
    if unknown := symbols_in(values):
        raise RatrealError(f"initial: {unknown[0]} is not a number. Give it a value.")
    return values


def _polynomial(equation: Any, variables: Any) -> RationalFunction:
    import sympy

    if isinstance(equation, sympy.Poly):
        equation = equation.as_expr()
    if isinstance(equation, sympy.Eq):
        equation = equation.lhs - equation.rhs
    if not isinstance(equation, sympy.Expr):
        raise RatrealError(f"{equation!r:.40} is not a SymPy expression. Write one such as ds + s**2 - 1.")
    if isinstance(variables, Sequence) and not isinstance(variables, str):
        stand_ins = {given: sympy.Dummy(f"s{k}") for k, given in enumerate(variables) if isinstance(given, sympy.Expr)}
        equation, variables = equation.xreplace(stand_ins), [stand_ins.get(given, given) for given in variables]
    with located("the equation"):
        function = expand(as_expressions([equation]), _variables("variables", variables))[0]
        if not function.is_polynomial:
            raise RatrealError("it is not a polynomial. Multiply it by its denominator.")
    return function
