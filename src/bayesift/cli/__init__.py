"""The command line as a process: its signals, its messages and its exit status."""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bayesift import progress
from bayesift.cli.progress_bars import ProgressBars
from bayesift.cli.stopping import restore_signals, stop_on_signals
from bayesift.errors import InputError, Notice
from bayesift.report.terminal import tell

# New objects between two searches for cycles: more than all the imports of a command make.
GARBAGE_OBJECTS = 1_000_000


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gives a message and status 2."""
    bars = ProgressBars()
    if arguments is None:
        stop_on_signals(bars.erase)
        # Imports make many objects and no garbage. Searching them, on the way and again at exit,
        # would take a third of a short run.
        gc.set_threshold(GARBAGE_OBJECTS)
        atexit.register(gc.freeze)
    from bayesift.cli.application import make_application

    try:
        with _telling(bars):
            make_application()(arguments, prog_name="bayesift")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Use fewer columns, the naive model or a larger machine.")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        _fail(f"{error.filename or 'The output'}: {error.strerror or error}.")
    finally:
        restore_signals()


def _fail(message: str) -> None:
    tell(f"Error: {message}")
    raise SystemExit(2)


@contextmanager
def _telling(bars: ProgressBars) -> Iterator[None]:
    """Send notices, the log and progress to standard error, each message once."""
    told: set[str] = set()

    def once(message: str) -> None:
        if message not in told:
            told.add(message)
            tell(message)

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            once(record.getMessage())

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        once(f"Note: {message}")

    log, handler = logging.getLogger("bayesift"), Handler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    token = progress.watcher.set(bars.watch if sys.stderr.isatty() else None)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", Notice)
            warnings.showwarning = show_warning
            yield
    finally:
        progress.watcher.reset(token)
        log.removeHandler(handler)
