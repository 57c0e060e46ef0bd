"""Studies: PEtab problems side by side with symident, and time against states and conditions.

    python -m venv peers && peers/bin/pip install "symident[petab]"
    python -m benchmarks.studies FOLDER [--peers peers/bin/python] [--limit SECONDS]
    python -m benchmarks.studies --plot

FOLDER holds a folder for each PEtab problem, and perhaps an expected.json with their ranks and lists. Times are CPU
seconds on one thread, without imports and parsing. A peer that is stopped counts as having taken the limit.
--plot draws docs/studies.png.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
from functools import partial
from pathlib import Path

import ratreal
from benchmarks.identifiability import cell
from benchmarks.timing import cpu_seconds, machine, print_table
from ratreal.formats.ode import read_ode


def chain(states, rate="{k}*{x}", unknowns=6):
    """A line of compartments that is filled at one end and watched at the other."""
    flows = [rate.format(k=f"k{place % unknowns}", x=f"x{place}") for place in range(states)]
    lines = [f"x{place}' = {flows[place - 1] if place else 0} - {flow}" for place, flow in enumerate(flows)]
    lines += [f"x{place}(0) = {int(place == 0)}" for place in range(states)]
    return "\n".join([*lines, "experiment filling:", f"    outputs: x{states - 1}"])


def cascade(conditions, states=20):
    """Kinases that activate each other in turn. Each condition has a dose, and a scale of its own."""
    lines = [f"x{i}' = a{i}*{f'x{i - 1}' if i else 'dose'}*(1 - x{i}) - b{i}*x{i}/(K{i} + x{i})" for i in range(states)]
    lines += [*(f"x{i}(0) = 1/{i + 2}" for i in range(states)), f"y1 = s*x{states - 1}", f"y2 = x{states // 2}"]
    return "\n".join([*lines, "per experiment: s", *(f"experiment c{d}: dose = {d + 1}" for d in range(conditions))])


SWEEPS = {
    "states": (
        [10, 30, 100, 300, 1000],
        {
            "a linear chain, 6 unknowns": chain,
            "a saturable chain, 7 unknowns": partial(chain, rate="{k}*{x}/(K + {x})"),
        },
    ),
    "conditions": ([1, 3, 10, 30, 100, 200], {"a cascade of 20 states, 60 shared unknowns": cascade}),
}


def timed(study):
    """The seconds of `check` and of `verify`, and the result."""
    seconds, report = cpu_seconds(partial(ratreal.check, study, seed=1), patience=2)
    again, verification = cpu_seconds(partial(ratreal.verify, study, report.certificate()), patience=2)
    assert verification.valid, verification
    return seconds, again, report.observability


def plot():
    from matplotlib.figure import Figure
    from matplotlib.ticker import FormatStrFormatter, NullLocator

    figure, rows = Figure(figsize=(10, 4.4), layout="constrained"), []
    for axes, (label, (sizes, families)) in zip(figure.subplots(1, 2, sharey=True), SWEEPS.items(), strict=True):
        for (name, family), colour in zip(families.items(), ("C0", "C1"), strict=False):
            checks, verifies, results = zip(*(timed(read_ode(family(size))) for size in sizes), strict=True)
            axes.loglog(sizes, checks, "o-", color=colour, label=name)
            axes.loglog(sizes, verifies, "x:", color=colour, label="and its verify")
            for size, seconds, again, result in zip(sizes, checks, verifies, results, strict=True):
                rows.append([name, f"{size} {label}", result.verdict, f"{seconds:.3f}", f"{again / seconds:.1f}"])
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.set_xlabel(label)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    figure.supylabel("CPU seconds on one thread")
    figure.suptitle("ratreal check of a study")
    figure.savefig(Path(__file__).parents[1] / "docs" / "studies.png", dpi=110)
    print_table(["family", "size", "verdict", "check", "verify / check"], rows)


def peer_results(python, paths, limit):
    finished = subprocess.run(
        [python, Path(__file__).with_name("studies_peer.py"), str(limit), *paths],
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [json.loads(line) for line in finished.stdout.splitlines()]


def agrees(result, expected):
    if expected is None:
        return ""
    if expected["rank"] is None:
        least, most = expected["rank_between"]
        return "yes" if least <= result.rank <= result.upper_bound <= most else "NO"
    is_same = result.rank == expected["rank"] and set(result.unobservable) == set(expected["unidentifiable"])
    return "yes" if is_same and not result.undecided else "NO"


def compare(folder, python, limit):
    paths, answers = sorted(folder.glob("*/*.yaml")), folder / "expected.json"
    expected = json.loads(answers.read_text())["problems"] if answers.exists() else {}
    checks, verifies, results = zip(*(timed(ratreal.load(path)) for path in paths), strict=True)
    theirs = peer_results(python, paths, limit) if python else []
    rows = [
        [path.parent.name, f"{result.rank} of {result.unknowns}", agrees(result, expected.get(path.parent.name))]
        + [f"{checks[row]:.3f}", f"{verifies[row] / checks[row]:.1f}"]
        + [cell(own, result.rank, limit) for own in theirs[row : row + 1]]
        for row, (path, result) in enumerate(zip(paths, results, strict=True))
    ]
    print_table(["problem", "rank", "as expected", "check", "verify / check", *["symident"] * bool(theirs)], rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"\nratreal: {sum(checks):.1f} s together and {max(checks):.1f} s for the slowest, within {peak} MiB")
    for title, outcomes in (("finished", ["done"]), ("finished or was stopped on", ["done", "stopped"])):
        if ratios := [own["seconds"] / t for own, t in zip(theirs, checks, strict=False) if own["outcome"] in outcomes]:
            print(
                f"symident {title} {len(ratios)} of {len(paths)}, and took at least {min(ratios):.1f} times as long "
                f"on each, {statistics.geometric_mean(ratios):.0f} in the geometric mean"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has symident")
    parser.add_argument("--limit", type=float, default=10, help="CPU seconds that the peer has for a problem")
    parser.add_argument("--plot", action="store_true", help="draw time against states and conditions")
    arguments = parser.parse_args()
    if not arguments.folder and not arguments.plot:
        parser.error("give a folder of PEtab problems, or --plot")
    ratreal.check(read_ode(chain(300)))  # loads the compiled kernel
    print(machine(), end="\n\n")
    if arguments.folder:
        compare(arguments.folder, arguments.peers, arguments.limit)
    if arguments.plot:
        plot()


if __name__ == "__main__":
    main()
