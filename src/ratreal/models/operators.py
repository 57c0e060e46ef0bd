"""The operators and functions of SBML's MathML, by their names there. PEtab's formulas use the same ones."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from itertools import pairwise

from ratreal.errors import RatrealError
from ratreal.expressions.expression import PI, Expression, number
from ratreal.models.terms import ONE, ZERO, term
from ratreal.text import counted

_add, _subtract, _multiply, _divide, _power = (partial(term, operation) for operation in ("+", "-", "*", "/", "pow"))
_exp, _ln, _sqrt, _sin, _cos, _tanh, _atan = (
    partial(term, operation) for operation in ("exp", "log", "sqrt", "sin", "cos", "tanh", "atan")
)
_not, _and, _truth, _if, _floor = (partial(term, operation) for operation in ("not", "and", "truth", "if", "floor"))
_negative, _inverse = partial(_subtract, ZERO), partial(_divide, ONE)
_half = partial(_multiply, number(Fraction(1, 2)))


def _square(z: Expression) -> Expression:
    return _power(z, number(2))


def _or(left: Expression, right: Expression) -> Expression:
    return _not(_and(_not(left), _not(right)))


def _xor(left: Expression, right: Expression) -> Expression:
    return _if(left, _not(right), right)


def _above(left: Expression, right: Expression) -> Expression:
    return term(">", _subtract(left, right))


def _at_least(left: Expression, right: Expression) -> Expression:
    return term(">=", _subtract(left, right))


def _equal(left: Expression, right: Expression) -> Expression:
    return _and(_at_least(left, right), _not(_above(left, right)))


def _ceiling(z: Expression) -> Expression:
    return _negative(_floor(_negative(z)))


def _quotient(top: Expression, bottom: Expression) -> Expression:
    """Rounded towards 0."""
    ratio = _divide(top, bottom)
    return _if(term(">=", ratio), _floor(ratio), _ceiling(ratio))


def _root(degree: Expression, z: Expression) -> Expression:
    root = _power(z, _inverse(degree))
    if degree.rational is None or degree.rational % 2 != 1:
        return root
    if z.rational is not None:
        return root if z.rational >= 0 else _negative(_root(degree, _negative(z)))
    return _if(term(">=", z), root, _negative(_power(_negative(z), _inverse(degree))))


def _logarithm(base: Expression, z: Expression) -> Expression:
    return _divide(_ln(z), _ln(base))


def _sinh(z: Expression) -> Expression:
    return _half(_subtract(_exp(z), _exp(_negative(z))))


def _cosh(z: Expression) -> Expression:
    return _half(_add(_exp(z), _exp(_negative(z))))


def _arcsin(z: Expression) -> Expression:
    """By the half angle, which has no pole at ±1."""
    return _multiply(number(2), _atan(_divide(z, _add(ONE, _sqrt(_subtract(ONE, _square(z)))))))


def _arccos(z: Expression) -> Expression:
    return ZERO if z is ONE else _subtract(_half(PI), _arcsin(z))


def _arcsinh(z: Expression) -> Expression:
    return _ln(_add(z, _sqrt(_add(_square(z), ONE))))


def _arccosh(z: Expression) -> Expression:
    return _ln(_add(z, _sqrt(_subtract(_square(z), ONE))))


def _arctanh(z: Expression) -> Expression:
    return _half(_ln(_divide(_add(ONE, z), _subtract(ONE, z))))


def piecewise(*parts: Expression) -> Expression:
    """Pairs of a value and its condition, and then the value otherwise. Without that, it is 0."""
    result = parts[-1] if len(parts) % 2 else ZERO
    for value, condition in reversed(list(zip(parts[::2], parts[1::2], strict=False))):
        result = _if(_truth(condition), value, result)
    return result


def has_gap(parts: Sequence[Expression]) -> bool:
    """Whether the conditions of a `piecewise` may all fail, for all that their form shows."""
    conditions = set(map(_truth, parts[1::2]))
    return len(parts) % 2 == 0 and ONE not in conditions and conditions.isdisjoint(map(_not, conditions))


_UNARY: dict[str, Callable[[Expression], Expression]] = {
    "abs": lambda z: _sqrt(_square(z)),
    "exp": _exp,
    "ln": _ln,
    "sqrt": _sqrt,
    "floor": _floor,
    "ceiling": _ceiling,
    "factorial": partial(term, "factorial"),
    "sign": lambda z: _subtract(term(">", z), _not(term(">=", z))),
    "not": lambda z: _not(_truth(z)),
    "log10": partial(_logarithm, number(10)),
    "log2": partial(_logarithm, number(2)),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda z: _divide(_sin(z), _cos(z)),
    "sec": lambda z: _inverse(_cos(z)),
    "csc": lambda z: _inverse(_sin(z)),
    "cot": lambda z: _divide(_cos(z), _sin(z)),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sech": lambda z: _inverse(_cosh(z)),
    "csch": lambda z: _inverse(_sinh(z)),
    "coth": lambda z: _inverse(_tanh(z)),
    "arcsin": _arcsin,
    "arccos": _arccos,
    "arctan": _atan,
    "arcsec": lambda z: _arccos(_inverse(z)),
    "arccsc": lambda z: _arcsin(_inverse(z)),
    "arccot": lambda z: _half(PI) if z is ZERO else _atan(_inverse(z)),
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": _arctanh,
    "arcsech": lambda z: _arccosh(_inverse(z)),
    "arccsch": lambda z: _arcsinh(_inverse(z)),
    "arccoth": lambda z: _arctanh(_inverse(z)),
    "minus": _negative,
}
_BINARY: dict[str, Callable[[Expression, Expression], Expression]] = {
    "minus": _subtract,
    "divide": _divide,
    "power": _power,
    "root": _root,
    "log": _logarithm,
    "quotient": _quotient,
    "rem": lambda top, bottom: _subtract(top, _multiply(bottom, _quotient(top, bottom))),
    "implies": lambda left, right: _or(_not(_truth(left)), _truth(right)),
    "neq": lambda left, right: _not(_equal(left, right)),
}
# "Less" is the opposite of "at least", so that the two sides of one border share a switch.
_RELATIONS: dict[str, Callable[[Expression, Expression], Expression]] = {
    "gt": _above,
    "geq": _at_least,
    "lt": lambda left, right: _not(_at_least(left, right)),
    "leq": lambda left, right: _not(_above(left, right)),
    "eq": _equal,
}
# min and max choose a side. As a kink, (a + b - |a - b|)/2 would round a away when b is a very large cap.
_VARIADIC: dict[str, Callable[[Sequence[Expression]], Expression]] = {
    "plus": lambda parts: reduce(_add, parts, ZERO),
    "times": lambda parts: reduce(_multiply, parts, ONE),
    "and": lambda parts: reduce(_and, map(_truth, parts), ONE),
    "or": lambda parts: reduce(_or, map(_truth, parts), ZERO),
    "xor": lambda parts: reduce(_xor, map(_truth, parts), ZERO),
    "piecewise": lambda parts: piecewise(*parts),
}
_EXTREMES: dict[str, Callable[[Expression, Expression], Expression]] = {
    "max": lambda left, right: _if(_above(left, right), left, right),
    "min": lambda left, right: _if(_above(left, right), right, left),
}


def is_operator(name: str) -> bool:
    return any(name in table for table in (_UNARY, _BINARY, _RELATIONS, _VARIADIC, _EXTREMES))


def applied(name: str, *operands: Expression) -> Expression:
    if name in _VARIADIC:
        return _VARIADIC[name](operands)
    if name in _RELATIONS:
        return reduce(_and, (_RELATIONS[name](*pair) for pair in pairwise(operands)), ONE)
    if name in _EXTREMES and operands:
        return reduce(_EXTREMES[name], operands)
    if name in _UNARY and len(operands) == 1:
        return _UNARY[name](*operands)
    if name in _BINARY and len(operands) == 2:
        return _BINARY[name](*operands)
    raise RatrealError(f"{name} cannot take {counted(len(operands), 'argument')}. Correct the formula.")
