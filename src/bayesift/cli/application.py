"""The Typer application. Each command imports its work when it runs, so that help comes quickly."""

import importlib
from typing import Annotated

import typer

from bayesift import __version__
from bayesift.cli.help import GroupedCommand
from bayesift.cli.options import flattened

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


def make_application() -> typer.Typer:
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
