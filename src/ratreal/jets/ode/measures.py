"""The spans whose dimensions answer the questions, from the terms of one jet.

With J the Jacobian along the jet, rows follow N ← N' + N J and columns M ← M' - J M. At a generic
point a sequence that brings nothing new once never will again. At x0 it may, and so runs to the end.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ratreal.jets.ode.jet import Gradient, Jet
from ratreal.jets.ode.span import Span


class Measured(NamedTuple):
    """`is_closed` says that more terms are of no use. `whole` is the rank before any column was dropped."""

    span: Span
    is_closed: bool
    whole: int


# The integer is a rank at which to stop.
Measure = Callable[[Jet, int], Measured]


def all_rows(jet: Jet, goal: int) -> Measured:
    """Over every state and parameter."""
    return _rows(jet, jet.program.variables, goal)


def start_rows(jet: Jet, goal: int) -> Measured:
    """Over every state and parameter but the time, which is known."""
    program = jet.program
    if not program.clocks:
        return all_rows(jet, goal)
    rows, is_closed, whole = all_rows(jet, len(program.variables))
    span = Span(jet.point, program.variables_but_time)
    for row in rows.basis():
        jet.tick()
        span.add(row)
    return Measured(span, is_closed, whole)


def unknown_rows(jet: Jet, goal: int) -> Measured:
    """Over the unknowns: a known initial value has no column, and passes its row on to the parameters in it."""
    program = jet.program
    if not program.initial:
        return all_rows(jet, goal)
    rows, is_closed, whole = all_rows(jet, len(program.variables))
    span = Span(jet.point, program.unknowns)
    for row in rows.basis():
        jet.tick()
        for state, start in program.initial.items():
            for name, series in jet.gradient(start).items():
                row[name] = row.get(name, 0) + row.get(state, 0) * series[0]
        for part in program.separated(row):
            span.add(part)
    return Measured(span, is_closed, whole)


def rows_over(jet: Jet, names: Sequence[str], goal: int) -> tuple[Span, int]:
    """The rows cut down to these columns, and the terms that they took. Few columns reach a known rank early."""
    program, wanted = jet.program, {*jet.program.states, *names}
    gradients = [
        {name: series for name, series in jet.gradient(root).items() if name in wanted}
        for root in (*program.rates, *program.outputs)
    ]
    span, jacobian = Span(jet.point, names), dict(zip(program.states, gradients, strict=False))
    vectors = gradients[len(program.states) :]
    for terms in range(1, jet.length + 1):
        for vector in vectors:
            if span.add({name: series[0] for name, series in vector.items()}) and span.rank >= goal:
                return span, terms
        jet.tick()
        vectors = [advanced(jet, vector, jacobian, jet.length - terms) for vector in vectors]
    return span, jet.length


def columns(jet: Jet, goal: int) -> Measured:
    """The Lie algebra: the input fields, their brackets with the motion, and the motion itself."""
    program = jet.program
    pushed: dict[str, Gradient] = {name: {} for name in program.states + program.inputs}
    for state, rate in zip(program.states, program.rates if program.inputs else (), strict=False):
        for name, series in jet.gradient(rate).items():
            if name in pushed:
                pushed[name][state] = -series
    span = Span(jet.point, program.states)
    is_closed = _close(jet, span, [pushed[name] for name in program.inputs], pushed, goal)
    span.add({state: jet.values[rate][0] for state, rate in zip(program.states, program.rates, strict=True)})
    return Measured(span, is_closed, span.rank)


def pairing(jet: Jet, goal: int) -> Measured:
    """Rows times columns, whose rank is the Lie rank."""
    states = jet.program.states
    rows, fields = _rows(jet, states, len(states)), columns(jet, len(states))
    span = _paired(jet, rows.span.basis(), fields.span.basis())
    return Measured(span, rows.is_closed and fields.is_closed, span.rank)


def _paired(jet: Jet, rows: Sequence[Mapping[str, Any]], fields: Sequence[Mapping[str, Any]]) -> Span:
    span = Span(jet.point, [str(place) for place in range(len(fields))])
    for row in rows:
        jet.tick()
        products = (sum(row.get(name, 0) * value for name, value in field.items()) for field in fields)
        span.add(dict(zip(span.columns, products, strict=True)))
    return span


def _rows(jet: Jet, names: Sequence[str], goal: int) -> Measured:
    program, wanted = jet.program, set(names)
    gradients = [
        {name: series for name, series in jet.gradient(root).items() if name in wanted}
        for root in (*program.rates, *program.outputs)
    ]
    span, jacobian = Span(jet.point, names), dict(zip(program.states, gradients, strict=False))
    is_closed = _close(jet, span, gradients[len(program.states) :], jacobian, goal)
    return Measured(span, is_closed, span.rank)


def _close(jet: Jet, span: Span, vectors: list[Gradient], jacobian: Mapping[str, Gradient], goal: int) -> bool:
    """Add the vectors and their successors to `span`. Returns whether more terms would be of no use."""
    for length in reversed(range(jet.length)):
        going = []
        for vector in vectors:
            jet.tick()
            is_new = span.add({name: series[0] for name, series in vector.items()})
            if span.rank >= goal:
                return True
            if is_new or jet.point.at_x0:
                going.append(advanced(jet, vector, jacobian, length))
        if not (vectors := going):
            return True
    return False


def advanced(jet: Jet, vector: Gradient, jacobian: Mapping[str, Gradient], length: int) -> Gradient:
    if length == 0:
        return {}
    multiply = jet.point.multiply
    result = {name: series.derivative() for name, series in vector.items()}
    for source, series in vector.items():
        for name, entry in jacobian.get(source, {}).items():
            term = multiply(series, entry, length)
            result[name] = result[name] + term if name in result else term
    return result
