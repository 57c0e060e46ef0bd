"""Refusing an ODE model that has no values, of which any verdict would be empty."""

import random
from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, steps, substitute, symbols_in
from ratreal.proofs.ode.placement import LOG_OF_ZERO
from ratreal.proofs.ode.problems import Problems
from ratreal.proofs.ode.trials import Singular
from ratreal.proofs.ode.zero import is_proved_zero
from ratreal.search.ode.ranks import modular_jet
from ratreal.watch import Watch


def refuse_if_undefined(problems: Problems, watch: Watch) -> None:
    """Raises `RatrealError`, with the line if there is one, for a divisor that is always 0."""
    with suppress(Singular):
        modular_jet(problems.whole, random.Random(0), watch)
        return
    divisions = (step for step in steps(problems.whole.roots) if step.operation == "/")
    if division := next((step for step in divisions if is_proved_zero(step.operands[1], watch.tick)), None):
        raise _error(problems, division, f"the divisor {division.operands[1]!r:.60} is always 0. Correct it.")


def refuse_if_never_measured(problems: Problems) -> None:
    """The same if every output takes the logarithm of something that rests at 0."""
    whole, moving = problems.whole, problems["minimality"].program
    if problems.assumed_at_rest or problems.steep_at_rest or not problems.has_resting_states:
        return
    if moving.outputs and all(LOG_OF_ZERO in steps([output]) for output in moving.outputs):
        resting = {name: value for name, value in whole.initial.items() if name not in problems["accessibility"].kept}
        logarithms = (step for step in steps(whole.outputs) if step.operation == "log" and symbols_in([step]))
        if found := next((step for step in logarithms if substitute([step], resting) == [LOG_OF_ZERO]), None):
            remedy = "Change the initial values, or leave them unknown."
            raise _error(problems, found, f"{found.operands[0]!r:.60} stays 0, so its log is never defined. {remedy}")


def _error(problems: Problems, step: Expression, message: str) -> RatrealError:
    if problems.model.source is None:
        return RatrealError(message)
    from ratreal.formats.ode import error_at

    return error_at(problems.model.source, step, message)
