"""The dialects of DuckDB, PostgreSQL and SQLite."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sqlglot import exp

from bayesift.arrays import Array, Floats
from bayesift.export.query.dialects import TRIMMING, Parts, SqlDialect
from bayesift.export.spelling import spaces

DAY = "86400000000e0"  # in microseconds
CHARACTER_BYTES = "LENGTH(CAST('0' AS BLOB))"  # in SQLite, 2 where the database is in UTF-16


class DuckDB(SqlDialect):
    name, title = "duckdb", "DuckDB"
    summands = 2  # planning takes time in proportion to each operand's depth

    def element(self, place: Any, values: Array) -> Parts:
        return f"{self._array(values)}[", place, " + 1]"

    def products(self, matrix: Floats) -> list[tuple[str, str]]:
        return [("LIST_DOT_PRODUCT(", f", {self._array(factors)})") for factors in matrix.T]

    def sums_at(self, values: Array) -> list[tuple[str, str]]:
        return [
            (f"CAST(LIST_SUM(LIST_SELECT({self._array(column)}, ", ")) AS INTEGER)")
            for column in values.T
        ]

    def _array(self, values: Array) -> str:
        kind = "DOUBLE" if values.dtype.kind == "f" else "INTEGER"
        return f"CAST('[{','.join(_written(values))}]' AS {kind}[])"

    def as_number(self, column: str) -> str:
        """The text of an instant would depend on the session's time zone and calendar."""
        kind, text = f"TYPEOF({column})", f"CAST({column} AS TEXT)"
        return (
            f"CASE WHEN {kind} = 'TIMESTAMP WITH TIME ZONE'"
            f" THEN EPOCH_US(TRY_CAST({column} AS TIMESTAMPTZ)) / {DAY}"
            f" WHEN {self.is_date(column)}"
            f" THEN EPOCH_US(CAST({text} AS TIMESTAMP)) / {DAY}"
            f" WHEN {kind} IN ('TIME', 'TIME_NS', 'INTERVAL')"
            f" THEN EPOCH_US(CAST({text} AS INTERVAL)) / {DAY}"
            f" WHEN {column} IS NULL OR ({kind} = 'VARCHAR' AND {text} = '') THEN NULL"
            f" ELSE NULLIF(COALESCE(TRY_CAST({column} AS DOUBLE), 'inf'), 'nan') END"
        )

    def is_date(self, column: str) -> str:
        return f"(TYPEOF({column}) = 'DATE' OR STARTS_WITH(TYPEOF({column}), 'TIMESTAMP'))"

    def truth(self, column: str) -> str:
        return f"CASE WHEN TYPEOF({column}) = 'BOOLEAN' THEN TRY_CAST({column} AS INTEGER) END"

    def is_temporal(self, column: str) -> str:
        return (
            f"(TYPEOF({column}) IN ('DATE', 'INTERVAL') OR STARTS_WITH(TYPEOF({column}), 'TIME'))"
        )

    def as_text(self, column: str) -> str:
        return f'(CAST({column} AS TEXT) COLLATE "binary")'

    def floating(self, column: str) -> tuple[str, str]:
        return (
            f"TYPEOF({column}) IN ('DOUBLE', 'FLOAT')",
            f"NULLIF(TRY_CAST({column} AS DOUBLE), 'nan')",
        )

    def find(self, text: str, slots: Mapping[str, int]) -> str:
        keys, values = ", ".join(map(self.text, slots)), list(slots.values())
        position = f'LIST_POSITION([{keys}], ({text}) COLLATE "binary")'
        return position if values == list(range(1, len(values) + 1)) else f"{values}[{position}]"


class PostgreSQL(SqlDialect):
    name, title = "postgres", "PostgreSQL"
    double, underflows = "FLOAT8", True

    def fenced(self, select: exp.Select) -> exp.Select:
        """A limit of NULL is none, but one from a subquery is guessed to leave a tenth of the
        cost. That keeps the JIT compiler off, which would spend minutes on these formulas."""
        return select.limit(exp.select("CAST(NULL AS BIGINT)").subquery(), copy=False)

    def same_name(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def real(self, value: float) -> str:
        return f"FLOAT8 '{value!r}'"

    def operation(self, operation: str, cells: Sequence[Any]) -> Parts:
        if operation == "exp":
            return "CASE WHEN ", cells[0], " > -700 THEN EXP(", cells[0], ") ELSE 0 END"
        return super().operation(operation, cells)

    def search(self, cell: Any, edges: Floats) -> Parts:
        return "(WIDTH_BUCKET(", cell, f", {self._array(edges)}) + 1)"

    def element(self, place: Any, values: Array) -> Parts:
        return f"({self._array(values)})[", place, " + 1]"

    def _array(self, values: Array) -> str:
        kind = "FLOAT8" if values.dtype.kind == "f" else "INTEGER"
        return f"CAST('{{{','.join(_written(values))}}}' AS {kind}[])"

    def as_number(self, column: str) -> str:
        """Only the cast to text is allowed from every type. A date goes by JSON, whose text is
        ISO 8601 in any DateStyle."""
        text = f"CAST({column} AS TEXT)"
        times = {"date": "TIMESTAMP", "time": "INTERVAL"}
        times |= {kind: kind.upper() for kind in ("timestamp", "timestamptz", "interval")}
        casts = {"float8": f"CAST({text} AS FLOAT8)", "float4": f"CAST({text} AS FLOAT4)"}
        casts["bool"] = f"CAST({text} = 'true' AS INTEGER)"
        for kind, wide in times.items():
            time = f"CAST({text if wide == 'INTERVAL' else _json_text(column)} AS {wide})"
            casts[kind] = f"CAST(EXTRACT(EPOCH FROM {time}) * 1e6 AS FLOAT8) / {DAY}"
        cases = "".join(f" WHEN REGTYPE '{kind}' THEN {cast}" for kind, cast in casts.items())
        other = f"CAST(NULLIF({text}, '') AS FLOAT8)"
        return f"NULLIF(CASE PG_TYPEOF({column}){cases} ELSE {other} END, 'NaN')"

    def is_date(self, column: str) -> str:
        return f"(PG_TYPEOF({column}) = ANY (CAST('{{date,timestamp,timestamptz}}' AS REGTYPE[])))"

    def floating(self, column: str) -> tuple[str, str]:
        test = f"PG_TYPEOF({column}) IN (REGTYPE 'float4', REGTYPE 'float8')"
        text = f"CAST({column} AS TEXT)"
        single = f"WHEN REGTYPE 'float4' THEN CAST({text} AS FLOAT4)"
        value = f"CASE PG_TYPEOF({column}) {single} ELSE CAST({text} AS FLOAT8) END"
        return test, f"NULLIF({value}, 'NaN')"

    def truth(self, column: str) -> str:
        return f"CASE CAST(TO_JSON({column}) AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"

    def is_temporal(self, column: str) -> str:
        kinds = "date,timestamp,timestamptz,time,timetz,interval"
        return f"(PG_TYPEOF({column}) = ANY (CAST('{{{kinds}}}' AS REGTYPE[])))"

    def rounding(self, columns: Sequence[str]) -> tuple[str, str]:
        """Unless this setting is lowered, a double's text is exact."""
        lowered = "CAST(CURRENT_SETTING('extra_float_digits') AS INTEGER) < 1"
        reason = "this session rounds floating-point numbers: SET extra_float_digits = 1"
        floating = " OR ".join(self.floating(column)[0] for column in columns)
        return f"({lowered} AND ({floating}))", reason

    def as_text(self, column: str) -> str:
        """As `_escaped`, so that neither the database's encoding nor a collation plays a part."""
        text = f"CASE WHEN PG_TYPEOF({column}) = REGTYPE 'date' THEN {_json_text(column)}"
        text += f" ELSE CAST({column} AS TEXT) END"
        return f"""(ENCODE(CONVERT_TO({text}, 'UTF8'), 'escape') COLLATE "C")"""

    def trimmed(self, text: str) -> str:
        wide = "|".join(re.escape(_escaped(char)) for char in spaces() if not char.isascii())
        narrow = "".join(filter(str.isascii, spaces()))
        return f"TRIM(REGEXP_REPLACE({text}, {self._escapes(wide)}, ' ', 'g'), {self.text(narrow)})"

    def find_plain(self, text: str, changes: Mapping[str, str], slots: Mapping[str, int]) -> str:
        for old, new in changes.items():
            if not old.isascii():
                old, new = self._escapes(_escaped(old)), self._escapes(_escaped(new))
                text = f"REPLACE({text}, {old}, {new})"
        return super().find_plain(text, {a: b for a, b in changes.items() if a.isascii()}, slots)

    def _escapes(self, text: str) -> str:
        """A literal of printable ASCII with backslashes, which no setting changes."""
        return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"

    def find(self, text: str, slots: Mapping[str, int]) -> str:
        """A JSON object is searched by halves."""
        table = self._escapes(json.dumps({_escaped(key): slot for key, slot in slots.items()}))
        return f"CAST(CAST({table} AS JSONB) -> {text} AS INTEGER)"


class SQLite(SqlDialect):
    name, title = "sqlite", "SQLite"
    double, character = "REAL", "CHAR"
    has_booleans = False
    deepest = 11  # the parser holds 100 symbols, and each open CASE takes up to 6
    calls: ClassVar[dict[str, str]] = SqlDialect.calls | {"min": "MIN", "max": "MAX"}

    def fenced(self, select: exp.Select) -> exp.Select:
        return select.limit(-1, copy=False).offset(0, copy=False)

    def real(self, value: float) -> str:
        return repr(value).replace("inf", "9e999")

    def exact(self, value: float) -> str:
        """SQLite can misread the last digit of a long literal, but never an integer."""
        if not math.isfinite(value) or (abs(value) < 1e9 and (value * 64).is_integer()):
            return self.number(value)
        power = max(math.frexp(value)[1] - 53, -1074)
        return f"({int(math.ldexp(value, -power))} * POWER(2, {power}))"

    def one_of_many_products(self, cell: Any, factor: float) -> Parts:
        """The planner compares each bare constant with all earlier ones, which can take minutes."""
        return "(", cell, " * IIF(", cell, ", ", factor, ", 0))"

    def element(self, place: Any, values: Array) -> Parts:
        """Entries of one width in a blob, where SUBSTR need not count characters."""
        texts = _written(values)
        width, kind = max(map(len, texts)), "REAL" if values.dtype.kind == "f" else "INTEGER"
        blob = f"CAST('{''.join([text.ljust(width) for text in texts])}' AS BLOB)"
        size = f"({width} * {CHARACTER_BYTES})"
        entry = f"SUBSTR({blob}, ", place, f" * {size} + 1, {size})"
        if "NULL" in texts:
            entry = "NULLIF(RTRIM(" + entry[0], place, entry[2] + "), 'NULL')"
        return "CAST(", *entry, f" AS {kind})"

    def as_number(self, column: str) -> str:
        """A time is ISO 8601 text. Other text is infinite, which gives the row a reason."""
        days = f"ROUND((JULIANDAY({column}) - 2440587.5) * 86400000) * 1000 / {DAY}"
        return (
            f"CASE WHEN CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL)"
            f" WHEN {column} IS NULL OR LOWER({column}) IN ('', 'nan') THEN NULL"
            f" WHEN {self.is_date(column)} THEN COALESCE({days}, 9e999) ELSE 9e999 END"
        )

    def spells_number(self, text: str) -> str:
        return f"CAST({text} AS NUMERIC) = {text}"

    def is_date(self, column: str) -> str:
        return f"(TYPEOF({column}) = 'text' AND {column} GLOB '????-??-??*')"

    def floating(self, column: str) -> tuple[str, str]:
        return f"TYPEOF({column}) = 'real'", column

    def truth(self, column: str) -> str:
        """SQLite holds a boolean as an integer."""
        return f"CASE WHEN TYPEOF({column}) = 'integer' AND {column} IN (0, 1) THEN {column} END"

    def find(self, text: str, slots: Mapping[str, int]) -> str:
        cases = "".join(f" WHEN {self.text(key)} THEN {slot}" for key, slot in slots.items())
        return f"CASE {text} COLLATE BINARY{cases} END"

    def find_plain(self, text: str, changes: Mapping[str, str], slots: Mapping[str, int]) -> str:
        """There is no TRANSLATE, and the parser takes only a few calls inside each other."""
        rest = {a: b for a, b in changes.items() if not "A" <= a <= "Z"}
        steps, layers = [*self._replacing(rest), *TRIMMING], [f"s0(t) AS (SELECT LOWER({text}))"]
        for at, start in enumerate(range(0, len(steps), 8)):
            nested = "t"
            for step in steps[start : start + 8]:
                nested = step.replace("@", nested)
            layers.append(f"s{at + 1}(t) AS (SELECT {nested} FROM s{at})")
        return f"(WITH {', '.join(layers)} SELECT {self.find('t', slots)} FROM s{len(layers) - 1})"


DIALECTS = {"duckdb": DuckDB(), "postgres": PostgreSQL(), "sqlite": SQLite()}
DIALECTS["postgresql"] = DIALECTS["postgres"]


def _json_text(column: str) -> str:
    return f"(TO_JSON({column}) #>> '{{}}')"


def _escaped(text: str) -> str:
    """UTF-8 in the escape format: octal for 0 and beyond ASCII, and doubled backslashes."""
    doubled = text.replace("\\", "\\\\").encode()
    return "".join([chr(byte) if 0 < byte < 128 else f"\\{byte:03o}" for byte in doubled])


def _written(values: Array) -> list[str]:
    return [repr(value) if value == value else "NULL" for value in values.tolist()]
