"""bayesift evaluate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesift.cli.compiling import compiling_ahead
from bayesift.cli.help import Purpose
from bayesift.cli.options import (
    MODEL_HELP,
    By,
    DecisionOptions,
    FileOptions,
    Identifiers,
    Json,
    ModelOptions,
    Report,
    Texts,
    ThresholdOptions,
    TrainingOptions,
    option,
)
from bayesift.cli.paths import check_output
from bayesift.cli.presenting import present
from bayesift.errors import InputError
from bayesift.progress import task
from bayesift.recipes.catalogue import MODELS
from bayesift.report.terminal import tell


@compiling_ahead()
def evaluate(
    *,
    source: TrainingOptions,
    model: Annotated[
        Texts, option(f"{MODEL_HELP} Repeat it to compare.", "NAME", under=Purpose.MODEL)
    ] = None,
    cv: Annotated[
        str | None,
        option("Folds (default 10), or loo for leave-one-out.", "N|loo", under=Purpose.VALIDATION),
    ] = None,
    repeats: Annotated[
        int,
        Option(help="Rounds of cross-validation.", metavar="N", rich_help_panel=Purpose.VALIDATION),
    ] = 1,
    test: Annotated[
        str | None,
        option("Score on this file, in place of folds.", "FILE", under=Purpose.VALIDATION),
    ] = None,
    time: Annotated[
        str | None,
        option("Train on the past, and test on what follows.", "COLUMN", under=Purpose.VALIDATION),
    ] = None,
    by: By = None,
    point: ThresholdOptions,
    permutations: Annotated[
        int, option("Test against N shuffles of the labels.", "N", under=Purpose.VALIDATION)
    ] = 0,
    report: Report = None,
    predictions: Annotated[
        str | None, option("Write each row's held-out answer.", "FILE", under=Purpose.OUTPUT)
    ] = None,
    identifiers: Identifiers = False,
    json: Json = False,
    calibrate: Annotated[
        bool,
        option(
            "Calibrate each fold as fit would (the default), or not.",
            None,
            "--calibrate/--no-calibrate",
            under=Purpose.MODEL,
        ),
    ] = True,
    decisions: DecisionOptions,
    settings: ModelOptions,
    files: FileOptions,
) -> None:
    """Measure a model on rows that it has not seen."""
    from bayesift.cli.settings import decision_settings, make_recipes, training_table
    from bayesift.validation.comparison import Comparison
    from bayesift.validation.evaluate import evaluate_models, refuse_model_files

    for output in report, predictions:
        check_output(output, [*(source.data or ()), test, files.labels])
    if predictions is not None:
        _check_predictions(predictions, report)
    if test and (repeats > 1 or cv):
        tell("Note: --test takes the place of folds, so --cv and --repeats are not used.")
    refuse_model_files([*(source.data or ()), *(n for n in model or () if n not in MODELS)])
    rule = decision_settings(decisions)
    recipes = make_recipes(model, settings, calibrate)
    table, options = training_table(source, files)
    options |= {"cv": int(cv) if cv and cv.isdecimal() else cv, "repeats": repeats, "test": test}
    options |= {"time": time, "by": by, "permutations": permutations, "random_state": settings.seed}
    with task("Evaluating"):
        results = evaluate_models(recipes, table, source.target, **options, **rule, **vars(point))
    result = results[0] if len(results) == 1 else Comparison.of(results)
    if predictions:
        best = result.best if isinstance(result, Comparison) else result
        with task("Writing the predictions"):
            best.write_predictions(predictions)
    present(result, report, identifiers, json)
    if predictions:
        tell(f"Wrote {predictions}.")


def _check_predictions(path: str, report: str | None) -> None:
    """Before the work starts."""
    from bayesift.files.writing import writer_for

    if path in ("-", report):
        raise InputError(f"--predictions is {path!r}. Give it a file of its own, such as held.csv.")
    writer_for(Path(path))
