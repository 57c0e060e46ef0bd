"""Hypothesis strategies for networks. They shrink towards few neurons, few input values and small weights."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError
from ratreal.exact.rings import Array
from ratreal.exact.scalars import integer_ratio
from ratreal.extras import optional
from ratreal.models.activations import ACTIVATIONS, Activation, as_activation
from ratreal.models.network import Network
from ratreal.models.shapes import AXES

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = optional("hypothesis.strategies", "hypothesis", "ratreal.strategies")

__all__ = ["activations", "networks", "weights"]

_STRUCTURES = ("dense", "sparse", "singular", "tied", "cloned")
_PAPER_ARRAYS = ("A", "B", "C")


def activations(*, kinks: bool = False) -> st.SearchStrategy[Activation]:
    """The shipped analytic activations, and with `kinks` relu and leaky_relu too. Shrinks towards tanh."""
    return st.sampled_from([each for each in ACTIVATIONS.values() if kinks or each.system is not None])


def weights(*, max_value: int = 3, max_denominator: int = 2) -> st.SearchStrategy[Fraction]:
    """Rationals of size at most `max_value`. Shrinks towards 0, then 1, -1 and other small integers."""
    checked_integer("max_value", max_value, 1)
    checked_integer("max_denominator", max_denominator, 1)
    return st.builds(Fraction, st.integers(-max_value, max_value), st.integers(1, max_denominator))


def networks(
    *,
    min_states: int = 1,
    max_states: int = 4,
    activation: str | Activation | st.SearchStrategy[Any] | None = None,
    form: Literal["paper", "general"] | None = None,
    structure: Literal["dense", "sparse", "singular", "tied", "cloned"] | None = None,
    inputs: Literal["finite", "free"] | None = None,
    min_input_values: int = 1,
    max_input_values: int = 3,
    max_inputs: int = 2,
    max_outputs: int = 2,
    x0: bool | None = None,
    elements: st.SearchStrategy[Any] | None = None,
) -> st.SearchStrategy[Network]:
    """Small exact networks. An option left at None is drawn too.

    `form` is "paper" for x' = σ(Ax + Bu), y = Cx, or "general" for any of the other arrays as well.
    `x0` says whether there is an initial state, and `elements` draws each number (default `weights()`).

    | structure  | what every network has                                                   |
    | "dense"    | independent entries                                                      |
    | "sparse"   | each weight zero two times in three                                      |
    | "singular" | an A whose rank is below the number of states                            |
    | "tied"     | two neurons whose pre-activations are equal or opposite                  |
    | "cloned"   | two states with one equation and one initial value, which so stay equal  |

    Shrinks towards one tanh neuron in paper form with zero weights, and drops what it can: x0, input values.
    A failing example is printed as the `Network(...)` call that makes it.
    """
    checked_integer("min_states", min_states, 1)
    checked_integer("max_states", max_states, max(min_states, 2 if structure in ("tied", "cloned") else 1))
    checked_integer("min_input_values", min_input_values, 1)
    checked_integer("max_input_values", max_input_values, min_input_values)
    checked_integer("max_inputs", max_inputs, 1)
    checked_integer("max_outputs", max_outputs, 1)
    if not isinstance(elements, st.SearchStrategy | None):
        raise RatrealError(f"elements is {elements!r:.40}. Give a strategy, such as weights(max_value=5).")
    if not isinstance(activation, st.SearchStrategy):
        activation = activations() if activation is None else st.just(as_activation(activation))
    return _networks(
        _Options(
            states=(min_states, max_states),
            input_values=(min_input_values, max_input_values),
            max_inputs=max_inputs,
            max_outputs=max_outputs,
            activation=activation.map(as_activation),
            form=_choice("form", form, ("paper", "general")),
            structure=_choice("structure", structure, _STRUCTURES if max_states > 1 else _STRUCTURES[:3]),
            inputs=_choice("inputs", inputs, ("finite", "free")),
            x0=_choice("x0", x0, (True, False)),
            number=(weights() if elements is None else elements).map(lambda value: Fraction(*integer_ratio(value))),
        )
    )


@dataclass(frozen=True, kw_only=True)
class _Options:
    states: tuple[int, int]
    input_values: tuple[int, int]
    max_inputs: int
    max_outputs: int
    activation: st.SearchStrategy[Activation]
    form: st.SearchStrategy[str]
    structure: st.SearchStrategy[str]
    inputs: st.SearchStrategy[str]
    x0: st.SearchStrategy[bool]
    number: st.SearchStrategy[Fraction]


def _choice(name: str, value: Any, allowed: tuple[Any, ...]) -> st.SearchStrategy[Any]:
    if value is not None and value not in allowed:
        raise RatrealError(f"{name} is {value!r:.40}. Use {', '.join(map(repr, allowed))}, or None for any of them.")
    return st.sampled_from(allowed if value is None else [value])


@st.composite
def _networks(draw: st.DrawFn, options: _Options) -> Network:
    structure, is_paper_form = draw(options.structure), draw(options.form) == "paper"
    least, most = max(options.states[0], 2 if structure in ("tied", "cloned") else 1), options.states[1]
    sizes = {"states": draw(st.integers(least, most))}
    sizes["neurons"] = sizes["states"] if is_paper_form else draw(st.integers(1 + (structure == "tied"), most))
    sizes["inputs"] = draw(st.integers(1, options.max_inputs))
    sizes["outputs"] = draw(st.integers(1, options.max_outputs))

    names = [*_PAPER_ARRAYS]
    if not is_paper_form:
        names += ["W", *(name for name in "LEHDbde" if draw(st.booleans()))]
    if draw(options.x0):
        names.append("x0")
    weight = options.number
    if structure == "sparse":
        weight = st.tuples(st.integers(0, 2), weight).map(lambda drawn: drawn[1] * (drawn[0] == 2))
    arrays = {
        name: _array(draw, options.number if name == "x0" else weight, *(sizes[axis] for axis in AXES[name]))
        for name in names
    }
    if structure == "singular":
        rank = draw(st.integers(0, sizes["states"] - 1))
        arrays["A"] = arrays["A"][:, :rank] @ _array(draw, options.number, rank, sizes["states"])
    elif structure == "tied":
        _copy_row(draw, arrays, "neurons", sizes["neurons"], draw(st.sampled_from([1, -1])))
    elif structure == "cloned":
        _copy_row(draw, arrays, "all" if is_paper_form else "states", sizes["states"], 1)

    arguments = {name: _as_typed(array) for name, array in arrays.items()}
    if draw(options.inputs) == "finite":
        value = st.tuples(*[options.number] * sizes["inputs"])
        fewest, most = options.input_values
        arguments["inputs"] = _as_typed(np.array(draw(st.lists(value, min_size=fewest, max_size=most, unique=True))))
    activation = draw(options.activation)
    arguments["activation"] = activation.name if ACTIVATIONS.get(activation.name) is activation else activation
    # Hypothesis prints what `builds` made as the call that made it.
    return draw(st.builds(Network, **{name: st.just(argument) for name, argument in arguments.items()}))


def _array(draw: st.DrawFn, number: st.SearchStrategy[Fraction], *shape: int) -> Array:
    return np.array([draw(number) for _ in np.ndindex(shape)], dtype=object).reshape(shape)


def _copy_row(draw: st.DrawFn, arrays: dict[str, Array], axis: str, size: int, sign: int) -> None:
    """Make one neuron or state follow an earlier one. In paper form they are the same thing: "all"."""
    follower = draw(st.integers(1, size - 1))
    leader = draw(st.integers(0, follower - 1))
    for name, array in arrays.items():
        if AXES[name][0] in (("neurons", "states") if axis == "all" else (axis,)):
            array[follower] = sign * array[leader]


def _as_typed(array: Array) -> Any:
    """Nested lists of integers and strings such as "1/2", which can be pasted back."""
    if np.ndim(array):
        return [_as_typed(row) for row in array]
    value: Any = array
    return int(value) if value.denominator == 1 else str(value)
