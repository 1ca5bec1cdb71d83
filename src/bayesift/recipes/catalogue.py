"""The models by name."""

import importlib
from typing import TYPE_CHECKING, Any

from bayesift.errors import InputError, suggestion

if TYPE_CHECKING:
    from bayesift.fitting.recipe import Recipe
    from bayesift.model.model import Model

DEFAULT = "auto"

# name: (module, class). The recipe is recipes.<module>.<class>Recipe, and the scikit-learn class
# is estimators.<module>.<class>.
MODELS = {
    "auto": ("auto", "AutoBayes"),
    "naive": ("naive", "NaiveBayes"),
    "lda": ("discriminant", "LinearDiscriminant"),
    "qda": ("discriminant", "QuadraticDiscriminant"),
    "rda": ("discriminant", "RegularizedDiscriminant"),
    "pca-naive": ("pca", "PCANaiveBayes"),
    "selective": ("weighting", "SelectiveNaiveBayes"),
    "weighted": ("weighting", "WeightedNaiveBayes"),
    "grouped": ("grouped", "GroupedNaiveBayes"),
    "local": ("local", "LocalNaiveBayes"),
    "tan": ("dependence", "TreeAugmentedNaiveBayes"),
    "aode": ("dependence", "AveragedOneDependence"),
    "scorecard": ("scorecard", "Scorecard"),
}


def recipe_class(name: str) -> "type[Recipe]":
    found: type[Recipe] = model_class(name, "recipes", "Recipe")
    return found


def recipe_of(model: "Model", folder: str = "recipes", suffix: str = "Recipe") -> Any:
    """With the settings that made the model."""
    from bayesift.fitting.recipe import setting_names

    kind = model_class(model.name, folder, suffix)
    if unknown := sorted(set(model.settings) - set(setting_names(kind))):
        raise InputError(
            f"This {model.name} model has the setting {unknown[0]!r}, from a newer bayesift. "
            "Install a newer bayesift to use it."
        )
    return kind(**model.settings)


def model_class(name: str, folder: str, suffix: str = "") -> Any:
    if name not in MODELS:
        raise InputError(f"There is no model called {name!r}. {suggestion(name, MODELS)}")
    module, title = MODELS[name]
    return getattr(importlib.import_module(f"bayesift.{folder}.{module}"), title + suffix)
