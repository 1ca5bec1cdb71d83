"""One pass over a table in blocks: clean each block, work on it, and merge the results in order."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Ints
from bayesift.errors import InputError
from bayesift.progress import advance, unwatched
from bayesift.table.checks.cleaning import Cleaner, RawBlock, Spellings, TextCounts
from bayesift.table.checks.leaks import rows_to_search
from bayesift.table.checks.spelling import MOST_SPELLINGS, usual_spellings
from bayesift.table.labelled import Labelled
from bayesift.table.lost_columns import EmptyColumns
from bayesift.table.recoding import concatenated
from bayesift.table.sampling import scattered_rows
from bayesift.table.values import count_codes

# The rows of each class. Rows without a label are counted under None.
Census = Counter[Any]

# Bounds on what each block gives toward the search for a column that holds the answer.
SCATTERED_CELLS, LEAST_SCATTERED_ROWS = 2**12, 64
_MOST_NOTICES = 20


class Part(NamedTuple):
    """Encoded rows: a block, which may lack some levels and classes, or a table's sample.

    `folds` has an array for each repeat, and `groups` the names of the groups. `places` are the
    rows' positions in the block or table as it came, unless none was left out. `before` counts the
    rows ahead of a block, and `known` all that have been counted so far. `names` is the column that
    the checks took for that of the units. A block's `table` has its labelled rows as they came,
    with the columns that are no features. Where folds do not train on all that they do not test,
    bit f of a row's `trains` says whether fold f trains on it.
    """

    data: Labelled
    n_jobs: int | None = None
    folds: Sequence[Ints] = ()
    groups: Any = None
    places: Array | None = None
    before: Census = Census()
    known: Census = Census()
    names: Any = None
    table: Any = None
    trains: Array | None = None

    @property
    def positions(self) -> Array:
        """Of the rows in the whole table, as it came."""
        places = np.arange(len(self.data)) if self.places is None else self.places
        return places + self.before.total()


class Job(NamedTuple):
    """`merge` is associative. A job is `placed` if it needs to know where in the table it is."""

    work: Callable[[Part], Any]
    merge: Callable[[Any, Any], Any]
    placed: bool = True


def together(jobs: Sequence[Job]) -> Job:
    """Several jobs in one pass, with a list of their results."""
    return Job(
        lambda part: [job.work(part) for job in jobs],
        lambda ours, theirs: [
            job.merge(a, b) for job, a, b in zip(jobs, ours, theirs, strict=True)
        ],
        any(job.placed for job in jobs),
    )


class Pass(NamedTuple):
    """A job, and what its blocks need. `known` is the census of the last pass, and `partitions`
    that of each partition of a cluster. The `first` pass also gathers findings."""

    job: Job
    cleaner: Cleaner
    known: Census
    partitions: tuple[Census, ...] = ()
    first: bool = False


@dataclass(frozen=True)
class Findings:
    """What the data checks need from all the rows: texts as they are written, `scattered`
    rows, and the columns that seemed empty and are `filled`. `notices` are a worker's. The
    `empty` columns are sought in rows for a fitted model."""

    texts: TextCounts = field(default_factory=dict)
    scattered: tuple[Labelled, ...] = ()
    notices: tuple[str, ...] = ()
    filled: frozenset[str] = frozenset()
    empty: EmptyColumns = field(default_factory=EmptyColumns)

    def merge(self, other: "Findings") -> "Findings":
        texts = dict(self.texts)
        for name, theirs in other.texts.items():
            ours = texts.get(name, Counter())
            both = None if ours is None or theirs is None else ours + theirs
            texts[name] = None if both is None or len(both) > MOST_SPELLINGS else both
        scattered = self.scattered + other.scattered
        if scattered and sum(map(len, scattered)) > 2 * rows_to_search(scattered[0].block.width):
            scattered = (concatenated([each[::2] for each in scattered]),)
        notices = tuple(dict.fromkeys(self.notices + other.notices))[:_MOST_NOTICES]
        filled, empty = self.filled | other.filled, self.empty.merge(other.empty)
        return Findings(texts, scattered, notices, filled, empty)

    def spellings(self) -> Spellings:
        """The usual spelling of each variant, as a table in memory would have it."""
        found = {
            name: usual_spellings(counts, are_classes=name is None)
            for name, counts in self.texts.items()
            if counts
        }
        return {name: changes for name, changes in found.items() if changes}


@dataclass(frozen=True)
class Outcome:
    """A job's result for some blocks. The `checksum` of a few rows shows if their order changes."""

    result: Any = None
    census: Census = field(default_factory=Census)
    checksum: int = 0
    findings: Findings = field(default_factory=Findings)
    partitions: tuple[Census, ...] = ()

    def merge(self, other: "Outcome", job: Job) -> "Outcome":
        ours, theirs = self.result, other.result
        return Outcome(
            theirs if ours is None else ours if theirs is None else job.merge(ours, theirs),
            self.census + other.census,
            self.checksum + other.checksum,
            self.findings.merge(other.findings),
            self.partitions + other.partitions,
        )


def run(blocks: Iterable[RawBlock], task: Pass, before: Census, n_jobs: int | None) -> Outcome:
    """The pass over consecutive blocks. This is all that a worker of a cluster does, too."""
    total = Outcome()
    for block in blocks:
        if count := block.table.shape[0]:
            ahead = before + total.census
            try:
                with unwatched():
                    total = total.merge(_work(block, task, ahead, n_jobs), task.job)
            except InputError as error:
                if (start := ahead.total()) and " row " in str(error):
                    raise InputError(f"{error} (Rows are counted after row {start:,}.)") from None
                raise
        advance(count)
        del block  # or it would stay in memory while the next is read
    return total


def _work(block: RawBlock, task: Pass, before: Census, n_jobs: int | None) -> Outcome:
    cleaner = task.cleaner
    source = cleaner.open(block.table)
    labels = cleaner.labels(source, block.apart.target)
    findings = Findings()
    if task.first:
        findings = Findings(
            cleaner.text_counts(source, labels), filled=frozenset(cleaner.filled(source))
        )
    data, table, groups, places, skipped, names = cleaner.clean(block, source, labels)
    counts = count_codes(data.labels, len(data.classes))
    census = Census(dict(zip(data.classes.tolist(), counts, strict=True)) | {None: skipped})
    if not len(data):
        return Outcome(census=census, findings=findings)
    if task.first and cleaner.schema and not cleaner.growing:
        findings = replace(findings, empty=EmptyColumns.of(data.block, data.schema))
    checksum = 0
    if task.job.placed or (task.first and cleaner.features):
        size = max(SCATTERED_CELLS // data.block.width, LEAST_SCATTERED_ROWS)
        some = data[scattered_rows(len(data), size)]
        rows = some.block.dense()
        checksum = zlib.crc32(rows.numbers.tobytes() + rows.codes.tobytes())
        if task.first and cleaner.features:
            findings = replace(findings, scattered=(replace(some, weights=None),))
    known = task.known | (before + census)
    part = Part(data, n_jobs, (), groups, places, before, known, names, table)
    return Outcome(task.job.work(part), census, checksum, findings)


def class_counts(census: Census, classes: Array) -> Array:
    return np.array([census[label] for label in classes.tolist()])
