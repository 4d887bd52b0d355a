"""What a row says of its own run: protocol, seed, status, and its place among like rows."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from nasrepo.importers.columns.layout import Layout
from nasrepo.importers.columns.numbers import is_missing, whole_numbers
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import MAX_EPOCHS, ColumnSettings, ImportSettings
from nasrepo.importers.statuses import STATUS_FIELDS, Status, read_status
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import checked_name, task_name

_PROTOCOL = ("task", "epochs", "recipe")


class RowSettings:
    """Reads the `task`, `epochs`, `recipe`, `seed`, `status` and `state` columns, if any."""

    def __init__(self, layout: Layout, settings: ImportSettings, problems: Problems) -> None:
        self._roles, self._settings, self._problems = layout.roles, settings, problems
        self._numbers: dict[ColumnSettings, int] = {}
        self._header = layout.table.header
        self._statuses: dict[str, dict[str, Status | None]] = {role: {} for role in STATUS_FIELDS}

    @property
    def contexts(self) -> list[ColumnSettings]:
        """The distinct tasks, epochs and recipes of rows; a row's `context` is an index."""
        return list(self._numbers)

    @property
    def unread(self) -> set[str]:
        """The `status` or `state` columns that hold no known status, and so are not read."""
        return {role for role, words in self._statuses.items() if not any(words.values())}

    def read(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add `context`, `unfinished` and how it `ended_early`; make `seed` an integer or null."""
        texts = {role: self._text(role) for role in (*_PROTOCOL, "seed", *STATUS_FIELDS)}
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
        for role, words in self._statuses.items():
            new = set(batch[role].drop_nulls().unique()) - words.keys()
            words.update((text, read_status(text)) for text in new)
        ended_early = self._status_if(Status.ENDED_EARLY)
        return (
            batch.join(contexts, on=_PROTOCOL, nulls_equal=True, maintain_order="left")
            .with_columns(
                ended_early=ended_early,
                unfinished=pl.coalesce(
                    ended_early, self._status_if(Status.UNDER_WAY)
                ).is_not_null(),
            )
            .drop(*_PROTOCOL, *STATUS_FIELDS)
        )

    def _status_if(self, meaning: Status) -> pl.Expr:
        """A row's status where it has this meaning, and else null."""
        return pl.coalesce(
            pl.when(pl.col(role).is_in([text for text in words if words[text] is meaning])).then(
                role
            )
            for role, words in self._statuses.items()
        )

    def check(self, source: str) -> None:
        """Refuse unclear statuses, and note overridden options. Call it after the last row."""
        for role in self._statuses.keys() - self.unread:
            words, name = self._statuses[role], normal_name(self._header[self._roles[role]])
            for text in sorted(text for text in words if words[text] in (None, Status.UNCLEAR)):
                rows = shlex.quote(f"{name}={text[:100]}")
                raise NasrepoError(
                    f"{source}: it is unclear whether a run with the {role} {quote(text)} "
                    f"finished. Write completed or failed. If those runs did, import them with "
                    f"--only {rows} --column {name}=ignore."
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
    """The settings `below`, overridden by the task, epochs and recipe that are given."""
    epochs = below.epochs if epochs is None else epochs
    return replace(below, task=task or below.task, epochs=epochs, recipe=recipe or below.recipe)


def with_repeats(rows: Spool, is_long: bool) -> Iterator[pl.DataFrame]:
    """Add `repeat`, which counts a spelling's rows of one context, seed and metric from 1."""
    alike = ["digest", "context", "seed", *(["kind", "is_mean"] if is_long else [])]
    hashes = pl.concat(batch.select(alike).hash_rows() for batch in rows.read(*alike))
    repeats = hashes.to_frame("hash").select(pl.int_range(1, pl.len() + 1).over("hash")).to_series()
    start = 0
    for batch in rows:
        yield batch.with_columns(repeat=repeats.slice(start, len(batch)))
        start += len(batch)
