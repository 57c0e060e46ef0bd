"""Scalings and conserved quantities: checking them exactly, and the upper bounds that they give.

Lemma. Let z → λ^w z scale each rate, and each known initial value, as it does that state, and keep the outputs and the
side of each kink. Then no output sees the direction (w_i z_i), and at almost every point these directions have the rank
of the w. If Σ w_i x_i' = 0 for every input, the motion stays in a hyperplane: the Lie algebra loses a dimension, and
the model can do without one state.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

from flint import fmpz_mat

from ratreal.expressions.expression import Expression, derivative, evaluate, number, symbol, symbols_in
from ratreal.proofs.ode.fields import FieldWitness, FieldWitnesses, VectorField, borders
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.zero import is_proved_nonzero, is_proved_zero
from ratreal.reaching import reached
from ratreal.watch import Tick

# The exponents of a scaling z → λ^w z, or the coefficients of a conserved sum of states.
Weights = Mapping[str, int]
Witnesses = Mapping[str, Sequence[Weights]]


def holds(question: str, program: Program, weights: Weights, tick: Tick) -> bool:
    if question in ("accessibility", "minimality"):
        rates = dict(zip(program.states, program.rates, strict=True))
        return weights.keys() <= rates.keys() and is_proved_zero(
            sum((weight * rates[name] for name, weight in weights.items()), number(0)), tick
        )
    # A scaling that shifts a kink can change the outputs although its derivative is 0 on both sides.
    kinks, roots = borders(program), scaled_roots(question, program)
    return weights.keys() <= set(program.variables) and _is_symmetry(roots, kinks, weights, tick)


def scaled_roots(question: str, program: Program) -> list[tuple[str | None, Expression]]:
    """Each expression that must scale as the state beside it does, or not at all."""
    starts = program.initial.items() if question == "observability" else ()
    return [*zip(program.states, program.rates, strict=True), *starts, *((None, y) for y in program.outputs)]


def _is_symmetry(
    roots: list[tuple[str | None, Expression]], kinks: list[Expression], weights: Weights, tick: Tick
) -> bool:
    """By the degrees of the steps where each is homogeneous, and otherwise by Euler's identity."""

    def degree(step: Expression, operands: list[Fraction | None]) -> Fraction | None:
        if not operands:
            return Fraction(weights.get(step.detail, 0) if step.operation == "symbol" else 0)
        left, right = operands[0], operands[-1]
        if left is None or right is None:
            return None
        if step.operation in ("+", "-"):
            return right if left == right or step.operands[0].rational == 0 else None
        if step.operation in ("*", "/"):
            return left + right if step.operation == "*" else left - right
        if step.operation in ("^", "sqrt"):
            return left / 2 if step.operation == "sqrt" else left * int(step.detail)
        return left if left == 0 else None

    velocities = {name: weight * symbol(name) for name, weight in weights.items()}
    for (state, root), found in zip(roots, evaluate([root for _, root in roots], degree), strict=True):
        wanted = 0 if state is None else weights.get(state, 0)
        if found != wanted and not is_proved_zero(derivative([root], velocities)[0] - wanted * root, tick):
            return False
    shifted = [kink for kink, found in zip(kinks, evaluate(kinks, degree), strict=True) if found is None]
    return all(is_proved_zero(shift, tick) for shift in derivative(shifted, velocities))


def upper_bound(question: str, problems: Problems, witnesses: Witnesses, fields: FieldWitnesses) -> int:
    """On the rank, or for minimality on the number of states. Every witness must be one that holds."""
    problem = problems[question]
    kept, found = problem.kept, witnesses.get(question, ())
    bound = len(kept) - max(_rank(found, kept), len(fields.get(question, FieldWitness()).directions))
    if question == "observability_at_x0":
        known = len(problem.names) - len(problems["observability"].names)
        return min(bound, upper_bound("observability", problems, witnesses, fields) + known)
    if question == "accessibility":
        # Of the states that no input reaches, time moves one dimension.
        steered = steered_states(problem.program)
        return min(bound, len(steered) - _rank(found, steered) + 1)
    return bound


def scaling_fields(scalings: Sequence[Weights]) -> list[VectorField]:
    """The search ends each scaling with a variable that no other has."""
    return [
        VectorField(list(own)[-1], {name: weight * symbol(name) for name, weight in own.items()}) for own in scalings
    ]


def steered_states(program: Program) -> list[str]:
    targets: dict[str, list[str]] = defaultdict(list)
    for state, rate in zip(program.states, program.rates, strict=True):
        for name in symbols_in([rate]):
            targets[name].append(state)
    found = reached(program.inputs, targets)
    return [state for state in program.states if state in found]


def proved_unobservable(problems: Problems, witnesses: Witnesses, fields: FieldWitnesses) -> tuple[str, ...]:
    problem = problems["observability"]
    moved = {name for scaling in witnesses.get("observability", ()) for name, weight in scaling.items() if weight}
    for direction in fields.get("observability", FieldWitness()).directions:
        moved.update(name for name, entry in direction.entries.items() if is_proved_nonzero(entry))
    moved.update(problem.dropped)
    return tuple(name for name in problem.names if name in moved)


def _rank(vectors: Sequence[Weights], names: Sequence[str]) -> int:
    return int(fmpz_mat(len(vectors), len(names), [v.get(name, 0) for v in vectors for name in names]).rank())
