"""The steps at which a model may pass from one analytic formula to another.

Lemma. On a convex open set, let the argument of each root and logarithm be analytic and positive, and that of each
arctangent analytic. Then every step continues to one holomorphic function on a complex neighbourhood of the set,
less its poles, which do not disconnect it. So a rational function of the steps that is not 0 at one point is not 0
at almost any.

Intervals test that hypothesis on the box of the symbols' signs. An affine argument needs no test: where it is
positive is a half-space, which keeps the set convex, and elsewhere the model is not real. Every other step that
fails the test is a kink, harmless or not. relu and abs are roots of squares.
"""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from ratreal.expressions.expression import Expression, steps
from ratreal.expressions.ranges import LINE, POSITIVE, MayBeSingular, Range, range_of
from ratreal.precision import working_precision

# The other functions are meromorphic. "xi" is a function of a user's activation, of which nothing is known.
_BRANCHING = ("sqrt", "log", "atan", "xi")
# Fixed, so that the search and the checker see the same kinks.
_INTERVAL_BITS = 128


class Borders(NamedTuple):
    """The `edges` are the roots and logarithms of affine arguments that the box alone does not keep positive."""

    edges: list[Expression]
    kinks: list[Expression]


def find_borders(
    roots: Sequence[Expression],
    positive: Collection[str],
    constants: Collection[str] = (),
    *,
    is_switched: bool = False,
) -> Borders:
    """While the `constants` keep some value at which the roots are analytic, and the other symbols vary.

    If the model `is_switched`, an edge may be in one input value's formulas only, and so says nothing of other steps.
    """
    order = steps(step for step in steps(roots) if step.operation in _BRANCHING)
    degree = degrees(order, constants)
    affine = [step for step in order if step.operation in ("sqrt", "log") and degree[step.operands[0]] == 1]
    half_spaces, unshown = {step.operands[0] for step in affine}, set()
    found: dict[Expression, Range | None] = {}
    kinks = []
    with working_precision(_INTERVAL_BITS):
        for step in order:
            own = _range(step, found, positive)
            if own is None and degree[step] == 0:
                own = LINE
            elif own is None and step.operation in _BRANCHING:
                # The steps above it are tested on one side of the border.
                kinks.append(step)
                own = POSITIVE if step.operation == "sqrt" else LINE
            elif step in half_spaces and not (own and own.is_positive):
                unshown.add(step)
                own = own if is_switched else POSITIVE
            found[step] = own
    edges = dict.fromkeys(step for step in affine if step.operands[0] in unshown)
    return Borders(list(edges), [kink for kink in kinks if kink not in edges])


def proved_ranges(roots: Sequence[Expression], positive: Collection[str]) -> dict[Expression, Range]:
    """Of the steps that are analytic on the whole box."""
    found: dict[Expression, Range | None] = {}
    with working_precision(_INTERVAL_BITS):
        for step in steps(roots):
            found[step] = _range(step, found, positive)
    return {step: own for step, own in found.items() if own is not None}


def _range(step: Expression, found: dict[Expression, Range | None], positive: Collection[str]) -> Range | None:
    """None unless the step is shown to be analytic."""
    if step.operation == "symbol":
        return POSITIVE if step.detail in positive else LINE
    operands = [own for operand in step.operands if (own := found[operand]) is not None]
    with suppress(MayBeSingular):
        return range_of(step, operands) if len(operands) == len(step.operands) else None
    return None


def degrees(order: Sequence[Expression], constants: Collection[str] = ()) -> dict[Expression, float]:
    """In the symbols other than the `constants`: 0, 1 for what is plainly affine, and otherwise infinity."""
    found: dict[Expression, float] = {}
    for step in order:
        below = [found[operand] for operand in step.operands]
        if step.operation == "symbol":
            found[step] = int(step.detail not in constants)
        elif step.operation in ("+", "-") or not any(below):
            found[step] = max(below, default=0)
        else:
            is_scaled = (step.operation == "*" and 0 in below) or (step.operation == "/" and below[1] == 0)
            found[step] = max(below) if is_scaled else math.inf
    return found
