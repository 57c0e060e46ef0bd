"""How likely a random prime and point are to show less than the generic rank.

Over a common denominator Q, the k-th row is R_k / Q^(2k+1), and each step of the recurrence adds a
bounded amount to the degree of R_k and to the logarithm of the sum of its coefficients' sizes. That
bounds both for a minor. The prime must then divide the minor, which few primes do, or the point must
be a root (Schwartz, 1980; Zippel, 1979).
"""

import math
from collections.abc import Sequence

from ratreal.expressions.expression import Expression, is_atom, steps
from ratreal.proofs.ode.heights import Size, sizes
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import PRIME_BITS

_LEAST_PRIME = 2.0 ** (PRIME_BITS - 1)
# A lower bound: about one in 43 of the numbers of 62 bits is prime.
_PRIME_COUNT = _LEAST_PRIME / 64


def _differential_sizes(program: Program, size: dict[Expression, Size]) -> dict[Expression, Size]:
    """Of each step's derivative along a symbolic direction, unless it is constant."""
    found: dict[Expression, Size] = {}
    for step in program.steps:
        terms = [Size(1.0, 0.0)] if step.operation == "symbol" else []
        for place, operand in enumerate(step.operands):
            if operand not in found:
                continue
            if step.operation == "*":
                factor = size[step.operands[1 - place]]
            elif step.operation == "/":
                factor = (size[step] if place else Size(0.0, 0.0)).over(size[step.operands[1]])
            elif step.operation == "^":
                factor = size[step].times(Size(math.log2(step.detail), 0.0))
            else:
                factor = size[program.slopes[step]] if is_atom(step) else Size(0.0, 0.0)
            terms.append(found[operand].times(factor))
        if terms:
            found[step] = terms[0].plus(terms[1]) if terms[1:] else terms[0]
    return found


def chance_of_shortfall(program: Program, length: int = 0, *, at_x0: bool = False) -> float:
    """For one draw: that a rank is too low, with all columns, with the unknowns, or with any one left out.

    The rows are those that a generic point can need, or `length` orders if that is more.
    """
    width = len(program.variables) + 2
    return chance_for_minors(width, width * row_size(program, program.seeds_at(at_x0).rational, length))


def row_size(program: Program, seeds: Sequence[Expression], length: int = 0) -> float:
    """A bound on what one row adds to the size of a minor, with these stand-ins for the program's seeds."""
    size = sizes(program.steps)
    differential = _differential_sizes(program, size)
    common = 1 + sum(sum(size[root]) for root in program.roots)
    common += sum(sum(differential.get(step, ())) for step in (*program.roots, *program.slopes))
    orders = max(len(program.variables) + 2, length + 1)
    growth = 4 * common + 2 * math.log2(16 * orders * (len(program.steps) + orders * len(program.inputs) + 1) * common)

    stand_ins = [step for step in seeds if step.operation != "symbol"]
    substituted = sizes(steps(stand_ins))
    return orders * growth * (1 + sum(sum(substituted[step]) for step in stand_ins))


def chance_for_minors(count: int, size: float) -> float:
    """That one draw makes any of so many minors of this size vanish."""
    chance = count * size * (1 / _LEAST_PRIME + 1 / (PRIME_BITS - 1) / _PRIME_COUNT)
    # Singular draws are thrown away; where the bound is of any use, they are fewer than half.
    return min(1.0, 2 * chance)
