"""Progress, notes and errors, all on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nasrepo import NasrepoError

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 10
_INTERRUPTED = 130
# Users' text must not move the cursor or break a row.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


class ProgressBar:
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._logged = time.monotonic()

    def __call__(self, stage: str, done: float, total: float) -> None:
        if sys.stderr.isatty():
            self._draw(printable(stage), done, total)
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            say(f"{stage}: {done / total:.0%}")

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _draw(self, stage: str, done: float, total: float) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._bar.add_task(stage)
            self._bar.start()
        # A bar that is full stops its clock and spinner, though more work may follow.
        filled = min(done / total, 0.99)
        self._bar.update(self._bar.task_ids[0], description=stage, completed=filled, total=1)


progress = ProgressBar()


def printable(text: str) -> str:
    return text if text.isprintable() else text.translate(_CONTROLS)


def say(message: str, *, err: bool = True) -> None:
    progress.clear()
    click.echo("\n".join(map(printable, message.split("\n"))), err=err)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Show notes while a command runs, and turn its failure into a message and an exit status."""
    logger, notes = logging.getLogger("nasrepo"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly
    except (NasrepoError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except UnicodeEncodeError as error:
        # Python reads bytes that are no text as surrogates, which nothing can store.
        if "surrogates" not in error.reason:
            raise
        say("Error: an argument or the input is not UTF-8 text. Convert it, as with iconv.")
        sys.exit(1)
    except KeyboardInterrupt:
        say("Interrupted. No write was left half done.")
        sys.exit(_INTERRUPTED)
    finally:
        progress.clear()
        logger.removeHandler(notes)
        logger.setLevel(level)
