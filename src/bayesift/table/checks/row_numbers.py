"""Row and subject numbers in an array, which has no names by which to set a column aside."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.table.checks.identifiers import ROW_NUMBERS, why_identifier
from bayesift.table.checks.subjects import (
    SCREENED_ROWS,
    behaves_as_subject,
    is_plainly_mixed,
    only_names,
)
from bayesift.table.labelled import Labelled

END_COLUMNS = 2  # at each end of an array, among which subjects' numbers are looked for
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
        column, at = _column(data, slot), data.schema.numeric[slot]
        if why_identifier("", column, leading=at == 0) != ROW_NUMBERS:
            continue
        labels, shares = data.labels[column.argsort()], np.bincount(data.labels) / len(data)
        if (labels[1:] != labels[:-1]).mean() < MOST_CHANGES * (1 - shares @ shares):
            raise InputError(
                f"X[:, {at}] numbers the rows, and the classes follow that order, so it would "
                f"flatter every score. Take it out with numpy.delete(X, {at}, axis=1), for fit "
                "too. If it is a measurement, give a frame and name its column in keep=."
            )


def refuse_subject_numbers(data: Labelled) -> None:
    """If rows without groups have a column that would be taken for a subject's id in a frame."""
    if data.block.is_sparse or data.block.width < 2 or data.groups is not None:
        return
    head = data.block[:FIRST_ROWS].numbers
    whole, slots = (head == head.round()).all(axis=0), range(head.shape[1])
    for slot in sorted({*slots[:END_COLUMNS], *slots[-END_COLUMNS:]}):
        if not whole[slot] or is_plainly_mixed(
            data.block[:SCREENED_ROWS].numbers[:, slot], data.labels
        ):
            continue
        column, name = _column(data, slot), data.schema.names[at := data.schema.numeric[slot]]
        if behaves_as_subject(name, column, data.labels, data.__getitem__) and only_names(
            name, column
        ):
            raise InputError(
                f"X[:, {at}] numbers subjects with several rows, which would flatter every score. "
                f"Give it as groups=, and take it out with numpy.delete(X, {at}, axis=1), for fit "
                "too. If it is a measurement, give find_units=False."
            )


def _column(data: Labelled, slot: int) -> Floats:
    return np.concatenate([data.block[rows].numbers[:, slot] for rows in data.block.pieces()])
