"""What the rotation of a PCA model found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesift.arrays import Floats
from bayesift.model.model import Model
from bayesift.model.projection import loadings_of, mean_correlation
from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study

MOST_BARS = 50
MOST_FEATURES, MOST_COMPONENTS = 36, 12  # of a table of loadings; more features are drawn as curves
MOST_CORRELATED = 100  # rows of a heat map


def has_components(model: Model | None) -> bool:
    return model is not None and len(model.details.get("eigenvalues", ())) > 0


def _model(result: Any) -> Model:
    """The model, or the best PCA model of a comparison."""
    study = Study.of(result)
    results = study.comparison.results if study.comparison else [study.result]
    for each in results:
        if has_components(each.model):
            return Study(each).model
    raise NothingToDraw("This plot needs principal components. Evaluate PCANaiveBayes().")


@style.styled()
def scree(result: Any) -> Figure:
    """Each component's share of the variance, and the running total.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best PCA model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    details = (model := _model(result)).details
    kept, every = details["components"], details["eigenvalues"] / details["eigenvalues"].sum()
    shares = every[:MOST_BARS]
    places = np.arange(1, len(shares) + 1)
    key = [("Kept", style.BLUE), ("Left out", "#b6bfc9"), ("Running total", style.COLOURS[1])]
    figure, (axes,) = style.panels(1, 1, style.FULL, 2.2, key=key)
    axes.bar(places, shares, 0.7, color=[key[int(at > kept)][1] for at in places])
    axes.plot(places, shares.cumsum(), "o-", color=key[2][1], markersize=3)
    axes.set(title="Scree plot", xlabel="Component", ylabel="Share of the variance")
    axes.set_xlim(0.4, len(shares) + 0.6)
    axes.xaxis.set_major_locator(MaxNLocator(20, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    style.percent_axis(axes.yaxis, 6)
    axes.grid(axis="y")
    figure.set_label(
        f"The {model.name} model keeps {kept:,} of {len(details['features']):,} components, with "
        f"{every[:kept].sum():.1%} of the variance."
        + f" The first {MOST_BARS} are shown."
        * (len(every) > MOST_BARS)
    )
    return figure


@style.styled()
def loadings(result: Any) -> Figure:
    """The weight of each feature in the first components: a table, or curves if there are many.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best PCA model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    model = _model(result)
    weights, features = loadings_of(model), model.details["features"]
    draw = _loading_table if len(features) <= MOST_FEATURES else _loading_curves
    figure = draw(weights, features)
    figure.set_label(
        "The weight of each column in the first components."
        + " A category enters as its log-odds."
        * (len(features) > len(model.derived_schema.numeric))
    )
    return figure


def _loading_table(weights: Floats, features: Sequence[str]) -> Figure:
    weights, names = weights[:, :MOST_COMPONENTS], [style.label(name, 32) for name in features]
    left, largest = style.inches(names) + 0.1, np.abs(weights).max()
    right = max(style.FULL - left - 0.9 * weights.shape[1], 0.05)
    figure, (axes,) = style.panels(1, 1, style.FULL, 0.2 * len(names), (left, right, 0.3, 0.28))
    _heat(axes, weights, largest)
    for (row, at), weight in np.ndenumerate(weights):
        ink = "white" if abs(weight) > 0.7 * largest else style.INK
        axes.text(at, row, f"{weight:z.2f}", ha="center", va="center", color=ink, size=7.5)
    style.name_rows(axes, names)
    style.name_columns(axes, [f"PC{at + 1}" for at in range(weights.shape[1])])
    axes.set_title("Loadings")
    return figure


def _loading_curves(weights: Floats, features: Sequence[str]) -> Figure:
    """In the table's order, which for a spectrum is that of the wavelengths."""
    figure, axes = style.panels(
        min(weights.shape[1], 4), 1, style.FULL, 0.75, (0.6, 0.1, 0.3, 0.25)
    )
    ticks = (np.linspace(0.08, 0.92, 5) * len(features)).astype(int)
    for at, panel in enumerate(axes):
        panel.axhline(0, color="#aab3bd", linewidth=0.8)
        panel.plot(weights[:, at], color=style.BLUE, linewidth=0.9)
        panel.set_xticks(ticks, [style.label(features[tick], 18) for tick in ticks])
        panel.set(title=f"Loadings of PC{at + 1}", xlim=(0, len(features) - 1))
    return figure


@style.styled()
def correlations(result: Any) -> Figure:
    """Correlations before and after the rotation, over all rows and within the classes.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best PCA model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    model = _model(result)
    details, features = model.details, model.details["features"]
    if "correlations_before" not in details:
        raise NothingToDraw("The table is too wide for its correlations to be kept.")
    shown = np.arange(0, len(features), step := -(-len(features) // MOST_CORRELATED))
    count = min(details["components"], MOST_CORRELATED)
    before = [style.label(features[at], 18) for at in shown] if len(shown) <= 20 else []
    after = [f"PC{at + 1}" for at in range(count)] if count <= 20 else []
    left = style.inches(before + after, 7) + 0.1
    margins = left, style.FULL / 2 - left - 2.6, 0.36, 0.08
    figure, axes = style.panels(4, 2, style.FULL, 2.6, margins)
    cases = [
        (f"{prefix}correlations_{when}", f"{when.capitalize()}, {scope}", places, names)
        for prefix, scope in (("", "all rows"), ("within_", "within classes"))
        for when, places, names in (("before", shown, before), ("after", np.arange(count), after))
    ]
    for panel, (name, title, places, names) in zip(axes, cases, strict=True):
        whole = details[name]
        _heat(panel, whole[np.ix_(places, places)], 1)
        mean = mean_correlation(whole)
        panel.set(title=f"{title}: mean |r| {mean:.2f}", xticks=[], yticks=[])
        if names:
            style.name_rows(panel, names, 7)
    figure.set_label(
        "Correlations, from red (-1) to blue (+1); both axes have the same order. The "
        "rotation removes them over all rows, but naive Bayes assumes that there are none within "
        "the classes, so the last panel shows what the model still ignores."
        + f" One column in {step} is drawn."
        * (step > 1)
    )
    return figure


def _heat(axes: Axes, values: Floats, most: float) -> None:
    axes.imshow(values, style.SIGNED, vmin=-most, vmax=most, aspect="auto", interpolation="none")
    axes.spines[:].set(visible=True, color=style.PALE)
