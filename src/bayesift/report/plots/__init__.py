"""The report's plots. Each takes the result of `evaluate` or `compare`, and returns a Matplotlib
figure whose label is its caption. None touches pyplot.

>>> import bayesift as bs
>>> from sklearn.datasets import load_wine
>>> result = bs.evaluate("lda", *load_wine(return_X_y=True))
>>> bs.plots.roc(result).axes[0].get_xlabel()
'False positive rate'
"""

from bayesift.report.plots.columns import densities, importance
from bayesift.report.plots.components import correlations, loadings, scree
from bayesift.report.plots.curves import calibration, precision_recall, roc
from bayesift.report.plots.map import class_map
from bayesift.report.plots.nomograms import nomogram
from bayesift.report.plots.operating import decision_curve, subgroups
from bayesift.report.plots.outcomes import comparison, confusion
from bayesift.report.plots.panel import panel_sizes
from bayesift.report.plots.partial_dependence import effects
from bayesift.report.plots.spectra import spectra

__all__ = [
    "calibration",
    "class_map",
    "comparison",
    "confusion",
    "correlations",
    "decision_curve",
    "densities",
    "effects",
    "importance",
    "loadings",
    "nomogram",
    "panel_sizes",
    "precision_recall",
    "roc",
    "scree",
    "spectra",
    "subgroups",
]
