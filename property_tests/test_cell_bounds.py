"""A cell's upper bounds, reductions and comparisons, against differences of its trajectories in 600 bits."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ratreal
from property_tests.cell_campaign.cases import generate
from property_tests.cell_campaign.judge import faults_of, start_in
from property_tests.cell_campaign.trajectories import Precise, Quick, give_the_same_outputs, output_gap, precisely
from property_tests.running import Tally
from ratreal.exact.conversion import as_exact
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.cell.ranks import CellBounds
from ratreal.proofs.verdicts import QUESTIONS
from ratreal.search.cell.bounds import find_bounds
from ratreal.watch import Watch

SEEDS = st.integers(0, 2**16)
CELLS = st.builds(generate, SEEDS, st.integers(0, 6), st.booleans()).map(lambda case: case.cell)
EXAMPLES = settings(max_examples=settings().max_examples // 2)
EQUAL = 1e-100


def some_inputs(cell, rng):
    return Quick(cell).inputs(rng, 6, 1, 10)[:, 0]


@EXAMPLES
@given(CELLS, SEEDS)
def test_no_rank_exceeds_its_bound(cell, seed):
    rng = np.random.default_rng(seed)
    witness, bounds = find_bounds(cell, QUESTIONS, rng, Watch())
    assert upper_bounds(cell, WITNESS.read(json.loads(json.dumps(WITNESS.write(witness))), "it")).most == bounds.most
    with precisely():
        runs, anywhere = Precise(cell), rng.normal(size=cell.states)
        start = anywhere if cell.x0 is None else cell.x0.fractions()
        assert runs.observability(anywhere, rng, 2, 4) <= bounds.most["observability"]
        near = start if witness.open_box is None else start_in(witness.open_box, cell, rng)
        assert runs.observability(near, rng, 2, 4) <= bounds.most["observability_at_x0"]
        if cell.is_discrete:
            accessibility, paired = runs.steered_ranks([start], cell.states + 1, rng, 4)
            assert accessibility <= bounds.most["accessibility"]
            assert paired <= bounds.lie_rank


@EXAMPLES
@given(CELLS, SEEDS)
def test_a_reduced_cell_has_the_same_outputs_and_is_never_told_apart(cell, seed):
    rng, result = np.random.default_rng(seed), ratreal.reduce(cell, keep_form=False, seed=seed)
    smaller = result.network
    assert smaller.states == (find_bounds(cell, QUESTIONS, rng, Watch())[1].smaller or cell).states
    assert (result.output_difference or 0) < 1e-6
    if cell.x0 is not None:
        assert give_the_same_outputs(
            cell, smaller, (cell.x0.fractions(), smaller.x0.fractions()), some_inputs(cell, rng)
        )
        assert ratreal.compare(cell, smaller, measure=False, seed=seed).verdict == "proved"
    elif result.map is not None:
        x = as_exact(rng.normal(size=cell.states))
        starts = x.fractions(), (result.map.z.matrix @ x).fractions()
        assert output_gap(cell, smaller, starts, some_inputs(cell, rng)) < EQUAL


@EXAMPLES
@given(CELLS, st.data())
def test_a_changed_weight_is_proved_equal_only_if_it_changes_no_output(cell, data):
    assume(cell.x0 is not None)
    place = data.draw(st.sampled_from([place for place, step in enumerate(cell.steps) if step.array is not None]))
    array, steps = cell.steps[place].array.fractions().copy(), list(cell.steps)
    array.flat[data.draw(st.integers(0, array.size - 1))] += Fraction(1, 2 ** data.draw(st.sampled_from([3, 60])))
    steps[place] = replace(steps[place], array=as_exact(array))
    mutant, starts = replace(cell, steps=tuple(steps)), [cell.x0.fractions()] * 2
    result = ratreal.compare(cell, mutant, measure=False, seed=0)
    if result.verdict == "proved":
        assert output_gap(cell, mutant, starts, some_inputs(cell, np.random.default_rng(0))) < EQUAL
    elif result.verdict == "refuted":
        assert output_gap(cell, mutant, starts, result.word * (1 if cell.is_discrete else result.order + 2)) > EQUAL


def test_the_campaign_catches_a_bound_that_fools_check_and_verify_alike(monkeypatch):
    nothing = CellBounds(dict.fromkeys(QUESTIONS, 0), 0)
    for package in ("proofs", "search"):
        monkeypatch.setattr(f"ratreal.{package}.cell.bounds.bounds_of", lambda found: nothing)
    faults = " ".join(faults_of(generate(0, 4, True), Tally()))
    assert "accessibility is 0 to 0, and the trajectories show 3" in faults
    assert "verify rejects" not in faults
