"""Times a peer's rank. The peers' workers import it as a neighbour: their interpreter has no ratreal."""

import json
import os
import signal
import time


def timed(prepare, limit):
    """Times the function that `prepare` returns, in a child process, which a CPU timer ends at the limit."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            work = prepare()
            signal.setitimer(signal.ITIMER_PROF, limit)
            start = time.process_time()
            rank = work()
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
