"""A fitted model: a prior plus terms of evidence."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.scoring import normalise
from bayesift.compute.threads import parallel_map
from bayesift.forms.form import Form, shaped
from bayesift.forms.step import Step, schema_after, sources_after
from bayesift.model.calibration import Calibration, CalibrationMap
from bayesift.model.histograms import Histograms, KeptSample
from bayesift.model.logarithms import log_softmax, log_sum_exp, logs_of
from bayesift.model.operating_point import OperatingPoint, operating_point_of
from bayesift.model.reference import Reference
from bayesift.record import Record
from bayesift.stats.ngram_counts import NgramCounts
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows
from bayesift.table.block import Block
from bayesift.table.schema import Schema

if TYPE_CHECKING:
    from bayesift.model.attributor import Attributor

DOCUMENT_VALUES = 64  # that a short document counts for, so that threads share a table of text


@dataclass(frozen=True, eq=False)
class Model(Record, tag="Model"):
    """log p(class | row) = log prior + offsets + the forms' evidence - normaliser.

    `weight` is each class's training weight. `name` and `settings` are those of the recipe, and
    `details` describe the fit to a person. `summary` is kept where the model is a function of it,
    so that more rows or another model can be merged in. The map of a `calibration` changes the
    offsets and evidence together, before the prior is added. A model that was planned on rows has
    no summary, and keeps a `reference` of the user's columns instead. Later rows are checked for
    drift against the `histograms`.

    `schema` has the user's columns, and every method takes rows in it. The `steps` turn those into
    the `derived_schema`, in which the forms, the summary and the novelty distance are written.
    """

    name: str
    schema: Schema
    classes: Array
    weight: Floats
    prior: Floats
    offsets: Floats
    forms: tuple[Form, ...]
    steps: tuple[Step, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    summary: Summary | None = None
    calibration: Calibration | None = None
    reference: Reference | None = None
    histograms: Histograms | KeptSample | None = None

    @property
    def calibration_map(self) -> CalibrationMap | None:
        return self.calibration.map if self.calibration else None

    @property
    def shifts(self) -> Floats:
        """Each class's constant evidence: the offsets, or what calibration put in their place."""
        return self.calibration_map.shifts if self.calibration_map else self.offsets

    @cached_property
    def intercepts(self) -> Floats:
        """What every row starts from; -inf for a class that is ruled out."""
        return logs_of(self.prior) + self.shifts

    @cached_property
    def operating_point(self) -> OperatingPoint | None:
        """The threshold that the settings ask for, if any."""
        parts = self.classes, self.weight, self.prior, self.calibration
        return operating_point_of(self.settings, *parts)

    def merits(self, scores: Floats) -> Floats:
        """Rows x classes, of which the greatest is the decision: at the threshold, if any."""
        return scores + point.shifts if (point := self.operating_point) else scores

    @cached_property
    def derived_schema(self) -> Schema:
        return schema_after(self.steps, self.schema)

    @cached_property
    def descendants(self) -> list[list[int]] | None:
        """For each of the user's columns, the derived ones that depend on it.

        It is None where the steps leave every column in its place.
        """
        if not self.steps:
            return None
        groups: list[list[int]] = [[] for _ in self.schema.names]
        for derived, sources in enumerate(sources_after(self.steps, self.schema)):
            for source in sources:
                groups[source].append(derived)
        in_place = [[at] for at in range(len(self.derived_schema.names))]
        return None if groups == in_place else groups

    @cached_property
    def attributor(self) -> "Attributor":
        from bayesift.model.attributor import Attributor  # it loads every form

        return Attributor.of(self)

    @property
    def training_histograms(self) -> Histograms | None:
        kept = self.histograms
        return kept.complete(self) if isinstance(kept, KeptSample) else kept

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what the model's file does: no training row, no fingerprint of one, and no
        withheld level. The attributor's closures cannot be pickled."""
        state = super().__getstate__()
        state = {key: state[key] for key in state if key not in ("attributor", "fingerprints")}
        return state | {"histograms": self.training_histograms, "summary": self.shareable_summary}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        """A copy stays in the process, and so keeps those."""
        other = object.__new__(Model)
        private = {"summary": self.summary, "fingerprints": vars(self).get("fingerprints")}
        vars(other).update(deepcopy(self.__getstate__() | private, memo))
        return other

    @property
    def shareable_summary(self) -> Summary | None:
        """The summary without the levels' names and the words that the model withholds. None if
        it is the training rows themselves."""
        summary = self.summary
        if summary is None or any(isinstance(part, KeptRows) for part in summary.parts):
            return None
        parts = tuple(p.without_rare() if isinstance(p, NgramCounts) else p for p in summary.parts)
        # A fold's model may read other levels than its own.
        alike = summary.schema.sizes == self.schema.sizes
        return replace(summary, schema=self.schema if alike else summary.schema, parts=parts)

    @property
    def effort(self) -> int:
        """About how many steps of a loop the forms take to score one row."""
        return sum(form.effort(self.derived_schema, len(self.classes)) for form in self.forms)

    @cached_property
    def work_space(self) -> int:
        """The values that scoring holds for a row besides its own: scores, added columns and the
        characters of its documents."""
        added = max(len(self.derived_schema.names) - len(self.schema.names), 0)
        return len(self.classes) + added + DOCUMENT_VALUES * len(self.schema.texts)

    def prepare(self, piece: Block) -> Block:
        """The user's rows in the derived schema."""
        for step in self.steps:
            piece = step.apply(piece).with_texts(piece.texts)
        return piece

    def add_evidence(self, piece: Block, out: Floats) -> None:
        """Add the evidence of all forms, for a cache-sized piece of rows."""
        piece = self.prepare(piece)
        for form in self.forms:
            form.add_to(piece, out)

    def _add_mapped_evidence(self, piece: Block, zeros: Floats) -> Floats:
        """The evidence after the calibration map, without the shifts, in a rows x classes array."""
        self.add_evidence(piece, zeros)
        if self.calibration_map:
            self.calibration_map.apply(zeros, self.offsets)
        return zeros

    def write_probabilities(self, piece: Block, zeros: Floats) -> None:
        """Turn a rows x classes array of zeros into the piece's probabilities."""
        normalise(self._add_mapped_evidence(piece, zeros), self.intercepts, zeros.reshape(-1))

    def scores(self, piece: Block) -> Floats:
        """The piece's log probabilities, up to a constant in each row."""
        scores = self._add_mapped_evidence(piece, np.zeros((len(piece), len(self.classes))))
        scores += self.intercepts
        return scores

    def calibrated_evidence(self, piece: Block) -> Floats:
        """The scores without the prior, so also of a class that the prior rules out."""
        evidence = self._add_mapped_evidence(piece, np.zeros((len(piece), len(self.classes))))
        evidence += self.shifts
        return evidence

    def probabilities(self, block: Block, n_jobs: int | None = None) -> Floats:
        out = np.zeros((len(block), len(self.classes)))
        return self.fill(out, self.write_probabilities, block, n_jobs)

    def log_probabilities(self, block: Block, n_jobs: int | None = None) -> Floats:
        def write(piece: Block, out: Floats) -> None:
            out[:] = log_softmax(self.scores(piece))

        return self.fill(np.empty((len(block), len(self.classes))), write, block, n_jobs)

    def predictions(self, block: Block, n_jobs: int | None = None) -> Array:
        """The most probable class of each row, unless there is a threshold."""

        def write(piece: Block, out: Array) -> None:
            out[:] = self.classes.take(self.merits(self.scores(piece)).argmax(axis=1))

        return self.fill(np.empty(len(block), self.classes.dtype), write, block, n_jobs)

    def log_densities(self, block: Block, n_jobs: int | None = None) -> Floats:
        """log of the sum over classes of prior * density, in the columns that each row has."""

        def write(piece: Block, out: Floats) -> None:
            joint = np.zeros((len(piece), len(self.classes)))
            self.add_evidence(piece, joint)
            out[:] = log_sum_exp(joint + self.offsets + logs_of(self.prior))
            derived = self.prepare(piece)
            out += sum(form.log_base_measure(derived) for form in self.forms)

        return self.fill(np.empty(len(block)), write, block, n_jobs)

    def fill(
        self, out: Array, write: Callable[[Block, Array], None], block: Block, n_jobs: int | None
    ) -> Array:
        """Call write(piece, its rows of `out`) for each piece of a user's rows, on all threads."""
        self.each_piece(lambda piece, rows: write(piece, out[rows]), block, n_jobs)
        return out

    def each_piece(
        self,
        work: Callable[[Block, slice], None],
        block: Block,
        n_jobs: int | None,
        runs: list[slice] | None = None,
    ) -> None:
        """As `fill`, for work(piece, its rows) with several results."""

        def check(rows: slice) -> None:
            piece = block[rows]
            piece.refuse_infinities(self.schema)
            work(piece, rows)

        if len(block):
            parallel_map(check, runs or block.pieces(self.work_space), n_jobs)

    def is_sound(self) -> bool:
        """Whether the parts agree with each other. A model from a file is asked this."""
        schema, classes = self.schema, len(self.classes)
        for step in self.steps:
            if len(schema.names) != len(schema.levels) or not step.is_valid(schema):
                return False
            schema = step.output_schema(schema)
        return bool(
            len(schema.names) == len(schema.levels)
            and shaped(self.classes.shape, self.weight, self.prior, self.offsets)
            and self.prior.min() >= 0
            and self.prior.max() > 0
            and all(form.is_valid(schema, classes) for form in self.forms)
            and (self.calibration is None or self.calibration.is_valid(schema, classes))
            and (self.reference is None or self.reference.is_valid(self.schema))
            and (not (kept := self.training_histograms) or kept.is_valid(self.schema, classes))
        )
