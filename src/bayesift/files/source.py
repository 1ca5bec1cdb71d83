"""The bytes of a file, a pipe or a compressed file, which can be read more than once."""

import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from bayesift import limits
from bayesift.errors import InputError, TooLarge, suggestion

Location = str | os.PathLike[str]

_PACKERS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma"} | {
    b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)
}
_PROBE_BYTES = 2**22


class Source:
    """A path, or bytes in memory. `size` is unpacked, and estimated for a large packed file."""

    def __init__(self, name: str, content: Path | bytes) -> None:
        self.name, self.content = name, content
        self.suffix = suffix_of(Path(name))
        self.packer: str | None = None
        self.keys: dict[str, Any] = {}  # a one-row column for each folder such as site=a
        self.is_alone = False  # whether it is known to be all of its table
        start = self.start(10)
        self.packer = next((by for magic, by in _PACKERS.items() if start.startswith(magic)), None)
        self.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        self._stored_size = self.size
        if self.packer:
            self._measure_unpacked()

    @classmethod
    def at(cls, location: Location) -> "Source":
        """The source at a path, where "-" is standard input."""
        if location == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Pipe a table or name a file.")
            return cls("standard input", sys.stdin.buffer.read())
        path = Path(location).expanduser()
        try:
            return cls(str(location), path if path.is_file() else path.read_bytes())
        except FileNotFoundError:
            beside = [item.name for item in path.parent.glob("*")]
            hint = suggestion(path.name, beside)
            hint = hint if hint.startswith("Did") else "Check the name and the folder."
            raise InputError(f"There is no file {location}. {hint}") from None
        except OSError as error:
            raise InputError(f"Cannot read {location}: {error.strerror or error}.") from error

    @contextmanager
    def _streams(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The stored and the unpacked stream."""
        content = self.content
        damage: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
        if self.packer == "lzma":
            damage += (import_module("lzma").LZMAError,)
        try:
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as raw:
                yield raw, import_module(self.packer).open(raw) if self.packer else raw
        except damage as error:
            remedy = "It is damaged or cut short: fetch it again." if self.packer else ""
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {cause}. {remedy}".strip()) from error

    def start(self, count: int) -> bytes:
        with self._streams() as (_, stream):
            return stream.read(count)

    def pieces(self, size: int) -> Iterator[bytes]:
        """The unpacked bytes, about `size` at a time."""
        with self._streams() as (raw, stream):
            while piece := stream.read(size if self.packer else _to_line_end(stream, size)):
                if self.packer:
                    self._refuse_growth(raw.tell(), stream.tell())
                yield piece

    def _refuse_growth(self, stored: int, unpacked: int) -> None:
        """A sixteenth of the limit shows well enough that a file will end far beyond it."""
        refuse_unpacked(self.name, unpacked)
        if 16 * unpacked > limits.MAX_UNPACKED_BYTES:
            refuse_unpacked(self.name, int(0.8 * unpacked * self._stored_size / stored))

    def whole(self) -> Path | bytes:
        """What a library that needs the whole file can open."""
        return b"".join(self.pieces(_PROBE_BYTES)) if self.packer else self.content

    def _measure_unpacked(self) -> None:
        with self._streams() as (raw, stream):
            ratio = len(stream.read(_PROBE_BYTES)) / raw.tell()
        self.size = int(self.size * ratio)
        # Read-ahead makes the estimate low at extreme ratios, so those are counted too. Counting
        # holds nothing in memory, and refuses a file past the limit before any of it is parsed.
        if ratio > 25 or self.size > limits.MAX_UNPACKED_BYTES:
            self.size = sum(map(len, self.pieces(_PROBE_BYTES)))


def _to_line_end(stream: IO[bytes], size: int) -> int:
    """A piece that ends with a line is parsed as it is, without being cut and copied."""
    start = stream.tell()
    stream.seek(start + size)
    rest = len(stream.readline(size))
    stream.seek(start)
    return size + rest


def refuse_unpacked(name: str, size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise TooLarge(
            f"{name} unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Save the table as plain CSV or Parquet, which have no limit."
        )


def suffix_of(path: Path) -> str:
    """The ending that names a format, before any that names a compression."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in (".gz", ".bz2", ".xz") else suffix
