"""bayesift predict"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import Annotated, Any

from typer import Argument

from bayesift.cli.help import Purpose
from bayesift.cli.options import (
    DecisionOptions,
    FileOptions,
    Json,
    ModelFile,
    Scheduler,
    Texts,
    ThresholdOptions,
    option,
)
from bayesift.cli.paths import check_output
from bayesift.errors import InputError
from bayesift.progress import task


def predict(
    *,
    model: ModelFile,
    data: Annotated[list[str], Argument(help="The rows to classify.", metavar="DATA")],
    output: Annotated[
        str | None,
        option(
            "A .csv, .xlsx or .parquet file, or else standard output.",
            "FILE",
            "-o",
            "--output",
            under=Purpose.OUTPUT,
        ),
    ] = None,
    explain: Annotated[
        bool, option("Add each column's evidence.", None, "--explain", under=Purpose.OUTPUT)
    ] = False,
    decisions: DecisionOptions,
    point: ThresholdOptions,
    carry: Annotated[
        Texts, option("Copy this column too, like the identifiers.", "COLUMN", under=Purpose.OUTPUT)
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
    files: FileOptions,
) -> None:
    """Classify new rows, with each class's probability."""
    from bayesift.cli.settings import decision_settings
    from bayesift.files.writing import write_table
    from bayesift.model.decision import Policy
    from bayesift.model.file import read_model
    from bayesift.predicting.predictor import Predictor

    if json and output:
        raise InputError("--json prints to standard output. For a file, give -o FILE.jsonl.")
    check_output(output, [model, *data, files.labels])
    policy = Policy.of(read_model(model), **decision_settings(decisions), **vars(point))
    options = vars(files) | {"scheduler": scheduler}
    with closing(Predictor(policy, explain, carry or []).run(data, options)) as answers:
        blocks: Iterator[Any] = answers
        with ExitStack() as bar:
            bar.enter_context(task("Predicting"))
            if output in (None, "-") and sys.stdout.isatty():  # the rows show the progress
                blocks = chain([*islice(answers, 1)], answers)
                bar.close()
            _print_json(blocks) if json else write_table(blocks, output)


def _print_json(blocks: Iterator[Any]) -> None:
    opening = "["
    for block in blocks:
        if block.height:
            sys.stdout.write(opening + block.write_json()[1:-1])
            opening = ","
    print("]", flush=True)
