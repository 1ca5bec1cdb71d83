"""The command line. Each command imports its work when it runs, so that help comes quickly."""

import atexit
import gc
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from bayesift import __version__, progress
from bayesift.atomic import unwinding_on_signals
from bayesift.cli.help import GroupedCommand
from bayesift.cli.options import flattened
from bayesift.errors import InputError, Notice
from bayesift.report.terminal import progress_bar, tell

COMMANDS = (
    "evaluate",
    "fit",
    "predict",
    "assess",
    "serve",
    "inspect",
    "export",
    "merge",
    "reproduce",
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gives a message and status 2."""
    if arguments is None:
        # Imports make many objects and no garbage. Searching them, on the way and again at exit,
        # would take a third of a short run.
        gc.set_threshold(50_000, 20, 100)
        atexit.register(gc.freeze)
    try:
        with unwinding_on_signals(), _telling():
            _application()(arguments, prog_name="bayesift")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Use fewer columns, the naive model or a larger machine.")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        _fail(f"{error.filename or 'The output'}: {error.strerror or error}.")


def _fail(message: str) -> None:
    tell(f"Error: {message}")
    raise SystemExit(2)


def _application() -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_overview)
    for name in COMMANDS:
        command = getattr(importlib.import_module(f"bayesift.cli.{name}"), name)
        register = application.command(cls=GroupedCommand, no_args_is_help=name != "reproduce")
        register(flattened(command))
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bayesift {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Bayesian classification of tables.

    \b
    bayesift evaluate --example wine
    bayesift evaluate visits.xlsx --target disease --report report.html
    bayesift fit visits.xlsx --target disease -o model.bayes
    bayesift predict model.bayes new.csv -o predictions.csv
    bayesift assess model.bayes last-month.csv
    bayesift serve model.bayes
    """


@contextmanager
def _telling() -> Iterator[None]:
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
    token = progress.watcher.set(progress_bar if sys.stderr.isatty() else None)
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
