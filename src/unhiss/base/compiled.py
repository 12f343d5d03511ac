"""How recursions over time are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba

# Everything that lets loops vectorise, but overflow must still compare as infinity.
_OPTIONS = {"fastmath": {"nnan", "nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the result on disk."""
    options = {**_OPTIONS, "nogil": True, "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))  # type: ignore[call-overload]
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece that kernels share. Their caches miss edits to it: delete the *.nbi files after one."""
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]
