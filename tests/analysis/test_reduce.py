import pickle
from fractions import Fraction

import numpy as np
import pytest

import ratreal
from ratreal import Network
from ratreal.exact.conversion import as_exact
from ratreal.models.network import replaced
from ratreal.proofs.network.fingerprint import fingerprint
from ratreal.proofs.network.reduction.recipe import Recipe, apply
from ratreal.proofs.network.subspaces.witnesses import Basis, Ties
from ratreal.proofs.reading import Rejected
from tests.support import DATA, dense_network, known_networks


def reduced(network, **options):
    """The reduction, once compare has proved it and a second pass has changed nothing."""
    result = ratreal.reduce(network, seed=0, measure=False, **options)
    if network.x0 is not None:
        assert ratreal.compare(network, result.network, seed=1).verdict == "proved"
    assert ratreal.reduce(result.network, seed=2, measure=False, **options).network is result.network
    return result


def reasons(result):
    return {removal.reason: (removal.states, removal.neurons) for removal in result.removals}


@pytest.mark.parametrize(("name", "path", "expected"), known_networks(), ids=[name for name, *_ in known_networks()])
def test_known_sizes_are_reached_and_survive_a_file(name, path, expected, tmp_path):
    network = ratreal.load(path)
    result = reduced(network)
    if "minimal_size" in expected and not expected.get("may_be_undecided"):
        assert result.network.states == expected["minimal_size"]
        assert result.network.is_paper_form == network.is_paper_form
    assert not ratreal.save(result.network, tmp_path / "small.json")
    again = ratreal.load(tmp_path / "small.json")
    assert fingerprint(again) == fingerprint(result.network)
    assert ratreal.compare(again, network, seed=0).verdict == "proved"


def test_each_removal_has_its_reason():
    A = [[1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0], [-1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [1, -1, 0, 0, 0, 0], [1] * 6]
    network = Network(A=A, B=[1, 1, -1, 1, 0, 2], C=[1, 2, 1, 1, 1, 0], x0=[1, 1, -1, 1, 0, 3], inputs=[0, 1])
    result = reduced(network)
    assert reasons(result) == {
        "clone": (0, (1,)),
        "sign flip": (0, (2,)),
        "synchronised": (0, (3,)),
        "frozen": (0, (4,)),
        "unreachable": (4, ()),
        "no path": (1, (5,)),
    }
    assert result.network.C.fractions().tolist() == [[3]]
    assert result.to_json()["map"]["x"][2] == {"x[0]": "-1"}
    assert "z[0] = x[0]" in repr(pickle.loads(pickle.dumps(result)))


def test_a_bias_is_announced_and_does_not_refute_minimality():
    network = ratreal.load(DATA / "small" / "duplicate_offset_needs_bias.json")
    result = reduced(network)
    assert (result.needs_bias, result.network.states) == (True, 1)
    assert "needs a bias" in repr(result)
    assert ratreal.check(network, seed=0).minimality.verdict != "refuted"


def test_inputs_that_hold_a_constant_absorb_a_bias():
    network = replaced(ratreal.load(DATA / "small" / "duplicate_offset_needs_bias.json"), inputs=[2])
    assert reduced(network).network.is_paper_form


def test_one_resting_neuron_carries_the_biases_of_many_clones():
    network = Network(A=[[1, 0, 0]] * 3, B=[1, 1, 1], C=[0, 1, 1], x0=[1, 2, 4], inputs=[0, 1])
    report = ratreal.check(network, seed=0)
    witness = report.minimality.witness
    assert (report.minimality.verdict, witness.states, witness.is_paper_form) == ("refuted", 2, True)
    assert ratreal.compare(network, witness).verdict == "proved"
    assert ratreal.verify(network, report.certificate())


def test_the_form_can_be_given_up():
    network = ratreal.load(DATA / "small" / "lie_rank_1_yet_sigma_minimal.json")
    assert [reduced(network, keep_form=keep).network.states for keep in (True, False)] == [2, 1]


def test_opposite_sigmoids_merge_only_in_the_general_form():
    result = reduced(Network(A=[[1], [-1]], B=[1, -1], W=[[2, 3]], L=[[-1]], H=[1, 5], x0=[1], activation="sigmoid"))
    smaller = result.network
    assert [array.fractions().item() for array in (smaller.W, smaller.d, smaller.H, smaller.e)] == [-1, 3, -4, 5]


def test_relu_merges_equal_neurons_but_not_opposite_ones():
    network = Network(A=[[1], [1], [-1]], W=[[1, 2, 3]], E=[1], C=[1], x0=[0], activation="relu")
    assert reduced(network).network.neurons == 2


@pytest.mark.parametrize("suffix", [".json", ".npz", ".mat"])
@pytest.mark.parametrize("weights", [{"B": [1, 2], "D": [3]}, {"e": [2]}, {"inputs": [0, 1], "H": [1, 1], "A": None}])
def test_a_constant_output_needs_no_states_and_that_is_a_valid_model(weights, suffix, tmp_path):
    network = Network(**{"A": np.eye(2), "C": [0, 0], "x0": [1, 2], **weights})
    ratreal.save(reduced(network).network, tmp_path / f"none{suffix}")
    empty = ratreal.load(tmp_path / f"none{suffix}")
    assert (empty.states, empty.input_count, empty.output_count) == (0, network.input_count, 1)
    report = ratreal.check(empty, seed=0)
    assert report.minimality.verdict == report.observability.verdict == "proved"
    assert ratreal.verify(empty, report.certificate())
    assert ratreal.compare(network, empty).verdict == "proved"


def test_without_x0_only_the_unseen_goes():
    result = reduced(replaced(ratreal.load("duffing_pruned"), x0=None))
    assert (result.network.states, result.network.x0) == (19, None)


def test_dense_subspaces_get_short_coordinates():
    rng = np.random.default_rng(0)
    W, A = rng.standard_normal((30, 20)), rng.standard_normal((20, 30))[:12].repeat([2] * 8 + [1] * 4, axis=0)
    network = Network(W=W, A=A, B=rng.standard_normal(20), C=np.ones(30), x0=np.ones(30), inputs=[0, 1, 3])
    smaller = reduced(network).network
    assert smaller.states == 13
    assert max(value.denominator.bit_length() for value in smaller.W.fractions().flat) < 200


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(ties=Ties(((1, 0, 1),))),
        Recipe(reached=Basis((0, 1), ())),
        Recipe(observed=Basis((0, 1), ())),
        Recipe(shift=(Fraction(1),) * 3, unit_gain=(Fraction(1),)),
    ],
)
def test_a_false_recipe_is_rejected(recipe):
    with pytest.raises(Rejected):
        apply(dense_network(3), recipe)


def test_a_monomial_count_proves_nothing_for_a_network_that_is_not_minimal():
    minimal = replaced(ratreal.load(DATA / "small" / "k1_minimal_n3.json"), activation="sigmoid")
    twins = replaced(ratreal.load("twins"), inputs=[1], activation="sigmoid")
    certificate = ratreal.check(minimal, seed=0).certificate()
    assert (certificate["count"]["neurons"], certificate["count"]["weight"]) == (2, 15)
    forged = ratreal.check(twins, seed=0).certificate() | {"count": certificate["count"]}
    assert "which 2 neurons allow" in ratreal.verify(twins, forged).reason
    leaky = replaced(minimal, L=-np.eye(3))
    forged = ratreal.check(leaky, seed=0).certificate() | {"count": certificate["count"]}
    assert "paper form" in ratreal.verify(leaky, forged).reason


def test_decimals_in_json_count_as_rounded(tmp_path):
    assert ratreal.save(dense_network(3), tmp_path / "m.json", floats=True)
    assert not ratreal.save(dense_network(3), tmp_path / "m.npz", floats=True)
    assert not ratreal.save(Network(A=[[0.5]]), tmp_path / "m.json", floats=True)


def test_a_time_constant_for_each_neuron_is_saved_exactly(tmp_path):
    network = dense_network(80)
    rates = as_exact(1 / as_exact(np.random.default_rng(0).uniform(1, 2, (80, 1))).fractions())
    network = replaced(network, A=network.A * rates)
    ratreal.save(network, tmp_path / "m.json")
    assert (ratreal.load(tmp_path / "m.json").A.fractions() == network.A.fractions()).all()


def test_the_command_writes_exactly_or_says_that_it_rounds(run, tmp_path):
    outcome = run("reduce", "lowrank", "-o", tmp_path / "small.json")
    assert "States 128 -> 4" in outcome.out
    assert "nothing rounded" in outcome.out
    assert run("compare", "lowrank", tmp_path / "small.json", "--json").json["verdict"] == "proved"
    assert run("reduce", "lowrank", "-o", tmp_path / "small.npz").status == 2
    assert not (tmp_path / "small.npz").exists()
    report = run("reduce", "lowrank", "-o", tmp_path / "small.npz", "--floats", "--json").json
    assert report["rounded"]
    assert report["output_difference"] < 1e-7
    assert run("compare", "lowrank", tmp_path / "small.npz", "--json").json["verdict"] == "refuted"
    assert run("reduce", tmp_path / "small.json", "-o", tmp_path / "small.json").status == 2
