"""The decorator that turns a plain loop into machine code, on first use and once only."""

import functools
import logging
import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, TypeVar, get_args, get_type_hints

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

# Full fast-math would delete the NaN tests that find missing values.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

log = logging.getLogger("bayesift")
_lock = threading.Lock()
_interpreting = ContextVar("interpreting", default=False)
_unregistered: list[Callable[..., Any]] = []
_loaders: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)  # of each module's kernels

on_cache_miss: Callable[[], None] | None = None  # called as a kernel starts to be compiled into it
# By a module's name, what to wait for before the first of its kernels is loaded.
awaited: dict[str, Callable[[], object]] = {}

if hasattr(os, "register_at_fork"):  # a child forked in mid-compilation would inherit held locks
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a small function that kernels may call."""
    _unregistered.append(function)
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a serial loop that releases the interpreter lock.

    The annotations (`int`, `float`, `bool` and the numbered names of `bayesift.arrays`) are its
    only signature: an array of another dtype or layout is a TypeError, not a second compilation.
    Numba is imported at the first call, and its code is cached where a folder is writable.
    Under NUMBA_DISABLE_JIT=1 the loop runs as plain Python, so it must be right as that too.
    """
    compiled: Callable[P, R] | None = None

    def load() -> None:
        nonlocal compiled
        with _lock:
            awaited.pop(function.__module__, lambda: None)()
            compiled = compiled or _compile(function)

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        if compiled is None:
            if _interpreting.get():
                return function(*arguments, **keywords)
            _uninterrupted(load)
            assert compiled is not None
        return compiled(*arguments, **keywords)

    _loaders[function.__module__].append(load)
    return call


def compile_module(module: ModuleType) -> None:
    """Compile or load each kernel that the module defines."""
    for load in _loaders[module.__name__]:
        load()


@contextmanager
def interpreted() -> Iterator[None]:
    """Run kernels that are not loaded yet as plain Python, which for a few rows is quicker than
    starting Numba."""
    token = _interpreting.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _interpreting.reset(token)


def _uninterrupted(work: Callable[[], None]) -> None:
    """Wait for `work` on a thread of its own, which finishes it even if the wait is interrupted.

    Inside Numba, a KeyboardInterrupt may be lost in a callback, or leave its tables half built.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run).start()
    return done.result()


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    import numba
    from numba.core import event
    from numba.extending import register_jitable

    import bayesift.compute.simd_code  # noqa: F401

    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # machine code overflows in silence too
    while _unregistered:
        register_jitable(forceinline=True, **OPTIONS)(_unregistered.pop())

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            log.info(
                "Compiling for this machine. Later runs skip this, if a cache folder is writable."
            )
            if caching and on_cache_miss:
                on_cache_miss()

        def on_end(self, _: object) -> None:
            pass

    # Numba's cache watches only a kernel's own file, and names its entry after the function.
    function.__qualname__ = f"{function.__name__}_{_source_checksum()}"
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    build = functools.partial(numba.njit, signature, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    compiled: Callable[P, R]
    caching = True
    with event.install_listener("numba:compile", Announcer()):
        try:
            with _checked_cache(function):
                compiled = build(cache=True)(function)
        except (RuntimeError, OSError):  # no cache folder is writable, or the disk is full
            caching = False
            compiled = build()(function)
    return compiled


@contextmanager
def _checked_cache(function: Callable[..., Any]) -> Iterator[None]:
    """Delete a kernel's damaged cache files before it is loaded, and checksum new ones after.

    Numba would run garbled machine code. Its files are pickles, which ignore a CRC at their end.
    """
    import numba

    folder = Path(numba.njit(cache=True)(function).stats.cache_path)
    pattern = f"*.{function.__qualname__}-*.nb[ic]"
    for path in folder.glob(pattern):
        if not _ends_in_crc(path.read_bytes()):
            path.unlink(missing_ok=True)
    yield
    for path in folder.glob(pattern):
        if not _ends_in_crc(path.read_bytes()):
            with path.open("rb+") as file:
                file.write(zlib.crc32(file.read()).to_bytes(4))


def _ends_in_crc(content: bytes) -> bool:
    return len(content) > 4 and zlib.crc32(content[:-4]).to_bytes(4) == content[-4:]


@functools.cache
def _source_checksum() -> str:
    """The CRC of this folder's sources, which hold every kernel and all that one may inline."""
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, paths))):x}"


def _numba_type(hint: Any) -> Any:
    from numba import types

    scalars = {int: types.int64, float: types.float64, bool: types.boolean}
    if hint in scalars:
        return scalars[hint]
    _, dtype, dimensions, access = get_args(hint)
    return types.Array(getattr(types, dtype), dimensions, "C", readonly=access == "in")
