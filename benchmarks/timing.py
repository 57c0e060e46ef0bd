"""What the benchmarks share: CPU time on one thread, and the matrix product that is their unit."""

import multiprocessing
import platform
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def cpu_seconds(work, repeats=3, patience=float("inf")):
    """The least CPU time of `repeats` calls on one thread, and the last result. Past `patience` s, one call does."""
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            best = min(best, time.process_time() - start)
            if best > patience:
                break
    return best, result


def _report_seconds(answers, work, *arguments):
    import sympy  # noqa: F401  (importing it is not part of the time)

    answers.put(cpu_seconds(lambda: work(*arguments), 1)[0])


def seconds_within(limit, work, *arguments):
    """The CPU time of a SymPy computation in a process of its own, or None if it is not done in `limit` seconds."""
    context = multiprocessing.get_context("spawn")
    answers = context.SimpleQueue()
    process = context.Process(target=_report_seconds, args=(answers, work, *arguments))
    process.start()
    process.join(limit)
    if process.is_alive():
        process.kill()
        return None
    assert process.exitcode == 0
    return answers.get()


def _with_peak(work, *arguments):
    result = work(*arguments)
    # Not getrusage, whose peak a process inherits from its parent.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return result, 1024 * int(status["VmHWM"].split()[0])


def with_peak_memory(work, *arguments):
    """The result of `work` in a process of its own, and that process's peak resident bytes. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def product_seconds(size):
    """One size × size float64 matrix product."""
    left, right = np.random.default_rng(0).standard_normal((2, size, size))
    calls = max(1, 2**26 // size**3)

    def multiply():
        for _ in range(calls):
            left @ right

    return cpu_seconds(multiply, 10 if size <= 1024 else 2)[0] / calls


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, Python {platform.python_version()}, NumPy {np.__version__}"


def print_table(header, rows):
    """A Markdown table, printed a row at a time."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
