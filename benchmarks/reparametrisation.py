"""From an ODE model that is not identifiable to its reduced model, side by side with symident.

    python -m venv peers && peers/bin/pip install symident
    python -m benchmarks.reparametrisation --peers peers/bin/python [--limit SECONDS] [FOLDER]

FOLDER holds .ode files, by default the shipped examples. Of those, the rational ones with a shortfall and with no
known initial value or finite input are run. ratreal's time is that of `identify` up to the reduced model: the rank, the
checked vector fields and combinations, and the text of the file. Times are CPU seconds on one thread, without imports
and parsing. A run of symident that is stopped counts as having taken the limit, and one that fails is left out.
"""

import argparse
import statistics
from pathlib import Path

import ratreal
from benchmarks.identifiability import cell, peer_results
from benchmarks.timing import cpu_seconds, machine, print_table
from ratreal.analysis.identify import request_of
from ratreal.examples import example_path
from ratreal.expressions.expression import first_irrational
from ratreal.watch import Watch


def reduction(model):
    return next(answer for answer in request_of(model, (), 1, seed=1)(Watch()) if answer.reduced)


def is_compared(model):
    if any(model.initial) or model.finite_inputs or first_irrational(model.modes[0].rates + model.modes[0].outputs):
        return False
    return ratreal.check(model, only="observability", seed=1).observability.verdict == "refuted"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=example_path("goodwin.ode").parent)
    parser.add_argument("--peers", metavar="PYTHON", required=True, help="an interpreter that has symident")
    parser.add_argument("--limit", type=float, default=10, help="CPU seconds that symident has for a model")
    arguments = parser.parse_args()
    loaded = {path.stem: ratreal.load(path) for path in sorted(arguments.folder.glob("*.ode"))}
    models = {name: model for name, model in loaded.items() if is_compared(model)}

    ours = [cpu_seconds(lambda m=m: reduction(m)) for m in models.values()]
    theirs = peer_results(arguments.peers, "symident_reduction", models.values(), arguments.limit)
    print(machine(), end="\n\n")
    rows = [
        [name, f"{answer.rank} of {answer.unknowns}", f"{seconds:.3f}", cell(peer, answer.rank, arguments.limit)]
        for name, (seconds, answer), peer in zip(models, ours, theirs, strict=True)
    ]
    print_table(["model", "rank", "ratreal", "symident"], rows)
    times = [seconds for seconds, _ in ours]
    print(f"\nratreal: {sum(times):.2f} s for all {len(times)}, and {statistics.median(times):.3f} s in the median")
    ratios = [peer["seconds"] / own for peer, own in zip(theirs, times, strict=True) if peer["outcome"] != "error"]
    print(
        f"symident: finished {sum(peer['outcome'] == 'done' for peer in theirs)}, and took at least "
        f"{min(ratios):.1f} times as long on each, {statistics.geometric_mean(ratios):.0f} in the geometric mean"
    )


if __name__ == "__main__":
    main()
