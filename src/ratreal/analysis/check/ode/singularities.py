"""Naming the term, and its line, that has no Taylor series at the start."""

from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, steps, substitute
from ratreal.proofs.ode.domain import is_even_power
from ratreal.proofs.ode.kinks import proved_ranges
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.zero import is_proved_zero

# Each costs a pass over its argument, after any time limit. The first at fault is nearly always among these.
_MOST_TESTED = 200


def singular_place(program: Program, source: str | None) -> str | None:
    """Such as "the divisor b + c on line 4 is 0", for the first term that is plainly at fault."""
    suspects = [step for step in steps(program.roots) if step.operation in ("/", "log", "sqrt")]
    for step in suspects[:_MOST_TESTED] if program.initial else ():
        with suppress(RatrealError):
            (start,) = substitute(step.operands[-1:], program.initial)
            found = proved_ranges([start], ()).get(start)
            is_negative = step.operation != "/" and found is not None and found.negated.is_positive
            if is_negative or is_proved_zero(start):
                return f"{_role(step)}{_line(source, step)} is {'negative' if is_negative else 0} there"
    return "a divisor, or the argument of a log, root or relu, is 0 or out of range there" if program.initial else None


def _role(step: Expression) -> str:
    argument = step.operands[-1]
    if step.operation == "/":
        return f"the divisor {argument!r:.60}"
    if step.operation == "sqrt" and is_even_power(argument):
        return f"{argument.operands[0]!r:.60} under abs or relu"
    return f"{argument!r:.60} under a {'root' if step.operation == 'sqrt' else 'log or real power'}"


def _line(source: str | None, step: Expression) -> str:
    if source is None:
        return ""
    from ratreal.formats.ode import error_at

    place = str(error_at(source, step, "")).partition(":")[0]
    return f" on {place}" if place else ""
