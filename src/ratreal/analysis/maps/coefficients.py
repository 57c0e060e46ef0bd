"""The coefficients of a map: its derivatives with respect to the durations of an input's pieces, at 0."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import Any, Protocol

from flint import arb

from ratreal.analysis.maps.sampling import clear_of_poles
from ratreal.errors import RatrealError, TooLarge, located
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, derivative, number, steps, substitute, symbols_in
from ratreal.expressions.sympy_bridge import as_expressions, to_sympy
from ratreal.models.input_values import Inputs, Value
from ratreal.models.ode import Formulas, OdeModel
from ratreal.precision import hosts_precision, working_precision
from ratreal.variables import Symbols, symbols_of, with_symbols

Word = tuple[Value, ...]

MAX_STEPS = 40_000  # each derivative multiplies the steps, and cannot be interrupted
PRECISION = 256  # bits; too few leave a rank unproved, never wrong


class Coefficients(Protocol):
    @property
    def inputs(self) -> Inputs: ...

    @property
    def symbols(self) -> Symbols:
        """The caller's own, for the unknowns in the coefficients given so far."""

    def __call__(self, word: Word, final: Value) -> list[Expression]:
        """The word's first value acts first, and the outputs are read while the input is `final`."""


def _differentiated(roots: Sequence[Expression], velocities: dict[str, Expression]) -> list[Expression]:
    if len(steps(roots)) > MAX_STEPS:
        raise TooLarge(f"a coefficient would pass the limit of {MAX_STEPS:,} operations. Use a shorter word.")
    return derivative(roots, velocities)


class LieCoefficients:
    """L_α1 ... L_αk h at the initial state. `write` gives the model, and is not called until that is needed."""

    def __init__(self, write: Callable[[], OdeModel], inputs: Inputs) -> None:
        self._model, self._usual = cache(write), inputs
        self._known: dict[tuple[Word, tuple[Expression, ...]], list[Expression]] = {}
        self._formulas: dict[Value, Formulas] = {}

    @cached_property
    def inputs(self) -> Inputs:
        return clear_of_poles(self._model, self._usual)

    @property
    def symbols(self) -> Symbols:
        return symbols_of(self._model().states)

    def __call__(self, word: Word, final: Value) -> list[Expression]:
        model = self._model()
        self._formulas |= {value: model.at(value) for value in {*word, final} - set(self._formulas)}
        outputs = self._formulas[final].outputs
        functions = list(outputs)
        for cut in reversed(range(len(word))):
            if (key := (word[cut:], outputs)) not in self._known:
                field = dict(zip(model.states, self._formulas[word[cut]].field, strict=True))
                self._known[key] = _differentiated(functions, field)
            functions = self._known[key]
        with located("at the initial state"):
            return substitute(functions, model.start)


class ClosedFormCoefficients:
    """From the functions φ of Definition 9, which a user's `response` gives."""

    _seen: tuple[str, ...] = ()

    def __init__(self, response: Callable[[list[tuple[Any, Any]]], Any], inputs: Inputs) -> None:
        self.inputs = inputs
        self._response = response

    @property
    def symbols(self) -> Symbols:
        return symbols_of(self._seen)

    def __call__(self, word: Word, final: Value) -> list[Expression]:
        """Computed in two ways that describe one input, so that a φ that is no map is caught."""
        last = [] if word[-1:] == (final,) else [(final, 0)]
        found = self._derivatives([*((value, len(list(run))) for value, run in groupby(word)), *last])
        other = next((value for value in self.inputs.samples if value != (*word, final)[0]), final)
        again = self._derivatives([(other, 0), *((value, 1) for value in word), (final, 0)])
        values = {name: arb(1) / (3 + index) for index, name in enumerate(symbols_in([*found, *again]))}
        with working_precision(PRECISION):
            ones, others = enclose(found, values), enclose(again, values)
        if not all(value.is_finite() for value in ones):
            raise RatrealError("the closed form is not analytic where the durations are 0. Remove the singularity.")
        if len(ones) != len(others) or not all(map(arb.overlaps, ones, others)):
            raise RatrealError(
                "the closed form is not an input-output map: it changes when a piece of the input is split in two, "
                "or one of duration 0 is added. Correct it."
            )
        return found

    def _respond(self, pieces: list[tuple[Any, Any]]) -> Any:
        try:
            with hosts_precision():
                return self._response(pieces)
        except Exception as error:
            raise RatrealError(
                f"the closed form failed ({error!r:.200}). It gets one list of (value, duration), in which each "
                "duration is a symbol: use SymPy's functions on it, not those of math or NumPy, and do not compare it."
            ) from error

    def _derivatives(self, pieces: list[tuple[Value, int]]) -> list[Expression]:
        """Each piece has a value, and the order of the derivative with respect to its duration."""
        import sympy

        # No symbol of the caller's is one of these, whatever its name.
        dummies = [sympy.Dummy(f"duration{index + 1}") for index in range(len(pieces))]
        durations = list(map(str, dummies))
        values = [to_sympy(list(map(number, value))) for value, _ in pieces]
        shown = [value[0] if len(value) == 1 else tuple(value) for value in values]
        outputs = self._respond(list(zip(shown, dummies, strict=True)))
        with located("the closed form"):
            is_list = isinstance(outputs, list | tuple) or getattr(outputs, "is_Matrix", False)
            outputs = list(outputs) if is_list else [outputs]
            functions, symbols = as_expressions(outputs), symbols_of(outputs, dummies, self._seen)
            self._seen = with_symbols((), {name: own for name, own in symbols.items() if own not in dummies})
            for duration, (_, order) in zip(durations, pieces, strict=True):
                for _ in range(order):
                    functions = _differentiated(functions, {duration: number(1)})
                functions = substitute(functions, {duration: 0})
        return functions
