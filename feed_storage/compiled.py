"""Compiling with numba, for the few loops that numpy can't do in a call or two."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

INT, FLOAT, FLAG = numba.int64, numba.float64, numba.boolean
# These take any one-dimensional array of their kind: strided or not, writable or not.
INTS, FLOATS, MASK = (numba.types.Array(kind, 1, "A", readonly=True) for kind in (INT, FLOAT, numba.boolean))
TABLE = numba.types.Array(numba.int64, 2, "A", readonly=True)

# Its stubs lack the options that leave wrappers out.
_njit = partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True)


def compiled(function: F, *, nogil: bool = False) -> F:
    """Compiles at the first call. Winning the GIL back takes longer than most of these run."""
    dispatcher = _njit(nogil=nogil)(function)
    # Where nothing is writable there is no cache, and each start compiles afresh.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def inner(function: F) -> F:
    """For what only compiled functions call. It is cached with them, and compiles in half the time."""
    return cast(F, _njit(no_cpython_wrapper=True)(function))


def compiled_for(*arguments: object) -> Callable[[F], F]:
    """Compiles at once and for these types alone, so that no request ever waits for the compiler."""

    def compile_now(function: F) -> F:
        dispatcher: Any = compiled(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return cast(F, dispatcher)

    return compile_now


@inner
def find(ascending: NDArray[np.int64], value: int) -> int:
    """The value's index in the sorted array, or -1."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low if low < len(ascending) and ascending[low] == value else -1
