"""Real powers, absolute values and further functions, in terms of the steps that programs have."""

from collections.abc import Callable

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, call
from ratreal.limits import check_exponent

REWRITTEN: dict[str, Callable[[Expression], Expression]] = {
    "sinh": lambda z: (call("exp", z) - call("exp", -z)) / 2,
    "cosh": lambda z: (call("exp", z) + call("exp", -z)) / 2,
    "sech": lambda z: 2 / (call("exp", z) + call("exp", -z)),
    "tan": lambda z: call("sin", z) / call("cos", z),
    "asinh": lambda z: call("log", z + call("sqrt", 1 + z**2)),
    "atanh": lambda z: call("log", (1 + z) / (1 - z)) / 2,
    "erfc": lambda z: 1 - call("erf", z),
}


def real_call(function: str, argument: Expression) -> Expression:
    value = argument.rational
    if value is not None and ((function == "log" and value <= 0) or (function == "sqrt" and value < 0)):
        raise RatrealError(f"{function} has no real value at {argument!r:.40}. Correct the argument.")
    return call(function, argument)


def absolute(argument: Expression) -> Expression:
    return call("sqrt", argument**2)


def power(base: Expression, exponent: Expression) -> Expression:
    """Unless the exponent is an integer, the base is taken to be positive."""
    value = exponent.rational
    if value is not None:
        check_exponent(value)
    if value is not None and value.denominator <= 2:
        return (base if value.denominator == 1 else real_call("sqrt", base)) ** value.numerator
    if base.rational is not None and base.rational <= 0:
        raise RatrealError("only a positive number has such a power. Correct the base.")
    return call("exp", exponent * call("log", base))
