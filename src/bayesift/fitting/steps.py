"""The steps that a recipe's `impute`, `spectra` and `scale` ask for, and the dates of `auto`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesift.errors import InputError, suggestion
from bayesift.fitting.calendar import fit_calendar
from bayesift.fitting.spectra import FILTERS, fit_spectra
from bayesift.forms.column_subset import ColumnSubset
from bayesift.forms.step import Step
from bayesift.table.labelled import Labelled

METHODS = {
    "impute": ["bagged"],
    "spectra": ["auto", *FILTERS, "log-ratio"],
    "scale": ["minmax", "standard"],
}


def check_method(setting: str, method: Any) -> None:
    if not (isinstance(method, str) and method in METHODS[setting]):
        raise InputError(f"{setting} is {method!r}. {suggestion(method, METHODS[setting])}")


def fit_step(
    setting: str, method: Any, data: Labelled, random_state: Any, n_jobs: int | None
) -> Step | None:
    """None where the table has no use for it. Imputation and scaling never see the classes."""
    if setting == "dates":
        return fit_calendar(data)
    check_method(setting, method)
    if setting == "spectra":
        return fit_spectra(data, method)
    if setting == "scale":
        from bayesift.fitting.scaling import fit_scaling

        return fit_scaling(data.block, data.weights, method)
    from bayesift.fitting.bagging import fit_imputation

    options = {"random_state": random_state, "n_jobs": n_jobs}
    return fit_imputation(data.block, data.schema, data.weights, **options)


def derived(data: Labelled, steps: Sequence[Step]) -> Labelled:
    """The rows as the terms see them."""
    for step in steps:
        block = step.apply(data.block)
        if not isinstance(step, ColumnSubset):
            block = block.with_texts(data.block.texts)
        data = replace(data, schema=step.output_schema(data.schema), block=block)
    return data
