"""States that never reach 0, whichever sign they start with.

Lemma. Let the rate of a state x be 0 on the face x = 0, and Lipschitz at every point of it. Near the face
|x|' ≥ -L |x|, so by Grönwall's inequality a solution that starts off the face stays off it.
"""

from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, depending_on, steps, substitute, symbols_in
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.roots import legs_of
from ratreal.proofs.ode.zero import is_proved_nonzero, is_proved_zero

# States × steps, since each may take a pass over the model, and no time limit is kept here.
_MOST_WORK = 100_000


def states_never_zero(program: Program) -> frozenset[str]:
    """Of those under a root or logarithm, for almost all values of the unknowns."""
    order, found = steps(program.roots), set()
    asked = set(symbols_in(step for step in order if step.operation in ("sqrt", "log"))).intersection(program.states)
    if len(asked) * len(order) > _MOST_WORK:
        return frozenset()
    for state, rate in zip(program.states, program.rates, strict=True):
        with suppress(RatrealError):  # a division by zero on the face
            if state in asked and _stays_off_face(state, rate, program):
                found.add(state)
    return frozenset(found)


def _stays_off_face(state: str, rate: Expression, program: Program) -> bool:
    if not is_proved_zero(substitute([rate], {state: 0})[0]):
        return False
    if state in program.initial and not is_proved_nonzero(program.initial[state]):
        return False
    singular = (step for step in steps([rate]) if step.operation in ("/", "log", "sqrt", "xi"))
    arguments = [step.operands[-1] for step in singular if not (step.operation == "sqrt" and legs_of(step.operands[0]))]
    on_face = substitute(arguments, {state: 0})
    varying, ranges = depending_on(program.states + program.inputs, on_face), proved_ranges(on_face, ())
    return all(
        own in ranges and ranges[own].is_nonzero if own in varying else is_proved_nonzero(own) for own in on_face
    )
