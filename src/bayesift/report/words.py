"""The report's sentences: the title, the data, the notices and the methods."""

import platform
from importlib import import_module
from numbers import Integral

import numpy as np

from bayesift import __version__, text
from bayesift.report.phrases import quoted, redacted, share, subtitle
from bayesift.report.study import Study
from bayesift.report.style import short
from bayesift.table.kinds import Kind
from bayesift.text import counted, joined

LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "numba": "Numba", "matplotlib": "Matplotlib"}
ADJECTIVES = {Kind.NUMBER: "numeric", Kind.CATEGORY: "categorical"}


def title(study: Study) -> tuple[str, str]:
    """The title and the line under it."""
    result, origin = study.result, study.result.origin
    sizes = counted(result.rows, "row"), counted(len(study.names), "class", "classes")
    heading = f"Predicting {short(origin.target, 60)}" if origin.target else "Classification report"
    return heading, subtitle(origin.source, *sizes, result.scheme)


def notices(study: Study, identifiers: bool) -> list[str]:
    """Unless `identifiers` are wanted, they quote only the names of columns and classes."""
    origin = study.result.origin
    public = *origin.columns, *study.result.data.schema.names, *study.names, origin.target
    return redacted(origin.notices, origin.files, public, identifiers)


def data(study: Study) -> str:
    result, schema = study.result, study.result.data.schema
    words = f"The model was tested on {counted(result.rows, 'row')}"
    if result.data.groups is not None and not study.is_sample:
        words += f" in {counted(np.count_nonzero(np.bincount(result.data.groups)), 'group')}"
    if not np.isclose(result.weight, result.rows):
        words += f" (a total weight of {text.count(result.weight)})"
    if not schema.names:
        return words + "."
    kinds = [kind for kind in Kind if kind in schema.kinds]
    columns = [counted(schema.kinds.count(k), f"{ADJECTIVES.get(k, k)} column") for k in kinds]
    words += f", with {joined(columns)}{' in its panel' * bool(result.panel)}."
    whole, missing = len(study.rows) >= result.rows, study.missing_shares
    if not missing.any():
        return words + (" No value is missing." if whole else " A sample has no missing values.")
    worst, count = missing.argmax(), np.count_nonzero(missing)
    others = f"{count:,} columns, most of all in " * bool(count > 1)
    return (
        f"{words} Values are missing in {others}{quoted(schema.names[worst])} "
        f"({share(missing[worst])} of {'rows' if whole else 'a sample'}). Those rows are kept."
    )


def methods(study: Study) -> str:
    result, libraries = study.result, dict(LIBRARIES)
    if result.model is None:
        libraries["sklearn"] = "scikit-learn"
    given = result.model.settings.items() if result.model else ()
    settings = ", ".join(
        f"{name}={short(repr(value), 80)}" for name, value in given if value is not None
    )
    seed = f", with seed {result.random_state}" * isinstance(result.random_state, Integral)
    versions = [
        f"{name} {import_module(package).__version__}" for package, name in libraries.items()
    ]
    repeated, held_out = "repeated" in result.scheme, not result.origin.has_training_rows
    widened = [
        *["the likeness of rows within a group"] * (result.data.groups is not None),
        *["the folds' shared training rows"] * result.cross_validated,
    ]
    applicable = {
        f"The {result.name} model{f' ({settings})' * bool(settings)} was assessed by "
        f"{result.scheme}{seed}.": True,
        "Every score comes from rows that were held out of the fit.": held_out,
        "Counts are means over the repeats, and curves come from the first.": repeated,
        "The accuracy's interval is Clopper and Pearson's"
        f"{f', widened for {joined(widened)}' * bool(widened)}.": True,
        "The confusion statistics are defined as in R's caret package.": True,
        "The AUC's interval is a score interval from DeLong's variance between independent "
        "units.": result.probabilistic,
        "Classes are weighted to the given priors.": result.statistics.at_priors,
        "Each decision is the one of least expected cost.": result.stakes.costs is not None,
        "Importance and effects describe the model fitted to all training rows.": result.model,
        f"The software was bayesift {__version__} on Python {platform.python_version()}, with "
        f"{joined(versions)}.": True,
    }
    return " ".join(sentence for sentence, applies in applicable.items() if applies)
