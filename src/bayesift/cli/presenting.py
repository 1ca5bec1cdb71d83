"""How `evaluate` and `assess` give their result."""

from typing import Any

from bayesift.progress import task
from bayesift.report.terminal import show, show_json, tell


def present(result: Any, report: str | None, identifiers: bool, json: bool) -> None:
    """Write the report, if one is asked for, and print the result."""
    if report:
        from bayesift.report.page import write_report

        with task("Writing the report"):
            write_report(result, report, identifiers=identifiers)
    if json:
        show_json(result.to_dict())
    else:
        show(result.sections())
    if report:
        tell(f"Wrote {report}.")
