"""bayesift inspect"""

from typing import Annotated

from typer import Argument

from bayesift.cli.help import Purpose
from bayesift.cli.options import FileOptions, Json, Keep, option
from bayesift.progress import task
from bayesift.report.terminal import show, show_json


def inspect(
    *,
    paths: Annotated[list[str], Argument(help="A table or a model file.", metavar="DATA|MODEL")],
    target: Annotated[
        str | None, option("Also check against these classes.", "COLUMN", under=Purpose.DATA)
    ] = None,
    group: Annotated[
        str | None, option("The column of subjects.", "COLUMN", under=Purpose.DATA)
    ] = None,
    keep: Keep = None,
    json: Json = False,
    files: FileOptions,
) -> None:
    """Show how a table is read, or what a model holds."""
    from bayesift.files.options import ReadOptions
    from bayesift.model.description import describe_model, model_sections
    from bayesift.model.file import is_model_file, read_model
    from bayesift.report.inspection import describe_table, table_sections

    if paths[0].endswith(".bayes") or is_model_file(paths[0]):
        found, sections = describe_model(read_model(paths[0])), model_sections
    else:
        with task("Reading and checking"):
            found = describe_table(paths, target, group, keep or [], ReadOptions(**vars(files)))
        sections = table_sections
    if json:
        show_json(found)
    else:
        show(sections(found))
