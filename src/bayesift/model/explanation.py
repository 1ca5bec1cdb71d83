"""Each column's evidence for a decision: the change in log-odds when the column is left out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.compute.threads import serial_blas, spans
from bayesift.errors import InputError
from bayesift.model.decision import Policy
from bayesift.model.logarithms import logs_of
from bayesift.model.model import Model
from bayesift.table.block import PIECE, Block
from bayesift.table.sampling import random_rows

if TYPE_CHECKING:
    from bayesift.model.attributor import Attributor

MOST_VALUES = 2**29  # rows x columns of one explanation, which is held in memory
IMPORTANCE_ROWS, IMPORTANCE_VALUES = 1000, 2**18  # bound the sample that measures importance
CERTAIN = 35.0  # nats; as in the log loss, a probability counts as 1e-15 or more


class Explanation(NamedTuple):
    """For each row, log_odds = prior + the sum of its `evidence` + interaction, in nats.

    The odds are those of `decision` against `runner_up`, which are positions among the classes.
    `evidence` is rows x the user's columns. What is derived from one is its evidence too.
    `words` has the deciding words of each row, for each column of text that the model reads.
    """

    decision: Ints
    runner_up: Ints
    log_odds: Floats
    prior: Floats
    interaction: Floats
    evidence: Floats
    words: Mapping[str, list[str]] = {}


def explain(
    model: Model, block: Block, policy: Policy | None = None, n_jobs: int | None = None
) -> Explanation:
    """Each row's decision against the most probable other class."""
    explanation = _by_column(model, block, policy or Policy(model), n_jobs)
    if not model.schema.texts:
        return explanation
    from bayesift.model.words import deciding_words

    return explanation._replace(words=deciding_words(model, block, *explanation[:2]))


def _by_column(model: Model, block: Block, policy: Policy, n_jobs: int | None) -> Explanation:
    first, second = np.empty((2, len(block)), np.int32)

    def work(piece: Block, rows: slice) -> None:
        scores = policy.model.scores(piece)
        first[rows] = policy.choose(scores)[1]
        # Last come the trained classes that a prior rules out, and then the decision itself.
        np.maximum(scores, np.where(policy.model.weight > 0, -1e308, -np.inf), out=scores)
        scores[np.arange(len(piece)), first[rows]] = -1.7e308
        second[rows] = scores.argmax(axis=1)

    model.each_piece(work, block, n_jobs)
    return _contrast(policy.model, model.attributor, block, first, second, n_jobs)


def _contrast(
    model: Model,
    attributor: "Attributor",
    block: Block,
    first: Ints,
    second: Ints,
    n_jobs: int | None,
) -> Explanation:
    """The odds of each row's `first` class against its `second`, column by column.

    Calibration shrinks a row's evidence by one factor, and every part is shrunk by that factor.
    """
    width, classes = len(model.schema.names), len(model.classes)
    if len(block) * width > MOST_VALUES:
        raise InputError(
            f"Explaining {len(block):,} rows of {width:,} columns takes over "
            f"{8 * MOST_VALUES >> 30} GiB. Explain fewer rows at a time."
        )
    parts = np.zeros((width, len(block)))
    log_odds, prior, interaction = np.empty((3, len(block)))

    def work(piece: Block, rows: slice) -> None:
        by_column, pair = parts[:, rows], (first[rows], second[rows])
        evidence = attributor.attribute(piece, *pair, by_column)
        lead, factor, prior[rows] = _totals(model, evidence, attributor.baseline, *pair)
        by_column *= factor
        log_odds[rows], rest = prior[rows] + factor * lead, factor * lead - by_column.sum(axis=0)
        rounding = 1e-12 * (1 + np.abs(by_column).sum(axis=0))
        interaction[rows] = np.where(np.abs(rest) > rounding, rest, 0)

    count = len(block) * (held := width + model.work_space)
    count //= min(max(PIECE, 256 * (held - classes)), 2**22)
    with serial_blas():
        model.each_piece(work, block, n_jobs, spans(len(block), count))
    return Explanation(first, second, log_odds, prior, interaction, parts.T)


def _totals(
    model: Model, evidence: Floats, baseline: Floats, first: Ints, second: Ints
) -> tuple[Floats, Floats, Floats]:
    """The forms' lead over the baseline, the factor that calibration gives it, and the rest."""
    rows, logs, factor = np.arange(len(first)), logs_of(model.prior), np.ones(len(first))
    lead = evidence[rows, first] - baseline[first] - (evidence[rows, second] - baseline[second])
    constants = model.offsets + baseline
    if calibration_map := model.calibration_map:
        raw = evidence + model.offsets
        best = raw[:, calibration_map.trained].max(axis=1)
        margins = (np.maximum(best - raw[rows, k], 0) for k in (first, second))
        factor, logs = calibration_map.slope_between(*margins), logs + calibration_map.shifts
    with np.errstate(invalid="ignore"):  # between two classes that are both ruled out
        prior = logs[first] - logs[second] + factor * (constants[first] - constants[second])
    return lead, factor, prior


def importance(model: Model, block: Block, n_jobs: int | None = None) -> Floats:
    """The mean size of each column's evidence in nats, over a seeded sample of the rows."""
    if not len(block):
        raise InputError("Importance is measured on rows, and the table has none. Give it some.")
    most = min(max(IMPORTANCE_VALUES // len(model.schema.names), 50), IMPORTANCE_ROWS)
    if len(block) > most:
        block = block[random_rows(len(block), most)]
    evidence = _by_column(model, block, Policy(model), n_jobs).evidence
    sizes: Floats = np.abs(evidence).clip(0, CERTAIN).mean(axis=0)
    return sizes
