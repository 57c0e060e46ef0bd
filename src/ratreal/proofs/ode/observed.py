"""A rational program as rational functions, and the functions that switching its inputs makes visible.

Lemma. Let the course of g be determined under all inputs, and let g be a polynomial in them. An input can be switched
to any value at any time while the state stays where it is. So each coefficient of g is determined too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ratreal.expressions.expansion import expand
from ratreal.expressions.expression import Expression, substitute, symbol
from ratreal.expressions.rational import RationalFunction, quotient
from ratreal.proofs.ode.program import Program
from ratreal.watch import Tick

# Terms. No elimination gets anywhere with a model that has more.
MOST_TERMS = 50_000


class RationalProgram:
    """`names` are the program's variables and then its inputs. A state with the rate 0 is not `moving`.

    The functions have further `variables`: a stand-in for each of the given `functions`, and, if some initial value is
    known, one for each of the others. No model's name has their quote.
    """

    def __init__(self, program: Program, functions: Mapping[str, Expression], tick: Tick) -> None:
        self.program, self.tick = program, tick
        self.names = program.variables + program.inputs
        hidden = [name for name in program.states if name not in program.initial] if program.initial else []
        self.starts = {name: f'"start {name}' for name in hidden}
        self.stand_ins = {key: f'"function {key}' for key in functions}
        self.variables = (*self.names, *self.starts.values(), *self.stand_ins.values())
        rates = zip(program.states, self.expanded(program.rates), strict=True)
        self.moving = {name: rate for name, rate in rates if rate}
        self.outputs = self.expanded(program.outputs)
        self.initial = dict(zip(program.initial, self.expanded(list(program.initial.values())), strict=True))
        self.functions = dict(zip(functions, self.expanded(list(functions.values())), strict=True))

    def expanded(self, roots: Sequence[Expression], most_terms: int = MOST_TERMS) -> list[RationalFunction]:
        return expand(roots, self.variables, most_terms, self.tick)

    def is_constant(self, function: RationalFunction) -> bool:
        return not any(name in self.moving or name in self.program.inputs for name in function.support)

    def has_inputs(self, function: RationalFunction) -> bool:
        return not set(self.program.inputs).isdisjoint(function.support)

    def lie_derivative(self, function: RationalFunction) -> RationalFunction:
        """With the inputs held constant."""
        total = RationalFunction.constant(0, self.variables)
        for name in function.support:
            if name in self.moving:
                self.tick()
                total += function.derivative(name) * self.moving[name]
        return total

    def at_start(self, function: RationalFunction) -> RationalFunction:
        values = {name: symbol(start) for name, start in self.starts.items() if name in self.moving}
        return self.expanded(substitute([function.expression()], {**values, **self.program.initial}))[0]

    def input_coefficients(self, function: RationalFunction) -> list[RationalFunction]:
        """In the order of the inputs' monomials. There are none if an input stands in the denominator."""
        places = range(len(self.program.variables), len(self.names))
        degrees = function.denominator.degrees()
        if any(degrees[place] > 0 for place in places):
            return []
        parts: dict[tuple[int, ...], dict[Any, Any]] = defaultdict(dict)
        for powers, factor in function.numerator.terms():
            rest = (*powers[: places.start], *[0] * len(places), *powers[places.stop :])
            parts[tuple(int(powers[place]) for place in places)][rest] = factor
        ring = function.numerator.context()
        return [quotient(self.variables, ring.from_dict(parts[key]), function.denominator) for key in sorted(parts)]
