"""What a result rests on that the model does not state, as sentences. `check` and `verify` both say them."""

from collections.abc import Iterator, Mapping, Sequence

from flint import arb

from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, steps, symbols_in
from ratreal.models.ode import OdeModel
from ratreal.precision import working_precision
from ratreal.proofs.ode.domain import domain_of, is_even_power
from ratreal.proofs.ode.kinks import degrees
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.trials import BallStart, Start
from ratreal.text import listed

# Of conditions and values in one sentence. The certificate's point gives the rest.
_MOST_SHOWN = 12


def assumed_positive(question: str, problems: Problems, has_jets: bool) -> tuple[str, ...]:
    """The unknowns that are positive by default, because their sign matters to the question."""
    names = set() if question == "observability" and problems.asks_for_states else set(problems.assumed_at_rest)
    if has_jets and (program := problems.for_jets(question)) is not None:
        names.update(domain_of(program).assumed)
    if has_jets and (start := problems.regular_starts.get(question)) is not None:
        names.update(start.assumed)
    order = dict.fromkeys(problems.model.states + problems[question].names + problems.model.parameters)
    return tuple(name for name in order if name in names) + tuple(sorted(names.difference(order)))


def assumptions(
    question: str, problems: Problems, point: Start | None, rank: int, *, has_jets: bool = False
) -> tuple[str, ...]:
    """For the proved bounds, of which the lower one, `rank`, was found at `point`. Jets may have run without one."""
    return tuple(_sentences(question, problems, point, rank, has_jets or point is not None))


def _sentences(question: str, problems: Problems, point: Start | None, rank: int, has_jets: bool) -> Iterator[str]:
    if names := assumed_positive(question, problems, has_jets):
        yield positive_sentence(names, problems.model)
    program = problems.for_jets(question) if rank else None
    steep = () if question == "observability" and problems.asks_for_states else problems.steep_at_rest
    if exponents := tuple(dict.fromkeys(steep + (program.exponents if program else ()))):
        yield _are(exponents, "above 1")
    if program is None:
        return
    start = problems.regular_starts.get(question)
    if start is not None and (conditions := [f"{condition!r} > 0" for condition in start.conditions]):
        yield f"{listed(conditions, len(conditions), 'and')}, so that the base of each power rises from 0."
    if isinstance(point, BallStart) and (kinks := domain_of(program).kinks):
        yield region_sentence(kinks, point)


def positive_sentence(names: Sequence[str], model: OdeModel) -> str:
    parameters = set(model.parameters)
    return _are([name if name in parameters else f"{name}(0)" for name in names], "positive")


def _are(names: Sequence[str], what: str) -> str:
    return f"{listed(names, len(names), 'and')} {'is' if len(names) == 1 else 'are'} {what}."


def region_sentence(kinks: Sequence[Expression], point: BallStart) -> str:
    """Signs describe a convex region. Any other may be one of several with the same signs, so its point is named."""
    borders, degree = [_border(kink) for kink in kinks], degrees(steps(kinks))
    with working_precision(2 * point.precision):  # as in the replay, which has shown that no border is 0
        values = {name: point.draw(name) for name in symbols_in(kinks)}
        conditions = _conditions(kinks, borders, values)
        short = {name: f"{float(value):.6g}" for name, value in values.items()}
        is_inside = _conditions(kinks, borders, {name: arb(text) for name, text in short.items()}) == conditions
    text = listed(conditions, _MOST_SHOWN, "and")
    if len(conditions) <= _MOST_SHOWN and all(degree[border] == 1 for border in borders) and "≠" not in text:
        return f"At the start, {text}."
    shown = [f"{name} = {short[name] if is_inside else float(value)}" for name, value in values.items()]
    place = listed(shown, _MOST_SHOWN, "and")
    return f"The start lies in the connected region around {place} in which {text}, with no pole in between."


def _border(kink: Expression) -> Expression:
    """For an absolute value, what it is taken of."""
    (argument,) = kink.operands
    return argument.operands[0] if kink.operation in ("sqrt", "log") and is_even_power(argument) else argument


def _conditions(kinks: Sequence[Expression], borders: Sequence[Expression], values: Mapping[str, arb]) -> list[str]:
    found = []
    for kink, border, value in zip(kinks, borders, enclose(borders, values), strict=True):
        side = ">" if value > 0 else "<" if value < 0 else "≠"
        found.append(f"{border!r} {side} 0" if kink.operation in ("sqrt", "log") else f"{kink!r} is smooth")
    return list(dict.fromkeys(found))
