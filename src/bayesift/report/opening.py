"""The report's first screen: the answer, and the main points."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesift import text
from bayesift.arrays import Flags, ratio
from bayesift.report import reliability
from bayesift.report.parts import Answer, Bullets
from bayesift.report.phrases import quoted, share
from bayesift.report.study import Study
from bayesift.text import counted, joined
from bayesift.validation.curves import Ranked
from bayesift.validation.date_check import ForwardDifference
from bayesift.validation.decisions import DecisionOutcomes
from bayesift.validation.intervals import SIGNIFICANCE, effective_units
from bayesift.validation.thresholds import RATES

TOP_SHARES = 0.01, 0.05, 0.1, 0.25  # of the rows; the first that could hold the rare ones twice
CLEAR = 1.645  # standard errors, for a one-sided test at 5%


class RareRates(NamedTuple):
    """How well the rare classes, taken together, are found.

    `recall` and `precision` are those of the decisions. `in_top` is the recall among the `top`
    share of the rows when they are ranked by probability; both are 0 for a model that gives none.
    The ranking `may_be_luck` if a Mann-Whitney test cannot tell it from chance.
    """

    recall: float
    precision: float
    top: float
    in_top: float
    may_be_luck: bool

    @property
    def by_ranking(self) -> bool:
        """Whether the ranking finds the rows, though the decisions miss most."""
        return self.top > 0 and not self.may_be_luck and self.recall < min(self.in_top, 0.5)


def answer(study: Study) -> Answer:
    """Accuracy says little of a rare class, and is not what given costs aim at."""
    result = study.result
    subject = f"The {result.name} model"
    if study.comparison:
        subject = f"Of {len(study.comparison.results)} models, {result.name} ranks first. It"
    accuracy = "accuracy" + result.statistics.basis
    tiles = [(text.percent(result.accuracy), accuracy, _remark(result.accuracy_interval))]
    if result.points and study.sizes.all():
        words = _at_threshold(study)
        tiles[:0] = [
            (text.percent(getattr(result.statistics, name)), name, _remark(result.intervals[name]))
            for name in RATES[:2]
        ]
    elif study.has_rare_classes:
        rates = _rare_rates(study)
        words, rows = _rare_answer(study, rates), f"of {_rare_rows(study)}"
        if rates.by_ranking:
            tiles[:0] = [(share(rates.in_top), f"in its top {rates.top:.0%}", rows)]
        elif not math.isnan(rates.precision):
            tiles[:0] = [(share(rates.precision), "right", "of the rows that it flags")]
        tiles.insert(int(rates.by_ranking), (share(rates.recall), "flagged", rows))
    else:
        words = _cost(study) or _accuracy(study)
        mistakes = text.count(study.mistakes.sum())
        tiles += [
            (mistakes, "misclassified", f"of {counted(result.weight, 'row')}"),
            (text.decimal(result.kappa, 3), "kappa", "0 is chance, 1 is perfect"),
        ]
    if not np.isnan(result.auc):
        area = partial(text.decimal, digits=3)
        tiles.append((area(result.auc), "area under ROC", _remark(result.auc_interval, area)))
    warning = "These are training rows, so every score here is flattered. "
    return Answer(f"{warning * result.origin.has_training_rows}{subject} {words}", tiles)


def _remark(ends: tuple[float, float], written: Callable[[float], str] = text.percent) -> str:
    return f"95% interval {text.interval(ends, written)}"


def main_points(study: Study) -> Bullets:
    result = study.result
    dated = [each for each in result.findings if isinstance(each, ForwardDifference)]
    points = [each.sentence(quoted) for each in dated]
    points += [result.subgroups["by_group"].verdict(quoted)] if result.by_group is not None else []
    if study.has_rare_classes and not result.points:
        if cost := _cost(study):
            points.append(f"It {cost}")
        elif result.model is not None and _rare_rates(study).by_ranking:
            points.append(
                "It answers with the most probable class, which is seldom a rare one. It flags "
                "more if you say how much worse a miss is than a false alarm, with --costs (costs= "
                "in Python), or how many to find, with --sensitivity."
            )
    if not (study.has_rare_classes or result.points) or len(study.names) > 2:
        points.append(_weak_spot(study))
    if result.statistics.at_priors:
        points.append(
            "Accuracy, precision and all else that depends on how common the classes are hold at "
            "the given priors, not at this table's shares. Counts are those of the table."
        )
    if result.probabilistic:
        points.append(reliability.verdict(study))
    if result.model is not None and not study.beats_chance:
        points.append("The model is not shown to beat chance, so no column is called important.")
    elif result.model is not None:
        names = [result.model.schema.names[at] for at in study.leading(3) if study.importance[at]]
        points += [f"The model relies most on {joined(list(map(quoted, names)))}."] * bool(names)
    points += [study.comparison.verdict()] if study.comparison else []
    told = [each.sentence() for each in dated]
    points += [each for each in study.findings if isinstance(each, str) and each not in told]
    if notices := result.origin.notices:
        points.append(f"The data checks left {counted(len(notices), 'notice')}, listed below.")
    return Bullets(list(filter(None, points)))


def _accuracy(study: Study) -> str:
    result, statistics = study.result, study.result.statistics
    guess = f"always answering {quoted(study.names[study.shares.argmax()])}"
    baseline = share(statistics.no_information_rate)
    if statistics.accuracy_p_value < SIGNIFICANCE:
        verdict = f"By comparison, {guess} would be right for {baseline}."
    elif result.accuracy > statistics.no_information_rate:
        verdict = f"That could be luck: {guess} would be right for {baseline}."
    else:
        verdict = f"That is no better than {guess}, which would be right for {baseline}."
    return (
        f"gives the right class for {share(result.accuracy)} of rows {study.unseen}"
        f"{study.basis}. {verdict}"
    )


def _at_threshold(study: Study) -> str:
    statistics, name = study.result.statistics, quoted(study.names[study.positive or 0])
    words = (
        f"finds {share(statistics.sensitivity)} of the {name} rows {study.unseen}, and "
        f"clears {share(statistics.specificity)} of the others."
    )
    if math.isnan(statistics.precision):
        return words
    return f"{words} Of its flags, {share(statistics.precision)} are right{statistics.basis}."


def _cost(study: Study) -> str:
    """Nothing unless costs were given."""
    if study.result.stakes.costs is None:
        return ""
    outcomes = next(each for each in study.result.findings if isinstance(each, DecisionOutcomes))
    return (
        f"decides at a mean cost of {outcomes.mean_cost:.3g} on rows {study.unseen}. "
        f"The best fixed decision would cost {outcomes.blind_cost:.3g}."
    )


def _rare(study: Study) -> Flags:
    """All classes but the largest."""
    rare: Flags = np.arange(len(study.names)) != study.shares.argmax()
    return rare


def _rare_rows(study: Study) -> str:
    if len(study.names) == 2:
        return f"the {quoted(study.names[study.shares.argmin()])} rows"
    return f"the rows that are not {quoted(study.names[study.shares.argmax()])}"


def _rare_rates(study: Study) -> RareRates:
    """A row is found if it gets its own class."""
    table, rare = study.result.confusion * ratio(study.shares, study.sizes), _rare(study)
    hits, flagged = float(table.diagonal()[rare].sum()), float(table[rare].sum())
    recall = hits / float(study.shares[rare].sum())
    ranked = _top_ranked(study) if study.result.probabilistic else (0.0, 0.0, False)
    return RareRates(recall, hits / flagged if flagged else math.nan, *ranked)


def _rare_answer(study: Study, rates: RareRates) -> str:
    rows = _rare_rows(study)
    rare = f"{share(1 - study.shares.max())} of all{study.result.statistics.basis}"
    rarity = f"The{rows.removeprefix('the')} are {rare}."
    top = f"the {rates.top:.0%} of rows that it rates highest"
    right = f", and {share(rates.precision)} of its flags are right" * (rates.recall > 0)
    if rates.may_be_luck:
        return f"shows no clear sign of finding {rows}: how it ranks them could be luck. {rarity}"
    if rates.by_ranking:
        return (
            f"finds {share(rates.in_top)} of {rows} among {top}. {rarity} "
            f"By itself it flags {share(rates.recall) if rates.recall else 'none'} of them{right}."
        )
    ranked = f" Among {top} are {share(rates.in_top)} of them." * (rates.top > 0)
    return f"finds {share(rates.recall)} of {rows}{right}. {rarity}{ranked}"


def _top_ranked(study: Study) -> tuple[float, float, bool]:
    """The `top`, `in_top` and `may_be_luck` of `RareRates`. The test is over independent units,
    and its variance is doubled where cross-validation ties the rows together."""
    (_, labels, weights), result = study.held_out, study.result
    rare = _rare(study)
    *_, true, false = ranked = Ranked.of(study.ranking @ rare, rare[labels], weights)
    if math.isnan(ranked.area):
        return 0, 0, False
    enough = [each for each in TOP_SHARES if each >= 2 * study.shares[rare].sum()]
    top = min(enough, default=TOP_SHARES[-1])
    in_top = np.interp(top * (true[-1] + false[-1]), true + false, true / true[-1])
    groups = None if result.data.groups is None else result.data.groups[study.held_out_rows[0]]
    sizes = [effective_units(weights * side, groups) for side in (rare[labels], ~rare[labels])]
    variance = (1 / sizes[0] + 1 / sizes[1]) / 12 * (2 if result.test_share else 1)
    return top, float(in_top), ranked.area - 0.5 <= CLEAR * math.sqrt(variance)


def _weak_spot(study: Study) -> str:
    by_class = list(study.result.statistics.by_class.values())
    if not study.mistakes.any():
        return "It made no mistake on these rows, which does not mean that it never will."
    if study.positive is not None and study.sizes[study.positive]:
        scores, name = by_class[study.positive], quoted(study.names[study.positive])
        if np.isnan(scores["precision"]):
            return f"It never answers {name}, and so finds none of those rows."
        return (
            f"It finds {share(scores['recall'])} of the {name} rows, and when it answers {name} "
            f"it is right {share(scores['precision'])} of the time."
        )
    worst = int(np.nanargmin([scores["recall"] for scores in by_class]))
    return (
        f"The hardest class is {quoted(study.names[worst])}: {share(by_class[worst]['recall'])} "
        "of its rows are found, and the others are most often taken for "
        f"{quoted(study.names[study.mistakes[:, worst].argmax()])}."
    )
