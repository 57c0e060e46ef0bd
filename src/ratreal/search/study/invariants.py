"""Proposes the combinations that a study determines, where its directions are not all scalings."""

import random
from collections.abc import Mapping, Sequence

from ratreal.expressions.expression import Expression, depending_on, steps, substitute, symbol, symbols_in
from ratreal.proofs.ode.fields import VectorField
from ratreal.proofs.ode.program import Program
from ratreal.proofs.study.folding import with_settings
from ratreal.proofs.study.posed import PosedStudy
from ratreal.search.ode.combinations import find_invariants
from ratreal.search.ode.quotients import Quotients, cleared, echelon
from ratreal.watch import Tick


def invariants_of(
    directions: Sequence[Mapping[str, Expression]],
    posed: PosedStudy,
    short: Mapping[str, str],
    rng: random.Random,
    tick: Tick,
) -> list[Expression]:
    """With the unknowns under their `short` names, as in the `directions`. Nothing if those hold states at rest."""
    names = tuple(short.values())
    entries = [entry for own in directions for entry in own.values()]
    if not set(symbols_in(entries)) <= set(names):
        return []
    ring = Quotients(names, entries)
    vectors = [dict(zip(own, ring.functions(list(own.values())), strict=True)) for own in directions]
    fields = [
        VectorField(pivot, {name: ring.expression(entry) for name, entry in cleared(vector, pivot).items()})
        for pivot, vector in echelon(vectors, reversed(names)).items()
    ]
    # The search takes its candidates, and the functions that they may call, from a program's steps.
    formulas = substitute(_constant_parts(posed), {name: symbol(own) for name, own in short.items()})
    blocks = find_invariants(fields, Program((), names, (), (), (*formulas, *entries), {}), rng, tick)
    alone = (symbol(name) for name in names if not any(name in block.moved for block in blocks))
    return [*alone, *(formula for block in blocks for formula in block.formulas)]


def _constant_parts(posed: PosedStudy) -> list[Expression]:
    """The subterms of the rates and outputs that hold only unknowns."""
    roots: list[Expression] = []
    for each in posed.experiments.values():
        formulas = [*posed.rates.values(), *each.outputs.values(), *each.steady_outputs.values()]
        roots += (own for phase in posed.phases(each) for own in with_settings(formulas, phase.settings))
    varying = depending_on(set(symbols_in(roots)).difference(posed.unknowns), roots)
    return [step for step in steps(roots) if step.operands and step not in varying]
