"""The options that commands share, as dataclasses that a command takes whole."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

from typer import Argument, Option

from bayesift.cli.help import Purpose
from bayesift.recipes.catalogue import DEFAULT, MODELS

Texts = list[str] | None


def option(
    help_text: str, metavar: str | None = None, *names: str, under: Purpose = Purpose.OTHER
) -> Any:
    return Option(
        *names, help=help_text, metavar=metavar, show_default=False, rich_help_panel=under
    )


Json = Annotated[bool, option("Print JSON.", None, "--json", under=Purpose.OUTPUT)]
Scheduler = Annotated[str | None, option("Work on the Dask cluster at this address.", "ADDRESS")]
Priors = Annotated[
    Texts,
    option(
        "The classes' shares in use: yes=0.05,no=0.95, or equal.",
        "CLASS=P,...",
        under=Purpose.DECISIONS,
    ),
]
Costs = Annotated[
    Texts,
    option(
        "Such as yes:no=10. Other errors cost 1.",
        "TRUTH:DECISION=COST,...",
        under=Purpose.DECISIONS,
    ),
]
Keep = Annotated[
    Texts,
    option(
        "Use a column that would be set aside, as an identifier is.",
        "COLUMN",
        under=Purpose.COLUMNS,
    ),
]
Report = Annotated[
    str | None, option("Write a report to share.", "FILE.html", under=Purpose.OUTPUT)
]
Identifiers = Annotated[
    bool,
    option("Let the report name its worst rows.", None, "--identifiers", under=Purpose.OUTPUT),
]
By = Annotated[
    str | None,
    option("Also score each value of this column.", "COLUMN", under=Purpose.VALIDATION),
]
ModelFile = Annotated[str, Argument(help="A file that `bayesift fit` wrote.", metavar="MODEL")]
MODEL_HELP = f"One of {', '.join(MODELS)}. The default is {DEFAULT}."


@dataclass(frozen=True)
class FileOptions:
    """The fields of `ReadOptions`."""

    header: Annotated[
        bool | None,
        option(
            "Whether the first row has names.", None, "--header/--no-header", under=Purpose.FILES
        ),
    ] = None
    separator: Annotated[
        str | None, option("A character, or tab or space.", "MARK", under=Purpose.FILES)
    ] = None
    decimal: Annotated[str | None, option("point or comma.", "MARK", under=Purpose.FILES)] = None
    encoding: Annotated[
        str | None, option("Such as utf-8, windows-1252 or gbk.", "NAME", under=Purpose.FILES)
    ] = None
    sheet: Annotated[
        str | None, option("A workbook's sheet, by name or position.", "NAME", under=Purpose.FILES)
    ] = None
    missing: Annotated[
        Texts, option("A text that marks a missing value.", "TEXT", under=Purpose.COLUMNS)
    ] = None
    categorical: Annotated[
        Texts, option("Read this column as categories.", "COLUMN", under=Purpose.COLUMNS)
    ] = None
    numeric: Annotated[
        Texts, option("Read this column as numbers.", "COLUMN", under=Purpose.COLUMNS)
    ] = None
    text: Annotated[
        Texts, option("Read this column as free text.", "COLUMN", under=Purpose.COLUMNS)
    ] = None
    drop: Annotated[Texts, option("Leave this column out.", "COLUMN", under=Purpose.COLUMNS)] = None
    exact_spelling: Annotated[
        bool | None,
        option(
            "Keep texts that differ by case apart.", None, "--exact-spelling", under=Purpose.COLUMNS
        ),
    ] = None
    transpose: Annotated[
        bool | None,
        option("The file has a sample in each column.", None, "--transpose", under=Purpose.FILES),
    ] = None
    labels: Annotated[
        str | None,
        option("A table of classes, joined by the sample's name.", "FILE", under=Purpose.DATA),
    ] = None


@dataclass(frozen=True)
class TrainingOptions:
    data: Annotated[
        Texts, Argument(help="A file, several, a folder, or - for standard input.", metavar="DATA")
    ] = None
    target: Annotated[
        str | None,
        option(
            "The column of classes: a name, or a position from 1.", "COLUMN", under=Purpose.DATA
        ),
    ] = None
    example: Annotated[
        str | None, option("wine or iris, in place of DATA.", "NAME", under=Purpose.DATA)
    ] = None
    group: Annotated[
        str | None,
        option("Keep rows with the same value here in one fold.", "COLUMN", under=Purpose.DATA),
    ] = None
    keep: Keep = None
    find_units: Annotated[
        bool,
        option(
            "Keep subjects, replicates and copies whole, where the table shows them.",
            None,
            "--find-units/--no-find-units",
            under=Purpose.DATA,
        ),
    ] = True
    scheduler: Scheduler = None


@dataclass(frozen=True)
class ModelOptions:
    shrinkage: Annotated[
        str | None, option("auto, or 0 (textbook) to 1.", "SHARE", under=Purpose.SETTINGS)
    ] = None
    alpha: Annotated[
        float | None, option("Added to the counts of levels.", "COUNT", under=Purpose.SETTINGS)
    ] = None
    pooling: Annotated[
        str | None, option("rda: auto, or 0 (qda) to 1 (lda).", "SHARE", under=Purpose.SETTINGS)
    ] = None
    distribution: Annotated[
        Texts,
        option(
            "naive: auto, a name such as kernel, or COLUMN=NAME.", "NAME", under=Purpose.SETTINGS
        ),
    ] = None
    components: Annotated[
        str | None,
        option(
            "pca-naive: a count, a share, kaiser, elbow or all.", "RULE", under=Purpose.SETTINGS
        ),
    ] = None
    pca_scale: Annotated[
        bool | None,
        option(
            "pca-naive: whether to standardise first.",
            None,
            "--pca-scale/--no-pca-scale",
            under=Purpose.SETTINGS,
        ),
    ] = None
    increasing: Annotated[
        Texts,
        option(
            "The positive class's odds may only rise with this column.",
            "COLUMN",
            under=Purpose.SCORECARD,
        ),
    ] = None
    decreasing: Annotated[
        Texts,
        option(
            "The positive class's odds may only fall with this column.",
            "COLUMN",
            under=Purpose.SCORECARD,
        ),
    ] = None
    max_bins: Annotated[
        int | None, option("The most bins of a column (default 8).", "N", under=Purpose.SCORECARD)
    ] = None
    reasons: Annotated[
        int | None, option("Reason codes for each row (default 3).", "N", under=Purpose.SCORECARD)
    ] = None
    points_to_double: Annotated[
        float | None,
        option(
            "Use whole points, of which so many double the odds.", "POINTS", under=Purpose.SCORECARD
        ),
    ] = None
    even_points: Annotated[
        float | None,
        option("The score at even odds (default 0).", "POINTS", under=Purpose.SCORECARD),
    ] = None
    impute: Annotated[
        str | None,
        option("bagged: fill missing values by bagged trees.", "METHOD", under=Purpose.STEPS),
    ] = None
    spectra: Annotated[
        str | None,
        option(
            "auto, none, snv, snv-derivative, log-ratio, ...",
            "METHOD",
            under=Purpose.STEPS,
        ),
    ] = None
    scale: Annotated[str | None, option("minmax or standard.", "METHOD", under=Purpose.STEPS)] = (
        None
    )
    max_columns: Annotated[
        int | None,
        option("Choose a panel of so many columns, and use only those.", "N", under=Purpose.MODEL),
    ] = None
    seed: Annotated[int, Option(min=0, help="For folds and samples.", metavar="N")] = 0
    jobs: Annotated[int | None, option("Threads. The default is one a core.", "N")] = None


@dataclass(frozen=True)
class ThresholdOptions:
    threshold: Annotated[
        float | None,
        option("Answer the positive class from this probability up.", "P", under=Purpose.DECISIONS),
    ] = None
    sensitivity: Annotated[
        float | None,
        option(
            "Choose the threshold that finds this share of positives.",
            "SHARE",
            under=Purpose.DECISIONS,
        ),
    ] = None
    specificity: Annotated[
        float | None,
        option(
            "Choose the threshold that clears this share of negatives.",
            "SHARE",
            under=Purpose.DECISIONS,
        ),
    ] = None
    positive: Annotated[
        str | None,
        option(
            "The positive class. By default yes, true or 1, or else the rarer.",
            "CLASS",
            under=Purpose.DECISIONS,
        ),
    ] = None


@dataclass(frozen=True)
class DecisionOptions:
    priors: Priors = None
    costs: Costs = None
    error_rate: Annotated[
        float | None,
        option(
            "Mark rows 'unsure', with candidates wrong this often.", "RATE", under=Purpose.DECISIONS
        ),
    ] = None
    unknown_rate: Annotated[
        float | None,
        option(
            "Mark rows 'unknown', with this many false alarms.", "RATE", under=Purpose.DECISIONS
        ),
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
