"""Models in which a column depends on the class and on other columns."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.compute.threads import serial_blas
from bayesift.errors import InputError, suggestion
from bayesift.fitting.rare_levels import LevelRule
from bayesift.fitting.recipe import Plan, check_number
from bayesift.fitting.stacking import contrasts_of
from bayesift.fitting.structure import Links, information_gains, link_price, spanning_forest
from bayesift.fitting.tempering import HeldOutEvidence
from bayesift.recipes.semi_naive import (
    SemiNaiveRecipe,
    axes_of,
    check_count,
    class_weights,
    most_informative,
    total_weight,
)
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.binning import quantile_edges, quick_edges, supervised_edges
from bayesift.terms.normal import Shrinkage
from bayesift.terms.semi_naive.columns import Columns
from bayesift.terms.semi_naive.families import Families, OneDependence, SmoothedTables, Tree
from bayesift.terms.semi_naive.marginal_counts import class_rows
from bayesift.terms.semi_naive.smoothing import Smoother

MOST_LEVELS = 100  # a column with more stays independent
# Bounds on the search for links: its columns, rows, pair counts and rows x pairs.
MOST_LINKED, MOST_ROWS, MOST_PAIR_VALUES, MOST_WORK = 300, 200_000, 2**26, 2**29
# Bounds on the values and tables of an average whose parents are left to "auto".
AVERAGE_VALUES, AVERAGE_VALUES_A_ROW, AVERAGE_TABLES = 2**20, 2**10, 2**12
TEMPERING_ROWS = 1000  # that are held out, which gives the factor to about a tenth
CRITERIA = "auto", "loglik", "bic"


class LinkCandidates:
    """The `axes` that may be linked, most informative first, and tables for single columns."""

    def __init__(
        self, recipe: SemiNaiveRecipe, data: Labelled, smoother: Smoother, bins: int | str
    ) -> None:
        self.schema, self.smoother = data.schema, smoother
        self._textbook = smoother.shrinkage != "auto"
        fine = bins == "auto" and not self._textbook
        single = recipe.fine_axes(data) if fine else axes_of(data, self._edges(data, bins))
        held_out = recipe.held_out(data, single, smoother.alpha)
        order = most_informative(held_out.gains, None if self._textbook else total_weight(data))
        self._single, self._held_out = single, held_out
        self._curves = recipe.curves(data, held_out, order)
        self._positions = {axis.column(self.schema): at for at, axis in enumerate(single)}
        axes = [single[at] for at in order]
        axes = [axis for axis in axes if axis.edges is not None or axis.size <= MOST_LEVELS + 1]
        axes = _coarser(data, axes[:MOST_LINKED], recipe.n_jobs) if fine else axes
        slots = np.cumsum([axis.size for axis in axes[:MOST_LINKED]])
        self.axes = axes[: np.count_nonzero(slots**2 * len(data.classes) <= MOST_PAIR_VALUES)]

    def names(self, axes: Sequence[Axis]) -> tuple[str, ...]:
        return tuple(self.schema.names[axis.column(self.schema)] for axis in axes)

    def alone(self, axes: Sequence[Axis], strength: float = 1.0) -> Columns | Families:
        """The term that gives each of these columns a table of its own, in this order."""
        positions = self._positions_of(axes)
        single = [self._single[at] for at in positions]
        if self._textbook:
            return Families(Grid.of_axes(single), self.smoother)
        return Columns.of(single, strength * self._curves[positions], self.smoother.alpha)

    def all_but(self, linked: Sequence[Axis]) -> list[Axis]:
        taken = set(self._positions_of(linked))
        return [axis for at, axis in enumerate(self._single) if at not in taken]

    def contrasts(self, axes: Sequence[Axis], rows: Labelled) -> Floats:
        """Rivals x rows: what these columns `alone` say of rows that were held out."""
        positions, weights = self._positions_of(axes), np.zeros(self._curves.shape)
        weights[positions] = self._curves[positions]
        return self._held_out.summed_contrasts(rows, weights)

    def _positions_of(self, axes: Sequence[Axis]) -> list[int]:
        return [self._positions[axis.column(self.schema)] for axis in axes]

    def _edges(self, data: Labelled, bins: int | str) -> list[Floats]:
        if isinstance(bins, int):
            return quantile_edges(data, data.schema.numeric, bins)
        return supervised_edges(data)


class Structure(NamedTuple):
    """The `tables` of some columns, the `children` that they give the evidence of, and the
    `details` that describe them. All other columns stand alone. The `links` of a search serve
    again to temper the tables."""

    tables: SmoothedTables
    children: list[Axis]
    details: dict[str, Any]
    links: Links | None = None


def _coarser(data: Labelled, axes: list[Axis], n_jobs: int | None) -> list[Axis]:
    """The same columns, with the fewer bins that a table under a parent can fill."""
    bins = int(np.clip(3.5 * class_rows(class_weights(data)) ** 0.2, 12, 24))
    numeric = [data.schema.numeric[axis.source] for axis in axes if axis.edges is not None]
    cuts = iter(quick_edges(data, numeric, bins, n_jobs))
    return [axis if axis.edges is None else axis.cut_at(next(cuts)) for axis in axes]


@dataclass(eq=False, repr=False, kw_only=True)
class LinkingRecipe(SemiNaiveRecipe):
    bins: int | Literal["auto"] = "auto"

    @abstractmethod
    def _link(self, data: Labelled, candidates: LinkCandidates) -> Structure: ...

    def _shrinkage(self) -> Shrinkage:
        return "auto"

    @property
    def level_rule(self) -> LevelRule:
        return super().level_rule._replace(textbook=self._shrinkage() != "auto")

    def plan(self, data: Labelled) -> Plan:
        smoother = Smoother(self._shrinkage(), check_number("alpha", self.alpha))
        bins = check_count("bins", self.bins, 2, MOST_LEVELS, "auto")
        data, offsets = self._for_holding_out(data), None
        with serial_blas():
            candidates = LinkCandidates(self, data, smoother, bins)
            tables, children, details, _ = structure = self._link(data, candidates)
            rest = candidates.all_but(children)
            strength = self._strength(data, candidates, structure, rest)
        if smoother.shrinkage != "auto" and self.priors is None:
            sizes = class_weights(data)  # the textbook adds alpha to the classes' counts too
            added = smoother.alpha * np.count_nonzero(sizes) / sizes.sum()
            offsets = np.log1p(ratio(smoother.alpha, sizes)) - np.log1p(added)
        terms = candidates.alone(rest, strength), replace(tables, strength=strength)
        return Plan(terms, offsets=offsets, details=details)

    def _strength(
        self, data: Labelled, candidates: LinkCandidates, structure: Structure, rest: list[Axis]
    ) -> float:
        """The factor for all the evidence, since columns repeat each other beyond their links."""
        (tables, children, _, links), shares = structure, data.class_shares
        if tables.smoother.shrinkage != "auto" or shares.max() == 1 or not (rest or children):
            return 1.0
        counted = links.data if links else self._searched_rows(data, children)
        rows = self._sample(counted, TEMPERING_ROWS)
        contrasts = candidates.contrasts(rest, rows)
        if children:
            evidence = tables.held_out_evidence(links or tables.held_out(counted), rows)
            contrasts += contrasts_of(evidence, rows.labels)
        return HeldOutEvidence(contrasts, rows, shares).best_factor()

    def _searched_rows(self, data: Labelled, axes: Sequence[Axis]) -> Labelled:
        return self._sample(data, min(MOST_ROWS, MOST_WORK // max(len(axes), 1) ** 2))


@dataclass(eq=False, repr=False, kw_only=True)
class OneParentRecipe(LinkingRecipe):
    shrinkage: Shrinkage = "auto"

    def _shrinkage(self) -> Shrinkage:
        shrinkage: Shrinkage = check_number("shrinkage", self.shrinkage, 1, "auto")
        return shrinkage


@dataclass(eq=False, repr=False, kw_only=True)
class TreeAugmentedNaiveBayesRecipe(OneParentRecipe):
    name = "tan"

    criterion: Literal["auto", "loglik", "bic"] = "auto"

    def _link(self, data: Labelled, candidates: LinkCandidates) -> Structure:
        if not isinstance(self.criterion, str) or self.criterion not in CRITERIA:
            hint = suggestion(self.criterion, CRITERIA)
            raise InputError(f"There is no criterion called {self.criterion!r}. {hint}")
        axes, smoother = candidates.axes, candidates.smoother
        if smoother.shrinkage != "auto":  # the textbook's root is the first column
            axes = sorted(axes, key=lambda axis: axis.column(data.schema))
        parents, search = self._forest(data, axes, smoother) if len(axes) > 1 else ([], None)
        links = tuple((parent, child) for child, parent in enumerate(parents) if parent >= 0)
        names = candidates.names(axes)
        by_name: dict[str, str | None] = dict.fromkeys(data.schema.names)
        by_name.update((names[child], names[parent]) for parent, child in links)
        children = [axes[child] for _, child in links]
        return Structure(Tree.of(axes, links, smoother), children, {"parents": by_name}, search)

    def _forest(
        self, data: Labelled, axes: list[Axis], smoother: Smoother
    ) -> tuple[list[int], Links | None]:
        """Each axis's parent or -1, and the links if they were scored on held-out rows."""
        rows, bic = self._searched_rows(data, axes), self.criterion == "bic"
        if self.criterion == "auto" and smoother.shrinkage == "auto":
            links = Links(rows, axes, smoother)
            return spanning_forest(links.pair_gains(), link_price(axes)), links
        return spanning_forest(information_gains(rows, axes, bic), 0.0 if bic else -np.inf), None


@dataclass(eq=False, repr=False, kw_only=True)
class AveragedOneDependenceRecipe(OneParentRecipe):
    name = "aode"

    max_parents: int | Literal["auto"] = "auto"

    def _link(self, data: Labelled, candidates: LinkCandidates) -> Structure:
        most = check_count("max_parents", self.max_parents, 1, 1000, "auto")
        axes = candidates.axes
        if len(axes) < 2:
            return Structure(Families.of([], [], candidates.smoother), [], {"parents": ()})
        if most == "auto":
            most = _affordable_parents(data, axes, candidates.smoother)
        average = OneDependence.of(axes, candidates.alone(axes[:most]), candidates.smoother)
        return Structure(average, axes, {"parents": candidates.names(axes[:most])})


def _affordable_parents(data: Labelled, axes: list[Axis], smoother: Smoother) -> int:
    """The textbook averages over all parents, so few rows do not limit it."""
    sizes, slots = class_weights(data), np.cumsum([axis.size for axis in axes])
    filled = AVERAGE_VALUES_A_ROW * sizes.sum() if smoother.shrinkage == "auto" else np.inf
    fits = slots * slots[-1] * np.count_nonzero(sizes) <= min(AVERAGE_VALUES, filled)
    return max(min(int(fits.sum()), AVERAGE_TABLES // len(axes)), 1)
