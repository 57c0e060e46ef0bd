"""The activation functions, each described by the facts that the algorithms use."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ratreal.errors import RatrealError
from ratreal.exact.scalars import parse_number
from ratreal.expressions.differential import DifferentialSystem, Z, from_closed_forms, xi_name
from ratreal.expressions.expression import PI, call, symbol
from ratreal.storable import storable


@storable
@dataclass(frozen=True, repr=False)
class Activation:
    """A function σ, known by its differential `system` unless it has a kink.

    `is_symmetric` says that σ(z) + σ(-z) is proved constant, and then σ(0) is rational: opposite
    neurons carry the same signal. `is_lipschitz` is None where it is not known.
    """

    name: str
    system: DifferentialSystem | None
    is_symmetric: bool = False
    is_lipschitz: bool | None = None

    def __repr__(self) -> str:
        return f"<activation {self.name}>"

    @property
    def value_at_zero(self) -> Fraction | None:
        """σ(0), if it is rational."""
        return Fraction(0) if self.system is None else self.system.sigma(0).rational

    @property
    def slope_at_zero(self) -> Fraction | None:
        """σ'(0), if it exists and is rational."""
        system = self.system
        return None if system is None else system.put(system.slope, system.at_zero).rational


@dataclass(frozen=True, repr=False, kw_only=True)
class Logistic(Activation):
    """σ(z) = low + (1 - low) / (1 + e^(-rate z)), which solves σ' = (σ - low) (1 - σ)."""

    low: int

    @property
    def rate(self) -> int:
        return 1 - self.low


@dataclass(frozen=True, repr=False, kw_only=True)
class PiecewiseLinear(Activation):
    """σ(z) = z above zero, and `leak` z below."""

    leak: Fraction

    @property
    def has_kink(self) -> bool:
        return self.leak != 1


@dataclass(frozen=True, repr=False, kw_only=True)
class Elu(Activation):
    """σ(z) = z above zero, and `alpha` (e^z - 1) below. Only a cell has it."""

    alpha: Fraction


def elu(alpha: Fraction = Fraction(1)) -> Activation:
    if alpha == 0:
        return ACTIVATIONS["relu"]
    return Elu("elu" if alpha == 1 else f"elu({alpha})", None, is_lipschitz=True, alpha=alpha)


def leaky_relu(leak: Fraction, name: str | None = None) -> Activation:
    if leak == 1:
        return IDENTITY
    return PiecewiseLinear(name or f"leaky_relu({leak})", None, is_lipschitz=True, leak=leak)


def _shipped(name: str, system: DifferentialSystem, *, is_odd: bool = False) -> Activation:
    return Activation(name, system, is_symmetric=is_odd, is_lipschitz=True)


_A, _B, _C = (symbol(xi_name(index)) for index in range(3))
_SIGMOID = 1 / (1 + call("exp", -Z))
_INVERSE_ROOT = 1 / call("sqrt", 1 + Z**2)

TANH = Logistic("tanh", from_closed_forms(_A, (call("tanh", Z), 1 - _A**2)), True, True, low=-1)
IDENTITY = PiecewiseLinear("identity", from_closed_forms(_A, (Z, 1)), True, True, leak=Fraction(1))
ACTIVATIONS: dict[str, Activation] = {
    "tanh": TANH,
    "sigmoid": Logistic("sigmoid", from_closed_forms(_A, (_SIGMOID, _A * (1 - _A))), True, True, low=0),
    "identity": IDENTITY,
    "relu": leaky_relu(Fraction(0), "relu"),
    "leaky_relu": leaky_relu(Fraction(1, 100)),
    "softplus": _shipped(
        "softplus", from_closed_forms(_A, (call("log", 1 + call("exp", Z)), _B), (_SIGMOID, _B * (1 - _B)))
    ),
    "arctan": _shipped("arctan", from_closed_forms(_A, (call("atan", Z), 1 / (1 + _B**2)), (Z, 1)), is_odd=True),
    "sin": _shipped("sin", from_closed_forms(_A, (call("sin", Z), _B), (call("cos", Z), -_A)), is_odd=True),
    "erf": _shipped(
        "erf",
        from_closed_forms(
            _A, (call("erf", Z), _B), (2 / call("sqrt", PI) * call("exp", -(Z**2)), -2 * _C * _B), (Z, 1)
        ),
        is_odd=True,
    ),
    "silu": _shipped("silu", from_closed_forms(_A * _B, (Z, 1), (_SIGMOID, _B * (1 - _B)))),
    "gelu": _shipped(
        "gelu",
        from_closed_forms(
            _A * _B,
            (Z, 1),
            ((1 + call("erf", Z / call("sqrt", 2))) / 2, _C),
            (call("exp", -(Z**2) / 2) / call("sqrt", 2 * PI), -_A * _C),
        ),
    ),
    "isru": _shipped(
        "isru", from_closed_forms(_A, (Z * _INVERSE_ROOT, _B**3), (_INVERSE_ROOT, -_A * _B**2)), is_odd=True
    ),
}
EXP = Activation("exp", from_closed_forms(_A, (call("exp", Z), _A)), is_lipschitz=False)
_ROOT = call("sqrt", 1 + Z**2)
ARCSINH = _shipped(
    "arcsinh", from_closed_forms(_A, (call("log", Z + _ROOT), _B), (_INVERSE_ROOT, -_C * _B**3), (Z, 1)), is_odd=True
)
# An equation with one of these is a cell: the proofs for a `Network` do not cover them.
CELL_ACTIVATIONS: dict[str, Activation] = {"elu": elu(), "exp": EXP, "arcsinh": ARCSINH}
_OTHER_NAMES = {"atan": "arctan", "swish": "silu", "algebraic": "isru", "x/sqrt(1+x^2)": "isru"}


def find_activation(name: str) -> Activation | None:
    name = name.lower()
    return ACTIVATIONS.get(_OTHER_NAMES.get(name, name))


def as_activation(value: object) -> Activation:
    """The activation that a name such as "tanh" or "leaky_relu(0.2)" stands for."""
    if isinstance(value, Activation):
        return value
    name = "".join(value.split()) if isinstance(value, str) else ""
    if with_leak := re.fullmatch(r"leaky_relu\((.*)\)", name):
        return leaky_relu(parse_number(with_leak[1]))
    activation = find_activation(name)
    if activation is None:
        raise RatrealError(
            f"unknown activation {value!r:.40}. Use one of: {', '.join(ACTIVATIONS)}. "
            "In Python, ratreal.activations.from_expression makes your own."
        )
    return activation
