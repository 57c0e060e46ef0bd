"""Scalar expressions as straight-line programs: equal subterms are one object, and nothing is expanded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ratreal.errors import RatrealError
from ratreal.exact.scalars import check_bits, rational_root
from ratreal.storable import storable

FUNCTIONS = ("exp", "log", "sqrt", "sin", "cos", "tanh", "atan", "erf")

Value = TypeVar("Value")
FlatProgram = list[tuple[str, list[int], Any]]
_interned: WeakValueDictionary[tuple[Any, ...], Expression] = WeakValueDictionary()


@storable
class Expression:
    """One step of a program. Equal steps are the same object, so `==` and hashing cost nothing.

    | operation             | operands | detail                                       |
    | "number"              | 0        | its `Fraction`                               |
    | "symbol"              | 0        | its name                                     |
    | "pi"                  | 0        |                                              |
    | "+", "-", "*", "/"    | 2        |                                              |
    | "^"                   | 1        | an integer exponent of 2 or more             |
    | a name in `FUNCTIONS` | 1        |                                              |
    | "xi"                  | 1        | (system, i): a ξ_i that has no closed form   |
    """

    __slots__ = ("__weakref__", "detail", "operands", "operation")
    operation: str
    operands: tuple[Expression, ...]
    detail: Any

    def __new__(cls, operation: str, operands: tuple[Expression, ...] = (), detail: Any = None) -> Expression:
        made = super().__new__(cls)
        made.operation, made.operands, made.detail = operation, operands, detail
        return _interned.setdefault((operation, detail, *map(id, operands)), made)

    def __repr__(self) -> str:
        return evaluate([self], _abridged)[0]

    @property
    def rational(self) -> Fraction | None:
        return self.detail if self.operation == "number" else None

    def __add__(self, other: Operand) -> Expression:
        return _arithmetic("+", self, as_expression(other))

    def __radd__(self, other: Operand) -> Expression:
        return as_expression(other) + self

    def __sub__(self, other: Operand) -> Expression:
        return _arithmetic("-", self, as_expression(other))

    def __rsub__(self, other: Operand) -> Expression:
        return as_expression(other) - self

    def __mul__(self, other: Operand) -> Expression:
        return _arithmetic("*", self, as_expression(other))

    def __rmul__(self, other: Operand) -> Expression:
        return as_expression(other) * self

    def __truediv__(self, other: Operand) -> Expression:
        return _arithmetic("/", self, as_expression(other))

    def __rtruediv__(self, other: Operand) -> Expression:
        return as_expression(other) / self

    def __neg__(self) -> Expression:
        return 0 - self

    def __pow__(self, exponent: int) -> Expression:
        if exponent < 0:
            return 1 / self**-exponent
        if self.rational is not None:
            check_bits((_bits(self.rational) - 1) * exponent)
            return number(self.rational**exponent)
        return number(1) if exponent == 0 else self if exponent == 1 else Expression("^", (self,), exponent)


Operand = Expression | Fraction | int
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": lambda left, right: left + right,
    "-": lambda left, right: left - right,
    "*": lambda left, right: left * right,
    "/": lambda left, right: left / right,
}
# The rational values of the functions at rational points, square roots aside (Lindemann, 1882).
_RATIONAL_VALUES = {("log", 1): 0, ("exp", 0): 1, ("cos", 0): 1} | {
    (name, 0): 0 for name in ("sqrt", "sin", "tanh", "atan", "erf")
}


def number(value: Fraction | int) -> Expression:
    value = Fraction(value)
    check_bits(_bits(value))
    return Expression("number", (), value)


def symbol(name: str) -> Expression:
    return Expression("symbol", (), name)


def as_expression(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else number(value)


def call(function: str, argument: Operand) -> Expression:
    argument = as_expression(argument)
    for (name, at), value in _RATIONAL_VALUES.items():
        if name == function and argument.rational == at:
            return number(value)
    if function == "sqrt" and argument.rational is not None and (root := rational_root(argument.rational)):
        return number(root)
    return Expression(function, (argument,))


def _arithmetic(operation: str, left: Expression, right: Expression) -> Expression:
    if left.operation != "number" != right.operation:
        return Expression(operation, (left, right))
    if operation == "/" and right.rational == 0:
        raise RatrealError("this divides by zero. Correct the divisor.")
    if left.rational is not None and right.rational is not None:
        return number(ARITHMETIC[operation](left.rational, right.rational))
    neutral = 0 if operation in "+-" else 1
    if right.rational == neutral:
        return left
    if left.rational == neutral and operation in "+*":
        return right
    if operation in "*/" and 0 in (left.rational, right.rational):
        return number(0)
    return Expression(operation, (left, right))


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def steps(roots: Iterable[Expression]) -> list[Expression]:
    """Every distinct subterm, each after its operands."""
    order: dict[Expression, None] = {}
    pending = list(roots)[::-1]
    while pending:
        for operand in pending[-1].operands:
            if operand not in order:
                pending.append(operand)
                break
        else:
            order[pending.pop()] = None
    return list(order)


def evaluate(roots: Sequence[Expression], rule: Callable[[Expression, list[Value]], Value]) -> list[Value]:
    """Run the program: `rule(step, values of its operands)` is called once for each distinct subterm."""
    values: dict[Expression, Value] = {}
    for step in steps(roots):
        values[step] = rule(step, [values[operand] for operand in step.operands])
    return [values[root] for root in roots]


def symbols_in(roots: Iterable[Expression]) -> list[str]:
    """In order of first use."""
    return [step.detail for step in steps(roots) if step.operation == "symbol"]


def depending_on(names: Iterable[str], roots: Iterable[Expression]) -> set[Expression]:
    """The symbols of these names, and the steps of the roots that use one."""
    found = set(map(symbol, names))
    for step in steps(roots):
        if not found.isdisjoint(step.operands):
            found.add(step)
    return found


def is_atom(step: Expression) -> bool:
    """Whether it is π or a function's value, which no rational function over Q holds."""
    return step.operation not in ARITHMETIC and step.operation not in ("number", "symbol", "^")


def first_irrational(roots: Iterable[Expression]) -> Expression | None:
    return next(filter(is_atom, steps(roots)), None)


def not_rational(step: Expression) -> RatrealError:
    return RatrealError(
        f"{step!r:.60} is not a rational function over Q. Make it a variable, with its derivative as its equation."
    )


def substitute(roots: Sequence[Expression], values: Mapping[str, Operand]) -> list[Expression]:
    def rule(step: Expression, operands: list[Expression]) -> Expression:
        if step.operation == "symbol":
            return as_expression(values.get(step.detail, step))
        return rebuilt(step, operands)

    return evaluate(roots, rule)


def rebuilt(step: Expression, operands: Sequence[Expression]) -> Expression:
    """The same operation on other operands, with constants folded."""
    if step.operation in ARITHMETIC:
        return _arithmetic(step.operation, *operands)
    if step.operation == "^":
        return operands[0] ** int(step.detail)
    if step.operation in FUNCTIONS:
        return call(step.operation, operands[0])
    return Expression(step.operation, tuple(operands), step.detail)


def derivative(
    roots: Sequence[Expression],
    velocities: Mapping[str, Operand],
    slopes: Mapping[Expression, Expression] | None = None,
) -> list[Expression]:
    """The derivatives along the field that gives each symbol its velocity, 0 if it is not named.

    `slopes` may write the derivatives of some functions in another way than `slope` does.
    """
    zero = number(0)

    def rule(step: Expression, rates: list[Expression]) -> Expression:
        if step.operation == "symbol":
            return as_expression(velocities.get(step.detail, zero))
        if all(rate is zero for rate in rates):
            return zero
        if step.operation in "+-":
            return _arithmetic(step.operation, *rates)
        if step.operation == "*":
            return rates[0] * step.operands[1] + step.operands[0] * rates[1]
        if step.operation == "/":
            return (rates[0] - step * rates[1]) / step.operands[1]
        return (slopes[step] if slopes and step in slopes else slope(step)) * rates[0]

    return evaluate(roots, rule)


def slope(step: Expression) -> Expression:
    """The derivative of a power or function with respect to its argument."""
    argument = step.operands[0]
    if step.operation == "xi":
        system, index = step.detail
        rate: Expression = system.put(system.derivatives[index], system.at(argument))
        return rate
    rules: dict[str, Callable[[], Expression]] = {
        "^": lambda: int(step.detail) * argument ** (int(step.detail) - 1),
        "exp": lambda: step,
        "log": lambda: 1 / argument,
        "sqrt": lambda: 1 / (2 * step),
        "sin": lambda: call("cos", argument),
        "cos": lambda: -call("sin", argument),
        "tanh": lambda: 1 - step**2,
        "atan": lambda: 1 / (1 + argument**2),
        "erf": lambda: 2 / call("sqrt", PI) * call("exp", -(argument**2)),
    }
    return rules[step.operation]()


def flattened(roots: Sequence[Expression], detail: Callable[[Expression], Any]) -> tuple[FlatProgram, list[int]]:
    """Each step's operation, its operands' places and its `detail`; and the places of the roots."""
    places = {step: place for place, step in enumerate(steps(roots))}
    program = [(step.operation, [places[operand] for operand in step.operands], detail(step)) for step in places]
    return program, [places[root] for root in roots]


def _abridged(step: Expression, texts: list[str]) -> str:
    """For messages. It is cut short at every step, since a short program can have an enormous text."""

    def operand(place: int, looser: str) -> str:
        own = step.operands[place]
        is_fraction = own.rational is not None and own.rational.denominator > 1
        return f"({texts[place]})" if ("/" if is_fraction else own.operation) in looser else texts[place]

    operation = step.operation
    if step.rational is not None:
        text = "…" if _bits(step.rational) > 600 else str(step.rational)
    elif not texts:
        text = step.detail or operation
    elif operation in "+-":
        right = operand(1, "+-" if operation == "-" else "")
        text = f"-{right}" if step.operands[0].rational == 0 else f"{texts[0]} {operation} {right}"
    elif operation in "*/":
        text = operand(0, "+-") + operation + operand(1, "+-" if operation == "*" else "+-*/")
    else:
        text = f"{operand(0, '+-*/^')}^{step.detail}" if operation == "^" else f"{operation}({texts[0]})"
    return text if len(text) <= 200 else f"{text[:200]}…"


PI = Expression("pi")
