"""Feeding an executor, with only a few tasks in memory at a time."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue

from ratreal.analysis.sweep.executors import Executor, WorkerLost
from ratreal.analysis.sweep.guard import BATCH_SECONDS
from ratreal.analysis.sweep.tasks import Row, Task

_BATCH_BYTES = 2**20
_TICK_SECONDS = 0.25


def dispatch(tasks: Iterator[Task], executor: Executor) -> Iterator[list[Row]]:
    """One row for each task, as they finish. While nothing does, an empty list comes now and then."""
    running: dict[Future[list[Row]], tuple[list[Task], float]] = {}
    finished: SimpleQueue[Future[list[Row]]] = SimpleQueue()
    returned: deque[Task] = deque()
    size = 1

    def submit(batch: list[Task]) -> None:
        future = executor.submit(batch)
        running[future] = batch, time.monotonic()
        future.add_done_callback(finished.put)

    while True:
        # Two batches a slot: the second is at hand when the first ends.
        room = max(1, 2 * executor.slots())
        while len(running) < room and (batch := _next_batch(returned, tasks, size)):
            submit(batch)
        if not running:
            return
        try:
            future = finished.get(timeout=_TICK_SECONDS)
        except Empty:
            yield []
            continue
        batch, started = running.pop(future)
        try:
            rows = executor.rows(future)
        except WorkerLost:
            if len(batch) == 1:
                yield [batch[0].error_row("every Dask worker that took this model was lost. Set a memory limit.")]
            else:
                for task in batch:
                    submit([task])
            continue
        returned.extend(batch[len(rows) :])
        size = min(_next_size(size, len(batch), len(rows), time.monotonic() - started), executor.largest_batch)
        yield rows


def _next_size(size: int, sent: int, done: int, seconds: float) -> int:
    """Batches grow while they come back quickly, and shrink to what one of them managed."""
    if done < sent:
        return done
    return max(size, 2 * sent) if seconds < BATCH_SECONDS else size


def _next_batch(returned: deque[Task], tasks: Iterator[Task], size: int) -> list[Task]:
    batch: list[Task] = []
    load = 0
    while len(batch) < size and load < _BATCH_BYTES and (task := returned.popleft() if returned else next(tasks, None)):
        batch.append(task)
        load += task.bytes
    return batch
