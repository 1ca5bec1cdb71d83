"""The wording that all output shares."""

import math

import pytest

from bayesift import text


def test_controls_are_spelt_out_and_the_joiners_of_words_are_not():
    assert text.printable("\x1b[31m\r\u202e") == r"\x1b[31m\r\u202e"
    for word in "क्\u200cष", "東京\u3000都", "10\xa0kg":
        assert text.printable(word) == word


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (text.counted(1, "class", "classes"), "1 class"),
        (text.counted(1200, "row"), "1,200 rows"),
        (text.decimal(-1e-9, 3), "0.000"),
        (text.interval((0.25, 0.5)), "25.0% to 50.0%"),
        (text.interval((math.nan, math.nan)), "-"),
        (text.date(-1), "1969-12-31"),
        (text.date(0.5), "1970-01-01 12:00:00"),
        (text.date(1e300), "9999-12-31"),
        (text.date(-1e300), "0001-01-01"),
    ],
)
def test_values_in_words(written, expected):
    assert written == expected
