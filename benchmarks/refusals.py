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

from benchmarks.timing import machine, print_table
from tests.refusals import cases, field, filled, late_cases, model, piped_file, run_capped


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


def worked_out_cases():
    """Limits that only the arithmetic before them, or the model's numbers, can show."""
    yield model("bits, after 4 MiB of equations", "100,000", "ode", filled("", field, "y = (9^1000)^1000", 4 * 2**20))
    neurons = "+".join(f"tanh(x+{k})" for k in range(16_385))
    yield model("16,385 neurons, written one by one", "16,384", "rnn", f"x' = {neurons}; y = x")
    row = "[" + "0.123456," * 1_099 + "1]"
    weights = '{"A": [' + ",".join([row] * 1_100) + "]}"
    yield model("terms of an embedding, from 10 MiB of JSON", "1,200,000", "json", weights, command="embed")


def main(word=""):
    print(machine())
    times = defaultdict(list)
    for group, distance, case in (*cases(), *late_cases()):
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
        print_table(("Worked out", "CPU seconds"), ((c.name, f"{refusal_seconds(c):.1f}") for c in worked_out_cases()))


if __name__ == "__main__":
    main(*sys.argv[1:])
