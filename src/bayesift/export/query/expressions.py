"""Tensors as arrays of SQL expressions."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayesift.arrays import Array, Floats, starts_of
from bayesift.compute.threads import spans
from bayesift.errors import InputError
from bayesift.export.query.dialects import SqlDialect, between
from bayesift.export.tensor import Operand, Reduction, Tensor

FEW_EXPRESSIONS = 5_000  # past which products are written for a quick plan
MOST_EXPRESSIONS = 1_000_000  # in one query
ARGUMENTS = 100  # SQLite allows a function 127
LONG_PRODUCT = 6  # factors from which a dot product is quicker as one call
RUN_TABLES = 32  # read in one call; the time to plan it grows with their square
BRANCHES = 6  # of each CASE in a search among edges
FOLDS: dict[str, Any] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    ">=": operator.ge, ">": operator.gt, "==": operator.eq, "min": min, "max": max,
    "abs": abs, "log": np.log, "exp": np.exp, "missing": np.isnan,
    "count": int, "whole": int, "real": float,
}  # fmt: skip


class Expression:
    """One SQL expression: pieces of text, and the expressions that stand between them."""

    __slots__ = ("parts",)

    def __init__(self, parts: "tuple[str | Expression, ...]") -> None:
        self.parts = parts


Cell = Any  # an Expression, or a constant: float, int or bool


class QueryTooLarge(InputError):
    def __str__(self) -> str:
        return (
            f"This model is too large for one SQL query: it needs {self.args[0]}. Export it to "
            "ONNX, or fit it on fewer columns."
        )


class Query:
    """The expressions of one query, each made once, and each after those that it holds."""

    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect = dialect
        self.expressions: dict[tuple[str | Expression, ...], Expression] = {}
        self.pinned: set[Expression] = set()  # these always get a column

    def expression(self, *parts: Cell) -> Expression:
        """Text and expressions stand as they are, and constants are written out."""
        key = tuple([p if type(p) in (str, Expression) else self.dialect.number(p) for p in parts])
        if (expression := self.expressions.get(key)) is None:
            expression = self.expressions[key] = Expression(key)
        return expression

    def reserve(self, count: int) -> None:
        if len(self.expressions) + count > MOST_EXPRESSIONS:
            raise QueryTooLarge(f"over {MOST_EXPRESSIONS:,} operations")

    def apply(self, operation: str, *cells: Cell) -> Cell:
        first, last = cells[0], cells[-1]
        if operation == "where":
            if not isinstance(first, Expression) or cells[1] == last:
                return cells[1] if first else last
            return self.expression("CASE WHEN ", first, " THEN ", cells[1], " ELSE ", last, " END")
        if operation == "flush":
            needed = self.dialect.underflows and isinstance(first, Expression)
            return self.expression("(", first, " + ", last, " - ", last, ")") if needed else first
        if not isinstance(last, Expression):
            if not isinstance(first, Expression):
                return FOLDS[operation](*cells)
            if (operation in "+-" and last == 0) or (operation in "*/" and last == 1):
                return first
        if operation == "*" and 0 in cells:
            return last if last == 0 else first
        if operation == "+" and first == 0:
            return last
        if operation == "*" and isinstance(last, float) and len(self.expressions) > FEW_EXPRESSIONS:
            return self.expression(*self.dialect.one_of_many_products(first, last))
        return self.expression(*self.dialect.operation(operation, cells))

    def reduce(self, operation: str, cells: Sequence[Cell]) -> Cell:
        cells = [cell for cell in cells if operation != "+" or cell != 0] or [*cells, 0.0][:1]
        if len(cells) > (most := self.dialect.summands if operation in ("+", "||") else ARGUMENTS):
            runs = [cells[at : at + most] for at in range(0, len(cells), most)]
            return self.reduce(operation, [self.reduce(operation, run) for run in runs])
        if len(cells) == 1:
            return cells[0]
        return self.expression(*self.dialect.operation(operation, cells))

    def dot(self, cells: Sequence[Cell], factors: Floats) -> Cell:
        """What is under 1e-100 is rounding, and would only underflow."""
        used = np.flatnonzero(np.abs(factors) > 1e-100)
        pairs = zip(used.tolist(), factors[used].tolist(), strict=True)
        return self.reduce("+", [0.0, *(self.apply("*", cells[at], by) for at, by in pairs)])

    def read(self, place: Cell, values: Array) -> Cell:
        if not isinstance(place, Expression):
            return values[place].item()
        if (values == values[0]).all():
            return values[0].item()
        return self.expression(*self.dialect.element(place, values))

    def bin(self, cell: Cell, edges: Floats) -> Cell:
        def search(low: int, high: int) -> Cell:
            """The slot of a value with from `low` to `high` edges at or under it."""
            if low == high:
                return low + 1
            step, parts = -(-(high - low + 1) // BRANCHES), []
            for start in range(low, high - step + 1, step):
                edge = float(edges[start + step - 1])
                parts += [" WHEN ", cell, " < ", self.dialect.exact(edge)]
                parts += [" THEN ", search(start, start + step - 1)]
            return self.expression("CASE", *parts, " ELSE ", search(start + step, high), " END")

        native = self.dialect.search(cell, edges) if len(edges) else None
        slot = self.expression(*native) if native else search(0, len(edges))
        return self.apply("where", self.apply("missing", cell), 0, slot)


class Cells(Tensor):
    def __init__(self, query: Query, cells: Any) -> None:
        self.query, self.cells = query, np.array(cells, object)
        self.shape = self.cells.shape

    def _of(self, cells: Any) -> Self:
        return type(self)(self.query, cells)

    def apply(self, operation: str, *operands: Operand) -> Self:
        arrays = [
            o.cells if isinstance(o, Cells) else np.asarray(o).astype(object) for o in operands
        ]
        spread = np.broadcast(*arrays)
        self.query.reserve(spread.size)
        return self._of([self.query.apply(operation, *cells) for cells in spread]).reshape(
            *spread.shape
        )

    def __getitem__(self, index: int | Sequence[int] | Array) -> Self:
        return self._of(self.cells[np.asarray(index)])

    def reshape(self, *shape: int) -> Self:
        return self._of(self.cells.reshape(shape))

    def join(self, *others: Self) -> Self:
        return self._of(np.concatenate([part.cells for part in (self, *others)]))

    def reduce(self, operation: Reduction, axis: int = 0) -> Self:
        moved = np.moveaxis(self.cells, axis, -1)
        lines = moved.reshape(math.prod(moved.shape[:-1]), moved.shape[-1]).tolist()
        reduced = [self.query.reduce(operation, line) for line in lines]
        return self._of(reduced).reshape(*moved.shape[:-1])

    def __matmul__(self, matrix: Floats) -> Self:
        cells, entries = self.cells.tolist(), int(np.count_nonzero(matrix))
        self.query.reserve(entries)
        dense = entries >= max(matrix.size / 4, LONG_PRODUCT * matrix.shape[1])
        if dense and (products := self.query.dialect.products(matrix)):
            vector = self.query.expression("[", *between(", ", cells), "]")
            return self._of(
                [self.query.expression(before, vector, after) for before, after in products]
            )
        return self._of([self.query.dot(cells, factors) for factors in matrix.T])

    def bins(self, edges: Sequence[Floats]) -> Self:
        return self._of([self.query.bin(*pair) for pair in zip(self.cells, edges, strict=True)])

    def read(self, tables: Sequence[Array]) -> Self:
        self.query.reserve(len(tables) * tables[0][0].size)
        cells = [
            [self.query.read(place, values) for values in table.reshape(len(table), -1).T]
            for place, table in zip(self.cells, tables, strict=True)
        ]
        return self._of(cells).reshape(len(tables), *tables[0].shape[1:])

    def total(self, tables: Sequence[Array]) -> Self:
        """Runs of tables of integers are read as one, where the engine can. It then has far less
        to plan."""
        whole = len(tables) >= RUN_TABLES and tables[0].dtype.kind == "i"
        if not (whole and self.query.dialect.sums_at(tables[0])):
            return super().total(tables)
        totals = []
        for run in spans(len(tables), len(tables) // RUN_TABLES):
            starts = starts_of([len(table) for table in tables[run]])[:-1]
            places = self._of(self.cells[run]) + (starts + 1)
            vector = self.query.expression("[", *between(", ", places.cells.tolist()), "]")
            self.query.pinned.add(vector)
            sums = self.query.dialect.sums_at(np.concatenate(tables[run]))
            totals.append([self.query.expression(before, vector, after) for before, after in sums])
        return self._of(totals).reduce("+")
