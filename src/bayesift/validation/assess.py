"""A fitted model on new rows, with nothing refitted."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from bayesift.compute.threads import default_threads
from bayesift.errors import InputError, tell_of
from bayesift.fitting.fingerprints import are_fresh, fingerprints_of, keep_fingerprints
from bayesift.forms.level_map import LevelMap
from bayesift.model.costs import Costs
from bayesift.model.decision import UNKNOWN, Policy, check_one_rule, with_aim
from bayesift.model.drift import Drift
from bayesift.model.file import read_model
from bayesift.model.model import Model
from bayesift.model.monitoring import THOROUGH, Monitor
from bayesift.model.prevalence import prevalence
from bayesift.model.priors import Priors
from bayesift.progress import advance, task
from bayesift.sources.dataset import Dataset
from bayesift.sources.files import Files
from bayesift.sources.opening import (
    TableOptions,
    is_dask,
    is_path,
    open_dataset,
    open_source,
    used_columns,
)
from bayesift.sources.scoring import watched_blocks
from bayesift.sources.source import TableSource
from bayesift.table.block import Block
from bayesift.table.checks.cleaning import Cleaner, Roles
from bayesift.table.checks.spelling import find_column
from bayesift.table.levels import with_rare_level
from bayesift.table.new_rows import NewRows
from bayesift.table.opening import open_columns
from bayesift.table.schema import match_spellings
from bayesift.table.values import is_a
from bayesift.validation.assessment import Assessment, UnknownShare
from bayesift.validation.decisions import DecisionRule
from bayesift.validation.evaluating import Scheme, on_new_rows
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.origin import FITTED_TO_MANY

NO_LABELS = "No row has a label, so priors, costs and by are not used."
MAY_BE_TRAINING = (
    "Each class has exactly as many rows here as in training. If this is the training table, the "
    "scores are flattered: use new rows, or evaluate."
)
SAME_PSI = 1e-9  # bounds the rounding between two histograms of the same rows
UNKNOWN_RATE = 0.05  # at which a model of one class is assessed, unless another is given


def assess(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    by: Any = None,
    positive: Any = None,
    priors: Priors = None,
    costs: Costs = None,
    threshold: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    error_rate: float | None = None,
    unknown_rate: float | None = None,
    **options: Unpack[TableOptions],
) -> Assessment:
    """See how a fitted model does on new rows, and how they differ from its training rows.

    Nothing is refitted. Drift and the classes' present shares need no labels.

    Parameters
    ----------
    model : fitted classifier or path
        One of bayesift's, or its model file.
    X : table
        Any that `predict` takes. A large one is read in blocks.
    y : column name or labels, optional
        By default, the column that was the target in training, if the table has it. Rows without a
        label count toward drift alone.
    groups, by, positive, priors, costs, error_rate, unknown_rate
        As for `evaluate`. They bear on the evaluation alone.
    threshold, sensitivity, specificity : number between 0 and 1, optional
        As for `decide`: in place of the model's own operating point, and never chosen on `X`.
    **options
        For a path, the options of `read_table`.

    Returns
    -------
    Assessment
        It prints as a summary, and `write_report` makes a page of it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bayesift import NaiveBayes
    >>> table = load_wine(as_frame=True).frame
    >>> model = NaiveBayes().fit(table[::2], "target")
    >>> seen = assess(model, table[1::2].assign(proline=table.proline / 1000))
    >>> seen.drift.filter("drifted")["column"].to_list()
    ['proline']
    """
    fitted, rates = _fitted(model), {"error_rate": error_rate, "unknown_rate": unknown_rate}
    point = {"threshold": threshold, "sensitivity": sensitivity, "specificity": specificity}
    check_one_rule(costs, point)
    fitted = keep_fingerprints(fitted, with_aim(fitted, positive=positive, **point))
    rule = DecisionRule.of(priors=priors, costs=costs, **rates)
    with default_threads(n_jobs := getattr(model, "n_jobs", None)):
        X, y, options = _opened(X, y, groups, fitted, options)
        source, unapplied = open_source(X, Roles(), fitted, options)
        monitor = Monitor(fitted, THOROUGH)
        new, evaluation = monitored_rows(monitor, source, unapplied.missing), None
        drift = monitor.drift(new) if len(new.block) else None
        if y is not None and _has_labels(source, y, unapplied.missing):
            like = replace(fitted, schema=with_rare_level(fitted.schema))
            how: dict[str, Any] = {"n_jobs": n_jobs, "beside": {"by": by}}
            test = open_dataset(X, y, None, groups, trained=like, **how, **options)
            positive = fitted.settings.get("positive")
            evaluation = _evaluate(fitted, test, drift, Scheme(positive=positive, rule=rule, by=by))
            notices = evaluation.origin.notices
        else:
            unused = [NO_LABELS] * bool(costs is not None or priors is not None or by is not None)
            tell_of(notices := (*dict.fromkeys(source.notices), *unused))
        seen = Assessment(
            fitted, new.rows, drift, monitor.columns(drift), evaluation, source.name, notices
        )
        if drift is None:
            return seen
        if len(fitted.classes) > 1:
            return replace(seen, prevalence=prevalence(fitted, drift))
        return replace(
            seen, unknown=_unknown_share(fitted, new.block, unknown_rate or UNKNOWN_RATE)
        )


def _opened(
    table: Any, y: Any, groups: Any, model: Model, options: TableOptions
) -> tuple[Any, Any, TableOptions]:
    """The table, its labels if it has any, and the options that are still to be applied. A path is
    opened here once, since a pipe cannot be read again."""
    table = table.to_dict() if is_a(table, "pandas", "Series") else used_columns(table, model)
    if not is_path(table):
        return table, _target_among(_columns_of(table), model) if y is None else y, options
    files = open_source(table, Roles(y, None, groups), model, options)[0]
    assert isinstance(files, Files)
    columns = files.reader.columns
    y = _target_among(columns, model) if y is None else find_column(y, columns, "--target")
    files.reader.target = y
    return files, y, {"find_units": options.get("find_units", True)}


def _evaluate(model: Model, test: Dataset, drift: Drift | None, scheme: Scheme) -> Evaluation:
    test.find_copies()
    test.note(_of_training_rows(model, test, drift))
    return on_new_rows(model, test, scheme)


def _of_training_rows(model: Model, test: Dataset, drift: Drift | None) -> list[str]:
    """A notice, if the model was fitted to these rows.

    A model in memory knows by its fingerprints. A saved one keeps none, and knows only its whole
    training table: by the size of each class, and by histograms that agree in every bin. Where
    those are of a sample, it can only suspect it.
    """
    if test.in_memory and fingerprints_of(model):
        data = test.sample.data
        block = LevelMap.between(data.schema, model.schema.levels).apply(data.block)
        return [FITTED_TO_MANY] * (are_fresh(model, replace(data, block=block)) is False)
    if drift is None or sorted(test.class_counts.values()) != sorted(model.weight.tolist()):
        return []
    if drift.is_implied or drift.training.rows < test.rows:
        return [MAY_BE_TRAINING] * (not drift.drifted().any())
    return [FITTED_TO_MANY] * bool(drift.psi.max() < SAME_PSI)


def _unknown_share(model: Model, block: Block, rate: float) -> UnknownShare | None:
    if not (model.calibration and model.calibration.novelty):
        return None
    status = Policy.of(model, unknown_rate=rate).decide(block).status
    return UnknownShare(float((status == UNKNOWN).mean()), rate)


def _fitted(model: Any) -> Model:
    if isinstance(model, str | os.PathLike):
        return read_model(model)
    if isinstance(model, Model):
        return model
    if isinstance(model, type) or not hasattr(type(model), "model_"):
        raise InputError(
            f"assess needs a fitted classifier of bayesift, or its file, and got {model!r:.60}. "
            "Fit one first, or measure a kind of model with evaluate."
        )
    fitted: Model = model.model_
    return fitted


def _columns_of(table: Any) -> Sequence[Any]:
    if is_a(table, "polars", "LazyFrame"):
        return list(table.collect_schema())
    return getattr(table, "columns", ()) if is_dask(table) else open_columns(table).names or ()


def _target_among(columns: Sequence[Any], model: Model) -> str | None:
    """The column that was the target in training, if there is one."""
    target, used = model.details.get("source", {}).get("target"), set(model.schema.names)
    names = [name for name in map(str, columns) if name not in used]
    at = -1 if target is None else match_spellings([target], names)[0]
    return names[at] if at >= 0 else None


def _has_labels(source: TableSource, y: Any, missing: Sequence[str]) -> bool:
    """A table may have the target's column before it has any outcome."""
    cleaner = Cleaner(Roles(y), missing=missing)

    def has_some(table: Any) -> bool:
        return any(label is not None for label in cleaner.labels(cleaner.open(table), None)[1])

    return not isinstance(y, str) or any(source.map(has_some))


def monitored_rows(monitor: Monitor, source: TableSource, missing: Sequence[str]) -> NewRows:
    """The monitor's sample of all the rows, labelled or not."""
    new, schema = None, monitor.model.schema

    def checked(block: Block) -> int:
        for rows in block.pieces():
            block[rows].refuse_infinities(schema)
        return len(block)

    with task("Reading", None):
        for rows, some in watched_blocks(checked, monitor.model, source, missing, monitor):
            new = some if new is None else new.merge(some)
            advance(rows)
    if new is None:
        raise InputError("The table has no rows to assess the model on. Give it some.")
    return new
