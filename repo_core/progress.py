"""Progress reports and notes. They go to a callback or a logger; the library never prints."""

import logging
from collections.abc import Callable

from nasrepo.repo_core.wording import worded

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done and the work in all."""

_logger = logging.getLogger("nasrepo")


def note(message: str) -> None:
    """Tell the user something that bears on a result."""
    _logger.warning(worded(message))


def inform(message: str) -> None:
    """Say how a request was understood. The command line shows it, and a program may."""
    _logger.info(worded(message))


def silent(stage: str, done: float, total: float) -> None:
    """The progress report that goes nowhere."""
