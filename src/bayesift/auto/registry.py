"""The components of `auto`. They are fitted in this order, and each can see those before it."""

from bayesift.auto.boosted_trees import TreeBoosting
from bayesift.auto.collinear_discriminant import CollinearLDA
from bayesift.auto.component import Component
from bayesift.auto.date_effects import DateEffects
from bayesift.auto.discriminants import LDA, QDA, ShrunkLDA, ShrunkQDA
from bayesift.auto.effects.component import FewLevelEffects, ManyLevelEffects
from bayesift.auto.logistic_regression import LogisticRegression
from bayesift.auto.ngrams import NgramNaiveBayes, NgramRegression
from bayesift.auto.random_features import RandomFeatureRidge
from bayesift.auto.single_columns import ManyLevelColumns, SingleColumns
from bayesift.auto.sparse_discriminant import SparseDiscriminant

COMPONENTS: tuple[type[Component], ...] = (
    SingleColumns,
    ManyLevelColumns,
    LDA,
    ShrunkLDA,
    CollinearLDA,
    QDA,
    ShrunkQDA,
    LogisticRegression,
    RandomFeatureRidge,
    SparseDiscriminant,
    NgramRegression,
    NgramNaiveBayes,
    ManyLevelEffects,
    TreeBoosting,
    DateEffects,
    FewLevelEffects,
)
