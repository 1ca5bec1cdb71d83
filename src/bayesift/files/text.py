"""A text file as UTF-8 chunks that end where a row ends."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayesift.errors import InputError
from bayesift.files.source import Source

MAX_ROW_BYTES = 64 * 2**20
_LONGEST_QUOTED_CELL = 2**20
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
_WORD = re.compile(rb"(?:[\x80-\xff]\||[^\t-/;|])*+[\t-/;|]?")  # | can end a letter in GBK
# With more code pages to choose from, a few words often give the wrong one.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
# What Excel writes in Western Europe as "CSV", "CSV (MS-DOS)" and "CSV (Macintosh)".
_OTHER_ENCODINGS = ("windows-1252", "cp850", "mac-roman")


class Text:
    """`encoding` stays None while only ASCII has been met, which every usual encoding shares."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.encoding = source, encoding
        self.notice = ""

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """Chunks of about `size` bytes with LF or CRLF line ends, and whether each is the last."""
        held, pieces = b"", self._pieces(size)
        piece = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        for following in pieces:
            # A short last piece joins its neighbour, so that notes below a table stay together.
            end = 0 if len(following) < size // 8 else _end_of_rows(held, piece)
            if end:
                yield _usual_line_ends(held + piece[:end]), False
                held = piece[end:]
            elif len(held := held + piece) > MAX_ROW_BYTES + 2 * size:
                raise InputError(
                    f"{self.source.name} has a row longer than the limit of "
                    f"{MAX_ROW_BYTES >> 20} MiB. Check that it is a table with one row a line."
                )
            piece = following
        yield _usual_line_ends(held + piece), True

    def decode(self, chunk: bytes) -> str:
        try:
            return chunk.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(error) from None

    def _pieces(self, size: int) -> Iterator[bytes]:
        decoder = None
        try:
            for piece in self.source.pieces(size):
                if self.encoding is None and not (piece.isascii() and b"\0" not in piece[:64]):
                    self.encoding = self._detect(piece)
                if self.encoding is None or codecs.lookup(self.encoding).name.startswith("utf-8"):
                    yield piece
                else:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    yield decoder.decode(piece).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise self._undecodable(error) from None

    def _detect(self, piece: bytes) -> str:
        import chardet

        # chardet models prose. Shown whole rows, which are mostly digits, it takes GBK for Latin.
        start = piece.rfind(b"\n", 0, next(_NOT_ASCII.finditer(piece)).start()) + 1
        words = dict.fromkeys(_WORD.findall(piece, start, start + 2**15))
        sample = b"".join(filter(_NOT_ASCII.search, words))
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(
                f"{self.source.name} is neither text nor a known kind of table. Save it as CSV, "
                "xlsx or Parquet or, if it is text, name its encoding with --encoding."
            )
        if not encoding.lower().startswith(("utf", "ascii")):
            shown = sample[:24].decode(encoding, "ignore")
            self.notice = (
                f"Read {self.source.name} as {encoding}, which gives {shown!r}. If that looks "
                "wrong, give --encoding."
            )
        return encoding

    def _undecodable(self, error: UnicodeError) -> InputError:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {error.object[max(error.start - 20, 0) : error.end + 10]!r}"
        failed = codecs.lookup(self.encoding or "utf-8").name
        others = (name for name in _OTHER_ENCODINGS if codecs.lookup(name).name != failed)
        return InputError(
            f"{self.source.name} is not valid {self.encoding or 'UTF-8'}{near}. Name its "
            f"encoding with --encoding, such as {' or '.join(others)}, or save it as UTF-8."
        )


def count_byte(chunk: bytes, byte: bytes) -> int:
    """As `chunk.count(byte)`, several times faster."""
    if byte not in chunk:
        return 0
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(byte)))


def after_lines(chunk: bytes, count: int) -> int:
    """Where line number `count`, from 0, starts, or the length of a chunk that lacks it."""
    return sum(map(len, islice(io.BytesIO(chunk), count)))


def _end_of_rows(held: bytes, piece: bytes) -> int:
    """The position after the last line end of `piece` that is outside quotes, or 0."""
    line_end = b"\n" if b"\n" in piece else b"\r"
    last = end = piece.removesuffix(b"\r").rfind(line_end) + 1  # its LF may be yet to come
    quotes = count_byte(held, b'"') + count_byte(piece, b'"') - piece.count(b'"', end)
    while quotes % 2 and end:
        if last - end > _LONGEST_QUOTED_CELL or len(held) > _LONGEST_QUOTED_CELL:
            return last  # a lone quote, as in 5" disk, opens nothing
        before = piece.rfind(line_end, 0, end - 1) + 1
        quotes -= piece.count(b'"', before, end)
        end = before
    return end


def _usual_line_ends(chunk: bytes) -> bytes:
    if b"\r" not in chunk:
        return chunk
    codes = np.frombuffer(chunk, np.uint8)
    if codes[-1] != 13 and (codes[1:][codes[:-1] == 13] == 10).all():
        return chunk
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
