"""Which of two classes is the condition: the one that sensitivity is stated for."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError, suggestion
from bayesift.table.labels import class_positions
from bayesift.table.values import level_text

# Pairs that are codes only beside each other: 1 is no "yes" beside 2, nor "f" a "false" beside "m".
_CODES = {("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("f", "t"), ("n", "p"), ("-", "+")}
_PRESENT = re.compile(
    r"yes|true|pos|positive|present|detected|cases?|patients?|diseased?|sick|abnormal|malignant"
    r"|ja|oui|s[ií]|sim|wahr|vrai"
)
_ABSENT = re.compile(
    r"(no|not|non|without)([\W_].*)?|false|neg|negative|absent|none|healthy|normal|benign"
    r"|controls?|ctrl|nein|n[aã]o|falsch|faux"
)


def positive_class(classes: Sequence[Any], positive: Any, sizes: Floats | None = None) -> Any:
    """The class that was named `positive`. Without one, None unless there are two classes.

    Of two, it is the one whose name says so (yes, true, 1), or whose rival's name denies it (no,
    healthy, control). Failing that it is the one of lesser `sizes`, and last of all the second.
    """
    if positive is not None:
        if (at := class_positions([positive], np.array(classes))[0]) < 0:
            raise InputError(
                f"The positive class must be in the table. There is no class {positive!r}. "
                f"{suggestion(positive, classes)}"
            )
        return classes[at]
    if len(classes) != 2:
        return None
    first, second = (level_text(label).strip().casefold() for label in classes)
    lead = _affirmation(first, second) - _affirmation(second, first)
    if not lead and sizes is not None and not np.isclose(sizes[0], sizes[1], rtol=1e-9, atol=0):
        lead = 1 if sizes[0] < sizes[1] else -1
    return classes[0 if lead > 0 else 1]


def _affirmation(name: str, rival: str) -> int:
    """Above 0 for a name that affirms a condition, and under 0 for one that denies it."""
    if (rival, name) in _CODES or _PRESENT.fullmatch(name):
        return 1
    return -bool(_ABSENT.fullmatch(name) or name in (f"no{rival}", f"non{rival}", f"not{rival}"))
