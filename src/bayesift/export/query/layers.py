"""Expressions arranged in layers, each a SELECT from the last, so that none is computed twice."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bayesift.export.query.expressions import Expression, Query, QueryTooLarge

MOST_COLUMNS = 1600  # of a table in PostgreSQL, whose SELECT takes 1,664; SQLite takes 2,000
MOST_CHARACTERS = 100_000_000  # of a whole query
MANY_INPUTS = 128  # reads of the table's columns, from which an expression is computed early
NAME_LENGTH = 5  # about how many characters it takes to name a column


@dataclass(frozen=True)
class Layers:
    """Each layer's columns as (name, text), with no text for one that is only passed on."""

    columns: list[list[tuple[str, str | None]]]
    outputs: list[str]


@dataclass(frozen=True)
class Choice:
    """The expressions that get a column, with the length of their text.

    The `early` ones read many inputs and nothing else. They go in the second layer, so that a wide
    table's inputs need not be passed on.
    """

    lengths: dict[Expression, int]
    early: set[Expression]


def reached(outputs: Iterable[Expression]) -> Counter[Expression]:
    """The expressions that the outputs need, with how often each is used."""
    uses, waiting = Counter[Expression](), list(outputs)
    while waiting:
        uses[expression := waiting.pop()] += 1
        if uses[expression] == 1:
            waiting += [part for part in expression.parts if isinstance(part, Expression)]
    return uses


def into_layers(
    query: Query, inputs: Mapping[Expression, str], outputs: Sequence[Expression]
) -> Layers:
    """The first layer holds the `inputs`, which alone read the table.

    Another expression gets a column if that saves enough text. Where a layer would then be too
    wide, more must be saved, and the cheaper ones are written out at each use.
    """
    counts = reached(outputs)
    uses = {
        expression: counts[expression]
        for expression in query.expressions.values()
        if expression in counts
    }
    room = MOST_CHARACTERS
    for attempt in range(8):
        choice = _choose(query, uses, inputs, attempt)
        if (length := sum(choice.lengths.values())) > room:
            break
        # Engines stall on much more repetition.
        room = min(room, 4 * length + MOST_CHARACTERS // 20)
        count = max(life[-1] for life in _lives(list(uses), choice, outputs, {}).values())
        firsts = dict.fromkeys(choice.early, count - 1) | dict.fromkeys(inputs, count)
        lives = _lives(list(uses), choice, outputs, firsts)
        if max(Counter(at for life in lives.values() for at in life).values()) <= MOST_COLUMNS:
            names = {
                expression: inputs.get(expression, f"v{at}") for at, expression in enumerate(lives)
            }
            return _write(lives, names, outputs, count)
    raise QueryTooLarge(f"over {MOST_COLUMNS:,} values at once, or {MOST_CHARACTERS:,} characters")


def _choose(
    query: Query, uses: dict[Expression, int], inputs: Mapping[Expression, str], attempt: int
) -> Choice:
    """`seen` has each one's length, depth and reads of inputs, as those that hold it see them.

    The reads are -inf if it also reads another column.
    """
    # DuckDB plans shallow ones much faster, so depth too is given up only for want of columns.
    saving, deepest = 40 * 4**attempt, min(10 + 3 * attempt, query.dialect.deepest)
    choice, seen = Choice({}, set()), dict[Expression, tuple[int, int, float]]()
    for expression, count in uses.items():
        length, depth, reads = 0, 0, 0.0
        for part in expression.parts:
            if isinstance(part, str):
                length += len(part)
            else:
                size, levels, inner = seen[part]
                length, depth, reads = length + size, max(depth, levels + 1), reads + inner
        if early := reads >= MANY_INPUTS:
            choice.early.add(expression)
        forced = early or expression in inputs or expression in query.pinned or depth >= deepest
        if forced or (count - 1) * (length - 3 * NAME_LENGTH) >= saving:
            choice.lengths[expression] = length
            length, depth, reads = NAME_LENGTH, 0, 1 if expression in inputs else float("-inf")
        seen[expression] = length, depth, reads
    return choice


def _lives(
    expressions: list[Expression],
    choice: Choice,
    outputs: Sequence[Expression],
    firsts: Mapping[Expression, int],
) -> dict[Expression, range]:
    """The layers that hold each column, counted back from the final SELECT, which is 0.

    Unless `firsts` gives its layer, an expression is computed as late as it can be, since every
    layer until its last use must pass it on.
    """
    readers, lives = dict.fromkeys(outputs, (0, 0)), {}
    for expression in reversed(expressions):
        last, first = readers[expression]
        if expression in choice.lengths:
            first = firsts.get(expression, first + 1)
            lives[expression], last = range(last + 1, first + 1), first
        for part in expression.parts:
            if isinstance(part, Expression):
                low, high = readers.get(part, (last, first))
                readers[part] = min(low, last), max(high, first)
    return dict(reversed(lives.items()))


def _write(
    lives: dict[Expression, range],
    names: dict[Expression, str],
    outputs: Sequence[Expression],
    count: int,
) -> Layers:
    def text(expression: Expression) -> str:
        return "".join(
            [p if isinstance(p, str) else names.get(p) or text(p) for p in expression.parts]
        )

    columns: list[list[tuple[str, str | None]]] = [[] for _ in range(count)]
    for expression, life in lives.items():
        for at in life:
            columns[count - at].append(
                (names[expression], text(expression) if at == life[-1] else None)
            )
    return Layers(columns, [names.get(expression) or text(expression) for expression in outputs])
