"""Steady states for a study's rank: modulo a prime where the equations can be solved, and in balls where they cannot.

A simulation comes first, so that nothing is assumed of a steady state that no run was seen to do.
"""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from flint import arb

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, is_atom, steps, symbols_in
from ratreal.proofs.ode.trials import SPREADS, Singular, random_key
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.hooks import AtRest
from ratreal.proofs.study.points import NotIndependent, RealPoint, residue_point
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.steady import RestEvidence, UsedRest, accepted, in_balls
from ratreal.proofs.study.steady.component import AffineBlock, Signs, check_blocks
from ratreal.proofs.study.steady.systems import RestSystem, RestSystems
from ratreal.proofs.study.steady.terms import Terms, variable_name
from ratreal.proofs.study.trials import unwrapped
from ratreal.search.study.steady.blocks import Peeling, solved_blocks
from ratreal.search.study.steady.effort import RestEffort
from ratreal.search.study.steady.settling import settled
from ratreal.watch import Watch

# Real points, in search of one where every run settles with all its states positive.
_POINTS = 12
# Units of effort, a second or two each: for the points after the first two, and for finding blocks.
_EFFORT_FOR_POINTS, _EFFORT_FOR_BLOCKS = 4e5, 1e6
# Choices of the rates that the conserved totals replace.
_CHOICES = 8
# Of the states in one enclosure. Its solves take seconds there, and cannot be interrupted.
_MOST_ENCLOSED = 250
# Primes for one solved system. At about one in a thousand, some divisor is 0.
_PRIMES = 4
# Bits for telling signs at a steady state, and for ranks there, whose rows lose some with each order.
_SIGN_PRECISION, _RANK_PRECISION = 128, 1024


@dataclass(frozen=True)
class _Settled:
    """The runs that came to rest at one real point, and the states that were positive there."""

    systems: RestSystems
    used: Mapping[RestSystem, UsedRest]
    positive: frozenset[str]

    @property
    def merit(self) -> tuple[int, int]:
        return len(self.used), len(self.positive)

    def evidence(self, systems: Collection[RestSystem]) -> RestEvidence:
        real, used = self.systems.real, tuple(self.used[system] for system in systems)
        return RestEvidence(key=real.key, precision=real.precision, spread=real.spread, moves=real.moves, systems=used)


@dataclass(frozen=True)
class _Plan:
    systems: Sequence[RestSystem]
    blocks: Sequence[AffineBlock]
    polynomials: Mapping[int, Terms]
    signs: Signs


def find_rest(posed: PosedStudy, rng: random.Random, watch: Watch) -> Iterator[AtRest]:
    """Those that hold for almost all values come first."""
    best, effort = None, RestEffort(_EFFORT_FOR_POINTS, watch.tick)
    for draw, real in enumerate(_real_points(posed, rng)):
        if draw > 1 and effort.left < 0:
            break
        found = _settle(RestSystems(posed, real, watch.tick), effort)
        best = found if best is None or found.merit > best.merit else best
        if best.merit == (len(found.systems.systems), sum(len(system.names) for system in found.systems.systems)):
            break
    if best is None or not best.used:
        return
    if plan := _largest_plan(best, rng, RestEffort(_EFFORT_FOR_BLOCKS, watch.tick)):
        yield from _on_component(best, plan, rng, watch)
    if rest := _enclosed(replace(best, systems=best.systems.at_precision(_RANK_PRECISION)), watch):
        yield rest


def rest_at(posed: PosedStudy, point: RealPoint, watch: Watch) -> AtRest | None:
    """In balls, at this point and its precision."""
    systems = RestSystems(posed, point, watch.tick)
    found = _settle(systems.at_precision(_SIGN_PRECISION), RestEffort(0, watch.tick))
    return _enclosed(replace(found, systems=systems), watch, is_continued=True) if found.used else None


def _enclosed(found: _Settled, watch: Watch, *, is_continued: bool = False) -> AtRest | None:
    if any(len(system.names) > _MOST_ENCLOSED for system in found.used):
        return None
    with suppress(Rejected):
        return accepted(found.systems, found.evidence(found.used), watch.tick, is_continued=is_continued)
    return None


def _real_points(posed: PosedStudy, rng: random.Random) -> Iterator[RealPoint]:
    """Values near 1, then the study's nominal ones, then others of ever more different sizes."""
    for draw in range(_POINTS):
        point = RealPoint(random_key(rng), True, _SIGN_PRECISION, draw * SPREADS // _POINTS, domain=posed.domain)
        if draw == 1 and posed.study.nominal:
            # Fitted values are often equal or on a bound, which may cost a rank.
            moves = {n: float(value) * rng.uniform(0.99, 1.01) for n, value in posed.study.nominal.items() if value}
            moves = {name: moves[name] for name in posed.unknowns if name in moves}
            outside = replace(point, moves=moves).outside(list(moves))
            point = replace(point, moves={name: value for name, value in moves.items() if name not in outside})
        yield point


def _settle(systems: RestSystems, effort: RestEffort) -> _Settled:
    point, used = systems.real, dict[RestSystem, UsedRest]()
    for place, system in enumerate(systems.systems):
        if system.before is None or system.before in used:
            with suppress(ArithmeticError, RatrealError):
                entry = UsedRest(place, *settled(system, point, effort))
                if len(system.names) > _MOST_ENCLOSED:  # floats will do to guide the search
                    noise = 1e-14 * max(map(abs, entry.near))
                    rough = {
                        name: (arb(value, noise), dict[str, arb]())
                        for name, value in zip(system.names, entry.near, strict=True)
                    }
                    point = replace(point, given={**point.given, **rough})
                else:
                    point = in_balls(point, system, entry, effort.tick)
                used[system] = entry
    with point.arithmetic():
        return _Settled(systems, used, frozenset(name for name, (value, _) in point.given.items() if value > 0))


def _largest_plan(found: _Settled, rng: random.Random, effort: RestEffort) -> _Plan | None:
    """For all the systems, or else for as many as can be solved together."""
    everything = list(found.used)
    for sheltered in dict.fromkeys((_under_functions(found), frozenset[str]())):
        if plan := _plan(found, everything, sheltered, rng, effort):
            return plan
    plan, failures = None, 0
    for system in everything if len(everything) > 1 else ():
        kept = plan.systems if plan else ()
        if (system.before is None or system.before in kept) and failures < _CHOICES and effort.left > 0:
            larger = _plan(found, [*kept, system], (), rng, effort)
            plan, failures = larger or plan, failures + (larger is None)
    return plan


def _under_functions(found: _Settled) -> frozenset[str]:
    """The unknowns and the states at rest that some function takes, in a rate or an output."""
    posed = found.systems.posed
    experiments = posed.experiments.values()
    outputs = {unwrapped(y) for each in experiments for y in (*each.outputs.values(), *each.steady_outputs.values())}
    settings = {pair for each in experiments for phase in posed.phases(each) for pair in phase.settings.items()}
    roots: list[Expression] = [*posed.rates.values(), *outputs, *(value for _, value in settings)]
    names = set(symbols_in(filter(is_atom, steps(roots))))
    names.update(symbols_in(value for name, value in settings if name in names))
    at_rest = (value for system in found.used for state, value in system.values.items() if state in names)
    return frozenset(names.union(symbols_in(at_rest)))


def _plan(
    found: _Settled, systems: Sequence[RestSystem], sheltered: Collection[str], rng: random.Random, effort: RestEffort
) -> _Plan | None:
    domain, states = found.systems.posed.domain, [name for system in systems for name in system.names]
    equations = [system.on(found.used[system].sides)[0] for system in systems]
    signs = Signs(domain, states, found.positive.intersection(states))
    try:
        polynomials = [[*map(signs.polynomial, own)] for own in equations]
    except RatrealError:
        return None
    tried = []
    for choice in range(_CHOICES):
        # The longest rates go first. Later choices are random, and alike in all systems.
        lots, chosen, offset = [rng.random() for _ in found.systems.posed.states], dict[int, Terms](), 0
        for system, own in zip(systems, polynomials, strict=True):
            keys = lots if choice else [-len(terms) for terms in own]
            order = [name for _, name in sorted(zip(keys, system.names, strict=False))]
            chosen |= {offset + place: own[place] for place in system.independent(order)}
            offset += len(own)
        if chosen.keys() in tried or effort.left < 0:
            continue
        tried.append(chosen.keys())
        for trusts_fixed in (True, False):
            peeling = Peeling(chosen, signs, sheltered, effort)
            if (blocks := peeling.blocks(trusts_fixed=trusts_fixed)) is None:
                continue
            with suppress(Rejected, RatrealError):
                flat = [equation for own in equations for equation in own]
                needed = Signs(domain, states, signs.positive)
                check_blocks(blocks, {place: needed.polynomial(flat[place]) for place in chosen}, needed, effort.tick)
                for system in systems:  # a side that positive states decide need not be assumed
                    for condition in system.on(found.used[system].sides)[1]:
                        needed.of(condition)
                hidden = signs.states_in([step for step in steps(flat) if is_atom(step)]).union(sheltered)
                positive = found.positive.intersection(states) & (needed.used | hidden)
                return _Plan(systems, blocks, chosen, Signs(domain, states, positive))
    return None


def _on_component(found: _Settled, plan: _Plan, rng: random.Random, watch: Watch) -> Iterator[AtRest]:
    """At two primes: the second is asked for only if the first left something out."""
    count, evidence = 0, found.evidence(plan.systems)
    evidence = replace(
        evidence,
        systems=tuple(replace(entry, near=()) for entry in evidence.systems),
        positive=tuple(sorted(plan.signs.positive & plan.signs.states)),
    )
    for _ in range(_PRIMES):
        bare = replace(residue_point(rng), key=evidence.key)
        try:
            values = solved_blocks(plan.blocks, plan.polynomials, plan.signs, bare)
            blocks = tuple(
                tuple((e, variable_name(v), int(values[v])) for e, v in zip(b.equations, b.variables, strict=True))
                for b in plan.blocks
            )
            yield accepted(found.systems, replace(evidence, prime=bare.prime, blocks=blocks), watch.tick)
        except NotIndependent:
            return
        except (Singular, Rejected):
            continue
        if (count := count + 1) == 2:
            return
