"""Bagged trees that predict each column from the others, as in caret's bagImpute.

scikit-learn grows the trees. It works in single precision, so it is shown each number's rank, and
the thresholds are turned back into the column's own units.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, ints, ratio, starts_of
from bayesift.compute.threads import parallel_map
from bayesift.fitting.scaling import mean_and_deviation
from bayesift.forms.imputation import BaggedTrees, Imputation
from bayesift.forms.scaling import LARGEST
from bayesift.progress import advancing, task
from bayesift.table.block import Block
from bayesift.table.folds import generator
from bayesift.table.schema import Schema
from bayesift.terms.marginals import too_extreme

# The defaults of caret and rpart.
TREES = 10
SMALLEST_LEAF = 7
MIN_GAIN = 0.01

# Trees that rest on one near-copy know nothing without it, so others stand by for such rows.
DOMINANT_SHARE = 0.5  # of a column's impurity, that one predictor must remove to need them
FALLBACK_TREES = 3
FALLBACK_DEPTH = 2  # they may rest on another near-copy in turn

# A tree under that rule has at most a hundred leaves, and more rows would hardly move them.
MOST_DRAWS = 10_000  # the size of a bootstrap sample
MOST_ROWS = 5 * MOST_DRAWS  # the observed values of a column that the draws come from
MOST_PREDICTORS = 50  # the columns that one column's trees may split on
MOST_RESPONSES = 100  # the levels that a category may be filled with


def fit_imputation(
    block: Block,
    schema: Schema,
    weights: Floats | None = None,
    *,
    trees: int = TREES,
    min_gain: float = MIN_GAIN,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Imputation:
    """Trees for every column, since later rows may lack any value. The class is never used.

    Weights are positive frequencies.
    """
    weights = np.ones(len(block)) if weights is None else weights
    random = generator(random_state)
    if len(block) > MOST_ROWS:
        rows = _enough_rows(block, random)
        block, weights = block[rows], weights[rows]
    grower = _Grower(block, schema.sizes, weights, *_ranked(block.numbers), trees, min_gain)
    for at, values in zip(schema.numeric, grower.distinct, strict=True):
        if np.abs(values).max(initial=0) > LARGEST / 4:  # two of them could not be subtracted
            raise too_extreme(schema.names[at], "large")
    seeds = random.integers(2**31, size=block.width).tolist()

    def grow(column: int) -> BaggedTrees | None:
        return grower.trees_for(column, seeds[column])

    with task("Growing trees to impute by", block.width):
        ensembles = parallel_map(advancing(grow), range(block.width), n_jobs)
    count = block.numbers.shape[1]
    return Imputation(tuple(ensembles[:count]), tuple(ensembles[count:]))


def _enough_rows(block: Block, random: np.random.Generator) -> Array:
    """Rows in random order, among which every column has its first MOST_ROWS values."""
    order, wanted = random.permutation(len(block)), np.zeros(len(block), bool)
    for seen in np.hstack([~np.isnan(block.numbers), block.codes >= 0]).take(order, axis=0).T:
        wanted[np.flatnonzero(seen)[:MOST_ROWS]] = True
    return order[wanted]


def _ranked(numbers: Floats) -> tuple[Array, list[Floats]]:
    """Each number's position among its column's distinct values, and those values."""
    ranks, distinct = np.full(numbers.shape, np.nan, np.float32), []
    for slot, values in enumerate(numbers.T):
        seen = ~np.isnan(values)
        uniques, ranks[seen, slot] = np.unique(values[seen], return_inverse=True)
        distinct.append(uniques)
    return ranks, distinct


@dataclass(frozen=True)
class _Target:
    """A column's observed rows. `responses` are standardised numbers, or else index `classes`.

    `score` is one centred number for each row, by which predictors and their levels are ranked.
    """

    rows: Array
    weights: Floats
    responses: Array
    score: Floats
    impurity: float
    centre: float = 0.0
    spread: float = 1.0
    classes: Array | None = None
    distinct: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def cumulative(self) -> Floats:
        return self.weights.cumsum()

    def leaf_values(self, tree: Any) -> Floats:
        values = tree.tree_.value[:, 0]
        if self.classes is not None:
            return np.asarray(self.classes[tree.classes_[values.argmax(axis=1)]], np.float64)
        # A leaf of equal values gives that value, without the rounding of standardising.
        means, slack = self.centre + self.spread * values[:, 0], 1e-11 * self.spread
        near = self.distinct.take(self.distinct.searchsorted(means - slack), mode="clip")
        leaves: Floats = np.where(near <= means + slack, near, means)
        return leaves


@dataclass(frozen=True)
class _Grower:
    """Columns are counted as a block holds them: the numbers, and then the categories."""

    block: Block
    sizes: tuple[int, ...]
    weights: Floats
    ranks: Array
    distinct: list[Floats]
    trees: int
    min_gain: float

    def trees_for(self, column: int, seed: int) -> BaggedTrees | None:
        target = self._target(column)
        if target is None:
            return None
        features, orders = self._features(target)
        features[:, column] = 0
        random = np.random.RandomState(seed)  # the type that scikit-learn takes
        return self._bagged(column, target, features, orders, random)

    def _bagged(
        self,
        column: int,
        target: _Target,
        features: Array,
        orders: list[Floats | None],
        random: np.random.RandomState,
        depth: int = 0,
    ) -> BaggedTrees:
        """Trees on the features, and on the rest of them for rows that lack a dominant one."""
        columns = _most_related(features, target)
        chosen, count = features[:, columns], FALLBACK_TREES if depth else self.trees
        grown = [_grow(chosen, target, self.min_gain, random) for _ in range(count)]
        trees = self._as_arrays(grown, target, columns, orders)
        gains = np.mean([tree.tree_.compute_feature_importances(False) for tree in grown], axis=0)
        if depth == FALLBACK_DEPTH or not gains.max() > DOMINANT_SHARE * target.impurity > 0:
            return trees
        dominant = int(columns[gains.argmax()])
        features[:, self._missing_with(column, dominant)] = 0
        fallback = self._bagged(column, target, features, orders, random, depth + 1)
        slot = dominant if orders[dominant] is None else dominant - len(self.distinct)
        return _gated(slot, orders[dominant], trees, fallback)

    @cached_property
    def _missing(self) -> Array:
        return np.hstack([np.isnan(self.ranks), self.block.codes < 0])

    def _missing_with(self, column: int, other: int) -> Array:
        """`other`, and the columns that are mostly missing in the rows that lack both."""
        rows = self._missing[self._missing[:, column] & self._missing[:, other]]
        return np.append(np.flatnonzero(2 * rows.sum(axis=0) > len(rows)), other)

    def _target(self, column: int) -> _Target | None:
        slot = column - len(self.distinct)
        values = self.block.numbers[:, column] if slot < 0 else self.block.codes[:, slot]
        rows = np.flatnonzero(~np.isnan(values) if slot < 0 else values >= 0)[:MOST_ROWS]
        if not len(rows):
            return None
        describe = _number_target if slot < 0 else _category_target
        return describe(rows, values[rows], self.weights[rows])

    def _features(self, target: _Target) -> tuple[Array, list[Floats | None]]:
        """The target's rows as scikit-learn sees them, and the order of each column's levels."""
        count = len(self.distinct)
        features = np.empty((len(target.rows), self.block.width), np.float32)
        features[:, :count] = self.ranks[target.rows]
        orders: list[Floats | None] = [None] * count
        for slot, size in enumerate(self.sizes):
            places = self.block.codes[target.rows, slot] + 1
            orders.append(order := _level_order(places, size + 1, target))
            features[:, count + slot] = order[places]
        return features, orders

    def _as_arrays(
        self, grown: list[Any], target: _Target, columns: Array, orders: list[Floats | None]
    ) -> BaggedTrees:
        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree.tree_, name) for tree in grown])

        starts = starts_of([tree.tree_.node_count for tree in grown])
        children = np.column_stack([joined("children_left"), joined("children_right")])
        inner = children[:, 0] >= 0
        children[inner] += starts[:-1].repeat(np.diff(starts))[inner, None]
        sources, count = np.full(len(inner), -1, np.int32), len(self.distinct)
        used, sources[inner] = np.unique(columns[joined("feature")[inner]], return_inverse=True)
        values = np.concatenate([target.leaf_values(tree) for tree in grown])
        thresholds = joined("threshold")
        for source, column in enumerate(used.tolist()):
            cuts = thresholds[nodes := sources == source]
            cuts = _in_units(cuts, self.distinct[column]) if column < count else cuts
            values[nodes] = np.minimum(cuts, LARGEST)
        return BaggedTrees(
            slots=ints(np.where(used < count, used, used - count)),
            orders=tuple(orders[column] for column in used),
            roots=starts[:-1],
            sources=sources,
            values=values,
            missing_left=joined("missing_go_to_left").astype(bool) & inner,
            children=ints(children),
        )


def _gated(
    slot: int, order: Floats | None, usual: BaggedTrees, fallback: BaggedTrees
) -> BaggedTrees:
    """Each usual tree under a new root, which sends a row that lacks a feature to a fallback tree.
    Its role is that of rpart's surrogate splits."""
    count, parts = len(usual.roots), (usual, fallback)
    nodes = count, count + len(usual.sources)
    features = 1, 1 + len(usual.slots)
    gates = np.column_stack([usual.roots + nodes[0], np.resize(fallback.roots, count) + nodes[1]])
    sources = [
        np.where(p.sources < 0, -1, p.sources + n) for p, n in zip(parts, features, strict=True)
    ]
    children = [
        np.where(p.children < 0, -1, p.children + n) for p, n in zip(parts, nodes, strict=True)
    ]
    return BaggedTrees(
        slots=ints(np.concatenate([[slot], usual.slots, fallback.slots])),
        orders=(order, *usual.orders, *fallback.orders),
        roots=ints(np.arange(count)),
        sources=ints(np.concatenate([np.zeros(count, int), *sources])),
        values=np.concatenate([np.full(count, LARGEST), usual.values, fallback.values]),
        missing_left=np.concatenate([np.zeros(count, bool), *(p.missing_left for p in parts)]),
        children=ints(np.concatenate([gates, *children])),
    )


def _number_target(rows: Array, values: Array, weights: Floats) -> _Target:
    centre, spread = mean_and_deviation(values, weights)
    score = (values - centre) / (spread or 1)
    impurity = float(np.average(score**2, weights=weights))
    return _Target(rows, weights, score, score, impurity, centre, spread, None, np.unique(values))


def _category_target(rows: Array, codes: Array, weights: Floats) -> _Target:
    """Only a level that could fill a leaf can be a response, or failing that the commonest."""
    counts = np.bincount(codes, weights)
    levels = np.argsort(-counts, kind="stable")[:MOST_RESPONSES]
    levels = levels[: max(np.count_nonzero(counts >= SMALLEST_LEAF), 1)]
    position = np.full(len(counts), -1)
    position[levels] = np.arange(len(levels))
    kept = position[codes] >= 0
    responses, shares = position[codes[kept]], counts[levels] / counts[levels].sum()
    score = responses - shares @ np.arange(len(levels))
    return _Target(rows[kept], weights[kept], responses, score, 1 - shares @ shares, classes=levels)


def _level_order(places: Array, size: int, target: _Target) -> Floats:
    """Each level's rank by the target's mean score, so that a threshold parts sets of levels.

    A level too rare to fill a leaf counts as missing: its rank would leak its rows' responses.
    """
    weight = np.bincount(places, target.weights, size)
    means = ratio(np.bincount(places, target.weights * target.score, size), weight)
    order = means.argsort(kind="stable").argsort().astype(np.float64)
    order[weight < SMALLEST_LEAF] = order[0] = np.nan
    return order


def _most_related(features: Array, target: _Target) -> Array:
    """The columns that the trees may use: all, or in a wide table the best correlated."""
    if features.shape[1] <= MOST_PREDICTORS:
        return np.arange(features.shape[1])
    seen = ~np.isnan(features)
    apart = np.where(seen, features - ratio(np.nansum(features, axis=0), seen.sum(axis=0)), 0)
    strength = ratio(np.abs(target.score @ apart), np.linalg.norm(apart, axis=0))
    return np.sort(np.argsort(-strength, kind="stable")[:MOST_PREDICTORS])


def _grow(features: Array, target: _Target, min_gain: float, random: np.random.RandomState) -> Any:
    """One tree on a bootstrap sample, in which a row drawn twice has weight 2."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    total = target.cumulative[-1]
    draws = int(np.clip(np.round(total), 1, MOST_DRAWS))
    drawn = target.cumulative.searchsorted(np.sort(random.random(draws)) * total)
    rows, counts = np.unique(drawn.clip(max=len(features) - 1), return_counts=True)
    learner = DecisionTreeRegressor if target.classes is None else DecisionTreeClassifier
    tree = learner(
        min_weight_fraction_leaf=min((SMALLEST_LEAF - 0.5) / draws, 0.5),
        min_samples_split=2 if draws > 2 * SMALLEST_LEAF else draws + 1,
        min_impurity_decrease=min_gain * target.impurity,
        random_state=random,
    )
    with config_context(skip_parameter_validation=True):
        return tree.fit(features[rows], target.responses[rows], counts.astype(np.float64))


def _in_units(cuts: Floats, distinct: Floats) -> Floats:
    """Thresholds on ranks as thresholds on values. An infinite one splits off missing values."""
    below = np.minimum(cuts, len(distinct) - 1).astype(np.intp)
    low, high = distinct[below], distinct[np.minimum(below + 1, len(distinct) - 1)]
    middle = low / 2 + high / 2
    return np.where(np.isinf(cuts), cuts, np.where((cuts > below) & (middle < high), middle, low))
