"""What a network must know of its task."""

from typing import Literal, NamedTuple

Kind = Literal["images", "graphs", "points"]


class Shape(NamedTuple):
    """Inputs are `images` [batch, channels, size, size], `points` [batch, size, channels], or
    `graphs`: features [nodes, channels] and edges [2, edges], sources first."""

    kind: Kind
    channels: int
    classes: int
    size: int = 0
