"""The chunks of a table's files as frames, parsed ahead of their use and no more than needed."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import polars as pl

from bayesift.files.formats import Part
from bayesift.files.members import Members
from bayesift.table.notation.plan import ColumnRequest

Requests = Mapping[str, ColumnRequest]

_CHUNKS_AHEAD = 2
_SMALL_BYTES = 2**22  # for a table of up to this size, starting a thread would be the larger cost


@dataclass
class Chunk:
    """Rows of a part. Only that part looks into `content`. They are `parsed` as `requests` ask."""

    part: Part
    content: Any
    number: int
    requests: Requests
    parsed: pl.DataFrame | Future[pl.DataFrame] | None = None

    def place(self, row: int) -> str:
        return self.part.place(self.content, self.number, row)


class Parser:
    """Parses the chunks of `members`, whose files have `size` bytes together."""

    def __init__(self, members: Members, size: int) -> None:
        self._members, self._size = members, size
        self._kept: dict[tuple[Part, int], tuple[Requests, pl.DataFrame]] = {}

    def chunks(self, part: Part, requests: Callable[[], Requests]) -> Iterator[Chunk]:
        """Reading, parsing and converting overlap, as none of them alone keeps the cores busy."""
        waiting: deque[Chunk] = deque()
        contents: Iterator[Any] = part.chunks()
        with ThreadPoolExecutor(_CHUNKS_AHEAD) as pool:
            for number, content in enumerate(contents):
                chunk = Chunk(part, content, number, {})
                if (part, number) in self._kept:
                    chunk.requests, chunk.parsed = self._kept.pop((part, number))
                elif number or self._size > _SMALL_BYTES:
                    chunk.requests = requests()
                    chunk.parsed = pool.submit(self._parse, chunk, chunk.requests)
                waiting.append(chunk)
                if len(waiting) > (_CHUNKS_AHEAD if part.is_text else 1):
                    yield waiting.popleft()
            while waiting:
                yield waiting.popleft()

    def frame(self, chunk: Chunk, requests: Requests) -> pl.DataFrame:
        """The chunk under the table's names. Text as it was written can stand in for any type, so
        an earlier parse serves unless it did something that is no longer requested."""
        if chunk.parsed is None or any(requests.get(n) != r for n, r in chunk.requests.items()):
            chunk.requests, chunk.parsed = requests, self._parse(chunk, requests)
        elif isinstance(chunk.parsed, Future):
            chunk.parsed = chunk.parsed.result()
        return self._members.align(chunk.part, chunk.parsed)

    def keep(self, chunk: Chunk) -> None:
        """Hold a chunk's frame for the next pass over its part."""
        assert isinstance(chunk.parsed, pl.DataFrame)
        self._kept[chunk.part, chunk.number] = chunk.requests, chunk.parsed

    def _parse(self, chunk: Chunk, requests: Requests) -> pl.DataFrame:
        by_position = self._members.by_position(chunk.part, requests)
        return chunk.part.parse(chunk.content, chunk.number, by_position)
