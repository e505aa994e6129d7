"""Compiled kernels, and running them on every core."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from nextplace.util import compiler
from nextplace.util.kernel_cache import KernelCache
from nextplace.util.progress import progress

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Kernels test for NaN, so the fast-math flags that assume there is none stay off.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "afn", "reassoc"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function on first use and keep the machine code on disk. It releases the GIL.

    Give it its arguments by position.
    """
    compiler.register(function, _OPTIONS)

    def enter(*arguments: Any) -> Any:
        return function(*arguments)

    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(enter, name, getattr(function, name))
    dispatcher = numba.njit(pipeline_class=compiler.KernelCompiler, **_OPTIONS)(enter)
    dispatcher._cache = KernelCache(dispatcher)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """A function for kernels to call. It may allocate no array.

    It keeps no reference counts, so threads do not contend for the arrays that they share.
    """
    compiler.register(function, _OPTIONS | {"_nrt": False})
    return function


def threads() -> int:
    """How many threads to use: the cores that this process may run on, or OMP_NUM_THREADS."""
    cores = int(numba.config.NUMBA_NUM_THREADS)
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or cores)


def in_batches(
    work: Callable[[slice], Result], count: int, size: int, description: str = ""
) -> Iterator[Result]:
    """`work` for each slice of at most `size` out of `count` items, in order, spread over the threads."""
    _keep_freed_memory()
    if count <= size:
        yield work(slice(0, count))
        return
    # An even number of equal slices, so that no thread waits long for another at the end.
    pieces = min(2 * -(-count // (2 * size)), count)
    batches = [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
    with (
        progress(description, len(batches)) if description else nullcontext(lambda _: None) as advance,
        _thread_pools().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(threads()) as pool,
    ):
        for result in pool.map(work, batches):
            advance(1)
            yield result


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it stops returning smaller ones to the system: see mallopt(3).

    Otherwise every batch has its arrays faulted in afresh, which takes a third of the time of training.
    """
    np.empty(30 * 2**20, np.uint8)
