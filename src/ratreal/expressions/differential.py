"""The differential system of an activation: assumption A1 of Defourneau and Petreczky (2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ratreal.expressions.expression import Expression, Operand, as_expression, derivative, substitute, symbol
from ratreal.storable import storable

Z = symbol("z")
Item = TypeVar("Item")


def xi_name(index: int) -> str:
    return f"xi{index + 1}"


@storable
@dataclass(frozen=True)
class DifferentialSystem:
    """σ = `value`(ξ) and ξ_i' = `derivatives[i]`(ξ), from ξ(0) = `at_zero`.

    `value` and `derivatives` are rational over Q in the symbols xi1, xi2, ...; an irrational
    coefficient is carried by a ξ. `closed_forms` gives each ξ_i in the symbol z, where that is known.
    """

    value: Expression
    derivatives: tuple[Expression, ...]
    at_zero: tuple[Expression, ...]
    closed_forms: tuple[Expression, ...] | None = None

    @property
    def size(self) -> int:
        return len(self.derivatives)

    @property
    def slope(self) -> Expression:
        """σ' as a rational function of ξ."""
        return derivative([self.value], self.named(self.derivatives))[0]

    def named(self, values: Sequence[Item]) -> dict[str, Item]:
        return {xi_name(index): value for index, value in enumerate(values)}

    @property
    def names(self) -> list[str]:
        return [xi_name(index) for index in range(self.size)]

    def put(self, formula: Expression, xi: Sequence[Expression]) -> Expression:
        """A formula in xi1, xi2, ... at these values."""
        return substitute([formula], self.named(xi))[0]

    def at(self, argument: Operand) -> list[Expression]:
        """ξ(`argument`), exactly."""
        argument = as_expression(argument)
        if argument.rational == 0:
            return list(self.at_zero)
        if self.closed_forms is not None:
            return substitute(self.closed_forms, {"z": argument})
        return [Expression("xi", (argument,), (self, index)) for index in range(self.size)]

    def sigma(self, argument: Operand) -> Expression:
        return self.put(self.value, self.at(argument))


def from_closed_forms(value: Operand, *pairs: tuple[Expression, Operand]) -> DifferentialSystem:
    """The system whose ξ_i are the first of each pair, in z, with the second as their derivative."""
    forms = tuple(form for form, _ in pairs)
    derivatives = tuple(as_expression(rate) for _, rate in pairs)
    return DifferentialSystem(as_expression(value), derivatives, tuple(substitute(forms, {"z": 0})), forms)
