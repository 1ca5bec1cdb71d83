"""Which columns of a training table are free text."""

from collections.abc import Collection
from itertools import compress

from bayesift.errors import InputError, listing
from bayesift.table.checks.identifiers import why_identifier
from bayesift.table.encoding import map_columns
from bayesift.table.free_text import is_free_text
from bayesift.table.opening import Opened
from bayesift.table.quantities import holds_lists, is_declared_category


def text_columns(
    source: Opened, places: list[int], declared: Collection[str], categorical: Collection[str]
) -> tuple[str, ...]:
    """Those at some places that are `declared` as text, or recognised and not `categorical`.

    One of a categorical type is recognised only where it would else be an identifier.
    """
    names = source.names or ()
    if both := sorted(set(categorical).intersection(declared)):
        raise InputError(f"Give {listing(both)} to --text or to --categorical, not to both.")

    def is_text(at: int) -> bool:
        if names[at] in declared or names[at] in categorical or holds_lists(source.column(at)):
            return names[at] in declared
        content = source.content(at, names[at])
        return is_free_text(names[at], content) and (
            not is_declared_category(source.cells(at))
            or why_identifier(names[at], content, leading=False) is not None
        )

    unsure = [at for at in places if at not in source.plain or names[at] in declared]
    return tuple(names[at] for at in compress(unsure, map_columns(is_text, unsure, source)))
