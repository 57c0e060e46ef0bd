"""Whether a reduced model is one, judged from its file alone."""

import random
import re

from flint import arb

from ratreal import check
from ratreal.analysis.identify.experiments import side_by_side
from ratreal.expressions.expression import substitute, symbol
from ratreal.formats.functions import read_function
from ratreal.formats.ode import read_ode
from ratreal.jets.ode.jet import Jet
from ratreal.proofs.ode.placement import true_points
from ratreal.proofs.ode.program import Program


def definitions_in(text, original):
    meanings = {name: symbol(name) for name in original.states + original.parameters}
    return {
        name.strip('"'): read_function(formula, meanings)
        for name, formula in re.findall(r'^#   ("[^"]*"|\S+) = (.*)$', text, re.MULTILINE)
    }


def assert_same_outputs(original, reduced, definitions, terms=10):
    """The two run side by side from one set of unknowns, under each value of the finite inputs."""
    unknown = {name: symbol(f"start of {name}") for name in original.states}
    new = dict(zip(definitions, substitute(list(definitions.values()), unknown), strict=True))
    renaming = {name: new[name] for name in reduced.parameters if name in new}
    renaming |= {name: symbol(f"reduced {name}") for name in reduced.states}
    initial = {name: start or unknown[name] for name, start in zip(original.states, original.initial, strict=True)}
    for name, start in zip(reduced.states, reduced.initial, strict=True):
        initial[f"reduced {name}"] = substitute([start], renaming)[0] if start else new.get(name) or unknown[name]
    constants = (*original.parameters, *(start.detail for start in unknown.values()))
    assert (original.inputs, original.outputs) == (reduced.inputs, reduced.outputs)
    for mode, own in zip(original.modes, reduced.modes, strict=True):
        outputs = [*mode.outputs, *substitute(own.outputs, renaming)]
        rates = (*mode.rates, *substitute(own.rates, renaming))
        program = Program(tuple(initial), constants, original.free_inputs, rates, tuple(outputs), initial)
        points = true_points(program, constants + original.free_inputs, random.Random(0), lambda: None)
        point = next(point for point in points if point.is_regular(program))
        with point.arithmetic():
            jet = Jet(program, point)
            jet.extend(terms)
            for old, changed in zip(mode.outputs, outputs[len(mode.outputs) :], strict=True):
                for gap in (jet.values[old] - jet.values[changed]).coeffs():
                    assert abs(gap) < 1e-20 if isinstance(gap, arb) else gap == 0


def assert_reduces(model, result, *, has_series=True):
    text = result.reduced.text()
    reduced = read_ode(text)
    found = check(reduced, only="observability", seed=1).observability
    assert (found.verdict, found.unknowns) == ("proved", result.rank), text
    if has_series and not result.reduced.implicit:
        original = side_by_side(model, 1 if model.has_x0 else result.experiments)
        assert_same_outputs(original, reduced, definitions_in(text, original))
