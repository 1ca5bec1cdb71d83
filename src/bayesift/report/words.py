"""The report's sentences: the title, the data, the notices and the methods."""

import platform
import re
from importlib import import_module
from numbers import Integral
from pathlib import PurePath

import numpy as np

from bayesift import __version__, text
from bayesift.report.phrases import counted, joined, quoted, share
from bayesift.report.study import Study
from bayesift.report.style import short
from bayesift.table.kinds import Kind

LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "numba": "Numba", "matplotlib": "Matplotlib"}
ADJECTIVES = {Kind.NUMBER: "numeric", Kind.CATEGORY: "categorical"}
# A text as `repr` quotes it. An apostrophe within a word opens none.
QUOTATION = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def title(study: Study) -> tuple[str, str]:
    """The title and the line under it. A file's folder is no business of the reader's."""
    result, origin = study.result, study.result.origin
    source = [short(PurePath(origin.source).name, 70)] if origin.source else []
    facts = [*source, counted(result.rows, "row"), counted(len(study.names), "class", "classes")]
    heading = f"Predicting {short(origin.target, 60)}" if origin.target else "Classification report"
    return heading, " · ".join([*facts, result.scheme])


def notices(study: Study, identifiers: bool) -> list[str]:
    """A notice may quote a cell, which may name a person. Unless `identifiers` are wanted, only the
    names of columns and classes stay quoted. A file's folder never stays."""
    origin = study.result.origin
    names = *origin.columns, *study.result.data.schema.names, *study.names, origin.target
    public = {repr(name) for name in names}

    def quotation(match: re.Match[str]) -> str:
        return match[0] if identifiers or match[0] in public else "[a value]"

    told = [QUOTATION.sub(quotation, notice) for notice in origin.notices]
    for path in origin.files:
        told = [notice.replace(path, PurePath(path).name) for notice in told]
    return told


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
    worst = missing.argmax()
    return (
        f"{words} Values are missing in {counted(np.count_nonzero(missing), 'column')}"
        f"{'' if whole else ' of a sample'}, most of all in {quoted(schema.names[worst])} "
        f"({share(missing[worst])} of rows). Those rows are kept."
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
    return (
        f"The {result.name} model{f' ({settings})' * bool(settings)} was assessed by "
        f"{result.scheme}{seed}. Every score comes from rows that were held out of the fit. "
        + "Counts are means over the repeats, and curves come from the first. "
        * ("repeated" in result.scheme)
        + "The accuracy's interval is Clopper and Pearson's"
        + ", widened for the likeness of rows within a group" * (result.data.groups is not None)
        + ", with allowance for the folds' shared training rows" * result.cross_validated
        + ", and the confusion statistics are defined as in R's caret package. "
        + "The AUC's interval is a score interval from DeLong's variance between independent "
        "units. "
        * result.probabilistic
        + "Classes are weighted to the given priors. " * result.statistics.at_priors
        + "Each decision is the one of least expected cost. " * (result.stakes.costs is not None)
        + "Importance and effects describe the model fitted to all training rows. "
        * (result.model is not None)
        + f"The software was bayesift {__version__} on Python {platform.python_version()}, with "
        f"{joined(versions)}."
    )
