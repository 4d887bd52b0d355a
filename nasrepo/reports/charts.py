"""Charts as inline SVG. Their size does not grow with the number of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil, floor, log10

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import COUNT, FRACTION, Metric
from nasrepo.reports.colours import ACCENT, WIRE
from nasrepo.reports.number_text import count
from nasrepo.reports.svg import coordinates, svg, tag

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 16, 10, 42
_SHADES = 5


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    text: Callable[[float], str] = count
    log: bool = False
    whole: bool = False
    marks: Sequence[float] = ()

    @staticmethod
    def around(
        values: ArrayLike, label: str, metric: Metric | None = None, *, whole: bool = False
    ) -> "Axis":
        """An axis that covers the values with a margin. Widely spread costs get a log scale."""
        low, high = float(np.asarray(values).min()), float(np.asarray(values).max())
        text: Callable[[float], str] = count
        if metric and metric.unit == FRACTION:
            text = _percent
        elif metric and metric.unit not in (COUNT, "number"):
            label += f" ({metric.unit})"
        if metric and metric.is_cost and high > 30 * low > 0:
            room = (high / low) ** 0.04
            return Axis(label, low / room, high * room, text, log=True)
        room = 0.04 * (high - low) or (0.5 if whole else 0.01 * abs(high) or 1)
        return Axis(label, low - room, high + room, text, whole=whole)

    def shares(self, values: ArrayLike) -> Array:
        """The values' positions along the axis, from 0 at its low end to 1 at its high end."""
        scale = np.log if self.log else np.asarray
        low, high = scale([self.low, self.high])
        return (scale(np.asarray(values, np.float64)) - low) / (high - low)

    def ticks(self) -> list[float]:
        ticks = list(self.marks)
        if self.log and not ticks:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            steps = (1, 3) if len(powers) < 6 else (1,)
            ticks = [
                step * 10.0**power for power in powers[:: len(powers) // 9 + 1] for step in steps
            ]
        locator = MaxNLocator(8, steps=[1, 2, 5, 10], integer=self.whole, min_n_ticks=1)
        ticks = ticks or [round(float(x), 12) + 0 for x in locator.tick_values(self.low, self.high)]
        return [each for each in ticks if self.low <= each <= self.high]


def _percent(value: float) -> str:
    return f"{round(100 * value, 6):g}%"


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    note: str = ""
    width: int = 520
    height: int = 270
    legend: list[tuple[str, str]] = field(default_factory=list)
    _marks: list[Markup] = field(default_factory=list)

    def bars(self, edges: Array, heights: Array, titles: Sequence[str]) -> None:
        lefts, tops = self._place(edges, heights)
        floor = self.height - _BOTTOM
        for (left, right), top, title in zip(pairwise(lefts), tops, titles, strict=True):
            if top < floor:
                size = {"width": right - left - 1, "height": max(floor - top, 1.0)}
                bar = tag("rect", tag("title", title), x=left, y=min(top, floor - 1.0), **size)
                self._marks.append(tag("g", bar, fill=ACCENT, class_="bar"))

    def cloud(self, x: ArrayLike, y: ArrayLike, colour: str = ACCENT) -> None:
        """A dot for each occupied square of a fine grid, the darker the more it holds."""
        inside = (abs(self.x.shares(x) - 0.5) <= 0.5) & (abs(self.y.shares(y) - 0.5) <= 0.5)
        grid, size = (1, 5.5) if inside.sum() < 400 else (2, 3.2)
        columns, rows = (np.rint(each[inside] / grid).astype(int) for each in self._place(x, y))
        squares, counts = np.unique(columns * self.height + rows, return_counts=True)
        shades = np.rint((_SHADES - 1) * np.log(counts) / np.log(counts.max(initial=8)))
        for shade in np.unique(shades):
            dots = (divmod(square, self.height) for square in squares[shades == shade].tolist())
            path = "".join(f"M{column * grid} {row * grid}h0" for column, row in dots)
            least = 0.55 if grid == 1 else 0.3
            opacity = f"{least + (1 - least) * shade / (_SHADES - 1):.2f}"
            style = {"stroke": colour, "stroke_width": size, "stroke_opacity": opacity}
            self._marks.append(tag("path", d=path, stroke_linecap="round", **style))

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        colour: str,
        name: str = "",
        titles: Sequence[str] = (),
        *,
        steps: bool = False,
    ) -> None:
        """With `titles`, each point gets a marker that shows one."""
        points = list(zip(*self._place(x, y), strict=True))
        path = points[:1] + [
            each
            for (_, level), end in pairwise(points)
            for each in [(end[0], level)] * steps + [end]
        ]
        style = {"stroke": colour, "stroke_width": 2, "stroke_linejoin": "round"}
        self._marks.append(tag("polyline", points=coordinates(path), fill="none", **style))
        self._marks += (
            tag("circle", tag("title", title), cx=left, cy=top, r=3.6, fill=colour, class_="dot")
            for (left, top), title in zip(points, titles, strict=False)
        )
        if name:
            self.legend.append((colour, name))

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        lower, upper = (list(zip(*self._place(x, each), strict=True)) for each in (low, high))
        outline = coordinates(lower + upper[::-1])
        self._marks.append(tag("polygon", points=outline, fill=colour, fill_opacity="0.14"))

    def diagonal(self) -> None:
        low, high = max(self.x.low, self.y.low), min(self.x.high, self.y.high)
        if low < high:
            ends = coordinates(zip(*self._place([low, high], [low, high]), strict=True))
            self._marks.append(tag("polyline", points=ends, stroke=WIRE, stroke_dasharray="4 4"))

    def svg(self) -> Markup:
        floor, right = self.height - _BOTTOM, self.width - _RIGHT
        across, up = self.x.ticks(), self.y.ticks()
        lefts, tops = self._place(across, up)
        rules = "".join(f"M{_LEFT} {top:.1f}H{right}" for top in tops)
        notches = "".join(f"M{left:.1f} {floor}v4" for left in lefts)
        middle = (_TOP + floor) / 2
        return svg(
            self.width,
            self.height,
            self.title,
            tag("path", d=rules, class_="grid"),
            tag("path", d=f"M{_LEFT} {floor}H{right}{notches}", class_="axis"),
            *(
                tag("text", self.x.text(each), x=left, y=floor + 17)
                for each, left in zip(across, lefts, strict=True)
            ),
            *(
                tag("text", self.y.text(each), x=_LEFT - 6, y=top + 4, class_="end")
                for each, top in zip(up, tops, strict=True)
            ),
            tag("text", self.x.label, x=(_LEFT + right) / 2, y=self.height - 5, class_="label"),
            tag("text", self.y.label, x=-middle, y=11, transform="rotate(-90)", class_="label"),
            *self._marks,
            class_="chart",
        )

    def _place(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        across, up = self.x.shares(x).clip(0, 1), self.y.shares(y).clip(0, 1)
        return (
            _LEFT + across * (self.width - _LEFT - _RIGHT),
            self.height - _BOTTOM - up * (self.height - _TOP - _BOTTOM),
        )
