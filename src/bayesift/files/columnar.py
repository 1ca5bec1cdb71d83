"""Parquet and Arrow files, whose columns come with their types."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from bayesift.errors import InputError
from bayesift.files.head import refuse_wide
from bayesift.files.source import Source
from bayesift.table.notation.cells import as_text
from bayesift.table.notation.plan import ColumnRequest, Declared

CHUNK_CELLS = 2**23
_SHORT_STRING = 24  # bytes; every two more count as a cell, since a fit makes copies of text
_OTHER_CELLS = 3  # that a value counts as, if it is no number
_SAMPLE_ROWS = 200
_SMALL_BYTES = 2**22  # a file of up to this size is read whole when its first rows are wanted

Slice = pl.DataFrame | pl.LazyFrame


class Columnar:
    """One typed file, with the same methods as `Delimited`. A chunk is a slice of rows.

    Only a file that is alone in its table may stay in memory, since a folder may have thousands.
    """

    is_text = False
    declared = Declared()

    def __init__(self, source: Source, form: str) -> None:
        self.name, self.facts = source.name, {"Format": form}
        self.notices: list[str] = []
        self.keep_blank_rows = True
        content = source.whole()
        with self._reading():
            if form == "Parquet":
                self._scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
            elif source.start(6) == b"ARROW1":
                self._scan = pl.scan_ipc(content, glob=False, hive_partitioning=False)
            else:
                self._scan = pl.read_ipc_stream(content).lazy()
            schema = self._scan.collect_schema()
        refuse_wide(self.name, len(schema))
        self.header, self.width, self.dtypes = schema.names(), len(schema), schema.dtypes()
        self._cells = sum(1 if dtype.is_numeric() else _OTHER_CELLS for dtype in self.dtypes)
        self._is_small = source.is_alone and source.size <= _SMALL_BYTES

    @cached_property
    def _whole(self) -> pl.DataFrame | None:
        """A small file that is one chunk is read in one query, as each has a cost of its own."""
        if not self._is_small:
            return None
        rows = self._most_rows(())
        frame = self._collect(self._scan.head(rows))
        return frame if frame.height < rows else None

    def _head(self, rows: int) -> pl.DataFrame:
        whole = self._whole
        return self._collect(self._scan.head(rows)) if whole is None else whole.head(rows)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Read only on demand, as a few rows cost nearly as much as their whole row group."""
        return self._head(_SAMPLE_ROWS)

    @property
    def first_cells(self) -> list[str]:
        first = self.sample.to_series()
        return [] if first.dtype.is_nested() else ["", *as_text(first).drop_nulls()]

    def as_csv(self) -> bytes:
        with self._reading():
            return self._scan.collect().write_csv().encode()

    @cached_property
    def first_texts(self) -> list[pl.Series]:
        """The first rows of the columns of text."""
        places = [at for at, dtype in enumerate(self.dtypes) if isinstance(dtype, pl.String)]
        if not places or self._whole is not None:
            return [self.sample.to_series(at) for at in places]
        return self._collect(self._scan.select(pl.nth(places)).head(_SAMPLE_ROWS)).get_columns()

    @property
    def is_short(self) -> bool:
        return self.sample.height < _SAMPLE_ROWS

    def chunks(self) -> Iterator[Slice]:
        """Slices are asked for one at a time, as Polars' own batches are read far ahead."""
        rows = self._most_rows(self.first_texts)
        first = self._head(rows)
        height = (
            len(first) if len(first) < rows else self._collect(self._scan.select(pl.len())).item()
        )
        yield first
        del first
        for start in range(rows, height, rows):
            yield self._scan.slice(start, rows)

    def _most_rows(self, texts: Iterable[pl.Series]) -> int:
        """In a chunk. It is a power of two, as row groups often are: one that is cut is decoded
        twice. The first `texts` show how long strings are."""
        lengths = (int(column.estimated_size()) // max(len(column), 1) for column in texts)
        cells = self._cells + sum(max(length - _SHORT_STRING, 0) // 2 for length in lengths)
        return 1 << max(CHUNK_CELLS // max(cells, 1), 1).bit_length() - 1

    def parse(
        self, chunk: Slice, index: int, requests: Mapping[int, ColumnRequest]
    ) -> pl.DataFrame:
        """The columns keep their own types, and their names, which are distinct."""
        return self._collect(chunk) if isinstance(chunk, pl.LazyFrame) else chunk

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        with self._reading():
            return query.collect()

    def place(self, chunk: Slice, index: int, row: int) -> str:
        return self.name

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(
                f"Cannot read {self.name} as {self.facts['Format']}: {str(error).splitlines()[0]}. "
                "It may be damaged or cut short: save it again."
            ) from error
