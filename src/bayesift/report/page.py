"""Results as one HTML file to hand to a colleague."""

import os
from collections.abc import Iterable
from typing import Any

from bayesift.atomic import replacing
from bayesift.report import monitoring, words
from bayesift.report.chapters import contents
from bayesift.report.html import render
from bayesift.report.parts import Part
from bayesift.report.study import Study
from bayesift.validation.assessment import Assessment


def write_report(result: Any, path: str | os.PathLike[str], *, identifiers: bool = False) -> None:
    """Write the result of `evaluate`, `compare` or `assess` as one HTML page that stands alone.

    The page opens with the answer in plain words. It gives rows by number, names nobody, and holds
    no record.

    Parameters
    ----------
    result : Evaluation, Comparison or Assessment
        A comparison's page describes its best model, beside the ranking.
    path : str or path-like
        The file to write. An older one is replaced only once the new one is complete.
    identifiers : bool
        Also show the identifiers of the worst-classified rows, and the cells that notices quote.

    Returns
    -------
    None
    """
    if isinstance(result, Assessment):
        title, subtitle = monitoring.title(result)
        write_sections(title, monitoring.contents(result, identifiers), path, subtitle)
        return
    study = Study.of(result)
    title, subtitle = words.title(study)
    write_sections(title, contents(study, identifiers), path, subtitle)


def write_sections(
    title: str, sections: Iterable[Part], path: str | os.PathLike[str], subtitle: str = ""
) -> None:
    """Write sentences, tables, headings and Matplotlib figures as a page in the report's style.

    A figure's label (`figure.set_label`) is its caption.
    """
    with replacing(path) as scratch:
        scratch.write_text(render(title, subtitle, sections), encoding="utf-8")
