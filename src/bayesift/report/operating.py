"""The chapters on thresholds, subgroups and time. Each is empty where it does not apply."""

from contextlib import suppress

from bayesift import text
from bayesift.model.operating_point import in_digits
from bayesift.report.parts import Part
from bayesift.report.phrases import quoted
from bayesift.report.plots.operating import decision_curve, forest_plot
from bayesift.report.study import NothingToDraw, Study
from bayesift.report.style import short
from bayesift.text import Table
from bayesift.validation.confusion import title_of
from bayesift.validation.subgroups import LEAST_ROWS, Subgroups


def chapters(study: Study) -> dict[str, list[Part]]:
    groupings = study.result.subgroups
    return {
        "Thresholds": _thresholds(study),
        "Subgroups": _subgroups(study, groupings["by_group"]) if "by_group" in groupings else [],
        "Over time": _periods(study, groupings["by_period"]) if "by_period" in groupings else [],
    }


def _thresholds(study: Study) -> list[Part]:
    result = study.result
    if study.positive is None or not study.sizes[study.positive]:
        return []
    statistics, name = result.statistics, short(study.names[study.positive], 28)
    rows = [
        [title_of(key), text.percent(getattr(statistics, key)), text.interval(ends)]
        for key, ends in result.intervals.items()
    ]
    title = f"Finding {name}{study.basis}"
    parts: list[Part] = [_rule(study), Table(title, ["", "Held out", "95% interval"], rows)]
    with suppress(NothingToDraw):
        parts.append(decision_curve(study))
    return [*parts, *result.top_rows()]


def _rule(study: Study) -> str:
    """How the decisions that the page scores were made."""
    result, name = study.result, quoted(study.names[study.positive or 0])
    if not result.points:
        if result.stakes.costs is not None:
            return "The decisions here are those of least expected cost."
        if result.model is None:
            return "The decisions here are the classifier's own."
        return "The model answers with the most probable class." + (
            " To trade misses against false alarms, give it a threshold, or a sensitivity or "
            "specificity to meet."
        ) * (len(study.names) == 2)
    point = (result.model and result.model.operating_point) or result.points[0]
    words = f"The model answers {name} from a probability of {in_digits(point.threshold)}."
    if point.is_chosen:
        words += f" That was chosen for a {point.aim} of {100 * point.wanted:g}%."
        words += " For the scores here, each fold chose its own from its training rows." * (
            len(result.points) > 1
        )
    return words


def _subgroups(study: Study, grouping: Subgroups) -> list[Part]:
    about = "These are the same held-out answers as above, taken apart. No model is fitted again."
    return [f"{grouping.verdict(quoted)} {about}".strip(), *_compared(study, grouping)]


def _periods(study: Study, grouping: Subgroups) -> list[Part]:
    about = (
        "Each period is named by its start, and was tested by a model of the rows before it. The "
        "earliest rows were only trained on."
    )
    return [about, *_compared(study, grouping)]


def _compared(study: Study, grouping: Subgroups) -> list[Part]:
    parts: list[Part] = []
    if named := grouping.named():
        table = grouping.table(named)
        parts.append(table._replace(rows=[[short(row[0], 28), *row[1:]] for row in table.rows]))
    with suppress(NothingToDraw):
        parts.append(forest_plot(study, grouping))
    if small := len(grouping.records) - len(named):
        parts.append(f"Those with under {LEAST_ROWS} rows are not shown ({small:,} of them).")
    return parts
