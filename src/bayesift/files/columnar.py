"""Parquet and Arrow files, whose columns come with their types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from bayesift.errors import InputError
from bayesift.files.delimited import refuse_wide
from bayesift.files.source import Source
from bayesift.table.notation.cells import as_text
from bayesift.table.notation.plan import Declared

CHUNK_CELLS = 2**23
_SHORT_STRING = 24  # bytes; every two more count as a cell, since a fit makes copies of text
_SAMPLE_ROWS = 200

Chunk = pl.DataFrame | pl.LazyFrame


class Columnar:
    """One typed file, with the same methods as `Delimited`. A chunk is a slice of rows."""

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

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Read only on demand, as a few rows cost nearly as much as their whole row group."""
        return self.parse(self._scan.head(_SAMPLE_ROWS), 0, {}, ())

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
        if pl.String not in self.dtypes:
            return []
        texts = self._scan.select(pl.col(pl.String)).head(_SAMPLE_ROWS)
        return self.parse(texts, 0, {}, ()).get_columns()

    @property
    def is_short(self) -> bool:
        return self.sample.height < _SAMPLE_ROWS

    def chunks(self) -> Iterator[Chunk]:
        # Slices are asked for one at a time, as Polars' own batches are read far ahead.
        # Row groups are often a power of two long, and one that is cut is decoded twice.
        cells = sum(1 if dtype.is_numeric() else 3 for dtype in self.dtypes)
        lengths = (int(c.estimated_size()) // max(len(c), 1) for c in self.first_texts)
        cells += sum(max(length - _SHORT_STRING, 0) // 2 for length in lengths)
        rows = 1 << max(CHUNK_CELLS // max(cells, 1), 1).bit_length() - 1
        with self._reading():
            first = self._scan.head(rows).collect()
            height = (
                len(first) if len(first) < rows else self._scan.select(pl.len()).collect().item()
            )
        yield first
        del first
        for start in range(rows, height, rows):
            yield self._scan.slice(start, rows)

    def parse(
        self, chunk: Chunk, index: int, types: Mapping[int, pl.DataType], markers: Sequence[str]
    ) -> pl.DataFrame:
        """The columns keep their own names, which are distinct."""
        with self._reading():
            return chunk.collect() if isinstance(chunk, pl.LazyFrame) else chunk

    def place(self, chunk: Chunk, index: int, row: int) -> str:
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
