"""How long work reports on itself without printing."""

import logging
from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done and the work in all."""

note = logging.getLogger("nasrepo").warning
"""Tell the user something that bears on a result."""

inform = logging.getLogger("nasrepo").info
"""Say how a request was understood. The command line shows it, and a program may."""


def silent(stage: str, done: float, total: float) -> None:
    """The progress report that goes nowhere."""
