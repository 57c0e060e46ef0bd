"""Naming, in a line or two, what a subspace leaves out."""

from fractions import Fraction

from ratreal.models.network import state_name
from ratreal.proofs.network.subspaces.witnesses import Basis, Subspace
from ratreal.text import linear_text

_LONGEST = 40


def vanishing_forms(span: Subspace | None, states: int) -> list[dict[int, Fraction]]:
    """A basis of the linear forms that vanish on a span of directions, if that is in echelon form."""
    if not isinstance(span, Basis):
        return []
    pivots = set(span.pivots)
    forms = {state: {state: Fraction(1)} for state in range(states) if state not in pivots}
    for row, column, value in span.entries:
        forms[column][span.pivots[row]] = -value
    return list(forms.values())


def conserved_quantities(span: Subspace | None, states: int) -> list[str]:
    """Those forms as text, if all are short enough to read."""
    written = list(map(_combination, vanishing_forms(span, states)))
    return written if all(len(text) <= _LONGEST for text in written) else []


def unseen_directions(span: Subspace | None, states: int) -> list[str]:
    """The directions that a span of rows does not see: the same kernel, read as vectors."""
    return [f"({form})" if " " in form else form for form in conserved_quantities(span, states)]


def _combination(coefficients: dict[int, Fraction]) -> str:
    positive_first = sorted(coefficients, key=lambda state: (coefficients[state] < 0, state))
    return linear_text((state_name(state), coefficients[state]) for state in positive_first)
