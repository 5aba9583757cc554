"""Charts as inline SVG, for the `figure` macro. Formats are Python's, such as `.0%`.

A series takes its colour from its position, so give series in the same order throughout a page. Those named in `muted`
are baselines, and are grey.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from io import StringIO
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from horse_pipeline.betting.scores import MARKET, Estimate
from horse_pipeline.reports.page import show

COLOURS = ("#0b7a5c", "#d9661f", "#2f6fc0", "#b8409a", "#b39200", "#6c4fc4", "#2aa5b8", "#c23636")
GREYS = ("#1c2321", "#9aa39f")
DASHES = ("solid", "dashed", "dotted")
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "X": "✖", "*": "★"}
"""Matplotlib's name for each shape, and its sign in a legend."""
WIDTH_IN, HEIGHT_IN = 5.2, 3.3
MOST_DOTS = 1200
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "horse-pipeline",
    "text.parse_math": False,
    "font.size": 10.5,
    "text.color": "#1c2321",
    "axes.labelcolor": "#5b6661",
    "axes.edgecolor": "#c5cbc6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eceeea",
    "xtick.color": "#5b6661",
    "ytick.color": "#5b6661",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
THEMED = {colour: f"var(--c{n})" for n, colour in enumerate(COLOURS)} | {
    "#1c2321": "var(--ink)",
    "#5b6661": "var(--soft)",
    "#9aa39f": "var(--faint)",
    "#c5cbc6": "var(--faint)",
    "#eceeea": "var(--rule)",
    "#ffffff": "var(--card)",
}
"""Each colour's variable in theme.css, which follows the reader's light or dark mode."""
LINE_KEY = Markup('<span><i style="color:{colour};border-top-style:{dash}"></i>{name}</span>')
MARKER_KEY = Markup('<span><b style="color:{colour}" aria-hidden="true">{sign}</b> {name}</span>')

Styles = dict[str, dict[str, Any]]


@matplotlib.rc_context(STYLE)
def lines(
    series: Mapping[str, tuple[Any, Any]],
    x_label: str = "",
    y_label: str = "",
    *,
    x_format: str = "g",
    y_format: str = "g",
    level: float | None = None,
    muted: Collection[str] = (MARKET,),
) -> Markup:
    """A line through each series' (xs, ys). The xs may be dates, and the ys `Estimate`s, whose intervals are shaded."""
    axes, styles = _axes(x_label, y_label, x_format, y_format), _styles(series, muted)
    for name, (xs, ys) in series.items():
        xs, ys = np.asarray(xs), np.asarray(ys, dtype=float)
        if xs.dtype.kind in "MO":
            xs, locator = date2num(xs), AutoDateLocator(minticks=3, maxticks=7)
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False))
        elif xs.dtype.kind in "iu":
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        if ys.ndim == 2:
            axes.fill_between(xs, ys[:, 1], ys[:, 2], color=styles[name]["color"], alpha=0.13, linewidth=0)
            ys = ys[:, 0]
        style: dict[str, Any] = styles[name] | {"marker": "o" if len(xs) <= 20 else ""}
        axes.plot(xs, ys, linewidth=1.5, markersize=3.5, **style)
    if level is not None:
        axes.axhline(level, color=GREYS[1], linewidth=0.8, zorder=1)
    return _svg(axes, styles, LINE_KEY)


@matplotlib.rc_context(STYLE)
def bars(
    labels: Sequence[str],
    series: Mapping[str, Sequence[Estimate | float]],
    x_label: str = "",
    *,
    x_format: str = "g",
    muted: Collection[str] = (MARKET,),
) -> Markup:
    """Horizontal bars, one for each label and series, with whiskers for `Estimate`s."""
    height_in = 0.8 + len(labels) * (0.13 + 0.13 * len(series))
    axes, styles = _axes(x_label, "", x_format, "g", height_in), _styles(series, muted)
    thickness = 0.75 / max(len(series), 1)
    for n, (name, values) in enumerate(series.items()):
        estimates = [value if isinstance(value, Estimate) else Estimate(value) for value in values]
        value, low, high = np.array(estimates, dtype=float).reshape(-1, 3).T
        middles = np.arange(len(labels)) + (n - (len(series) - 1) / 2) * thickness
        axes.barh(middles, value, thickness * 0.9, color=styles[name]["color"], alpha=0.65)
        axes.hlines(middles, low, high, color=GREYS[0], linewidth=1.1)
        if len(series) > 1:
            shape, colour = styles[name]["marker"], styles[name]["color"]
            axes.plot(value, middles, shape, color=colour, markersize=9, markeredgecolor="#ffffff")
    axes.axvline(0, color=GREYS[1], linewidth=0.8)
    axes.set(yticks=range(len(labels)), yticklabels=_short(labels), ylim=(len(labels) - 0.4, -0.6))
    axes.grid(False, axis="y")
    return _svg(axes, styles)


@matplotlib.rc_context(STYLE)
def scatter(
    series: Mapping[str, tuple[Any, Any]],
    x_label: str = "",
    y_label: str = "",
    *,
    x_format: str = "g",
    y_format: str = "g",
    diagonal: bool = False,
    is_log: bool = False,
    muted: Collection[str] = (MARKET,),
) -> Markup:
    """A dot for each of a series' (xs, ys), or for an even sample of very many. `Estimate`s get whiskers."""
    axes, styles = _axes(x_label, y_label, x_format, y_format), _styles(series, muted)
    for name, (xs, ys) in series.items():
        step, colour = 1 + len(xs) // MOST_DOTS, styles[name]["color"]
        xs, ys = np.asarray(xs, dtype=float)[::step], np.asarray(ys, dtype=float)[::step]
        if ys.ndim == 2:
            axes.vlines(xs, ys[:, 1], ys[:, 2], color=colour, linewidth=1)
            ys = ys[:, 0]
        size, alpha = (6, 1) if len(xs) < 100 else (3.5, 0.35)
        axes.plot(xs, ys, styles[name]["marker"], color=colour, markersize=size, markeredgewidth=0, alpha=alpha)
    if is_log:
        axes.loglog()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_locator=NullLocator())
    if diagonal:
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        ends = (max(left, bottom), min(right, top))
        axes.plot(ends, ends, color=GREYS[1], linewidth=0.8, zorder=1, scalex=False, scaley=False)
    return _svg(axes, styles)


@matplotlib.rc_context(STYLE)
def heat_map(
    rows: Sequence[str], columns: Sequence[str], values: Any, *, value_format: str = ".2f", limit: float | None = None
) -> Markup:
    """A matrix with its values written in: green above 0, red below, deepest at `limit`, and blank for NaN."""
    cells = np.ma.masked_invalid(np.asarray(values, dtype=float))
    limit = limit or np.abs(cells.filled(0)).max(initial=0) or 1
    size_in = (max(WIDTH_IN, 1.9 + 0.48 * len(columns)), 1.3 + 0.32 * len(rows))
    axes = Figure(size_in, layout="constrained").subplots()
    shades = matplotlib.colors.LinearSegmentedColormap.from_list("", ["#b0392b", "#f7f7f3", COLOURS[0]])
    axes.pcolormesh(cells, cmap=shades, vmin=-limit, vmax=limit, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(~np.ma.getmaskarray(cells)):
        value = float(cells[row, column])
        ink = "#fefefe" if abs(value) > 0.65 * limit else "#111111"  # not themed, like the cell behind it
        axes.text(column + 0.5, row + 0.5, show(value, value_format), ha="center", va="center", color=ink, size=9.5)
    axes.set_xticks(np.arange(len(columns)) + 0.5, _short(columns), rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(rows)) + 0.5, _short(rows))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return _svg(axes, {})


def _axes(x_label: str, y_label: str, x_format: str, y_format: str, height_in: float = HEIGHT_IN) -> Axes:
    axes = Figure((WIDTH_IN, height_in), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    for axis, spec in ((axes.xaxis, x_format), (axes.yaxis, y_format)):
        axis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
        axis.set_major_formatter(partial(_tick_label, spec))
    axes.grid(True)
    return axes


def _tick_label(spec: str, tick: float, _position: int) -> str:
    """Rounded, since a tick at zero can be a speck below it."""
    return show(round(float(tick), 12) + 0.0, spec)


def _styles(names: Iterable[str], muted: Collection[str]) -> Styles:
    """Series differ in their dashes and markers as well as in colour."""
    bright = ({"color": colour, "linestyle": dash} for colour, dash in zip(cycle(COLOURS), cycle(DASHES)))
    grey = cycle({"color": colour, "linestyle": dash} for dash in DASHES for colour in GREYS)
    return {
        name: next(grey if name in muted else bright) | {"marker": marker}
        for name, marker in zip(names, cycle(MARKERS))
    }


def _short(labels: Sequence[str]) -> list[str]:
    """A long label would leave no room for the chart."""
    return [label if len(label) <= 32 else label[:31] + "…" for label in labels]


def _svg(axes: Axes, styles: Styles, key: Markup = MARKER_KEY) -> Markup:
    """The chart, and a legend in HTML, which wraps on a narrow screen."""
    text = StringIO()
    axes.figure.canvas.print_figure(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = "<svg" + text.getvalue().partition("<svg")[2]
    drawing = Markup(re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: THEMED.get(colour[0], colour[0]), svg))
    entries = [
        key.format(colour=THEMED[style["color"]], dash=style["linestyle"], sign=MARKERS[style["marker"]], name=name)
        for name, style in styles.items()
        if name
    ]
    return drawing + Markup('<div class="legend">{}</div>').format(Markup().join(entries))
