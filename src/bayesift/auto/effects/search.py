"""Forward selection of the tables of a mixed model, and the scale of their variances."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.effects.backfitting import CONSTANT_VARIANCE, Backfit
from bayesift.auto.effects.design import Design
from bayesift.auto.effects.score_tests import Candidate, Residuals, ScoreTest
from bayesift.compute.threads import parallel_map
from bayesift.forms.level_effects import MOST_COMBINATIONS

# The variance that a single column's effects start from, and the most that a combination's do.
FIRST_VARIANCE, MOST_VARIANCE = 0.2, 1.0
ROUNDS, ROUND_TABLES, MOST_TABLES = 3, 32, 48  # bound the tables that combine columns
MOST_MEMBERS = 3
MOST_VALUES = 2**19  # bounds the cells x free classes of those tables
TEST_ROWS, MOST_TESTS = 2**18, 600  # bound one round of tests
LEAST_Z, LEAST_PAIR_Z = 3.0, 1.0  # standard errors by which a new table's variance must exceed 0
LEAST_GAIN = 1e-4  # nats a row, that a new table must promise
SCREEN_Z, SCREEN_GAIN = 5.0, 8e-3  # the same, for a pair to justify a mixed model by itself
SLOPE_LEVELS = 16  # with fewer levels, trees and combinations find a slope as well
INFLATION, MOST_INFLATIONS = 2.0, 4  # a step on all the variances, and how many may be taken
LEAST_PROGRESS = 1e-3  # the share of the held-out loss that such a step must gain


def has_missed_pair(design: Design, shares: Floats) -> bool:
    """Whether some pair of axes tells much that these classes x rows of probabilities miss."""
    parents = {at: slots + 1 for at, slots in enumerate(design.slots)}
    residuals = Residuals(design, np.arange(len(design)), shares, parents)
    tests = (residuals.test(Candidate(*pair)) for pair in combinations(parents, 2))
    return any(test.z > SCREEN_Z and test.gain > SCREEN_GAIN for test in tests)


def search_tables(design: Design, n_jobs: int | None) -> Backfit:
    """The tables and their variances, in a fit that holds out the first fold.

    It starts from each axis alone. Each round tests what would extend the tables so far, and
    adds the best.
    """
    fit = Backfit(design, 0)
    fit.add(design.table(()), CONSTANT_VARIANCE)
    for at in range(len(design.axes)):
        fit.add(design.table((at,)), FIRST_VARIANCE)
    seen, waiting, extended, rounds = set[frozenset[int]](), list[Candidate](), 1, ROUNDS
    while extended < len(fit.tables):
        fit.sweep()
        fit.sweep(2, learning=True)
        waiting += islice(_extensions(design, fit, extended, seen), MOST_TESTS)
        extended, rounds = len(fit.tables), rounds - 1
        if rounds >= 0 and extended <= len(design.axes) + MOST_TABLES:
            waiting = _add_best(design, fit, waiting, n_jobs)
    _scale_variances(design, fit)
    return fit


def _extensions(
    design: Design, fit: Backfit, first: int, seen: set[frozenset[int]]
) -> Iterator[Candidate]:
    """The candidates not yet `seen` of the tables from the `first`, the foremost axes first."""
    axes = design.axes
    for parent, axis in sorted(product(range(first, len(fit.tables)), range(len(axes))), key=sum):
        cells = fit.tables[parent].cells
        if cells.slope is not None or axis in cells.members:
            continue
        small = math.prod(cells.sizes) * axes[axis].size <= MOST_COMBINATIONS
        members = frozenset((*cells.members, axis))
        if len(members) <= MOST_MEMBERS and small and members not in seen:
            seen.add(members)
            yield Candidate(parent, axis)
        levels = len(cells.members) == 1 and axes[cells.members[0]].edges is None
        if levels and len(cells) > SLOPE_LEVELS and axes[axis].edges is not None:
            yield Candidate(parent, axis, sloped=True)


def _add_best(
    design: Design, fit: Backfit, candidates: list[Candidate], n_jobs: int | None
) -> list[Candidate]:
    """Add tables in order of their gain, within the bounds. Returns others that had a gain."""
    rows = np.flatnonzero(fit.weights)[:TEST_ROWS]
    parents = {each.parent: fit.tables[each.parent].rows for each in candidates}
    residuals = Residuals(design, rows, fit.shares.take(rows, axis=1), parents)
    tested = zip(parallel_map(residuals.test, candidates, n_jobs), candidates, strict=True)
    passed = sorted((pair for pair in tested if _passes(design, fit, *pair)), reverse=True)
    combined = [len(table.cells) for table in fit.tables if len(table.cells.axes) > 1]
    count, cells = min(ROUND_TABLES, MOST_TABLES - len(combined)), sum(combined)
    for test, (parent, axis, sloped) in passed[:count]:
        members = fit.tables[parent].cells.members
        table = design.table(members, axis) if sloped else design.table((*members, axis))
        if (cells + len(table.cells)) * len(fit.free) <= MOST_VALUES:
            fit.add(table, min(test.variance, MOST_VARIANCE))
            cells += len(table.cells)
    return [candidate for _, candidate in passed[count:]]


def _passes(design: Design, fit: Backfit, test: ScoreTest, candidate: Candidate) -> bool:
    """Effects of rare levels take up much of the residual of any pair with another category. The
    test then has little power, and the prior is left to shrink the pair."""
    if test.gain <= LEAST_GAIN or test.z <= LEAST_PAIR_Z:
        return False
    axes = [design.axes[at] for at in (*fit.tables[candidate.parent].cells.members, candidate.axis)]
    pair = len(axes) == 2 and all(axis.edges is None for axis in axes)
    return test.z > LEAST_Z or (pair and any(map(design.has_rare_levels, axes)))


def _scale_variances(design: Design, fit: Backfit) -> None:
    """Double all variances while the held-out rows gain, or else halve them.

    The marginal likelihood is approximate, and takes rows to be independent. It gives too little
    variance where tables overlap or a class is rare, and too much where rows come in groups.
    """
    held = np.flatnonzero(design.folds == 0)
    least, best, steps = fit.loss(held, design.weights[held]), fit.state(), 0
    for factor in (INFLATION, 1 / INFLATION):
        while steps < MOST_INFLATIONS:
            fit.variances[1:] = [factor * each for each in fit.variances[1:]]
            fit.sweep(2)
            if (loss := fit.loss(held, design.weights[held])) >= least * (1 - LEAST_PROGRESS):
                break
            least, best, steps = loss, fit.state(), steps + 1
        fit.restore(best)
        if steps:
            return
