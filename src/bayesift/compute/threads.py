"""One level of parallelism: serial kernels on a thread pool, with BLAS held to one thread."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _State:
    """What threads share. A forked child has none of its parent's threads, and starts afresh."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max(os.cpu_count() or 1, 4), "bayesift")
        self.local = threading.local()
        self.lock = threading.Lock()
        self.callers = 0
        self.held: list[tuple[Any, int]] = []  # BLAS libraries, with the threads that they had


@cache
def cores() -> int:
    """The cores that this process may use, given its affinity and a container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


_default_jobs = ContextVar[int | None]("default_jobs", default=None)
_state = _State()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _State.__init__(_state))
    os.register_at_fork(after_in_child=cores.cache_clear)


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Finding them is slow, and SciPy brings a second one when it is imported."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas:
    def __enter__(self) -> None:
        with _state.lock:
            if _state.callers == 0:
                libraries = _blas_libraries("scipy.linalg" in sys.modules)
                _state.held = [(library, library.get_num_threads()) for library in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            _state.callers += 1

    def __exit__(self, *_: object) -> None:
        with _state.lock:
            _state.callers -= 1
            for library, threads in _state.held if _state.callers == 0 else ():
                library.set_num_threads(threads)


def serial_blas() -> AbstractContextManager[None]:
    """Hold BLAS to one thread until the last concurrent caller leaves."""
    return _SerialBlas()


@contextmanager
def default_threads(n_jobs: int | None) -> Iterator[None]:
    """Give `n_jobs` to the calls of `parallel_map` that have none of their own."""
    token = _default_jobs.set(n_jobs)
    try:
        yield
    finally:
        _default_jobs.reset(token)


def parallel_map(work: Callable[[T], R], items: Sequence[T], n_jobs: int | None = None) -> list[R]:
    """`work` on each item, in order. The caller works too, and nested calls stay on its thread.

    `n_jobs` is a thread count; None and -1 mean every core, and -2 all but one.
    """
    if len(items) < 2 or getattr(_state.local, "busy", False):
        return [work(item) for item in items]
    n_jobs = n_jobs or _default_jobs.get()
    threads = n_jobs if n_jobs and n_jobs > 0 else max(cores() + 1 + (n_jobs or -1), 1)
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    queue = iter(range(len(items)))

    def drain() -> None:
        _state.local.busy = True
        try:
            while not errors and (at := next(queue, None)) is not None:
                try:
                    results[at] = work(items[at])
                except BaseException as error:
                    errors[at] = error
        finally:
            _state.local.busy = False

    with serial_blas():
        others = [_state.pool.submit(drain) for _ in range(min(threads, len(items)) - 1)]
        drain()
        for other in others:
            if not other.cancel():
                other.result()
    if errors:
        raise errors[min(errors)]
    return [results[at] for at in range(len(items))]


def spans(rows: int, count: int) -> list[slice]:
    """Cut rows into at most `count` even runs. Callers derive it from the data's shape alone, so
    that results do not depend on the number of threads."""
    count = min(count, rows)
    if count <= 1:
        return [slice(0, rows)]
    return [slice(a, b) for a, b in pairwise(rows * i // count for i in range(count + 1))]
