"""Time and memory of all verdicts against n, drawn to docs/scaling.png.

python -m benchmarks.scaling [SIZE ...]
"""

import sys
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullLocator

import ratreal
from benchmarks.networks import leaky_outside, low_rank, many_leaks, paper_form, sparse
from benchmarks.timing import cpu_seconds, machine, print_table, product_seconds, with_peak_memory

FAMILIES = {
    "dense, a leak for each neuron": many_leaks,
    "dense, paper form": paper_form,
    "dense, leaky, free input": leaky_outside,
    "sparse, 16 connections a neuron": sparse,
    "rank 2, leaky": low_rank,
}


def measure(family, size):
    network = family(size)
    ratreal.check(family(min(size, 200)))  # loads what a network of this size needs
    seconds, report = cpu_seconds(partial(ratreal.check, network, seed=0), 3 if size <= 1024 else 1)
    assert report.minimality.verdict in ("proved", "refuted")
    return seconds


def draw(sizes, results, products):
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for (name, measured), marker in zip(results.items(), "osD^v", strict=True):
        time.loglog(sizes, [seconds for seconds, _ in measured], marker=marker, label=name)
        memory.loglog(sizes, [peak / 2**20 for _, peak in measured], marker=marker)
    time.loglog(sizes, products, "k:", label="one n × n matrix product")
    time.set_ylabel("CPU seconds on one thread")
    memory.set_ylabel("peak resident memory, MiB")
    memory.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axes in (time, memory):
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.set_xlabel("neurons")
        axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle("ratreal check: all verdicts for float32 tanh networks")
    figure.savefig(Path(__file__).parents[1] / "docs" / "scaling.png", dpi=110)


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [256, 512, 1024, 2048, 4096]
    results = {name: [with_peak_memory(measure, family, size) for size in sizes] for name, family in FAMILIES.items()}
    print(f"{machine()}; CPU seconds on one thread, and MiB\n")
    cells = ([name, *(f"{s:.2g}, {peak / 2**20:.0f}" for s, peak in row)] for name, row in results.items())
    print_table(["Family", *map(str, sizes)], cells)
    draw(sizes, results, list(map(product_seconds, sizes)))
