"""How often a batch misses its tolerance: every trajectory of random tanh networks, against SciPy's DOP853.

Many of the networks are chaotic or have several attractors. One whose reference is itself in doubt is left out.
"""

import argparse

import numpy as np
from scipy.integrate import solve_ivp

import ratreal
from benchmarks.timing import print_table

BATCH = 512
MISSES = (1, 3, 10)


def problem(seed):
    """The arrays, the schedule, the initial states and the tolerance."""
    rng = np.random.default_rng(seed)
    size, gain, leak = rng.choice([3, 5, 8, 12, 16, 24]), rng.uniform(0.6, 4), rng.choice([0.3, 1, 1, 1, 2])
    first, second = rng.standard_normal((2, size, size)) / np.sqrt(size)
    eye, drive, none = np.eye(size), rng.standard_normal((size, 2)), np.zeros((size, 2))
    arrays = [
        {"A": gain * first, "W": eye, "L": -leak * eye, "B": drive, "E": none},
        {"A": eye, "W": gain * first, "L": -leak * eye, "B": none, "E": drive},
        {"A": first, "W": gain / 1.5 * second, "L": 0 * eye, "B": drive, "E": none},
        {"A": first, "W": gain * second, "L": -leak * eye, "B": drive, "E": drive[::-1] / 3},
    ][seed % 4]
    time, segments = rng.choice([3, 10, 10, 20]), rng.choice([1, 2, 4, 4, 8])
    schedule = [(time / segments, u) for u in rng.integers(-1, 2, (segments, 2))]
    starts = rng.choice([0.1, 1, 1, 3, 30]) * rng.standard_normal((BATCH, size))
    return arrays, schedule, starts, 10 ** rng.uniform(-11, -3)


def by_scipy(arrays, schedule, starts, tolerance):
    """The states at the end of each segment."""
    A, W, L, B, E = (arrays[name] for name in "AWLBE")

    def field(_, flat, u):
        x = flat.reshape(starts.shape)
        return (L[0, 0] * x + np.tanh(x @ A.T + B @ u) @ W.T + E @ u).ravel()

    states = [starts.ravel()]
    for duration, u in schedule:
        run = solve_ivp(field, (0, duration), states[-1], "DOP853", args=(u,), rtol=tolerance, atol=tolerance / 30)
        states.append(run.y[:, -1].copy())
    return np.stack([state.reshape(starts.shape) for state in states[1:]], axis=1)


def excess(seed):
    """The largest error over the tolerance; NaN if the run is refused, or the reference is in doubt."""
    arrays, schedule, starts, tolerance = problem(seed)
    exact, rougher = (by_scipy(arrays, schedule, starts, each) for each in (3e-14, 2e-13))
    if np.abs(exact - rougher).max() > tolerance / 2:
        return np.nan
    network, times = ratreal.Network(**arrays), np.cumsum([duration for duration, _ in schedule])
    try:
        run = ratreal.simulate(network, times=times, schedule=schedule, x0=starts, tolerance=tolerance)
    except ratreal.RatrealError:
        return np.nan
    return (np.abs(run.states - exact) / np.maximum(1, np.abs(exact))).max() / tolerance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=300)
    found = np.array([excess(seed) for seed in range(parser.parse_args().networks)])
    kept = found[np.isfinite(found)]
    row = len(kept), f"{np.median(kept):.2f}", *((kept > miss).sum() for miss in MISSES), f"{kept.max():.1f}"
    print_table(["batches", "median error / tolerance", *(f"over {miss}" for miss in MISSES), "worst"], [row])


if __name__ == "__main__":
    main()
