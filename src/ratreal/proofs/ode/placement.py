"""Finding a point at which the model is analytic. Whatever is proposed here, `Start.is_regular` decides.

Drawing anew would not do: a chain of n tanks needs its levels in order, which one draw in n! has. So points are moved.
"""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from flint import arb

from ratreal.errors import RatrealError
from ratreal.expressions.enclosures import enclose
from ratreal.expressions.expression import Expression, call, evaluate, number, rebuilt, steps, symbols_in
from ratreal.proofs.ode.domain import is_even_power
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.trials import SPREADS, BallStart, Start, modular_point, random_key
from ratreal.watch import Tick

# A draw is singular by chance about once in 2^60, so a few tell that from a model that is singular everywhere.
_MODULAR_DRAWS = 4
# Of moves, for each argument and in all.
_MOVES_EACH, _MOST_MOVES = 40, 2_000
LOG_OF_ZERO = call("log", 0)


def modular_points(rng: random.Random, *, at_x0: bool = False) -> Iterator[Start]:
    return (modular_point(rng, at_x0=at_x0) for _ in range(_MODULAR_DRAWS))


def true_points(
    program: Program, positive: Collection[str], rng: random.Random, tick: Tick, precision: int = 256, spread: int = 0
) -> Iterator[Start]:
    """A few starts whose ranks are lower bounds: modulo a prime if that is sound, and otherwise in balls."""
    at_x0 = bool(program.initial)
    if program.seeds_at(at_x0).are_independent:
        return modular_points(rng, at_x0=at_x0)
    points = (BallStart(random_key(rng), at_x0, precision, (spread + draw) % SPREADS) for draw in range(SPREADS))
    return (into_domain(program, point, positive, rng, tick) for point in points)


def has_regular_start(program: Program, tick: Tick) -> bool:
    """Whether it is shown to be analytic somewhere, with the known initial values put in."""
    try:
        return any(
            point.is_regular(program) for point in true_points(program, program.positive, random.Random(0), tick)
        )
    except RatrealError:  # a division by zero at x0, or a number too long to write down
        return False


def may_be_positive(names: Collection[str], program: Program, tick: Tick) -> bool:
    """Whether a start is shown at which they are positive and the model is real. Otherwise they may not be assumed so.

    `log(-a)` leaves no such start, and anything would follow. Residues have no signs, so this always takes balls.
    """
    return may_be_real([call("log", own) for own in limiting_arguments(program)], program.positive.union(names), tick)


def may_be_real(formulas: Sequence[Expression], positive: Collection[str], tick: Tick) -> bool:
    """Whether balls show a point at which they are all analytic, and the names in `positive` are so."""
    limits, rng = Program((), tuple(symbols_in(formulas)), (), (), tuple(formulas), {}), random.Random(0)
    points = (BallStart(random_key(rng), False, 256, spread) for spread in range(SPREADS))
    placed = (into_domain(limits, point, positive, rng, tick) for point in points)
    return any(point.is_regular(limits) and not outside(limits, point, positive) for point in placed)


def limiting_arguments(program: Program) -> list[Expression]:
    """Those of the logs and roots at the start, without the ones that a known 0 makes singular for all unknowns."""

    def at_start(step: Expression, operands: list[Expression | None]) -> Expression | None:
        if step.operation == "symbol":
            return program.initial.get(step.detail, step)
        with suppress(RatrealError):  # a division by zero
            if len(defined := [own for own in operands if own is not None]) == len(operands):
                is_power_of_zero = step.operation == "exp" and LOG_OF_ZERO in defined[0].operands
                return number(0) if is_power_of_zero else rebuilt(step, defined)
        return None

    arguments = [step.operands[0] for step in steps(program.roots) if step.operation in ("log", "sqrt")]
    values = evaluate([argument for argument in arguments if not is_even_power(argument)], at_start)
    return [value for value in values if value and symbols_in([value]) and LOG_OF_ZERO not in steps([value])]


def into_domain(
    program: Program, point: BallStart, positive: Collection[str], rng: random.Random, tick: Tick
) -> BallStart:
    """The names in `positive` are made so. Then so is each argument of a log or root, by one variable, if it can be."""
    order = steps(program.seeds_at(point.at_x0).exact)
    arguments = list(dict.fromkeys(step.operands[0] for step in order if step.operation in ("log", "sqrt")))
    left = min(_MOVES_EACH * len(arguments), _MOST_MOVES)
    with point.arithmetic():
        mirrored = {name: -float(point.draw(name)) for name in outside(program, point, positive)}
        point = replace(point, moves={**point.moves, **mirrored})
        moves, values = dict(point.moves), {name: point.draw(name) for name in symbols_in(arguments)}
        while left > 0:
            balls = zip(arguments, enclose(arguments, values), strict=True)
            wrong = [argument for argument, value in balls if value.is_finite() and not value > 0]
            for argument in wrong:
                tick()
                if (move := _move(argument, values, positive, rng)) is None:
                    return point
                moves[move[0]], values[move[0]] = move[1], arb(move[1])
            left = left - len(wrong) if wrong else 0
    return replace(point, moves=moves)


def outside(program: Program, point: Start, positive: Collection[str]) -> list[str]:
    """The names in `positive` that are not so at the point. A residue has no sign, and stands for any."""
    if not isinstance(point, BallStart):
        return []
    with point.arithmetic():
        return [name for name in program.unknowns + program.inputs if name in positive and not point.draw(name) > 0]


def _move(
    argument: Expression, values: Mapping[str, arb], positive: Collection[str], rng: random.Random
) -> tuple[str, float] | None:
    """A variable, and a value near its own at which the argument is positive."""
    own = {name: values[name] for name in symbols_in([argument])}
    for name in rng.sample(list(own), min(len(own), 6)):
        for value in _nearby(float(own[name]), rng):
            if (value > 0 or name not in positive) and enclose([argument], own | {name: arb(value)})[0] > 0:
                return name, value
    return None


def _nearby(value: float, rng: random.Random) -> Iterator[float]:
    """Ever further away, by a factor or by a step."""
    for power in (*range(-4, 10), *range(10, 70, 10)) if abs(value) < 2**100 else ():
        step = 2 ** (power + rng.random())
        yield from (value * (1 + step), value / (1 + step), value + step, value - step)
