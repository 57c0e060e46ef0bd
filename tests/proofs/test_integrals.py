"""The bound on the size of a leaky network that follows one curve."""

from itertools import combinations

import numpy as np
import pytest
import sympy

import ratreal
from ratreal import Network
from ratreal.proofs.network.fingerprint import fingerprint
from ratreal.proofs.network.sizes import integrals
from ratreal.proofs.network.sizes.rigidity import Rigidity
from tests.proofs.test_rivals import POINT, disagreements, minimality_of

A = [[1, 2, -1], [-3, 1, 2], [2, 2, 3]]
LEAKY = {"A": A, "L": -np.eye(3), "B": [1, 0, 1], "C": [1, 2, -1], "x0": [2, 5, 3], "inputs": [1]}
ONE_NEURON = {
    "A": A[:1],
    "W": [[1], [0], [2]],
    "L": [[-1, 2, 0], [0, -2, 1], [1, 0, -3]],
    "C": [1, 1, 0],
    "x0": [1, 2, 3],
}


def bound(network):
    return integrals.size_from_integrals(network, Rigidity(POINT, "key", ((),)))


def assert_same_output(network, rival):
    np.testing.assert_allclose(
        *(ratreal.simulate(each, times=[0.5, 1, 2]).outputs for each in (network, rival)), atol=1e-6
    )


@pytest.mark.parametrize(
    "arguments",
    [
        LEAKY,
        LEAKY | {"activation": "sigmoid"},
        LEAKY | {"x0": None},
        LEAKY | {"L": np.diag([-1, -2, -2])},
        LEAKY | {"B": [0, 0, 0], "inputs": None},
        pytest.param(LEAKY | {"x0": [1, 2, 3]}, id="a pace is 0 on one side"),
        ONE_NEURON,
    ],
)
def test_a_leaky_network_on_one_curve_is_minimal(arguments):
    result, certificate = minimality_of(arguments)
    assert (result.verdict, result.lie_rank, result.lower_bound) == ("proved", 1, 3)
    assert not disagreements(arguments)
    del certificate["integrals"]
    assert not ratreal.verify(Network(**arguments), certificate)


def test_a_trained_network_without_inputs_is_minimal():
    W, C, x0 = np.split(np.random.default_rng(0).normal(size=(42, 40)).astype(np.float32), [40, 41])
    arguments = {"A": np.eye(40), "L": -np.eye(40), "W": W, "C": C, "x0": x0[0]}
    assert minimality_of(arguments)[0].verdict == "proved"


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_the_bound_meets_and_never_passes_the_size_of_a_hidden_smaller_network(activation):
    # Beside the span of W the state only decays, along one line. So that span and one more state suffice.
    rng, gaps = np.random.default_rng(0), []
    for rank in (1, 2, 3) * 30:
        W = rng.integers(-2, 3, (5, rank)) @ rng.integers(-2, 3, (rank, 4))
        arrays = {"A": rng.integers(-1, 2, (4, 5)), "b": rng.integers(-2, 3, 4), "x0": rng.integers(-2, 3, 5)}
        network = Network(**arrays, W=W, L=-np.eye(5), C=np.eye(5), activation=activation)
        gaps.append(np.linalg.matrix_rank(np.column_stack([W, arrays["x0"]])) - bound(network))
    assert min(gaps) == 0 < gaps.count(0) - 10


def test_an_elementary_integral_can_save_a_state():
    # The output s obeys s' = 1 + σ(s + b), although no subspace is invariant.
    network = Network(A=[[1, 0]], W=[[4], [0]], d=[-2, 1], C=["1/2", 1], x0=[1, "-1/2"], activation="sigmoid")
    rival = Network(A=[[1]], b=[np.log((np.e - 1) / 2)], d=[1], C=[1], x0=[0], activation="sigmoid")
    assert_same_output(network, rival)
    assert bound(network) <= 1
    assert ratreal.check(network, seed=0).minimality.verdict != "proved"


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"A": [[0, 1], [0, 1]], "b": [1, 1], "W": [[1, -1], [0, 0]]}, id="one pace twice"),
        pytest.param({"A": [[0, 1], [0, -1]], "b": [1, -1], "W": [[1, 1], [0, 0]]}, id="opposite neurons"),
        pytest.param({"A": [[1, -1], [0, 0]], "W": [[1, 0], [0, 0]]}, id="an argument of 0"),
    ],
)
def test_a_neuron_that_adds_nothing_is_not_counted(changes):
    network = Network(L=-np.eye(2), C=np.eye(2), x0=[1, 1], **changes)
    assert_same_output(network, Network(A=[[0]], L=[[-1]], C=[[1], [1]], x0=[1]))
    assert bound(network) <= 1


def test_a_neuron_without_a_pace_is_not_counted():
    # x[0] rests, and with it the neuron. The other two states tend to their limits along one line.
    arrays = {"A": [[1, 0, 0]], "W": [[0], [1], [0]], "d": [1, 0, 0], "x0": [1, 3, 1]}
    network, rate = Network(**arrays, L=-np.eye(3), C=np.eye(3)), np.tanh(1)
    assert_same_output(network, Network(A=[[0]], L=[[-1]], C=[[0], [3 - rate], [1]], e=[1, rate, 0], x0=[1]))
    assert bound(network) <= 1


def test_a_state_that_no_output_sees_is_not_counted():
    arrays = {"A": [[1, 2, 0], [-3, 1, 0], [2, 2, 3]], "L": -np.eye(3), "x0": [1, 2, 3]}
    assert [bound(Network(**arrays, C=C)) for C in ([1, 2, 0], [1, 2, 1])] == [2, 3]


def test_a_neuron_that_never_saturates_gives_no_bound():
    arrays = {"A": [[0, 1]], "W": [[1], [0]], "L": -np.eye(2), "C": np.eye(2), "x0": [1, 1]}
    assert [bound(Network(**arrays, b=[bias])) for bias in (-1, 1)] == [0, 2]


def test_only_neurons_that_saturate_no_faster_than_one_without_a_pace_are_counted():
    arrays = {"A": [[1, 0, 0], [0, 1, 0]], "W": [[0, 0], [0, 0], [1, 1]], "L": -np.eye(3), "x0": [0, 2, 1]}
    assert [bound(Network(**arrays, C=np.eye(3), b=[bias, 0])) for bias in (1, 3)] == [0, 2]


def has_elementary_integral(eigenvalues, pace):
    """Whether f' + φ' f is a combination of the e^(-λt) for some f, by linear algebra on sums of e^(kt)."""
    powers, others = range(-8, 9), [k for k in range(-12, 13) if -k not in eigenvalues]
    terms = dict(zip(eigenvalues, pace, strict=True))
    matrix = sympy.Matrix([[k * (k == row) + terms.get(row - k, 0) for k in powers] for row in others])
    return matrix.to_DM().rank() < len(powers)


def test_no_neuron_is_counted_whose_integral_is_elementary():
    outcomes = set()
    for eigenvalues in combinations(range(-3, 4), 2):
        for reads in ([1, 2], [1, 0], [0, 1]):
            # W and d cancel once the neuron saturates upwards.
            arrays = {"A": [reads], "W": [[1], [1]], "d": [-1, -1], "C": np.eye(2), "x0": [2, 3]}
            network = Network(**arrays, L=np.diag(eigenvalues))
            pace = (-2 * np.array(reads) * eigenvalues * arrays["x0"]).tolist()
            is_counted = integrals._moved_directions(network, Rigidity(POINT, "key", ((),)), 1) > 0
            outcomes.add((is_counted, has_elementary_integral(eigenvalues, pace)))
    assert outcomes == {(True, False), (False, True), (False, False)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"activation": "softplus"}, "holds only for"),
        ({"L": None}, "holds only for"),
        ({"inputs": [2]}, "does not allow"),
        ({"W": np.outer([1, 2, 3], [1, 1, 2])}, "not what it claims"),
    ],
)
def test_the_evidence_is_rejected_for_another_network(changes, cause):
    other, certificate = Network(**LEAKY | changes), minimality_of(LEAKY)[1]
    own = minimality_of(LEAKY | changes)[1] | {"reduction": None, "model": fingerprint(other)}
    assert cause in ratreal.verify(other, own | {name: certificate[name] for name in ("claims", "integrals")}).reason


def test_the_jet_must_start_at_x0_under_one_value():
    network, certificate = Network(**LEAKY | {"inputs": [1, 2]}), minimality_of(LEAKY | {"inputs": [1, 2]})[1]
    proof = minimality_of(LEAKY)[1]["integrals"]
    assert ratreal.verify(network, certificate | {"integrals": proof})
    assert not ratreal.verify(network, certificate | {"integrals": proof | {"values": [["1"], ["2"]]}})
    moved = proof | {"point": proof["point"] | {"state": [1, 5, 2]}}
    assert "does not start at x0" in ratreal.verify(network, certificate | {"integrals": moved}).reason


@pytest.mark.parametrize("modulus", [-7, 0, 2, 4, 9, 2**61 - 1])
def test_a_modulus_that_is_no_safe_prime_is_rejected_before_it_is_used(modulus):
    certificate = minimality_of(LEAKY)[1]
    certificate["integrals"]["point"]["prime"] = modulus
    assert "not a safe prime" in ratreal.verify(Network(**LEAKY), certificate).reason


RING = {"A": np.eye(3), "W": A, "L": -np.eye(3), "C": [1, 0, 0], "x0": [2, 5, 3]}


@pytest.mark.parametrize(
    ("changes", "obstacle"),
    [
        ({"x0": [1, 0, 2]}, "argument is 0 at x0"),
        ({"B": [-1, 0, 0], "inputs": [2]}, "argument is 0 at x0"),
        ({"L": np.diag([-1, -2, -3])}, "every time constant, and none does"),
        ({"L": np.diag([-1, -2, -3]), "x0": None}, "every time constant, and none does"),
        ({"L": np.diag([-1, 0, -1])}, "sum to 0"),
        ({"L": [[0, 1, 0], [-1, 0, 0], [0, 0, -1]]}, "sum to 0"),
    ],
)
def test_the_reason_names_what_stops_the_bound(changes, obstacle):
    assert minimality_of(RING)[0].verdict == "proved"
    result = minimality_of(RING | changes)[0]
    assert result.verdict == "undecided"
    assert obstacle in result.reason
