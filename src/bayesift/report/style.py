"""The look of the figures: colours, fonts, margins and users' names.

Margins are reckoned from the names and not measured, because a page's text is drawn by the
browser, in fonts that Matplotlib may not have.
"""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, set_cell_size

from bayesift import text
from bayesift.arrays import Floats
from bayesift.table.levels import is_withheld

FULL, HALF = 8.0, 3.85  # widths, in inches
PIXELS_PER_INCH = 104  # a figure of the full width then fills the page's column
INK, GREY, PALE, BLUE, RED = "#1d2733", "#66717e", "#dde2e8", "#0b6aa8", "#c8491b"
# After Okabe and Ito: readers with the common kinds of colour blindness can tell these apart.
COLOURS = (BLUE, "#e08a00", "#00946b", "#c4629c", "#56b4e9", RED, "#5b4a9e", "#7d7d2a")
MARKERS = "os^Dv"
LEAST_DATES = 3  # years, months or days that must start on an axis for its ticks to count them
TICKS: dict[str, Any] = {"color": "#aab3bd", "length": 2.5, "labelcolor": INK, "labelsize": 8}
BLUES = LinearSegmentedColormap.from_list("blues", ["#ffffff", "#6aaad4", "#08456e"])
SIGNED = LinearSegmentedColormap.from_list("signed", [RED, "#ffffff", BLUE])
CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Zen Hei",
)

_SETTINGS = {
    "font.size": 8.5,
    "text.color": INK,
    "axes.edgecolor": "#aab3bd",
    "axes.labelcolor": GREY,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
}
_settings_lock, _is_styled = threading.Lock(), ContextVar("is_styled", default=False)


class Plot(Figure):
    """A figure that a notebook can show without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        with styled():
            self.savefig(image, format="png")
        return image.getvalue(), {"width": pixels(self)}


def pixels(figure: Figure) -> int:
    """The width at which a figure is shown."""
    return round(figure.get_figwidth() * PIXELS_PER_INCH)


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's settings are global, so they are ours only inside this block. Resetting them
    is slow, and is not done again in a block within another."""
    if _is_styled.get():
        yield
        return
    settings = {**_SETTINGS, "font.family": _fonts()}
    with _settings_lock, matplotlib.style.context(settings, after_reset=True):
        token = _is_styled.set(True)
        try:
            yield
        finally:
            _is_styled.reset(token)


@cache
def _fonts() -> list[str]:
    installed = set(get_font_names())
    return ["DejaVu Sans", *[name for name in CJK_FONTS if name in installed][:1]]


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def tidy(name: object) -> str:
    """One line, with control characters spelt out."""
    return text.printable(" ".join(str(name).split()))


def short(name: object, most: int = 40) -> str:
    """A name cut to `most` cells. It loses its middle, as long names often differ at the end."""
    whole = tidy(name)
    if cell_len(whole) <= most:
        return whole
    tail = (most - 1) // 2
    start, end = set_cell_size(whole, most - 1 - tail), set_cell_size(whole[::-1], tail)[::-1]
    return f"{start.rstrip()}…{end.lstrip()}"


def label(name: object, most: int = 26) -> str:
    """A user's name for a figure, where a pair of dollar signs would start a formula."""
    return short(name, most).replace("$", r"\$")


def level(name: str, most: int) -> str:
    """A level's label. The number in the name of a withheld one would read as a count."""
    return "(withheld)" if is_withheld(name) else label(name, most)


def inches(labels: Sequence[str], size: float = 8.5) -> float:
    """The room that the widest label needs."""
    cells = (cell_len(each) + 0.25 * sum(map(str.isupper, each)) for each in labels)
    return (max(cells, default=0) * 0.58 + 0.3) * size / 72


def panels(
    count: int,
    across: int,
    width: float,
    height: float,
    margins: tuple[float, float, float, float] = (0.62, 0.15, 0.32, 0.5),
    key: Sequence[tuple[str, str]] = (),
) -> tuple[Figure, list[Axes]]:
    """A figure `width` wide, with axes `height` high. Each has its own left, right, top and
    bottom margin, in inches. `key` lists the (label, colour) of their legend."""
    left, right, top, bottom = margins
    down, cell = -(-count // across), width / across
    columns = max(int((width - 0.3) / (inches([name for name, _ in key]) + 0.45)), 1)
    keyed, each = (-(-len(key) // columns) * 0.185 + 0.08) * bool(key), top + height + bottom
    total, above = down * each + keyed, down > 1
    figure, axes = Plot(figsize=(width, total), dpi=144), []
    for at in range(count):
        x, y = at % across * cell + left, total - keyed * above - (at // across + 1) * each
        box = x / width, (y + bottom) / total, (cell - left - right) / width, height / total
        axes.append(panel := figure.add_axes(box))
        panel.tick_params(labelfontfamily=_fonts(), **TICKS)
    if key:
        handles = [Line2D([], [], color=shade, marker="s", linestyle="") for _, shade in key]
        spacing: dict[str, Any] = {"handletextpad": 0.2, "columnspacing": 1.2, "borderaxespad": 0}
        legend = figure.legend(
            handles,
            ["-"] * len(key),
            loc="upper left" if above else "lower center",
            ncols=columns,
            **spacing,
        )
        for entry, (name, _) in zip(legend.get_texts(), key, strict=True):
            entry.set_text(name)  # a legend would drop a name that starts with an underscore
    return figure, axes


def unit_square(axes: Axes, title: str, across: str, up: str) -> None:
    """Both axes as shares, from 0 to 100%."""
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up, title=title)
    for axis in (axes.xaxis, axes.yaxis):
        percent_axis(axis)
        axis.set_ticks(np.linspace(0, 1, 5))
    axes.grid()


def percent_axis(axis: Axis, bins: int = 5) -> None:
    """Round shares as ticks, in up to `bins` steps. A label has all the digits of its tick."""
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")


def smoothed(values: Floats, width: float, mode: Literal["constant", "symmetric"]) -> Floats:
    """Convolved with a Gaussian kernel whose standard deviation is `width` steps. Beyond the ends
    the values are 0, or mirrored. SciPy has such a filter, but is slow to import."""
    reach = round(4 * width)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.convolve(np.pad(values, reach, mode), kernel / kernel.sum(), "valid")


def name_rows(axes: Axes, labels: Sequence[str], size: float = 8.5) -> None:
    """A label for each of the heights 0, 1, ..., from the top down."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelsize=size)


def room_below(labels: Sequence[str], width: float, size: float = 8.5) -> float:
    """The height of labels along an axis `width` long: 0.2 if they fit level, else upright."""
    need = inches(labels, size)
    return 0.2 if need * len(labels) <= width or need < 0.2 else max(need + 0.08, 0.21)


def name_columns(axes: Axes, labels: Sequence[str], size: float = 8.5) -> None:
    """A label for each of the positions 0, 1, ..., turned upright where they would collide."""
    width = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    upright: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "center"}
    turn = upright if room_below(labels, width, size) > 0.2 else {}
    axes.set_xticks(range(len(labels)), labels, rotation_mode="anchor", **turn)
    axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.tick_params(axis="x", length=0, labelsize=size)


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and an exponent only for the very large or small."""
    if value and not 1e-4 <= abs(value) < 1e13:
        return f"{value:.{digits}g}"
    return f"{value:,.0f}" if abs(value) >= 10**digits / 10 else f"{value:z.{digits}g}"


def numbers(values: Iterable[float]) -> list[str]:
    """Round values, such as ticks, with all the digits that they have."""
    return [f"{value:z,.12g}" for value in values]


def number_axis(axis: Axis, room: float, dated: bool = False) -> list[str]:
    """Up to six ticks, written out in full, on an axis with `room` inches for their labels."""
    low, high = axis.get_view_interval()
    for bins in (5, 4, 3, 2, 1):
        ticks, labels = (round_dates if dated else round_numbers)(low, high, bins)
        if inches(labels, 8) * (len(ticks) + 0.5) < room:
            break
    axis.set_ticks(ticks, labels)
    return labels


def round_numbers(
    low: float, high: float, bins: int, whole: bool = False
) -> tuple[Floats, list[str]]:
    """Round values from `low` to `high`, in up to `bins` steps, and their labels."""
    locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole)
    ticks, slack = np.asarray(locator.tick_values(low, high), float), 1e-9 * (high - low)
    inside = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
    return inside, numbers(inside)


def round_dates(low: float, high: float, bins: int) -> tuple[Floats, list[str]]:
    """As `round_numbers`, for days since 1970. The ticks start years, months, days or less."""
    ends = (np.clip([low, high], text.FIRST_DAY, text.LAST_DAY) * 86400).astype("M8[s]")
    for unit in ("Y", "M", "D", "h", "m", "s"):
        before, last = ends.astype(f"M8[{unit}]").astype(int).tolist()
        if last - before >= LEAST_DATES:
            break
    counts, _ = round_numbers(before + 1, max(last, before + 2), bins, whole=True)
    instants = counts.astype(np.int64).astype(f"M8[{unit}]")
    labels = np.datetime_as_string(instants.astype("M8[m]") if unit == "h" else instants)
    return instants.astype("M8[s]").astype(float) / 86400, [d.replace("T", " ") for d in labels]
