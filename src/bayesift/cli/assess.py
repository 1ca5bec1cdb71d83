"""bayesift assess"""

from typing import Annotated, Any

from typer import Argument

from bayesift.cli.help import Purpose
from bayesift.cli.options import (
    By,
    DecisionOptions,
    FileOptions,
    Identifiers,
    Json,
    ModelFile,
    Report,
    Scheduler,
    ThresholdOptions,
    option,
)
from bayesift.cli.paths import check_output
from bayesift.cli.presenting import present
from bayesift.progress import task


def assess(
    *,
    model: ModelFile,
    data: Annotated[list[str], Argument(help="New rows, labelled or not.", metavar="DATA")],
    target: Annotated[
        str | None,
        option("The column of classes, if not named as in training.", "COLUMN", under=Purpose.DATA),
    ] = None,
    group: Annotated[
        str | None, option("The column of subjects, for intervals.", "COLUMN", under=Purpose.DATA)
    ] = None,
    by: By = None,
    point: ThresholdOptions,
    report: Report = None,
    identifiers: Identifiers = False,
    json: Json = False,
    decisions: DecisionOptions,
    scheduler: Scheduler = None,
    files: FileOptions,
) -> None:
    """Check a saved model on new rows: drift, and scores if they have labels."""
    from bayesift.cli.settings import decision_settings
    from bayesift.validation.assess import assess as assess_model

    check_output(report, [model, *data, files.labels])
    options: dict[str, Any] = vars(files) | decision_settings(decisions) | {"scheduler": scheduler}
    with task("Assessing"):
        seen = assess_model(model, data, target, groups=group, by=by, **vars(point), **options)
    present(seen, report, identifiers, json)
