"""Bayesian classification of tables. Each name is imported when it is first used."""

import importlib
from importlib.util import find_spec
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": "InputError Notice",
    "estimators.auto": "AutoBayes",
    "estimators.base": "load",
    "estimators.dependence": "AveragedOneDependence TreeAugmentedNaiveBayes",
    "estimators.discriminant": "LinearDiscriminant QuadraticDiscriminant RegularizedDiscriminant",
    "estimators.grouped": "GroupedNaiveBayes",
    "estimators.imputer": "BaggedImputer",
    "estimators.local": "LocalNaiveBayes",
    "estimators.log_odds": "LogOddsEncoder",
    "estimators.merging": "merge",
    "estimators.naive": "NaiveBayes",
    "estimators.pca": "PCANaiveBayes",
    "estimators.scorecard": "Scorecard",
    "estimators.weighting": "SelectiveNaiveBayes WeightedNaiveBayes",
    "export.onnx": "to_onnx",
    "export.sql": "to_sql",
    "files.reading": "read_table",
    "report.page": "write_report",
    "validation.assess": "assess",
    "validation.comparison": "compare",
    "validation.confusion": "confusion_statistics",
    "validation.evaluate": "evaluate permutation_test",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
# Without their extra these raise an error that says how to install it, so `import *` omits them.
_NEEDS = {"to_onnx": "onnx", "to_sql": "sqlglot"}
__all__ = sorted(name for name in _HOME_OF if name not in _NEEDS or find_spec(_NEEDS[name]))


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("bayesift.report.plots")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'bayesift' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"bayesift.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "plots"]
