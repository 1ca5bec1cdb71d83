"""bayesift reproduce"""

from typing import Annotated

from bayesift.cli.compiling import compiling_ahead
from bayesift.cli.help import Purpose
from bayesift.cli.options import Report, option
from bayesift.cli.paths import check_output
from bayesift.progress import task
from bayesift.report.terminal import show, tell


@compiling_ahead()
def reproduce(
    *,
    data: Annotated[
        str | None,
        option("A folder with the UCI files, or a diabetes table.", "FOLDER", under=Purpose.DATA),
    ] = None,
    report: Report = None,
) -> None:
    """Repeat the Wine tutorial and the PCA-NBC paper, with their figures beside ours."""
    from bayesift.reproduce.experiments import as_sections, run_experiments, write_page

    check_output(report, [data])
    with task("Repeating the experiments"):
        chapters = run_experiments(data)
    if report:
        with task("Writing the report"):
            write_page(chapters, report)
    show(as_sections(chapters))
    if report:
        tell(f"Wrote {report}.")
