"""Numbers such as -999 that stand for a missing value among measurements."""

import numpy as np

from bayesift.errors import listing
from bayesift.table.checks.leaks import scattered_rows
from bayesift.table.labelled import Labelled

_NINES = [10.0**digits - 1 for digits in range(2, 10)]
_CODES = np.array([*_NINES, 999.9, 9999.9, 999.99, 9999.99])
_NEGATIVE_CODES = np.array([*_CODES, 9, 99.9, 99.99, 100, 200, 888, 998, 1000, 8888, 32767, 32768])
# For each end of a column: its sign, its codes, and by how many ranges of the other values a code
# must lie beyond them. Real amounts often have a long upper tail.
_ENDS = (-1, np.fmin, _NEGATIVE_CODES, 0.5), (1, np.fmax, _CODES, 5)
_SEARCHED_CELLS, _FEWEST_ROWS = 2**15, 100
_FEWEST_VALUES = 5  # a column with fewer others is not one of measurements


def missing_code_notices(data: Labelled) -> list[str]:
    """A notice for each usual code that is a column's extreme, and lies far from all its other
    values. Some rows from all over the table are searched."""
    numeric = data.schema.numeric
    if not numeric:
        return []
    size = max(_SEARCHED_CELLS // data.block.width, _FEWEST_ROWS)
    numbers = (
        data.block[scattered_rows(len(data), size)] if len(data) > size else data.block
    ).numbers
    columns: dict[float, list[str]] = {}
    for sign, extreme, codes, reach in _ENDS:
        ends = extreme.reduce(numbers, axis=0).clip(-1e38, 1e38).astype(np.float32)
        for slot in np.flatnonzero((sign * ends[:, None] == codes.astype(np.float32)).any(axis=1)):
            values = np.unique(sign * numbers[:, slot].astype(np.float64))
            *others, code = values[values == values].tolist()
            far = len(others) >= _FEWEST_VALUES and code - others[-1] > reach * np.ptp(others)
            if far and (sign * code <= -999 or (numbers[:, slot] == sign * code).sum() > 1):
                columns.setdefault(round(sign * code, 2), []).append(
                    data.schema.names[numeric[slot]]
                )
    return [
        f"The number {code:.9g} lies far from the other values of {listing(names)}. If it marks a "
        f"missing value, give --missing {code:.9g}."
        for code, names in sorted(columns.items())
    ]
