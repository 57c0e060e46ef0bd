"""A trial's rank again, by an expansion and an elimination that share nothing with the search.

Lemma. The gradients of the outputs' Taylor coefficients lie in the observability codistribution, and the responses to
a shift of an input, pulled back to the start, in the Lie algebra. So any minor of theirs that is not 0 modulo a prime,
or whose ball excludes 0, bounds the rank from below, whichever inputs its rows and columns come from.

The coefficients are computed one at a time, each with its gradient by the initial state, the parameters and the inputs'
constant terms. No Jacobian is formed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ratreal.expressions.expression import Expression, symbol
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import BallStart, OdeTrial, Singular, Start
from ratreal.watch import Tick

# A number and its gradient, whose entries are the coefficients of a polynomial.
Dual = tuple[Any, Any]


def replayed_rank(question: str, program: Program, trial: OdeTrial, tick: Tick) -> int:
    point = trial.point
    if isinstance(point, BallStart):  # these recurrences round differently from the search's
        point = replace(point, precision=2 * point.precision)
    is_on_rows = question.startswith("observability")
    rows: list[Mapping[str, Any]] = []
    columns: list[Mapping[str, Any]] = []
    with point.arithmetic():
        for each in point.under_each_input():
            expansion = TaylorTerms(program, each, tick, chains_x0=question == "observability")
            for _ in range(trial.length - (not program.inputs or is_on_rows)):
                expansion.advance()
            rows += (part for row in expansion.rows() for part in program.separated(row))
            columns += () if is_on_rows else expansion.columns()

        def independent(vectors: Iterable[Mapping[str, Any]], names: Sequence[str]) -> list[list[Any]]:
            return independent_rows(point, [[vector.get(name, 0) for name in names] for vector in vectors], tick)

        if is_on_rows:
            names = program.unknowns if question == "observability" else program.variables_but_time
            return len(independent(rows, names))
        fields = independent(columns, program.states)
        if question == "accessibility":
            return len(fields)
        products = []
        for row in independent(rows, program.states):
            tick()
            products.append([sum(a * b for a, b in zip(row, field, strict=True)) for field in fields])
        return len(independent_rows(point, products, tick))


def independent_rows(point: Start, matrix: list[list[Any]], tick: Tick) -> list[list[Any]]:
    """Those that Gauss's elimination takes as pivots. A ball is unequal to 0 only if it excludes 0."""
    waiting, pivots = dict(enumerate(map(point.series, matrix))), []
    for column in range(len(matrix[0]) if matrix else 0):
        tick()
        place = next((place for place, row in waiting.items() if row[column] != 0), None)
        if place is not None:
            pivots.append(matrix[place])
            unit = waiting.pop(place)
            unit = unit * (1 / unit[column])
            waiting = {other: row - unit * row[column] for other, row in waiting.items()}
    return pivots


class TaylorTerms:
    """A step that does not change with time keeps a single term."""

    def __init__(self, program: Program, point: Start, tick: Tick, *, chains_x0: bool) -> None:
        self._program, self._point, self._tick = program, point, tick
        self._names = program.variables + program.inputs
        self._rates = dict(zip(program.states, program.rates, strict=True))
        self._zero: Dual = (point.series([])[0], point.series([]))
        self._order = 0
        seeds = point.seeds(program)
        self._terms = {
            symbol(name): [(seeds[symbol(name)], point.series([0] * place + [1]))]
            for place, name in enumerate(self._names)
        }
        # A function's gradient needs the value of its slope, which only the first pass gives.
        self._start(seeds)
        self._start(seeds)
        if chains_x0:
            for state in program.initial.keys() & program.states:
                self._terms[symbol(state)] = [(seeds[symbol(state)], self._terms[program.initial[state]][0][1])]
            self._start(seeds)

    def _start(self, seeds: dict[Expression, Any]) -> None:
        self._powers: dict[tuple[Expression, int], list[Dual]] = {}
        for step in self._program.steps:
            self._tick()
            if step in self._program.slopes:
                slope = self._terms.get(self._program.slopes[step], [self._zero])[0][0]
                self._terms[step] = [(seeds[step], self._terms[step.operands[0]][0][1] * slope)]
            elif step.operands:
                self._terms[step] = []
                self._terms[step].append(self._arithmetic(step, 0))
            elif step.operation != "symbol":
                self._terms[step] = [(seeds[step] if step in seeds else self._point.number(step.detail), self._zero[1])]
            if not self._point.is_finite(self._terms[step][0][0]):
                raise Singular

    def _power(self, step: Expression, exponent: int, order: int) -> list[Dual]:
        """The terms, up to `order`, of a power of the step's base."""
        if exponent == 1:
            return self._terms[step.operands[0]]
        if len(terms := self._powers.setdefault((step, exponent), [])) <= order:
            halves = (self._power(step, half, order) for half in (exponent // 2, (exponent + 1) // 2))
            terms.append(self._convolved(next(halves), next(halves), order))
        return terms

    def advance(self) -> None:
        self._order = order = self._order + 1
        for step in self._program.steps:
            if step not in self._program.varying:
                continue
            self._tick()
            if step.operation == "symbol" and step.detail in self._rates:
                term = _scaled(self._term(self._rates[step.detail], order - 1), 1 / (self._zero[0] + order))
            elif step.operation == "symbol":
                term = self._point.draw(step.detail, order), self._zero[1]
            elif step in self._program.slopes:
                speeds = [_scaled(term, k) for k, term in enumerate(self._terms[step.operands[0]])][1:]
                change = self._convolved(speeds, self._terms[self._program.slopes[step]], order - 1)
                term = _scaled(change, 1 / (self._zero[0] + order))
            else:
                term = self._arithmetic(step, order)
            self._terms[step].append(term)

    def _term(self, step: Expression, order: int) -> Dual:
        return self._terms[step][order] if order < len(self._terms[step]) else self._zero

    def _convolved(self, left: list[Dual], right: list[Dual], order: int) -> Dual:
        """A term of the product, from those of the factors' terms that exist."""
        value, gradient = self._zero
        for k in range(max(0, order + 1 - len(right)), min(order + 1, len(left))):
            (a, da), (b, db) = left[k], right[order - k]
            value, gradient = value + a * b, gradient + da * b + db * a
        return value, gradient

    def _arithmetic(self, step: Expression, order: int) -> Dual:
        if step.operation == "^":
            return self._power(step, step.detail, order)[order]
        left, right = step.operands
        if step.operation == "*":
            return self._convolved(self._terms[left], self._terms[right], order)
        a, da = self._term(left, order)
        if step.operation == "/":
            (b, db), (c, dc) = self._terms[right][0], self._convolved(self._terms[step], self._terms[right], order)
            if b == 0:
                raise Singular
            return (a - c) / b, (da - dc - db * ((a - c) / b)) * (1 / b)
        b, db = self._term(right, order)
        return (a + b, da + db) if step.operation == "+" else (a - b, da - db)

    def rows(self) -> Iterator[dict[str, Any]]:
        for order in range(self._order + 1):
            for output in self._program.outputs:
                yield dict(zip(self._names, self._term(output, order)[1].coeffs(), strict=False))

    def columns(self) -> Iterator[dict[str, Any]]:
        """The motion, and the terms of w, where (∂x/∂x0) w is the response of x to a shift of one input."""
        states = self._program.states
        yield {state: self._terms[rate][0][0] for state, rate in self._rates.items()}
        for place in range(len(self._program.variables), len(self._names)):
            found: list[list[Any]] = []
            for order in range(1, self._order + 1):
                found.append([self._pulled_back(self._terms[symbol(s)], place, found, order) for s in states])
                yield dict(zip(states, found[-1], strict=True))

    def _pulled_back(self, terms: list[Dual], place: int, earlier: list[list[Any]], order: int) -> Any:
        self._tick()
        carried = (zip(terms[order - k][1].coeffs(), w, strict=False) for k, w in enumerate(earlier, 1))
        return terms[order][1][place] - sum(a * b for pairs in carried for a, b in pairs)


def _scaled(term: Dual, factor: Any) -> Dual:
    return term[0] * factor, term[1] * factor
