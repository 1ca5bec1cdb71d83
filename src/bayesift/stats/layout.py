"""Whether a summary from a file is laid out as its model's should be. Kernels check no bounds."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from bayesift.stats.frequencies import Frequencies
from bayesift.stats.ngram_counts import NgramCounts
from bayesift.stats.scatter import Scatter
from bayesift.stats.sums import Sums
from bayesift.stats.wide import KeptRows
from bayesift.table.labelled import Labelled


def is_like(stored: Any, like: Any) -> bool:
    """Whether `stored` has the types, shapes and columns of `like`, the same thing for no rows."""
    if isinstance(like, KeptRows):
        if isinstance(stored, KeptRows):  # no file can hold rows
            return isinstance(stored.data, Labelled) and stored.categories == like.categories
        like = Scatter.of(like.data, like.categories)
    if type(stored) is not type(like):
        return False
    if isinstance(like, NgramCounts):
        return bool(stored.is_like(like))
    if isinstance(like, np.ndarray):
        if stored.shape != like.shape or stored.dtype != like.dtype:
            return False
        return bool(np.isfinite(stored).all() if like.dtype.kind == "f" else (stored == like).all())
    if isinstance(like, tuple):
        return len(stored) == len(like) and all(map(is_like, stored, like))
    if is_dataclass(like):
        like = _grown(stored, like)
        return like is not None and all(
            is_like(getattr(stored, each.name), getattr(like, each.name)) for each in fields(like)
        )
    return bool(stored == like)


def _grown(stored: Any, like: Any) -> Any:
    """`like` with the parts of its layout that follow from rows; None if those are impossible."""
    try:
        if isinstance(like, Scatter):
            incomplete = tuple(at for at in dict.fromkeys(stored.incomplete) if at in like.owners)
            size = len(like.owners) + 1 + len(incomplete)
            products = np.broadcast_to(0.0, (*like.mean.shape[:2], size, size))
            return replace(like, incomplete=incomplete, products=products)
        if isinstance(like, Sums) and stored.weight.shape == like.sums.shape:
            return replace(like, weight=like.sums)
        if isinstance(like, Frequencies):
            known = tuple(np.unique(values.astype(np.float64)) for values in stored.codes.known)
            if len(known) != len(like.columns) or not all(
                map(np.array_equal, known, stored.codes.known)
            ):
                return None
            codes = replace(like.codes, known=known)
            return replace(
                like, codes=codes, counts=np.zeros((*like.counts.shape[:2], codes.starts[-1]))
            )
    except (AttributeError, TypeError, ValueError):
        return None
    return like
