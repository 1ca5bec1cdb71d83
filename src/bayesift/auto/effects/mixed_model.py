"""Search on a prefix of the sample, then a fit without each fold and one to all the rows."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import Stacker
from bayesift.auto.effects.backfitting import Backfit
from bayesift.auto.effects.design import Design, EffectTable, has_rare_combinations
from bayesift.auto.effects.posterior import Posterior
from bayesift.auto.effects.search import SCREEN_GAIN, has_missed_pair, search_tables
from bayesift.auto.sample import Budget, smoothed_shares
from bayesift.auto.single_columns import ColumnTables
from bayesift.compute.oblivious_trees import MASK_BITS
from bayesift.compute.threads import parallel_map
from bayesift.fitting.stacking import CHANCE_GAIN, stacked_loss
from bayesift.table.grid import Axis

MOST_AXES, SCREENED_AXES, MOST_CLASSES = 40, 14, 32
BINS, MOST_VALUES_APART = 16, 32  # a number with no more values than that has a bin for each
LEAST_ROWS = 3000  # fewer seldom fill the cells of two columns of few levels
SEARCH, FIT = Budget(most_values=2**19), Budget(most_values=2**22)
MOST_PLACES = 2**25  # bounds rows x tables in memory
SPREAD_ROWS = 2000  # bounds the rows that measure a table's part in the model
SWEEPS = 6  # of a fit whose variances are known


class MixedModel:
    """Effects of levels, of combinations of columns, and of a number within a level.

    The `posterior` is from the first `rows` of the sample. A table is of `many_levels` if trees
    cannot tell all of them apart. `evidence` has that of the other tables and then of these, each
    classes x rows and out of fold. `spreads` has the variance of each table's effects over rows.
    A `rare` table keeps combinations that only a few rows have.
    """

    def __init__(self, stacker: Stacker) -> None:
        sample, axes = stacker.sample, stacker.shared(_axes)
        design = Design(sample, axes, SEARCH.rows(sample.data))
        found = search_tables(design, stacker.n_jobs)
        tables, ready = found.tables, {0: found}
        self.rows = min(FIT.rows(sample.data), MOST_PLACES // len(tables), len(sample.data))
        if len(design) < self.rows:
            design, ready = Design(sample, axes, self.rows), {}
            tables = parallel_map(design.like, tables, stacker.n_jobs)
        self.many_levels = np.array([max(t.cells.sizes, default=0) > MASK_BITS for t in tables])
        self.rare = np.array([*map(has_rare_combinations, tables)])
        self.evidence = np.zeros((2, len(sample.prior), len(design)), np.float32)

        def fit_without(fold: int) -> None:
            fit = ready.get(fold) or _fitted(design, fold, tables, found.variances)
            if fold == sample.data.fold_count:
                self.posterior, self.spreads = Posterior.of(fit, axes), _spreads(fit)
            else:
                held = np.flatnonzero(design.folds == fold)
                of_many = fit.effects(np.flatnonzero(self.many_levels), held)
                self.evidence[:, :, held] = fit.evidence(held) - of_many, of_many

        parallel_map(fit_without, range(sample.data.fold_count + 1), stacker.n_jobs)


def for_many_levels(stacker: Stacker) -> MixedModel | None:
    """The mixed model, if a category has more levels than trees can tell apart, and their
    effects gain more than chance does."""
    sample = stacker.sample
    large = any(len(rows) > MASK_BITS for rows in sample.level_rows)
    if not large or len(sample.prior) > MOST_CLASSES:
        return None
    model, known = stacker.shared(MixedModel), (sample.validation_labels, sample.validation_weights)
    few, many = model.evidence[:, :, : len(sample.validation_weights)]
    scores = np.log(sample.prior)[:, None] + few
    without, *losses = (stacked_loss(scores + part * many, *known)[0] for part in (0, 0.5, 1))
    return model if min(losses) < without - CHANCE_GAIN else None


def for_missed_pairs(stacker: Stacker) -> MixedModel | None:
    """The mixed model, if the stack so far misses much that a pair of columns tells."""
    sample, rows = stacker.sample, len(stacker.sample.validation_weights)
    if rows < LEAST_ROWS or len(sample.prior) > MOST_CLASSES:
        return None
    # These rows may favour rare classes, which must not pass for a residual.
    own_shares = smoothed_shares(sample.validation_labels, sample.weights[:rows], len(sample.prior))
    scores = stacker.scores(stacker.full_weights()) + np.log(own_shares / sample.prior)[:, None]
    loss, shares = stacked_loss(scores, sample.validation_labels, sample.validation_weights)
    if loss < SCREEN_GAIN * sample.validation_weights.sum():  # no pair can gain more than is lost
        return None
    design = Design(sample, stacker.shared(_axes)[:SCREENED_AXES], rows)
    return stacker.shared(MixedModel) if has_missed_pair(design, shares) else None


def _axes(stacker: Stacker) -> tuple[Axis, ...]:
    """Those of many levels come first, and then those that tell most alone."""
    sample, schema = stacker.sample, stacker.sample.data.schema
    apart = {
        axis.source: axis
        for axis in sample.axes(2 * MOST_VALUES_APART)
        if axis.edges is not None and len(axis.edges) < MOST_VALUES_APART
    }
    axes = [a if a.edges is None else apart.get(a.source, a) for a in sample.axes(BINS)]
    scores = stacker.shared(ColumnTables).chi_squared.sum(axis=0)
    axes.sort(key=lambda axis: (axis.size <= MASK_BITS, -scores[axis.column(schema)]))
    return tuple(axes[:MOST_AXES])


def _fitted(
    design: Design, fold: int, tables: list[EffectTable], variances: list[Floats]
) -> Backfit:
    fit = Backfit(design, fold)
    for table, variance in zip(tables, variances, strict=True):
        fit.add(table, variance)
    fit.sweep(SWEEPS)
    return fit


def _spreads(fit: Backfit) -> Floats:
    rows = np.arange(min(len(fit.labels), SPREAD_ROWS))
    return np.array(
        [0, *(fit.effects([at], rows).var(axis=1).sum() for at in range(1, len(fit.tables)))]
    )
