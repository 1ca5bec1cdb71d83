"""Row numbers in an array, whose columns have no names by which one could be set aside."""

import numpy as np

from bayesift.errors import InputError
from bayesift.table.checks.identifiers import ROW_NUMBERS, why_identifier
from bayesift.table.labelled import Labelled

FIRST_ROWS = 10  # in which most columns show a fraction or a repeat
MOST_CHANGES = 0.5  # of class from one number to the next, as a share of those of shuffled rows


def refuse_row_numbers(data: Labelled) -> None:
    """If a column, beside others, numbers the rows in an order that gives their classes away."""
    if data.block.is_sparse or data.block.width < 2:
        return
    head = data.block[:FIRST_ROWS].numbers
    if not (whole := (head == head.round()).all(axis=0)).any():
        return
    ordered = np.sort(head, axis=0)
    for slot in np.flatnonzero(whole & (ordered[1:] != ordered[:-1]).all(axis=0)).tolist():
        if np.ptp(head[:, slot]) > 2 * len(data):
            continue
        column = np.concatenate([data.block[r].numbers[:, slot] for r in data.block.pieces()])
        at = data.schema.numeric[slot]
        if why_identifier("", column, leading=at == 0) != ROW_NUMBERS:
            continue
        labels, shares = data.labels[column.argsort()], np.bincount(data.labels) / len(data)
        if (labels[1:] != labels[:-1]).mean() < MOST_CHANGES * (1 - shares @ shares):
            raise InputError(
                f"X[:, {at}] numbers the rows, and the classes follow that order, so it would "
                f"flatter every score. Take it out with numpy.delete(X, {at}, axis=1), for fit "
                "too. If it is a measurement, give a frame and name its column in keep=."
            )
