"""Decisions and their reasons as Polars tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bayesift.arrays import Array, Floats
from bayesift.model.decision import STATUSES, Decided, Policy
from bayesift.model.explanation import Explanation
from bayesift.model.explanation import explain as explain_rows
from bayesift.model.model import Model
from bayesift.model.scorecard import Card
from bayesift.table.block import Block

FEW_ROWS = 64  # bounds the rows that Python picks quicker than Polars starts a query


def prediction_table(
    model: Model,
    block: Block,
    policy: Policy | None = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """What `bayesift predict` writes for a block of rows. Every cell is a number or text."""
    policy = policy or Policy(model)
    decided = policy.with_far_rows.decide(block, n_jobs)
    columns = [_labels("prediction", model, decided.decision)]
    columns += _columns([f"p_{label}" for label in model.classes.tolist()], decided.probabilities)
    if policy.with_far_rows.has_rates:
        columns.append(_status(decided))
    columns += distances(model, block, n_jobs)
    if policy.has_rates:
        candidates = _candidates(pl.Series(model.classes.tolist()).cast(pl.String), decided)
        columns.append(candidates.list.join(" | "))
    if card := Card.of(policy.model):
        columns += card.answers(block)
    if explain:
        reasons = explanation_table(model, explain_rows(model, block, policy, n_jobs))
        columns += reasons.get_columns()[1:]
    return pl.DataFrame(columns)


def distances(model: Model, block: Block, n_jobs: int | None = None) -> list[pl.Series]:
    """The novelty score, for a model of one class, whose probabilities say nothing."""
    if len(model.classes) > 1 or not (novelty := model.calibration and model.calibration.novelty):
        return []

    def write(piece: Block, out: Floats) -> None:
        out[:] = novelty.scores(model.prepare(piece))

    return [pl.Series("distance", model.fill(np.empty(len(block)), write, block, n_jobs))]


def decision_table(model: Model, decided: Decided) -> pl.DataFrame:
    chosen = np.take_along_axis(decided.probabilities, decided.decision[:, None], axis=1)
    prediction, probability = _labels("prediction", model, decided.decision), chosen[:, 0]
    candidates = _candidates(pl.Series(model.classes.tolist()), decided)
    return pl.DataFrame(
        [prediction, pl.Series("probability", probability), _status(decided), candidates]
    )


def explanation_table(model: Model, explanation: Explanation) -> pl.DataFrame:
    """`main_reason` is the column that speaks most for the decision, or null if none does."""
    names, evidence = model.schema.names, explanation.evidence
    reason = pl.Series("main_reason", names).gather(evidence.argmax(axis=1))
    return pl.DataFrame(
        [
            _labels("prediction", model, explanation.decision),
            _labels("runner_up", model, explanation.runner_up),
            pl.Series("log_odds", explanation.log_odds),
            pl.Series("prior", explanation.prior),
            pl.Series("interaction", explanation.interaction),
            reason.scatter(np.flatnonzero(evidence.max(axis=1) <= 0), None),
            *_columns([f"evidence_{name}" for name in names], evidence),
            *(pl.Series(f"words_{n}", words, pl.String) for n, words in explanation.words.items()),
        ]
    )


def importance_table(model: Model, sizes: Floats) -> pl.DataFrame:
    order = np.argsort(-sizes, kind="stable")
    names, sizes = pl.Series(model.schema.names).gather(order), sizes[order]
    return pl.DataFrame({"column": names, "importance": sizes, "share": sizes / (sizes.sum() or 1)})


def _labels(name: str, model: Model, positions: Array) -> pl.Series:
    return _picked(name, model.classes.tolist(), positions)


def _picked(name: str, choices: Sequence[Any], positions: Array) -> pl.Series:
    if 0 < len(positions) <= FEW_ROWS and isinstance(choices[0], str):
        return pl.Series(name, [choices[at] for at in positions.tolist()], pl.String)
    return pl.Series(name, choices).gather(positions)


def _columns(names: list[str], values: Floats) -> list[pl.Series]:
    return [pl.Series(name, column) for name, column in zip(names, values.T, strict=True)]


def _status(decided: Decided) -> pl.Series:
    return _picked("status", STATUSES, decided.status)


def _candidates(labels: pl.Series, decided: Decided) -> pl.Series:
    """A list for each row, in the order of the classes. Grouping in Polars would hang in a forked
    process, so each distinct list is built once, and gathered."""
    bits = np.packbits(np.ascontiguousarray(decided.candidates), axis=1)
    keys = bits[:, 0] if bits.shape[1] == 1 else bits.view(f"V{bits.shape[1]}")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    lists = [labels.gather(np.flatnonzero(decided.candidates[row])) for row in firsts]
    return pl.Series("candidates", lists, pl.List(labels.dtype)).gather(places)
