"""Validation of a model on rows that it was not fitted to."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

from bayesift.compute.threads import default_threads
from bayesift.errors import InputError
from bayesift.fitting.fingerprints import fingerprints_of
from bayesift.fitting.recipe import Recipe
from bayesift.model.costs import Costs
from bayesift.model.decision import check_one_rule
from bayesift.model.file import is_model_file
from bayesift.model.model import Model
from bayesift.model.operating_point import AIMS, aim_of, changed_aim
from bayesift.model.priors import Priors
from bayesift.recipes.catalogue import MODELS, recipe_class
from bayesift.sources.dataset import Dataset, Trained
from bayesift.sources.opening import TableOptions, is_dask, is_elsewhere, is_path, open_dataset
from bayesift.sources.periods import MOST_PERIODS, PERIODS
from bayesift.sources.splits import check_scheme
from bayesift.table.checks.row_numbers import refuse_row_numbers, refuse_subject_numbers
from bayesift.table.folds import seed_of
from bayesift.validation.decisions import DecisionRule
from bayesift.validation.evaluating import Scheme, cross_validate, on_test
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.foreign import is_foreign, labels_only, picks_columns
from bayesift.validation.permutation import PermutationTest, against_chance, check_permutations

FOLDS = 10
REFITTED = (
    "The model is fitted already, but evaluate fits a new one like it, and the scores are those of "
    "the new one. To score the fitted model as it is, call bayesift.assess(model, table)."
)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    repeats: int = 1,
    groups: Any = None,
    sample_weight: Any = None,
    test: Any = None,
    time: Any = None,
    by: Any = None,
    positive: Any = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    error_rate: float | None = None,
    unknown_rate: float | None = None,
    permutations: int = 0,
    random_state: Any = 0,
    **options: Unpack[TableOptions],
) -> Evaluation:
    """Cross-validate a model, or score it on a test table. The model itself is left unfitted.

    Each fold gets all that `fit` does, from its training rows alone. To score a model that is
    fitted already, as it is, use `assess`.

    Parameters
    ----------
    model : classifier or str
        One of bayesift's, its name such as "qda", or any scikit-learn classifier or pipeline.
    X, y, groups, sample_weight
        As for `fit`. Rows of one group are never on both sides of a split.
    cv : int, "loo", splitter or list of (training, test) rows
        A count gives stratified folds. None is 10, or 5 periods under `time`.
    repeats : int
        How many times the folds are drawn.
    test : (table, labels), optional
        Takes the place of `cv`. Where `y` names a column, the table alone will do.
    time : column name or values, optional
        Dates or numbers. The later half of the rows is cut into `cv` periods, and each is tested by
        a model of the rows before it.
    by : column name or values, optional
        Also give the scores for each value, as `by_group`. Neither this nor `time` changes which
        columns the model uses, and either may name one that is dropped.
    positive : class, optional
        The class that sensitivity is stated for. Of two, it is by default the condition: yes, true
        or 1, the rival of a class such as healthy, or else the rarer.
    priors, costs, error_rate, unknown_rate
        As for `decide`. Every score then describes those decisions, with the classes weighted to
        the priors. A rate needs a calibrated model, and so each fold's is calibrated.
    threshold, sensitivity, specificity : number between 0 and 1, optional
        One of them, in place of `costs`, as the classifier's setting of that name. Each fold
        chooses its threshold from its training rows, and the result's `model` keeps its own.
    permutations : int
        Test the accuracy, or the mean cost, against this many shuffles of the labels.
    random_state : int, Generator or None
        Draws the folds, and the sample of a large table.
    **options
        `keep`, `drop` and the reader's options, as for `fit`.

    Returns
    -------
    Evaluation
        It prints as a summary, and `write_report` makes a page of it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> evaluate("qda", *load_wine(return_X_y=True)).accuracy > 0.98
    True
    """
    scheme = {"cv": cv, "repeats": repeats, "test": test, "random_state": random_state}
    scheme |= {"time": time, "by": by}
    rule = {
        "priors": priors,
        "costs": costs,
        "threshold": threshold,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "error_rate": error_rate,
        "unknown_rate": unknown_rate,
    }
    further = {"positive": positive, "permutations": permutations, **scheme, **rule, **options}
    return evaluate_models([model], X, y, sample_weight, groups, **further)[0]


def evaluate_models(
    models: Sequence[Any],
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    test: Any = None,
    permutations: int = 0,
    **options: Any,
) -> list[Evaluation]:
    """`evaluate` for several models, on one reading of the table and the same folds."""

    def popped(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names if name in options}

    rule = DecisionRule.of(**popped("priors", "costs", "error_rate", "unknown_rate"))
    given, point = popped("cv", "repeats", "random_state", "positive", "by", "time"), popped(*AIMS)
    scheme = _checked(Scheme(given.pop("cv", None), **given, rule=rule), test)
    check_one_rule(rule.costs, point)
    if permutations:
        check_permutations(permutations)
    if isinstance(scheme.cv, Iterator):
        scheme = replace(scheme, cv=list(scheme.cv))
    refitted = [each.model_ for each in models if _is_fitted(each)]
    models = [_as_model(model, rule, point | {"positive": scheme.positive}) for model in models]
    if scheme.positive is None and not is_foreign(models[0]):
        scheme = replace(scheme, positive=models[0].positive)
    foreign, seed = all(map(is_foreign, models)), scheme.random_state
    n_jobs = None if foreign else getattr(models[0], "n_jobs", None)
    if not isinstance(seed, Integral) and is_elsewhere(X):
        scheme = replace(scheme, random_state=(seed := seed_of(seed)))
    beside = {"by": scheme.by, "time": scheme.time}
    how = {"seed": seed, "n_jobs": n_jobs, "beside": beside if test is None else None}
    dataset = _open(foreign, X, y, sample_weight, groups, **how, **options)
    is_array = dataset.in_memory and not (dataset.schema.named or dataset.column_names)
    if is_array and not (foreign and all(map(picks_columns, models))):
        refuse_row_numbers(dataset.sample.data)
        if dataset.finds_units:
            refuse_subject_numbers(dataset.sample.data)
    if any(_knows_other_rows(model, dataset) for model in refitted):
        dataset.note([REFITTED])
    with default_threads(n_jobs):
        if test is None:
            results = cross_validate(models, dataset, scheme)
        else:
            results = on_test(
                models, dataset, partial(_open_test, test, dataset, options, beside), scheme
            )
        if permutations:
            for at, (model, result) in enumerate(zip(models, results, strict=True)):
                found = against_chance(result, model, dataset, scheme, permutations)
                results[at] = replace(result, findings=(*result.findings, found))
    return results


def _is_fitted(model: Any) -> bool:
    return hasattr(type(model), "model_") and not is_foreign(model) and "_learned" in vars(model)


def _knows_other_rows(model: Model, dataset: Dataset) -> bool:
    """Whether it may have been fitted to another table, as one that was loaded may."""
    known = fingerprints_of(model)
    return known is None or not dataset.in_memory or known.rows != dataset.rows


def _checked(scheme: Scheme, test: Any) -> Scheme:
    """With the default count of folds or periods."""
    if scheme.time is None:
        scheme = replace(scheme, cv=FOLDS) if scheme.cv is None else scheme
        check_scheme(scheme.cv, scheme.repeats)
        return scheme
    if test is not None or scheme.repeats != 1:
        other = "repeats" if test is None else "test"
        raise InputError(f"time says which rows are tested, so {other} does not apply. Give one.")
    count = PERIODS if scheme.cv is None else scheme.cv
    if not (isinstance(count, Integral) and 1 <= int(count) <= MOST_PERIODS):
        raise InputError(
            f"cv is {count!r}. With time, it must be a count of periods from 1 to {MOST_PERIODS}."
        )
    return replace(scheme, cv=int(count))


def _as_model(model: Any, rule: DecisionRule, point: dict[str, Any]) -> Any:
    """With the settings that the rule and the operating point ask for."""
    if isinstance(model, str | Path) and model not in MODELS:
        refuse_model_files([model])
    model = recipe_class(model)() if isinstance(model, str) else model
    if isinstance(model, type) or not (isinstance(model, Recipe) or hasattr(model, "fit")):
        raise InputError(f"{model!r} is not a classifier. Pass one, such as NaiveBayes().")
    if is_foreign(model):
        if rule or aim_of(point):
            raise InputError(
                "Priors, costs, thresholds and rates need a classifier of bayesift, and "
                f"{type(model).__name__} is none. Leave them out."
            )
        return model
    aimed = aim_of(point) or aim_of(model.settings())
    changes = changed_aim(point) if aimed or model.positive is None else {}
    if aimed and rule.costs is not None:
        changes |= dict.fromkeys(AIMS)
    if rule.has_rates and not model.calibrated:
        changes["calibrated"] = True
    if changes:
        vars(model := copy(model)).update(changes)
    return model


def refuse_model_files(names: Iterable[str | Path]) -> None:
    for name in filter(is_model_file, names):
        raise InputError(
            f"{name} is a saved model, and evaluate fits anew. To score it as it is, run "
            f"`bayesift assess {name} DATA`, or call bayesift.assess."
        )


def _open(foreign: bool, table: Any, target: Any, *roles: Any, **options: Any) -> Dataset:
    """A foreign classifier may understand what we cannot encode, such as documents or images."""
    if not foreign or isinstance(target, str | int):
        return open_dataset(table, target, *roles, **options)
    if hasattr(type(table), "columns") or is_dask(table) or getattr(table, "ndim", 0) == 2:
        try:
            return open_dataset(table, target, *roles, **options)
        except InputError:
            if is_elsewhere(table):
                raise
    return labels_only(table, target, *roles)


def _open_test(
    test: Any, dataset: Dataset, options: dict[str, Any], beside: dict[str, Any], trained: Trained
) -> Dataset:
    target = dataset.cleaner.names.target
    if isinstance(test, tuple | list) and len(test) == 2 and not _are_paths(test):
        test, target = test
    elif target is None:
        raise InputError("test must be a pair: the test table and its labels.")
    if not trained.schema.names:
        tested = labels_only(test, target)
        tested.cleaner = replace(tested.cleaner, classes=trained.classes)
        return tested
    reading = {key: value for key, value in options.items() if key != "keep"}
    if not is_path(test):
        reading = {key: reading[key] for key in ("missing", "find_units") if key in reading}
    n_jobs = dataset.sample.n_jobs if dataset.in_memory else None
    return open_dataset(test, target, trained=trained, n_jobs=n_jobs, beside=beside, **reading)


def _are_paths(pair: Sequence[Any]) -> bool:
    """Whether two texts are two files, and not a file and the column of its labels."""
    return isinstance(pair, list) and all(map(is_path, pair)) and Path(str(pair[1])).exists()


def permutation_test(
    model: Any, X: Any, y: Any, *, permutations: int = 999, **options: Any
) -> PermutationTest:
    """Test the cross-validated accuracy against chance, by shuffling the labels.

    Groups whose rows share a label exchange labels whole. Other groups are shuffled within.

    Parameters
    ----------
    model, X, y, **options
        As for `evaluate`.
    permutations : int
        How many shuffles. The p-value is at least 1 / (permutations + 1).

    Returns
    -------
    PermutationTest
    """
    check_permutations(permutations)
    test: PermutationTest = evaluate(model, X, y, permutations=permutations, **options).findings[-1]
    return test
