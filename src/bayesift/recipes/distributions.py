"""From the setting `distributions` to a distribution for each column, and their terms."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesift.errors import InputError, suggestion
from bayesift.fitting.choosing import choose_distributions
from bayesift.fitting.recipe import Plan
from bayesift.forms.form import Form
from bayesift.table.labelled import Labelled
from bayesift.table.levels import FLAG_LEVELS
from bayesift.table.schema import Schema, match_spellings
from bayesift.terms.categorical import Categorical
from bayesift.terms.distributions.bernoulli import Booleans
from bayesift.terms.distributions.family import Smoothing
from bayesift.terms.distributions.poisson import Poisson
from bayesift.terms.distributions.registry import FAMILIES, proper_name
from bayesift.terms.normal import Shrinkage
from bayesift.terms.term import Term


def plan_for(
    setting: Any, data: Labelled, shrinkage: Shrinkage, alpha: float, random_state: Any
) -> Plan:
    """One name is for all numeric columns. A mapping leaves the columns that it omits normal."""
    schema, smoothing, details = data.schema, Smoothing(shrinkage, alpha), {}
    if isinstance(setting, str) and (name := proper_name(setting)) != "auto":
        groups, flags = {name: schema.numeric}, schema.categorical if name == "bernoulli" else ()
    else:
        wanted = by_column(setting, schema)
        chosen = {at: wanted.get(at, "normal") for at in schema.numeric}
        if undecided := [at for at, name in chosen.items() if name == "auto"]:
            chosen |= choose_distributions(data, undecided, smoothing, random_state)
        # The terms must not depend on the kind of a column, which an empty one has yet to show.
        names = sorted({"normal", *wanted.values(), *chosen.values()} - {"auto"})
        groups = {name: tuple(at for at in chosen if chosen[at] == name) for name in names}
        flags = tuple(at for at in schema.categorical if wanted.get(at) == "bernoulli")
        chosen |= dict.fromkeys(flags, "bernoulli")
        chosen |= {schema.names.index(name): "multinomial" for name in schema.texts}
        details["distributions"] = {
            column: chosen.get(at, "categorical") for at, column in enumerate(schema.names)
        }
    parts = [p for name in groups for p in FAMILIES[name].build(data, groups[name], smoothing)]
    if "poisson" in groups and "poisson" not in known_names(setting):
        parts = [replace(p, lenient=True) if isinstance(p, Poisson) else p for p in parts]
    flags = tuple(at for at in flags if schema.levels[at] == FLAG_LEVELS)
    categories = schema.categorical, alpha
    parts.append(Booleans(*categories, flags=flags) if flags else Categorical(*categories))
    terms = tuple(part for part in parts if isinstance(part, Term))
    forms = tuple(part for part in parts if isinstance(part, Form))
    if "complement" in groups:  # it is meant to ignore the sizes of the classes
        return Plan(terms, forms, details=details, priors="equal")
    return Plan(terms, forms, details=details)


def needs_rows(setting: Any) -> bool:
    return any(name == "auto" or FAMILIES[name].needs_rows for name in known_names(setting))


def known_names(setting: Any) -> set[str]:
    """The distributions that the setting names. Its mistakes are left for `plan_for` to report."""
    names = set()
    with suppress(InputError):
        given = [setting] if isinstance(setting, str) else _as_mapping(setting).values()
        names = {proper_name(name) for name in given}
    return names


def _as_mapping(setting: Any) -> Mapping[Any, Any]:
    if hasattr(setting, "items"):
        return dict(setting.items())
    if isinstance(setting, Sequence | np.ndarray):
        return dict(enumerate(setting))
    raise InputError(
        f"distributions is {setting!r}. Give a distribution's name, 'auto', or a mapping from "
        "column to name."
    )


def by_column(setting: Any, schema: Schema) -> dict[int, str]:
    """The proper name for each table position that the setting speaks of."""
    if isinstance(setting, str):
        return dict.fromkeys(schema.numeric, proper_name(setting))
    given, wanted = _as_mapping(setting), {}
    if hasattr(setting, "items"):
        positions = _positions(list(given), schema)
    elif len(given) == len(schema.names):
        positions = list(given)
    else:
        raise InputError(
            f"distributions lists {len(given)} names, and the table has {len(schema.names)} "
            "columns. Give one for each, or a mapping from column to name."
        )
    for at, name in zip(positions, map(proper_name, given.values()), strict=True):
        if at in wanted:
            raise InputError(
                f"distributions names the column {schema.names[at]!r} twice. Drop one."
            )
        if schema.names[at] in schema.texts:
            if name not in ("auto", "multinomial"):
                raise InputError(
                    f"Column {schema.names[at]!r} holds free text, so it cannot be {name!r}. Make "
                    "it 'multinomial', or give it to --categorical."
                )
            continue
        levels = schema.size(at)
        if levels > {"auto": levels, "categorical": levels, "bernoulli": 2}.get(name, 0):
            raise InputError(
                f"Column {schema.names[at]!r} holds {levels} categories, so it cannot be "
                f"{name!r}. Make it 'categorical', or give the column as numbers."
            )
        wanted[at] = name
    return wanted


def _positions(keys: list[Any], schema: Schema) -> list[int]:
    """A key is a column's name, or else its position from 0."""
    positions, width = match_spellings([str(key) for key in keys], schema.names), len(schema.names)
    for at, key in enumerate(keys):
        if positions[at] >= 0:
            continue
        if not isinstance(key, Integral):
            hint = suggestion(key, schema.names)
            raise InputError(f"distributions names the column {key!r}, which is not there. {hint}")
        if not -width <= int(key) < width:
            raise InputError(
                f"distributions names the column {key}, and the table has {width} columns. "
                f"Positions run from 0 to {width - 1}."
            )
        positions[at] = int(key) % width
    return positions
