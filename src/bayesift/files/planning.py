"""Which columns of a table to read, and their notations as far as the first rows show them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from bayesift.errors import InputError, listing
from bayesift.files.columnar import Columnar
from bayesift.files.members import Members
from bayesift.files.options import ReadOptions
from bayesift.table.checks.spelling import find_column, numeric_columns
from bayesift.table.kinds import Kind
from bayesift.table.notation.frames import may_hold_values
from bayesift.table.notation.plan import ColumnPlan, Declared
from bayesift.table.notation.tally import ShapeTally, add_frame
from bayesift.table.schema import Schema


def dropped_columns(
    members: Members, options: ReadOptions, wanted: Collection[str | int] | None
) -> set[str]:
    """Those that the options drop and, if `wanted` is given, the rest of a file of labels."""
    columns, target = members.columns, members.target
    dropped = {find_column(name, columns, "--drop") for name in options.drop}
    if target in dropped:
        raise InputError(f"{target!r} is the target, so it cannot be given to --drop.")
    if members.labels and target is not None and wanted is not None:
        kept = {find_column(name, columns, "this table") for name in (target, *wanted)}
        dropped |= set(members.labels.columns) - kept
    return dropped


def first_plan(
    members: Members,
    options: ReadOptions,
    schema: Schema | None,
    memory: Mapping[str, Any],
    dropped: Collection[str],
    missing: Collection[str],
) -> ColumnPlan:
    """Every column of a text file has a notation, and one of a typed file only if it needs it."""
    first, declared, dtypes = members.first, _declared(options, members), members.dtypes
    names = [name for name in dtypes if name not in dropped]
    if isinstance(first, Columnar):
        kinds = None if schema is None else dict(zip(schema.names, schema.kinds, strict=True))
        asked = {*declared.categorical, *declared.numeric}
        names = [n for n in names if _needs_notation(n, dtypes[n], asked, kinds, missing)]
        if schema is None:
            typed = _text_of_values(first, members.names, {*asked, *dropped, members.target})
            words = {name for name in names if not dtypes[name].is_numeric()}
            declared = replace(declared, categorical={*declared.categorical, *words}, typed=typed)
            names += typed
    tallies = {name: ShapeTally() for name in names}
    if tallies:
        add_frame(tallies, members.align(first, first.sample), missing)
    if schema is not None and schema.dates:
        memory = {**memory, "dates": dict.fromkeys(schema.dates) | memory.get("dates", {})}
    return ColumnPlan(
        tallies, declared, members.target, schema, memory, options.decimal, members.separator
    )


def _text_of_values(
    part: Columnar, names: Sequence[str], skipped: Collection[str | None]
) -> list[str]:
    """The text columns of a typed file that may hold amounts, dates or times."""
    name = dict(zip(part.header, names, strict=False))
    texts = (column for column in part.first_texts if name[column.name] not in skipped)
    return [name[c.name] for c in texts if may_hold_values(dict.fromkeys(c.to_list()))]


def for_a_model(options: ReadOptions, schema: Schema, columns: set[str]) -> ReadOptions:
    """The options may be those of the training file, and name columns that this one lacks."""
    if needed := [name for name in options.drop if name in schema.names and not name.isdecimal()]:
        raise InputError(
            f"The model uses {listing(needed)}, which therefore cannot be given to --drop. Empty "
            "its cells to have it count as missing, or fit again without it."
        )
    unused = columns - set(schema.names)
    drop = [name for name in options.drop if name in unused]
    return replace(options, drop=drop, categorical=(), numeric=(), text=())


def _declared(options: ReadOptions, members: Members) -> Declared:
    """What the file declares, and over that what the user does."""
    categorical = {find_column(n, members.columns, "--categorical") for n in options.categorical}
    categorical |= {find_column(name, members.columns, "--text") for name in options.text}
    numeric, own = numeric_columns(options.numeric, members.columns, categorical), members.declared
    return replace(
        own,
        categorical={*own.categorical, *categorical},
        numeric={*own.numeric, *numeric} - categorical,
        quoted={*own.quoted} - categorical,
    )


def _needs_notation(
    name: str,
    dtype: pl.DataType,
    asked: Collection[str],
    kinds: Mapping[str, Kind] | None,
    missing: Collection[str],
) -> bool:
    """A typed column is left alone, unless the user or the model wants something else of it."""
    if kinds is None and not missing:
        return name in asked
    if dtype.is_nested() or dtype.is_temporal() or dtype == pl.Binary:
        return name in asked
    if kinds is None:
        return name in asked or dtype != pl.Boolean
    if name not in kinds or dtype == pl.Boolean:
        return False
    return bool(missing) or kinds[name].is_numeric != dtype.is_numeric()
