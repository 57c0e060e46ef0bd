"""Compiling with numba. Importing this loads numba, so only modules of kernels do."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(*, cache: bool = True, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit` with these options: by default without the GIL or checks of division, and cached if it can be."""
    options = {"error_model": "numpy", "nogil": True, **options}

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=cache, **options)(function))
        except RuntimeError:  # nowhere to write the cache
            return cast(Function, numba.njit(**options)(function))

    return decorate
