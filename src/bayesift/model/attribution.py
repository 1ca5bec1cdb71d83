"""Attribution by integration: what a density's evidence loses when each column is integrated out.

Such a form integrates out a missing value, so it can be scored again with each column blank. That
costs the square of the width, so the forms that wide tables meet have routes of their own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.compute.scoring import FARTHEST, MOST_DEVIATIONS
from bayesift.forms.form import Form
from bayesift.forms.gamma_log_normal import GammaLogNormal
from bayesift.forms.gaussians import ClassGaussians, ComponentGaussians, Gaussians, SharedGaussians
from bayesift.forms.linear import Linear
from bayesift.forms.lookup import Lookup
from bayesift.forms.matches import Matches
from bayesift.forms.neighbours import Neighbours
from bayesift.forms.normals import Normals
from bayesift.forms.power_tails import PowerTails
from bayesift.forms.splines import Splines
from bayesift.model.marginal_gains import marginal_gains
from bayesift.table.block import PIECE, Block, columns_of
from bayesift.table.codes import Codes
from bayesift.table.grid import Grid
from bayesift.table.schema import Schema

NARROW = 48  # up to this many features, Gaussians score incomplete rows again for each column

# Adds evidence to rows x classes, as `Form.add_to` does.
Scorer = Callable[[Block, Floats], None]


@dataclass(frozen=True, eq=False)
class ClassContrast:
    """Rows, each with the two classes to compare. `parts` is the schema's columns x rows."""

    schema: Schema
    classes: int
    block: Block
    first: Ints
    second: Ints
    parts: Floats

    def lead(self, score: Scorer, block: Block) -> Floats:
        """Copies x rows: the evidence for first against second, in copies of the rows."""
        evidence = np.zeros((len(block), self.classes))
        score(block, evidence)
        lines = evidence.reshape(-1, len(self.block) * self.classes)
        starts = np.arange(len(self.block)) * self.classes
        return lines.take(starts + self.first, axis=1) - lines.take(starts + self.second, axis=1)

    def losses(self, score: Scorer, changes: Sequence[tuple[int, float]]) -> Iterator[Floats]:
        """For each column and number or code, the lead that the rows lose if they all take it."""
        if not changes:
            return
        schema, block, rows = self.schema, self.block, len(self.block)
        copies = max(min(PIECE // (rows * (block.width + self.classes)), len(changes)), 1)
        numbers, codes = (np.tile(array, (copies, 1)) for array in (block.numbers, block.codes))
        whole, tiled = self.lead(score, block), Block(len(numbers), [numbers], [codes])
        for start in range(0, len(changes), copies):
            changed = []
            for at, (column, value) in enumerate(changes[start : start + copies]):
                cells = tiled.column(schema, column)[at * rows : (at + 1) * rows]
                changed.append((cells, cells.copy()))
                cells[:] = value
            yield from whole - self.lead(score, tiled[: len(changed) * rows])
            for cells, values in changed:
                cells[:] = values

    def difference(self, values: Floats, places: Array) -> Floats:
        """first less second in places x classes `values`, at any x rows `places`."""
        places = places.astype(np.intp) * self.classes
        difference: Floats = values.take(places + self.first) - values.take(places + self.second)
        return difference

    def add_on(self, rows: Array, route: Callable[["ClassContrast"], None]) -> None:
        """Take a route for the rows at these positions."""
        if len(rows):
            pair = self.first[rows], self.second[rows]
            parts = np.zeros((len(self.parts), len(rows)))
            route(ClassContrast(self.schema, self.classes, self.block[rows], *pair, parts))
            self.parts[:, rows] += parts


def add_parts(form: Form, contrast: ClassContrast) -> None:
    """Add to the parts the evidence that the form loses as each column is integrated out."""
    ROUTES.get(type(form), rescore)(form, contrast)


def rescore(form: Form, contrast: ClassContrast, columns: Sequence[int] | None = None) -> None:
    """The route that suits any form: score the rows again without each of its columns."""
    columns = form.columns(contrast.schema) if columns is None else columns
    blanks = [(at, np.nan if contrast.schema.is_numeric(at) else -1) for at in columns]
    for column, lost in zip(columns, contrast.losses(form.add_to, blanks), strict=True):
        contrast.parts[column] += lost


def _normals(form: Normals, contrast: ClassContrast) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        points = (columns_of(contrast.block.numbers, form.sources) - form.centre) * form.scale
    points.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=points)
    first, second = (
        form.height.take(k, 0) - form.curvature.take(k, 0) * (points - form.means.take(k, 0)) ** 2
        for k in (contrast.first, contrast.second)
    )
    contrast.parts[list(form.columns(contrast.schema))] += np.where(
        np.isnan(points), 0, first - second
    ).T


def _linear(form: Linear, contrast: ClassContrast) -> None:
    numbers = columns_of(contrast.block.numbers, form.sources).T
    places = np.arange(len(numbers))[:, None]
    seen = ~np.isnan(numbers) if form.binary else numbers >= 0
    amounts = numbers > 0 if form.binary else np.where(seen, np.minimum(numbers, FARTHEST), 0)
    parts = amounts * contrast.difference(form.slopes, places)
    if form.base is not None:
        parts += seen * contrast.difference(form.base, places)
    contrast.parts[list(form.columns(contrast.schema))] += parts


def _lookup(form: Lookup, contrast: ClassContrast) -> None:
    """In each table, move the row to the missing slot along each column in turn."""
    grid = form.grid
    owners = [axis.column(contrast.schema) for axis in grid.axes]
    if any(len({owners[at] for at in table}) < len(table) for table in grid.tables):
        rescore(form, contrast)
        return
    slots, places = grid.slots(contrast.block), grid.locate(contrast.block).T
    whole = contrast.difference(form.values, places)
    for table, shape, place, lead in zip(grid.tables, grid.shapes, places, whole, strict=True):
        stride = 1
        for axis, size in zip(table[::-1], shape[::-1], strict=True):
            without = contrast.difference(form.values, place - stride * slots[axis])
            contrast.parts[owners[axis]] += lead - without
            stride *= size


def _gaussians(form: Gaussians, contrast: ClassContrast) -> None:
    _, missing = form.features.apply(contrast.block)
    again: Array = np.zeros(len(contrast.block), np.bool_)
    if missing is not None and len(form.features) <= NARROW:
        again = np.count_nonzero(missing, axis=1) > 0
    contrast.add_on(np.flatnonzero(again), partial(rescore, form))
    contrast.add_on(np.flatnonzero(~again), partial(_by_precisions, form))


def _by_precisions(form: Gaussians, contrast: ClassContrast) -> None:
    first, second = (
        marginal_gains(form, contrast.schema, contrast.block, k)
        for k in (contrast.first, contrast.second)
    )
    contrast.parts[:] += (second - first).T


def _neighbours(form: Neighbours, contrast: ClassContrast) -> None:
    """Each column with some relevance costs a new search. The others are not used."""
    columns = np.array(contrast.schema.numeric + contrast.schema.categorical)
    rescore(form, contrast, columns[form.relevance > 0].tolist())


def _one_by_one(
    form: PowerTails | GammaLogNormal | Splines | Matches, contrast: ClassContrast
) -> None:
    """A sum over columns, where a missing one adds nothing: score each column's share alone."""
    for at, column in enumerate(form.columns(contrast.schema)):
        contrast.parts[column] += contrast.lead(_one_column(form, at).add_to, contrast.block)[0]


def _one_column(form: PowerTails | GammaLogNormal | Splines | Matches, at: int) -> Form:
    one = slice(at, at + 1)
    if isinstance(form, Matches):
        codes, places = form.codes, slice(*form.codes.starts[at : at + 2])
        return Matches(Codes(codes.sources[one], codes.known[one]), form.values[places])
    if isinstance(form, Splines):
        grid, places = Grid(form.grid.axes[one], ((0,),)), slice(*form.grid.starts[at : at + 2])
        return Splines(grid, form.origins[places], form.scales[places], form.coefficients[places])
    index = (..., one) if isinstance(form, PowerTails) else (one, ...)
    fields = ((name, getattr(form, name)) for name in form.__dataclass_fields__)
    return replace(form, **{name: value[index] for name, value in fields if np.ndim(value)})


ROUTES: dict[type[Form], Callable[[Any, ClassContrast], None]] = {
    Normals: _normals,
    Linear: _linear,
    Lookup: _lookup,
    Neighbours: _neighbours,
    **dict.fromkeys((SharedGaussians, ClassGaussians, ComponentGaussians), _gaussians),
    **dict.fromkeys((PowerTails, GammaLogNormal, Splines, Matches), _one_by_one),
}
