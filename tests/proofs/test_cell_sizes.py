"""How few states a discrete cell needs where no rank says: one for any memory, and none for the first step's flag."""

import json

import pytest

import ratreal
from property_tests.cell_campaign.trajectories import output_gap
from ratreal.formats.equations.rnn import model_of_text
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.cell.discrete import memory
from ratreal.proofs.reading import Rejected

NARROW = "h(t+1) = tanh([1, 2, 3]*{}(h[0] + 2*h[1] - h[2] + u[0]) + {}); y = h; h(0) = 0"
PRUNED = "a(t+1) = {}(a + b + u[0]); b(t+1) = tanh(1 + 0*a); y = a + 3*b"
AT_REST = "; a(0) = 0; b(0) = 0"


def cell(text):
    return model_of_text(text.replace("; ", "\n"), {})


def minimality(text):
    report = ratreal.check(model := cell(text), seed=0)
    certificate = json.loads(json.dumps(report.certificate()))
    assert ratreal.verify(model, certificate)
    return report.minimality, certificate


@pytest.mark.parametrize(
    ("text", "is_local"),
    [
        ("inputs: u in {0, 1}; h(t+1) = tanh(h + u); y = h; h(0) = 0", False),
        ("h(t+1) = tanh(h + 1); y = h; h(0) = 0", False),
        ("h(t+1) = tanh([[1]] @ h + 1); y = h", False),
        ("h(t+1) = relu([[1]] @ h + 1); y = h", True),
    ],
)
def test_an_output_with_a_memory_needs_its_one_state(text, is_local):
    result, certificate = minimality(text)
    assert (result.verdict, result.lower_bound, result.lie_rank, bool(result.assumes)) == ("proved", 1, 0, is_local)
    assert "time-invariant" in result.reason
    assert "time-invariant" in ratreal.verify(cell(text), certificate).reason
    certificate["claims"]["minimality"]["lie_rank"] = 1
    assert not ratreal.verify(cell(text), certificate)


def test_verify_sets_no_limit_on_the_rivals_of_a_full_rank():
    result, certificate = minimality(text := "h(t+1) = tanh(h + u); y = h; h(0) = 0")
    assert (result.verdict, result.lie_rank) == ("proved", 1)
    assert "time-invariant" not in ratreal.verify(cell(text), certificate).reason


@pytest.mark.parametrize("text", ["h(t+1) = tanh(h*u); y = h + u", "h(t+1) = tanh(h + u); y = tanh(u) + h - h"])
def test_an_output_that_follows_the_present_input_shows_no_memory(text):
    with pytest.raises(Rejected, match="two different outputs"):
        memory.replay(cell(f"inputs: u in {{1, 2}}; {text}; h(0) = 0"), memory.MemoryTrial("key", 3, 0))


@pytest.mark.parametrize(("activation", "bias", "size"), [("tanh", 0, 1), ("tanh", "1e-30", 2), ("sigmoid", 0, 2)])
def test_a_narrow_layer_needs_no_flag_if_its_zero_gives_x0(activation, bias, size):
    model = cell(NARROW.format(activation, bias))
    result = ratreal.check(model, seed=0).minimality
    assert (result.upper_bound, "with a flag" in result.reason) == (size, size == 2)
    assert ratreal.compare(model, result.witness, measure=False, seed=0).verdict == "proved"


@pytest.mark.parametrize("activation", ["tanh", "softplus", "elu", "relu"])
def test_a_value_that_no_neuron_takes_marks_the_first_step(activation):
    result, _ = minimality(text := PRUNED.format(activation) + AT_REST)
    assert (result.verdict, result.upper_bound) == ("refuted", 1)
    models = cell(text), result.witness
    assert output_gap(*models, [model.x0.fractions() for model in models], [[-30], [0.5], [-1.3], [2], [0]]) < 1e-100


@pytest.mark.parametrize("start", [AT_REST, ""])
@pytest.mark.parametrize("activation", ["leaky_relu", "arctan"])
def test_a_neuron_that_falls_below_minus_one_marks_nothing(activation, start):
    _, certificate = minimality(PRUNED.format("tanh") + start)
    with pytest.raises(Rejected, match="lemma allows"):
        upper_bounds(cell(PRUNED.format(activation) + start), WITNESS.read(certificate["bounds"], "it"))


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (PRUNED.format("tanh"), 1),
        (NARROW.format("arctan", 1).removesuffix("; h(0) = 0"), 2),
        ("h' = [1, 2, -1]*tanh(tanh(h[0]*h[1] + h[2] + u[0])); y = h", 1),
        ("h' = [1, 2, -1]*tanh(tanh(h[0]*h[1] + h[2] + u[0])) - h; y = h", 2),
    ],
)
def test_without_x0_each_start_may_have_its_own_smaller_cell(text, size):
    result, certificate = minimality(text)
    assert (result.verdict, result.upper_bound, result.witness) == ("refuted", size, None)
    assert "Each start has its own" in result.reason
    certificate["claims"]["minimality"]["upper_bound"] -= 1
    assert not ratreal.verify(cell(text), certificate)
