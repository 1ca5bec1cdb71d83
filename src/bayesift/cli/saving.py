"""How `fit` and `merge` save a model."""

from collections.abc import Iterable

from bayesift.cli.paths import check_output
from bayesift.errors import InputError
from bayesift.model.description import describe_model, model_sections
from bayesift.model.file import write_model
from bayesift.model.model import Model
from bayesift.report.terminal import show, show_json


def check_model_output(output: str, inputs: Iterable[str | None]) -> None:
    if output == "-":
        raise InputError(
            "A model cannot go to standard output. Give -o a name, such as model.bayes."
        )
    check_output(output, inputs)


def save(model: Model, output: str, json: bool) -> None:
    write_model(model, output)
    found = describe_model(model)
    if json:
        show_json({"file": output} | found)
    else:
        show([f"Wrote {output}. {model_sections(found)[0]}"])
