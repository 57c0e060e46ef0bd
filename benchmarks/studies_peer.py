"""Runs symident for `benchmarks.studies`, in its own interpreter: paths in, a line of JSON out for each."""

import contextlib
import io
import json
import signal
import sys
from functools import partial

import symident
from peer_timer import timed


def prepared(path, limit):
    """Reading is not timed, but has the same limit as the analysis."""
    signal.setitimer(signal.ITIMER_PROF, limit)
    model = symident.Model.from_petab(path)
    return lambda: symident.detect(model).rank


def main():
    import libsbml  # noqa: F401  (importing it is not part of the time)

    with contextlib.redirect_stdout(io.StringIO()):
        # First calls pay for the lazy imports: one model has a scaling, and the other a shift.
        for rate, output in (("a*x**2", "b*x + z"), ("(a + b)*x", "x + z")):
            symident.detect(symident.Model({"x": rate, "z": "x - z"}, {"y": output}))
    limit = float(sys.argv[1])
    for path in sys.argv[2:]:
        with contextlib.redirect_stdout(io.StringIO()):
            result = timed(partial(prepared, path, limit), limit)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
