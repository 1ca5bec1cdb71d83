"""The paper's whole procedure, on the user's own copy of a diabetes table."""

from dataclasses import replace

from bayesift.fitting.recipe import Recipe
from bayesift.forms.step import Step
from bayesift.reproduce.chapter import Chapter
from bayesift.reproduce.datasets import PublishedTable
from bayesift.reproduce.printed import PRINTED, beside_the_paper
from bayesift.reproduce.rotation import (
    AS_IN_THE_PAPER,
    NAIVE,
    Contest,
    contest_table,
    correlation_table,
    cross_validated,
    on_training_rows,
)
from bayesift.table.labelled import Labelled
from bayesift.text import Section

TITLE = "The diabetes procedure"
REPEATS = 5  # of 10-fold cross-validation, each fold of which grows its own trees
VERDICTS = {
    "helps": "PCA raises the accuracy",
    "hurts": "PCA lowers the accuracy",
    "unclear": "the two models do not clearly differ",
}
ABSENT = (
    "No diabetes table was found. Pima's owner has withdrawn it, so bayesift neither ships nor "
    "downloads it. Any table of its layout in the --data folder will do, such as SynthDiabetes2 "
    "from R's mlbench: eight numbers with glucose second, and then two classes."
)


def _sharing_trees(*recipes: Recipe) -> list[Recipe]:
    """The recipes with bagged imputation, whose trees are grown once for each set of training rows.
    The recipes meet the same folds, and growing the trees is nearly all the work."""
    grown: dict[bytes, tuple[Step, ...]] = {}
    imputing = [replace(recipe, impute="bagged") for recipe in recipes]
    grow = imputing[0].fit_steps

    def fit_steps(data: Labelled) -> tuple[Step, ...]:
        if (rows := data.block.numbers.tobytes()) not in grown:
            grown[rows] = grow(data)
        return grown[rows]

    for recipe in imputing:
        vars(recipe)["fit_steps"] = fit_steps
    return imputing


def diabetes(data: PublishedTable | None) -> Chapter:
    if data is None:
        return Chapter(TITLE, [ABSENT])
    recipes = _sharing_trees(NAIVE, AS_IN_THE_PAPER)
    trained = Contest("Training rows", *(on_training_rows(recipe, data) for recipe in recipes))
    held_out = Contest("10-fold", *(cross_validated(recipe, data, REPEATS) for recipe in recipes))
    ours = [trained.naive.statistics, trained.rotated.statistics]
    rotations = {data.name: trained.rotated}
    sections: list[Section] = [
        _introduction(data),
        *beside_the_paper(ours, with_counts=True),
        contest_table("With the imputation fitted to training rows", [trained, held_out], "Scored"),
        f"On rows that were held out, {VERDICTS[held_out.verdict]}.",
        correlation_table(rotations),
    ]
    return Chapter(TITLE, sections, rotations=rotations)


def _introduction(data: PublishedTable) -> str:
    missing = sum(data.features.null_count().row(0))
    sizes = sorted(data.labels.value_counts().to_series(1))
    if sizes == sorted(map(sum, zip(*PRINTED[0].table, strict=True))):
        caveat = "Its classes have Pima's sizes. The trees are random, so a few rows may differ."
    else:
        caveat = "It is not the paper's table, so its figures will differ from the published ones."
    return (
        f"{data.name} has {len(data.labels):,} rows and {missing:,} missing values, counting "
        "impossible zeros. "
        "Bagged trees fill them, and both models are scored on their training rows, as in the "
        f"paper. {caveat}"
    )
