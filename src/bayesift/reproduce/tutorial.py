"""The two schemes of a MATLAB tutorial on the Wine data."""

import numpy as np

from bayesift.arrays import Array
from bayesift.recipes.discriminant import QuadraticDiscriminantRecipe
from bayesift.recipes.naive import NaiveBayesRecipe
from bayesift.reproduce.chapter import Chapter
from bayesift.reproduce.datasets import PublishedTable, bundled_wine
from bayesift.text import Table, percent
from bayesift.validation.evaluate import evaluate
from bayesift.validation.evaluation import Evaluation

TRAINING_ROWS = np.r_[0:35, 54:115, 130:163]
PUBLISHED_SPLIT = {"Accuracy": "97.96%", "Rows right": "48 of 49", "Wrong row": "44"}
PUBLISHED_RANGE = 0.98, 1.0
DRAWS = 20  # seeds for the folds, over which the accuracy is averaged


def tutorial() -> Chapter:
    wine = bundled_wine()
    header = "", "Published", "Ours"
    ours = _fixed_split(wine)
    split = [(*row, computed) for row, computed in zip(PUBLISHED_SPLIT.items(), ours, strict=True)]

    draws = _fold_draws(wine)
    accuracies, (low, high) = np.array([draw.accuracy for draw in draws]), PUBLISHED_RANGE
    errors = np.bincount(np.concatenate([_wrong_rows(draw) for draw in draws]))
    mean = accuracies.mean()
    span = f"{percent(accuracies.min(), 2)} to {percent(accuracies.max(), 2)}"
    folds = [
        (f"Accuracy over {DRAWS} draws of folds", f"{low:.0%} to {high:.0%}", percent(mean, 2)),
        ("Lowest and highest draw", "-", span),
        ("Row most often wrong", "-", f"{errors.argmax()}, in {errors.max()} draws"),
    ]
    agreements = [published == computed for _, published, computed in split]
    agreements.append(low <= mean <= high)
    sections = [
        Table("Naive Bayes, fitted to rows 1-35, 55-115 and 131-163", header, split),
        Table("A full covariance for each class, 10-fold, scaled to [0, 1]", header, folds),
    ]
    return Chapter("The Wine tutorial", sections, agreements)


def _fixed_split(wine: PublishedTable) -> tuple[str, str, str]:
    """The tutorial first drops any column without variance in a class, and Wine has none."""
    test = np.setdiff1d(np.arange(len(wine.labels)), TRAINING_ROWS)
    recipe = NaiveBayesRecipe(shrinkage=0)
    result = evaluate(recipe, wine.features, wine.labels, cv=[(TRAINING_ROWS, test)])
    wrong = _wrong_rows(result)
    right = f"{len(test) - len(wrong)} of {len(test)}"
    return percent(result.accuracy, 2), right, ", ".join(map(str, wrong))


def _fold_draws(wine: PublishedTable) -> list[Evaluation]:
    """The tutorial scales before it splits. Here the scaling is fitted inside each fold."""
    recipe = QuadraticDiscriminantRecipe(shrinkage=0, scale="minmax")
    return [evaluate(recipe, wine.features, wine.labels, random_state=at) for at in range(DRAWS)]


def _wrong_rows(result: Evaluation) -> Array:
    """Counted from 1."""
    wrong = result.decisions != result.data.labels
    return np.flatnonzero(wrong & (result.folds >= 0)) + 1
