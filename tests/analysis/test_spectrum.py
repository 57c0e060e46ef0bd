import pickle

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.linalg import block_diag, expm, solve_continuous_lyapunov

import ratreal
from ratreal.numeric.schedules import random_schedule
from tests.dynamics import CHAOTIC, SIGMAS, general_arrays, general_network
from tests.support import DATA


def lyapunov_values(A, B, C):
    seen, reached = solve_continuous_lyapunov(A.T, -C.T @ C), solve_continuous_lyapunov(A, -B @ B.T)
    return [np.sqrt(np.sort(np.linalg.eigvals(matrix).real)[::-1]) for matrix in (seen, reached, seen @ reached)]


@pytest.mark.parametrize("inputs", [None, [[0, 0], [1, 0], [3, -2]]])
@pytest.mark.parametrize(
    "leak", [-3 * np.eye(3), np.diag([-2.0, -40, -900]), np.array([[-2.0, 30, 0], [-30, -2, 0], [0, 0, -3]])]
)
def test_the_identity_activation_gives_the_lyapunov_gramians(leak, inputs):
    arrays = general_arrays() | {"L": leak}
    A, W, B, E, C, H = (arrays[name] for name in "AWBECH")
    result = ratreal.spectrum(ratreal.Network(**arrays, inputs=inputs, activation="identity"), seed=0)
    expected = lyapunov_values(leak + W @ A, E + W @ B, C + H @ A)
    for found, values in zip((result.observability, result.reachability, result.hankel), expected, strict=True):
        assert found == pytest.approx(values, rel=1e-9)


def test_a_tanh_network_at_rest_has_its_linearisations_observability():
    A, C = np.array([[-1.0, 2], [0, -3]]), np.array([[1.0, 0]])
    result = ratreal.spectrum(ratreal.Network(A=A, C=C, x0=[0, 0]), horizon=20, seed=0)
    assert result.observability == pytest.approx(lyapunov_values(A, C.T, C)[0], rel=1e-4)
    assert not result.reachability.any()


def test_flipflop_is_exactly_minimal_and_effectively_much_smaller():
    network = ratreal.load("flipflop")
    result = ratreal.spectrum(network, seed=1)
    assert result.exact_ranks["observability"] == (64, 64)
    assert 12 <= result.effective_dimension <= 28
    assert ratreal.spectrum(network, seed=1, schedules=2).effective_dimension > result.effective_dimension


def test_pruned_neurons_are_the_least_visible():
    network = ratreal.load(DATA / "trained" / "duffing_pruned.mat")
    result, report = ratreal.spectrum(network, seed=1, noise=1e-8), ratreal.check(network, seed=1)
    assert {name for name, _ in result.least_visible} <= set(report.observability.unobservable)
    assert result.effective_dimension <= report.observability.rank
    assert "x[11] (0), and 8 more at 0" in repr(result)


def linear(A, B, C):
    return ratreal.Network(A=A, B=B, C=C, x0=np.zeros(len(A)), activation="identity")


def spectra(result):
    return [result.observability, result.reachability, result.hankel]


@pytest.mark.parametrize("damping", [2**-10, 2**-30])
def test_lightly_damped_oscillations_are_resolved(damping):
    A = block_diag(*([[-damping, w], [-w, -damping]] for w in range(1, 9)))
    B, C = np.ones((16, 1)), np.ones((1, 16))
    result = ratreal.spectrum(linear(A, B, C), seed=0)
    assert np.array(spectra(result)) == pytest.approx(np.array(lyapunov_values(A, B, C)), rel=1e-5)
    assert not result.notes


@pytest.mark.parametrize("seed", range(5))
def test_random_linear_networks_in_any_units_and_over_any_horizon(seed):
    rng = np.random.default_rng(seed)
    A, B, C = rng.standard_normal((3, 4, 4))
    A -= (np.linalg.eigvals(A).real.max() + 10.0**-seed) * np.eye(4)
    units = 10 ** rng.uniform(-8, 8, 4)
    rescaled = linear(units[:, None] * A / units, units[:, None] * B, C / units)
    assert ratreal.spectrum(rescaled, seed=0).hankel == pytest.approx(lyapunov_values(A, B, C)[2], rel=1e-5)
    whole, flow = solve_continuous_lyapunov(A.T, -C.T @ C), expm(3 * A)
    expected = np.linalg.svdvals(whole - flow.T @ whole @ flow) ** 0.5
    assert ratreal.spectrum(linear(A, B, C), horizon=3, seed=0).observability == pytest.approx(expected, rel=1e-7)


def test_a_slow_mode_beside_a_stiff_one():
    result = ratreal.spectrum(linear(np.diag([-1e12, -1e-6]), np.diag([1e12, 1e-6]), np.diag([4, 2])), seed=0)
    assert result.hankel == pytest.approx([2, 1], rel=1e-10)


def test_a_long_chain_is_watched_until_its_end_responds():
    A, B, C = np.eye(48, k=-1) - np.eye(48), np.eye(48)[:, :1], np.eye(48)[-1:]
    expected = np.linalg.svdvals(solve_continuous_lyapunov(A, -B @ B.T)) ** 0.5
    assert ratreal.spectrum(linear(A, B, C), seed=0).reachability[:8] == pytest.approx(expected[:8], rel=1e-8)


def test_an_undamped_oscillation_has_a_stated_horizon():
    network = linear([[0, 1], [-1, 0]], [[1], [0]], [[1, 0]])
    assert "not Lyapunov's" in ratreal.spectrum(network, seed=0).notes[0]
    assert ratreal.spectrum(network, horizon=2e6 * np.pi).observability == pytest.approx([(1e6 * np.pi) ** 0.5] * 2)


def test_hankel_values_that_cancel_are_not_rounding_errors():
    turn = np.array([[1, 3], [-3, 1]])
    result = ratreal.spectrum(linear(turn @ np.diag([-1, -2]) @ turn.T, turn[:, :1], turn.T[1:]), seed=0)
    assert (result.hankel.tolist(), result.effective_dimensions["hankel"]) == ([0, 0], 0)
    assert 0 < result.resolutions["hankel"] < 1e-12


def by_differences(arrays, sigma, horizon, seed, steps=400):
    """Classical Runge-Kutta on nudged copies, and the midpoint rule."""
    A, W, B, E, C, H, L, b, d, x0 = (arrays[name] for name in [*"AWBECHLbd", "x0"])
    schedule = random_schedule(np.random.default_rng(seed), None, 2, horizon, 8)

    def field(x, u):
        return x @ L.T + sigma(x @ A.T + B @ u + b) @ W.T + E @ u + d

    x, first, seen, reached = x0 + 1e-6 * np.vstack([np.eye(3), -np.eye(3)]), schedule.values[0], 0, 0
    G = np.array([field(x0, first + nudge) - field(x0, first - nudge) for nudge in 1e-6 * np.eye(2)]) / 2e-6
    for length, u in zip(np.diff([0, *schedule.switches[:-1], horizon]), schedule.values, strict=True):
        h = length / steps
        for step in range(steps):
            k1 = field(x, u)
            k2 = field(x + h / 2 * k1, u)
            k3 = field(x + h / 2 * k2, u)
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + field(x + h * k3, u))
            if step % 2 == 0:
                y = x @ C.T + sigma(x @ A.T + B @ u + b) @ H.T
                S, moved = (y[:3] - y[3:]) / 2e-6, G @ (x[:3] - x[3:]) / 2e-6
                seen, reached = seen + 2 * h * S @ S.T, reached + 2 * h * moved.T @ moved
    return np.sqrt([np.sort(np.linalg.eigvals(matrix).real)[::-1] for matrix in (seen, reached, seen @ reached)])


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "sin", "gelu", "relu", "leaky_relu(0.2)"])
def test_nonlinear_networks_agree_with_differences_of_trajectories(activation):
    arrays = general_arrays(leak="dense", seed=3)
    result = ratreal.spectrum(ratreal.Network(**arrays, activation=activation), horizon=3, seed=1)
    expected = by_differences(arrays, SIGMAS[activation], 3, seed=1)
    assert np.array(spectra(result)) == pytest.approx(expected, rel=2e-3 if "relu" in activation else 1e-4)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_units_change_neither_the_horizon_nor_the_hankel_values(activation):
    arrays, units = general_arrays(), np.array([1e-9, 1, 1e7])
    rescaled = {name: arrays[name] / units for name in "AC"} | {name: (arrays[name].T * units).T for name in "WEd"}
    first, second = (
        ratreal.spectrum(ratreal.Network(**weights, activation=activation), seed=0)
        for weights in (arrays, arrays | rescaled | {"x0": arrays["x0"] * units})
    )
    assert second.horizon == first.horizon
    assert second.hankel == pytest.approx(first.hankel, rel=1e-7)


def test_an_unstable_equilibrium_has_its_true_derivative():
    """It is exp(4t), though a nudge can grow only to 1."""
    result = ratreal.spectrum(ratreal.Network(A=[[5]], L=[[-1]], C=[1], x0=[0]), seed=0)
    assert result.observability == pytest.approx([(np.expm1(80) / 8) ** 0.5], rel=1e-7)


def test_an_overflow_shortens_the_default_horizon_and_refuses_a_given_one():
    network = ratreal.Network(A=[[51]], L=[[-1]], C=[1], x0=[0])
    result = ratreal.spectrum(network, seed=0)
    assert "shortened from 10" in result.notes[-1]
    assert result.observability == pytest.approx([np.exp(50 * result.horizon) / 10], rel=1e-6)
    with pytest.raises(ratreal.RatrealError, match=r"overflow.* Shorten the horizon"):
        ratreal.spectrum(network, horizon=10)


def test_chaos_gives_values_only_where_they_converge():
    with pytest.raises(ratreal.RatrealError, match=r"no values to give.* chaos"):
        ratreal.spectrum(CHAOTIC, horizon=250, seed=0)
    A, L, x0 = np.roll(np.eye(3), 1, axis=1), -0.05 * np.eye(3), np.array([1.0, 0, 2])

    def field(_, state):
        x, flow = state[:3], state[3:12].reshape(3, 3)
        return [*(L @ x + np.sin(A @ x)), *((L + np.cos(A @ x)[:, None] * A) @ flow).flat, flow[0] @ flow[0]]

    energy = solve_ivp(field, (0, 100), [*x0, *np.eye(3).flat, 0], "DOP853", rtol=1e-12, atol=1e-12).y[-1, -1]
    assert sum(ratreal.spectrum(CHAOTIC, horizon=100, seed=0).observability ** 2) == pytest.approx(energy, rel=1e-4)


def test_a_stiff_nonlinear_network_shows_its_slow_mode():
    A, C = np.array([[0, 5e5], [0.5, 0]]), np.array([[1.0, 0]])
    L = np.diag([-1e6, -1])
    result = ratreal.spectrum(ratreal.Network(W=A, A=np.eye(2), L=L, C=C, x0=[0, 0]), seed=0)
    assert result.horizon == 10
    assert result.observability == pytest.approx(lyapunov_values(L + A, C.T, C)[0], rel=1e-5)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_implicit_solver_agrees_with_the_explicit_one(activation, monkeypatch):
    network = general_network(activation, leak="dense")
    expected = np.array(spectra(ratreal.spectrum(network, horizon=3, seed=0)))
    monkeypatch.setattr("ratreal.numeric.tangents._STIFF", 0)
    assert np.array(spectra(ratreal.spectrum(network, horizon=3, seed=0))) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("gain", [1, 1e4])
def test_no_step_passes_over_a_steep_readout(gain):
    network = ratreal.Network(A=[[gain]], W=[[0]], d=[1], H=[[1]], x0=[-3])
    energy = gain * quad(lambda z: np.cosh(z) ** -4, max(-3 * gain, -30), 30)[0]
    assert ratreal.spectrum(network, horizon=40, seed=0).observability == pytest.approx([energy**0.5], rel=1e-7)


def test_a_relu_switches_exactly_at_its_kink():
    """x' = 1 - relu(x) from -1: Φ is 1 until t = 1, and then decays."""
    network = ratreal.Network(A=[[1]], W=[[-1]], d=[1], C=[1], x0=[-1], activation="relu")
    expected = (1 - np.expm1(-4) / 2) ** 0.5
    assert ratreal.spectrum(network, horizon=3, seed=0).observability == pytest.approx([expected], rel=1e-9)


def test_at_rest_on_a_kink_the_values_are_those_of_one_side():
    network = ratreal.Network(A=[[1]], W=[[-3]], L=[[-1]], C=[1], x0=[0], activation="relu")
    results = [ratreal.spectrum(network, seed=seed) for seed in range(8)]
    assert {round(result.observability[0] ** 2, 6) for result in results} == {1 / 2, 1 / 8}
    assert all("rests on its kink" in result.notes[-1] for result in results)


@pytest.mark.parametrize(("states", "neurons"), [(0, 0), (0, 2), (2, 0), (2, 5)])
def test_every_shape_prints_plots_and_pickles(states, neurons):
    result = ratreal.spectrum(general_network(states=states, neurons=neurons), seed=0)
    assert len(result.hankel) == states
    assert len(result.names) == (neurons or states)
    assert max(map(len, repr(result).splitlines())) <= 80
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()
    assert len(result.plot().axes) == 4


@pytest.mark.parametrize("options", [{"noise": 0}, {"noise": 2}, {"horizon": -1}, {"schedules": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ratreal.RatrealError, match=next(iter(options))):
        ratreal.spectrum(general_network(), **options)


def test_the_command(run, tmp_path):
    outcome = run("spectrum", DATA / "small" / "duplicate.json", "--json", "--plot", tmp_path / "values.svg")
    assert (outcome.status, outcome.json["numerical"]) == (0, True)
    assert outcome.json["exact_ranks"]["hankel"] == {"rank": 2, "upper_bound": 2}
    assert outcome.json["hankel"][2] < 1e-7 * outcome.json["hankel"][0]
    assert "exact Lie rank 2" in (tmp_path / "values.svg").read_text()


def test_a_relu_that_fires_for_a_moment_is_seen():
    """x[0] = sin t passes the threshold for 0.009 time units, about t = π/2."""
    arrays = {"L": [[0, 1], [-1, 0]], "A": [[1, 0]], "b": [-0.99999], "W": [[0], [0]], "H": [[1]], "x0": [0, 1]}
    found = ratreal.spectrum(ratreal.Network(**arrays, activation="relu"), horizon=3, seed=1)
    half = np.arccos(0.99999)
    assert spectra(found)[0][0] == pytest.approx(np.sqrt(half + np.sin(2 * half) / 2), rel=1e-3)
