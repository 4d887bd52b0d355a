"""The colours that drawings and charts share."""

from nasrepo.repo_core.spaces import Space

INK, WIRE, PLAIN, ACCENT, CONTRAST = "#1d2433", "#667085", "#98a2b3", "#2a62c9", "#e0620d"
_PALETTE = (
    "#8d6e63",
    "#1f9e78",
    "#2a62c9",
    "#e0620d",
    "#a04fc4",
    "#d6336c",
    "#12a5c4",
    "#c9a100",
    "#6a9a1f",
    "#5a55d6",
)
_TINT = 0.2


def series_colour(number: int) -> str:
    return _PALETTE[(number + 2) % len(_PALETTE)]


def operation_colour(space: Space, name: str) -> str:
    drawn = [each for each in space.operations if each not in space.zeros]
    return _PALETTE[(drawn.index(name) + (len(drawn) < 4)) % len(_PALETTE)]


def tint(colour: str) -> str:
    """A version of the colour that is pale enough to write on."""
    return (
        "#" + bytes(round(255 - _TINT * (255 - part)) for part in bytes.fromhex(colour[1:])).hex()
    )
