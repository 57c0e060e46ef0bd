"""Input-output maps, their derivatives and their Lie rank: Definitions 8 to 11 of Defourneau and Petreczky (2019)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ratreal.analysis.check import check
from ratreal.analysis.maps.coefficients import ClosedFormCoefficients, Coefficients, LieCoefficients, Word
from ratreal.analysis.maps.hankel import Hankel, LieRank
from ratreal.arguments import checked_integer
from ratreal.errors import RatrealError, located
from ratreal.expressions.expression import Expression
from ratreal.expressions.sympy_bridge import to_sympy
from ratreal.models.dynamics import dynamics_of
from ratreal.models.input_values import Inputs, Value, distinct_values
from ratreal.models.inputs import inputs_of
from ratreal.models.model import ByKind, Model, for_kind
from ratreal.models.network import Network
from ratreal.models.ode import OdeModel
from ratreal.seeds import resolve_seed
from ratreal.storable import storable
from ratreal.variables import as_list
from ratreal.watch import Watch

__all__ = ["InputOutputMap", "LieRank", "from_closed_form", "from_model"]

_DEFAULT_ORDER = 6  # the words grow exponentially with it
_MAX_ORDER = 64  # only a single input value gets this far within the other limits
_MAX_WORDS = 10_000  # each coefficient is converted to SymPy


@storable
@dataclass(frozen=True, eq=False, repr=False)
class InputOutputMap:
    """A causal analytic map p from piecewise-constant inputs to outputs. Make one with `from_model`.

    An input value is a number, or a number for each input, and a word is a list of values.
    """

    _coefficients: Coefficients
    _model: Model | None = None
    _derivatives: Word = ()

    def derivative(self, value: Any = ()) -> "InputOutputMap":
        """D_α p (Definition 10): the outputs' rate of change if the input switches to `value` now."""
        return replace(self, _derivatives=(self._coefficients.inputs.checked(value), *self._derivatives))

    def coefficient(self, word: Sequence[Any], *, final: Any = None) -> list[Any]:
        """∂/∂t1 ... ∂/∂tk of each output at 0, when the input is `word[i]` for a time t_i. Exact, in SymPy.

        If the outputs depend on the input directly, they are read while it is `final`: by default
        the word's last value, or for the empty word the first value that the inputs take.
        """
        inputs = self._coefficients.inputs
        with located("this is not a word"):
            letters = as_list(word, "input values")
        values = tuple(map(inputs.checked, letters))
        last = (inputs.samples[0], *values)[-1] if final is None else inputs.checked(final)
        return to_sympy(self._coefficient(values, last), self._coefficients.symbols)

    def coefficients(self, order: int) -> dict[tuple[Any, ...], list[Any]]:
        """The coefficient of each word of length at most `order`, for inputs that take finitely many values."""
        inputs = self._coefficients.inputs
        if inputs.free:
            raise RatrealError("free inputs make infinitely many words. Ask for each with coefficient(word).")
        if len(inputs.rows) ** checked_integer("the order", order, 0, _MAX_ORDER) > _MAX_WORDS:
            raise RatrealError(f"that is past the limit of {_MAX_WORDS:,} words. Lower the order.")
        letters = list(map(_shown, inputs.samples))
        words = (word for length in range(order + 1) for word in product(letters, repeat=length))
        return {word: self.coefficient(word) for word in words}

    def lie_rank(self, *, order: int | None = None, seed: int | None = None) -> LieRank:
        """Theorem 2 in its usable form: a lower bound on trdeg A_obs(p), and on the states of any realization.

        It is the rank of the coefficients of words up to length `order`, paired with Lie brackets.
        Without an order, a network's comes from jets, at any size, and another map's from order 6.
        """
        seed = resolve_seed(seed)
        if isinstance(self._model, Network) and order is None and not self._derivatives:
            return _from_jets(self._model, seed)
        letters, most = self._coefficients.inputs.samples, None
        if self._model is not None:
            most = len(self._model.states) if isinstance(self._model, OdeModel) else self._model.state_count
        if len(letters) == 1:
            most = 1
        hankel = Hankel(self._components, letters, np.random.default_rng(seed), Watch())
        wanted = _DEFAULT_ORDER if order is None else checked_integer("the order", order, 1, _MAX_ORDER)
        rank, reached = hankel.rank(wanted, most)
        reason = f"Words up to length {reached} show it"
        reason += " for almost all values of the unknowns (with a kink, near those drawn)." if hankel.unknowns else "."
        if rank != most:
            reason += " Longer ones are past the budget." if reached < wanted else " A higher order may show more."
        return LieRank(rank=rank, upper_bound=most, order=reached, seed=seed, reason=reason)

    def _coefficient(self, word: Word, final: Value) -> list[Expression]:
        return self._coefficients(word + self._derivatives, (final, *self._derivatives)[-1])

    def _components(self, word: Word) -> list[Expression]:
        finals = self._coefficients.inputs.samples[: 1 if self._derivatives else None]
        return [entry for final in finals for entry in self._coefficient(word, final)]

    def __repr__(self) -> str:
        taken = "".join(f"D_{','.join(map(str, value))} " for value in self._derivatives)
        return f"<input-output map {taken}p of a {'closed form' if self._model is None else 'model'}>"


def from_model(model: Model) -> InputOutputMap:
    """The map of a network, rational system or ODE model. Unknown initial values and parameters stay symbols.

    >>> from ratreal import Network
    >>> p = from_model(Network(A=[[2]], B=[1], C=[3], inputs=[0, 1], x0=[0]))
    >>> p.coefficient([1]), p.coefficient([1, 0]), p.coefficient([0, 1])
    ([3*tanh(1)], [6*tanh(1)], [0])
    """
    return _of_model(model, ())


def _of_model(model: Model, derivatives: Word) -> InputOutputMap:
    table: ByKind[LieCoefficients] = {"network": _of_network, "ode": _of_ode}
    return InputOutputMap(for_kind("from_model", model, table)(), model, derivatives)


def _of_network(network: Network) -> LieCoefficients:
    if network.activation.system is None:
        raise RatrealError(f"{network.activation.name} has a kink, so the map is not analytic. Use 'ratreal check'.")
    return LieCoefficients(lambda: dynamics_of(network), inputs_of(network))


def _of_ode(model: OdeModel) -> LieCoefficients:
    return LieCoefficients(lambda: model, model.input_range)


def from_closed_form(response: Callable[[list[tuple[Any, Any]]], Any], *, inputs: Sequence[Any]) -> InputOutputMap:
    """The map whose outputs, at the end of an input, are `response(pieces)` in SymPy (Definition 9).

    `pieces` lists (value, duration), with each duration a symbol. `inputs` lists the values.

    >>> from sympy import exp
    >>> p = from_closed_form(lambda pieces: exp(sum(u * t for u, t in pieces)), inputs=[1, 2])
    >>> p.coefficient([2, 2, 1]), p.lie_rank(order=4).rank
    ([4], 1)
    """
    if not callable(response):
        raise RatrealError(f"{response!r:.40} is not a function. Give one that takes a list of (value, duration).")
    values = distinct_values(inputs)
    if len({len(value) for value in values}) != 1:
        raise RatrealError(f"inputs is {inputs!r:.40}. List one value or more, all with the same number of entries.")
    return InputOutputMap(ClosedFormCoefficients(response, Inputs(rows=tuple(values))))


def _from_jets(network: Network, seed: int) -> LieRank:
    found = check(network, only="minimality", seed=seed).minimality
    assert found is not None
    reason = f"Jets from {'almost any state' if network.x0 is None else 'x0'} show it."
    return LieRank(rank=found.lie_rank, upper_bound=found.upper_bound, order=None, seed=seed, reason=reason)


def _shown(value: Value) -> Any:
    entries = tuple(int(entry) if entry.denominator == 1 else entry for entry in value)
    return entries[0] if len(entries) == 1 else entries
