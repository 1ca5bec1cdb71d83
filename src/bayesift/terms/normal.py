"""A normal distribution for each class and numeric column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayesift.arrays import Floats, Ints, ints, ratio
from bayesift.compute.gaussian import LOG_ROOT_TWO_PI
from bayesift.errors import InputError, listing
from bayesift.forms.normals import Normals, standardised
from bayesift.stats.moments import Moments
from bayesift.stats.summary import Summary
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.terms.marginals import Marginals
from bayesift.terms.term import Estimate, FoldEstimates, Term

Shrinkage = float | Literal["auto"]
PRIOR_ROWS = 3.0  # the weight of the pooled variance in each class's, under "auto" shrinkage


@dataclass(frozen=True)
class Normal(Term):
    """The variance is (1 - s) S / (n - 1) + s P, for class scatter S and pooled variance P.

    "auto" gives P the weight of three rows, s = 3 / (n + 2). Missing values are skipped.
    """

    columns: tuple[int, ...]
    shrinkage: Shrinkage = "auto"

    def summarize(self, data: Labelled) -> Moments:
        return Moments.of(data, self.columns)

    def footprint(self, data: Labelled) -> int:
        return 3 * len(self.columns)

    def estimate(self, statistic: Moments, summary: Summary) -> Sequence[Estimate]:
        if not self.columns:
            return [Estimate(())] * len(summary)
        schema = summary.schema
        marginals = Marginals(statistic.weight, statistic.mean, statistic.scatter)
        marginals.refuse_extremes(schema, self.columns)
        if self.shrinkage == 0:
            refuse_flat(marginals, summary, [schema.names[column] for column in self.columns])
        sources = ints([schema.slots[column] for column in self.columns])
        arrays = normal_arrays(marginals, self.shrinkage)

        def evidence(block: Block, folds: Ints) -> Floats:
            centre, scale, means, curvature, height = (each[folds] for each in arrays)
            away = standardised(block.numbers[:, sources], centre, scale)[:, None] - means
            total: Floats = np.nansum(height - curvature * away * away, axis=2)
            return total

        return FoldEstimates(
            len(summary), lambda fold: Normals(sources, *(each[fold] for each in arrays)), evidence
        )


def normal_arrays(marginals: Marginals, shrinkage: Shrinkage) -> tuple[Floats, ...]:
    """The fields of `Normals` from `centre` on, each with a leading axis of folds."""
    scale = marginals.inverse_root(marginals.pooled)
    factor, varies = scale[:, None], marginals.varies[:, None]
    scatter, freedom = marginals.scatter * factor * factor, marginals.freedom
    if shrinkage == "auto":
        variance = (scatter + PRIOR_ROWS) / (freedom + PRIOR_ROWS)
    else:
        shrunk = (1 - shrinkage) * ratio(scatter, freedom) + shrinkage
        variance = np.where((freedom > 0) & varies, shrunk, 1.0)
    if not marginals.weight.all():
        overall = np.maximum(marginals.total * scale * scale, 1)
        variance = np.where(marginals.weight > 0, variance, overall[:, None])
    height = (np.log((factor + ~varies) / np.sqrt(variance)) - LOG_ROOT_TWO_PI) * varies
    return marginals.centre, scale, marginals.apart * factor, 0.5 * varies / variance, height


def refuse_flat(marginals: Marginals, summary: Summary, names: Sequence[str]) -> None:
    """Without shrinkage, each class needs a variance of its own in each of the named features."""
    flat = ratio(marginals.scatter, marginals.freedom) <= marginals.noise[:, None]
    flat &= (summary.weight > 0)[:, :, None] & (marginals.count > 0)[:, None]
    if flat[:, :, : len(names)].any():
        fold, k, _ = np.argwhere(flat[:, :, : len(names)])[0]
        columns = [name for name, is_flat in zip(names, flat[fold, k], strict=False) if is_flat]
        raise singular(f"class {str(summary.classes[k])!r}", columns, "there is no variance in")


def singular(where: str, columns: Sequence[str], cause: str) -> InputError:
    return InputError(
        f"The textbook estimate is singular: within {where}, {cause} "
        f"{listing(dict.fromkeys(columns), 12)}. "
        "Use the default shrinkage='auto', or drop columns."
    )
