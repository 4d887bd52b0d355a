"""A cell's picture as SVG, PNG or PDF."""

from typing import IO

from markupsafe import Markup

from nasrepo.reports.cell_picture import BOX_HEIGHT, FONT_SIZE, Picture
from nasrepo.reports.colours import INK, PLAIN, WIRE, tint
from nasrepo.reports.svg import coordinates, svg, tag

_DEAD_OPACITY = 0.3
_PIXELS_PER_INCH, _PNG_DPI = 96, 288


def as_svg(picture: Picture, label: str) -> Markup:
    def wires(dead: bool) -> Markup:
        own = [wire for wire in picture.wires if wire.dead == dead]
        lines = (f"M{coordinates(wire.points[:1])}C{coordinates(wire.points[1:])}" for wire in own)
        heads = (f"M{coordinates(wire.arrowhead)}z" for wire in own)
        dashes = "3 3" if dead else None
        return tag(
            "g",
            tag("path", d="".join(lines), fill="none", stroke=WIRE, stroke_dasharray=dashes),
            tag("path", d="".join(heads), fill=WIRE),
            opacity=_DEAD_OPACITY if dead else None,
        )

    boxes = (
        tag(
            "g",
            tag("title", box.name),
            tag(
                "rect",
                x=box.x,
                y=box.y - BOX_HEIGHT / 2,
                width=box.width,
                height=BOX_HEIGHT,
                rx=_rounding(box.colour),
                fill=tint(box.colour),
                stroke=box.colour,
            ),
            tag("text", box.label, x=box.x + box.width / 2, y=box.y + 3.7),
            opacity=_DEAD_OPACITY if box.dead else None,
        )
        for box in picture.boxes
    )
    captions = (
        tag("text", text, x=x, y=y + 3.7, text_anchor="start", font_weight="bold", fill=WIRE)
        for (x, y), text in picture.captions
    )
    return svg(
        picture.width,
        picture.height,
        label,
        *map(wires, sorted({wire.dead for wire in picture.wires}, reverse=True)),
        *boxes,
        *captions,
        xmlns="http://www.w3.org/2000/svg",
        style=f"width:{picture.width:.0f}px",
        font_family="Helvetica, Arial, sans-serif",
        font_size=FONT_SIZE,
        text_anchor="middle",
        fill=INK,
    )


def write(picture: Picture, label: str, file: IO[bytes], kind: str) -> None:
    if kind == "svg":
        file.write(f"{as_svg(picture, label)}\n".encode())
        return
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
    from matplotlib.path import Path

    figure = Figure(figsize=(picture.width / _PIXELS_PER_INCH, picture.height / _PIXELS_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, picture.width), ylim=(picture.height, 0))
    axes.set_axis_off()
    points = 72 / _PIXELS_PER_INCH
    font = {"size": 0.93 * FONT_SIZE * points, "va": "center_baseline", "parse_math": False}
    for wire in picture.wires:
        alpha, style = (_DEAD_OPACITY, "--") if wire.dead else (1, "-")
        path = Path(wire.points, [Path.MOVETO] + [Path.CURVE4] * (len(wire.points) - 1))
        axes.add_patch(PathPatch(path, fill=False, color=WIRE, lw=points, ls=style, alpha=alpha))
        axes.add_patch(Polygon(wire.arrowhead, color=WIRE, lw=0, alpha=alpha))
    for box in picture.boxes:
        alpha, corner = _DEAD_OPACITY if box.dead else 1, (box.x, box.y - BOX_HEIGHT / 2)
        shape = f"round,pad=0,rounding_size={_rounding(box.colour)}"
        colours = {"fc": tint(box.colour), "ec": box.colour, "lw": points, "alpha": alpha}
        axes.add_patch(FancyBboxPatch(corner, box.width, BOX_HEIGHT, shape, **colours))  # type: ignore[arg-type]
        axes.text(box.x + box.width / 2, box.y, box.label, font, ha="center", c=INK, alpha=alpha)
    for (x, y), text in picture.captions:
        axes.text(x, y, text, font, color=WIRE, weight="bold")
    # A large cell gets fewer dots, so that its image fits in memory.
    dpi = min(_PNG_DPI, 8000 * _PIXELS_PER_INCH / max(picture.width, picture.height))
    figure.savefig(file, format=kind, dpi=dpi)


def _rounding(colour: str) -> float:
    return BOX_HEIGHT / 2 if colour == PLAIN else 4
