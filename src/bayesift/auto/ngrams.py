"""Logistic regression and multinomial naive Bayes on the TF-IDF features of text or sparse rows."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Floats, Ints, Singles, ints, ratio
from bayesift.auto.component import Component, Request, Stacker
from bayesift.auto.ngram_features import NgramFeatures
from bayesift.auto.sample import smoothed_shares
from bayesift.compute.ngrams import ascend_dual
from bayesift.forms.ngrams import NgramWeights, Vocabulary
from bayesift.stats.summary import Summary
from bayesift.stats.sums import Sums
from bayesift.table.labelled import Labelled
from bayesift.terms.term import Estimate, Term

# The prior variance of a coefficient is the number of classes, up to this. The more classes there
# are, the larger the log-odds that a word must give.
MOST_VARIANCE = 15.0
EPOCHS, FINAL_EPOCHS = 5, 3  # passes over a split's rows, and then over all from the splits' mean
ALPHA = 0.015  # the pseudo-count of a feature in a class of average size


class NgramComponent(Component):
    """Its evidence is linear in the features, with features x classes of `slopes`."""

    smooth, tabular = True, False
    slopes: Array

    def cross_fit(self, stacker: Stacker) -> Floats | Request | None:
        block = self.sample.data.block
        if not (block.texts or block.is_sparse):
            return None
        self.features = stacker.shared(NgramFeatures)
        return self.fit_features(stacker) if self.features.width else None

    @abstractmethod
    def fit_features(self, stacker: Stacker) -> Floats | Request | None:
        """As `cross_fit`, where there are features."""

    def form(self, weight: float) -> NgramWeights:
        return self.features.form(weight * self.slopes)

    def describe(self) -> dict[str, float]:
        return {self.features.title(self.name): 1.0}


class NgramRegression(NgramComponent):
    """Ridge-penalised, by stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

    The log of each fit's class shares is an offset.
    """

    name, prior_weight = "logistic regression", 0.7

    def fit_features(self, stacker: Stacker) -> Floats:
        features, classes, self.random = self.features, len(self.sample.prior), stacker.random
        residuals = np.zeros((features.rows, classes), np.float32)
        slopes = np.zeros((features.width, classes), np.float32)

        def fit(training: Ints) -> Singles:
            own = np.zeros_like(residuals), np.zeros_like(slopes)
            self._ascend(training, EPOCHS, *own)
            for mean, part in zip((residuals, slopes), own, strict=True):
                mean += part / len(features.splits)
            return own[1]

        evidence = features.out_of_fold(fit)
        self._ascend(ints(np.arange(features.rows)), FINAL_EPOCHS, residuals, slopes)
        self.slopes = slopes
        return evidence

    def _ascend(self, rows: Ints, epochs: int, residuals: Singles, slopes: Singles) -> None:
        matrix, classes = self.features.matrix, slopes.shape[1]
        assert matrix and matrix.layout
        labels, weights = self.sample.data.labels, self.sample.weights
        offsets = np.log(smoothed_shares(labels[rows], weights[rows], classes)).astype(np.float32)
        fixed = (
            *matrix.layout,
            matrix.values,
            labels,
            min(classes, MOST_VARIANCE) * weights,
            offsets,
        )
        for _ in range(epochs):
            ascend_dual(*fixed, self.random.permutation(rows), residuals, slopes, offsets.copy())


class NgramNaiveBayes(NgramComponent):
    """Its sums are taken over all the training rows. It frees the features' matrix."""

    name, prior_weight, steady = "naive Bayes", 0.2, True

    def fit_features(self, stacker: Stacker) -> Request | None:
        features, sample = self.features, self.sample
        matrix, features.matrix = features.matrix, None
        if matrix is None or matrix.values.min(initial=0) < 0:
            return None

        def fit(training: Ints) -> Floats:
            weights, sums = np.zeros(features.rows), np.zeros((len(sample.prior), features.width))
            weights[training] = sample.weights[training]
            matrix.add_to_cells(sample.data.labels[: features.rows], weights, sums)
            return _log_shares(sums)

        return Request(
            (FeatureSums(features.vocabularies),), self._finish(features.out_of_fold(fit))
        )

    def _finish(self, evidence: Floats) -> Callable[[Summary], Floats]:
        def then(summary: Summary) -> Floats:
            (part,) = summary.parts
            assert isinstance(part, Sums)
            scale = self.sample.weights.mean() * summary.rows.sum() / summary.weight.sum()
            self.slopes = _log_shares(scale * part.sums[0].clip(0))
            return evidence

        return then


def _log_shares(sums: Floats) -> Floats:
    """Features x classes: the log of p(feature | class), from classes x features.

    Pseudo-counts are in proportion to a class's total, so that they favour no small class.
    """
    totals = sums.sum(axis=1, keepdims=True)
    shares = np.where(totals > 0, ratio(sums, totals), sums.sum(axis=0) / max(totals.sum(), 1e-9))
    logs: Floats = np.log(shares + ALPHA / max(totals.mean(), 1e-9)).T
    return logs


@dataclass(frozen=True)
class FeatureSums(Term):
    """Each feature's weighted sum in each class. It serves a request, and has no form."""

    vocabularies: tuple[Vocabulary, ...]

    def summarize(self, data: Labelled) -> Sums:
        parts, cells, weights = [], data.cells, data.kernel_weights
        for vocabulary in self.vocabularies:
            parts.append(sums := np.zeros((data.shape[0] * data.shape[1], len(vocabulary.keys))))
            for rows, features in vocabulary.features(data.block):
                features.add_to_cells(cells[rows], weights[rows], sums)
        return Sums((), np.zeros((*data.shape, 1)), np.hstack(parts).reshape(*data.shape, -1))

    def estimate(self, statistic: Sums, summary: Summary) -> list[Estimate]:
        return [Estimate(())] * len(summary)

    def footprint(self, data: Labelled) -> int:
        return sum(len(each.keys) for each in self.vocabularies)
