"""Write docs/api.md from the numpydoc docstrings of the public names. Usage: make api.

Annotations and the methods that scikit-learn supplies are left out, so that the page does not
depend on the version of Python or of any library.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bayesift
from bayesift.estimators.base import Classifier
from bayesift.recipes.catalogue import MODELS
from bayesift.validation.assessment import Assessment
from bayesift.validation.comparison import Comparison
from bayesift.validation.confusion import ConfusionStatistics
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.permutation import PermutationTest

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
RESULTS = Evaluation, Comparison, Assessment, ConfusionStatistics, PermutationTest
OPENING = """# API reference

This page is generated from the docstrings by `make api`. Import every name from `bayesift`, except
`Classifier` and the results, which you never construct. The estimators also have scikit-learn's
usual methods, such as `get_params`, `set_params` and, on a transformer, `fit_transform`."""


class Entry(NamedTuple):
    """One item of a section: `names : kind`, and the indented text under it."""

    names: list[str]
    kind: str
    text: str


def chapters() -> dict[str, dict[str, Any]]:
    """The public objects by name, under the titles of the page."""
    public = {name: getattr(bayesift, name) for name in dir(bayesift) if name != "plots"}
    classifiers = {name: public.pop(name) for _, name in MODELS.values()}
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    errors = {name: each for name, each in classes.items() if issubclass(each, Exception)}
    plots = bayesift.plots
    return {
        "Classifiers": {"Classifier": Classifier, **classifiers},
        "Transformers": {name: each for name, each in classes.items() if name not in errors},
        "Functions": {name: each for name, each in public.items() if name not in classes},
        "Results": {each.__name__: each for each in RESULTS},
        "Plots": {f"plots.{name}": getattr(plots, name) for name in sorted(plots.__all__)},
        "Errors and warnings": errors,
    }


def methods(owner: Any) -> dict[str, Any]:
    """The public methods that estimators/ defines. A classifier omits those that all share."""
    shared = () if owner is Classifier else Classifier.__mro__
    bases = [base for base in getattr(owner, "__mro__", ()) if base not in shared]
    names = [name for base in bases for name in vars(base) if not name.startswith("_")]
    members = {name: getattr(owner, name) for name in names}
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and member.__module__.startswith("bayesift.estimators.")
    }


def parameters(documented: Any) -> list[inspect.Parameter]:
    """What a user passes, without annotations. Results and errors are not made by users."""
    if documented in RESULTS or Exception in getattr(documented, "__mro__", ()):
        return []
    given = inspect.signature(documented).parameters.values()
    return [each.replace(annotation=each.empty) for each in given if each.name != "self"]


def sections(documented: Any) -> dict[str, str]:
    """A docstring's text under each heading. The opening paragraphs are under ""."""
    parts = re.split(
        r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(documented.__doc__ or ""), flags=re.M
    )
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries(section: str) -> Iterator[Entry]:
    for head, body in re.findall(r"^(\S.*)((?:\n+ .*)*)", section, flags=re.M):
        names, _, kind = head.partition(" : ")
        yield Entry(names.split(", "), kind, " ".join(body.split()))


def _section(title: str, text: str) -> str:
    if title == "Examples":
        return f"```pycon\n{text}\n```"
    if title == "Returns":
        lines = (f"`{', '.join(e.names)}`. {e.kind} {e.text}".split() for e in entries(text))
        return "Returns " + " ".join(word for line in lines for word in line)
    if title not in ("Parameters", "Attributes"):
        return f"**{title}.** {text}" if title else text
    rows = [f"| {title[:-1]} | Type | Meaning |", "|---|---|---|"]
    for names, kind, meaning in entries(text):
        meaning = meaning.replace(
            "`bayesift.estimators.base.Classifier`", "[`Classifier`](#classifier)"
        )
        cells = ", ".join(f"`{name}`" for name in names), kind, meaning
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def _described(name: str, documented: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} {name}"
    if documented is not Classifier and (given := parameters(documented)):
        yield f"`{name}{inspect.Signature(given)}`"
    yield from (_section(title, text) for title, text in sections(documented).items())
    for method, member in methods(documented).items():
        yield from _described(f"{name}.{method}", member, level + 1)


def page() -> str:
    contents, body = ["| Chapter | Names |", "|---|---|"], []
    for title, members in chapters().items():
        links = (f"[`{name}`](#{name.lower().replace('.', '')})" for name in members)
        contents.append(f"| {title} | {', '.join(links)} |")
        body.append(f"## {title}")
        for name, documented in members.items():
            body += _described(name, documented, 3)
    return "\n\n".join([OPENING, "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
