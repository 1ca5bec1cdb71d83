"""Numbers such as -999 that stand for a missing value among measurements."""

import numpy as np

from bayesift.errors import listing
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import RowBounds, scattered_rows

# Codes are compared in single precision, as a column may hold them.
_HIGH = [*(10**digits - 1 for digits in range(2, 10)), 999.9, 9999.9, 999.99, 9999.99]
_LOW = [-code for code in (*_HIGH, 9, 99.9, 99.99, 100, 200, 888, 998, 1000, 8888, 32767, 32768)]
# For each end of a column: its sign, its codes, and by how many ranges of the other values a code
# must lie beyond them. Real amounts often have a long upper tail.
_ENDS = (
    (-1, np.fmin, frozenset(np.array(_LOW, np.float32).tolist()), 0.5),
    (1, np.fmax, frozenset(np.array(_HIGH, np.float32).tolist()), 5),
)
_SEARCHED = RowBounds(5000, 2**15, 100)
_FEWEST_VALUES = 5  # a column with fewer others is not one of measurements


def missing_code_notices(data: Labelled) -> list[str]:
    """A notice for each usual code that is a column's extreme, and lies far from all its other
    values. Some rows from all over the table are searched."""
    numeric = data.schema.numeric
    if not numeric:
        return []
    size = _SEARCHED.rows(data.block.width)
    block = data.block[scattered_rows(len(data), size)] if len(data) > size else data.block
    lines, columns = block.numbers.T.copy(), dict[float, list[str]]()
    for sign, extreme, codes, reach in _ENDS:
        with np.errstate(over="ignore"):
            ends = extreme.reduce(lines, axis=1).astype(np.float32).tolist()
        for slot in [slot for slot, end in enumerate(ends) if end in codes]:
            values = np.unique(sign * lines[slot])
            *others, code = values[values == values].tolist()
            far = len(others) >= _FEWEST_VALUES and code - others[-1] > reach * np.ptp(others)
            if far and (sign * code <= -999 or (lines[slot] == sign * code).sum() > 1):
                name = data.schema.names[numeric[slot]]
                columns.setdefault(round(sign * code, 2), []).append(name)
    return [
        f"The number {code:.9g} lies far from the other values of {listing(names)}. If it marks a "
        f"missing value, give --missing {code:.9g}."
        for code, names in sorted(columns.items())
    ]
