"""Short functions that the inputs uncover: their coefficients in the outputs and in the first Lie derivatives."""

from typing import NamedTuple

from ratreal.expressions.rational import RationalFunction
from ratreal.proofs.ode.observed import RationalProgram

_DEPTH = 4
# Of the functions at one depth, the shortest are followed: so many, of at most so many terms.
_BREADTH, _LONGEST = 30, 40
# Those of so few terms serve as outputs, up to so many.
_SHORT, _MOST = 8, 24


class Uncovered(NamedTuple):
    """From an output, take the given coefficient of it, and then that of each derivative in turn."""

    function: RationalFunction
    output: int
    parts: tuple[int, ...]


def uncovered_functions(rational: RationalProgram) -> list[Uncovered]:
    """Those that the outputs' own derivatives do not give directly, shortest first."""
    if not rational.program.inputs:
        return []
    seen = {_key(output) for output in rational.outputs if output}
    found: list[Uncovered] = []
    front = [(Uncovered(output, place, ()), output) for place, output in enumerate(rational.outputs)]
    for depth in range(_DEPTH + 1):
        following = []
        for source, function in front:
            has_inputs = rational.has_inputs(function)
            for place, part in enumerate(rational.input_coefficients(function)):
                is_new = bool(part.support) and part.size <= _LONGEST and _key(part) not in seen
                if is_new or (depth == 0 and not has_inputs):
                    following.append(Uncovered(part, source.output, (*source.parts, place)))
                if is_new:
                    seen.add(_key(part))
                    found += following[-1:] if has_inputs and part.size <= _SHORT else ()
        shortest = sorted(following, key=lambda own: own.function.size)[:_BREADTH] if depth < _DEPTH else []
        front = [(own, rational.lie_derivative(own.function)) for own in shortest]
    return sorted(found, key=lambda own: own.function.size)[:_MOST]


def _key(function: RationalFunction) -> tuple[str, str]:
    return str(function.numerator / function.numerator.leading_coefficient()), str(function.denominator)
