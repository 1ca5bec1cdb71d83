"""What the checks decided, applied alike to a whole table or to any block of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array
from bayesift.table.block import Block
from bayesift.table.checks.labels import column_labels, labels_like
from bayesift.table.checks.spelling import MOST_SPELLINGS, find_column
from bayesift.table.checks.units import Units
from bayesift.table.encoding import conform, encode, map_columns
from bayesift.table.labelled import Labelled
from bayesift.table.labels import check_weights, distinct_labels, number_classes, one_column
from bayesift.table.levels import value_of
from bayesift.table.notation.frames import TextReader
from bayesift.table.opening import Opened, open_columns
from bayesift.table.quantities import holds_lists
from bayesift.table.schema import Schema
from bayesift.table.values import Distinct, count_codes, level_text, native, take

# For each column, the usual spelling of each variant. The target's are under None.
Spellings = Mapping[str | None, Mapping[str, str]]
# For each column, the rows that have each text; None where it has too many texts to match.
TextCounts = dict[str | None, Counter[str] | None]


class Roles(NamedTuple):
    """What is no feature. Each is a column's name, a value for each row, or None."""

    target: Any = None
    weights: Any = None
    groups: Any = None


ROLE_WORDS = "y", "sample_weight", "groups"


class RawBlock(NamedTuple):
    """Rows as their source holds them, with those roles that come `apart` from the table."""

    table: Any
    apart: Roles = Roles()


class Cleaned(NamedTuple):
    """The rows that have a label, which `table` has as they came.

    `places` are their positions among all the rows, if some were `skipped`. `groups` has their
    group names, not yet numbered, and `names` the column of the units that the checks found.
    """

    data: Labelled
    table: Any
    groups: Any = None
    places: Array | None = None
    skipped: int = 0
    names: Any = None


@dataclass(frozen=True)
class Cleaner:
    """`names` has the columns of the roles that are in the table, and `features` those to encode.

    `categorical` columns are read as text, and `missing` texts as missing values. Rows that a
    fitted model is to score take its `schema` and `classes`. If it is `growing`, they may bring
    new levels. `text` reads the amounts and dates that a frame holds as text. The spellings of
    `exact` columns are not matched, where None is the target. `free_text` names the columns of
    documents; if it is None, they are recognised in each block. The user has named none of those
    in `recognised_text`.
    """

    names: Roles = field(default_factory=Roles)
    features: tuple[str, ...] | None = None
    empty: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: Sequence[str] = ()
    spellings: Spellings = field(default_factory=dict)
    schema: Schema | None = None
    classes: Array | None = None
    growing: bool = False
    units: Units = field(default_factory=Units)
    text: TextReader = field(default_factory=TextReader)
    exact: frozenset[str | None] = frozenset()
    free_text: tuple[str, ...] | None = None
    recognised_text: tuple[str, ...] = ()

    def open(self, table: Any) -> Opened:
        """The table, with the user's `categorical` and `missing` in force."""
        source = self.text.read(open_columns(table), self.missing)
        changes = self.categorical or self.missing or self.free_text
        for at, name in enumerate(source.names or ()) if changes else ():
            if name in self.categorical or (at in source.plain and name in (self.free_text or ())):
                codes, values = source.distinct(at)
                source.contents[at] = codes, [v if v is None else level_text(v) for v in values]
            if self.missing and not holds_lists(source.column(at)):
                source.contents[at] = _without(self.missing, source.content(at, name))
        return source

    def labels(self, source: Opened, apart: Any) -> Distinct:
        """The labels as they are written, with None for a missing or blank one."""
        name = self.names.target
        if name is None:
            codes, values = distinct_labels(one_column(apart, source.rows, "y"))
        else:
            content = source.contents.get(at := _place(name, source))
            if not isinstance(content, tuple):
                column = source.cells(at) if content is None else content
                content = distinct_labels(one_column(column, source.rows, name))
            codes, values = content[0], column_labels(content[1], name)
        return codes, [None if type(v) is str and not v.strip() else v for v in values]

    def clean(
        self, rows: RawBlock, source: Opened | None = None, labels: Distinct | None = None
    ) -> Cleaned:
        """`source` and `labels` spare the work of `open` and `labels`, if that has been done."""
        source = source or self.open(rows.table)
        table, (codes, values) = rows.table, labels or self.labels(source, rows.apart.target)
        weights, groups = (
            given if name is None else source.cells(_place(name, source))
            for name, given in zip(self.names[1:], rows.apart[1:], strict=True)
        )
        if groups is not None:
            groups = one_column(groups, source.rows, "groups")
        places, count = None, source.rows
        if None in values:
            places = np.flatnonzero(np.array([value is not None for value in values])[codes])
            weights, groups = (_some(each, places, count) for each in (weights, groups))
            table, codes = take(table, places), codes[places]
            source = self.open(table)
        values = _respelled(values, self.spellings.get(None))
        if self.classes is not None and not self.growing:
            values = labels_like(values, self.classes, self.names.target or "y")
        # Labels that come apart keep their dtype, as scikit-learn expects.
        typed = self.names.target is None and (self.classes is None or self.growing)
        classes, numbers = number_classes(
            codes, values, native(rows.apart.target) if typed else None
        )
        schema, block = self._encode(source) if len(codes) else (Schema((), ()), Block(0, []))
        weights = None if weights is None or not len(codes) else check_weights(weights, len(codes))
        data = Labelled(schema, classes, block, numbers, weights)
        names = self.units.column and cells_of(self.units.column, source)
        return Cleaned(data, table, groups, places, count - len(codes), names)

    def frame(self, table: Any) -> Any:
        """The features in the table's own library, with their spellings matched."""
        import narwhals as nw

        source = open_columns(table)
        places = [_place(name, source) for name in self.features or ()]
        frame = nw.from_native(table, eager_only=True)[:, places]
        for name, column in zip(self.features or (), frame.columns, strict=True):
            if changes := self.spellings.get(name):
                texts = nw.col(column).cast(nw.String)
                frame = frame.with_columns(texts.replace_strict(dict(changes), default=texts))
        return frame.to_native()

    def filled(self, source: Opened) -> set[str]:
        """The columns that were taken for `empty`, and have values in these rows."""
        contents = {name: source.content(_place(name, source), name) for name in self.empty}
        return {name for name, content in contents.items() if not is_empty(content)}

    def text_counts(self, source: Opened, labels: Distinct) -> TextCounts:
        """For the target and each feature that holds text, as they are written."""
        names, features = source.names or (), set(self.features or ())
        unsure = set(range(len(names))) - source.plain | set(source.contents)
        places = [at for at in sorted(unsure) if names[at] in features]
        found = map_columns(lambda at: source.content(at, names[at]), places, source)
        contents: dict[str | None, Any] = {None: labels} if names else {}
        contents.update(zip([names[at] for at in places], found, strict=True))
        texts = {name: c for name, c in contents.items() if name not in self.exact}
        return {name: count_texts(c) for name, c in texts.items() if isinstance(c, tuple)}

    def _encode(self, source: Opened) -> tuple[Schema, Block]:
        for name, changes in self.spellings.items():
            if name is not None and isinstance(
                content := source.content(at := _place(name, source), name), tuple
            ):
                source.contents[at] = content[0], _respelled(content[1], changes)
        if self.schema and not self.growing:
            return self.schema, conform(source, self.schema)
        if self.schema or self.features is None or self.features == source.names:
            return encode(source, self.schema, texts=self.free_text)
        place = {name: at for at, name in enumerate(source.names or ())}
        return encode(source, None, [place[name] for name in self.features], self.free_text)


def missing_texts(details: Mapping[str, Any]) -> Sequence[str]:
    """What marked a missing value in the training table of the model with these details."""
    texts: Sequence[str] = details.get("source", {}).get("memory", {}).get("missing", ())
    return texts


def is_empty(content: Array | Distinct) -> bool:
    return isinstance(content, tuple) and all(value is None for value in content[1])


def count_texts(content: Distinct) -> Counter[str] | None:
    codes, values = content
    if len(values) > MOST_SPELLINGS:
        return None
    counts = Counter[str]()
    if any(type(value) is str for value in values):
        for value, rows in zip(values, count_codes(codes, len(values)), strict=True):
            if type(value) is str:
                counts[value] += rows
    return counts


def cells_of(name: str, source: Opened) -> Any:
    """A column, or else a level of the index."""
    index = {} if name in (source.names or ()) else source.index()
    return index[name] if name in index else source.cells(_place(name, source))


def _place(name: str, source: Opened) -> int:
    names = source.names or ()
    return names.index(name if name in names else find_column(name, names, "this table"))


def _respelled(values: list[Any], changes: Mapping[str, str] | None) -> list[Any]:
    return [changes.get(v, v) if type(v) is str else v for v in values] if changes else values


def _without(missing: Sequence[str], content: Array | Distinct) -> Array | Distinct:
    if isinstance(content, tuple):
        codes, values = content
        return codes, [None if level_text(value).strip() in missing else value for value in values]
    numbers = [number for number in map(value_of, missing) if number is not None]
    return np.where(np.isin(content, numbers), np.nan, content)


def _some(column: Any, places: Array, rows: int) -> Any:
    """One of the wrong length is left for its own check to refuse."""
    return column if np.shape(column)[:1] != (rows,) else take(native(column), places)
