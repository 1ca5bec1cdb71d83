"""Loops that turn values into positions: distinct values and table places."""

import numpy as np

from bayesift.arrays import Floats1, Floats2, Ints1, Ints2, OutInts1, OutInts2
from bayesift.compute.kernel import inlined, kernel

TILE = 256  # rows whose cache lines stay in the first-level cache from one column to the next
CELLS_AN_EDGE = 6  # in a guide table: enough that the quantiles of a normal column share none


@kernel
def number_distinct(words: Ints2, table: OutInts1, firsts: OutInts1, codes: OutInts1) -> int:
    """Number the distinct rows of `words` as they appear, and note where each first does.

    `table` is a hash table of -1, a power of two long. Returns the count, or -1 if `firsts` is
    too short for it.
    """
    count = 0
    mask = np.uint64(len(table) - 1)
    for row in range(len(words)):
        mixed = np.uint64(0)
        for j in range(words.shape[1]):
            mixed = (mixed + np.uint64(words[row, j])) * np.uint64(0x9E3779B97F4A7C15)
        slot = (mixed >> np.uint64(32)) & mask
        while table[slot] >= 0:
            first = np.uint32(firsts[np.uint32(table[slot])])
            differences = 0
            for j in range(words.shape[1]):
                differences |= words[row, j] ^ words[first, j]
            if differences == 0:
                break
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            if count == len(firsts):
                return -1
            table[slot] = count
            firsts[count] = row
            count += 1
        codes[row] = table[slot]
    return count


@inlined
def _cell(value: float, low: float, scale: float, last: float) -> np.uint32:
    """Of even cells from `low` on. It never falls as the value rises, and is 0 for NaN."""
    position = (value - low) * scale
    position = position if position > 0 else 0.0
    return np.uint32(np.int32(position if position < last else last))


@kernel
def find_slots(
    numbers: Floats2, codes: Ints2, sources: Ints1, edges: Floats1, starts: Ints1, slots: OutInts2
) -> None:
    """Write axes x rows: 0 if missing, else 1 + the level, or 1 + the edges at or under the value.

    A source is an index into the numbers, or -1 - index into the codes. The search is indexed: a
    guide table over even cells gives the first edge that a value's cell may hold, and a binary
    search as long as the fullest cell does the rest.
    """
    rows, line = slots.shape[1], np.empty(TILE)
    cells = min(rows // 2 + 1, CELLS_AN_EDGE * len(edges) // max(len(sources), 1) + 1)
    guides, last = np.empty((len(sources), cells + 1), np.int32), float(cells - 1)
    for top in range(0, rows, TILE):
        count = min(TILE, rows - top)
        for axis in range(len(sources)):
            source, found = sources[axis], slots[axis, top:]
            if source < 0:
                for row in range(count):
                    found[row] = codes[np.uint64(top + row), np.uint32(-1 - source)] + 1
                continue
            cuts, guide = edges[starts[axis] : starts[axis + 1]], guides[axis]
            low = cuts[0] if len(cuts) else 0.0
            scale = last / (cuts[-1] - low) if len(cuts) else 0.0
            if top == 0:
                for cell in range(cells):
                    guide[cell] = 0
                fullest = passed = 0
                for cut in cuts:
                    guide[_cell(cut, low, scale, last)] += 1
                for cell in range(cells):
                    fullest = max(fullest, guide[cell])
                for cell in range(cells):
                    passed, guide[cell] = passed + guide[cell], min(passed, len(cuts) - fullest)
                guide[cells] = fullest
            for row in range(count):
                line[row] = numbers[np.uint64(top + row), np.uint32(source)]
            for row in range(count):
                found[row] = _cell(line[row], low, scale, last)
            for row in range(count):
                found[row] = guide[np.uint32(found[row])]
            # All rows take each step of the search together, so that no step waits or branches.
            length = guide[cells] + 1
            while length > 1:
                half = length // 2
                for row in range(count):
                    found[row] += half * (cuts[np.uint32(found[row] + half - 1)] <= line[row])
                length -= half
            for row in range(count):
                found[row] += line[row] == line[row]


@kernel
def find_places(
    slots: Ints2, members: Ints2, strides: Ints2, starts: Ints1, places: OutInts2
) -> None:
    """Write rows x tables: start + sum of stride * slot over each table's member axes."""
    rows = len(places)
    line = np.empty(rows, np.int32)
    for table in range(len(members)):
        for row in range(rows):
            line[row] = starts[table]
        for member in range(members.shape[1]):
            axis, stride = members[table, member], strides[table, member]
            if stride:
                for row in range(rows):
                    line[row] += stride * slots[axis, row]
        for row in range(rows):
            places[row, table] = line[row]
