"""The options that commands share, as dataclasses that a command takes whole."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

from typer import Argument, Option

from bayesift.recipes.catalogue import DEFAULT, MODELS

Texts = list[str] | None


def option(help_text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=help_text, metavar=metavar, show_default=False)


Json = Annotated[bool, option("Print JSON.", None, "--json")]
Scheduler = Annotated[str | None, option("Work on the Dask cluster at this address.", "ADDRESS")]
Priors = Annotated[Texts, option("Such as yes=0.05,no=0.95, or equal.", "CLASS=P,...")]
MODEL_HELP = f"One of {', '.join(MODELS)}. The default is {DEFAULT}."


@dataclass(frozen=True)
class FileOptions:
    """The fields of `ReadOptions`."""

    header: Annotated[
        bool | None, option("Whether the first row has names.", None, "--header/--no-header")
    ] = None
    separator: Annotated[str | None, option("A character, or tab or space.", "MARK")] = None
    decimal: Annotated[str | None, option("point or comma.", "MARK")] = None
    encoding: Annotated[str | None, option("Such as utf-8, windows-1252 or gbk.", "NAME")] = None
    sheet: Annotated[str | None, option("A workbook's sheet, by name or position.", "NAME")] = None
    missing: Annotated[Texts, option("A text that marks a missing value.", "TEXT")] = None
    categorical: Annotated[Texts, option("Read this column as categories.", "COLUMN")] = None
    numeric: Annotated[Texts, option("Read this column as numbers.", "COLUMN")] = None
    text: Annotated[Texts, option("Read this column as free text.", "COLUMN")] = None
    drop: Annotated[Texts, option("Leave this column out.", "COLUMN")] = None
    exact_spelling: Annotated[
        bool | None, option("Keep texts that differ by case apart.", None, "--exact-spelling")
    ] = None
    transpose: Annotated[
        bool | None, option("The file has a sample in each column.", None, "--transpose")
    ] = None
    labels: Annotated[
        str | None, option("A table of classes, joined by the sample's name.", "FILE")
    ] = None


@dataclass(frozen=True)
class TrainingOptions:
    data: Annotated[
        Texts, Argument(help="A file, several, a folder, or - for standard input.", metavar="DATA")
    ] = None
    target: Annotated[
        str | None, option("The column of classes: a name, or a position from 1.", "COLUMN")
    ] = None
    example: Annotated[str | None, option("wine or iris, in place of DATA.", "NAME")] = None
    group: Annotated[
        str | None, option("Keep rows with the same value here in one fold.", "COLUMN")
    ] = None
    keep: Annotated[Texts, option("Use a column that looks like an identifier.", "COLUMN")] = None
    find_units: Annotated[
        bool,
        option(
            "Keep subjects, replicates and copies whole, where the table shows them.",
            None,
            "--find-units/--no-find-units",
        ),
    ] = True
    scheduler: Scheduler = None


@dataclass(frozen=True)
class ModelOptions:
    shrinkage: Annotated[str | None, option("auto, or 0 (textbook) to 1.", "SHARE")] = None
    alpha: Annotated[float | None, option("Added to the counts of levels.", "COUNT")] = None
    pooling: Annotated[str | None, option("rda: auto, or 0 (qda) to 1 (lda).", "SHARE")] = None
    distribution: Annotated[
        Texts, option("naive: auto, a name such as kernel, or COLUMN=NAME.", "NAME")
    ] = None
    components: Annotated[
        str | None, option("pca-naive: a count, a share, kaiser, elbow or all.", "RULE")
    ] = None
    pca_scale: Annotated[
        bool | None,
        option("pca-naive: whether to standardise first.", None, "--pca-scale/--no-pca-scale"),
    ] = None
    increasing: Annotated[
        Texts, option("scorecard: the positive class may only rise with it.", "COLUMN")
    ] = None
    decreasing: Annotated[Texts, option("scorecard: or only fall.", "COLUMN")] = None
    max_bins: Annotated[int | None, option("scorecard: of a column (default 8).", "N")] = None
    reasons: Annotated[int | None, option("scorecard: reason codes (default 3).", "N")] = None
    points_to_double: Annotated[
        float | None, option("scorecard: whole points, so many to double the odds.", "POINTS")
    ] = None
    even_points: Annotated[float | None, option("scorecard: at even odds.", "POINTS")] = None
    impute: Annotated[
        str | None, option("bagged: fill missing values by bagged trees.", "METHOD")
    ] = None
    spectra: Annotated[
        str | None, option("Preprocess spectra: auto, none, snv, snv-derivative, ...", "METHOD")
    ] = None
    scale: Annotated[str | None, option("minmax or standard.", "METHOD")] = None
    max_columns: Annotated[int | None, option("Choose and use only so many.", "N")] = None
    seed: Annotated[int, Option(min=0, help="For folds and samples.", metavar="N")] = 0
    jobs: Annotated[int | None, option("Threads. The default is one a core.", "N")] = None


@dataclass(frozen=True)
class ThresholdOptions:
    threshold: Annotated[
        float | None, option("Answer the positive class from this probability up.", "P")
    ] = None
    sensitivity: Annotated[
        float | None, option("Choose the threshold that finds this share of it.", "SHARE")
    ] = None
    specificity: Annotated[
        float | None, option("Or the one that clears this share of the other.", "SHARE")
    ] = None
    positive: Annotated[str | None, option("The class to state sensitivity for.", "CLASS")] = None


@dataclass(frozen=True)
class DecisionOptions:
    priors: Priors = None
    costs: Annotated[
        Texts, option("Such as yes:no=10. Other errors cost 1.", "TRUTH:DECISION=COST,...")
    ] = None
    error_rate: Annotated[
        float | None, option("Mark rows 'unsure', with candidates wrong this often.", "RATE")
    ] = None
    unknown_rate: Annotated[
        float | None, option("Mark rows 'unknown', with this many false alarms.", "RATE")
    ] = None


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter spread into its fields, as Typer wants them."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(kind := parameter.annotation) and isinstance(kind, type):
            groups[name] = kind
            parameters += inspect.signature(kind).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(**{field: values.pop(field) for field in kind.__dataclass_fields__})
        command(**values)

    spread = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return run
