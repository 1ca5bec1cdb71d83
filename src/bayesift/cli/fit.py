"""bayesift fit"""

from typing import Annotated, Any

from bayesift.cli.compiling import compiling_ahead
from bayesift.cli.help import Purpose
from bayesift.cli.options import (
    MODEL_HELP,
    DecisionOptions,
    FileOptions,
    Json,
    ModelOptions,
    Priors,
    ThresholdOptions,
    TrainingOptions,
    option,
)
from bayesift.errors import InputError
from bayesift.progress import task
from bayesift.report.terminal import tell


@compiling_ahead()
def fit(
    *,
    source: TrainingOptions,
    output: Annotated[
        str, option("The model file to write.", "FILE", "-o", "--output", under=Purpose.OUTPUT)
    ],
    model: Annotated[str | None, option(MODEL_HELP, "NAME", under=Purpose.MODEL)] = None,
    calibrate: Annotated[
        bool,
        option(
            "Calibrate (the default), or keep the textbook probabilities.",
            None,
            "--calibrate/--no-calibrate",
            under=Purpose.MODEL,
        ),
    ] = True,
    one_class: Annotated[
        bool,
        option(
            "All rows are of one class: learn to reject others.",
            None,
            "--one-class",
            under=Purpose.DATA,
        ),
    ] = False,
    priors: Priors = None,
    point: ThresholdOptions,
    json: Json = False,
    settings: ModelOptions,
    files: FileOptions,
) -> None:
    """Fit and calibrate a model on all rows, and save it."""
    from bayesift.cli.saving import check_model_output, save
    from bayesift.cli.settings import decision_settings, make_recipes, training_table
    from bayesift.fitting.pipeline import train
    from bayesift.sources.opening import open_dataset

    check_model_output(output, [*(source.data or ()), files.labels])
    given = decision_settings(DecisionOptions(priors))
    recipe, *others = make_recipes([model] if model else None, settings, calibrate, **given)
    if others:
        raise InputError("fit takes one --model. To compare several, use evaluate.")
    vars(recipe).update(vars(point))
    table, options = training_table(source, files)
    how: dict[str, Any] = {"seed": settings.seed, "n_jobs": settings.jobs}
    with task("Reading and checking"):
        if one_class:
            from bayesift.sources.one_class import open_one_class

            dataset = open_one_class(table, source.target, options, **how)
        else:
            dataset = open_dataset(table, source.target, **how, **options)
    with task(f"Fitting {recipe.name}"):
        fitted = train(recipe, dataset)
    if one_class and not (fitted.calibration and fitted.calibration.novelty):
        raise InputError(
            "--one-class needs a calibration, on rows that vary, to measure distances by. Give it "
            "more rows, and leave out --no-calibrate."
        )
    save(fitted, output, json)
    if one_class:
        tell("Give predict --unknown-rate 0.05 to reject rows at 5% false alarms.")
