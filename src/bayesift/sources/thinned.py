"""A dataset with a smaller sample, where its rows x classes are too many to hold."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.table.sampling import post_stratified, sample_rows
from bayesift.table.values import take

MOST_PROBABILITIES = 2**25  # 256 MB; a thinned sample has a quarter as many


def for_scoring(dataset: Dataset) -> Dataset:
    data = dataset.sample.data
    return Thinned(dataset) if len(data) * len(data.classes) > MOST_PROBABILITIES else dataset


class Thinned(Dataset):
    """Its passes, notices and all else are those of the `whole` dataset."""

    def __init__(self, whole: Dataset) -> None:
        vars(self).update(vars(whole), in_memory=False, table=None, _whole=whole)
        part, data = whole.sample, whole.sample.data
        size = MOST_PROBABILITIES // 4 // len(data.classes)
        rows = sample_rows(data.labels, size, least=1, groups=data.groups)
        places = rows if part.places is None else part.places[rows]
        self._sample = Part(data[rows], part.n_jobs, [f[rows] for f in part.folds], places=places)
        self._shares, self._rows = whole.in_proportion(data).class_shares, rows

    _whole: Dataset

    @property
    def rows(self) -> int:
        return self._whole.rows

    @property
    def class_counts(self) -> Mapping[Any, int]:
        return self._whole.class_counts

    @property
    def group_count(self) -> int:
        return self._whole.group_count

    @property
    def whole_table(self) -> Any:
        return self._whole.whole_table

    def columns(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: take(own, self._rows) for name, own in self._whole.columns(names).items()}

    def in_proportion(self, rows: Labelled) -> Labelled:
        shares = np.zeros(len(rows.classes))  # a test table's rows gain the classes of training
        shares[class_positions(self.classes.tolist(), rows.classes)] = self._shares
        return post_stratified(rows, shares)

    def reduce(self, job: Job, title: str, sampling: bool = False) -> Any:
        return self._whole.reduce(job, title)
