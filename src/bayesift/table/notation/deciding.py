"""The notation of each column: how its cells are written, decided from a tally of their shapes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from bayesift.errors import listing
from bayesift.table.notation.cells import NAMED_BOUND, UNIT
from bayesift.table.notation.moments import FIRST_SHORT_YEAR
from bayesift.table.notation.shapes import DATE_SHAPES, NUMBER_SHAPES, WORD_SHAPES
from bayesift.table.notation.tally import EXAMPLES, ShapeTally
from bayesift.table.schema import Levels

# ISO 3166-1 alpha-2, then the continents and sales regions beside which NA is North America.
_PLACES = frozenset(
    """AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR
    BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC
    EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK
    HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB
    LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ
    NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW
    SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO
    TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW
    UK XK EU OC AN AP APAC EMEA LATAM MEA ROW""".split()  # noqa: SIM905
)
_STRAY_SHAPES = ("time", "near number", "word", *DATE_SHAPES)
FEW_LEVELS = 12  # up to this many distinct cells may be a column's levels
_INTEGER_DIGITS = 18  # that Int64 always holds
_SHOWN_MARK = re.compile(r"([.,])([0-9]{1,2}|[0-9]{4,})\b|\b0([.,])")


class Notation(NamedTuple):
    """How to read the cells of a column. Columns of one notation are converted together."""

    name: Literal["number", "date", "time", "text", "empty", "verbatim"]
    decimal: str | None = None  # None while no cell has needed one
    currency: str | None = None
    whole: bool = False
    percent: bool = False  # then every number but 0 needs its sign, and otherwise none may have it
    censored: bool = False  # whether bounds such as <5 stand among the numbers
    extremes: tuple[float | None, float | None] = (None, None)  # the limits of <LOD and >ULOQ
    day_first: bool | None = None
    words: frozenset[str] = frozenset()  # usual missing-value markers that are levels here
    varied: bool = False  # text with too many different words for later numbers to matter
    levels: Levels | None = None  # a model's, which other spellings of a number are matched to
    notice: str = ""
    unsettled: bool = False  # more rows could change the decision

    def reads_like(self, other: "Notation") -> bool:
        return self._replace(notice=other.notice, unsettled=other.unsettled) == other


@dataclass(frozen=True)
class DecimalMarks:
    """What settles 1.234 and 1,234 in a column that has no other number to go by."""

    given: str | None = None
    point: str | None = None  # the decimal mark if 1.234 is met
    comma: str | None = None  # the decimal mark if 1,234 is met


def decimal_in(tallies: Iterable[ShapeTally]) -> set[str]:
    """The decimal marks that columns of numbers show unambiguously."""
    numeric = (t for t in tallies if _mostly_numbers(t))
    return {mark for tally in numeric if (mark := _own_decimal(tally))}


def _mostly_numbers(tally: ShapeTally) -> bool:
    return tally.count(*NUMBER_SHAPES, "bound") > tally.count(*_STRAY_SHAPES)


def decide(tally: ShapeTally, marks: DecimalMarks, *, is_target: bool = False) -> Notation:
    """A column of numbers or dates stays one despite stray words, which are then refused."""
    numbers, dates = tally.count(*NUMBER_SHAPES), tally.count(*DATE_SHAPES)
    words = tally.count(*WORD_SHAPES)
    if not numbers + dates + words:
        empty = Notation("empty", unsettled=True)
        return text_notation(tally) if tally.count("missing number") else empty
    if is_target and (words or dates or tally.count("missing number") or tally.currency):
        return text_notation(tally)
    if dates > numbers + words:
        return date_notation(tally)
    if words and _are_times(tally):
        return Notation("time", unsettled=tally.count("time") < words)
    if not words + dates and _are_codes(tally, 2 if is_target else 3):
        code = min(tally.examples("whole"))
        return text_notation(tally, f"holds codes such as {code!r}, so it is read as categories.")
    if not words + dates or _words_are_strays(tally):
        return number_notation(tally, marks)
    if numbers > words + dates:
        examples = listing(tally.examples(*WORD_SHAPES, *DATE_SHAPES), 2)
        return text_notation(tally, f"mixes numbers with {examples}, so it is read as categories.")
    return text_notation(tally)


def decide_typed(tally: ShapeTally, marks: DecimalMarks, *, quoted: bool = False) -> Notation:
    """As `decide`, for text in a container that has a type for numbers too.

    No such type holds 12%, $5 or <5, so those are read as in any file. Bare numbers may have been
    made text on purpose, and stay as they are, unless they are plainly measurements and were not
    each `quoted`, as in JSON.
    """
    notation = decide(tally, marks)
    if notation.name == "number":
        signed = bool(tally.currency or notation.percent or tally.count("bound"))
        marked = tally.count("missing number", "comma", "either comma") or any(
            tally.examples("missing")
        )
        if not (signed or marked) and quoted:
            return Notation("verbatim")
        if not _are_measurements(tally) and (tally.count(*_STRAY_SHAPES) or not (signed or marked)):
            return Notation("verbatim", unsettled=len(tally.examples(*NUMBER_SHAPES)) <= FEW_LEVELS)
    return notation if notation.name in ("number", "date", "time") else Notation("verbatim")


def _are_measurements(tally: ShapeTally) -> bool:
    """Many different numbers, most not whole. Diagnoses such as 250.01 stand beside 038 and V58."""
    numbers, words = tally.examples(*NUMBER_SHAPES), tally.examples("word")
    coded = any(re.match("0[0-9]", text) for text in numbers)
    coded |= any(re.match("[A-Z]+[0-9]", text) for text in words)
    mostly = 2 * tally.count("whole") < tally.count(*NUMBER_SHAPES) or tally.currency is not None
    return len(numbers) > FEW_LEVELS and mostly and not coded


def number_notation(tally: ShapeTally, marks: DecimalMarks) -> Notation:
    decimal = marks.given or _own_decimal(tally)
    if not marks.given and _rests_on_a_slip(tally, marks):
        return Notation("number", unsettled=True)
    notice, unsettled = "", tally.count(*_STRAY_SHAPES) > 0
    if decimal is None and tally.count("either comma"):
        decimal, unsettled = marks.comma, True
        if decimal == ".":
            notice = (
                f"has {tally.examples('either comma')[0]!r}, whose comma is read as a thousands "
                "mark. Give --decimal comma if it is a decimal mark."
            )
    elif decimal is None:
        decimal = None if marks.point == "." and _may_be_thousands(tally) else marks.point
        unsettled |= decimal != "." and tally.count("either point") > 0
    fractions = ("either comma", "comma") if decimal == "," else ("either point", "point")
    whole = not tally.count("real", fractions[0]) and not any(
        (decimal or ".") in text or "%" in text or "e" in text.lower()
        for text in tally.each_example(fractions[1])
    )
    if markers := tally.examples("missing number"):
        notice = f"has {listing(markers)} among its numbers, read as missing."
    percent = tally.percentage is not None
    notation = Notation(
        "number", decimal, tally.currency, whole, percent, notice=notice, unsettled=unsettled
    )
    return _with_bounds(notation, tally) if tally.count("bound") else notation


def _with_bounds(notation: Notation, tally: ShapeTally) -> Notation:
    bounds = sorted(tally.examples("bound"))
    notice = (
        f"has values beyond a detection limit, such as {listing(bounds[:2])}. They are read as "
        f"censored, and count as low or high. {notation.notice}"
    )
    notation = notation._replace(whole=False, censored=True, notice=notice.strip())
    if not any(re.fullmatch(NAMED_BOUND, text) for text in bounds):
        return notation
    extremes = tally.extremes.get(notation.decimal or ".", (None, None))
    return notation._replace(extremes=extremes, unsettled=True)


def date_notation(
    tally: ShapeTally, remembered: bool | None = None, *, needed: bool = False
) -> Notation:
    day, month = tally.count("day first"), tally.count("month first")
    either = tally.examples("either date")
    day_first = day >= month if day or month else remembered
    if day_first is None and either and all("." in text[:3] for text in either):
        day_first = True  # no country writes the month first with full stops
    if day_first is None and either and not needed:
        notice = (
            f"has dates such as {either[0]!r} that do not show whether the day or the month "
            "comes first, so it is left as text. Write them like 2024-01-31 to use them."
        )
        return Notation("text", notice=notice, unsettled=True)
    if not tally.short_years:
        return Notation("date", day_first=day_first, unsettled=tally.count(*WORD_SHAPES) > 0)
    turn = FIRST_SHORT_YEAR % 100 // 10
    if {turn - 1, turn} <= {year // 10 for year in tally.short_years} and not needed:
        notice = (
            "has years of two digits that do not show their century, so it is left as text. Write "
            "them like 2024-01-31 to use them."
        )
        return Notation("text", notice=notice, unsettled=True)
    years = [FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100 for year in tally.short_years]
    span = " to ".join(map(str, sorted({min(years), max(years)})))
    notice = f"has years of two digits, read as {span}. If that is wrong, write them in full."
    return Notation("date", day_first=day_first, notice=notice, unsettled=True)


def text_notation(tally: ShapeTally, notice: str = "") -> Notation:
    words = tally.examples("word")
    places = sum(word in _PLACES for word in words)
    others = tally.count(*NUMBER_SHAPES, *DATE_SHAPES)
    varied = (
        len(tally.examples(*WORD_SHAPES)) >= EXAMPLES and tally.count(*WORD_SHAPES) > 2 * others
    )
    unsettled = not varied and (others > 0 or not words)
    if words and places >= 0.9 * len(words) and not set("".join(words)) <= set("ACGT"):
        if "NA" in tally.examples("missing"):
            notice = "holds codes of places, so 'NA' is one of them. Give --missing NA if not."
        return Notation("text", words=frozenset({"NA"}), notice=notice, unsettled=unsettled)
    return Notation("text", varied=varied, notice=notice, unsettled=unsettled)


def _own_decimal(tally: ShapeTally) -> str | None:
    point, comma = tally.count("point"), tally.count("comma")
    if point + comma or not tally.count("bound"):
        return None if not point + comma else "." if point >= comma else ","
    shown = filter(None, map(_SHOWN_MARK.search, tally.examples("bound")))
    return next((match[1] or match[3] for match in shown), None)


def _are_times(tally: ShapeTally) -> bool:
    """Times of day, perhaps with a rare word. Beside 45:10 or 1:160 they are something else."""
    others = (*NUMBER_SHAPES, *DATE_SHAPES, "bound", "near number", "word")
    mostly = tally.count("time") > 10 * tally.count(*others)
    return mostly and not any(text[0].isdigit() for text in tally.examples(*others))


def _rests_on_a_slip(tally: ShapeTally, marks: DecimalMarks) -> bool:
    """Whether a cell such as 1,5 would turn many such as 2.234 into thousands, against the file."""
    if _own_decimal(tally) == "," and marks.point != ",":
        allowed = 0 if marks.point == "." else tally.count("comma")
        return tally.count("either point") > allowed
    return False


def _may_be_thousands(tally: ShapeTally) -> bool:
    """Whatever writes twelve and a half as 12.500 would not write 950 without its zeros."""
    if not (tally.count("either point") and tally.count("whole")):
        return False
    padded = any(text.endswith("0") for text in tally.examples("either point"))
    return padded and any(len(text) == 3 for text in tally.examples("whole"))


def _are_codes(tally: ShapeTally, fewest_digits: int) -> bool:
    """Digits of one width with leading zeros, as in postcodes, or more than a number can hold."""
    if tally.count("whole") < tally.count(*NUMBER_SHAPES):
        return False
    if not all(
        len(text) >= fewest_digits and text.isdigit() for text in tally.each_example("whole")
    ):
        return False
    examples = tally.examples("whole")
    widths = set(map(len, examples))
    return len(widths) == 1 and (min(examples).startswith("0") or max(widths) > _INTEGER_DIGITS)


def _words_are_strays(tally: ShapeTally) -> bool:
    """Whether a column that mixes numbers and words is one of numbers."""
    numbers, near = tally.count(*NUMBER_SHAPES), tally.count("near number", "bound")
    others = tally.count(*WORD_SHAPES, *DATE_SHAPES)
    if not numbers:
        return near == others and _share_a_unit(tally.examples("near number"))
    if tally.count("bound") and _go_with_bounds(tally.examples(*_STRAY_SHAPES)):
        return True
    share, whole = others / (numbers + others), numbers == tally.count("whole")
    distinct, words = len(tally.examples(*NUMBER_SHAPES)), len(tally.examples(*WORD_SHAPES))
    if whole and distinct <= FEW_LEVELS:
        # Levels such as 2, 4, more or 0, 1, 2, 3+ are each in real use, and slips are rare.
        graded = all(text[0].isdigit() for text in tally.examples(*WORD_SHAPES))
        rare = share < (0.02 if graded else 0.15) or others < 3
        return share < 0.5 and (rare or (distinct > 6 and words == 1 and not graded))
    if len(tally.examples("word")) > FEW_LEVELS and tally.count("word") > 0.05 * numbers:
        return False  # codes, of which some happen to be all digits
    if whole and len(tally.examples("near number")) > FEW_LEVELS:
        return share < 0.5
    return share <= 0.5 or distinct > FEW_LEVELS or near == others or distinct > 2 * words


def _go_with_bounds(texts: list[str]) -> bool:
    """Beside limits of detection stands one word such as ND at most, and no range like 5-9."""
    return len(texts) < 2 and not any(text[0].isdigit() for text in texts)


def _share_a_unit(texts: list[str]) -> bool:
    """Measurements such as 72 kg, and not codes such as 12A or 860xx."""
    units = {text.lstrip("+-0123456789., ") for text in texts}
    if len(texts) <= FEW_LEVELS or len(units) > 1:
        return False
    unit, marked = units.pop(), any(mark in text for text in texts for mark in "., ")
    return bool(unit.strip("xX*#?_") if marked else len(unit) > 1 and UNIT.fullmatch(unit))
