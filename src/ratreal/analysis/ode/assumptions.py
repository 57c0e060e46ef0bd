"""What a result rests on that the model does not state, as sentences. `check` and `verify` both say them."""

from collections.abc import Iterator, Sequence

from flint import arb

from ratreal.analysis.ode.problems import Problems
from ratreal.jets.ode.domain import domain_of
from ratreal.jets.ode.kinks import degrees
from ratreal.jets.ode.points import BallPoint, Point
from ratreal.models.balls import enclose
from ratreal.models.expressions import Expression, steps, symbols_in
from ratreal.text import listed

# Of conditions and values in one sentence. The certificate's point gives the rest.
_MOST_SHOWN = 12


def assumed_positive(question: str, problems: Problems, has_jets: bool) -> tuple[str, ...]:
    """The unknowns that are positive by default, because their sign matters to the question."""
    names = set() if question == "observability" and problems.asks_for_states else set(problems.assumed_at_rest)
    if has_jets and (program := problems.for_jets(question)) is not None:
        names.update(domain_of(program).assumed)
    if has_jets and question == "observability" and problems.integer_exponents is not None:
        names.update(problems.integer_exponents.assumed)
    order = dict.fromkeys(problems.model.states + problems[question].names + problems.model.parameters)
    return tuple(name for name in order if name in names) + tuple(sorted(names.difference(order)))


def assumptions(question: str, problems: Problems, point: Point | None, rank: int) -> tuple[str, ...]:
    """For the proved bounds, of which the lower one, `rank`, was found at `point`."""
    return tuple(_sentences(question, problems, point, rank))


def _sentences(question: str, problems: Problems, point: Point | None, rank: int) -> Iterator[str]:
    if names := assumed_positive(question, problems, point is not None):
        parameters = set(problems.model.parameters)
        yield _are([name if name in parameters else f"{name}(0)" for name in names], "positive")
    if rank == 0 or (program := problems.for_jets(question)) is None:
        return
    if program.exponents and problems.integer_exponents is not None:
        yield _are(program.exponents, "above 1")
        if conditions := [f"{condition!r} > 0" for condition in problems.integer_exponents.conditions]:
            yield f"{listed(conditions, len(conditions), 'and')}, so that the base of each power rises from 0."
    if isinstance(point, BallPoint) and (kinks := domain_of(program).kinks):
        yield _region(kinks, point)


def _are(names: Sequence[str], what: str) -> str:
    return f"{listed(names, len(names), 'and')} {'is' if len(names) == 1 else 'are'} {what}."


def _region(kinks: Sequence[Expression], point: BallPoint) -> str:
    """Signs describe a convex region. Any other may be one of several with the same signs, so its point is named."""
    borders = {kink: _border(kink) for kink in kinks}
    with point.arithmetic():
        values = {name: point.draw(name) for name in symbols_in(kinks)}
        sides = zip(borders.items(), enclose(list(borders.values()), values), strict=True)
        conditions = list(dict.fromkeys(_condition(kink, border, value) for (kink, border), value in sides))
    text, degree = listed(conditions, _MOST_SHOWN, "and"), degrees(steps(kinks))
    if len(conditions) <= _MOST_SHOWN and all(degree[border] == 1 for border in borders.values()):
        return f"At the start, {text}."
    place = listed([f"{name} = {float(value):.6g}" for name, value in values.items()], _MOST_SHOWN, "and")
    return f"The start lies in the connected region around {place} in which {text}, with no pole in between."


def _border(kink: Expression) -> Expression:
    """For an absolute value, what it is taken of."""
    (argument,) = kink.operands
    is_square = kink.operation in ("sqrt", "log") and argument.operation == "^" and argument.detail % 2 == 0
    return argument.operands[0] if is_square else argument


def _condition(kink: Expression, border: Expression, value: arb) -> str:
    if kink.operation not in ("sqrt", "log"):
        return f"{kink!r} is smooth"
    return f"{border!r} {'>' if value > 0 else '<'} 0"
