"""What the library that reads xlsx does not tell, from the XML inside the file."""

import io
import re
import zipfile
from collections.abc import Sequence
from html import unescape
from typing import NamedTuple

from bayesift.files.source import refuse_unpacked

_BYTES_A_CELL = 32
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_PLACE = re.compile(rb"""r=["']([A-Za-z]{1,7})(\d{1,10})["']""")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([1-9]\d{0,6}):([A-Z]{1,3})(\d{1,7})"')
_FORMULA = re.compile(rb"<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v>([^<]*))?")


def is_archive(content: bytes) -> bool:
    return content.startswith(b"PK")


def is_open_document(content: bytes) -> bool:
    """An archive lists its members at its end."""
    return b"content.xml" in content[-(2**16) :]


def _is_sheet(member: str) -> bool:
    return member.startswith("xl/worksheets/") and member.endswith(".xml")


def check_archive(name: str, content: bytes) -> None:
    """A sheet is held as a full rectangle, so one far cell costs as much as a full sheet."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        refuse_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in filter(_is_sheet, archive.namelist()):
            with archive.open(member) as sheet:
                extent = _EXTENT.search(sheet.read(2000))
            if extent:
                refuse_unpacked(name, _width(extent[1]) * int(extent[2]) * _BYTES_A_CELL)


def check_cells(name: str, content: bytes) -> None:
    """As `check_archive`, for a sheet that may understate its extent. This reads every cell."""
    check_archive(name, content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in filter(_is_sheet, archive.namelist()):
            if places := _PLACE.findall(archive.read(member)):
                width = max(map(_width, {letters for letters, _ in places}))
                height = max(map(int, {digits for _, digits in places}))
                refuse_unpacked(name, width * height * _BYTES_A_CELL)


def _width(letters: bytes) -> int:
    return int(sum((c - 64) * 26**at for at, c in enumerate(reversed(letters.upper()))))


def errors_as_text(content: bytes) -> bytes:
    """The workbook with the text #N/A in each cell that holds an error."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(copy, "w") as new:
        for member in old.namelist():
            xml = old.read(member)
            if _is_sheet(member):
                xml = re.sub(rb'(?s) t="e"([^>/]*)>.*?</c>', rb' t="str"\1><v>#N/A</v></c>', xml)
            new.writestr(member, xml)
    return copy.getvalue()


class Markup(NamedTuple):
    """Of a sheet: the cells whose formulas have no saved value, and its `merged` ranges as their
    first row, first column, last row and last column, from 0."""

    unsaved: Sequence[str] = ()
    merged: Sequence[tuple[int, int, int, int]] = ()


def markup_of(content: bytes, sheet: str) -> Markup:
    """Empty for a workbook that is no xlsx."""
    if not is_archive(content):
        return Markup()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.namelist()
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(members):
            return Markup()
        book = archive.read("xl/workbook.xml")
        link = _attribute(book, "name", sheet, "r:id")
        target = _attribute(archive.read("xl/_rels/workbook.xml.rels"), "Id", link, "Target")
        member = next((name for name in members if name.endswith(target.lstrip("/") or "?")), None)
        xml = archive.read(member) if member else b""
    merged = [
        (int(top) - 1, _width(left) - 1, int(bottom) - 1, _width(right) - 1)
        for left, top, right, bottom in _MERGED.findall(xml, xml.rfind(b"sheetData>"))
    ]
    return Markup(_unsaved_formulas(book, xml), merged)


def _unsaved_formulas(book: bytes, xml: bytes) -> list[str]:
    """openpyxl saves no value for a formula. XlsxWriter saves 0, and asks for a calculation on
    loading."""
    formulas = [(match.start(), match[1]) for match in _FORMULA.finditer(xml)]
    all_zero = b'fullCalcOnLoad="1"' in book and all(value == b"0" for _, value in formulas)
    cells = (xml[xml.rfind(b"<c ", 0, at) : at] for at, value in formulas if all_zero or not value)
    places = (re.search(rb' r="(\w+)"', cell) for cell in cells if b't="str"' not in cell)
    return [place[1].decode() for place in places if place]


def _attribute(xml: bytes, key: str, value: str, wanted: str) -> str:
    """One attribute of the element in which another has this value."""
    for element in re.findall(r"<[^<>]+>", xml.decode(errors="replace")):
        attributes = {
            name: unescape(text) for name, text in re.findall(r'(\S+)="([^"]*)"', element)
        }
        if attributes.get(key) == value:
            return str(attributes.get(wanted, ""))
    return ""
