"""What a row says of its own run: protocol, seed, status, and its place among like rows."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from importers.layout import Layout
from importers.numbers import is_missing, whole_numbers
from importers.problems import Problems
from importers.settings import MAX_EPOCHS, ColumnSettings, Settings
from repo_core.errors import NasrepoError, quote
from repo_core.progress import note
from repo_core.protocols import checked_name, task_name
from repo_core.spool import Spool

_FINISHED = ("completed", "complete", "finished", "done", "ok", "success", "succeeded", "diverged")
_UNFINISHED = (
    *("failed", "fail", "error", "crashed", "killed", "oom", "timeout", "cancelled", "canceled"),
    *("running", "pending", "queued"),
)
_PROTOCOL = ("task", "epochs", "recipe")


class RowSettings:
    """Reads the `task`, `epochs`, `recipe`, `seed` and `status` columns, where there are any."""

    def __init__(self, layout: Layout, settings: Settings, problems: Problems) -> None:
        self._roles, self._settings, self._problems = layout.roles, settings, problems
        self._numbers: dict[ColumnSettings, int] = {}
        self._statuses: set[str] = set()

    @property
    def contexts(self) -> list[ColumnSettings]:
        """The distinct tasks, epochs and recipes of rows; a row's `context` is an index."""
        return list(self._numbers)

    @property
    def has_status(self) -> bool:
        """A column of this name may well mean something else."""
        return bool(self._statuses & {*_FINISHED, *_UNFINISHED})

    def read(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add `context` and `unfinished`, and make `seed` an integer or null."""
        texts = {role: self._text(role) for role in (*_PROTOCOL, "seed", "status")}
        batch = batch.with_columns(**texts).cast(dict.fromkeys(texts, pl.String))
        for role in ("epochs", "seed"):
            number = whole_numbers(pl.col(role))
            valid = number.is_between(0, MAX_EPOCHS) if role == "epochs" else number.is_not_null()
            bad = batch.filter(pl.col(role).is_not_null(), ~valid.fill_null(False))
            self._problems.add_rows(
                bad.select("line", text=role, role=pl.lit(role)),
                lambda row: f"{row['role']} {quote(row['text'])} is not a whole number in range",
            )
            batch = batch.with_columns(pl.when(valid).then(number).alias(role))

        distinct = batch.unique(_PROTOCOL, keep="first", maintain_order=True)
        numbers = [self._context(*row) for row in distinct["line", *_PROTOCOL].iter_rows()]
        contexts = distinct.select(*_PROTOCOL, context=pl.Series(numbers, dtype=pl.Int32))
        status = pl.col("status").str.to_lowercase()
        self._statuses.update(batch.select(status.drop_nulls().unique()).to_series())
        return (
            batch.join(contexts, on=_PROTOCOL, nulls_equal=True, maintain_order="left")
            .with_columns(unfinished=status.is_in(_UNFINISHED).fill_null(False))
            .drop(*_PROTOCOL, "status")
        )

    def check(self, source: str) -> None:
        """Once all rows are read."""
        strange = sorted(self._statuses - {*_FINISHED, *_UNFINISHED})
        if strange and self.has_status:
            raise NasrepoError(
                f"{source}: it is unclear whether a run with the status {quote(strange[0])} "
                "finished. Write completed or failed, or add --column status=ignore."
            )
        for role in _PROTOCOL:
            stated = getattr(self._default, role)
            if stated is not None and any(getattr(own, role) != stated for own in self._numbers):
                note(
                    f"{source}: rows that state their own {role} keep it; the others get {stated}."
                )

    def _text(self, role: str) -> pl.Expr | None:
        if role not in self._roles:
            return None
        is_stated = ~is_missing(pl.col(role))
        if "value" in self._roles and role in ("task", "recipe"):
            # An export leaves gaps empty, so a recipe called `none` is one.
            is_stated |= pl.col("replicate").is_not_null() & (pl.col(role) != "")
        return pl.when(is_stated).then(role)

    @property
    def _default(self) -> ColumnSettings:
        task, epochs, recipe = (getattr(self._settings, role) for role in _PROTOCOL)
        return ColumnSettings("", task=task and task_name(task), epochs=epochs, recipe=recipe)

    def _context(self, line: int, task: str | None, epochs: int | None, recipe: str | None) -> int:
        context = self._default
        try:
            context = overlaid(
                context, task and task_name(task), epochs, recipe and checked_name("recipe", recipe)
            )
        except NasrepoError as error:
            self._problems.add(line, str(error).rstrip("."))
        return self._numbers.setdefault(context, len(self._numbers))


def overlaid(
    below: ColumnSettings, task: str | None, epochs: int | None, recipe: str | None
) -> ColumnSettings:
    """`below` with those of the three that are stated."""
    epochs = below.epochs if epochs is None else epochs
    return replace(below, task=task or below.task, epochs=epochs, recipe=recipe or below.recipe)


def with_repeats(rows: Spool, is_long: bool) -> Iterator[pl.DataFrame]:
    """Add `repeat`, which counts a spelling's rows of one context, seed and metric from 1."""
    alike = ["digest", "context", "seed", *["kind", "is_mean"] * is_long]
    hashes = pl.concat(batch.select(alike).hash_rows() for batch in rows.read(*alike))
    repeats = hashes.to_frame("hash").select(pl.int_range(1, pl.len() + 1).over("hash")).to_series()
    start = 0
    for batch in rows:
        yield batch.with_columns(repeat=repeats.slice(start, len(batch)))
        start += len(batch)
