"""Where a rank that was found at one point holds, and what a trajectory from there may cross.

A lower bound is a minor of the Taylor coefficients, and those are rational in the program's seeds at time 0. By the
lemma of `kinks`, it holds at almost every point of the domain if the seeds have no kink, and otherwise in the
connected region around its point that no kink divides. Independent stand-ins need no test: on any open set they
satisfy no relation, so that a minor is 0 there only if it is 0 everywhere.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from ratreal.expressions.expression import Expression, depending_on, evaluate, is_atom, steps, symbols_in
from ratreal.proofs.ode.kinks import find_borders, proved_ranges
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.roots import legs_of

# Enough for the programs of one check.
_REMEMBERED = 8


@dataclass(frozen=True)
class Domain:
    """The symbols in `positive` are so, and the others real. The model says nothing of those in `assumed`.

    `kinks` divide the domain into regions. `input_kinks` do not: the experimenter chooses their side. Both are
    written in the values at time 0.
    """

    positive: frozenset[str]
    assumed: tuple[str, ...] = ()
    kinks: tuple[Expression, ...] = ()
    input_kinks: tuple[Expression, ...] = ()


@lru_cache(maxsize=_REMEMBERED)
def domain_of(program: Program) -> Domain:
    """Where a kink depends on the sign of an unknown, that unknown is positive unless the model says otherwise."""
    seeds = program.seeds_at(True)
    if seeds.are_independent:
        return Domain(program.positive)
    outermost = _outermost(program)
    values = [value for seed, value in zip(program.seeds, seeds.exact, strict=True) if seed not in outermost]
    assumed = undeclared(program, find_borders(values, program.positive, is_switched=program.is_switched).kinks)
    assumed = _unless_not_real(assumed, program)
    positive = program.positive.union(assumed)
    edges, kinks = find_borders(values, positive, is_switched=program.is_switched)
    with_unknowns, with_inputs = (depending_on(names, edges + kinks) for names in (program.variables, program.inputs))
    # A border in both kinds of symbol lets the side of the input decide which unknowns are covered.
    is_tied = any(step in with_unknowns and step in with_inputs for step in edges + kinks)
    # So does a limit on the inputs, unless it is in the inputs alone and the point is tested against it.
    limits = program.input_limits
    is_tied |= not depending_on(program.variables, limits).isdisjoint(limits) or not set(limits) <= set(program.steps)
    chosen = () if is_tied else tuple(kink for kink in kinks if kink not in with_unknowns)
    dividing = tuple(kink for kink in kinks if is_tied or kink in with_unknowns)
    return Domain(positive, assumed, dividing, chosen)


def _unless_not_real(assumed: tuple[str, ...], program: Program) -> tuple[str, ...]:
    """Without the names in an argument that would then be negative, as that of log(-v) would."""
    if not assumed:
        return ()
    order = steps(program.seeds_at(True).exact)
    arguments = [*program.start_limits, *(step.operands[0] for step in order if step.operation in ("sqrt", "log"))]
    ranges = proved_ranges(arguments, program.positive.union(assumed))
    negative = symbols_in(own for own in arguments if own in ranges and ranges[own].negated.is_positive)
    return tuple(name for name in assumed if name not in negative)


def input_limits(program: Program) -> tuple[Expression, ...]:
    """Its borders in the inputs, but for absolute values and arctangents, which are real on both sides."""
    edges, kinks = find_borders(program.roots, program.positive - set(program.states), is_switched=program.is_switched)
    with_inputs = depending_on(program.inputs, edges + kinks)
    limits = (step for step in edges + kinks if step in with_inputs and step.operation != "atan")
    return tuple(step for step in limits if not is_even_power(step.operands[0]))


def is_even_power(step: Expression) -> bool:
    return step.operation == "^" and step.detail % 2 == 0


def _outermost(program: Program) -> set[Expression]:
    """The roots and logarithms that only are outputs. Such an output tells just what its argument does."""
    read = {operand for step in steps(program.roots) for operand in step.operands}
    outputs = {output for output in program.outputs if output.operation in ("sqrt", "log")}
    return outputs.difference(read, program.rates, program.initial.values())


def undeclared(program: Program, roots: Iterable[Expression]) -> tuple[str, ...]:
    """The unknowns in the `roots` whose sign the model does not state."""
    used = set(symbols_in(roots)) - program.positive - program.real
    return tuple(name for name in program.variables if name in used)


@dataclass(frozen=True)
class Crossings:
    """One experiment may see both sides of each of the `kinks`, and may run into each of the `floors`.

    A floor is the argument of a root or real power. It is affine, so that there is no other side to cross to.
    But it may touch 0 or stay there, as an empty tank does, and so bring another formula.
    """

    kinks: list[Expression]
    floors: list[Expression]


@lru_cache(maxsize=_REMEMBERED)
def crossings(program: Program, positive: frozenset[str]) -> Crossings:
    """A state's sign holds only at the start, so the states range over the whole line here."""
    constants, formulas = set(program.parameters), [*program.rates, *program.outputs]
    found = find_borders(formulas, positive - set(program.states), constants, is_switched=program.is_switched)
    order, kinks, outermost = steps(formulas), set(found.kinks), _outermost(program)
    inner = set(steps(step.operands[0] for step in order if is_atom(step) and step.operands))
    with_inputs = depending_on(program.inputs, formulas)

    def ends_there(step: Expression) -> bool:
        """An experiment ends where a bare logarithm is undefined, unless an input jumps across the gap."""
        return step.operation == "log" and step not in inner and (step not in kinks or step not in with_inputs)

    reached = (kink for kink in found.kinks if not _is_out_of_reach(kink, program))
    return Crossings(
        [kink for kink in reached if not ends_there(kink) and kink not in outermost],
        list(dict.fromkeys(edge.operands[0] for edge in found.edges if not ends_there(edge))),
    )


def _is_out_of_reach(kink: Expression, program: Program) -> bool:
    """Whether its argument is a product of constants and of states that are never 0, or a sum of squares of such."""
    if not program.never_zero or kink.operation not in ("sqrt", "log"):
        return False
    parts = legs_of(kink.operands[0]) or kink.operands
    varying = depending_on(program.states + program.inputs, parts)

    def keeps_off_zero(step: Expression, operands: list[bool]) -> bool:
        if step.operation == "symbol":
            return step not in varying or step.detail in program.never_zero
        return step not in varying or (step.operation in ("*", "/", "^") and all(operands))

    return all(evaluate(parts, keeps_off_zero))
