"""The dialect of a file of sentences, whose spaces, commas and line ends mislead a guess."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

from bayesift.files.dialect import Dialect

_SEPARATORS = ",\t;|"
_JUDGED_ROWS, _FEWEST_ROWS = 200, 5
_NO_QUOTE = "\ufffe"  # no character, so that every quotation mark is text
_SENTENCE = re.compile(r"[^\W\d_][,.]? [^\W\d_]+[,.]? [^\W\d_]")


def prose_dialect(head: str, columns: Collection[str]) -> Dialect | None:
    """For one column of text, cells of several lines, or tabs with loose quotes; otherwise None.

    `columns` are those of the training table, if a model is to read the file.
    """
    lines = [line.rstrip("\r") for line in head.strip().split("\n", _JUDGED_ROWS)[:_JUDGED_ROWS]]
    if _is_one_column(lines, columns):
        return Dialect() if _width(Dialect(), head) == 1 else Dialect("\t", _quote_for(head))
    if '"' not in head or _quote_for(head) == '"' or not _SENTENCE.search(head):
        return None
    tabs = {line.count("\t") for line in head.strip("\r\n").split("\n")}
    if len(tabs) == 1 and tabs != {0}:
        return Dialect("\t", _NO_QUOTE)
    return _regular(head)


def instead_of_spaces(head: str) -> Dialect | None:
    """Sentences of one length look like columns, though another separator parts every line too."""
    lines = head.strip().split("\n", _JUDGED_ROWS)[:_JUDGED_ROWS]
    return _regular(head) if _are_sentences(lines) else None


def _regular(head: str) -> Dialect | None:
    """The first that gives every row as many cells, and more than one."""
    first = head.lstrip().partition("\n")[0]
    dialects = (Dialect(mark) for mark in _SEPARATORS if mark in first)
    return next((dialect for dialect in dialects if _width(dialect, head) > 1), None)


def _are_sentences(lines: list[str]) -> bool:
    return 2 * sum(bool(_SENTENCE.search(line)) and "  " not in line for line in lines) >= len(
        lines
    )


def _is_one_column(lines: list[str], columns: Collection[str]) -> bool:
    """A name above sentences, which agree neither in their words nor in any separator."""
    name, body = lines[0].strip('" '), [line for line in lines[1:] if line]
    if len(columns) <= 2 and name in columns:
        return any(re.search(r"[^\W\d_]\W* \w", line) for line in body)
    if len(body) < _FEWEST_ROWS or re.search(f"[{_SEPARATORS}]", name):
        return False
    if not _are_sentences(body):
        return False
    for mark in _SEPARATORS + " ":
        counts = Counter(line.count(mark) for line in body if mark in line)
        if 2 * max(counts.values(), default=0) > len(body):
            return False
    return True


def _quote_for(head: str) -> str:
    """The usual one, unless some line leaves one open."""
    counts = (line.count('"') - line.count('\\"') for line in head.split("\n"))
    return _NO_QUOTE if any(count % 2 for count in counts) else '"'


def _width(dialect: Dialect, head: str) -> int:
    """That of all the first rows, or 0 if they differ. The head may end within its last row."""
    rows = [row for row in islice(dialect.rows(head), _JUDGED_ROWS) if row.cells]
    widths = {len(row.cells) for row in rows[: -1 if len(rows) > _FEWEST_ROWS else None]}
    return widths.pop() if len(widths) == 1 else 0
