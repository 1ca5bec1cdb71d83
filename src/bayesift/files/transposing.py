"""Files with a sample in each column, as instruments save spectra and expression levels."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from bayesift.errors import InputError
from bayesift.files.body import are_in_order, filled, is_rule, is_value
from bayesift.files.dialect import Dialect, Row
from bayesift.table.schema import match_names

_FEWEST_STEPS = 20  # in a series of wavelengths


def transposed(rows: Iterable[Row], dialect: Dialect, name: str) -> tuple[bytes, list[str]]:
    """Delimited text with a line for each column, and a notice if titles or notes were skipped."""
    rows = [row for row in rows if filled(row) and not is_rule(row)]
    if not rows:
        raise InputError(f"{name} has only empty cells. Save the table again.")
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    used = max(filled(row) for row in rows if len(row.cells) == width)
    wide = [(at, row) for at, row in enumerate(rows) if len(row.cells) >= width - 1]
    # A title or a setting fills one or two cells, and a note below the table one.
    start = next((at for at, row in wide if filled(row) > min(2, used // 2)), 0)
    stop = next((at for at, row in wide[::-1] if filled(row) > 1 or is_value(row.cells[0])), start)
    table, notes = rows[start : max(start, stop) + 1], rows[:start] + rows[max(start, stop) + 1 :]
    if len(table[0].cells) == width - 1:  # R writes no name above its row names
        table[0] = table[0]._replace(cells=["", *table[0].cells])
    for row in table:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"Line {row.start + 1} of {name} has {len(row.cells):,} cells where the table has "
                f"{width:,}. Give each row a cell for every sample, or give another --separator."
            )
    text = io.StringIO()
    writer = csv.writer(text, delimiter=dialect.delimiter, lineterminator="\n")
    writer.writerows(zip(*(row.cells[:width] for row in table), strict=True))
    first = " ".join(notes[0].cells).strip()[:60] if notes else ""
    notice = f"Skipped {len(notes)} of the rows around the table in {name}, such as {first!r}."
    return text.getvalue().encode(), [notice] if notes else []


def has_names(rows: Sequence[Row], name: str) -> tuple[bool | None, list[str]]:
    """Whether what was the first column names the others, and a notice if that is uncertain.

    It does, unless it is like a sample: all numbers in no order, or with a label that recurs.
    None leaves the choice to the rule for any file.
    """
    first = rows[0].cells
    words = [at for at, cell in enumerate(first) if not is_value(cell)]
    if not first[0] or are_in_order(first, 3):
        return True, []
    if not words or any(row.cells[at : at + 1] == [first[at]] for at in words for row in rows[1:]):
        return None, []
    notice = f"Took the first column of {name} as names. Give --no-header if it is a sample."
    return True, [notice] if len(words) == 1 < len(first) else []


def transposing_hint(first_cells: Sequence[str], wanted: Collection[str]) -> str:
    """For a refusal, if the first column holds the names that were `wanted`, or an axis."""
    found = sum(at >= 0 for at in match_names(list(wanted), first_cells[1:]))
    named = 2 * found > min(len(wanted), len(first_cells)) and not all(map(str.isdecimal, wanted))
    counts_rows = {"1", "2", "3"} <= set(first_cells)
    if named or (are_in_order(first_cells, _FEWEST_STEPS) and not counts_rows):
        return " The samples may be in columns: if so, give --transpose."
    return ""
