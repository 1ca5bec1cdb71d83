"""The text of options as recipes, priors and costs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bayesift.cli.options import DecisionOptions, FileOptions, ModelOptions, Texts, TrainingOptions
from bayesift.errors import InputError, listing
from bayesift.fitting.recipe import Recipe, setting_names
from bayesift.fitting.steps import check_method
from bayesift.recipes.catalogue import DEFAULT, recipe_class


def make_recipes(
    names: Sequence[str] | None, options: ModelOptions, calibrated: bool, priors: Any = None
) -> list[Recipe]:
    """Each model takes the options that apply to it. One that applies to none is a mistake."""
    given = {
        "--shrinkage": ("shrinkage", _number_or_word(options.shrinkage)),
        "--alpha": ("alpha", options.alpha),
        "--pooling": ("pooling", _number_or_word(options.pooling)),
        "--distribution": ("distributions", _distributions(options.distribution)),
        "--components": ("n_components", _number_or_word(options.components)),
        "--increasing or --decreasing": ("monotone", _directions(options)),
        "--max-columns": ("max_columns", options.max_columns),
        "--max-bins": ("max_bins", options.max_bins),
        "--reasons": ("n_reasons", options.reasons),
        "--points-to-double": ("points_to_double", options.points_to_double),
        "--even-points": ("even_points", options.even_points),
    }
    kinds = [recipe_class(name.strip()) for each in names or [DEFAULT] for name in each.split(",")]
    pca = {"--pca-scale": ("n_components", options.pca_scale)}
    for flag, (field, value) in (given | pca).items():
        if value is not None and not any(field in setting_names(kind) for kind in kinds):
            raise InputError(
                f"{flag} does not apply to the model {listing(kind.name for kind in kinds)}. "
                "Leave it out, or choose another --model."
            )
    settings = {field: value for field, value in given.values() if value is not None}
    settings |= {"random_state": options.seed, "n_jobs": options.jobs, "priors": priors}
    settings |= {"impute": options.impute, "scale": options.scale, "calibrated": calibrated}
    if options.spectra:
        settings["spectra"] = None if options.spectra == "none" else options.spectra
    if options.scale:
        check_method("scale", options.scale)

    def recipe(kind: type[Recipe]) -> Recipe:
        own = {key: value for key, value in settings.items() if key in setting_names(kind)}
        if "n_components" in setting_names(kind):  # standardising undoes any other scaling
            own["scale"] = options.pca_scale is not False or options.scale or False
        return kind(**own)

    return [recipe(kind) for kind in kinds]


def training_table(source: TrainingOptions, files: FileOptions) -> tuple[Any, dict[str, Any]]:
    """The table of `fit` or `evaluate`, and the keywords with which Python takes it."""
    if bool(source.data) == bool(source.example):
        raise InputError("Give either a DATA file with --target, or --example wine.")
    options: dict[str, Any] = {
        "groups": source.group,
        "keep": source.keep,
        "scheduler": source.scheduler,
    }
    options["find_units"] = source.find_units
    if source.example:
        from bayesift.sources.frames import Example

        return Example(source.example, source.target), options | vars(files)
    return source.data, options | vars(files)


def decision_settings(options: DecisionOptions) -> dict[str, Any]:
    """The keywords of `decide` that were given."""
    settings: dict[str, Any] = vars(options) | {"priors": None, "costs": None}
    if options.priors:
        equal = options.priors == ["equal"]
        settings["priors"] = "equal" if equal else _numbers("--priors", options.priors, "yes=0.05")
    if options.costs:
        settings["costs"] = {}
        for pair, cost in _numbers("--costs", options.costs, "yes:no=10").items():
            if pair.count(":") != 1 and pair.count("->") != 1:
                raise InputError(
                    f"--costs has {pair!r}. Write TRUTH:DECISION=COST, or TRUTH->DECISION=COST "
                    "if a class has a colon in its name."
                )
            settings["costs"][tuple(pair.split("->" if pair.count("->") == 1 else ":"))] = cost
    return {key: value for key, value in settings.items() if value is not None}


def _numbers(flag: str, texts: list[str], example: str) -> dict[str, float]:
    """NAME=NUMBER pairs. A name may hold commas and equals signs, as "<=50K" does."""
    pair = r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)"
    joined = ",".join(texts)
    if re.sub(pair, "", joined):
        raise InputError(f"{flag} is {joined!r}. Write pairs such as {example}, between commas.")
    return {name.strip(): float(number) for name, number in re.findall(pair, joined)}


def _number_or_word(given: str | None) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(given or "")
    return given


def _directions(options: ModelOptions) -> dict[str, int] | None:
    rising, falling = options.increasing or [], options.decreasing or []
    if both := sorted(set(rising) & set(falling)):
        raise InputError(f"Give {listing(both)} to --increasing or to --decreasing, not to both.")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None


def _distributions(given: Texts) -> Any:
    if not given or (len(given) == 1 and "=" not in given[0]):
        return given[0] if given else None
    if not all("=" in each for each in given):
        raise InputError("Give --distribution one name for all columns, or COLUMN=NAME for each.")
    return dict(each.rsplit("=", 1) for each in given)
