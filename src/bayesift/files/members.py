"""The files of one table, each with its columns under the table's names and in its order."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from bayesift.errors import InputError, listing
from bayesift.files.delimited import Delimited
from bayesift.files.formats import Part, open_part
from bayesift.files.labels import LabelFile
from bayesift.files.layout import Expectation
from bayesift.files.naming import (
    empty_columns,
    header_names,
    names_by_position,
    position_names,
    respelled,
)
from bayesift.files.options import ReadOptions
from bayesift.files.source import Source
from bayesift.files.transposing import transposing_hint
from bayesift.table.checks.spelling import find_column
from bayesift.table.notation.cells import as_text
from bayesift.table.notation.plan import ColumnRequest, Declared
from bayesift.table.schema import Schema
from bayesift.table.wavelengths import Resampling, resamplings


class Members:
    """`columns` leaves out the `blank` ones, which have neither a name nor, so far, a value.

    After a file's own columns come those that are `added`: the keys of its folders, what a file
    of labels brings, and the keys that only later parts of JSON have.
    """

    resamplings: tuple[Resampling, ...] = ()

    def __init__(
        self,
        sources: Sequence[Source],
        options: ReadOptions,
        schema: Schema | None,
        target: str | int | None,
        memory: Mapping[str, Any],
    ) -> None:
        self._sources = sources
        self._options = replace(options, missing=(*options.missing, *memory.get("missing", ())))
        self._remarks = _repeated_files(sources)
        if schema is not None:
            target = _training_target(target, memory)
        known = [] if schema is None else memory.get("columns") or _in_order(schema, target)
        expected = Expectation(known, memory.get("separator"), memory.get("described", ()))
        self.first = first = open_part(sources[0], self._options, expected)
        self.named, self._opened = first.header is not None, {0: first}
        self._keys = {id(first): sources[0].keys}
        text = first if isinstance(first, Delimited) else None
        self._described = text.layout.described if text else ()
        self._is_json = first.facts["Format"] == "JSON"
        self.separator = text.dialect.separator if "Separator" in first.facts and text else None
        empty = empty_columns(first.sample) if first.is_text else set()
        names = self._own_names(first, empty)
        self.labels = self._label_file(names, empty) if options.labels else None
        self.added = self._added_names(names)
        if schema is not None:
            with self.hinting(schema.names):
                names = self._model_names(names, schema, known, target)
        self.blank = _blank_names(first, names, empty) - set(known)
        self.names, self._names_in = [*names, *self.added], {id(first): names}
        self.columns = [name for name in self.names if name not in self.blank]
        if schema is not None:
            self.target = str(target) if target in self.columns else None
            # A row of bare separators is a row to predict, unless other columns show it is none.
            first.keep_blank_rows |= len(self.columns) == len(schema.names)
        elif target is None:
            self.target = None
        else:
            with self.hinting([str(target)]):
                self.target = find_column(target, self.columns, "--target")

    @contextmanager
    def hinting(self, wanted: Collection[str] = ()) -> Iterator[None]:
        """A refusal says so if the first column looks as though it should be the first row."""
        try:
            yield
        except InputError as error:
            hint = transposing_hint(self.first.first_cells, wanted)
            if self._options.transpose or not hint:
                raise
            raise InputError(f"{error}{hint}") from None

    @property
    def declared(self) -> Declared:
        """What the first file declares, under the table's names. Names of samples are text."""
        own = self.first.declared
        name = dict(zip(self.first.header or (), self.names, strict=False))
        texts = (own.categorical, own.numeric, own.quoted)
        categorical, numeric, quoted = ({name[n] for n in each if n in name} for each in texts)
        categorical |= {self.names[self._key_at]} if self.labels else set()
        levels = {name[n]: each for n, each in own.levels.items() if n in name}
        return replace(own, categorical=categorical, numeric=numeric, levels=levels, quoted=quoted)

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        first = self.first
        if first.is_text or not self.added:
            dtypes = first.dtypes + [pl.String()] * len(self.added)
            return dict(zip(self.names, dtypes, strict=True))
        return dict(self.align(first, first.sample.clear()).schema)

    def __iter__(self) -> Iterator[Part]:
        for at, source in enumerate(self._sources):
            if at not in self._opened:
                self._opened[at] = self._open_later(source)
            yield self._opened[at]

    @property
    def facts(self) -> dict[str, str]:
        count = len(self._sources)
        header = "yes" if self.named else f"none, so the columns are {listing(self.columns, 3)}"
        where = self.first.name + (f" and {count - 1:,} more" if count > 1 else "")
        return {"File": where, **self.first.facts, "Header": header}

    @property
    def notices(self) -> list[str]:
        notices = [notice for part in self._opened.values() for notice in part.notices]
        unmatched = self.labels.notices if self.labels else []
        return list(dict.fromkeys(notices))[:10] + self._remarks + unmatched

    def remembered(self) -> dict[str, Any]:
        memory = {"columns": self.columns, "target": self.target, "separator": self.separator}
        return memory | ({"described": self._described} if self._described else {})

    def by_position(
        self, part: Part, requests: Mapping[str, ColumnRequest]
    ) -> dict[int, ColumnRequest]:
        names = self._names_in[id(part)]
        return {at: requests[name] for at, name in enumerate(names) if name in requests}

    def align(self, part: Part, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.columns != (names := self._names_in[id(part)]):
            frame = frame.clone()
            frame.columns = names
        if names == self.names:
            return frame
        added = [key.new_from_index(0, frame.height) for key in self._keys[id(part)].values()]
        if self.labels:
            added += self.labels.joined(frame[self.names[self._key_at]])
        columns = {c.name: as_text(c) if part.is_text else c for c in added}
        columns |= {column.name: column for column in frame.get_columns()}
        absent = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
        return pl.DataFrame([columns[n] if n in columns else absent.alias(n) for n in self.names])

    def _label_file(self, names: list[str], empty: set[int]) -> LabelFile:
        from bayesift.files.reading import read

        sample, path = self.first.sample.clone(), self._options.labels
        sample.columns = names
        assert path is not None
        table = read(path, ReadOptions(missing=self._options.missing)).table
        labels = LabelFile(
            str(path), table, sample.drop(names[at] for at in empty if len(empty) < len(names))
        )
        self._key_at = names.index(labels.key)
        return labels

    def _added_names(self, own: list[str]) -> list[str]:
        names = [*self._sources[0].keys, *(self.labels.columns if self.labels else ())]
        if self._is_json:  # Spark leaves out a key whose value is null
            for source in self._sources[1:]:
                header = open_part(source, self._options, Expectation()).header
                names += header_names(header or ())[0]
        return [name for name in dict.fromkeys(names) if name not in own]

    def _own_names(self, part: Part, empty: set[int]) -> list[str]:
        if part.header is None:
            return position_names(part.width, empty)
        names, notices = header_names(part.header)
        self._remarks += [notice for notice in notices if notice not in self._remarks]
        return names

    def _model_names(
        self, names: list[str], schema: Schema, known: Sequence[str], target: Any
    ) -> list[str]:
        first = self.first
        names = respelled(names, known)
        if first.header is not None and (schema.named or set(names) & set(schema.names)):
            self.resamplings = resamplings(schema, names)
            for change in self.resamplings:
                schema = change.as_given(schema)
                self._remarks.append(change.notice)
            schema.locate([*names, *self.added])
            return names
        order = names_by_position(first.name, first.sample, schema, known, target)
        if schema.named or first.header is not None:
            self._remarks.append(
                f"Only one of {first.name} and the training file has a header, so columns are "
                f"matched by position: {listing(filter(None, order), 4)}."
            )
        return [name or "(blank)" for name in order]

    def _open_later(self, source: Source) -> Part:
        expected = Expectation(self.first.header or self.columns, self.separator, self._described)
        options = self._options if self.named else replace(self._options, header=False)
        part = open_part(source, options, expected)
        part.keep_blank_rows = self.first.keep_blank_rows
        empty = empty_columns(part.sample) if part.is_text else set()
        if part.header is None and part.width == self.first.width:
            names = self.names[: part.width]
        else:
            names = respelled(self._own_names(part, empty), self.names)
        held = {name for at, name in enumerate(names) if at not in empty or name in self.columns}
        odd = sorted(((held - self.blank) ^ set(self.columns)) - set(self.added))
        if odd and not self._is_json:
            raise InputError(
                f"{source.name} and {self.first.name} differ in the columns {listing(odd)}. Files "
                "that are read as one table need the same columns."
            )
        if part.is_text != self.first.is_text:
            raise InputError(
                f"{source.name} and {self.first.name} differ in format. Files that are read as "
                "one table must all be Parquet or Arrow, or none of them."
            )
        self._names_in[id(part)], self._keys[id(part)] = names, source.keys
        return part


def _blank_names(part: Part, names: Sequence[str], empty: set[int]) -> set[str]:
    """Empty columns without a name. In a file without a header, only those at either side."""
    if part.header is not None:
        return {names[at] for at in empty if not part.header[at]}
    held = [at for at in range(part.width) if at not in empty] or [0]
    return {names[at] for at in empty if not held[0] <= at <= held[-1]}


def _repeated_files(sources: Sequence[Source]) -> list[str]:
    paths = [s.content for s in sources if isinstance(s.content, Path) and len(sources) > 1]
    twice = [path.name for path, count in Counter(map(Path.resolve, paths)).items() if count > 1]
    return [f"Read {listing(twice)} more than once, so its rows are repeated."] if twice else []


def _training_target(target: str | int | None, memory: Mapping[str, Any]) -> str | None:
    """A position means the training file's, as the new file may have another order."""
    remembered: str | None = memory.get("target")
    if target is None or (str(target).isdecimal() and remembered):
        return remembered
    return str(target)


def _in_order(schema: Schema, target: str | int | None) -> list[str]:
    """The training file's columns, as far as a schema alone shows them."""
    names = [*schema.names, *([] if target is None else [str(target)])]
    if not schema.named and all(name[1:].isdecimal() for name in names):
        return [f"x{at + 1}" for at in range(max(int(name[1:]) for name in names))]
    return names
