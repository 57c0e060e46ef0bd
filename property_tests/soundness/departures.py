"""The ranks of a model that is singular at its start, from a point a little way along its solution.

The start is disturbed by far less than counts as a rank. Where the solution is unique, that stays so small.
"""

from contextlib import suppress
from dataclasses import replace

from flint import arb

from property_tests.soundness import odes
from property_tests.soundness.formulas import Undefined, constant, precision

_BITS, _DISTURBANCE_BITS = 1024, 400
_STEPS, _STEP = 8, 2**-9
# A root of the disturbance would count as a rank.
_AT_REST = 2.0**-80
# So far a state gets only from a pole, and the steps then follow no solution.
_THROWN = 1000
_FREE_INPUTS = (0.9, -0.4, -1.1, 8.1, -7.9)
QUESTIONS = ("observability_at_x0", "accessibility", "minimality")


def _signals(model):
    """Constant ones: each listed value, or some of either sign."""
    if model.levels:
        return [
            [constant(int(place == held)) for place in range(1, len(model.levels))] for held in range(len(model.levels))
        ]
    values = [value for value in _FREE_INPUTS if value > 0 or "u" not in model.positive]
    return [[constant(value)] for value in values] if model.has_input else [[]]


def _departed(model, start, signal, rng):
    names = dict(start)
    names |= {state: names[state] + rng.choice([1, -1]) * arb(2) ** -_DISTURBANCE_BITS for state in model.starts}
    for _ in range(_STEPS):
        rates = zip(model.rates, model.velocity(names, signal), strict=True)
        names |= {state: constant((names[state] + _STEP * rate)[0].mid()) for state, rate in rates}
    if not all(abs((names[state] - start[state])[0]) < _THROWN for state in model.rates):
        raise Undefined
    return names


def ranks_after_start(model, point, rng):
    """The highest under each of `_signals`, by question. A question is left out if no signal gives a rank."""
    found = {}
    with precision(_BITS, terms := model.terms(1)):
        for signal in _signals(model) * 2:
            with suppress(Undefined, ValueError):  # so near a pole, the balls may be too wide to divide by
                start = model.started({name: constant(x) for name, x in point.items()})
                moved = _departed(model, start, signal, rng)
                ranks = odes.ranks(replace(model, starts={}), moved, rng, terms, 4)[0]
                if all(abs((moved[state] - start[state])[0]) < _AT_REST for state in model.rates):
                    ranks |= {"accessibility": 0, "minimality": 0}
                found = {question: max(ranks[question], found.get(question, 0)) for question in QUESTIONS}
    return found
