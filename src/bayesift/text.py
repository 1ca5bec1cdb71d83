"""Results as sentences and tables, for the terminal, a notebook or the report to render."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from html import escape
from typing import Any, NamedTuple, SupportsFloat

MOST_LINES = 60  # of a table that describes columns, classes or terms
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # from 1970: the years 1 to 9999, which Python can write
# Python counts these as unprintable, but they are part of everyday words: the no-break and wide
# spaces, and the joiners of Persian, the Indic scripts and emoji.
IN_WORDS = "\n\xa0\u202f\u3000\u200c\u200d"


class Table(NamedTuple):
    """The first `labels` columns are text, and the others numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1


Section = str | Table


class Result(ABC):
    """A result that shows its `sections` as text, and in a notebook as HTML."""

    @abstractmethod
    def sections(self) -> Sequence[Section]: ...

    def _shown(self) -> Sequence[Section]:
        return self.sections()

    def __repr__(self) -> str:
        return plain(self._shown())

    def _repr_html_(self) -> str:
        return html(self._shown())


def plain(sections: Iterable[Section]) -> str:
    """Aligned text without styles."""
    return "\n\n".join(
        printable(section) if isinstance(section, str) else _aligned(section)
        for section in sections
    )


def printable(text: str) -> str:
    """Users' names may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in IN_WORDS else repr(c)[1:-1] for c in text)


def _aligned(table: Table) -> str:
    from rich.cells import cell_len

    rows = [table.header, *table.rows] if any(table.header) else table.rows
    rows = [[printable(cell.replace("\n", " ")) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = [printable(table.title)] if table.title else []
    for row in rows:
        cells = []
        for at, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if at < table.labels else padding + cell)
        lines.append(("  " + "  ".join(cells)).rstrip())
    return "\n".join(lines)


def html(sections: Iterable[Section]) -> str:
    """An escaped fragment for a notebook. Its styles are inline, and its colours the theme's."""
    parts = (
        f'<p style="white-space:pre-wrap">{_escaped(section)}</p>'
        if isinstance(section, str)
        else _html_table(section)
        for section in sections
    )
    # The classes keep MathJax from reading a pair of dollar signs in users' names as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(table: Table) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        look = "padding:2px 10px;border-bottom:1px solid #8884;text-align:"
        sides = ["left"] * table.labels + ["right"] * len(cells)
        pairs = zip(sides, map(_escaped, cells), strict=False)
        row = "".join(f'<{tag} style="{look}{side}">{shown}</{tag}>' for side, shown in pairs)
        return f"<tr>{row}</tr>"

    title = f"<p><b>{_escaped(table.title)}</b></p>" * bool(table.title)
    head = f"<thead>{line('th', table.header)}</thead>" * any(table.header)
    body = "".join(line("td", row) for row in table.rows)
    opening = '<table style="border-collapse:collapse;margin:0 0 1em">'
    return f"{title}{opening}{head}<tbody>{body}</tbody></table>"


def _escaped(text: str) -> str:
    return escape(printable(text))


def shortened(table: Table) -> Table:
    """With at most MOST_LINES rows, and a title that says so."""
    if len(table.rows) <= MOST_LINES:
        return table
    note = f"the first {MOST_LINES} of {len(table.rows):,}; inspect --json has all"
    return table._replace(title=f"{table.title} ({note})", rows=table.rows[:MOST_LINES])


def cell(value: Any) -> str:
    """Any value in brief: six digits of a number, and twelve items of a sequence."""
    if isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0:
        return ", ".join(map(cell, value[:12])) + ", ..." * (len(value) > 12)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def decimal(value: float, digits: int = 4) -> str:
    return "-" if math.isnan(value) else f"{value:z.{digits}f}"


def percent(value: float, digits: int = 1) -> str:
    return "-" if math.isnan(value) else f"{value:z.{digits}%}"


def interval(ends: tuple[float, float], written: Callable[[float], str] = percent) -> str:
    return "-" if math.isnan(ends[0]) else f"{written(ends[0])} to {written(ends[1])}"


def p_value(value: float) -> str:
    return "-" if math.isnan(value) else "< 1e-300" if value < 1e-300 else f"{value:.4g}"


def count(value: float) -> str:
    """A count, which may be a mean over repeats."""
    return f"{value:,.1f}".removesuffix(".0")


def counted(number: SupportsFloat, noun: str, plural: str = "") -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count(float(number))} {noun if number == 1 else plural or noun + 's'}"


def joined(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def date(days: float) -> str:
    """From days since 1970, in ISO 8601. The time follows, unless it is midnight."""
    instant = datetime(1970, 1, 1) + timedelta(min(max(days, FIRST_DAY), LAST_DAY))
    return str(instant).removesuffix(" 00:00:00")
