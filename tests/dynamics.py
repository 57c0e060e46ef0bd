"""Random networks in the general form, and their trajectories by a solver that shares no code with ours."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import erf, expit

import ratreal

SIGMAS = {
    "tanh": np.tanh,
    "sigmoid": expit,
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu(0.2)": lambda z: np.maximum(z, 0.2 * z),
    "softplus": lambda z: np.logaddexp(0, z),
    "arctan": np.arctan,
    "sin": np.sin,
    "erf": erf,
    "silu": lambda z: z * expit(z),
    "gelu": lambda z: z * (1 + erf(z / np.sqrt(2))) / 2,
    "isru": lambda z: z / np.sqrt(1 + z * z),
}
SCHEDULE = [(0.7, [1.0, 0.0]), (0.55, [-0.5, 1.0]), (0.75, [0.0, -1.0])]
TIMES = np.linspace(0, 2, 5)
# Thomas (1999), with weak damping.
_CYCLE = np.roll(np.eye(3), 1, axis=1)
CHAOTIC = ratreal.Network(A=_CYCLE, L=-0.05 * np.eye(3), C=[1, 0, 0], x0=[1, 0, 2], activation="sin")


def general_arrays(states=3, neurons=4, leak="scalar", seed=0):
    rng = np.random.default_rng(seed)
    n, h = states, neurons
    shapes = {"A": (h, n), "W": (n, h), "B": (h, 2), "E": (n, 2), "C": (2, n), "H": (2, h), "D": (2, 2)}
    shapes |= {"b": h, "d": n, "e": 2, "x0": n}
    arrays = {name: 0.7 * rng.standard_normal(shape) for name, shape in shapes.items()}
    leaks = {
        "none": np.zeros((n, n)),
        "scalar": -np.eye(n),
        "diagonal": -np.diag(rng.uniform(0.5, 2, n)),
        "dense": rng.standard_normal((n, n)) / 2 - np.eye(n),
    }
    return arrays | {"L": leaks[leak]}


def general_network(activation="tanh", **options):
    return ratreal.Network(**general_arrays(**options), activation=activation)


def by_scipy(arrays, sigma, times=TIMES, schedule=SCHEDULE, x0=None):
    """The states and outputs."""
    A, W, B, E, C, H, D, L, b, d, e = (arrays[name] for name in "AWBECHDLbde")
    x, start, rows = arrays["x0"] if x0 is None else x0, 0.0, {}
    for duration, u in schedule:
        run = solve_ivp(
            lambda _, x, u=u: L @ x + W @ sigma(A @ x + B @ u + b) + E @ u + d,
            (start, start + duration),
            x,
            "DOP853",
            rtol=1e-13,
            atol=1e-14,
            dense_output=True,
        )
        rows |= {time: (run.sol(time), u) for time in times if start <= time <= start + duration + 1e-12}
        x, start = run.y[:, -1], start + duration
    pairs = [rows[time] for time in times]
    outputs = [C @ x + H @ sigma(A @ x + B @ u + b) + D @ u + e for x, u in pairs]
    return np.array([x for x, _ in pairs]), np.array(outputs)


def distance(states, exact):
    """The largest error, relative to the largest size of that state in that trajectory."""
    return (np.abs(states - exact).max(axis=-2) / np.abs(exact).max(axis=-2)).max()
