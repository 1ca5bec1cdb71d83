"""What a user can say about a file, in place of each guess."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bayesift.errors import InputError

_MARKS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "whitespace": " ",
    "point": ".",
    "dot": ".",
}


def mark_name(mark: str) -> str:
    """The word for a separator or a decimal mark."""
    return next((name for name, known in _MARKS.items() if known == mark), repr(mark))


def option_texts(given: Any) -> tuple[str, ...]:
    """None, one item or any collection of them, each as the shell would give it."""
    if given is None or (isinstance(given, str) and not given):
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a setting to be found from the file. Columns are names or positions from 1."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str | int] = ()
    drop: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    exact_spelling: bool | None = None
    transpose: bool | None = None
    labels: str | os.PathLike[str] | None = None
    text: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        for name in ("separator", "decimal"):
            if (mark := getattr(self, name)) is not None:
                object.__setattr__(self, name, _MARKS.get(mark.lower(), mark))
        for name in ("missing", "categorical", "drop", "numeric", "text"):
            object.__setattr__(self, name, option_texts(getattr(self, name)))
        if self.separator is not None and (
            len(self.separator.encode()) != 1 or self.separator in '"\r\n'
        ):
            raise InputError(
                f"--separator is {self.separator!r}. Give one ASCII character, or one of the "
                "words comma, semicolon, tab, pipe and space."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give point or comma.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not known. Usual ones are utf-8, utf-16, "
                "windows-1252 and gbk."
            ) from None
