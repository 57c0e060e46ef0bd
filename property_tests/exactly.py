"""Exact identities in ξ: each distinct ξ_i(z) becomes a variable, and what is left must expand to zero."""

from dataclasses import replace

from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import ARITHMETIC, Expression, evaluate, symbol, symbols_in
from ratreal.models.activations import Activation
from ratreal.strategies import activations


def without_closed_forms(activation):
    """The activation known by assumption A1 alone, so that differentiating it uses U and V."""
    return Activation(f"{activation.name}_by_A1", replace(activation.system, closed_forms=None))


abstract_activations = activations().map(without_closed_forms)


def are_identical(left, right):
    differences = [one - other for one, other in zip(left, right, strict=True)]
    names, atoms = symbols_in(differences), {}

    def rule(step, operands):
        if step.operation in (*ARITHMETIC, "^", "number", "symbol"):
            return Expression(step.operation, tuple(operands), step.detail)
        key = step
        if step.operation == "xi":
            system, index = step.detail
            (argument,) = expand(step.operands, names)
            if not argument:
                return evaluate([system.at_zero[index]], rule)[0]
            key = (index, argument)
        return atoms.setdefault(key, symbol(f"atom{len(atoms)}"))

    rational = evaluate(differences, rule)
    return not any(expand(rational, symbols_in(rational)))
