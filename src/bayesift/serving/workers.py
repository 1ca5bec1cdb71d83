"""Processes for files and long requests, which in a thread would hold the interpreter lock."""

import asyncio
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from bayesift import limits
from bayesift.errors import InputError, TooLarge
from bayesift.serving.answering import Answerer

T = TypeVar("T")

PROCESSES = 2  # so that a small file need not wait for a large one

_answerer: Answerer  # a worker's own


class Workers:
    """Each has the model, and refuses a file that unpacks to more than `most_bytes`."""

    def __init__(self, answerer: Answerer, most_bytes: int) -> None:
        # Workers end when this pipe is closed, by `stop` or by the server's death.
        watched, self._held = multiprocessing.Pipe(duplex=False)
        self._arguments = answerer, most_bytes, watched
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")  # Polars hangs after a fork
        return ProcessPoolExecutor(PROCESSES, context, _start, self._arguments)

    def start(self) -> None:
        """Have one process load the model now. The other starts when this one is first busy."""
        self._pool.submit(os.getpid)

    def stop(self) -> None:
        self._held.close()
        self._pool.shutdown(cancel_futures=True)

    async def run(self, method: Callable[..., T], *arguments: Any) -> T:
        """A method of `Answerer`. If its process dies, later requests get new ones."""
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(_call, method, *arguments))
        except BrokenProcessPool:
            self._pool = self._new_pool() if pool is self._pool else self._pool
            raise InputError(
                "The reading stopped, most likely for lack of memory. Send the rows again, in "
                "smaller parts or as CSV."
            ) from None


def too_large(most_bytes: int) -> TooLarge:
    return TooLarge(
        f"This server takes up to {most_bytes / 1e6:g} MB at a time, packed or unpacked, and this "
        "is more. Send it in parts, or start the server with a higher --max-upload."
    )


def _start(answerer: Answerer, most_bytes: int, watched: Connection) -> None:
    global _answerer
    _answerer, limits.MAX_UNPACKED_BYTES = answerer, most_bytes
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    warnings.simplefilter("ignore")  # one may quote a row
    threading.Thread(target=_end_on_closing, args=[watched], daemon=True).start()
    answerer.warm()


def _end_on_closing(watched: Connection) -> None:
    wait([watched])
    os._exit(0)


def _call(method: Callable[..., T], *arguments: Any) -> T:
    try:
        return method(_answerer, *arguments)
    except TooLarge:
        raise too_large(limits.MAX_UNPACKED_BYTES) from None
