"""bayesift export"""

import sys
from typing import Annotated, Any

from bayesift.atomic import replacing
from bayesift.cli.help import Purpose
from bayesift.cli.options import (
    Costs,
    DecisionOptions,
    ModelFile,
    Priors,
    Texts,
    ThresholdOptions,
    option,
)
from bayesift.cli.paths import check_output
from bayesift.errors import InputError, suggestion
from bayesift.progress import task

FORMATS = "sql", "onnx"


def export(
    *,
    model: ModelFile,
    to: Annotated[str, option("sql or onnx.", "FORMAT", under=Purpose.OUTPUT)],
    output: Annotated[
        str | None,
        option(
            "The file to write, or else standard output.",
            "FILE",
            "-o",
            "--output",
            under=Purpose.OUTPUT,
        ),
    ] = None,
    dialect: Annotated[
        str | None, option("duckdb (default), postgres or sqlite.", "NAME", under=Purpose.SQL)
    ] = None,
    table: Annotated[
        str | None, option("The table to read (default samples).", "NAME", under=Purpose.SQL)
    ] = None,
    carry: Annotated[
        Texts, option("Copy this column, such as a key.", "COLUMN", under=Purpose.SQL)
    ] = None,
    priors: Priors = None,
    costs: Costs = None,
    point: ThresholdOptions,
) -> None:
    """Write a model as an SQL query or an ONNX graph."""
    import bayesift
    from bayesift.cli.settings import decision_settings
    from bayesift.model.decision import check_one_rule, with_aim
    from bayesift.model.file import read_model

    for_sql = {"dialect": dialect, "table": table, "carry": carry}
    given: dict[str, Any] = {name: value for name, value in for_sql.items() if value is not None}
    path, to = None if output == "-" else output, to.lower()
    _check(to, list(given), path)
    check_output(path, [model])
    settings = decision_settings(DecisionOptions(priors, costs))
    check_one_rule(settings.get("costs"), vars(point))
    fitted = with_aim(read_model(model), **vars(point))
    with task("Exporting"):
        if to == "sql":
            content = f"{bayesift.to_sql(fitted, **given, **settings)}\n".encode()
        else:
            content = bayesift.to_onnx(fitted, **settings).SerializeToString()
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def _check(to: str, for_sql: list[str], path: str | None) -> None:
    if to not in FORMATS:
        raise InputError(f"--to is {to!r}. {suggestion(to, FORMATS)}")
    if to == "onnx" and for_sql:
        raise InputError(f"--{for_sql[0]} applies only to SQL. Leave it out.")
    if to == "onnx" and path is None and sys.stdout.isatty():
        raise InputError("An ONNX graph is not text. Name a file for it: -o model.onnx")
