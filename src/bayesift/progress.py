"""How long work tells a watcher how far it is. Without a watcher it costs nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
Advance = Callable[[float], None]
Watcher = Callable[[str, float | None], AbstractContextManager[Advance]]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_current: ContextVar[Advance | None] = ContextVar("current", default=None)


@contextmanager
def task(title: str, total: float | None = None) -> Iterator[None]:
    """Work of `total` steps, if that is known, which code inside it reports by `advance`."""
    watch = watcher.get()
    if watch is None:
        yield
        return
    with watch(title, total) as step:
        token = _current.set(step)
        try:
            yield
        finally:
            _current.reset(token)


@contextmanager
def unwatched() -> Iterator[None]:
    """Work whose inner steps are not steps of the task around it."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def advance(steps: float = 1) -> None:
    if (step := _current.get()) is not None:
        step(steps)


def advancing(work: Callable[[T], R]) -> Callable[[T], R]:
    """`work`, with each call a step of the current task, on whichever thread it runs."""
    if (step := _current.get()) is None:
        return work

    def call(item: T) -> R:
        result = work(item)
        step(1)
        return result

    return call
