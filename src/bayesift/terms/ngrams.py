"""Multinomial naive Bayes on the words and pairs of words in a column of free text."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import ints
from bayesift.compute.ngrams import BUCKETS
from bayesift.forms.ngrams import MOST_SLOPES, HashedNgrams, NgramWeights
from bayesift.stats.ngram_counts import NgramCounts
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import lengths_of
from bayesift.terms.distributions.counted import LEAST_ALPHA, log_proportions
from bayesift.terms.term import Estimate, Term


@dataclass(frozen=True)
class MultinomialNgrams(Term):
    """p(n-gram | class) = (documents + alpha) / (their sum over the n-grams + alpha * n-grams).

    An n-gram counts once in a document. Rare ones are left out, as are all but the commonest where
    they exceed MOST_SLOPES; like new ones, they give no evidence.
    """

    column: str
    alpha: float = 1.0

    def summarize(self, data: Labelled) -> NgramCounts:
        return NgramCounts.of(data, self.column)

    def footprint(self, data: Labelled) -> int:
        """An entry takes three values, and a word with its pair about six characters."""
        characters = int(lengths_of(data.block.documents(self.column)).sum())
        return min(characters // len(data.classes), BUCKETS) + 1

    def estimate(self, statistic: NgramCounts, summary: Summary) -> list[Estimate]:
        if len(summary) == 1:
            return [self._estimate(statistic.without_rare())]
        folds = (statistic.take(np.array([fold])) for fold in range(len(summary)))
        return [self._estimate(counts.without_rare()) for counts in folds]

    def _estimate(self, counts: NgramCounts) -> Estimate:
        if not len(counts.keys):
            return Estimate(())
        labels, hashes = np.divmod(counts.keys, BUCKETS)
        keys, places = np.unique(hashes, return_inverse=True)
        commonest = np.argsort(-np.bincount(places, counts.rows), kind="stable")
        kept = np.zeros(len(keys), bool)
        kept[commonest[: MOST_SLOPES // np.count_nonzero(np.bincount(labels))]] = True
        sums, used = np.zeros((counts.shape[1], kept.sum())), kept[places]
        sums[labels[used], (kept.cumsum() - 1)[places[used]]] = counts.weight[used]
        slopes = log_proportions(sums + max(self.alpha, LEAST_ALPHA)).T.astype(np.float32, "C")
        vocabulary = HashedNgrams(self.column, ints(keys[kept]), np.empty(0))
        return Estimate((NgramWeights((vocabulary,), slopes),))
