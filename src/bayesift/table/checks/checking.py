"""The checks of a table with column names, or of its first rows: what to use, and what to say."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.arrays import Array, Ints
from bayesift.errors import InputError, listing
from bayesift.table.checks.cleaning import (
    Cleaner,
    RawBlock,
    Roles,
    Spellings,
    cells_of,
    count_texts,
)
from bayesift.table.checks.identifiers import (
    Content,
    named_as_code,
    named_as_identifier,
    named_as_subject_id,
    names_subjects,
    why_identifier,
)
from bayesift.table.checks.labels import check_target
from bayesift.table.checks.set_aside import MOST_NOTICES, SUBJECTS, SetAside
from bayesift.table.checks.spelling import (
    classes_kept_apart,
    find_column,
    have_variants,
    known_spellings,
    usual_spellings,
)
from bayesift.table.checks.subjects import (
    find_subjects,
    only_names,
    other_names,
    possible_subject_numbers,
    pure_codes,
)
from bayesift.table.checks.texts import text_columns
from bayesift.table.checks.units import Units
from bayesift.table.encoding import check_shape
from bayesift.table.labelled import Labelled
from bayesift.table.levels import look_like_amounts
from bayesift.table.opening import Opened
from bayesift.table.quantities import holds_lists, is_declared_category
from bayesift.table.values import Distinct, count_codes, native, take
from bayesift.text import counted

_ROWS_TO_JUDGE_BY = 1000  # in a first batch with fewer, only its name makes a column an identifier


@dataclass(frozen=True)
class CheckOptions:
    """`keep` and `drop` are names, or positions from 1 among `columns`, which are the table's own
    unless a reader has dropped some. Rows are `partial` if more will follow, so that one class
    proves nothing yet. For a model that is `growing` by batches, nor does an empty column. Text
    `from_file` has been read as text on purpose. `text` columns are free text, and `categorical`
    ones are not."""

    keep: Sequence[str | int] = ()
    drop: Sequence[str | int] = ()
    columns: Sequence[str] | None = None
    partial: bool = False
    growing: bool = False
    from_file: bool = False
    find_units: bool = True
    text: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()


@dataclass(frozen=True)
class Checked:
    """The `identifiers` were set aside, of the table's `names`. `source` and `labels` are the
    rows as they were opened, for the cleaner to go on from."""

    cleaner: Cleaner
    names: tuple[str, ...]
    source: Opened | None
    labels: Distinct | None
    identifiers: tuple[str, ...] = ()
    notices: Sequence[str] = ()

    def without_rows(self) -> "Checked":
        return replace(self, source=None, labels=None)


def check_table(rows: RawBlock, opened: Opened, cleaner: Cleaner, options: CheckOptions) -> Checked:
    """Choose the features and the spellings, for a cleaner that has only the roles' names."""
    source = cleaner.open(opened)
    check_shape(source)
    names, target = source.names or (), cleaner.names.target
    labels = cleaner.labels(source, rows.apart.target)
    left_out = {*cleaner.names, *_columns(options.drop, "--drop", names, options)}
    places = [at for at, name in enumerate(names) if name not in left_out]
    if target is not None:
        _check_labels(target, labels, source, places, options.partial or options.growing)
    keep = _columns(options.keep, "--keep", names, options)
    if options.growing and source.rows < _ROWS_TO_JUDGE_BY:
        keep |= {name for name in names if not named_as_identifier(name)}
    texts = (cleaner := _with_text(cleaner, source, places, options)).free_text or ()
    aside = SetAside(
        source, [at for at in places if names[at] not in texts], keep, options.growing, labels[0]
    )
    # With labels apart, an empty column stays: partial_fit or merge may bring its values.
    unused = {*aside.identifiers, *aside.nested, *(aside.empty if target is not None else ())}
    features = tuple(names[at] for at in places if names[at] not in unused)
    if not features:
        return _without_features(rows, opened, cleaner, options, aside)
    used = {names[at]: content for at, content in aside.contents.items() if names[at] not in unused}
    cleaner = replace(cleaner, features=features, empty=tuple(aside.empty))
    cleaner = _with_units(rows, cleaner, labels, aside, used, options)
    used = {name: content for name, content in used.items() if name not in aside.identifiers}
    notices = aside.notices()
    if cleaner.names.groups is None and rows.apart.groups is None and not cleaner.units:
        notices += _possible_subjects(used, labels[0])
    if not options.from_file:
        skipped = {*unused, *aside.identifiers, *left_out, *cleaner.categorical, *texts}
        notices += numbers_in_text(source, names, skipped)
    if spellings := find_spellings(dict([(None, labels), *used.items()]), cleaner):
        cleaner = replace(cleaner, spellings=spellings)
    notices += _label_variants(labels, cleaner)
    return Checked(cleaner, names, source, labels, tuple(aside.identifiers), notices)


def _with_units(
    rows: RawBlock,
    cleaner: Cleaner,
    labels: Distinct,
    aside: SetAside,
    used: dict[str, Content],
    options: CheckOptions,
) -> Cleaner:
    """The cleaner with any units that a column shows. The features that only say whose row it is
    are set aside, as long as one is left. `used` has the features that were looked at."""
    source, features, units = aside.source, cleaner.features or (), cleaner.units
    others = {name: content for name, content in used.items() if name not in aside.keep}
    subjects: list[str] = []
    ungrouped = cleaner.names.groups is None and rows.apart.groups is None
    if ungrouped and options.find_units and not options.growing:
        numbers = possible_subject_numbers(source, aside.numbered, labels[0])
        tried = others | {n: numbers[n] for n in numbers if n in features and n not in aside.keep}
        named = aside.named | _dropped_subjects(source, options)
        found = _units(rows, cleaner, labels, named, tried, source.index())
        units = units if found.guessed and not options.partial else found
        if units.column in tried and only_names(units.column, tried[units.column]):
            subjects.append(units.column)
        elif units.by_name and not units.parts and units.column in aside.identifiers:
            aside.add(units.column, SUBJECTS)
    if column := cleaner.names.groups or (units.by_name and not units.parts and units.column):
        others.pop(column, None)
        subjects += other_names(cells_of(column, source), others)
    for name in subjects[: len(features) - 1]:
        aside.add(name, SUBJECTS)
        features = tuple(each for each in features if each != name)
    return replace(cleaner, features=features, units=units) if units.column or subjects else cleaner


def _with_text(
    cleaner: Cleaner, source: Opened, places: list[int], options: CheckOptions
) -> Cleaner:
    names, declared = source.names or (), cleaner.free_text or ()
    categorical = _columns(options.categorical, "--categorical", names, options)
    texts = text_columns(source, places, declared, categorical)
    asked = {*declared, *_columns(options.keep, "--keep", names, options)}
    recognised, exact = tuple(name for name in texts if name not in asked), cleaner.exact | {*texts}
    return replace(cleaner, free_text=texts, recognised_text=recognised, exact=exact)


def declared_text(names: Sequence[str], options: CheckOptions) -> tuple[str, ...] | None:
    """The columns given to --text, if any."""
    return tuple(sorted(_columns(options.text, "--text", names, options))) or None


def _without_features(
    rows: RawBlock, opened: Opened, cleaner: Cleaner, options: CheckOptions, aside: SetAside
) -> Checked:
    """Such a table is refused, unless its labels come apart: then X must be meant as it is."""
    if (target := cleaner.names.target) is not None or not aside.identifiers:
        raise InputError(
            f"No column is left to predict {target or 'y'!r} from. "
            + (" ".join(aside.notices()) or "The table has no other: check --separator and --drop.")
        )
    only = listing(aside.identifiers)
    notice = f"X has nothing but {only}, which is used although it looks like an identifier."
    checked = check_table(rows, opened, cleaner, replace(options, keep=list(aside.identifiers)))
    return replace(checked, notices=[notice, *checked.notices])


def _dropped_subjects(source: Opened, options: CheckOptions) -> dict[str, Content]:
    """A subject's id that is dropped by name is no feature, but still says whose row it is."""
    names, wanted = source.names or (), [n for n in options.drop if named_as_subject_id(str(n))]
    dropped = _columns(wanted, "--drop", names, options)
    places = [
        at for at, n in enumerate(names) if n in dropped and not holds_lists(source.column(at))
    ]
    contents = {names[at]: source.content(at, names[at]) for at in places}
    return {
        name: content
        for name, content in contents.items()
        if names_subjects(name, content) or why_identifier(name, content, leading=False)
    }


def _units(
    rows: RawBlock,
    cleaner: Cleaner,
    labels: Distinct,
    named: dict[str, Content],
    used: dict[str, Content],
    index: dict[str, Any],
) -> Units:
    """Only the rows that have a label are looked at."""
    if not (named or used or index):
        return Units()
    known = np.array([value is not None for value in labels[1]])
    places = None if known.all() else np.flatnonzero(known[labels[0]])

    def labelled(content: Content) -> Content:
        if places is None:
            return content
        return (content[0][places], content[1]) if isinstance(content, tuple) else content[places]

    def encoded(some: Array) -> Labelled:
        some = some if places is None else places[some]
        target = rows.apart.target
        apart = Roles(target if target is None else take(native(target), some))
        return cleaner.clean(RawBlock(take(rows.table, some), apart)).data

    named, used = ({name: labelled(c) for name, c in each.items()} for each in (named, used))
    index = {name: c if places is None else take(c, places) for name, c in index.items()}
    return find_subjects(named, used, index, labelled(labels)[0], encoded)


def check_later(rows: RawBlock, cleaner: Cleaner) -> Checked:
    """For rows whose columns are settled: by the cleaner's schema, or for want of names."""
    source = cleaner.open(rows.table)
    labels, schema = cleaner.labels(source, rows.apart.target), cleaner.schema
    contents: dict[str | None, Any] = {None: labels} if source.names else {}
    if schema and source.names and cleaner.growing:
        order = source.order(schema)
        for at in schema.categorical:
            if schema.names[at] not in schema.texts:
                contents[source.names[order[at]]] = source.distinct(order[at])
    cleaner = replace(cleaner, spellings=find_spellings(contents, cleaner))
    return Checked(cleaner, source.names or (), source, labels)


def role_names(roles: Roles, names: Sequence[str], options: CheckOptions) -> Roles:
    """The columns that the roles name, by name or position, and None for any that comes apart."""

    def column(given: Any, option: str) -> str | None:
        if given is None:
            return None
        if not names:
            raise InputError(
                f"There is no column {given!r} for {option}, as the table has no names. Give its "
                "values instead."
            )
        # pandas may label columns by numbers, which are then no positions.
        labelled = not options.from_file and str(given) in names
        name = str(given) if labelled else find_column(given, options.columns or names, option)
        if name not in names or name in _columns(options.drop, "--drop", names, options):
            raise InputError(f"Column {name!r} is needed, so it cannot be given to --drop.")
        return name

    found = Roles(*map(column, roles, ("--target", "sample_weight", "--group")))
    if found.target is not None and found.target in found[1:]:
        role = "--group" if found.target == found.groups else "sample_weight"
        raise InputError(f"{found.target!r} is the target, so it cannot also be the {role}.")
    return found


def _columns(
    given: Sequence[str | int], option: str, names: Sequence[str], how: CheckOptions
) -> set[str]:
    return {find_column(each, how.columns or names, option) for each in given}


def _check_labels(
    target: str, labels: Distinct, source: Opened, places: list[int], partial: bool
) -> None:
    counts = Counter[Any]()
    for label, rows in zip(labels[1], count_codes(labels[0], len(labels[1])), strict=True):
        counts[label] += rows

    def others() -> Iterator[tuple[str, Any]]:
        for at in places[::-1] if len(places) <= 100 else places[:-51:-1] + places[:50]:
            if source.names and not holds_lists(column := source.column(at)):
                yield source.names[at], column

    check_target(target, counts, others(), partial=partial)


def _possible_subjects(contents: dict[str, Content], labels: Ints) -> list[str]:
    """Features whose values each have one class, though nothing else shows them to be subjects."""
    return [
        f"Each value of {name!r} has rows of one class, and it is used as a feature. If new rows "
        f"will have other values, as new subjects do, give --group {name!r}."
        for name, content in contents.items()
        if pure_codes(name, content, labels) is not None
    ][:MOST_NOTICES]


def _label_variants(labels: Distinct, cleaner: Cleaner) -> list[str]:
    """A notice of classes that are spelled nearly alike, and stay apart."""
    if None not in cleaner.exact:
        return classes_kept_apart(labels[1], cleaner.spellings.get(None, {}))
    if cleaner.names.target is not None or str not in map(type, labels[1]):
        return []
    variants = find_spellings({None: labels}, Cleaner()).get(None, {})
    return [
        f"y has both {usual!r} and {odd!r}, which stay two classes. If they are one, correct y, "
        "or give the target by its column's name."
        for odd, usual in sorted(variants.items())[:1]
    ]


def numbers_in_text(source: Opened, names: Sequence[str], skip: Collection[Any] = ()) -> list[str]:
    """A notice about the columns that have been read as levels, and look like amounts."""
    found = [
        names[at]
        for at, content in sorted(source.contents.items())
        if isinstance(content, tuple)
        and names[at] not in skip
        and look_like_amounts(tuple(value for value in content[1] if type(value) is str))
        and not named_as_code(names[at])
        and not is_declared_category(source.cells(at))
    ]
    remedy = (
        "give them to --numeric (numeric= in Python), and otherwise to --categorical."
        if source.names
        else "convert them to numbers."
    )
    notice = f"The numbers in {listing(found)} are stored as text, so each is taken as a category."
    return [f"{notice} If they are amounts, {remedy}"] if found else []


def find_spellings(contents: dict[str | None, Any], cleaner: Cleaner) -> Spellings:
    """Each variant takes the spelling that the cleaner's schema knows, or else the commonest."""
    schema, spellings = cleaner.schema, {}
    levels: dict[str | None, Any] = (
        dict(zip(schema.names, schema.levels, strict=True)) if schema else {}
    )
    if cleaner.classes is not None and cleaner.classes.dtype.kind == "U":
        levels[None] = tuple(cleaner.classes.tolist())
    for name, content in contents.items():
        if not isinstance(content, tuple) or name in cleaner.exact:
            continue
        texts = {value for value in content[1] if type(value) is str}
        changes = known_spellings(texts, levels.get(name) or ())
        if have_variants(new := texts.difference(changes, levels.get(name) or ())):
            counts = count_texts(content) or Counter()
            unknown = {text: n for text, n in counts.items() if text in new}
            changes |= usual_spellings(unknown, are_classes=name is None)
        spellings.update({name: changes} if changes else {})
    return spellings


def cleaning_notices(cleaner: Cleaner, skipped: int) -> list[str]:
    """What was done to the rows: those left out, and the spellings that were matched."""
    target, notices = cleaner.names.target or "y", []
    if skipped:
        notices.append(f"Left out {counted(skipped, 'row')} with no label in {target!r}.")
    spelled = []
    for name, changes in cleaner.spellings.items():
        # Spaces around a text go without saying, as they do in a CSV file.
        bare = sorted({(old.strip(), new.strip()) for old, new in changes.items()})
        if pairs := [f"{old!r} as {new!r}" for old, new in bare if old != new]:
            more = f" and {len(pairs) - 3:,} more" if len(pairs) > 3 else ""
            spelled.append(f"In column {name or target!r}, read {', '.join(pairs[:3])}{more}.")
    spelled.sort()
    if len(spelled) > MOST_NOTICES + 1:
        spelled[MOST_NOTICES:] = [
            f"Matched spellings in {len(spelled[MOST_NOTICES:]):,} more columns."
        ]
    return notices + spelled
