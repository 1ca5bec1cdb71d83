"""The page of an `Assessment`: drift and the classes' shares, beside any evaluation."""

from collections.abc import Iterable, Iterator

import numpy as np

from bayesift import __version__, text
from bayesift.model.drift import FALSE_ALARMS, GROSS, NOTABLE
from bayesift.report import chapters, opening
from bayesift.report.parts import Answer, Bullets, Heading, Part
from bayesift.report.phrases import quoted, redacted, subtitle
from bayesift.report.plots.drift import drifted_columns
from bayesift.report.study import Study
from bayesift.report.style import short
from bayesift.text import Table, counted, joined
from bayesift.validation.assessment import Assessment

MOST_NAMED, MOST_STEADY = 3, 12  # drifted columns on the first screen; other columns in the table
METHOD = (
    "The population stability index (PSI) compares the shares of rows in the bins of a column's "
    f"training histogram. From {NOTABLE} a change is notable, and from {GROSS} large. A column has "
    "drifted if its change is notable and also beyond chance, by exact tests that together raise a "
    f"false alarm in at most {FALSE_ALARMS:.0%} of runs."
)


def title(seen: Assessment) -> tuple[str, str]:
    """The title and the line under it."""
    target = seen.model.details.get("source", {}).get("target")
    facts = counted(seen.rows, "row"), f"the saved {seen.model.name} model, not refitted"
    heading = f"Predicting {short(target, 60)} on new rows" if target else "A model on new rows"
    return heading, subtitle(seen.source, *facts)


def contents(seen: Assessment, identifiers: bool) -> Iterator[Part]:
    """With labels, the evaluation's page gains two chapters and a line on its first screen."""
    rest: Iterable[Part] = [f"The software was bayesift {__version__}."]
    if seen.evaluation:
        yield opening.answer(study := Study(seen.evaluation))
        yield Bullets([_verdict(seen)], warning=bool(seen.drifted))
        yield opening.main_points(study)
        rest = chapters.chapters(study, identifiers)
    else:
        yield Answer(_verdict(seen), _tiles(seen))
        yield Bullets(["No row has a label, so the model's accuracy on them is not known."])
        files, public = filter(None, [seen.source]), seen.model.schema.names
        if notices := redacted(seen.notices, files, public, identifiers):
            yield Bullets(notices, warning=True)
    yield Heading("Drift")
    yield from seen.unknown_sections()
    yield from _drift(seen)
    if shares := seen.share_sections():
        table, about = shares
        assert isinstance(table, Table)
        rest_of_title = table.title * (table.title != "Class shares")
        yield from (Heading("Class shares"), table._replace(title=rest_of_title), about)
    yield from rest


def _verdict(seen: Assessment) -> str:
    if seen.comparison is None:
        return "Drift was not checked."
    if not seen.drifted:
        return "No column shows drift from the rows that the model was fitted to."
    names, count = [quoted(each.column) for each in seen.drifted], len(seen.drifted)
    if count > MOST_NAMED + 1:
        names[MOST_NAMED:] = [f"{count - MOST_NAMED:,} more"]
    return (
        f"{count:,} of {counted(len(seen.columns), 'column')} {'has' if count == 1 else 'have'} "
        f"drifted from the rows that the model was fitted to: {joined(names)}."
    )


def _tiles(seen: Assessment) -> list[tuple[str, str, str]]:
    tiles = [(f"{len(seen.drifted):,}", "drifted", f"of {counted(len(seen.columns), 'column')}")]
    if scored := [each for each in seen.columns if each.score is not None]:
        most = max(scored, key=lambda each: each.score or 0)
        tiles.append((f"{most.score:.2f}", "highest PSI", f"in {quoted(short(most.column, 24))}"))
    if (shares := seen.prevalence) and not np.isnan(shares.estimate).any():
        k = int(np.abs(shares.estimate - shares.training).argmax())
        k = int(shares.training.argmin()) if len(shares.training) == 2 else k
        name = quoted(short(seen.model.classes[k], 20))
        was = f"{text.percent(shares.training[k])} in training"
        if not np.isnan(shares.low[k]):
            was = f"95% interval {text.interval((shares.low[k], shares.high[k]))}; {was}"
        tiles.append((text.percent(shares.estimate[k]), f"{name}, by estimate", was))
    return tiles


def _drift(seen: Assessment) -> Iterator[Part]:
    yield from [seen.drift_table()._replace(title="")] * bool(seen.drifted)
    if seen.comparison and seen.drifted and not seen.comparison.is_implied:
        yield drifted_columns(seen.comparison, [each.column for each in seen.drifted])
    steady = sorted((c for c in seen.columns if not c.drifted), key=lambda c: -(c.score or 0))
    if steady and all(each.score is not None and each.score < NOTABLE for each in steady):
        yield (
            f"No {'other ' * bool(seen.drifted)}column has a PSI over {steady[0].score:.3f}, which "
            f"is that of {quoted(steady[0].column)}."
        )
    elif steady:
        rows = [each.cells() for each in steady[:MOST_STEADY]]
        more = f": the {MOST_STEADY} of {len(steady):,} with the highest PSI"
        heading = "Columns that show no drift" + more * (len(steady) > MOST_STEADY)
        yield Table(heading, ["Column", "PSI", "Finding"], rows, labels=3)
    yield from seen.limits()
    sampled = len(seen.comparison.numbers) if seen.comparison else seen.rows
    yield METHOD + f" They rest on a random sample of {sampled:,} rows." * (sampled < seen.rows)
