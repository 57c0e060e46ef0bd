"""Each kind of witness for a cell: found, put in words, rechecked, and rejected where it is false."""

import json

import pytest

import ratreal
from ratreal.exact.conversion import as_exact
from ratreal.formats.equations.rnn import model_of_text
from ratreal.models.cell import INPUT, STATE
from ratreal.proofs.cell.bounds import WITNESS, upper_bounds
from ratreal.proofs.reading import Rejected

TINY = 2.0**-50
STEP = "h(t+1) = {}(W @ h + U @ u + b); h(0) = 0; y = C @ h"
TANH, RELU = STEP.format("tanh"), STEP.format("relu")
GATED = "z = sigmoid(G @ h + u); h(t+1) = z*h + (1 - z)*tanh(W @ h + U @ u + b); h(0) = 0; y = C @ h"
FIELD = "h' = -h + V @ tanh(M @ tanh(W @ h + U @ u + b)); h(0) = 0; y = C @ h"
DEAD_FIELD = "h' = -h + relu(W @ tanh(h) + U @ u + b); h(0) = 0; y = C @ h"
NARROW = "h(t+1) = tanh(V @ tanh(M @ tanh(W @ h + b)) + U @ u); h(0) = 0; y = C @ h"
GENERIC = {
    "W": [[1, 2, -1], [0.5, -1, 3], [2, 1, 1]],
    "G": [[1, -1, 2], [3, 1, 1], [1, 0.5, -2]],
    "M": [[1, 2, 3], [2, -1, 1], [1, 1, -2]],
    "V": [[2, 1, 1], [1, -3, 1], [1, 1, 0.5]],
    "U": [[1], [2], [-3]],
    "b": [0.5, -1, 0.25],
    "C": [[1, 3, -2]],
}
CLONES = {"W": [[1, 2, -1], [0.5, -1, 3], [1, 2, -1]], "U": [[1], [2], [1]], "b": [0.5, -1, 0.5]}
MIRRORS = {"W": [[1, 2, -1], [0.5, -1, 3], [-1, -2, 1]], "U": [[1], [2], [-1]], "b": [0.5, -1, -0.5]}
UNREAD = {"W": [[1, 2, 0], [0.5, -1, 0], [2, 1, 1]], "G": [[1, -1, 0], [3, 1, 0], [1, 1, 1]], "C": [[1, 3, 0]]}
SHARED = {"W": [[1, 2, 1], [0.5, -1, 0.5], [2, 1, 2]], "C": [[1, 3, 1]]}
DEAD = {"W": [[1, 2, -1], [0.5, -1, 3], [-2, -1, -1]], "U": [[1], [2], [0]], "b": [0.5, 1, -1]}
UNFED = {"W": [[1, 2, -1], [0.5, -1, 3], [0, 0, 1]], "G": [[1, -1, 2], [3, 1, 1], [0, 0, 1]], "U": [[1], [2], [0]]}
ONE_ROW = {"W": [[1, 2, -1], [0, 0, 0], [0, 0, 0]]}
ONE_NEURON = {"M": [[1, 2, 3]], "V": [[2], [1], [-1]]}
# From h = 0, a gate multiplies only zeros. Unit 2 is read by a gate alone.
GATE_ONLY = "h(t+1) = sigmoid(G @ h + u)*tanh(W @ h) + U @ u; h(0) = 0; y = C @ h"
FORGOTTEN = {"W": [[1, 2, 0], [0.5, -1, 0], [2, 1, 0]], "C": [[1, 3, 0]]}
SILENT = "h(t+1) = relu(M @ relu(W @ h + U @ u) - 1) + tanh(G @ h); y = C @ h"
INHIBITED = UNREAD | {"W": GENERIC["W"], "M": [[0, -2, -3], [-2, -1, -1], [1, 1, -2]]}
AUTONOMOUS_GATES = GATED.replace("G @ h + u", "G @ h")

# The equation, its weights, the question, its bound, the report's words, and the weight that a nudge makes matter.
CASES = {
    "no path": (GATED, UNREAD, "observability", 2, "No output depends on h[2]", ("G", 0, 2)),
    "shared readers": (TANH, SHARED, "observability", 2, "only through h[0] + h[2]", ("C", 0, 2)),
    "clones": (TANH, CLONES, "accessibility", 2, "h[2] = h[0] at all times", ("W", 2, 1)),
    "mirrors": (TANH, MIRRORS, "minimality", 2, "h[2] = -h[0] at all times", ("U", 2, 0)),
    "dead": (RELU, DEAD, "minimality", 2, "The relu unit 2 never fires", ("U", 2, 0)),
    "dead at x0": (RELU + "(t+1)", DEAD, "observability_at_x0", 2, "The relu unit 2 never fires", ("U", 2, 0)),
    "dead in a field": (DEAD_FIELD, DEAD, "accessibility", 2, "h[2] is 0", ("U", 2, 0)),
    "dead everywhere": (SILENT, INHIBITED, "observability", 2, "No output depends on h[2]", ("M", 0, 0)),
    "first step": (GATE_ONLY, FORGOTTEN, "observability_at_x0", 2, "the first step", ("W", 0, 2)),
    "no input": (AUTONOMOUS_GATES, UNFED, "accessibility", 2, "No input affects h[2]", ("G", 2, 0)),
    "zeroed rows": (TANH, ONE_ROW, "accessibility", 2, "only 2", ("W", 1, 0)),
    "narrow layer": (NARROW, ONE_NEURON, "observability", 2, "only through 2 numbers", None),
    "narrow last layer": (FIELD, ONE_NEURON, "minimality", 1, "A cell of 1 state", None),
}


def cell_of(equation, weights, nudged=None):
    arrays = json.loads(json.dumps(GENERIC | weights))
    if nudged:
        arrays[nudged[0]][nudged[1]][nudged[2]] += TINY
    return model_of_text(equation, {key: as_exact(value) for key, value in arrays.items()})


def bounds(cell, **parts):
    return upper_bounds(cell, WITNESS.read(json.loads(json.dumps(parts)), "it")).most


@pytest.mark.parametrize("name", CASES)
def test_a_deficiency_is_named_and_its_witness_fails_after_a_nudge(name):
    equation, weights, question, bound, words, nudged = CASES[name]
    cell = cell_of(equation, weights)
    report = ratreal.check(cell, only=question, seed=0)
    result, certificate = getattr(report, question), json.loads(json.dumps(report.certificate()))
    assert (result.verdict, result.upper_bound) == ("refuted", bound)
    assert words in result.reason
    assert ratreal.verify(cell, certificate)
    assert not ratreal.verify(cell, certificate | {"bounds": {}})
    if nudged:
        with pytest.raises(Rejected, match=r"said to|avoids|larger rank"):
            bounds(cell_of(equation, weights, nudged), **certificate["bounds"])


PLANE, WHOLE_INPUT = {"pivots": [0, 1], "entries": []}, [[INPUT, [0]]]
FALSE_PARTS = [
    (TANH, {"observed": PLANE}, "said to be hidden"),
    (TANH, {"kept": PLANE}, "said to be hidden"),
    (TANH, {"observed_from_x0": PLANE}, "said to be hidden"),
    (TANH, {"reached": PLANE}, "said to hold it"),
    (FIELD, {"reached": PLANE}, "said to hold it"),
    (TANH, {"steered": PLANE}, "said to hold its effect"),
    (TANH, {"read": PLANE}, "said to ignore"),
    (TANH, {"read_at_x0": PLANE}, "said to ignore"),
    (RELU, {"read_at_x0": PLANE}, "only a smooth cell"),
    (FIELD, {"read_at_x0": PLANE}, "in discrete time"),
    (RELU, {"dead_everywhere": True}, "no relu is shown"),
    (TANH, {"marked": []}, "avoids"),
    (FIELD, {"read": PLANE}, "continuous time"),
    (FIELD, {"update_cut": WHOLE_INPUT}, "continuous time"),
    (FIELD, {"observed_cut": WHOLE_INPUT}, "continuous time"),
    (TANH, {"observed": {"pivots": [0, 0], "entries": []}}, "repeat"),
    (TANH, {"factors": [[STATE, PLANE]]}, "no matrix"),
    (TANH, {"factors": [[2, PLANE]]}, "larger rank"),
    (RELU, {"box": [[0, 0]] * 3}, "may leave"),
    (RELU, {"box": [[1, None]] * 3}, "may leave"),
    (RELU, {"box": [[0, None]]}, "two ends"),
    (DEAD_FIELD, {"box": [[0, 1]] * 3}, "may leave"),
    *((TANH, {part: [[STATE, [0, 1]]]}, "avoids") for part in ("first_layer", "first_layer_at_x0", "sensed")),
    *((TANH, {part: [[STATE, [0, 1]]]}, "avoids") for part in ("observed_cut", "encoded")),
    *((TANH, {part: WHOLE_INPUT}, "avoids") for part in ("update_cut", "latched", "last_layer", "spanned")),
    (TANH, {"observed_cut": WHOLE_INPUT}, "lemma allows"),
    (TANH, {"update_cut": [[STATE, [0, 0, 1]]]}, "entry twice"),
    (TANH, {"update_cut": [[STATE, [0, 1, -1]]]}, "does not exist"),
    (TANH, {"update_cut": [[99, [0]]]}, "does not exist"),
    (TANH, {"encoded": [[STATE, [0, 1, 2]]]}, "no smaller"),
]


@pytest.mark.parametrize(("equation", "parts", "words"), FALSE_PARTS)
def test_a_false_part_is_rejected(equation, parts, words):
    with pytest.raises(Rejected, match=words):
        bounds(cell_of(equation, {}), **parts)


def places(cell, operation):
    return [place for place, step in enumerate(cell.steps) if step.operation == operation]


def test_a_narrow_inner_layer_is_no_first_or_last_layer():
    cell = cell_of(FIELD.replace("V @", "G @ tanh(V @").replace("b));", "b)));"), ONE_NEURON)
    narrow = [[place, [0]] for place in places(cell, "activate") if cell.steps[place].size == 1]
    with pytest.raises(Rejected, match="avoids"):
        bounds(cell, last_layer=narrow)
    with pytest.raises(Rejected, match="lemma allows"):
        bounds(cell, first_layer=[*narrow, [cell.output, [0]]])


def test_a_constant_is_no_part_of_a_last_layer():
    cell = cell_of(FIELD, ONE_NEURON)
    with pytest.raises(Rejected, match="lemma allows"):
        bounds(cell, spanned=[[places(cell, "activate")[-1], [0]], [places(cell, "constant")[0], [0]]])


def test_a_dead_unit_that_touches_its_kink_is_unseen_only_from_inside_the_box():
    cell = cell_of(RELU + "(t+1)", DEAD | {"b": [0.5, 1, 0]})
    report = ratreal.check(cell, only=["observability_at_x0", "accessibility"], seed=0)
    assert (report.observability_at_x0.upper_bound, report.accessibility.upper_bound) == (2, 2)
    parts = report.certificate()["bounds"]
    with pytest.raises(Rejected, match="said to be hidden"):
        bounds(cell, box=parts["open_box"], observed_from_x0=parts["observed_in_box"])


def test_what_the_first_step_forgets_may_be_needed_later():
    report = ratreal.check(cell_of(GATE_ONLY, FORGOTTEN), seed=0)
    assert (report.observability_at_x0.verdict, report.minimality.verdict) == ("refuted", "proved")


@pytest.mark.parametrize(
    ("equation", "part", "rows"),
    [
        ("h(t+1) = h*h*h/(h*h + {}) + u; y = h*h; h(0) = 0", "read_at_x0", []),
        ("inputs: u in {{0, 1}}; h(t+1) = h*h*h/(h*h + u + {}) + 1; y = h*h; h(0) = 0", "read_at_x0", []),
        ("a' = a*a; b' = tanh(b + u[0]); y = a*a*a/(a*a + {}) + b; a(0) = 0; b(0) = 0", "observed_from_x0", [1]),
    ],
)
def test_a_slope_of_zero_counts_only_where_the_cell_is_defined_at_x0(equation, part, rows):
    regular, singular = (model_of_text(equation.format(term).replace("; ", "\n"), {}) for term in (-2, 0))
    certificate = ratreal.check(regular, seed=0, only="observability_at_x0").certificate()
    assert certificate["claims"]["observability_at_x0"]["verdict"] == "refuted"
    assert certificate["bounds"][part]["pivots"] == rows
    with pytest.raises(ratreal.RatrealError, match="defined at x0"):
        upper_bounds(singular, WITNESS.read(certificate["bounds"], "it"))


@pytest.mark.parametrize("command", [ratreal.check, ratreal.reduce])
@pytest.mark.parametrize("left", ["h(t+1)", "h'"])
def test_a_cell_with_a_pole_at_x0_gets_no_verdict(command, left):
    cell = model_of_text(f"{left} = h*h*h/(h*h) + h*u[0]\ny = h*h\nh(0) = [0, 0]", {})
    with pytest.raises(ratreal.RatrealError, match="at x0: a denominator may be zero"):
        command(cell)


def test_mirrors_from_zero_need_an_odd_activation():
    plane = {"pivots": [0, 1], "entries": [[0, 2, "-1"]]}
    assert bounds(cell_of(TANH, MIRRORS), reached=plane)["minimality"] == 2
    for name in ("softplus", "relu", "sigmoid"):
        with pytest.raises(Rejected, match="said to hold it"):
            bounds(cell_of(STEP.format(name), MIRRORS), reached=plane)


def test_a_unit_without_input_is_a_clock_and_refutes_no_minimality():
    result = ratreal.check(cell_of(AUTONOMOUS_GATES, UNFED), seed=0).minimality
    assert (result.verdict, result.lower_bound, result.upper_bound) == ("undecided", 2, 3)
    assert "like a clock" in result.reason


def test_listed_inputs_reach_no_open_set_in_steps_but_may_in_time():
    for equation, verdict in ((TANH, "refuted"), (FIELD, "proved")):
        report = ratreal.check(cell := cell_of(f"inputs: u in {{0, 1}}; {equation}", {}), seed=0)
        assert report.accessibility.verdict == verdict
        assert report.minimality.verdict != "refuted"
        assert ratreal.verify(cell, report.certificate())
