"""Witnesses and lists of names as text."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ratreal.expressions.expression import Expression
from ratreal.expressions.notation import formula_text
from ratreal.proofs.ode.witnesses import Weights
from ratreal.text import listed


def joined(names: Sequence[str], most: int = 20) -> str:
    return listed(names, most, "and")


def field_texts(entries: Mapping[str, Expression]) -> dict[str, str]:
    return {name: formula_text(entry) for name, entry in entries.items()}


def _power(name: str, exponent: int) -> str:
    return name if exponent == 1 else f"{name}^{exponent}"


def monomial(exponents: Weights) -> str:
    above = "*".join(_power(name, power) for name, power in exponents.items() if power > 0)
    below = [_power(name, -power) for name, power in exponents.items() if power < 0]
    return above if not below else f"{above}/{below[0]}" if len(below) == 1 else f"{above}/({'*'.join(below)})"


def scaling_text(weights: Weights, taken: Sequence[str]) -> str:
    """Such as (x, b) → (λ*x, b/λ), with a letter that is not `taken`."""
    factor = next((letter for letter in "λκρσ" if letter not in taken), "scale")
    images = [monomial({factor: power, name: 1}) for name, power in weights.items()]
    return f"({', '.join(weights)}) → ({', '.join(images)})"


def invariants(scalings: Sequence[Weights], names: Sequence[str]) -> tuple[str, ...]:
    """Independent monomials in the moved `names` that no scaling changes. Each scaling's last variable is its own."""
    own: Mapping[str, Weights] = {list(scaling)[-1]: scaling for scaling in scalings}
    found = []
    for name in names:
        exponents = {last: Fraction(-w[name], w[last]) for last, w in own.items() if name in w}
        if exponents and name not in own:
            scale = math.lcm(*(exponent.denominator for exponent in exponents.values()))
            found.append(monomial({name: scale} | {last: int(e * scale) for last, e in exponents.items()}))
    return tuple(found)


def unless_unlucky(error_bound: float) -> str:
    """With the bound rounded up to a power of ten."""
    return f"unless a chance below 1e{math.ceil(math.log10(error_bound))} came up"
