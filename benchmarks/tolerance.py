"""How often a batch misses its tolerance: every trajectory of random tanh networks, against SciPy's DOP853.

Many of the networks are chaotic or have several attractors. One whose reference is itself in doubt is left out.
"""

import argparse

import numpy as np
from scipy.integrate import solve_ivp

import ratreal
from benchmarks.timing import print_table

BATCH = 512


def problem(seed, batch):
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
    starts = rng.choice([0.1, 1, 1, 3, 30]) * rng.standard_normal((batch, size))
    return arrays, schedule, starts, 10 ** rng.uniform(-11, -3)


def by_scipy(arrays, schedule, starts, tolerance):
    """The states at the end of each segment, and their largest sizes until then."""
    A, W, L, B, E = (arrays[name] for name in "AWLBE")

    def field(_, flat, u):
        x = flat.reshape(starts.shape)
        return (L[0, 0] * x + np.tanh(x @ A.T + B @ u) @ W.T + E @ u).ravel()

    states = [starts.ravel()]
    peaks = [np.abs(states[0])]
    for duration, u in schedule:
        run = solve_ivp(field, (0, duration), states[-1], "DOP853", args=(u,), rtol=tolerance, atol=tolerance / 30)
        peaks.append(np.maximum(peaks[-1], np.abs(run.y).max(axis=1)))
        states.append(run.y[:, -1].copy())
    return [np.stack([row.reshape(starts.shape) for row in rows[1:]], axis=1) for rows in (states, peaks)]


def excess(seed, batch=BATCH):
    """The largest error over the tolerance, and over the estimate: inf if refused, NaN for a doubtful reference."""
    arrays, schedule, starts, tolerance = problem(seed, batch)
    (exact, peaks), (rougher, _) = (by_scipy(arrays, schedule, starts, each) for each in (3e-14, 2e-13))
    if (doubt := (np.abs(exact - rougher) / peaks).max()) > tolerance / 2:
        return np.nan, np.nan
    network, times = ratreal.Network(**arrays), np.cumsum([duration for duration, _ in schedule])
    try:
        run = ratreal.simulate(network, times=times, schedule=schedule, x0=starts, tolerance=tolerance)
    except ratreal.RatrealError:
        return np.inf, np.inf
    error = (np.abs(run.states - exact) / peaks).max()
    return error / tolerance, error / max(run.error_estimate, doubt)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=300)
    found = np.array([excess(seed) for seed in range(parser.parse_args().networks)])
    errors, ratios = found[np.isfinite(found[:, 0])].T
    columns = {
        "batches": len(errors),
        "refused": np.isinf(found[:, 0]).sum(),
        "median error / tolerance": f"{np.median(errors):.3f}",
        "over 1": (errors > 1).sum(),
        "worst": f"{errors.max():.2f}",
        "worst error / reported": f"{ratios.max():.2f}",
    }
    print_table(list(columns), [tuple(columns.values())])


if __name__ == "__main__":
    main()
