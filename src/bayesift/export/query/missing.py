"""Missing values integrated out of Gaussians, as in `compute.integrate_missing`.

With precision P, missing features m and g = (P (x - mean))[m], the integral adds g' inv(P[m, m]) g
/ 2 - log det(P[m, m]) / 2. A loop starts from the matrix [[P[m, m], g], [g', 0]], laid out flat.
Each step eliminates the first row and column, and adds the pivot's logarithm to the last entry,
which ends as -2 times the answer. Only incomplete rows enter the loop.

In the loops, $last is the number of features. $missing lists m and then $last, and $point lists x
and then 1. The table holds P with -P mean as one more column: $pair reads it at row i and column j,
and $line at the missing feature's row and column t.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.export.query.dialects import between
from bayesift.export.query.engines import CHARACTER_BYTES
from bayesift.export.query.expressions import Cell, Cells, Expression, Query
from bayesift.export.tensor import Tensor
from bayesift.forms.gaussians import Gaussians

MOST_ENTRIES = 500_000  # classes x features x features, at some 40 characters each


class Loop(NamedTuple):
    """$items is the list's entries, with commas between them."""

    missing: str
    point: str
    pair: str
    line: str
    loop: str


DUCKDB = Loop(
    missing="CAST('[' || $items || ']' AS INTEGER[])",
    point="[$items]",
    pair="i * ($last + 1) + j",
    line="LEAST(i, j) * ($last + 1) + t - 1",
    loop="""LIST_REDUCE(LIST_PREPEND(
      FLATTEN(LIST_TRANSFORM($missing, LAMBDA i: LIST_TRANSFORM($missing, LAMBDA j: CASE
        WHEN GREATEST(i, j) < $last THEN $pair WHEN i = j THEN 0
        ELSE LIST_SUM(LIST_TRANSFORM($point, LAMBDA x, t: x * $line)) END))),
      LIST_TRANSFORM(RANGE(LEN($missing) - 1, 0, -1), LAMBDA n: [CAST(n AS DOUBLE)])),
      LAMBDA a, size: LIST_TRANSFORM([CAST(size[1] AS BIGINT)], LAMBDA n:
        LIST_TRANSFORM(RANGE(n * n), LAMBDA e: a[e + e // n + n + 3]
          - a[e // n + 2] * (a[e % n + 2] / GREATEST(a[1], $least))
          + CASE WHEN e = n * n - 1 THEN LN(GREATEST(a[1], $least)) ELSE 0 END))[1])[1]""",
)
POSTGRES = Loop(
    missing="CAST('{' || $items || '}' AS INTEGER[])",
    point="ARRAY[$items]",
    pair="i * ($last + 1) + j",
    line="LEAST(i, j) * ($last + 1) + t - 1",
    loop="""(WITH RECURSIVE steps(n, a) AS (
      SELECT CARDINALITY($missing) - 1, ARRAY(SELECT CASE
        WHEN GREATEST(i, j) < $last THEN $pair WHEN i = j THEN 0
        ELSE (SELECT SUM(x * $line) FROM UNNEST($point) WITH ORDINALITY AS point(x, t)) END
        + 1e-40 - 1e-40 FROM UNNEST($missing) AS i, UNNEST($missing) AS j ORDER BY i, j)
      UNION ALL SELECT n - 1, ARRAY(SELECT a[e + e / n + n + 3]
        - a[e / n + 2] * (a[MOD(e, n) + 2] / GREATEST(a[1], $least))
        + CASE WHEN e = n * n - 1 THEN LN(GREATEST(a[1], $least)) ELSE 0 END
        + 1e-40 - 1e-40 FROM GENERATE_SERIES(0, n * n - 1) AS e) FROM steps WHERE n > 0)
      SELECT a[1] FROM steps WHERE n = 0)""",
)
# A matrix is JSON. Only its upper triangle is read, which has 26 characters an entry, so that the
# first row can also be read by position.
SQLITE = Loop(
    missing="'[' || $items || ']'",
    point="'[' || $items || ']'",
    pair="(i.value * ($last + 1) + j.value)",
    line="(MIN(i.value, j.value) * ($last + 1) + t.key)",
    loop="""(WITH RECURSIVE steps(n, a) AS (
      SELECT JSON_ARRAY_LENGTH($missing) - 1, (SELECT GROUP_CONCAT(PRINTF('%!25.17e', CASE
        WHEN MAX(i.value, j.value) < $last THEN $pair WHEN i.value = j.value THEN 0
        ELSE (SELECT TOTAL(t.value * $line) FROM JSON_EACH($point) AS t) END))
        FROM JSON_EACH($missing) AS i CROSS JOIN JSON_EACH($missing) AS j)
      UNION ALL SELECT n - 1, (SELECT GROUP_CONCAT(CASE WHEN key / (n + 1) > key % (n + 1) THEN 0
        ELSE PRINTF('%!25.17e', value - SUBSTR(top, key / (n + 1) * step + 1, size)
          * (SUBSTR(top, key % (n + 1) * step + 1, size) / pivot)
          + CASE WHEN key = n * n + 2 * n THEN LN(pivot) ELSE 0 END) END)
        FROM (SELECT CAST(SUBSTR(a, 1, 26 * n + 26) AS BLOB) AS top,
          26 * $bytes AS step, 25 * $bytes AS size,
          MAX(CAST(SUBSTR(a, 1, 25) AS REAL), $least) AS pivot LIMIT 1)
        CROSS JOIN JSON_EACH('[' || a || ']') WHERE key > n AND key % (n + 1) > 0)
      FROM steps WHERE n > 0)
      SELECT CAST(a AS REAL) FROM steps WHERE n = 0)""",
)
LOOPS = {"duckdb": DUCKDB, "postgres": POSTGRES, "sqlite": SQLITE}


@dataclass
class Integrator:
    """`refusals` gains a test and a reason where a form is too large to score incomplete rows."""

    refusals: list[tuple[Cell, str]] = field(default_factory=list)

    def refuse(self, test: Tensor, reason: str) -> None:
        assert isinstance(test, Cells)
        self.refusals.append((test.cells.item(), reason))

    def __call__(self, form: Gaussians, points: Tensor, missing: Tensor) -> Tensor:
        assert isinstance(points, Cells) and isinstance(missing, Cells)
        query, active, classes = points.query, np.flatnonzero(form.features.active), len(form.means)
        some = (missing.reduce("+") > 0).cells.item()
        if classes * len(form.features) ** 2 > MOST_ENTRIES:
            reason = "a missing value or a new level, in a model too wide to score those"
            self.refusals.append((some, reason))
        elif len(active):
            lists = _lists(
                query, some, points.cells[active].tolist(), missing.cells[active].tolist()
            )
            precisions = form.precisions()[:, active][:, :, active]
            corners = [
                _corner(query, some, lists, precisions[k % len(precisions)], form.pulls[k, active])
                for k in range(classes)
            ]
            return Cells(query, corners) * -0.5
        return Cells(query, [0.0] * classes)


def _lists(
    query: Query, some: Expression, points: list[Cell], missing: list[Cell]
) -> dict[str, list[Cell]]:
    loop = LOOPS[query.dialect.name]
    entries = [
        query.apply("where", query.apply(">", flag, 0), f"'{at},'", "''")
        for at, flag in enumerate(missing)
    ]
    positions = [query.reduce("||", [*entries, f"'{len(missing)}'"])]
    if loop is SQLITE:
        texts = [query.expression("PRINTF('%!.17e,', ", point, ")") for point in points]
        coordinates = [query.reduce("||", [*texts, "'1'"])]
    else:
        coordinates = list(between(", ", [*points, 1.0]))
    return {
        "missing": [_guarded(query, some, _filled(loop.missing, items=positions), "NULL")],
        "point": [_guarded(query, some, _filled(loop.point, items=coordinates), "NULL")],
        "last": [len(points)],
    }


def _corner(
    query: Query, some: Expression, lists: dict[str, list[Cell]], precision: Floats, pull: Floats
) -> Expression:
    loop, table = LOOPS[query.dialect.name], np.column_stack([precision, -pull]).ravel()
    table[np.abs(table) < 1e-100] = 0.0
    places = (place.replace("$last", str(len(pull))) for place in (loop.pair, loop.line))
    pair, line = (list(query.dialect.element(place, table)) for place in places)
    least = 1e-15 * float(precision.diagonal().min())
    parts = _filled(
        loop.loop, **lists, pair=pair, line=line, least=[least], bytes=[CHARACTER_BYTES]
    )
    return _guarded(query, some, parts, 0.0)


def _guarded(query: Query, some: Expression, parts: list[Cell], otherwise: Cell) -> Expression:
    """A column of its own, which only an incomplete row computes."""
    expression = query.expression("CASE WHEN ", some, " THEN ", *parts, " ELSE ", otherwise, " END")
    query.pinned.add(expression)
    return expression


def _filled(template: str, **values: list[Cell]) -> list[Cell]:
    pieces = enumerate(re.split(r"\$([a-z]+)", template))
    return [part for at, piece in pieces for part in (values[piece] if at % 2 else [piece])]
