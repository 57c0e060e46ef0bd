"""The names that mean something in an ODE model unless it defines them, and the parameters that look like slips."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ratreal.expressions.expression import Expression, steps, symbols_in

TIME_NAMES = ("t", "time")
PI_NAMES = ("pi", "π")
# As papers, Mathematica, Julia and equation editors write the base of exp. Anywhere else they are parameters.
EULER_NAMES = ("e", "E", "exp", "\N{SCRIPT SMALL E}", "\N{MATHEMATICAL ITALIC SMALL E}")
# No name that a person mistypes is longer, and the work on a name is quadratic in its length.
_LONGEST_TYPED = 80


def unlisted_remedy(name: str, known: Collection[str]) -> str:
    """A question that suggests what an unknown name may stand for, or nothing."""
    if len(name) > _LONGEST_TYPED:
        return ""
    close = [other for other in known if other.casefold() == name.casefold()] or get_close_matches(name, known, 1, 0.7)
    guesses = [*close[:1], *filter(None, [_as_product(name, known)])]
    return f"Did you mean {' or '.join(guesses)}?" if guesses else ""


def likely_slips(
    parameters: Sequence[str], states: Collection[str], inputs: Sequence[str], roots: Sequence[Expression]
) -> Iterator[str]:
    """Warnings about the parameters in `roots`, for a model that does not list them."""
    order, used = steps(roots), set(symbols_in(roots))
    angles = set(symbols_in(step for step in order if step.operation in ("sin", "cos")))
    exponents = set(symbols_in(step for step in order if step.operation == "exp"))
    expects_u = not inputs or any(map(_is_input_name, inputs))
    misspelled = _misspellings([*parameters, *states, *inputs])
    for name in filter(used.__contains__, parameters):
        if expects_u and _is_input_name(name):
            remedy = f"If it is an input, add the line: inputs: {name}"
        elif name in ("Time", "TIME"):
            remedy = "For the time, write t."
        elif name in ("Pi", "PI") and name in angles:
            remedy = "For 3.14159…, write pi."
        elif (name in angles or name in exponents) and re.fullmatch("([a-zα-ω]|omega|lambda)t", name):
            remedy = f"For a multiple of the time, write {name[:-1]}*t."
        elif product := _as_product(name, states):
            remedy = f"For the product, write {product}."
        elif name in misspelled:
            remedy = f"If it is {misspelled[name]}, spell both alike."
        else:
            continue
        yield f"{name} is read as an unknown constant. {remedy}"


def _is_input_name(name: str) -> bool:
    return re.fullmatch("u_?[0-9]*", name) is not None


def _misspellings(names: Sequence[str]) -> dict[str, str]:
    """Words without one of their inner letters, as gama for gamma. Among shorter names that is no slip."""
    words = (name for name in names if re.fullmatch(f"[A-Za-z][a-z]{{4,{_LONGEST_TYPED}}}", name))
    return {
        shorter: word
        for word in words
        for place in range(1, len(word) - 1)
        if not word.startswith(shorter := word[:place] + word[place + 1 :])
    }


def _as_product(name: str, known: Collection[str]) -> str | None:
    """The product of two known names that `name` is without its *."""
    cuts = range(1, min(len(name), _LONGEST_TYPED))
    return next((f"{name[:cut]}*{name[cut:]}" for cut in cuts if name[:cut] in known and name[cut:] in known), None)
