"""What `bayesift inspect` says of a table and of a model."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from bayesift.errors import Notice, listing
from bayesift.files.options import ReadOptions
from bayesift.sources.checker import Checker
from bayesift.sources.files import Files
from bayesift.table.checks.cleaning import RawBlock, Roles
from bayesift.table.kinds import Kind
from bayesift.table.quantities import holds_dates
from bayesift.text import Section, Table, cell, counted, shortened


def describe_table(
    paths: list[str], target: str | None, group: str | None, keep: list[str], options: ReadOptions
) -> dict[str, Any]:
    """How the files are read, and what the checks of a fit would find in them."""
    source = Files(paths, options, target, wanted=[group, *keep])
    named = Roles(source.reader.target, None, group)
    checker = Checker(
        source, named, ReadOptions(), keep, text=options.text, categorical=options.categorical
    )
    rows, roles = source.whole(), dict[str | None, str]()
    facts: dict[str, Any] = {"source": source.name, "rows": rows.table.height}
    facts["facts"] = source.reader.facts
    if target is None:  # the checks that need no target pass over one that has a single class
        rows = RawBlock(rows.table, Roles(np.zeros(rows.table.height, np.int32)))
    with warnings.catch_warnings(action="ignore", category=Notice):
        dataset = checker.in_memory(rows, None)
        dataset.find_copies()
    data, cleaner = dataset.sample.data, dataset.cleaner
    if target is not None:
        roles = dict.fromkeys(rows.table.columns, "set aside")
        roles |= dict.fromkeys(data.schema.names, "feature")
        group = cleaner.names.groups or (dataset.units.column if dataset.units.by_name else None)
        roles |= {group: "group", cleaner.names.target: "target"}
        facts["classes"] = dataset.class_counts
    positions = {name: at + 1 for at, name in enumerate(source.reader.columns)}
    facts["columns"] = [
        describe_column(column, column.name in data.schema.texts)
        | {"role": roles.get(column.name, "feature"), "position": positions[column.name]}
        for column in rows.table.get_columns()
    ]
    return facts | {"notices": dataset.notices}


def describe_column(column: pl.Series, is_text: bool = False) -> dict[str, Any]:
    """Its kind as a model takes it: a duration or a time of day is a number."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    facts: dict[str, Any] = {"name": column.name, "missing": column.null_count()}
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        kind = Kind.DATE if holds_dates(column) else Kind.NUMBER
        return facts | {"kind": kind, "least": column.min(), "most": column.max()}
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Null):
        return facts | {"kind": "unusable"}
    if is_text:
        return facts | {"kind": Kind.TEXT, "characters": column.cast(str).str.len_chars().mean()}
    counts = column.drop_nulls().alias("level").value_counts()
    usual = counts.sort("count", "level", descending=[True, False]).head(5)
    return facts | {"kind": Kind.CATEGORY, "levels": counts.height, "usual": dict(usual.rows())}


def table_sections(facts: Mapping[str, Any]) -> list[Section]:
    columns, rows = facts["columns"], []
    for at, column in enumerate(columns):
        role = column["role"] if column["role"] != "feature" else ""
        cells = column["name"], column["kind"], role, _values(column), f"{column['missing']:,}"
        rows.append([str(column.get("position", at + 1)), *cells])
    size = f"{counted(facts['rows'], 'row')} and {counted(len(columns), 'column')}"
    sections: list[Section] = [
        f"{facts['source']}: {size}.",
        Table("How the file was read", ["", ""], list(facts["facts"].items()), 2),
        shortened(Table("Columns", ["", "Name", "Kind", "Use", "Values", "Missing"], rows, 5)),
    ]
    if classes := facts.get("classes"):
        counts = [[str(label), f"{count:,}"] for label, count in classes.items()]
        sections.append(shortened(Table("Classes", ["", "Rows"], counts)))
    notices = facts["notices"] or ["Nothing was found."]
    return [*sections, Table("Checks", [""], [[notice] for notice in notices])]


def _values(column: Mapping[str, Any]) -> str:
    if column.get("levels"):
        return f"{column['levels']:,}: " + listing([str(v)[:16] for v in column["usual"]][:3])
    if column["kind"] == Kind.TEXT:
        return f"{column['characters'] or 0:,.0f} characters on average"
    if column.get("least") is None:
        return ""
    return f"{cell(column['least'])} to {cell(column['most'])}"
