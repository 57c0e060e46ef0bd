"""Conserved totals: the combinations of states whose rates cancel term by term."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from ratreal.errors import TooLarge
from ratreal.expressions.expression import Expression, evaluate, number, symbol, symbols_in
from ratreal.expressions.rational import RationalFunction
from ratreal.models.study import Formulas
from ratreal.proofs.ode.stand_ins import linear_form
from ratreal.proofs.study.points import ResiduePoint

# By state, its weight: a number, or a formula in the unknowns such as a volume.
Law = Mapping[str, Expression]
_Row = dict[Any, Any]

# Of a weight's numerator and denominator together. Volumes and branching ratios have a few.
_MOST_TERMS = 24
_PROBE = ResiduePoint("totals", True, 1_048_343)


def conservation_laws(history: Sequence[Formulas], states: Sequence[str], unknowns: Collection[str]) -> list[Law]:
    """Independent combinations of these states, whose rate is 0 under each table of rates."""
    rows = {
        state: {
            (place, term): c for place, rates in enumerate(history) for term, c in linear_form(rates[state]).items()
        }
        for state in states
    }
    laws = [{state: number(weight) for state, weight in law.items()} for law in relations_among(rows, Fraction(1))]
    # Weights in the unknowns are dearer, so they are sought only where residues show that there are more.
    with suppress(ArithmeticError, TooLarge):
        if len(relations_among(_gathered(rows, unknowns, _PROBE.draw, _PROBE.number), 1)) > len(laws):
            names = sorted(set(unknowns).intersection(symbols_in(r[state] for r in history for state in states)))
            values = dict(zip(names, RationalFunction.generators(names), strict=True))
            found = relations_among(
                _gathered(rows, unknowns, values.__getitem__, lambda c: c + values[names[0]] * 0), 1
            )
            return [{state: _formula(weight) for state, weight in law.items()} for law in found]
    return list(laws)


def independent_columns(laws: Sequence[Law], order: Sequence[str]) -> set[str]:
    """The first states, in this order, whose weights are independent at some point."""

    def residue(weight: Expression) -> Any:
        return evaluate([weight], _PROBE.rule)[0]

    columns = {name: {place: residue(law[name]) for place, law in enumerate(laws) if name in law} for name in order}
    return set(order) - {next(iter(relation)) for relation in relations_among(columns, 1)}


def _formula(weight: Any) -> Expression:
    return weight.expression() if isinstance(weight, RationalFunction) else number(weight)


def _gathered(rows: Mapping[str, _Row], unknowns: Collection[str], value: Any, constant: Any) -> dict[str, _Row]:
    """With the unknowns that are factors of a term moved into its coefficient."""
    found: dict[str, _Row] = {state: {} for state in rows}
    symbols = set(map(symbol, unknowns))
    for state, row in rows.items():
        for (place, term), coefficient in row.items():
            own, factor = {pair for pair in term if pair[0] in symbols}, constant(coefficient)
            for unknown, power in own:
                factor *= value(unknown.detail) ** power
            _add(found[state], [((place, term - own), factor)])
    return found


def relations_among(rows: Mapping[str, _Row], one: Any) -> list[_Row]:
    """For each row that is a combination of earlier ones, the weights of a sum that is 0. Its own comes first."""
    pivots: list[tuple[Any, _Row, _Row]] = []
    found = []
    for name, given in rows.items():
        row, weights = {column: entry for column, entry in given.items() if entry != 0}, {name: one}
        for column, pivot_row, pivot_weights in pivots:
            if column in row:
                factor = -row[column] / pivot_row[column]
                _add(row, ((key, factor * entry) for key, entry in pivot_row.items()))
                _add(weights, ((key, factor * entry) for key, entry in pivot_weights.items()))
        if row:
            pivots.append((next(iter(row)), row, weights))
        else:
            found.append(weights)
    return found


def _add(row: _Row, entries: Iterable[tuple[Any, Any]]) -> None:
    for key, entry in entries:
        row[key] = row[key] + entry if key in row else entry
        if row[key] == 0:
            del row[key]
        elif isinstance(row[key], RationalFunction) and row[key].size > _MOST_TERMS:
            raise TooLarge("the weights of a conserved total are too long.")
