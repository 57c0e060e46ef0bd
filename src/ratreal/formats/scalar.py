"""From the syntax of a scalar expression to its straight-line program."""

import unicodedata
from collections.abc import Callable, Mapping
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.expressions.expression import ARITHMETIC, FUNCTIONS, PI, Expression, number, symbol
from ratreal.expressions.functions import REWRITTEN, absolute, power, real_call
from ratreal.formats.grammar import syntax
from ratreal.formats.grammar.syntax import Node, TextError
from ratreal.models.activations import ACTIVATIONS, PiecewiseLinear, find_activation
from ratreal.models.ode_names import PI_NAMES

_SPELLED_OUT: dict[str, Callable[[Expression], Expression]] = {
    "ln": lambda z: real_call("log", z),
    "abs": absolute,
    **{name: REWRITTEN[name] for name in ("tan", "sinh", "cosh")},
}


def name_of(node: Node) -> str | None:
    """The name that `node` is, if it is one. An accent counts the same whether or not it is a character of its own."""
    return unicodedata.normalize("NFC", node.text) if isinstance(node, syntax.Name | syntax.Quoted) else None


def scalar(node: Node, defined: Mapping[str, Expression]) -> Expression:
    """A name that is not `defined` stands for itself."""
    if (name := name_of(node)) is not None:
        return defined.get(name) or symbol(name)
    if isinstance(node, syntax.Number):
        return number(node.value)
    if isinstance(node, syntax.Derivative):
        raise TextError(node.offset, "a derivative can only stand on the left. Make its value a helper, and use that.")
    if not isinstance(node, syntax.Chain | syntax.Negation | syntax.Power | syntax.Call):
        raise TextError(node.offset, "an ODE model has no arrays. Write one scalar equation for each state.")
    operands, offset = [scalar(part, defined) for part in node.parts], node.offset
    try:
        if isinstance(node, syntax.Call):
            return _called(node.function, operands)
        if not isinstance(node, syntax.Chain):
            return power(*operands) if isinstance(node, syntax.Power) else -operands[0]
        result = operands[0]
        for operator, offset, operand in zip(node.operators, node.operator_offsets, operands[1:], strict=True):  # noqa: B007
            if operator == "@":
                raise RatrealError("an ODE model has no arrays. Multiply with *.")
            result = ARITHMETIC[operator](result, operand)
        return result
    except RatrealError as error:
        raise TextError(offset, str(error)) from None


def is_function(name: str) -> bool:
    return name in FUNCTIONS or name in _SPELLED_OUT or find_activation(name) is not None


def _called(function: str, arguments: list[Expression]) -> Expression:
    activation = find_activation(function)
    if function in PI_NAMES and not arguments:
        return PI
    if function == "leaky_relu" and len(arguments) == 2:
        return _kinked(*arguments)
    if not is_function(function):
        known = ", ".join(dict.fromkeys([*FUNCTIONS, *_SPELLED_OUT, *ACTIVATIONS]))
        remedy = "Write a product with *. Only a state, a definition or a declared input takes (t), and none a delay."
        if function in ("max", "min"):
            remedy = "Write max(a, b) as b + relu(a - b), and min(a, b) as a - relu(a - b)."
        raise RatrealError(f"{function:.40} is not a function. {remedy} The functions are {known}.")
    if len(arguments) != 1:
        remedy = "Give one, and write decimals with a point." if arguments else "Give one."
        raise RatrealError(f"{function} takes one argument, and here it has {len(arguments)}. {remedy}")
    if function in FUNCTIONS:
        return real_call(function, arguments[0])
    if activation is None:
        return _SPELLED_OUT[function](arguments[0])
    if activation.system is not None:
        return activation.system.sigma(arguments[0])
    assert isinstance(activation, PiecewiseLinear)
    return _kinked(arguments[0], number(activation.leak))


def _kinked(argument: Expression, leak: Expression) -> Expression:
    return ((1 + leak) * argument + (1 - leak) * absolute(argument)) * Fraction(1, 2)
