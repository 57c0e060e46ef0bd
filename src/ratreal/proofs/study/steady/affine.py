"""Steady states that affine equations fix, and when a rank in balls then holds for almost all values.

Lemma. Let the equations be block triangular in the states, with affine blocks, and their Jacobian invertible at one
point. Then the steady state is unique for almost all values, and rational in them and in their functions. If every
function in the study takes only unknowns, and is analytic on the whole box of them, all rows are meromorphic there.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from ratreal.errors import RatrealError
from ratreal.expressions.expression import Expression, is_atom, steps, symbol, symbols_in
from ratreal.proofs.reading import Rejected
from ratreal.proofs.study.folding import Test, with_settings
from ratreal.proofs.study.posed import PosedStudy
from ratreal.proofs.study.steady.component import AffineBlock, coefficients
from ratreal.proofs.study.steady.systems import RestSystem
from ratreal.proofs.study.steady.terms import Terms, numerator, variables_of
from ratreal.proofs.study.steady.totals import independent_columns
from ratreal.proofs.study.trials import unwrapped
from ratreal.reaching import reached
from ratreal.watch import Tick


def affine_blocks(system: RestSystem) -> list[tuple[list[str], list[list[Terms]]]] | None:
    """In order, each block's states and `coefficients`. A law is the equation of its first state."""
    firsts = [next(iter(law)) for law in system.laws if law]
    if system.guards or len(independent_columns(system.laws, list(dict.fromkeys(firsts)))) < len(system.laws):
        return None
    equations = system.on({})[0]
    own = dict(zip([*system.names, *firsts], equations, strict=True))
    reads = {name: [other for other in symbols_in([equation]) if other in own] for name, equation in own.items()}
    blocks: dict[frozenset[str], list[str]] = {}
    for name in own:
        blocks.setdefault(frozenset(reached([name], reads)), []).append(name)
    with suppress(Rejected, RatrealError):
        found = []
        for names in (blocks[below] for below in sorted(blocks, key=len)):
            polynomials = [numerator(own[name]) for name in names]
            if not own.keys().isdisjoint(symbols_in(v for v in variables_of(polynomials) if v.operands)):
                return None
            block = AffineBlock(tuple(range(len(names))), tuple(map(symbol, names)))
            found.append((names, coefficients(block, dict(enumerate(polynomials)))))
        return found
    return None


def meromorphic_where(posed: PosedStudy, systems: Collection[RestSystem], tick: Tick) -> frozenset[str] | None:
    """The unknowns that must be positive for the lemma to hold, or None if that is not shown to be enough."""
    domain, unknowns, defaults = posed.domain, set(posed.unknowns), set[str]()

    def is_positive(exponent: Expression) -> bool:
        defaults.update(domain.defaults_in(exponent))
        return domain.sign(exponent, defaults) > 0

    for function in set(_functions(posed, is_positive, tick)):
        if not unknowns.issuperset(symbols_in([function])):
            return None
        if domain.range_of(function) is None:
            defaults.update(domain.defaults_in(function))
            if domain.range_of(function, defaults) is None:
                return None
    return None if any(affine_blocks(system) is None for system in systems) else frozenset(defaults)


def _functions(posed: PosedStudy, is_positive: Test, tick: Tick) -> Iterator[Expression]:
    jumps = [value for event in posed.events for value in event.assignments.values()]
    for experiment in posed.experiments.values():
        tick()
        outputs = map(unwrapped, (*experiment.outputs.values(), *experiment.steady_outputs.values()))
        roots = [*posed.rates.values(), *posed.initial(experiment).values(), *outputs, *jumps]
        for phase in posed.phases(experiment):
            own = [*roots, *phase.assignments.values()]
            yield from filter(is_atom, steps(with_settings(own, phase.settings, is_positive)))
