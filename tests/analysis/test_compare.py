from fractions import Fraction

import numpy as np
import pytest

import ratreal
from ratreal import Network
from ratreal.exact.primes import safe_primes
from ratreal.models.network import replaced
from tests.support import dense_network


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "identity", "gelu", "leaky_relu"])
@pytest.mark.parametrize("name", ["A", "B", "C", "x0"])
def test_one_ulp_in_one_weight_is_found(activation, name):
    network = dense_network(6, activation=activation)
    changed = getattr(network, name).floats().copy()
    changed.flat[-1] = np.nextafter(changed.flat[-1], 9)
    result = ratreal.compare(network, replaced(network, **{name: changed}), seed=0)
    assert result.verdict == "refuted"
    assert (result.order, len(result.word)) == ({"A": 1, "B": 1}.get(name, 0), 1)


def test_a_difference_at_the_far_end_of_a_chain():
    chain = Network(A=np.eye(12, k=-1), B=np.eye(12)[0], C=np.eye(12)[-1], x0=np.zeros(12))
    result = ratreal.compare(chain, replaced(chain, B=2 * np.eye(12)[0]), seed=0)
    assert (result.verdict, result.order) == ("refuted", 12)


def test_a_difference_that_only_switching_shows():
    # x0' = u and x1' = g(x0, u) - g(0, u), where g(x, u) = tanh(x + u) - tanh(x + 1) vanishes for u = 1.
    network = Network(
        A=[[1, 0], [1, 0], [0, 0], [0, 0]],
        B=[1, 0, 1, 0],
        b=[0, 1, 0, 1],
        W=[[0, 0, 0, 0], [1, -1, -1, 1]],
        E=[1, 0],
        C=[0, 1],
        x0=[0, 0],
        inputs=[0, 1],
    )
    result = ratreal.compare(network, replaced(network, C=[0, 0]), seed=0)
    assert (result.verdict, result.order, result.word) == ("refuted", 2, ((1,), (0,)))
    schedule = [(duration / 1000, u) for duration, u in zip(result.durations, result.word, strict=True)]
    output = ratreal.simulate(network, times=[0, 0.002], schedule=schedule, tolerance=1e-12).outputs[-1, 0]
    assert output == pytest.approx(np.tanh(1) ** 2 * 1e-6, rel=0.01)


def test_equal_maps_across_forms_and_activations():
    rng = np.random.default_rng(0)
    W, B, C, r0 = (rng.integers(-4, 5, shape) for shape in ((3, 3), (3, 1), (1, 3), 3))
    rates = Network(L=-np.eye(3), A=W, C=C @ W, D=B[:1], x0=r0)
    voltages = Network(L=-np.eye(3), A=np.eye(3), W=W, C=C, D=B[:1], x0=W @ r0)
    sigmoids = replaced(voltages, A=2 * np.eye(3), W=2 * W, d=-W.sum(axis=1), activation="sigmoid")
    assert ratreal.compare(rates, sigmoids).verdict == "proved"
    mapping = ratreal.compare(rates, voltages).to_json()["correspondence"]
    assert mapping["z"][0] == {f"x[{j}]": str(weight) for j, weight in enumerate(W[0]) if weight}
    assert ratreal.compare(rates, replaced(rates, activation="arctan")).verdict == "refuted"


def test_relu_networks_that_agree_near_x0_are_undecided():
    ramp = Network(A=[[0, 1]], W=[[1], [0]], d=[0, 1], C=[1, 0], x0=[0, -1], activation="relu")
    assert ratreal.compare(ramp, replaced(ramp, W=[[2], [0]])).verdict == "undecided"


def test_a_network_without_states_equals_itself():
    static = ratreal.reduce(Network(A=[[0]], B=[1], H=[1], x0=[0]), measure=False).network
    assert (static.states, ratreal.compare(static, static).verdict) == (0, "proved")


def test_a_prime_that_divides_an_output_bias_is_replaced(monkeypatch):
    monkeypatch.setattr("ratreal.jets.network.points.safe_primes", lambda: safe_primes()[:2])
    for seed in range(4):
        biased = dense_network(2, e=[Fraction(1, safe_primes()[0])])
        assert ratreal.compare(dense_network(2), biased, seed=seed).order == 0


def test_the_order_of_input_values_does_not_matter():
    assert ratreal.compare(dense_network(3), dense_network(3, inputs=[1, 0])).verdict == "proved"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"C": np.eye(3)}, "has 1 output, and the second 3 outputs"),
        ({"B": np.eye(3), "inputs": None}, "has 1 input, and the second 3 inputs"),
        ({"inputs": None}, "second free inputs"),
        ({"inputs": [0, Fraction(1, 2)]}, "Only one has 1/2"),
        ({"x0": None}, "second network has no x0"),
    ],
)
def test_a_mismatch_is_named(changes, message):
    with pytest.raises(ratreal.RatrealError, match=message):
        ratreal.compare(dense_network(3), dense_network(3, **changes))


ON_A_KINK = Network(A=[[1]], B=[1], C=[1], x0=[0], inputs=[0], d=[1], activation="relu")


@pytest.mark.parametrize(
    ("changes", "order"),
    [
        ({"e": [1]}, 0),
        ({"e": ["1e-300"], "activation": "gelu"}, 0),
        ({"activation": "softplus"}, 1),
        ({"activation": "gelu"}, 2),
        ({"A": [[2]]}, 2),
        ({"A": [[-1]]}, 2),
        ({"activation": "tanh"}, 4),
    ],
)
def test_a_difference_shows_from_a_kink(changes, order):
    result = ratreal.compare(ON_A_KINK, replaced(ON_A_KINK, **changes), seed=0)
    assert (result.verdict, result.order) == ("refuted", order)


@pytest.mark.parametrize("changes", [{"activation": "identity"}, {"activation": "leaky_relu"}])
def test_a_side_of_the_kink_that_is_never_entered_shows_no_difference(changes):
    assert ratreal.compare(ON_A_KINK, replaced(ON_A_KINK, **changes), seed=0).verdict == "undecided"


@pytest.mark.parametrize(
    "changes",
    [{"C": np.zeros(3), "D": [[2]]}, {"B": np.zeros(3), "x0": np.zeros(3)}, {"W": np.diag([0, 1, 1]), "C": [1, 0, 0]}],
    ids=["no state is read", "at rest", "no neuron is seen"],
)
def test_neurons_that_do_not_matter_may_have_any_activation(changes):
    first, second = (dense_network(3, activation=name, **changes) for name in ("gelu", "arctan"))
    result = ratreal.compare(first, second, seed=0)
    assert (result.verdict, len(result.correspondence.parameters)) == ("proved", 6)
    assert ratreal.compare(first, replaced(second, e=[1]), seed=0).verdict == "refuted"
