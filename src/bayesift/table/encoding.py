"""Arrays and frames as a schema and a block."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from bayesift.arrays import Array
from bayesift.compute.threads import parallel_map
from bayesift.errors import InputError, listing, tell_of
from bayesift.limits import MAX_COLUMNS, MAX_SPARSE_COLUMNS
from bayesift.table.block import PIECE, Block
from bayesift.table.column_views import ColumnArrays, is_row_major
from bayesift.table.free_text import documents_of, is_free_text
from bayesift.table.levels import (
    FLAG_LEVELS,
    RARE_LEVEL,
    find_levels,
    is_withheld,
    level_codes,
    rare_code,
)
from bayesift.table.opening import LONG_COLUMN, Opened, open_columns
from bayesift.table.quantities import as_known_numbers, holds_dates
from bayesift.table.resampled import resampled
from bayesift.table.schema import TEXT_LEVELS, Levels, Schema, refuse_repeats
from bayesift.table.values import Distinct, is_a, level_text

T = TypeVar("T")

_MANY_COLUMNS = 256
_MOST_SHOWN_LEVELS = 24  # a notice quotes no value of a column with more, which may name people
_NEW = -2  # the code of a new level, until it is given its own


def encode(
    table: Any,
    like: Schema | None = None,
    columns: Sequence[int] | None = None,
    texts: Collection[str] | None = None,
) -> tuple[Schema, Block]:
    """Find the schema of a table, or of its `columns` at some positions, and encode it.

    A later batch takes its columns and their kinds from `like`. Otherwise `texts` names the columns
    of free text, which are by default recognised from these rows.
    """
    source = open_columns(table)
    check_shape(source)
    order = source.order(like) if like else columns or range(source.width)
    if source.whole is not None:
        schema = like or _alike(source.width, None if source.whole.is_sparse else FLAG_LEVELS)
        if _takes_whole(source, schema):
            return schema, source.whole
    names = like.names if like else source.names or _unnamed(source.width)
    names = tuple(names[at] for at in order) if len(order) < len(names) else names
    named = like.named if like else source.names is not None
    if _is_matrix(source, order) and not (like and (any(like.sizes) or _dated(source, like))):
        return _all_numbers(names, named), _matrix_block(source, order)
    levels: list[Levels | None] = [None] * len(names)
    dates = set(like.dates or () if like else ())
    texts, documents = like.texts if like else texts, dict[str, Array]()

    def convert(at: int) -> Array:
        if like and like.levels[at] is None:
            return _known_numbers(source, order[at], like, at)
        if (like and like.levels[at]) or names[at] in (texts or ()):
            found: Array | Distinct = _levels_in(source, order[at])
        else:
            found = source.content(order[at], names[at])
        if isinstance(found, np.ndarray):
            dates.update([names[at]] if holds_dates(source.column(order[at])) else [])
            return found
        if is_free_text(names[at], found) if texts is None else names[at] in texts:
            levels[at], (documents[names[at]], codes) = TEXT_LEVELS, documents_of(found)
        else:
            levels[at], codes = find_levels(found, names[at])
        return codes

    converted = _convert_columns(convert, source, order, like)
    known = None if like and like.dates is None else tuple(sorted(dates))
    schema = Schema(names, tuple(levels), named, known) if converted else _all_numbers(names, named)
    return schema, _block(schema, source, order, converted, documents)


def conform(table: Any, schema: Schema) -> Block:
    """Encode a table as the schema says. Columns and levels match by name.

    A new level becomes RARE_LEVEL where the column has that, and otherwise -1, which gives no
    evidence. A pandas Series is one row.
    """
    block, strangers = conform_quietly(table, schema)
    tell_of_strangers(strangers, schema)
    return block


def conform_quietly(table: Any, schema: Schema) -> tuple[Block, dict[int, Any]]:
    """As `conform`, with the columns that `tell_of_strangers` would tell of."""
    source = open_columns(table.to_dict() if is_a(table, "pandas", "Series") else table)
    source = resampled(source, schema)
    order = source.order(schema)
    if _is_matrix(source, order) and not (schema.categorical or _dated(source, schema)):
        return _matrix_block(source, order), {}
    if source.whole is not None and _takes_whole(source, schema):
        return source.whole, {}
    strangers: dict[int, Any] = {}
    uncoded: dict[int, Array] = {}
    documents: dict[str, Array] = {}

    def convert(at: int) -> Array:
        if (levels := schema.levels[at]) is None:
            return _known_numbers(source, order[at], schema, at)
        found = _levels_in(source, order[at])
        if schema.names[at] in schema.texts:
            documents[schema.names[at]], codes = documents_of(found, schema.markers)
            return codes
        codes = level_codes(found, levels, _NEW, schema.markers)
        if codes.min(initial=0) == _NEW:
            new, rare = codes == _NEW, rare_code(levels)
            if codes.max() < 0 and any(map(_is_named, levels)):
                strangers[at] = found[1][found[0][new.argmax()]]
            if rare < 0 and not schema.new_is_missing:
                uncoded[schema.slots[at]] = new
            np.putmask(codes, new, rare)
        return codes

    converted = _convert_columns(convert, source, order, schema)
    block = _block(schema, source, order, converted, documents)
    block.new_levels = uncoded
    return block, strangers


def _levels_in(source: Opened, place: int) -> Distinct:
    cleaned = source.contents.get(place)
    return cleaned if isinstance(cleaned, tuple) else source.distinct(place)


def _dated(source: Opened, schema: Schema) -> tuple[str, ...]:
    """The columns that must hold dates. An array of numbers can give them only as days."""
    return () if source.names is None and source.matrix is not None else schema.dates or ()


def _known_numbers(source: Opened, place: int, schema: Schema, at: int) -> Array:
    name = schema.names[at]
    dated = None if schema.dates is None else name in _dated(source, schema)
    numbers, cleaned = (
        as_known_numbers(source.column(place), name, dated),
        source.contents.get(place),
    )
    return cleaned if isinstance(cleaned, np.ndarray) else numbers


def _is_named(level: str) -> bool:
    return level != RARE_LEVEL and not is_withheld(level)


def tell_of_strangers(strangers: Mapping[int, Any], schema: Schema) -> None:
    """`strangers` has a value of each column that has values, but none of its known levels."""
    if strangers:
        first, *others = sorted(strangers)
        levels = schema.levels[first] or ()
        message = f"No value in column {schema.names[first]!r} is a level that the model knows"
        if len(levels) <= _MOST_SHOWN_LEVELS:
            message += (
                f": it has {level_text(strangers[first])[:40]!r}, and training had "
                f"{listing([level for level in levels if _is_named(level)], 4)}"
            )
        message += ". Check that it is coded as it was in training."
        if others:
            message += f" The same holds for {listing(schema.names[at] for at in others)}."
        tell_of([message])


def check_shape(source: Opened) -> None:
    if source.names and len(set(source.names)) < source.width:
        refuse_repeats([name for name, count in Counter(source.names).items() if count > 1])
    if source.rows == 0 or source.width == 0:
        what = "0 feature(s)" if source.rows else "0 sample(s)"
        raise InputError(
            f"The table has {what} (shape=({source.rows}, {source.width})) while a minimum of 1 "
            "is required. Give it rows, and a column besides the target."
        )
    if source.width > (most := MAX_SPARSE_COLUMNS if _is_sparse(source) else MAX_COLUMNS):
        raise InputError(
            f"The table has {source.width:,} columns, and the limit is {most:,}. "
            "Drop some, or transpose it if its columns are samples."
        )


def _is_sparse(source: Opened) -> bool:
    return source.whole is not None and source.whole.is_sparse


def _takes_whole(source: Opened, schema: Schema) -> bool:
    if not _is_sparse(source):
        flags = FLAG_LEVELS, (*FLAG_LEVELS, RARE_LEVEL)
        return sum(map(schema.levels.count, flags)) == source.width
    if schema.categorical:
        name = schema.names[schema.categorical[0]]
        raise InputError(
            f"A sparse matrix holds only numbers, but column {name!r} held categories in "
            "training. Give a table of the same kind as then."
        )
    return True


def _convert_columns(
    convert: Callable[[int], Array], source: Opened, order: Sequence[int], schema: Schema | None
) -> dict[int, Array]:
    """The columns that are not plain numbers, by their position in the schema."""
    dated = _dated(source, schema) if schema else ()
    wanted = [
        at
        for at, place in enumerate(order)
        if place not in source.plain
        or place in source.contents
        or (schema and (schema.levels[at] is not None or schema.names[at] in dated))
    ]
    return dict(zip(wanted, map_columns(convert, wanted, source), strict=True))


def map_columns(work: Callable[[int], T], places: list[int], source: Opened) -> Iterable[T]:
    """On all threads, if the columns are long enough to pay for them."""
    return map(work, places) if source.rows < LONG_COLUMN else parallel_map(work, places)


def _block(
    schema: Schema,
    source: Opened,
    order: Sequence[int],
    converted: Mapping[int, Array],
    documents: Mapping[str, Array],
) -> Block:
    numeric, categorical = schema.numeric, schema.categorical
    own = {order[at]: converted[at] for at in numeric if at in converted}
    block = Block(
        source.rows,
        [source.numbers_view([order[at] for at in numeric], own)] if numeric else [],
        [ColumnArrays([converted[at] for at in categorical])] if categorical else [],
    )
    if documents:  # in table order, whichever thread was first
        block.texts = {name: documents[name] for name in schema.texts}
    # A small table is packed once for all its uses. In a very wide one, a piece has too few rows
    # to pay for visiting each column.
    small = source.rows * len(order) <= PIECE
    return block.packed() if small or len(order) > _MANY_COLUMNS else block


def _is_matrix(source: Opened, order: Sequence[int]) -> bool:
    """Whether one array serves. Picking its columns is a copy, which only a small one affords."""
    if source.matrix is None or source.contents:
        return False
    return isinstance(order, range) or source.matrix.size < PIECE


def _matrix_block(source: Opened, order: Sequence[int]) -> Block:
    matrix = source.matrix
    assert matrix is not None
    block = Block(len(matrix), [matrix if isinstance(order, range) else matrix[:, order]])
    return block.packed() if matrix.size <= PIECE and not is_row_major(matrix) else block


@lru_cache(8)
def _unnamed(width: int) -> tuple[str, ...]:
    return tuple(f"x{at + 1}" for at in range(width))


@lru_cache(8)
def _all_numbers(names: tuple[str, ...], named: bool) -> Schema:
    return Schema(names, (None,) * len(names), named, ())


@lru_cache(8)
def _alike(width: int, levels: Levels | None) -> Schema:
    return Schema(_unnamed(width), (levels,) * width, named=False)
