"""One view of networks, rational systems and ODE models: a field and outputs, as programs, at each input value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from ratreal.errors import RatrealError, TooLarge
from ratreal.exact.arrays import Exact, Zeros
from ratreal.expressions.expression import Expression, number, symbol
from ratreal.expressions.sums import total
from ratreal.models.input_values import Value, as_value
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.models.network import Network
from ratreal.models.ode import Formulas, OdeModel
from ratreal.models.systems import RationalSystem, substituted
from ratreal.variables import symbols_of, with_symbols

MAX_WEIGHTS = 20_000


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The entries at the places `listed` take one of `rows` together, and the others are free."""

    width: int
    listed: tuple[int, ...]
    rows: tuple[Value, ...]

    @staticmethod
    def of(width: int, values: Sequence[Value] | None) -> "Inputs":
        if values is None:
            return Inputs(width=width, listed=(), rows=((),))
        return Inputs(width=width, listed=tuple(range(width)), rows=tuple(values))

    @property
    def samples(self) -> list[Value]:
        """Every value of finite inputs. Free ones are all 1, or one of them is 2: an affine basis."""
        free = [place for place in range(self.width) if place not in self.listed]
        return [
            tuple(given.get(place, Fraction(1 + (place == raised))) for place in range(self.width))
            for given in (dict(zip(self.listed, row, strict=True)) for row in self.rows)
            for raised in (None, *free)
        ]

    def row_of(self, value: Value) -> int:
        return self.rows.index(tuple(value[place] for place in self.listed))

    def checked(self, given: Any) -> Value:
        value = as_value(given)
        if len(value) != self.width:
            raise RatrealError(f"{given!r:.40} has {len(value)} entries. An input value needs {self.width}.")
        if tuple(value[place] for place in self.listed) not in self.rows:
            raise RatrealError(f"{given!r:.40} is not a value that the inputs take. Use one of those listed.")
        return value


@dataclass(frozen=True, kw_only=True)
class Dynamics:
    """`start` holds a state's own symbol where it is unknown. Parameters are the last states, and never move.

    `modes` gives f and h for a row of the listed inputs, in the states and the free inputs.
    """

    states: tuple[str, ...]
    parameters: int = 0
    start: tuple[Expression, ...]
    inputs: Inputs
    input_names: tuple[str, ...]
    modes: Callable[[int], Formulas]

    def at(self, value: Value) -> Formulas:
        return substituted(self.modes(self.inputs.row_of(value)), dict(zip(self.input_names, value, strict=True)))


def dynamics_of(model: Model) -> Dynamics:
    table: ByKind[Dynamics] = {"network": _of_network, "system": _of_system, "ode": _of_ode}
    return for_kind("from_model", model, table)()


def _start(states: Sequence[str], known: Sequence[Expression | None] | None) -> tuple[Expression, ...]:
    given = dict(zip(states, known or (), strict=False))
    return tuple(given.get(name) or symbol(name) for name in states)


def _of_system(system: RationalSystem) -> Dynamics:
    values = system.input_values
    return Dynamics(
        states=system.states,
        start=_start(system.states, system.initial),
        inputs=Inputs.of(len(system.inputs), values),
        input_names=system.inputs,
        modes=lambda row: system.programs(None if values is None else values[row]),
    )


def _of_ode(model: OdeModel) -> Dynamics:
    states, rest = model.states + model.parameters, (number(0),) * len(model.parameters)
    listed = tuple(map(model.inputs.index, model.finite_inputs))
    return Dynamics(
        states=with_symbols(states, symbols_of(model.states)),
        parameters=len(model.parameters),
        start=_start(states, model.initial),
        inputs=Inputs(width=len(model.inputs), listed=listed, rows=tuple(mode.values for mode in model.modes)),
        input_names=model.inputs,
        modes=lambda row: Formulas(model.modes[row].rates + rest, model.modes[row].outputs),
    )


def _of_network(network: Network) -> Dynamics:
    system = network.activation.system
    if system is None:
        raise RatrealError(f"{network.activation.name} has a kink, so the map is not analytic. Use 'ratreal check'.")
    states = tuple(f"x{index + 1}" for index in range(network.states))
    names = tuple(f"u{index + 1}" for index in range(network.input_count))
    x, u = list(map(symbol, states)), list(map(symbol, names))

    @cache
    def mode() -> Formulas:
        if (network.states + network.output_count) * (network.states + network.neurons) > MAX_WEIGHTS:
            raise TooLarge(f"the network has more than {MAX_WEIGHTS:,} weights to write out. Use 'ratreal check'.")
        arguments = _affine(network.b, (network.A, x), (network.B, u))
        rates = list(map(system.sigma, arguments))
        field = _affine(network.d, (network.L, x), (network.W, rates), (network.E, u))
        return Formulas(field, _affine(network.e, (network.C, x), (network.H, rates), (network.D, u)))

    values = None if network.inputs is None else list(map(tuple, network.inputs.fractions().tolist()))
    return Dynamics(
        states=states,
        start=_start(states, None if network.x0 is None else list(map(number, network.x0.fractions()))),
        inputs=Inputs.of(len(names), values),
        input_names=names,
        modes=lambda row: substituted(mode(), {} if values is None else dict(zip(names, values[row], strict=True))),
    )


def _affine(offset: Exact, *products: tuple[Exact, list[Expression]]) -> tuple[Expression, ...]:
    rows = [[number(value)] for value in offset.fractions()]
    for matrix, vector in products:
        for row, weights in zip(rows, () if isinstance(matrix, Zeros) else matrix.fractions(), strict=False):
            row += [weight * entry for weight, entry in zip(weights, vector, strict=True) if weight]
    return tuple(map(total, rows))
