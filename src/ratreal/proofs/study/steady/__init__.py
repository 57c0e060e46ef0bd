"""Accepting the steady states at which a study's rank is taken.

Lemma. The rank at the steady state that a run reaches is that of its outputs as functions of the unknowns and of that
state, which `systems` gives equations for. `component` shows when one point modulo a prime speaks for every positive
steady state and almost all values. Otherwise `enclosure` holds one real steady state, and the rank is known near it.
That a run converges, and to such a steady state, is never proved. It is what the result assumes.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from flint import nmod

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, number
from ratreal.proofs.ode.certificate import FLOAT, MOVES
from ratreal.proofs.ode.trials import MAX_PRECISION, SPREADS, Singular
from ratreal.proofs.reading import (
    ASCII,
    TEXT,
    Rejected,
    by_name,
    each,
    omitted_if,
    plain,
    row,
    structure,
    within,
)
from ratreal.proofs.study.hooks import AtRest
from ratreal.proofs.study.points import RealPoint, ResiduePoint, StudyPoint, is_safe_prime
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.sides import Assumed, Sides, joined
from ratreal.proofs.study.steady import wording
from ratreal.proofs.study.steady.affine import affine_blocks, meromorphic_where
from ratreal.proofs.study.steady.component import AffineBlock, Signs, check_blocks, check_point, point_with
from ratreal.proofs.study.steady.enclosure import enclosed, with_rest
from ratreal.proofs.study.steady.systems import RestSystem, RestSystems
from ratreal.proofs.study.steady.terms import variable_name, variables_of
from ratreal.watch import Tick


@dataclass(frozen=True)
class UsedRest:
    """The system at this `place`, on these `sides` of its guards. In balls, its steady state is `near` these values."""

    place: int
    sides: Mapping[str, int] = field(default_factory=dict)
    near: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RestEvidence:
    """A real point and the `systems` in use. With a `prime`, the steady states are residues, and otherwise balls.

    Each of the `blocks` has, for each of its equations, the place among all those of the `systems`, the name of a
    variable, and that variable's residue.
    """

    key: str
    precision: int
    spread: int = 0
    moves: Mapping[str, float] = field(default_factory=dict)
    systems: tuple[UsedRest, ...]
    prime: int | None = None
    positive: tuple[str, ...] = ()
    blocks: tuple[tuple[tuple[int, str, int], ...], ...] = ()


_COUNT = within(0, 2**31)
_USED = structure(UsedRest, place=_COUNT, sides=omitted_if({}, by_name(within(0, 1))), near=omitted_if((), each(FLOAT)))
REST = structure(
    RestEvidence,
    key=ASCII,
    precision=within(64, MAX_PRECISION),
    spread=omitted_if(0, within(0, SPREADS - 1)),
    moves=omitted_if({}, MOVES),
    systems=each(_USED),
    prime=omitted_if(None, plain(lambda prime: type(prime) is int and is_safe_prime(prime))),
    positive=omitted_if((), each(TEXT)),
    blocks=omitted_if((), each(each(row(_COUNT, TEXT, _COUNT)))),
)


def checked_rest(posed: PosedStudy, data: Any, tick: Tick) -> AtRest:
    """Raises `Rejected`."""
    evidence = REST.read(data, "the steady state")
    real = RealPoint(evidence.key, True, evidence.precision, evidence.spread, evidence.moves, domain=posed.domain)
    return accepted(RestSystems(posed, real, tick), evidence, tick)


def checked_rest_at(posed: PosedStudy, point: RealPoint, data: Any, tick: Tick) -> AtRest:
    """In balls, at a point of the caller's, who names the region around it. Raises `Rejected`."""
    evidence = REST.read(data, "the steady state")
    if evidence.prime is not None:
        raise Rejected("its steady state is not real")
    return accepted(RestSystems(posed, point, tick), evidence, tick, is_continued=True)


def accepted(systems: RestSystems, evidence: RestEvidence, tick: Tick, *, is_continued: bool = False) -> AtRest:
    """At the real point of the `systems`. If it `is_continued`, balls stand for their branch. Raises `Rejected`."""
    posed, real, used = systems.posed, systems.real, _used(systems, evidence.systems)
    if names := real.outside(posed.unknowns):
        raise Rejected(f"its point lies outside the domain of {names[0]}")
    assumed, sentences = joined(system.assumed for system in used), []
    point: StudyPoint
    with _rejecting():
        if evidence.prime is None:
            real = point = _in_balls(real, used, tick)
            sides, places = Sides(posed, real, may_assume=True), dict.fromkeys(used, "a steady state")
            if is_continued:
                places |= {s: wording.continued(s, real, s.on(used[s].sides)[1]) for s in used if not affine_blocks(s)}
            elif (defaults := meromorphic_where(posed, used, tick)) is not None:
                assumed |= Assumed(defaults)
            else:
                places |= {system: wording.near_state(system, real) for system in used if not affine_blocks(system)}
                sentences = wording.near_unknowns(used, real, posed.unknowns)
        else:
            point, places, defaults = _modulo_prime(posed, evidence, used, tick)
            assumed |= Assumed(defaults)
            sides = Sides(posed, real, may_assume=True, hidden=point.given, positive=evidence.positive)
    outputs = {}
    for name, system in systems.after.items():
        if system in used:
            outputs[name], more = systems.steady_outputs(name, sides)
            assumed |= more
    return AtRest(
        point=point,
        real=real,
        starts={name: system.values for name, system in systems.before.items() if system in used},
        outputs=outputs,
        positive=frozenset(evidence.positive if evidence.prime else ()),
        assumes=(*assumed.sentences(posed.unknowns), *sentences, *wording.convergence(systems, places)),
        evidence=REST.write(evidence),
    )


def _is_nonzero(point: StudyPoint, value: Expression) -> bool:
    with suppress(Singular):
        return bool(point.values([Expression("/", (number(1), value))]))
    return False


def _used(systems: RestSystems, entries: Sequence[UsedRest]) -> dict[RestSystem, UsedRest]:
    used: dict[RestSystem, UsedRest] = {}
    for entry in entries:
        system = systems.systems[entry.place] if entry.place < len(systems.systems) else None
        if system is None or system in used or (system.before is not None and system.before not in used):
            raise Rejected("it names a steady state that the study does not have")
        if entry.sides.keys() != {guard.name for guard in system.guards}:
            raise Rejected("it does not give the side of each switch at a steady state")
        used[system] = entry
    return used


@contextmanager
def _rejecting() -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, RatrealError):
        raise Rejected("its steady state is not shown to be a simple zero of the rates") from None


def in_balls(point: RealPoint, system: RestSystem, entry: UsedRest, tick: Tick) -> RealPoint:
    """With one more system's steady state given. Raises `Singular`."""
    equations, conditions = system.on(entry.sides)
    equations = [equations[place] for place in system.independent(system.names)]
    if not len(equations) == len(entry.near) == len(system.names):
        raise Singular
    if system.names:
        point = with_rest(point, system.names, equations, enclosed(point, system.names, equations, entry.near, tick))
    with point.arithmetic():
        if not all(value > 0 for value in point.values(conditions)):
            raise Singular
    if not all(_is_nonzero(point, divisor) for divisor in system.needed_divisors(entry.sides)):
        raise Singular
    return point


def _in_balls(point: RealPoint, used: Mapping[RestSystem, UsedRest], tick: Tick) -> RealPoint:
    for system, entry in used.items():
        point = in_balls(point, system, entry, tick)
    return point


def _modulo_prime(
    posed: PosedStudy, evidence: RestEvidence, used: Mapping[RestSystem, UsedRest], tick: Tick
) -> tuple[StudyPoint, dict[RestSystem, str], frozenset[str]]:
    """The point, where each system is assumed to come to rest, and the unknowns that are assumed to be positive."""
    assert evidence.prime is not None
    signs = Signs(posed.domain, [name for system in used for name in system.names], evidence.positive)
    equations = [(system, equation) for system, entry in used.items() for equation in system.on(entry.sides)[0]]
    entries = [entry for block in evidence.blocks for entry in block]
    if not signs.states.issuperset(evidence.positive) or any(place >= len(equations) for place, _, _ in entries):
        raise Rejected("it names a state or an equation that the steady state does not have")
    polynomials = {place: signs.polynomial(equations[place][1]) for place, _, _ in entries}
    variables = {variable_name(variable): variable for variable in variables_of(list(polynomials.values()))}
    if not all(evidence.blocks) or any(name not in variables for _, name, _ in entries):
        raise Rejected("it solves for a variable that the steady state's equations do not have")
    blocks = [AffineBlock(tuple(e[0] for e in own), tuple(variables[e[1]] for e in own)) for own in evidence.blocks]
    check_blocks(blocks, polynomials, signs, tick)
    solved = {variables[name]: nmod(value, evidence.prime) for _, name, value in entries}
    point = point_with(ResiduePoint(evidence.key, True, evidence.prime), solved, signs)
    check_point(blocks, polynomials, point)
    chosen: dict[RestSystem, list[Expression]] = {system: [] for system in used}
    for place in polynomials:
        chosen[equations[place][0]].append(equations[place][1])
    places = {}
    for system, own in chosen.items():
        tick()
        if len(own) != len(system.names) or any(value != 0 for value in point.values(own)):
            raise Rejected("its equations do not fix a steady state")
        if own:
            point = with_rest(point, system.names, own, [point.given[name][0] for name in system.names])
        if not all(_is_nonzero(point, divisor) for divisor in system.needed_divisors(used[system].sides)):
            raise Rejected("a divisor may be 0 at its steady state")
        conditions = [c for c in system.on(used[system].sides)[1] if signs.of(c) <= 0]
        if any(signs.of(condition) for condition in conditions):
            raise Rejected("no positive steady state lies on the side of a switch that it gives")
        places[system] = wording.where_positive(system, evidence.positive, conditions)
    return point, places, posed.domain.by_default & signs.used
