"""bayesift merge"""

from typing import Annotated

from typer import Argument

from bayesift.cli.help import Purpose
from bayesift.cli.options import Json, option
from bayesift.errors import InputError


def merge(
    *,
    models: Annotated[list[str], Argument(help="Two or more model files.", metavar="MODEL")],
    output: Annotated[
        str, option("The model file to write.", "FILE", "-o", "--output", under=Purpose.OUTPUT)
    ],
    json: Json = False,
) -> None:
    """Join models that were fitted apart, as if all their rows had been in one table."""
    from bayesift.cli.saving import check_model_output, save
    from bayesift.fitting.merging import merge_models
    from bayesift.model.file import read_model
    from bayesift.recipes.catalogue import recipe_of

    if len(models) < 2:
        raise InputError("merge needs two model files or more. Name the others too.")
    check_model_output(output, models)
    fitted = [read_model(path) for path in models]
    save(merge_models(recipe_of(fitted[0]), fitted, models), output, json)
