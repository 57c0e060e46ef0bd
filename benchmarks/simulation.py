"""How long `simulate` takes for the measurements of PEtab problems, in CPU time on one thread.

    python -m benchmarks.simulation PROBLEM.yaml... [--against LSODA]

With --against, each is run by that solver of SciPy's too. The gap is relative to an output's largest value.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import ratreal
from benchmarks.timing import cpu_seconds


def gap(run, other):
    outputs = np.array([row.output for row in run.measurements])
    sizes = np.array([np.abs(run.values[outputs == output]).max() for output in outputs])
    return (np.abs(run.values - other.values) / np.where(sizes > 0, sizes, 1)).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--against", metavar="SCHEME")
    arguments = parser.parse_args()
    ratreal.simulate(ratreal.load("receptor"))  # compiling is not part of the time
    for path in arguments.problems:
        study = ratreal.load(path)
        seconds, run = cpu_seconds(partial(ratreal.simulate, study), 1)
        line = f"{path.stem} ({study.summary}): {seconds:.1f} s, {run.steps:,} steps, error {run.error_estimate:.0e}"
        if arguments.against:
            seconds, other = cpu_seconds(partial(ratreal.simulate, study, scheme=arguments.against), 1)
            line += f"; {other.scheme} {seconds:.1f} s, gap {gap(run, other):.0e}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
