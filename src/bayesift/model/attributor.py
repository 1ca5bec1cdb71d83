"""Choosing the method of attribution for a model, and preparing it once for all rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.forms.card import CARD
from bayesift.forms.fallback import MissingFallback
from bayesift.forms.imputation import Imputation
from bayesift.forms.level_map import LevelMap
from bayesift.forms.ngrams import NgramWeights
from bayesift.forms.step import sources_after
from bayesift.model.attribution import ClassContrast, add_parts
from bayesift.model.averaging import Route, rescoring, route_of
from bayesift.model.implied_reference import implied_reference
from bayesift.model.levels import with_own_levels
from bayesift.model.model import Model
from bayesift.model.words import add_ngram_parts
from bayesift.table.block import Block

BACKGROUND_ROWS = 256  # so a value's share of its column is right to 0.4%
IMPUTING_STEP = 32  # thins them, where each value means imputing the rows again


@dataclass(frozen=True, eq=False)
class Attributor:
    """Each column's evidence is what the forms lose when it is averaged over its training values.

    A density model does that by integrating the column out. For others, and for columns that others
    are derived from, the evidence is averaged over the reference. It is then measured from the
    `baseline`: each class's mean evidence where all columns are drawn from the reference.

    The `derived` routes take rows after the steps, and the route `through_steps` the user's rows.
    `imputing` adds what a column tells by way of the values that are imputed from it. A
    `level_map` first gives the rows the model's own levels, which are those of its reference. The
    forms of `ngrams` are kept apart from the `model`, so that no route hashes a document again.
    Where steps add or drop columns, `passed` has the derived position of each of the user's columns
    that stands for itself alone, and only those take their evidence from the `derived` routes.
    """

    model: Model
    baseline: Floats
    derived: tuple[Route, ...] = ()
    through_steps: Route | None = None
    imputing: tuple[Route, ...] = ()
    level_map: LevelMap | None = None
    ngrams: tuple[NgramWeights, ...] = ()
    passed: dict[int, int] | None = None

    @staticmethod
    def of(model: Model) -> "Attributor":
        if ngrams := tuple(form for form in model.forms if isinstance(form, NgramWeights)):
            others = tuple(form for form in model.forms if form not in ngrams)
            return replace(Attributor.of(replace(model, forms=others)), ngrams=ngrams)
        if model.steps and isinstance(first := model.steps[0], LevelMap):
            return replace(Attributor.of(with_own_levels(model)), level_map=first)
        schema, baseline = model.derived_schema, np.zeros(len(model.classes))
        are_derived = model.descendants is not None
        imputes = any(isinstance(step, Imputation) for step in model.steps)
        averages = are_derived or any(isinstance(form, MissingFallback) for form in model.forms)
        averages |= CARD in model.details  # a missing value has points of its own
        routes: tuple[Route, ...] = tuple(partial(add_parts, form) for form in model.forms)
        if not (averages or (imputes and model.reference)):
            return Attributor(model, baseline, routes)
        imputing: tuple[Route, ...] = ()
        if model.reference is None:
            assert not are_derived  # no file of format 1 has such a step
            background = implied_reference(model.forms, schema).rows(BACKGROUND_ROWS)
        else:
            background = model.prepare(given := model.reference.rows(BACKGROUND_ROWS))
            if mixed := model.reference.mixed:  # the synthetic rows are no smooth curves
                numbers = mixed.rows(BACKGROUND_ROWS).numbers
                background.numbers[:, : numbers.shape[1]] = numbers
            if are_derived:
                return _of_derived(model, given, background, imputes)
            if imputes:
                imputing = tuple(
                    _imputing(model, column, given) for column in range(len(model.schema.names))
                )
        if averages:
            routes = tuple(route_of(form, schema, background) for form in model.forms)
            baseline = _mean_evidence(model, background)
        return Attributor(model, baseline, routes, imputing=imputing)

    def attribute(self, piece: Block, first: Ints, second: Ints, parts: Floats) -> Floats:
        """Add to the user's columns x rows of `parts`, and return rows x classes of evidence."""
        model, classes = self.model, len(self.model.classes)
        piece = self.level_map.apply(piece) if self.level_map else piece
        rows, evidence = model.prepare(piece).dense(), np.zeros((len(piece), classes))
        for form in model.forms:
            form.add_to(rows, evidence)
        for weights in self.ngrams:
            weights.add_to(piece, evidence)
            add_ngram_parts(
                weights, ClassContrast(model.schema, classes, piece, first, second, parts)
            )
        width = len(model.derived_schema.names)
        derived_parts = parts if self.passed is None else np.zeros((width, len(piece)))
        for route in self.derived:
            route(ClassContrast(model.derived_schema, classes, rows, first, second, derived_parts))
        if self.passed:
            parts[list(self.passed)] += derived_parts[list(self.passed.values())]
        if self.through_steps or self.imputing:
            piece = piece.dense()
            given = ClassContrast(model.schema, classes, piece, first, second, parts)
            if self.through_steps:
                self.through_steps(given)
            for route in self.imputing:
                route(given)
        return evidence


def _of_derived(model: Model, given: Block, background: Block, imputes: bool) -> Attributor:
    """Scoring again is slow, so it serves only the columns that others are derived from."""
    sources, descendants = sources_after(model.steps, model.schema), model.descendants or []
    passed = {
        column: derived[0]
        for column, derived in enumerate(descendants)
        if len(derived) == 1 and len(sources[derived[0]]) == 1 and not imputes
    }
    others = [column for column in range(len(descendants)) if column not in passed]
    schema, forms = model.derived_schema, model.forms if passed else ()
    return Attributor(
        model,
        _mean_evidence(model, background),
        derived=tuple(route_of(form, schema, background) for form in forms),
        through_steps=rescoring(model.add_evidence, others, model.schema, given),
        passed=passed,
    )


def _mean_evidence(model: Model, background: Block) -> Floats:
    evidence = np.zeros((len(background), len(model.classes)))
    for form in model.forms:
        form.add_to(background, evidence)
    means: Floats = evidence.mean(axis=0)
    return means


def _imputing(model: Model, column: int, background: Block) -> Route:
    """What is lost when a row's other values are imputed with this column at its training values,
    while the forms still see the column as it was."""
    schema = model.schema

    def on_incomplete(contrast: ClassContrast) -> None:
        kept = model.prepare(contrast.block).column(schema, column)

        def score(copies: Block, out: Floats) -> None:
            copies = model.prepare(copies)
            copies.column(schema, column)[:] = np.tile(kept, len(copies) // len(kept))
            for form in model.forms:
                form.add_to(copies, out)

        rescoring(score, [column], schema, background, IMPUTING_STEP)(contrast)

    def route(contrast: ClassContrast) -> None:
        rows = contrast.block
        for step in model.steps:  # markers become missing values on the way
            if isinstance(step, Imputation):
                break
            rows = step.apply(rows)
        incomplete = np.isnan(rows.numbers).any(axis=1) | (rows.codes < 0).any(axis=1)
        contrast.add_on(np.flatnonzero(incomplete), on_incomplete)

    return route
