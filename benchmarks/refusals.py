"""The CPU time that the command takes to refuse input past each limit, with 1 GiB of address space.

A case that takes over a second is run three times, and its least time counts.

python -m benchmarks.refusals [WORD]    # only the cases whose group or name has this word
"""

import re
import resource
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import torch

from benchmarks.timing import machine, print_table
from tests.refusals import cases, checkpoint, model, piped_file, run_capped, simulation


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def refusal_seconds(case):
    """From the start of Python to its end. Infinite if the answer is not the refusal."""
    with tempfile.TemporaryDirectory() as name:
        case.write(folder := Path(name))
        with piped_file(case, folder) as source:
            start = children_seconds()
            done = run_capped(["-m", "ratreal", *case.words], cwd=folder, stdin=source)
            seconds = children_seconds() - start
    if done.returncode == 2 and re.search(case.cause, done.stderr) and "Traceback" not in done.stderr:
        return seconds
    print(f"{case.name}: status {done.returncode} after {seconds:.1f} s: {done.stderr[-300:]}", file=sys.stderr)
    return float("inf")


def late_cases():
    """Faults that show only when all before them has been read."""
    row = "[" + "0.5, " * 900 + "],\n"
    yield model("the end of 4 MiB of text", "1,000", "rnn", f"A = [{row * 900}]\nx' = 1e1001 * A @ x; y = x")
    rows = "".join(f"0.1,0.{k:06}\n" for k in range(320_000))
    schedule = {"u.csv": f"duration,u\n{rows}1,1e1001\n"}
    yield simulation("the end of 4 MiB of CSV", "1,000", "--schedule", "u.csv", files=schedule)
    yield model(
        "64 MiB of short rows in JSON", "16,384|more memory", "json", '{"A": [' + "[0.5]," * 11 * 10**6 + "[1]]}"
    )
    weights, equation = checkpoint({"W": torch.ones(2, 2)}), "x' = W^1001 @ x; y = x"
    yield model("a power of a PyTorch tensor", "1,000", "pt", weights, "--equation", equation)


def main(word=""):
    print(machine())
    times = defaultdict(list)
    for group, distance, case in cases():
        if word in group or word in case.name:
            seconds = refusal_seconds(case)
            if seconds > 1:
                seconds = min(seconds, refusal_seconds(case), refusal_seconds(case))
            times[group].append((seconds, f"{case.name}, {distance} past"))
            print(f"{times[group][-1][0]:.2f} s  {times[group][-1][1]}", file=sys.stderr)
    rows = [(group, len(found), f"{max(found)[0]:.2f}", max(found)[1]) for group, found in times.items()]
    print_table(("Limits on", "Cases", "Worst CPU seconds", "Worst case"), rows)
    if not word:
        print()
        print_table(("Found late", "CPU seconds"), ((c.name, f"{refusal_seconds(c):.1f}") for c in late_cases()))


if __name__ == "__main__":
    main(*sys.argv[1:])
