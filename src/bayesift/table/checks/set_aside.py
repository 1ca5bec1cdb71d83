"""The columns of a table that are no features, and the notices that say why."""

from bayesift.arrays import Ints
from bayesift.errors import listing
from bayesift.table.checks.cleaning import is_empty
from bayesift.table.checks.identifiers import (
    ROW_NUMBERS,
    TIMES,
    Content,
    may_be_serial,
    named_as_identifier,
    names_subjects,
    screen_whole_numbers,
    why_identifier,
)
from bayesift.table.encoding import map_columns
from bayesift.table.free_text import has_phrases
from bayesift.table.opening import Opened
from bayesift.table.quantities import as_numbers, holds_dates, holds_lists

_SERIAL_ROWS = 5000  # that show whether the first column of a file holds serial numbers
SUBJECTS = "says whose row it is"
MOST_NOTICES = 5  # of one sort; the other columns are then only listed or counted


class SetAside:
    """Identifiers with their notices, and `empty` and `nested` columns.

    `contents` has the columns that were looked at. The others are plainly measurements. `named` has
    those of the identifiers that may say whose row it is, and so may the `numbered` places.
    """

    def __init__(
        self, source: Opened, places: list[int], keep: set[str], growing: bool, labels: Ints
    ) -> None:
        self.source, self.keep, names = source, keep, source.names or ()
        plain = [at for at in places if at in source.plain and at not in source.contents]
        others = sorted(set(places).difference(plain))
        nested = {at for at in others if holds_lists(source.column(at))}
        others = [at for at in others if at not in nested]
        looked = map_columns(lambda at: source.content(at, names[at]), others, source)
        self.contents: dict[int, Content] = dict(zip(others, looked, strict=True))
        named = [at for at in plain if named_as_identifier(names[at])]
        counters, self.numbered = screen_whole_numbers(source, plain, labels)
        for at in {*counters, *named}:
            self.contents[at] = as_numbers(source.column(at), names[at])
        self.nested, self.empty = [names[at] for at in sorted(nested)], list[str]()
        self.identifiers: dict[str, str] = {}
        self.named: dict[str, Content] = {}
        self.doubts: list[str] = []
        for at, content in sorted(self.contents.items()):
            dated = not isinstance(content, tuple) and holds_dates(source.column(at))
            if names[at] not in keep and not dated:
                self._judge(names[at], content, at == 0, growing)

    def _judge(self, name: str, content: Content, leading: bool, growing: bool) -> None:
        if is_empty(content):
            self.empty += [] if growing else [name]
        elif reason := why_identifier(name, content, leading=leading):
            self.add(name, reason, isinstance(content, tuple) and has_phrases(content[1]))
            self.named |= {} if reason == TIMES else {name: content}
        elif names_subjects(name, content):
            self.add(name, SUBJECTS)
            self.named[name] = content
        elif leading and name == "x1" and not isinstance(content, tuple):
            doubt = "Column 'x1' may be an identifier. If it is, give --drop x1."
            self.doubts += [doubt] if may_be_serial(content[:_SERIAL_ROWS]) else []

    def add(self, name: str, reason: str, has_words: bool = False) -> None:
        remedy = f"--keep {name!r} (keep= in Python) uses it"
        remedy += (
            "."
            if reason in (ROW_NUMBERS, TIMES)
            else ", which is right if its values will recur in use."
        )
        remedy += f" If it is free text, give --text {name!r} (text=)." * has_words
        self.identifiers[name] = f"Set aside column {name!r}, which {reason}. {remedy}"

    def notices(self) -> list[str]:
        notices = list(self.identifiers.values())
        if len(notices) > MOST_NOTICES + 1:
            rest = listing(list(self.identifiers)[MOST_NOTICES:])
            notices[MOST_NOTICES:] = [f"Also set aside as identifiers: {rest}."]
        for names, reason in ((self.empty, "no values"), (self.nested, "lists or records")):
            notices += [f"Not used, for holding {reason}: {listing(names)}."] if names else []
        return self.doubts + notices
