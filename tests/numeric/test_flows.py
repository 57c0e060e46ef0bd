"""The flows, and the schemes that compose them."""

import numpy as np
import pytest
import sympy
from flint import arb, ctx

import ratreal
from ratreal.models.network import replaced
from ratreal.numeric.schemes import SCHEMES, as_scheme
from tests.dynamics import SCHEDULE, TIMES, by_scipy, distance, general_arrays, general_network

ULP = 2.0**-52


def moves(gain, arguments, activation="tanh"):
    """δ' = σ(z + gain δ) from δ = 0 for one unit of time, in one flow. A second state carries z."""
    network = ratreal.Network(A=[[gain, 1.0]], W=[[1], [0]], activation=activation)
    starts = [[0.0, z] for z in arguments]
    return ratreal.simulate(network, times=[1], x0=starts, scheme="lie_trotter", step=1).states[:, 0, 0]


def exact_move(gain, z):
    with ctx.workprec(4000):
        mu, z = arb(gain), arb(z)
        return float(z.tanh() if gain == 0 else ((mu.exp() * z.sinh()).asinh() - z) / mu)


GAINS = [1e-300, 1e-17, 1e-9, 0.003, 0.059, 0.061, 0.2, 0.35, 0.36, 0.7, 2.0, 30.0, 249.0, 251.0, 1e4]
ARGUMENTS = [0.0, 1e-200, -1e-18, 1e-7, -0.01, 0.17, 0.35, -0.9, 2.5, -7.0, 19.0, -40.0, 300.0, -360.0, 800.0, 1e5]


@pytest.mark.parametrize("gain", [0.0, *GAINS, *(-gain for gain in GAINS)])
def test_tanh_flow_is_good_to_a_few_ulps(gain):
    for z, move in zip(ARGUMENTS, moves(gain, ARGUMENTS), strict=True):
        # Past 250 it works in logarithms, and a tiny z grows by e^gain, whose own rounding that is.
        ulps = 4 * gain if gain > 250 and 0 < abs(z) < 1e-100 else 4
        assert move == pytest.approx(exact_move(gain, z), rel=ulps * ULP, abs=1e-305), z


@pytest.mark.parametrize("gain", [0.0, 1e-12, -0.3, 5.0, -40.0])
def test_leaky_relu_flow_is_exact(gain):
    rates = np.array([1.0, 0.2, 1.0])
    expected = [2.0, -3.0, 0.0] * (np.expm1(gain * rates) / gain if gain else rates)
    assert moves(gain, [2.0, -3.0, 0.0], "leaky_relu(0.2)") == pytest.approx(expected, rel=8 * ULP, abs=0)


@pytest.mark.parametrize("gain", [0.0, 1e-10, 0.4, -3.0, 6.0])
def test_scalar_flow_matches_a_closed_form(gain):
    """For σ = sin, tan(z / 2) grows by e^gain."""
    arguments = [0.0, 0.3, -2.0, 3.0]
    with ctx.workprec(200):
        halves = [(arb(z) / 2).tan() for z in arguments]
        expected = [
            float(2 * ((arb(gain).exp() * t).atan() - t.atan()) / gain if gain else 2 * t / (1 + t * t)) for t in halves
        ]
    assert moves(gain, arguments, "sin") == pytest.approx(expected, rel=1e-13, abs=0)


def measured_order(scheme, leak):
    arrays = general_arrays(leak=leak, seed=3)
    network, schedule = ratreal.Network(**arrays), [(2.0, SCHEDULE[0][1])]
    exact = by_scipy(arrays, np.tanh, [2.0], schedule)[0]
    counts, errors = [], []
    for count in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64):
        run = ratreal.simulate(network, times=[2], schedule=schedule, scheme=scheme, step=2 / count)
        if (error := np.abs(run.states - exact).max()) < 3e-12:
            break
        counts, errors = [*counts, count], [*errors, error]
    return np.log(errors[-2] / errors[-1]) / np.log(counts[-1] / counts[-2])


FAMILIES = ["triple_jump_6", "triple_jump_8", "extrapolated_4", "extrapolated_6"]


@pytest.mark.parametrize("leak", ["scalar", "dense"])
@pytest.mark.parametrize("name", [*SCHEMES, *FAMILIES])
def test_each_scheme_has_its_order(name, leak):
    assert measured_order(name, leak) == pytest.approx(as_scheme(name).order, abs=0.6)


def test_users_weights():
    outer = 1 / (2 - 2 ** (1 / 3))
    assert measured_order([outer, 1 - 2 * outer, outer], "scalar") == pytest.approx(4, abs=0.2)
    assert measured_order("adjoint: 0.2, 0.3, 0.3, 0.2", "diagonal") == pytest.approx(2, abs=0.1)
    assert measured_order({"kind": "adjoint", "weights": ["1/3"] * 3}, "none") == pytest.approx(1, abs=0.1)


def test_the_papers_printed_fourth_order_weights_are_refused():
    inner, outer = -(2 ** (1 / 3)) / (2 - 2 ** (1 / 3)), 1 / (2 - 2 ** (1 / 3))
    with pytest.raises(ratreal.RatrealError, match=r"sum to -2\.05"):
        as_scheme([inner, outer, inner])


@pytest.mark.parametrize("leak", ["scalar", "diagonal", "dense"])
@pytest.mark.parametrize("name", [*SCHEMES, "triple_jump_6"])
def test_symmetric_schemes_are_reversible(name, leak):
    network = general_network(leak=leak)
    backwards = replaced(network, **{part: -getattr(network, part) for part in "LWEd"})
    options = {"times": [1], "schedule": [(1, [1, -1])], "scheme": name, "step": 0.5}
    there = ratreal.simulate(network, **options).states[0]
    miss = np.abs(ratreal.simulate(backwards, x0=there, **options).states[0] - network.x0.floats()).max()
    assert miss > 1e-9 if name in ("lie_trotter", "extrapolated") else miss < 1e-13


@pytest.mark.parametrize(("scheme", "power"), [("lie_trotter", 2), ("leapfrog", 3)])
def test_leading_error_is_the_baker_campbell_hausdorff_term(scheme, power):
    A, W, b, x0 = [[1.0, -0.5], [0.75, 1.25]], [[0.5, -1.0], [1.5, 0.25]], [0.25, -0.5], [0.3, -0.7]
    x = sympy.Matrix(sympy.symbols("x1 x2"))
    first, second = (sympy.Matrix(W)[:, j] * sympy.tanh((sympy.Matrix(A) @ x)[j] + b[j]) for j in range(2))

    def bracket(left, right):
        return left.jacobian(x) @ right - right.jacobian(x) @ left

    if scheme == "lie_trotter":  # the first neuron's flow, and then the second's
        term = bracket(second, first) / 2
    else:
        term = bracket(second, bracket(second, first)) / 12 - bracket(first, bracket(first, second)) / 24
    network, step = ratreal.Network(A=A, W=W, b=b, x0=x0), 1e-3
    error = ratreal.simulate(network, times=[step], scheme=scheme, step=step).states[0]
    error = error - ratreal.simulate(network, times=[step], tolerance=1e-14).states[0]
    expected = np.array(term.subs(dict(zip(x, x0, strict=True))), dtype=float).ravel()
    assert error / step**power == pytest.approx(expected, rel=0.02)


def test_decoupled_stiff_neurons_are_exact_in_one_step():
    gains, x0 = [-1e6, -30.0, 2.0], [3.0, -1.0, 0.1]
    run = ratreal.simulate(ratreal.Network(A=np.diag(gains), x0=x0), times=[1], scheme="leapfrog", step=1)
    expected = [x + exact_move(gain, gain * x) for gain, x in zip(gains, x0, strict=True)]
    assert run.states[0] == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("name", [*SCHEMES, "extrapolated_4", "extrapolated_16"])
def test_each_scheme_meets_a_tolerance(name):
    arrays, tolerance = general_arrays(), 1e-3 if name == "lie_trotter" else 1e-7
    run = ratreal.simulate(ratreal.Network(**arrays), times=TIMES, schedule=SCHEDULE, scheme=name, tolerance=tolerance)
    error = distance(run.states, by_scipy(arrays, np.tanh)[0])
    assert error <= 3 * run.error_estimate + 1e-12
    assert run.error_estimate <= tolerance
