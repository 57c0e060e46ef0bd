"""Where batches of tasks run: on this machine, or on a Dask cluster."""

import math
import pickle
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol

from ratreal.analysis.sweep.guard import Guards
from ratreal.analysis.sweep.tasks import Row, Task
from ratreal.errors import RatrealError, without_warnings
from ratreal.extras import optional

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1


class WorkerLost(Exception):
    """Some task of a batch keeps taking down whole machines."""


class Executor(Protocol):
    largest_batch: int

    def slots(self) -> int:
        """How many batches can run at once, at present."""

    def submit(self, batch: Sequence[Task]) -> Future[list[Row]]: ...

    def rows(self, future: Future[list[Row]]) -> list[Row]:
        """The rows of a finished batch's first tasks, at least one."""

    def close(self) -> None: ...


class LocalExecutor:
    largest_batch = 1

    def __init__(self, jobs: int) -> None:
        self._jobs, self._guards, self._threads = jobs, Guards(), ThreadPoolExecutor(jobs)

    def slots(self) -> int:
        return self._jobs

    def submit(self, batch: Sequence[Task]) -> Future[list[Row]]:
        return self._threads.submit(self._guards.run, batch)

    def rows(self, future: Future[list[Row]]) -> list[Row]:
        return future.result()

    def close(self) -> None:
        self._guards.close()
        self._threads.shutdown(cancel_futures=True)


class DaskExecutor:
    """Each thread of a Dask worker minds one child process, so that limits and crashes never reach Dask."""

    largest_batch = 64

    def __init__(self, address: str) -> None:
        self._distributed = optional("distributed", "dask", "a sweep on a cluster")
        self._address, self._sweep = address, secrets.token_hex(8)
        try:
            self._client = self._distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise self._failure(error) from None
        self._futures = self._client.get_executor(pure=False)
        self._slots, self._counted = 0, -math.inf

    def slots(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            if self._client.status != "running":
                raise self._failure("the connection was lost")
            try:
                self._slots, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            except OSError as error:
                raise self._failure(error) from None
        return self._slots

    def submit(self, batch: Sequence[Task]) -> Future[list[Row]]:
        with without_warnings("Sending large graph"):
            try:
                # As bytes, so that Dask does not search the tasks for futures.
                future: Future[list[Row]] = self._futures.submit(check_batch, self._sweep, pickle.dumps(batch))
            except Exception as error:
                raise self._failure(error) from None
        return future

    def rows(self, future: Future[list[Row]]) -> list[Row]:
        try:
            return future.result()
        except self._distributed.KilledWorker:
            raise WorkerLost from None
        except (Exception, CancelledError) as error:
            raise self._failure(error) from None

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone
            self._futures.shutdown(wait=False)
            self._client.run(end_sweep, self._sweep, on_error="ignore", callback_timeout=_CONNECT_SECONDS)
        self._client.close()

    def _failure(self, cause: object) -> RatrealError:
        return RatrealError(
            f"{self._address}: the cluster cannot be used ({str(cause) or 'the work was cancelled':.200}). Check that "
            "the scheduler is up, and that it and its workers have this version of ratreal. Running again resumes."
        )


# On a Dask worker: the child processes of each sweep that it serves.
_SWEEPS: dict[str, Guards] = {}


def check_batch(sweep: str, batch: bytes) -> list[Row]:
    return _SWEEPS.setdefault(sweep, Guards()).run(pickle.loads(batch))


def end_sweep(sweep: str) -> None:
    """The entry stays, so that a batch that was already on its way starts no process."""
    _SWEEPS.setdefault(sweep, Guards()).close()
