"""One table in one or more files, read a block at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import polars as pl

from bayesift.errors import InputError, Reconsidered
from bayesift.files.members import Members
from bayesift.files.options import ReadOptions, mark_name
from bayesift.files.parsing import Chunk, Parser, Requests
from bayesift.files.planning import dropped_columns, first_plan, for_a_model
from bayesift.files.source import Source
from bayesift.table.checks.spelling import have_variants
from bayesift.table.notation.complaints import complaint
from bayesift.table.notation.converting import Converted, convert
from bayesift.table.notation.deciding import Notation
from bayesift.table.notation.tally import ShapeTally, add_frame
from bayesift.table.schema import Schema
from bayesift.table.wavelengths import Resampling

BLOCK_BYTES = 32 * 2**20
_EXACT_IN_A_FLOAT = 15  # digits
_LABEL_ROWS = 3  # words in these first rows may be the labels of samples in columns
_KEPT_BYTES = 2**26  # of a table up to this size, a survey keeps the frames that it has parsed


class TableReader:
    """Notations are decided on the first rows and checked on every block.

    A column that the first rows leave open, or that a later cell contradicts, is surveyed in the
    whole file and decided again. Usual files are read once. Of a file of labels, only the
    target and the columns that are `wanted` are read, or all where there is no target. A table that
    will be `held_whole` in memory is parsed once, even if it is surveyed.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        options: ReadOptions,
        schema: Schema | None,
        target: str | int | None,
        memory: Mapping[str, Any],
        wanted: Collection[str | int] = (),
        *,
        held_whole: bool = False,
    ) -> None:
        self.size = sum(source.size for source in sources)
        self._missing = list(dict.fromkeys([*options.missing, *memory.get("missing", ())]))
        self._members = members = Members(sources, options, schema, target, memory)
        self.named, self.columns, self.target = members.named, members.columns, members.target
        if schema is not None:
            for change in members.resamplings:
                schema = change.as_given(schema)
            options = for_a_model(options, schema, {*self.columns} - {self.target})
        self._dropped = dropped_columns(members, options, wanted if schema is None else None)
        self._plan = first_plan(members, options, schema, memory, self._dropped, self._missing)
        self._parser = Parser(members, self.size)
        tallies, notations = self._plan.tallies, self._plan.notations
        self._is_sampled_whole = bool(tallies) and members.first.is_short and len(sources) == 1
        self._surveyed = set(tallies if self._is_sampled_whole else ())
        unsettled = {name for name in notations if notations[name].unsettled} - members.blank
        keep = members.first.is_text and (held_whole or self.size <= _KEPT_BYTES)
        self._survey(unsettled, keep=keep)
        levels = self._plan.declared.levels
        exact = {name for name in levels if have_variants(set(levels[name]))}
        self._exact = set(self.columns if options.exact_spelling else exact if not schema else ())

    @property
    def declared_text(self) -> set[str]:
        """The columns that the user or the file has declared to be text."""
        declared = self._plan.declared
        return {*declared.categorical, *declared.levels, *declared.quoted}

    def hinting(self) -> AbstractContextManager[None]:
        """As `Members.hinting`."""
        return self._members.hinting()

    @property
    def facts(self) -> dict[str, str]:
        """How the file was understood, as labels and texts."""
        facts = self._members.facts
        if self._members.first.is_text:
            decimal = self._plan.remembered()["decimal"]
            facts |= {"Decimal mark": mark_name(decimal)} if decimal else {}
            tallies, notations = self._plan.tallies, self._plan.notations
            markers = {
                marker
                for name, notation in notations.items()
                for marker in tallies[name].examples("missing")
                if marker and marker not in notation.words
            }
            facts |= {"Missing markers": " ".join(sorted(markers))} if markers else {}
        return facts | ({"Dropped": ", ".join(sorted(self._dropped))} if self._dropped else {})

    @property
    def notices(self) -> list[str]:
        """What was skipped or assumed. Those about the end of a file come once it has been read."""
        return self._members.notices + self._plan.notices

    @property
    def memory(self) -> dict[str, Any]:
        """What to keep with a model, so that later files are read as this one was."""
        return self._members.remembered() | self._plan.remembered() | {"missing": self._missing}

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Frames of one schema: at least one, and as often as asked.

        A later row may hold a fraction or a time of day, so numbers from text are Float64 and
        dates are Datetime. Only the target and long identifiers stay Int64.
        """
        held: list[pl.DataFrame] = []
        size, schema = 0, None
        for frame in self.frames():
            if size >= BLOCK_BYTES:
                yield pl.concat(held, rechunk=False)
                held, size = [], 0
            schema = schema or self._lasting_schema(frame)
            held.append(_with_schema(frame, schema))
            size += max(int(frame.estimated_size()), 8 * frame.height * frame.width)
        yield pl.concat(held, rechunk=False)

    def frames(self) -> Iterator[pl.DataFrame]:
        """A frame for each chunk, each column in the narrowest type that the chunk allows."""
        started = False
        for part in self._members:
            rows = 0
            for chunk in self._parser.chunks(part, self._requests):
                frame, converted = self._convert(chunk, started)
                if converted.strays:
                    self._refuse_strays(chunk, frame, converted.strays, rows)
                yield self._shown(converted.columns)
                rows += frame.height
                started |= rows > 0
        if not started:
            raise InputError(
                f"{self._members.first.name} has column names but no rows of data. If its one "
                "line is data, give --no-header."
            )

    def _refuse_strays(
        self, chunk: Chunk, frame: pl.DataFrame, strays: Mapping[str, int], rows_before: int
    ) -> None:
        row = min(strays.values())
        name = next(name for name in frame.columns if strays.get(name) == row)
        place = f"row {rows_before + row + 1} ({chunk.place(row)})"
        cell, fitted = str(frame[name][row]).strip(), self._plan.schema is not None
        with self.hinting() if rows_before + row < _LABEL_ROWS else nullcontext():
            raise InputError(complaint(self._plan, name, cell, place, fitted))

    def _shown(self, columns: dict[str, pl.Series]) -> pl.DataFrame:
        """The converted columns as the model and the options want them."""
        notations = self._plan.notations
        blank = {n for n in self._members.blank if notations[n].name in ("empty", "verbatim")}
        hidden, columns = self._dropped | blank, _resampled(columns, self._members.resamplings)
        for name in self._exact.intersection(columns):
            if columns[name].dtype == pl.String:  # the checks respell no categorical type
                columns[name] = columns[name].cast(pl.Categorical)
        return pl.DataFrame([column for name, column in columns.items() if name not in hidden])

    def _requests(self, as_written: Collection[str] = ()) -> Requests:
        if not self._members.first.is_text or self._is_sampled_whole:
            return {}
        return {
            name: each for name, each in self._plan.requests().items() if name not in as_written
        }

    def _convert(self, chunk: Chunk, started: bool) -> tuple[pl.DataFrame, Converted]:
        plan = self._plan
        while True:
            frame = self._parser.frame(chunk, self._requests())
            watched = plan.notations.keys() - self._surveyed - self.declared_text
            converted = convert(frame, plan.notations, self._missing, watched)
            contested = {*converted.strays, *converted.numbers_in_text}
            before = {name: plan.notations[name] for name in contested - self._surveyed}
            self._survey(before)
            changed = [name for name in before if not before[name].reads_like(plan.notations[name])]
            for name in changed:
                if started and not _agrees(before[name], plan.notations[name]):
                    raise Reconsidered(
                        f"Column {name!r} changes far into {chunk.part.name}, and its first rows "
                        "were read in another way. Give --categorical, --decimal or --drop to "
                        "settle it."
                    )
            if not changed:
                break
        for name, notation in plan.notations.items():
            if notation.whole and converted.columns[name].dtype == pl.Float64:
                plan.widen(name)
        return frame, converted

    def _survey(self, names: Collection[str], *, keep: bool = False) -> None:
        """Decide these columns again from all their cells. If the frames are to be kept for the
        next pass, the other columns are parsed as that will want them."""
        tallies = {name: ShapeTally() for name in names if name not in self._surveyed}
        if not tallies:
            return
        requests = self._requests(as_written=tallies) if keep else {}
        for part in self._members:
            for chunk in self._parser.chunks(part, lambda: requests):
                frame = self._parser.frame(chunk, requests)
                add_frame(tallies, frame, self._missing, survey=True)
                if keep:
                    self._parser.keep(chunk)
        self._surveyed.update(tallies)
        self._plan.revise(tallies)

    def _lasting_schema(self, frame: pl.DataFrame) -> pl.Schema:
        schema = frame.schema
        for name, dtype in schema.items():
            if name not in self._plan.notations:
                continue
            if dtype == pl.Int64 and name != self.target:
                digits = max(map(len, self._plan.tallies[name].examples("whole")), default=0)
                schema[name] = pl.Float64() if digits <= _EXACT_IN_A_FLOAT else dtype
            elif dtype == pl.Date:
                schema[name] = pl.Datetime("us")
        return schema


def _resampled(
    columns: dict[str, pl.Series], changes: Sequence[Resampling]
) -> dict[str, pl.Series]:
    for change in changes:
        wanted = change.columns([columns.pop(n).cast(pl.Float64).to_numpy() for n in change.given])
        columns |= {
            name: pl.Series(name, values, nan_to_null=True) for name, values in wanted.items()
        }
    return columns


def _agrees(before: Notation, after: Notation) -> bool:
    """Whether the cells that were read in one notation would be the same in the other."""
    if (before.name, before.percent) != (after.name, after.percent):
        return False
    same_mark = before.decimal in (None, after.decimal) or before.whole
    return same_mark and before.day_first in (None, after.day_first)


def _with_schema(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    columns = frame.get_columns()
    for at, (column, dtype) in enumerate(zip(columns, schema.dtypes(), strict=True)):
        if column.dtype != dtype:
            columns[at] = column.cast(dtype, strict=False)
            lost = columns[at].null_count() > column.null_count()
            if lost or (column.dtype.is_float() and not (columns[at] == column).all()):
                raise InputError(
                    f"Column {column.name!r} starts as {dtype} and later holds {column.dtype}. "
                    "Make its type the same throughout, or give it to --categorical."
                )
    return pl.DataFrame(columns)
