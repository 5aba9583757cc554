"""Small line charts as inline SVG, drawn in under a millisecond for pages that are made on request."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from markupsafe import Markup

from horse_pipeline.reports.page import TEMPLATES

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 360, 190, 44, 12, 10, 24


class Series(NamedTuple):
    name: str
    values: Sequence[float | None]
    is_dots: bool = False
    is_baseline: bool = False


def line_chart(labels: Sequence[str], series: Sequence[Series], level: float | None = None) -> Markup:
    """Evenly spaced points, one for each label. A missing value is passed over, and `level` gets a line."""
    known = [value for each in series for value in each.values if value is not None]
    ticks = _ticks(min(known), max(known))
    last = max(len(labels) - 1, 1)

    def x(n: int) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * n / last, 1)

    def y(value: float) -> float:
        return round(TOP + (HEIGHT - TOP - BOTTOM) * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    drawn = [(each, [(x(n), y(v)) for n, v in enumerate(each.values) if v is not None]) for each in series]
    return Markup(
        TEMPLATES.get_template("line_chart.html").render(
            size=(WIDTH, HEIGHT, LEFT, WIDTH - RIGHT),
            ticks=[(y(tick), tick) for tick in ticks],
            labels=[(x(n), labels[n]) for n in sorted({0, (len(labels) - 1) // 2, len(labels) - 1})],
            series=[(each, points) for each, points in drawn if points],
            level=None if level is None else y(level),
        )
    )


def _ticks(low: float, high: float) -> list[float]:
    """Three to six round numbers that span the values."""
    rough = (high - low) / 4 or 1
    unit = 10 ** floor(log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough)
    first = floor(low / step)
    return [round(step * n, 6) for n in range(first, max(ceil(high / step), first + 1) + 1)]
