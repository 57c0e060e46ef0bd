"""The names that mean something in an ODE model unless it defines them, and the parameters that look like slips."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ratreal.models.expressions import Expression, steps, symbols_in

TIME_NAMES = ("t", "time")
PI_NAMES = ("pi", "π")
# As papers, Julia and Mathematica write Euler's number. They are parameters, except as the base of a power.
EULER_NAMES = ("e", "ℯ", "E")


def unlisted_remedy(name: str, known: Collection[str]) -> str:
    """For a name that the model does not know."""
    same_letters = [other for other in known if other.casefold() == name.casefold()]
    close = same_letters or get_close_matches(name, known, 1, 0.7)
    if factors := _factors(name, known):
        return (
            f"Did you mean {close[0]} or {factors}?"
            if close and close[0] not in factors
            else f"Did you mean {factors}?"
        )
    return f"Did you mean {close[0]}?" if close else ""


def likely_slips(
    parameters: Sequence[str], states: Collection[str], has_inputs: bool, roots: Sequence[Expression]
) -> Iterator[str]:
    """Warnings about the parameters of `roots`, for a model that does not list its parameters."""
    used = set(symbols_in(roots))
    angles = set(symbols_in(step for step in steps(roots) if step.operation in ("sin", "cos")))
    for name in filter(used.__contains__, parameters):
        if not has_inputs and re.fullmatch("u[0-9]*", name):
            remedy = f"If it is an input, add the line: inputs: {name}"
        elif name in ("Time", "TIME"):
            remedy = "For the time, write t."
        elif name in ("Pi", "PI") and name in angles:
            remedy = "For 3.14159…, write pi."
        elif product := _factors(name, states):
            remedy = f"For the product, write {product}."
        else:
            continue
        yield f"{name} is read as an unknown constant. {remedy}"


def _factors(name: str, known: Collection[str]) -> str | None:
    """The product of two known names that `name` is without its *."""
    # No name that a person runs together is longer, and the work is quadratic in the length.
    cuts = range(1, len(name)) if len(name) <= 80 else ()
    return next((f"{name[:cut]}*{name[cut:]}" for cut in cuts if name[:cut] in known and name[cut:] in known), None)
