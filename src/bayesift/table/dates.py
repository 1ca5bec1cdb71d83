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
    """The rows with each date blanked to 0 or missing, and rows x date columns of the dates.

    A learner that saw a raw date would take every later one for the last that it knew.
    """
    if not len(slots := date_slots(data.schema)):
        return data, np.empty((len(data), 0))
    blanked = data[np.arange(len(data))]
    dates = blanked.block.numbers[:, slots]
    blanked.block.numbers[:, slots] = np.where(np.isnan(dates), np.nan, 0.0)
    return blanked, dates
