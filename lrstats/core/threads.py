"""One thread pool for all numeric work, with BLAS held to one thread while it runs."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from lrstats.core.errors import DataError
from lrstats.core.imports import import_in_turn

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_limit: Any = None


def thread_count() -> int:
    """LRSTATS_THREADS, or else the number of cores that this process may use."""
    setting = os.environ.get("LRSTATS_THREADS")
    if setting:
        if not setting.isdecimal() or int(setting) < 1:
            raise DataError(f"LRSTATS_THREADS is {setting!r}. Set it to a whole number, 1 or more.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "lrstats", initializer=_start_worker)


def _start_worker() -> None:
    _local.is_worker = True
    _blas()[1].limit(limits=1)


@cache
def _blas() -> tuple[Any, Any]:
    """Controllers of the BLAS libraries whose limit holds for the whole process, and of those with one per thread."""
    # numpy and scipy each ship a BLAS, and the controller sees only those that are loaded.
    import_in_turn("scipy.linalg")
    every = import_in_turn("threadpoolctl").ThreadpoolController().select(user_api="blas")
    shared: list[str] = []
    per_thread: list[str] = []
    for library in every.info():
        kind = library["internal_api"]
        is_per_thread = kind == "mkl" or (kind == "openblas" and library["threading_layer"] == "openmp")
        (per_thread if is_per_thread else shared).append(library["filepath"])
    return every.select(filepath=shared), every.select(filepath=per_thread)


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Where the setting is process-wide, the last caller to leave restores it."""
    global _blas_holders, _blas_limit
    shared, per_thread = _blas()
    with _blas_lock:
        if not _blas_holders:
            # threadpoolctl ignores other threads until the one that set a limit leaves a `with`, so leave an empty one.
            _blas_limit = shared.limit(limits=1)
            with shared.limit():
                pass
        _blas_holders += 1
    try:
        with per_thread.limit(limits=1) if len(per_thread) else nullcontext():
            yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _restore_blas()


def _restore_blas() -> None:
    with _blas_limit:  # Leaving it restores the limits, and lets other threads set them.
        pass


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Keep all work on the calling thread, where something else, such as Dask, already shares out the cores."""
    was_worker, _local.is_worker = getattr(_local, "is_worker", False), True
    try:
        with single_blas_thread():
            yield
    finally:
        _local.is_worker = was_worker


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Apply a function on the pool, yielding in the items' order so that sums do not depend on the thread count.

    Only a few items are ahead of the consumer at any time, which bounds memory and makes Ctrl-C prompt.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or getattr(_local, "is_worker", False):
        yield from map(function, chain(first, rest))
        return
    threads = thread_count()
    pending: deque[Future[R]] = deque()
    with single_blas_thread():
        try:
            for item in chain(first, rest):
                pending.append(_pool(threads).submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def _forget_parent_threads() -> None:
    global _blas_lock, _blas_holders
    _pool.cache_clear()
    _blas_lock = threading.Lock()
    if _blas_holders:
        _restore_blas()
        _blas_holders = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)
