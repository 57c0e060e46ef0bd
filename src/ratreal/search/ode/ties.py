"""Finding the sums of states that keep their known initial values. Their conditions are linear."""

import random

from ratreal.expressions.expression import symbol
from ratreal.jets.ode.jet import Jet
from ratreal.jets.ode.span import Span
from ratreal.proofs.ode.program import Program
from ratreal.proofs.ode.ties import Ties
from ratreal.proofs.ode.trials import ModularStart, modular_point, random_key
from ratreal.search.ode.scalings import lifted
from ratreal.watch import Tick


def propose_ties(program: Program, rng: random.Random, tick: Tick) -> Ties:
    """From the terms of trajectories under other and other parameters, until those bring nothing new."""
    names, point = [name for name in program.initial if name not in program.clocks], modular_point(rng, at_x0=True)
    span = Span(point, names)
    while span.rank < len(names):
        jet = Jet(program, ModularStart(random_key(rng), True, point.prime), tick)
        jet.extend(len(program.states) + 2)
        terms = ({name: jet.values[symbol(name)][order] for name in names} for order in range(1, jet.length))
        if not sum(map(span.add, terms)):
            break
    return {state: lifted(vector, span, point.prime) for state, vector in span.kernel(tick).items()}
