"""The rows of a SciPy sparse matrix, which are never made dense."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesift.arrays import Array, Floats, Ints, ints
from bayesift.compute.counting import count_repeats
from bayesift.compute.scoring import count_infinite
from bayesift.errors import InputError
from bayesift.table.block import Block
from bayesift.table.schema import Schema


class Entries(NamedTuple):
    """Row i holds values[starts[i]:starts[i + 1]], in the columns listed beside them."""

    starts: Ints
    columns: Ints
    values: Array


class SparseBlock(Block):
    """A run of rows of a CSR matrix. A value that is not stored is 0, and a NaN is missing.

    It has `entries` in place of `numbers`, so a model that reads `numbers` refuses it.
    """

    __slots__ = ("_first", "_source")
    is_sparse = True

    def __init__(self, source: Any, first: int, rows: int) -> None:
        super().__init__(rows, ())
        self._source, self._first = source, first

    @staticmethod
    def of(matrix: Any) -> "SparseBlock":
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise InputError(
                f"The sparse matrix has shape {matrix.shape} and holds {matrix.dtype}. "
                "Give it rows and columns of real numbers."
            )
        return SparseBlock(matrix.tocsr(), 0, matrix.shape[0])

    def __getitem__(self, rows: slice | Array) -> "SparseBlock":
        if isinstance(rows, slice):
            run = range(self._first, self._first + self.rows)[rows]
            if run.step == 1:
                part = SparseBlock(self._source, run.start, len(run))
                part.places = None if self.places is None else self.places[rows]
                return part
            return SparseBlock.of(self._source[np.array(run, np.intp)])
        return SparseBlock.of(self._source[rows + self._first])

    @property
    def numbers(self) -> Floats:
        raise InputError(
            "This model or step does not take sparse matrices. Use AutoBayes, or NaiveBayes with "
            "distributions='multinomial', 'complement', 'bernoulli' or 'poisson', "
            "or make the matrix dense with .toarray()."
        )

    @property
    def width(self) -> int:
        """The values that a row stores, on average and rounded up."""
        run = self._run()
        return int(run.stop - run.start) // max(self.rows, 1) + 1

    @property
    def matrix(self) -> Any:
        """A copy of the rows, with each column at most once in a row."""
        matrix = self._source[self._first : self._first + self.rows].copy()
        matrix.sum_duplicates()
        return matrix

    def entries(self, slots: Ints, merged: bool = False) -> Entries:
        """What the rows store in some columns, given in rising order and numbered from 0.

        CSR may list a column twice in a row, to mean the sum. `merged` adds such entries up.
        """
        source, run, width = self._source, self._run(), self._source.shape[1]
        starts = ints(source.indptr[self._first : self._first + self.rows + 1] - run.start)
        stored = Entries(starts, ints(source.indices[run]), source.data[run])
        # SciPy checks neither of these, and nor do the kernels.
        ordered = starts[-1] == len(stored.values) and (starts[:-1] <= starts[1:]).all()
        if not ordered or stored.columns.view(np.uint32).max(initial=0) >= width:
            raise InputError("The sparse matrix lists entries outside its shape. Build it again.")
        if len(slots) < width:
            return SparseBlock.of(self.matrix[:, slots]).entries(np.arange(len(slots), dtype="i4"))
        if merged and count_repeats(starts, stored.columns, np.zeros(width, np.int32)):
            return SparseBlock.of(self.matrix).entries(slots)
        return stored

    def row_keys(self) -> Array:
        """For each row that stores something, a cheap number that its copies share."""
        starts, columns = self._source.indptr[self._first :][: self.rows + 1], self._source.indices
        filled = np.flatnonzero(starts[1:] > starts[:-1])
        first, last = starts[filled], starts[filled + 1] - 1
        sums = np.add.reduceat(columns[: starts[-1]], first).astype(np.int64)
        ends = columns[first].astype(np.int64) + columns[last]
        keys: Array = (sums << 32) + (ends << 10) + (last - first)
        return keys

    def packed(self, n_jobs: int | None = None) -> "SparseBlock":
        return self

    def dense(self) -> Block:
        return Block(self.rows, [self.matrix.toarray()])

    def refuse_infinities(self, schema: Schema) -> None:
        run = self._run()
        values = self._source.data[run]
        if values.dtype.kind == "f" and count_infinite(np.ascontiguousarray(values, np.float64)):
            entry = run.start + np.isinf(values).argmax()
            row = self._source.indptr.searchsorted(entry, "right") - 1 - self._first
            raise self._infinite(schema, row, self._source.indices[entry])

    @staticmethod
    def concatenate(blocks: Sequence[Block]) -> "SparseBlock":
        parts = [
            block.matrix if isinstance(block, SparseBlock) else sparse.csr_array(block.numbers)
            for block in blocks
        ]
        return SparseBlock.of(sparse.vstack(parts))

    def _run(self) -> slice:
        starts = self._source.indptr
        return slice(int(starts[self._first]), int(starts[self._first + self.rows]))
