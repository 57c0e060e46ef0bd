"""Work against precision: `ratreal.simulate`, SciPy's DOP853 and, if it is installed, diffrax's Dopri8.

Each integrates a dense float32 network over four segments of input to t = 10, on one thread, and returns
the states at the four switches. The peers take a batch as one stacked system. Compilation is not timed.
"""

import argparse
import os
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import ratreal
from benchmarks.timing import cpu_seconds, machine, print_table
from ratreal.plots import figure_bytes, new_figure

DURATION, INPUTS = 2.5, np.array([[1.0, 0], [0, -1], [0, 0], [-1, 1]])
TIMES = DURATION * np.arange(1, len(INPUTS) + 1)
TARGET = 1e-8
FORMS = {"inner": "−x + tanh(Ax + Bu)", "outer": "−x + W tanh(x) + Eu", "paper": "W tanh(Ax + Bu)"}


def problem(form, size, batch, seed):
    """The arrays that the form has, and the initial states."""
    rng = np.random.default_rng(size + seed)
    A, B = rng.standard_normal((size, size)) / np.sqrt(size), rng.standard_normal((size, 2))
    starts, W = rng.standard_normal((batch, size)), rng.standard_normal((size, size)) / np.sqrt(size)
    leak = -np.eye(size)
    arrays = {
        "inner": {"L": leak, "A": 1.5 * A, "B": B},
        "outer": {"A": -leak, "L": leak, "W": 1.5 * A, "E": B},
        "paper": {"W": W, "A": A, "B": B},
    }[form]
    return {name: array.astype(np.float32) for name, array in arrays.items()}, starts


def with_ratreal(arrays, starts):
    network, schedule = ratreal.Network(**arrays), [(DURATION, u) for u in INPUTS]
    return lambda e: ratreal.simulate(network, times=TIMES, schedule=schedule, x0=starts, tolerance=e, threads=1).states


def peers_field(arrays, tanh):
    """The field, with only the products that its form needs, and what each segment's input adds to it."""
    transposed = {name: array.T.astype(np.float64) for name, array in arrays.items()}

    def field(x, drive):
        if "B" in arrays:
            z = x @ transposed["A"]
            z += drive
        rates = tanh(z, out=z) if "B" in arrays else tanh(x)
        if "W" in arrays:
            rates = rates @ transposed["W"]
        if "E" in arrays:
            rates += drive
        if "L" in arrays:
            rates -= x
        return rates

    return field, INPUTS @ transposed["B" if "B" in arrays else "E"]


def with_scipy(arrays, starts):
    field, drives = peers_field(arrays, np.tanh)

    def stacked(_, flat, drive):
        return field(flat.reshape(starts.shape), drive).ravel()

    def solve(e):
        states = [starts.ravel()]
        for drive in drives:
            run = solve_ivp(stacked, (0, DURATION), states[-1], "DOP853", args=(drive,), rtol=e, atol=e)
            states.append(run.y[:, -1])
        return np.stack([state.reshape(starts.shape) for state in states[1:]], axis=1)

    return solve


def with_diffrax(arrays, starts):
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    field, drives = peers_field(arrays, lambda z, out=None: jax.numpy.tanh(z))
    term = diffrax.ODETerm(lambda _, x, drive: field(x, drive))

    @jax.jit
    def solve(x0, e):
        def segment(x, drive):
            control = diffrax.PIDController(rtol=e, atol=e)
            x = diffrax.diffeqsolve(term, diffrax.Dopri8(), 0, DURATION, None, x, drive, stepsize_controller=control)
            return x.ys[0], x.ys[0]

        return jax.lax.scan(segment, x0, drives)[1].swapaxes(0, 1)

    return lambda e: np.asarray(solve(starts, e))


def curve(solve, exact, repeats):
    """(tolerance, error, seconds) at tolerances that tighten until the target is well passed."""
    solve(1e-2)
    points = []
    for tolerance in 10.0 ** -np.arange(4, 14):
        seconds, states = cpu_seconds(lambda e=tolerance: solve(e), repeats)
        points.append((tolerance, np.abs(states - exact).max(), seconds))
        if points[-1][1] < TARGET / 100 and tolerance <= TARGET:
            break
    return np.array(points)


def curves(makers, arrays, starts):
    """The solvers take turns over several rounds, so that a busy spell of the machine does not fall on one alone."""
    solvers, exact = {name: make(arrays, starts) for name, make in makers.items()}, with_scipy(arrays, starts)(3e-14)
    repeats, count = 5 if len(starts) == 1 else 1, 1 if starts.size > 2**17 else 5
    rounds = [{name: curve(solve, exact, repeats) for name, solve in solvers.items()} for _ in range(count)]
    return {name: np.min([found[name] for found in rounds], axis=0) for name in solvers}


def seconds_at(error, points):
    """Interpolated between the runs on either side of that error."""
    _, errors, seconds = np.log(points[np.argsort(points[:, 1])]).T
    return np.exp(np.interp(np.log(error), errors, seconds))


def cells(found):
    """Each solver at the target error; then ratreal asked for that tolerance, beside SciPy at two errors."""
    own, *others = (seconds_at(TARGET, points) for points in found.values())
    _, error, seconds = next(point for point in found["ratreal"] if np.isclose(point[0] / TARGET, 1))
    same, target = (seconds_at(each, found["SciPy DOP853"]) / seconds for each in (error, TARGET))
    asked = f"{1000 * seconds:.4g}, error {error:.0e} ({same:.1f}× at that error, {target:.1f}× at {TARGET:g})"
    return f"{1000 * own:.4g}", *(f"{1000 * t:.4g} ({t / own:.1f}×)" for t in others), asked


def draw(results, form, sizes, batches):
    figure = new_figure(3.6 * len(sizes), 0.5 + 3 * len(batches))
    panels = figure.subplots(len(batches), len(sizes), squeeze=False, sharex=True)
    for size, batch in product(sizes, batches):
        axes = panels[batches.index(batch), sizes.index(size)]
        for name, points in results[form, size, batch].items():
            axes.loglog(points[:, 1], 1000 * points[:, 2], "o-", markersize=3, label=name)
        axes.axvline(TARGET, color="gray", linestyle=":")
        axes.set_title(f"{size} neurons, batch of {batch:,}", fontsize="medium")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")
        axes.grid(alpha=0.3)
    panels[0, 0].legend(fontsize="small")
    figure.suptitle(f"x' = {FORMS[form]}")
    figure.supxlabel("largest error in any state")
    figure.supylabel("CPU time (ms)")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, nargs="+", default=[8, 64, 256])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 1024])
    parser.add_argument("--forms", choices=FORMS, nargs="+", default=["inner"], help="the first is plotted")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", help="such as integrator.png")
    options = parser.parse_args()
    peers = {"SciPy DOP853": with_scipy} | ({"diffrax Dopri8": with_diffrax} if find_spec("diffrax") else {})
    results = {}

    def rows():
        for case in product(options.forms, options.neurons, options.batches):
            results[case] = curves({"ratreal": with_ratreal, **peers}, *problem(*case, options.seed))
            yield FORMS[case[0]], *case[1:], *cells(results[case])

    print(f"{machine()}. Milliseconds at error {TARGET:g}.\n")
    print_table(["x'", "neurons", "batch", "ratreal", *peers, f"ratreal, tolerance {TARGET:g}"], rows())
    if options.plot:
        figure = draw(results, options.forms[0], options.neurons, options.batches)
        Path(options.plot).write_bytes(figure_bytes(figure, options.plot))


if __name__ == "__main__":
    main()
