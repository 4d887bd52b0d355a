"""What all plots share."""

from typing import Any

# Users' names stay text: with math parsing, a `$` in one would be typeset or raise an error.
STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
