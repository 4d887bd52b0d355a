"""SVG elements. Whatever is not Markup is escaped."""

from collections.abc import Iterable

from markupsafe import Markup


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """`stroke_width=1` is `stroke-width="1"`, `class_` is `class`, and None is left out."""
    pairs = Markup().join(
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), _short(value))
        for key, value in attributes.items()
        if value is not None
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, Markup().join(children))


def svg(width: float, height: float, label: str, *children: str, **attributes: object) -> Markup:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", *children, viewBox=box, role="img", aria_label=label, **attributes)


def coordinates(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{_short(x)},{_short(y)}" for x, y in points)


def _short(value: object) -> object:
    return f"{round(value, 1):g}" if isinstance(value, float) else value
