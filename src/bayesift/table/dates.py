"""The date columns of encoded rows, which hold days since 1970."""

import numpy as np

from bayesift.arrays import Floats, Ints, ints
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema


def date_slots(schema: Schema) -> Ints:
    """The index of each date column among a block's numbers."""
    dates = set(schema.dates or ())
    numeric = schema.numeric if dates else ()
    return ints([slot for slot, at in enumerate(numeric) if schema.names[at] in dates])


def dates_apart(data: Labelled) -> tuple[Labelled, Floats]:
    """The rows, and rows x date columns of their dates."""
    if not len(slots := date_slots(data.schema)):
        return data, np.empty((len(data), 0))
    return data, data.block.numbers[:, slots]
