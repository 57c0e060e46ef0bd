"""Settings of the whole process's memory, which are the command's to make and not the library's."""

import gc
import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

_CAP_FOR_A_THREAD = 2**29
# SciPy has an OpenBLAS of its own, which is loaded late, by these modules.
_LOAD_BLAS = ("scipy.linalg", "scipy.special")
_ROOM_FOR_BLAS, _ROOM_FOR_A_THREAD = 2**26, 40 * 2**20


class _RoomCheck:
    """Finds no module, but raises an ordinary error if there is no room for one."""

    def __init__(self, threads: int) -> None:
        self._bytes = _ROOM_FOR_BLAS + threads * _ROOM_FOR_A_THREAD

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name in _LOAD_BLAS and sys.modules.keys().isdisjoint(_LOAD_BLAS):
            mmap.mmap(-1, self._bytes).close()


@cache
def prepare_for_cap() -> None:
    """Under `ulimit -v`, OpenBLAS hangs or ends the process if it gets no memory. Call this before importing NumPy."""
    if sys.platform != "linux":
        return
    import resource

    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) == resource.RLIM_INFINITY:
        return
    threads = max(1, min(cap // _CAP_FOR_A_THREAD, os.cpu_count() or 1))
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    sys.meta_path.insert(0, _RoomCheck(threads))
    import numpy as np

    np.ones((256, 256)) @ np.ones((256, 256))  # the first product claims the buffers, while there is room


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes many objects that stay, and searching them for cycles again and again is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
