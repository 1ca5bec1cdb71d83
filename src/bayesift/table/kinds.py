"""The kinds of column. A new kind starts here."""

from enum import StrEnum


class Kind(StrEnum):
    """What a column holds. The value is the word that `inspect` shows."""

    NUMBER = "number"
    DATE = "date"
    CATEGORY = "category"
    TEXT = "text"
    EMPTY = "empty"

    @property
    def is_numeric(self) -> bool:
        """Whether a block holds the column among its numbers. The others have level codes."""
        return self in (Kind.NUMBER, Kind.DATE)
