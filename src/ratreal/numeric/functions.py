"""Running programs of expressions, and activations, on arrays of floats."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.expressions.differential import DifferentialSystem, Z, xi_name
from ratreal.expressions.expression import Expression, steps, substitute, symbol
from ratreal.models.activations import ARCSINH, TANH, Activation, PiecewiseLinear

_MOST_SOLVER_STEPS = 20_000
MOST_VALUES = 2**22


def _erf(values: Any) -> Any:
    from scipy.special import erf

    return erf(values)


def _one_plus_erf(values: Any) -> Any:
    from scipy.special import erfc

    return erfc(-values)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "atan")},
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "erf": _erf},
    "softplus": lambda z: np.logaddexp(0, z),
    "1 + erf": _one_plus_erf,
    "abs": np.abs,
    "ramp": lambda z: z + np.abs(z),
}
Operation = tuple[str, Any]  # a name, and the detail of a power or a ξ


class FloatProgram:
    """Expressions as a function of the values of `names`, which may be arrays. What is undefined comes out NaN.

    Steps that do the same thing at the same depth are one NumPy call, so a dense network takes few.
    """

    def __init__(self, roots: Sequence[Expression], names: Sequence[str]) -> None:
        order = steps([*map(symbol, names), *roots])
        depths: dict[Expression, int] = {}
        groups: dict[tuple[int, Operation], list[tuple[Expression, Sequence[Expression]]]] = {}
        for step in order:
            depths[step] = 1 + max(map(depths.__getitem__, step.operands), default=0)
            if step.operands:
                operation, operands = _operation(step)
                groups.setdefault((depths[step], operation), []).append((step, operands))
        leaves = [step for step in order if not step.operands]
        places = {step: place for place, step in enumerate(leaves)}
        self._calls = []
        for depth, operation in sorted(groups, key=lambda key: key[0]):
            made, arguments = zip(*groups[depth, operation], strict=True)
            columns = [np.array([places[operand] for operand in column]) for column in zip(*arguments, strict=True)]
            self._calls.append(
                (slice(len(places), len(places) + len(made)), operation, function_of(*operation), columns)
            )
            places.update({step: place for place, step in enumerate(made, len(places))})
        self._width = len(names)
        self._constants = np.array([_constant(step) for step in leaves[len(names) :]]).reshape(-1, 1)
        self._roots, self._size = np.array([places[root] for root in roots], dtype=np.intp), len(places)

    def _leaves(self, rows: Array) -> Array:
        values = np.empty((self._size, len(rows)))
        values[: self._width] = rows.T
        values[self._width : self._width + len(self._constants)] = self._constants
        return values

    def __call__(self, arguments: Array) -> Array:
        """The expressions along the last axis, from the names along the last axis."""
        count = math.prod(arguments.shape[:-1])
        rows, results = arguments.reshape(count, self._width), np.empty((count, len(self._roots)))
        chunk = 1 + MOST_VALUES // (1 + self._size)
        for first in range(0, count, chunk):
            values = self._leaves(rows[first : first + chunk])
            with np.errstate(all="ignore"):
                for made, _, call, columns in self._calls:
                    values[made] = call(*[values.take(column, axis=0) for column in columns])
            results[first : first + chunk] = values[self._roots].T
        return results.reshape(*arguments.shape[:-1], len(self._roots))


def joined(states: Array, others: Array) -> Array:
    """Each state followed by the same other arguments."""
    arguments = np.empty((*states.shape[:-1], states.shape[-1] + len(others)))
    arguments[..., : states.shape[-1]], arguments[..., states.shape[-1] :] = states, others
    return arguments


def constants(expressions: Sequence[Expression]) -> Array:
    return FloatProgram(expressions, ())(np.empty(0))


def _constant(step: Expression) -> float:
    try:
        return math.pi if step.operation == "pi" else float(step.detail)
    except OverflowError:
        raise RatrealError("a number in the model is too large for floating point. Rescale the model.") from None


def inside_absolute(step: Expression) -> Expression | None:
    is_absolute = step.operation == "sqrt" and (step.operands[0].operation, step.operands[0].detail) == ("^", 2)
    return step.operands[0].operands[0] if is_absolute else None


def _operation(step: Expression) -> tuple[Operation, Sequence[Expression]]:
    if (inside := inside_absolute(step)) is not None:
        return ("abs", None), [inside]
    if step.operation == "+":
        for plain, other in (step.operands, step.operands[::-1]):
            if inside_absolute(other) is plain:  # exactly 0 below the kink, which intervals would not see
                return ("ramp", None), [plain]
            if plain.rational == 1 and other.operation == "erf":  # the sum would round its tail away
                return ("1 + erf", None), other.operands
    if step.operation == "log" and step.operands[0].operation == "+":
        for one, power in (step.operands[0].operands, step.operands[0].operands[::-1]):
            if one.rational == 1 and power.operation == "exp":  # e^z overflows long before softplus
                return ("softplus", None), power.operands
    return (step.operation, step.detail), step.operands


@lru_cache(maxsize=1024)
def function_of(operation: str, detail: Any) -> Callable[..., Any]:
    if operation == "^":
        return lambda base: base**detail
    if operation == "xi":
        return lambda z: _solved(detail[0])(z)[detail[1]]
    return _FUNCTIONS[operation]


class _IntegratedXi:
    """ξ(z) for a system without closed forms, integrated outwards from 0 as far as is asked and possible."""

    def __init__(self, system: DifferentialSystem) -> None:
        from scipy.integrate import DOP853

        field = FloatProgram(system.derivatives, [xi_name(index) for index in range(system.size)])
        self._start = constants(system.at_zero)
        self._solvers = {
            sign: DOP853(lambda _, xi: field(xi), 0.0, self._start, sign * np.inf, rtol=3e-14, atol=1e-17)
            for sign in (1, -1)
        }
        self._pieces: dict[int, list[Any]] = {1: [], -1: []}

    def __call__(self, z: Any) -> Array:
        from scipy.integrate import OdeSolution

        flat = np.ravel(z)
        values = np.where(flat == 0, self._start[:, None], np.nan)
        for sign, solver in self._solvers.items():
            pieces, wanted = self._pieces[sign], np.max(sign * flat, initial=0, where=np.isfinite(flat))
            while abs(solver.t) < wanted and solver.status == "running" and len(pieces) < _MOST_SOLVER_STEPS:
                if solver.step() is None:
                    pieces.append(solver.dense_output())
            if (inside := (sign * flat > 0) & (sign * flat <= abs(solver.t))).any():
                values[:, inside] = OdeSolution([0, *(piece.t for piece in pieces)], pieces)(flat[inside])
        return values.reshape(len(values), *np.shape(z))


_solved = lru_cache(maxsize=16)(_IntegratedXi)


@lru_cache(maxsize=64)
def sigma_of(activation: Activation) -> Callable[[Array], Array]:
    if activation == TANH:
        return np.tanh
    if activation == ARCSINH:  # its closed form cancels far below 0
        return np.arcsinh
    if isinstance(activation, PiecewiseLinear):
        leak = float(activation.leak)
        return lambda z: np.where(z > 0, z, leak * z)
    assert activation.system is not None
    return _of_z(activation.system.sigma(Z))


@lru_cache(maxsize=64)
def slope_of(activation: Activation) -> Callable[[Array], Array]:
    system = activation.system
    assert system is not None
    return _of_z(substitute([system.slope], system.named(system.at(Z)))[0])


def _of_z(expression: Expression) -> Callable[[Array], Array]:
    program = FloatProgram([expression], ["z"])
    return lambda z: np.asarray(program(z[..., None])[..., 0])
