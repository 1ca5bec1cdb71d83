"""A model as a tree of JSON values beside raw arrays, and the trees of earlier formats."""

import importlib
import io
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bayesift.errors import InputError
from bayesift.record import Record

Tree = dict[str, Any]

FORMAT = 2
ARRAY_KINDS = "biufSUMm"
# The recipes' names and settings are stored too. A file with any other is from a later release.
MODELS = "auto naive lda qda rda pca-naive selective weighted grouped local tan aode scorecard"
SETTINGS = (
    "alpha bins calibrated criterion distributions impute max_parents max_rows max_size "
    "n_components n_neighbors pooling priors random_state scale shrinkage spectra "
    "positive sensitivity specificity threshold "
    "even_points max_bins max_columns monotone n_reasons points_to_double"
)


class UnknownName(Exception):
    """A sound file names something that this release does not have."""


def _settings_from_steps(model: Tree) -> Tree:
    """Format 1 held the fitted steps and calibration, but not the settings that ask for them."""
    stored = model["fields"]
    settings = dict(stored["settings"]["pairs"])
    phrases = " ".join(dict(stored["details"]["pairs"]).get("steps", ()))
    if "bagged" in phrases:
        settings["impute"] = "bagged"
    if "scaled" in phrases and settings.get("scale") is not True:
        settings["scale"] = "minmax" if "range" in phrases else "standard"
    if stored.get("calibration") and stored["name"] != "auto":
        settings["calibrated"] = True
    return model | {"fields": stored | {"settings": {"pairs": [*map(list, settings.items())]}}}


def _from_format_1(model: Tree) -> Tree:
    """Its conformal sets counted a new level as a missing value."""
    stored = _settings_from_steps(model)["fields"]
    schema = stored["schema"] | {"fields": stored["schema"]["fields"] | {"new_is_missing": True}}
    return model | {"fields": stored | {"schema": schema}}


# For each earlier format, the change that gives its tree the meaning of the next.
MIGRATIONS: dict[int, Callable[[Tree], Tree]] = {1: _from_format_1}


def migrated(tree: Tree, version: int) -> Tree:
    for earlier in range(version, FORMAT):
        tree = MIGRATIONS[earlier](tree)
    return tree


def check_names(name: str, settings: Mapping[str, Any]) -> None:
    if name not in MODELS.split():
        raise UnknownName(f"a model called {name!r}")
    if unknown := sorted(set(settings) - set(SETTINGS.split())):
        raise UnknownName(f"the setting {unknown[0]!r}")


def encode(value: Any, arrays: io.BytesIO) -> Any:
    """The tree of a value. The bytes of its arrays are appended to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Record) and value.TAG:
        names = _field_names(type(value)).items()
        trees = {stored: encode(getattr(value, name), arrays) for stored, name in names}
        return {"record": value.TAG, "fields": trees}
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in ARRAY_KINDS:
            return {"objects": encode(value.tolist(), arrays)}
        start = arrays.tell()
        arrays.write(value.tobytes())
        return {"array": value.dtype.str, "shape": value.shape, "start": start}
    if hasattr(value, "items"):  # a mapping, or a pandas Series of priors
        return {"pairs": [encode(pair, arrays) for pair in value.items()]}
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    raise InputError(
        f"A model file cannot hold {value!r}, a {type(value).__name__}. "
        "Use text or numbers for class labels and settings."
    )


def decode(value: Any, arrays: bytes) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return dict(decode(value["pairs"], arrays))
    if "objects" in value:
        return np.array(decode(value["objects"], arrays), dtype=object)
    if "array" in value:
        dtype, count = np.dtype(value["array"]), int(np.prod(value["shape"]))
        flat = np.frombuffer(arrays, dtype, count, value["start"])
        return flat.astype(dtype.newbyteorder("=")).reshape(value["shape"])
    names = _field_names(kind := record_class(value["record"]))
    if unknown := sorted(set(value["fields"]) - set(names)):
        raise UnknownName(f"the field {unknown[0]!r} of {kind.TAG!r}")
    return kind(**{names[stored]: decode(item, arrays) for stored, item in value["fields"].items()})


def _field_names(kind: type[Record]) -> dict[str, str]:
    """The Python name of each field, by its stored name."""
    assert is_dataclass(kind)
    return {kind.STORED_AS.get(field.name, field.name): field.name for field in fields(kind)}


def record_class(tag: str) -> type[Record]:
    """Records register themselves on import. A file chooses among them, and never a module."""
    for folder in ("bayesift.forms", "bayesift.stats", "bayesift.model"):
        if tag not in Record.BY_TAG:
            for module in pkgutil.iter_modules(importlib.import_module(folder).__path__):
                importlib.import_module(f"{folder}.{module.name}")
    if tag not in Record.BY_TAG and tag.isidentifier():
        raise UnknownName(f"the record {tag!r}")
    return Record.BY_TAG[tag]
