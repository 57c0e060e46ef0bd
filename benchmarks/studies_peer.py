"""Runs symident for `benchmarks.studies`, in its own interpreter: paths in, a line of JSON out for each."""

import contextlib
import io
import json
import os
import signal
import sys
import time

import symident


def timed(path, limit):
    """In a child process, which a CPU timer ends if reading or the analysis passes the limit."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.setitimer(signal.ITIMER_PROF, limit)
            model = symident.Model.from_petab(path)
            signal.setitimer(signal.ITIMER_PROF, limit)
            start = time.process_time()
            rank = symident.detect(model).rank
            os.write(writing, json.dumps({"rank": rank, "seconds": time.process_time() - start}).encode())
        finally:
            os._exit(0)
    os.close(writing)
    status = os.waitpid(child, 0)[1]
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    if answer:
        return {"outcome": "done", **json.loads(answer)}
    return {"outcome": "stopped" if os.WTERMSIG(status) == signal.SIGPROF else "error", "seconds": limit}


def main():
    import libsbml  # noqa: F401  (importing it is not part of the time)

    with contextlib.redirect_stdout(io.StringIO()):
        # First calls pay for the lazy imports: one model has a scaling, and the other a shift.
        for rate, output in (("a*x**2", "b*x + z"), ("(a + b)*x", "x + z")):
            symident.detect(symident.Model({"x": rate, "z": "x - z"}, {"y": output}))
    for path in sys.argv[2:]:
        with contextlib.redirect_stdout(io.StringIO()):
            result = timed(path, float(sys.argv[1]))
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
