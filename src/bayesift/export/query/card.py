"""A scorecard as a query that a person can read: a line for each bin, then a sum."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from bayesift.export.query.dialects import TRIMMING, SqlDialect
from bayesift.export.query.inputs import SOURCE
from bayesift.export.spelling import spellings, truth_slots
from bayesift.forms.markers import Markers
from bayesift.model.decision import Policy
from bayesift.model.scorecard import DIGITS, Bin, Card, number_text
from bayesift.table.grid import Axis
from bayesift.table.kinds import Kind
from bayesift.table.levels import FLAG_LEVELS, RARE_LEVEL, match_levels, rare_code, value_of
from bayesift.table.schema import Levels

MOST_COLUMNS = 400  # that SQLite can rank and sum
SHORT_NUMBER = 12  # characters of a literal that every engine reads as the nearest double
LARGEST = "1e308"  # beyond which a number counts as infinite
COLLATIONS = {"duckdb": '"binary"', "postgres": '"C"', "sqlite": "BINARY"}
# What keeps an engine from merging the layers, and so from working out each CASE many times.
FENCES = {"postgres": " OFFSET 0", "sqlite": " LIMIT -1 OFFSET 0"}
# A column as a double, or NULL. SQLite would read a word as 0, and the others refuse it.
NUMBERS = {
    "duckdb": "NULLIF(CAST({0} AS DOUBLE), 'nan')",
    "postgres": "NULLIF(CAST({0} AS FLOAT8), 'NaN')",
    "sqlite": "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL)"
    " WHEN {0} <> '' THEN 9e999 END",
}
# Entries of (points, precedence, name) from the greatest down, and the name at a rank among them.
RANKINGS = {
    "duckdb": (
        "LIST_REVERSE_SORT([{entries}])",
        "CASE WHEN ranked[{rank}][1] > 0 THEN ranked[{rank}][3] END",
    ),
    "postgres": (
        "ARRAY(SELECT column3 FROM (VALUES{entries}) AS entries WHERE column1 > 0"
        " ORDER BY column1 DESC, column2 DESC)",
        "ranked[{rank}]",
    ),
    "sqlite": (
        "(SELECT JSON_GROUP_ARRAY(column3) FROM (SELECT * FROM (VALUES{entries}) WHERE column1 > 0"
        " ORDER BY column1 DESC, column2 DESC))",
        "JSON_EXTRACT(ranked, '$[{index}]')",
    ),
}


@dataclass(frozen=True)
class CardQuery:
    """A row gets the positive class if its log-odds for it are over `cutoff`."""

    card: Card
    engine: SqlDialect
    cutoff: float

    @staticmethod
    def of(policy: Policy, engine: SqlDialect) -> "CardQuery | None":
        """None unless the model is a scorecard of two possible classes that reads the table's own
        values, and the decision is a cutoff on its points."""
        model = policy.model
        if (card := Card.of(model)) is None or (positive := card.positive) is None:
            return None
        plain = all(isinstance(step, Markers) for step in model.steps)
        if not (plain and model.prior.all() and 0 < len(card.names) <= MOST_COLUMNS):
            return None
        if policy.costs is None:
            shifts = model.merits(np.zeros(2))
            return CardQuery(card, engine, shifts[1 - positive] - shifts[positive])
        regrets = policy.costs[[0, 1], [1, 0]] - policy.costs.diagonal()
        if regrets.min() <= 0:
            return None
        return CardQuery(card, engine, math.log(regrets[1 - positive] / regrets[positive]))

    def text(self, source: str, carry: Sequence[str], names: Sequence[str]) -> str:
        """`names` are the result's: those of `carry`, the prediction, both probabilities, the
        points, the reason codes, and why a row has no answer."""
        card, quoted = self.card, self.engine.identifier
        columns = [quoted(f"{at + 1}_{name}") for at, name in enumerate(card.names)]
        copies = [f"carried_{at + 1}" for at in range(len(carry))]
        values = [f"{SOURCE}.{quoted(name)}" for name in carry]
        values += map(self._value, card.lookup.grid.axes, card.names)
        axes, plain = card.lookup.grid.axes, [f"plain_{at + 1}" for at in range(len(columns))]
        cases = map(self._points, axes, columns, plain, card.bins)
        inputs = _named(values, [*copies, *columns])
        for axis, value, name in zip(axes, values[len(carry) :], plain, strict=True):
            inputs += [f"{_plain(value)} AS {name}"] * (axis.edges is None)
        layers = {
            "inputs": (inputs, f"{source} AS {SOURCE}"),
            "card": ([*copies, *_named([*cases], columns)], "bayesift_inputs"),
            "totals": ([*copies, *self._totals(columns)], "bayesift_card"),
        }
        fence = FENCES.get(self.engine.name, "")
        tables = [
            f"bayesift_{name} AS (\n{_select(*layer)}{fence}\n)" for name, layer in layers.items()
        ]
        final = _named([*copies, *self._answers()], [*map(quoted, names)])
        return f"WITH {', '.join(tables)}\n{_select(final, 'bayesift_totals')}"

    def _value(self, axis: Axis, name: str) -> str:
        model, column = self.card.model, f"{SOURCE}.{self.engine.identifier(name)}"
        if axis.edges is None:
            return f"TRIM(CAST({column} AS TEXT)) COLLATE {COLLATIONS[self.engine.name]}"
        schema = model.derived_schema
        dated = schema.kinds[axis.column(schema)] is Kind.DATE
        value = self.engine.as_number(column) if dated else NUMBERS[self.engine.name].format(column)
        for step in model.steps:
            for marker in step.values.tolist() if isinstance(step, Markers) else ():
                value = f"NULLIF({value}, {self._number(marker)})"
        return value

    def _points(self, axis: Axis, column: str, plain: str, bins: list[Bin]) -> str:
        """One CASE, which is NULL for a number that is not finite."""
        points = [number_text(each.points[0]) for each in bins]
        if axis.edges is None:
            lines = self._level_lines(axis, column, plain, bins, points)
        else:
            ends = zip(map(self._number, axis.edges.tolist()), points, strict=False)
            lines = [f"WHEN {column} IS NULL THEN {points[-1]}"]
            lines += [f"WHEN ABS({column}) > {LARGEST} THEN NULL"]
            lines += [
                *(f"WHEN {column} < {end} THEN {gain}" for end, gain in ends),
                f"ELSE {points[-2]}",
            ]
        return "CASE\n    " + "\n    ".join(lines) + "\n  END"

    def _level_lines(
        self, axis: Axis, column: str, plain: str, bins: list[Bin], points: list[str]
    ) -> list[str]:
        """The bin of rare and new levels takes all that no other line does."""
        schema = self.card.model.derived_schema
        levels = schema.levels[axis.column(schema)] or ()
        truths = FLAG_LEVELS if self.engine.has_booleans else ("0", "1")
        exact, folded = _level_texts(levels, schema.markers, truths)
        lines, last, new = [], "", rare_code(levels) + 1
        for each, gain in zip(bins, points, strict=True):
            slots = set(each.slots.tolist())
            tests = [f"{column} IS NULL"] * (0 in slots)
            for value, texts in ((column, exact), (plain, folded)):
                if listed := [self.engine.text(text) for text, at in texts.items() if at in slots]:
                    tests.append(f"{value} IN ({', '.join(listed)})")
            lines += [f"WHEN {' OR '.join(tests)} THEN {gain}"] * bool(tests)
            last = gain if new in slots else last
        idle = points[-1] == last and len(lines) > 1  # missing values then need no line
        return [*lines[: len(lines) - idle], f"ELSE {last}"]

    def _totals(self, columns: list[str]) -> list[str]:
        card, text = self.card, self.engine.text
        total = "\n    + ".join([number_text(card.base[0]), *columns])
        totals = [f"CAST({total} AS {self.engine.double}) AS points"]
        if card.reason_names:
            sign = "-" if card.scale.nats < 0 else "+"  # or SQLite names the entry's column
            entries = [
                f"\n    ({sign}{column}, {len(columns) - at}, {text(name)})"
                for at, (column, name) in enumerate(zip(columns, card.names, strict=True))
            ]
            ranking = RANKINGS[self.engine.name][0].format(entries=",".join(entries) + "\n  ")
            totals.append(f"{ranking} AS ranked")
        faults = [
            f"\n    WHEN {column} IS NULL THEN {text(f'{name} is not a finite number')}"
            for column, name, axis in zip(columns, card.names, card.lookup.grid.axes, strict=True)
            if axis.edges is not None
        ]
        fault = f"CASE{''.join(faults)}\n  END" if faults else "CAST(NULL AS TEXT)"
        return [*totals, f"{fault} AS fault"]

    def _answers(self) -> list[str]:
        card, engine, (nats, even, _) = self.card, self.engine, self.card.scale
        labels = [
            engine.number(label) if isinstance(label, int | float) else engine.text(str(label))
            for label in card.model.classes.tolist()
        ]
        high = int(bool(card.positive) == (nats > 0))  # the class of a high score
        boundary = number_text(self._boundary())
        prediction = (
            f"CASE WHEN points > {boundary} THEN {labels[high]}"
            f" WHEN points < {boundary} THEN {labels[1 - high]} END"
        )
        odds = f"(points - {number_text(even)})" if even else "points"
        odds += f" * {abs(nats)!r}" * (abs(nats) != 1)
        shares = [f"1 / (1 + EXP({'-' * (k == high)}{odds}))" for k in (0, 1)]
        name_at = RANKINGS[engine.name][1]
        codes = [name_at.format(rank=at + 1, index=at) for at in range(len(card.reason_names))]
        codes = [f"CASE WHEN fault IS NULL THEN {code} END" for code in codes]
        return [prediction, *shares, "points", *codes, "fault"]

    def _boundary(self) -> float:
        """The cutoff in points, midway between two totals that a row can have."""
        card, (nats, _, step) = self.card, self.card.scale
        start = float(np.diff(card.model.intercepts)[0]) * (1 if card.positive else -1)
        steps = math.floor((self.cutoff - start) / (nats * step)) + 0.5
        return round(float(card.base[0]) + steps * step, DIGITS)

    def _number(self, value: float) -> str:
        short = len(text := number_text(value)) <= SHORT_NUMBER and "e" not in text
        return text if short else self.engine.exact(value)


def _plain(value: str) -> str:
    """A text in lower case, without a final full stop or doubled spaces."""
    value = f"LOWER({value})"
    for step in TRIMMING:
        value = step.replace("@", value)
    return value


def _level_texts(
    levels: Levels, markers: Levels, truths: Levels
) -> tuple[dict[str, int], dict[str, int]]:
    """The slot of each text that must match as it stands, and of each plain spelling.

    Beside the levels and the words for a missing value, they have what an engine makes of a level
    that it holds as a number, or as one of its two `truths`.
    """
    known, true_slots = spellings(levels, markers)
    numbers = [number for text in known if (number := value_of(text)) is not None]
    texts = [normalize(form, text) for text in known for form in ("NFC", "NFD")]
    texts += [spell(number) for number in numbers for spell in (repr, number_text)]
    texts += ["false", "true", "False", "True", "FALSE", "TRUE"] * any(
        number in (0, 1) for number in numbers
    )
    texts = [text for text in texts if text != RARE_LEVEL]
    keys = [re.sub(" +", " ", text.strip().lower().removesuffix(".")).strip() for text in texts]
    # No level is spelled like these, so they match only where a plain spelling is enough.
    loosely = match_levels([f" {key} ." for key in keys], known)
    exact, folded = dict[str, int](), dict[str, int]()
    for text, key, code, loose in zip(
        texts, keys, match_levels(texts, known), loosely, strict=True
    ):
        slot = code + 1 if true_slots is None else int(true_slots[code + 1])
        if 0 <= code == loose:
            folded[key] = slot
        if code >= 0 and not (text.isascii() and code == loose):
            exact.setdefault(text.strip(), slot)
    for word, slot in zip(truths, truth_slots(levels) or (), strict=False):
        exact |= {word: slot} if slot > 0 else {}
    return exact, folded


def _named(values: Sequence[str], names: Sequence[str]) -> list[str]:
    return [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
