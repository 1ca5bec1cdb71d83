"""Classifiers of other libraries, which are fitted again for each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.errors import InputError, listing
from bayesift.fitting.pipeline import FoldModels
from bayesift.fitting.recipe import Recipe
from bayesift.sources.dataset import Dataset
from bayesift.sources.splits import Round
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.labels import check_weights, class_positions, encode_groups, encode_labels
from bayesift.table.schema import Schema
from bayesift.table.values import take
from bayesift.validation.fold_priors import rebalanced_training_rows


def is_foreign(model: Any) -> bool:
    """Also a class derived from ours, if the pipeline cannot stand in for its methods."""
    return not isinstance(model, Recipe) or not all(
        getattr(type(model), method, is_foreign).__module__.startswith("bayesift.")
        for method in ("fit", "predict_proba")
    )


def name_of(classifier: Any) -> str:
    steps = [step for _, step in getattr(classifier, "steps", [("", classifier)])]
    return " + ".join(type(step).__name__ for step in steps)


def labels_only(table: Any, target: Any, weights: Any = None, groups: Any = None) -> Dataset:
    """A table that only its own classifier understands, such as a list of documents."""
    rows = table.shape[0] if hasattr(table, "shape") else len(table)
    classes, labels = encode_labels(target, rows)
    weights = None if weights is None else check_weights(weights, rows)
    groups = None if groups is None else encode_groups(groups, rows)
    dataset = Dataset.of(
        Labelled(Schema((), ()), classes, Block(rows, []), labels, weights, groups)
    )
    dataset.table, dataset.groups_given = table, groups is not None
    return dataset


def picks_columns(classifier: Any) -> bool:
    """Whether it has a step such as a ColumnTransformer, which may leave columns out."""
    steps = classifier.get_params().values()
    return any(hasattr(step, "transformers") or hasattr(step, "func") for step in steps)


def table_for(classifier: Any, dataset: Dataset, trained: Dataset) -> Any:
    """The columns that the checks of the `trained` table kept, as the user has them.

    A classifier that picks columns by itself gets all that were given for X. Any other gets free
    text only if there is nothing else, or the user has asked for it.
    """
    if not dataset.in_memory:
        raise InputError(
            f"{type(classifier).__name__} needs its table in memory, and this one is read in "
            "blocks. Give it a table from read_table, or use a classifier of bayesift."
        )
    cleaner, picks = trained.cleaner, picks_columns(classifier)
    if cleaner.features is None or (picks and not any(cleaner.names)):
        return dataset.table
    unread = set() if picks else set(cleaner.recognised_text)
    features = tuple(name for name in cleaner.features if name not in unread)
    return replace(cleaner, features=features or cleaner.features).frame(dataset.table)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted classifier, and the `table` whose rows it is to score."""

    classifier: Any
    table: Any

    @staticmethod
    def of(classifier: Any, table: Any, data: Labelled, scored: Any) -> "Fitted":
        from sklearn.base import clone

        options = _fit_options(classifier, data)
        return Fitted(clone(classifier).fit(table, data.classes[data.labels], **options), scored)

    @property
    def classes(self) -> Array:
        return np.asarray(self.classifier.classes_)

    def answers(self, rows: Array, classes: Array) -> tuple[Floats, Ints]:
        """Rows x classes of probabilities, and the place of the class that `predict` gives, which
        need not be the most probable. A classifier without probabilities gives ones and zeros."""
        fitted, new = self.classifier, take(self.table, rows)
        said, inverse = np.unique(np.ravel(fitted.predict(new)), return_inverse=True)
        if ((places := class_positions(said.tolist(), classes)) < 0).any():
            raise InputError(
                f"{name_of(fitted)} predicts {listing(said[places < 0])}, and the classes are "
                f"{listing(classes)}. Evaluate a classifier."
            )
        probabilities, decisions = np.zeros((len(rows), len(classes))), places[inverse]
        if hasattr(fitted, "predict_proba"):
            known = class_positions(self.classes.tolist(), classes)
            probabilities[:, known] = fitted.predict_proba(new)
        else:
            probabilities[np.arange(len(rows)), decisions] = 1
        return probabilities, decisions


def refitted(
    position: int, classifier: Any, dataset: Dataset, rounds: Sequence[Round]
) -> Iterator[list[FoldModels]]:
    """As `cross_train`."""
    table = table_for(classifier, dataset, dataset)
    for repeat, each in enumerate(rounds):
        for fold, rows in enumerate(rebalanced_training_rows(dataset, repeat, each)):
            fitted = Fitted.of(classifier, take(table, rows), dataset.sample.data[rows], table)
            yield [FoldModels(position, repeat, fold, [fitted])]


def _fit_options(classifier: Any, data: Labelled) -> dict[str, Any]:
    """Weights and groups, under the names by which scikit-learn passes them on."""
    from sklearn import get_config

    given = {"groups": data.groups, "sample_weight": data.weights}
    given = {name: values for name, values in given.items() if values is not None}
    if given and get_config()["enable_metadata_routing"]:
        return _routed(classifier, given)
    addresses = {name: _address(classifier, name) for name in given}
    if addresses.get("sample_weight", "") is None:
        raise InputError(f"{name_of(classifier)} takes no sample_weight. Leave it out.")
    return {address: given[name] for name, address in addresses.items() if address}


def _address(classifier: Any, name: str) -> str | None:
    """The keyword by which `fit` takes this with routing off, if it does. A pipeline passes it to
    its last step. A search keeps the groups for its splitter, and passes the weights on."""
    from sklearn.feature_selection import RFECV
    from sklearn.utils.validation import has_fit_parameter

    if hasattr(classifier, "steps"):
        step, last = classifier.steps[-1]
        return (inner := _address(last, name)) and f"{step}__{inner}"
    if has_fit_parameter(classifier, name):
        return name
    if any(hasattr(classifier, space) for space in ("param_grid", "param_distributions")):
        return name if name == "groups" else _address(classifier.estimator, name)
    return name if name == "groups" and isinstance(classifier, RFECV) else None


def _routed(classifier: Any, given: dict[str, Any]) -> dict[str, Any]:
    """With routing on, `fit` gets what it requests. Weights must be requested or declined."""
    from sklearn.exceptions import UnsetMetadataPassedError
    from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

    mapping = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter("evaluate").add(classifier=classifier, method_mapping=mapping)
    requested = router.consumes("fit", given)
    if "sample_weight" in given.keys() - requested:
        try:
            router.route_params(caller="fit", params={"sample_weight": given["sample_weight"]})
        except UnsetMetadataPassedError:
            declined = False
        else:
            declined = _address(classifier, "sample_weight") is not None
        if not declined:
            raise InputError(
                f"Metadata routing is on, and {name_of(classifier)} does not request "
                "sample_weight. Call set_fit_request(sample_weight=True) on it, or leave it out."
            )
    return {name: given[name] for name in requested}
