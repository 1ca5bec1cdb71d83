"""Weka's ARFF, dense or sparse, as cells of text under a header."""

import csv
import io
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache

from bayesift.errors import InputError
from bayesift.files.delimited import Delimited
from bayesift.files.head import refuse_wide
from bayesift.files.layout import Expectation
from bayesift.files.options import ReadOptions
from bayesift.files.source import refuse_unpacked
from bayesift.table.notation.plan import Declared
from bayesift.table.schema import number_in

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,\t]*)\s*[,\t]")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_WEIGHT = re.compile(r"(?:,|(?<=\}))\s*\{\s*([-+.0-9eE]+)\s*\}$")
# The letters of Java's SimpleDateFormat, as those of strptime.
_DATE_CODES = {"yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"}
_DATE_CODES |= {"D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_DATE_CODES |= {"E": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "z": "%Z"}


def open_arff(name: str, text: str, options: ReadOptions) -> Delimited:
    """Lines keep their numbers: the header takes the place of @data, and the rest are blank."""
    lines = [_uncommented(line).strip() for line in text.split("\n")]
    start = next((at for at, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    attributes = [match.groups() for line in lines[:start] if (match := _ATTRIBUTE.match(line))]
    if not attributes:
        raise InputError(f"{name} is not ARFF: it needs @attribute lines and then @data.")
    refuse_wide(name, len(attributes))
    refuse_unpacked(name, 2 * len(attributes) * len(lines))
    names, types = [_unquoted(each) for each, _ in attributes], [each for _, each in attributes]
    declared = _declared(name, dict(zip(names, types, strict=True)))
    zeros = [declared.levels[n][0] if n in declared.levels else "0" for n in names]
    formats = {at: t[4:].strip() for at, t in enumerate(types) if t.lower().startswith("date")}
    formats = {at: _unquoted(each) for at, each in formats.items() if each}  # else ISO 8601
    # Where ? is a level, which is written in quotes, a bare one must not be taken for it.
    special = re.compile(
        "['\"\t?]" if any("?" in v for v in declared.levels.values()) else "['\"\t]"
    )
    out = io.StringIO()
    out.write("\n" * start)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    for number, line in enumerate(lines[start + 1 :], start + 2):
        place = f"Line {number} of {name}"
        line = _unweighted(line, place) if line.endswith("}") else line
        if line.startswith("{"):
            writer.writerow(_with_dates(_sparse_row(line, zeros, place), formats, place))
        elif line and (formats or special.search(line)):
            writer.writerow(_with_dates(_cells(line), formats, place))
        else:
            out.write(line + "\n")
    cells = out.getvalue().encode()
    part = Delimited.of_cells(name, cells, "ARFF", options, Expectation(certain=True))
    part.declared = declared
    return part


def _uncommented(line: str) -> str:
    return match[0] if "%" in line and (match := _BEFORE_COMMENT.match(line)) else line


def _declared(file: str, types: Mapping[str, str]) -> Declared:
    def of_type(*words: str) -> list[str]:
        return [name for name, written in types.items() if written.lower().startswith(words)]

    if nested := of_type("relational"):
        raise InputError(
            f"{file} has the relational attribute {nested[0]!r}, which holds a table in each row. "
            "Flatten it, as Weka's MultiInstanceToPropositional filter does."
        )
    levels = {name: tuple(_cells(types[name].strip("{} "))) for name in of_type("{")}
    return Declared(of_type("string"), of_type("numeric", "real", "integer"), levels)


def _unweighted(line: str, place: str) -> str:
    if not (weight := _WEIGHT.search(line)):
        return line
    if number_in(weight[1]) != 1:
        raise InputError(
            f"{place} has the instance weight {weight[1]}, and weights are not read from ARFF. "
            "Make them a column and name it as sample_weight, or remove them."
        )
    return line[: weight.start()]


def _with_dates(cells: list[str], formats: Mapping[int, str], place: str) -> list[str]:
    """The cells, with each date of a declared format written as in ISO 8601."""
    for at, written in formats.items():
        if at < len(cells) and cells[at]:
            try:
                moment = datetime.strptime(cells[at], codes := _date_codes(written))
            except (ValueError, re.error):
                raise InputError(
                    f"{place} has {cells[at]!r}, which does not fit its declared format "
                    f"{written!r}. Correct the one or the other."
                ) from None
            cells[at] = (moment if re.search("%[yYdjmbB]", codes) else moment.time()).isoformat()
    return cells


@cache
def _date_codes(written: str) -> str:
    def code(match: re.Match[str]) -> str:
        return match[1] or _DATE_CODES.get(match[0], _DATE_CODES.get(match[0][0], match[0]))

    return re.sub(r"'([^']+)'|([A-Za-z])\2*", code, written.replace("%", "%%"))


def _cells(line: str) -> list[str]:
    return [_unquoted(cell.strip()) for cell in _CELL.findall(line + ",")]


def _unquoted(cell: str) -> str:
    """A bare ? is a missing value."""
    if not re.fullmatch(_QUOTED, cell):
        return "" if cell == "?" else cell
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nrt" else match[1], cell[1:-1])


def _sparse_row(line: str, zeros: list[str], place: str) -> list[str]:
    row = zeros.copy()
    for pair in filter(None, _cells(line[1:].rpartition("}")[0])):
        at, _, value = pair.partition(" ")
        if not at.isdecimal() or int(at) >= len(row):
            raise InputError(
                f"{place} has {pair!r}. A sparse cell is a column's index and a value."
            )
        row[int(at)] = _unquoted(value.strip())
    return row
