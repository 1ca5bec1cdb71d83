"""Naive Bayes against PCA-NBC: as the paper scores them, and cross-validated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bayesift.fitting.recipe import Recipe
from bayesift.model.projection import mean_correlation
from bayesift.recipes.naive import NaiveBayesRecipe
from bayesift.recipes.pca import PCANaiveBayesRecipe
from bayesift.reproduce.chapter import Chapter
from bayesift.reproduce.datasets import PublishedTable
from bayesift.text import Section, Table, decimal, percent
from bayesift.validation.comparison import Comparison
from bayesift.validation.evaluate import evaluate
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.intervals import SIGNIFICANCE

# The textbook estimate, but for a column that is constant within a class, as three of Glass's are.
# R gives such a column a standard deviation of 0.001.
SHRINKAGE = 1e-6
NAIVE = NaiveBayesRecipe(shrinkage=SHRINKAGE)
AS_IN_THE_PAPER = PCANaiveBayesRecipe("all", scale=False, shrinkage=SHRINKAGE)
SCALED = PCANaiveBayesRecipe(0.95, scale=True, shrinkage=SHRINKAGE)


@dataclass(frozen=True, eq=False)
class Contest:
    """The two models on the same rows."""

    name: str
    naive: Evaluation
    rotated: Evaluation

    @property
    def gain(self) -> float:
        return self.rotated.accuracy - self.naive.accuracy

    @property
    def p_value(self) -> float:
        """The corrected t test over folds, or McNemar's exact test over the rows of one table."""
        comparison = Comparison.of([self.naive, self.rotated])
        return comparison.p_values[comparison.results[1].name][0]

    @property
    def verdict(self) -> str:
        return "unclear" if self.p_value >= SIGNIFICANCE else "helps" if self.gain > 0 else "hurts"


def on_training_rows(recipe: Recipe, data: PublishedTable) -> Evaluation:
    """Every row counts once, as in the paper, even where two are alike."""
    rows = data.features, data.labels
    return evaluate(recipe, *rows, test=rows, find_units=False)


def cross_validated(recipe: Recipe, data: PublishedTable, repeats: int | None = None) -> Evaluation:
    repeats = repeats or (10 if len(data.labels) < 1000 else 3)
    return evaluate(recipe, data.features, data.labels, repeats=repeats, find_units=False)


def rotation(datasets: Sequence[PublishedTable], absent: Sequence[Sequence[str]]) -> Chapter:
    trained, unscaled, scaled = [], [], []
    for data in datasets:
        both = (on_training_rows(recipe, data) for recipe in (NAIVE, AS_IN_THE_PAPER))
        trained.append(Contest(data.name, *both))
        naive = cross_validated(NAIVE, data)
        unscaled.append(Contest(data.name, naive, cross_validated(AS_IN_THE_PAPER, data)))
        scaled.append(Contest(data.name, naive, cross_validated(SCALED, data)))
    rotations = {contest.name: contest.rotated for contest in trained}
    sections: list[Section] = [
        "The paper's diabetes figures come from all components, unscaled, scored on the training "
        "rows. Every figure in this part is ours.",
        contest_table("The paper's way: scored on the training rows", trained),
        contest_table("Cross-validated: all components, unscaled", unscaled),
        contest_table("Cross-validated: 95% of the variance, scaled", scaled),
        " ".join(_findings([*unscaled, *scaled])),
        correlation_table(rotations),
        "The rotation removes the correlations over all rows. Naive Bayes assumes that there are "
        "none within each class, and some remain there.",
    ]
    if absent:
        title = "Absent: put these files in a folder, and name it with --data"
        sections.append(Table(title, ("Data", "Files", "Where to get them"), absent, labels=3))
    return Chapter("Naive Bayes against PCA-NBC", sections, rotations=rotations)


def contest_table(title: str, contests: Sequence[Contest], first: str = "Data") -> Table:
    header = first, "Rows", "Largest class", "Naive Bayes", "PCA-NBC", "Gain", "p"
    rows = []
    for each in contests:
        rates = each.naive.statistics.no_information_rate, each.naive.accuracy
        shares = (percent(rate, 2) for rate in (*rates, each.rotated.accuracy))
        gain = f"{100 * each.gain:+.2f}", f"{each.p_value:.2g}"
        rows.append([each.name, f"{each.naive.rows:,}", *shares, *gain])
    return Table(title, header, rows)


def _findings(contests: Sequence[Contest]) -> Iterator[str]:
    verdicts: dict[str, set[str]] = {}
    for contest in contests:
        verdicts.setdefault(contest.name, set()).update({contest.verdict} - {"unclear"})
    yield (
        f"Gains are in points of accuracy, and p under {SIGNIFICANCE} in either setting counts as "
        "clear."
    )
    for outcomes, words in (
        ({"helps"}, "PCA raises accuracy on"),
        ({"hurts"}, "PCA lowers accuracy on"),
        ({"helps", "hurts"}, "It depends on the setting for"),
        (set(), "There is no clear difference on"),
    ):
        if names := [name for name, clear in verdicts.items() if clear == outcomes]:
            yield f"{words} {', '.join(names)}."


def correlation_table(rotations: Mapping[str, Evaluation]) -> Table:
    header = "Data", "Before", "After", "Within classes, before", "Within classes, after"
    keys = [
        f"{scope}correlations_{when}" for scope in ("", "within_") for when in ("before", "after")
    ]
    rows = []
    for name, result in rotations.items():
        assert result.model is not None
        means = [mean_correlation(result.model.details[key]) for key in keys]
        rows.append([name, *(decimal(mean, 3) for mean in means)])
    return Table("The mean size of the correlations, before and after the rotation", header, rows)
