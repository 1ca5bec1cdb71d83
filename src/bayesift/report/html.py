"""Parts as one HTML page that needs no other file."""

import io
import re
import warnings
from collections.abc import Iterable
from itertools import count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from bayesift import __version__, text
from bayesift.report.parts import Heading, Part
from bayesift.report.style import pixels, styled, tidy


@styled()
def render(title: str, subtitle: str, parts: Iterable[Part]) -> str:
    """Every text is escaped, and a figure's label becomes its caption."""
    numbers, listed = count(1), list(parts)
    environment = Environment(
        loader=PackageLoader("bayesift.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        parts=listed,
        headings=[part for part in listed if isinstance(part, Heading)],
        version=__version__,
        kind=_kind,
        anchor=lambda heading: re.sub(r"\W+", "-", heading.text.lower()),
        pixels=pixels,
        svg=lambda figure: _inline_svg(figure, next(numbers)),
    )


def _kind(part: Part) -> str:
    if isinstance(part, str):
        return "text"
    return "figure" if isinstance(part, Figure) else type(part).__name__.lower()


def _shown(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return text.printable("\n".join(map(tidy, value.split("\n"))))


def _inline_svg(figure: Figure, number: int) -> Markup:
    """Text stays text, so the browser's fonts draw the scripts that Matplotlib's lack."""
    drawn = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": str(number)}
    for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
        if not axis.get_label_text():  # or every tick would be measured, to place an empty label
            axis.set_label_coords(0, 0)
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawn, format="svg", dpi=144, metadata=unsigned)
    body = drawn.getvalue().partition("<svg ")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every figure numbers its groups from 1
    width, height = figure.get_size_inches() * 72
    opening = Markup('<svg viewBox="0 0 {:.2f} {:.2f}" role="img" aria-label="{}">')
    return opening.format(width, height, tidy(str(figure.get_label())) or "A plot") + Markup(body)
