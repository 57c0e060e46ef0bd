"""Identifiability of ODE models, side by side with symident and StrikePy.

    python -m venv peers && peers/bin/pip install symident strikepy
    python -m benchmarks.identifiability --peers peers/bin/python [--limit SECONDS] [FOLDER]

FOLDER holds .ode files, by default the shipped examples. Models with known initial values or finite
inputs are left out, since the peers would answer another question. Times are CPU seconds on one
thread, without imports and parsing. A peer that is stopped counts as having taken the limit.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import ratreal
from benchmarks.timing import cpu_seconds, machine, print_table
from ratreal.examples import example_path
from ratreal.expressions.expression import steps

PEERS = ("symident", "strikepy")


def flattened(model):
    """The program as JSON, under names that no peer reserves."""
    groups = {"x": model.states, "p": model.parameters, "u": model.inputs}
    names = {name: f"{letter}_{place}" for letter, group in groups.items() for place, name in enumerate(group)}
    (mode,) = model.modes
    places = {step: place for place, step in enumerate(steps(mode.rates + mode.outputs))}
    return {
        **{letter: [names[name] for name in group] for letter, group in groups.items()},
        "steps": [[s.operation, names.get(s.detail, str(s.detail)), [places[o] for o in s.operands]] for s in places],
        "rates": [places[rate] for rate in mode.rates],
        "outputs": [places[output] for output in mode.outputs],
    }


def peer_results(python, peer, models, limit):
    worker = Path(__file__).with_name("identifiability_peer.py")
    finished = subprocess.run(
        [python, worker, peer, str(limit)],
        input=json.dumps([flattened(model) for model in models]),
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(finished.stdout)


def cell(result, rank, limit):
    if result["outcome"] != "done":
        return f"> {limit:g}" if result["outcome"] == "stopped" else "error"
    return f"{result['seconds']:.3f}" + ("" if result["rank"] == rank else f" (rank {result['rank']})")


def command_seconds(path):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "ratreal", "check", path], capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=example_path("goodwin.ode").parent)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has symident and strikepy")
    parser.add_argument("--limit", type=float, default=3, help="CPU seconds that a peer has for a model")
    arguments = parser.parse_args()
    loaded = {path.stem: ratreal.load(path) for path in sorted(arguments.folder.glob("*.ode"))}
    models = {name: model for name, model in loaded.items() if not any(model.initial) and not model.finite_inputs}

    ours = [cpu_seconds(lambda m=m: ratreal.check(m, only="observability", seed=1)) for m in models.values()]
    times, results = [seconds for seconds, _ in ours], [report.observability for _, report in ours]
    peers = {p: peer_results(arguments.peers, p, models.values(), arguments.limit) for p in PEERS if arguments.peers}
    print(machine(), end="\n\n")
    rows = [
        [name, f"{result.rank} of {result.unknowns}", f"{times[row]:.4f}"]
        + [cell(theirs[row], result.rank, arguments.limit) for theirs in peers.values()]
        for row, (name, result) in enumerate(zip(models, results, strict=True))
    ]
    print_table(["model", "rank", "ratreal", *peers], rows)
    print(f"\nratreal: {max(times):.2f} s for the slowest, {sum(times) - max(times):.2f} s for the others together,")
    print(f"within {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
    for peer, theirs in peers.items():
        ratios = [r["seconds"] / t for r, t in zip(theirs, times, strict=True) if r["outcome"] != "error"]
        print(
            f"{peer}: finished {sum(r['outcome'] == 'done' for r in theirs)} of {len(theirs)}, and took at least "
            f"{min(ratios):.1f} times as long on each, {statistics.geometric_mean(ratios):.0f} in the geometric mean"
        )
    if "goodwin" in loaded:
        print(f"ratreal check goodwin.ode: {command_seconds(arguments.folder / 'goodwin.ode'):.2f} s on the wall")


if __name__ == "__main__":
    main()
