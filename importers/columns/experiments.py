"""Unread columns that split a table's rows into different experiments, which must not be pooled."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from nasrepo.importers.columns.layout import Layout
from nasrepo.importers.columns.numbers import is_missing, whole_numbers
from nasrepo.importers.problems import Problems
from nasrepo.importers.protocol_fields import (
    EPOCHS_FIELDS,
    TASK_FIELDS,
    are_other_epochs,
    is_other_task,
)
from nasrepo.importers.settings import ColumnSettings
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graphs.identity import BATCH_SIZE
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.protocols import task_name


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[^a-z])({'|'.join(words.split())})s?($|[^a-z])")


_PROTOCOL = dict.fromkeys(TASK_FIELDS, "task") | dict.fromkeys(EPOCHS_FIELDS, "epochs")
# How trackers and nested JSON head a training's settings.
_PREFIX = re.compile(r"^((h?params?|config|args|hp|user_attrs|tags)[._/])+")
# What a training is set up by, or how far it has come.
_SETTING = _any_word(
    "lr learning_rate optimi[sz]er optim batch_?size bs weight_decay wd momentum schedul(e|er) "
    "aug(ment|mentation)? cutout mixup dropout drop_path resolution (image|img|input)_size "
    "loss_(fn|function|type) criterion channel layer cell width depth split subset dataset budget "
    "fidelity hp precision quanti[sz]ation pretrained setting variant step iter iteration"
)
_DEVICE = _any_word("device hardware platform")
# What tells repeats apart, or was measured in them.
_OF_A_RUN = _any_word(
    "run trial rep repeat repetition replicate attempt fold \\w*seed rng id uuid index number name "
    "job time timestamp date day created updated started finished duration runtime host hostname "
    "node machine server gpu cpu device worker user author owner student person note comment path "
    "dir file url log commit hash key status state acc accuracy loss err error score std rank "
    "memory latency energy param flop"
)
_MEASURED = _any_word("best final last time acc accuracy seed path dir")
_MOMENT = r"\d{4}[-/]\d\d?[-/]\d|\d[-/.]\d\d?[-/.]\d{2,4}|\d:\d\d"
_MAX_LEVELS, _COLUMNS_AT_ONCE = 12, 50
_TEXT = pl.col("text")


def refuse_pooling(
    layout: Layout, ignored: set[str], rows: Spool, contexts: Sequence[ColumnSettings]
) -> None:
    """`rows` are the table's with their `digest`, `context` and `seed`. `ignored` are the normal
    names of the columns that the user has set aside."""
    names = {
        at: _PREFIX.sub("", normal_name(layout.table.header[at]))
        for at in layout.unread_positions
        if normal_name(layout.table.header[at]) not in ignored
    }
    of_protocol = {at: _PROTOCOL[name] for at, name in names.items() if name in _PROTOCOL}
    settings = {at for at, name in names.items() if _is_setting(name, layout)}
    others = [
        at
        for at, name in names.items()
        if at not in of_protocol and (at in settings or _may_split(name, layout))
    ]
    if not of_protocol and not others:
        return
    alike = ["digest", "context", *(["kind", "is_mean"] if layout.is_long else [])]
    runs = pl.concat(
        batch.filter(~pl.col("unfinished")).select(
            "line", "context", "seed", cell=pl.struct(alike).hash()
        )
        for batch in rows.read("line", "unfinished", "seed", *alike)
    )
    for at, column in _columns(layout, list(of_protocol), runs):
        _check_protocol(layout, at, of_protocol[at], column, contexts)
    if runs["cell"].is_duplicated().any():
        for at, column in _columns(layout, others, runs):
            if len(split := _split_rows(column, is_setting=at in settings)):
                raise _refusal(layout, at, _differing(split), "recipe")


def _is_setting(name: str, layout: Layout) -> bool:
    is_per_device = any("@" in column.metric.name for column in layout.values)
    is_named_so = _SETTING.search(name) or (is_per_device and _DEVICE.search(name))
    return bool(is_named_so) and not _MEASURED.search(name)


def _may_split(name: str, layout: Layout) -> bool:
    if name == "protocol":  # an export spells it out in columns of its own
        return "task" not in layout.roles
    return not _OF_A_RUN.search(name) and not _MEASURED.search(name)


def _columns(
    layout: Layout, positions: Sequence[int], runs: pl.DataFrame
) -> Iterator[tuple[int, pl.DataFrame]]:
    """For each column, the runs with its `text`; a gap is empty."""
    for start in range(0, len(positions), _COLUMNS_AT_ONCE):
        wanted = {f"at{at}": at for at in positions[start : start + _COLUMNS_AT_ONCE]}
        texts = Spool()
        for batch in layout.table.batches(wanted, silent, BATCH_SIZE, Problems("")):
            texts.append(batch)
        for name, at in wanted.items() if texts.n_rows else ():
            column = pl.concat(texts.read("line", name)).rename({name: "text"})
            column = runs.join(column, on="line", how="left", maintain_order="left")
            yield at, column.with_columns(_TEXT.fill_null(""))


def _check_protocol(
    layout: Layout, at: int, role: str, column: pl.DataFrame, contexts: Sequence[ColumnSettings]
) -> None:
    """Refuse a task or epochs column that varies, or that contradicts the import's protocol."""
    header = layout.table.header[at]
    if layout.values and all(getattr(each.settings, role) for each in layout.values):
        return  # a map file has given each column its own
    column = column.filter(~is_missing(_TEXT))
    if role == "epochs":
        column = column.with_columns(whole_numbers(_TEXT).cast(pl.String)).drop_nulls("text")
    for (context,), rows in column.partition_by("context", as_dict=True).items():
        rows = rows.unique("text", keep="first", maintain_order=True)
        if role == "task":
            tasks = pl.Series([task_name(text[:100]) for text in rows["text"]])
            rows = rows.filter(tasks.is_first_distinct())
        if len(rows) > 1:
            raise _refusal(layout, at, _differing(rows), role)
        stated, (line, text) = getattr(contexts[context], role), rows["line", "text"].row(0)
        if stated is not None and (
            is_other_task(text, stated)
            if role == "task"
            else are_other_epochs(normal_name(header), int(text), stated)
        ):
            found = f"row {line} has {quote(text)}, but would be stored with the {role} {stated}"
            raise _refusal(layout, at, found, role)


def _split_rows(column: pl.DataFrame, *, is_setting: bool) -> pl.DataFrame:
    """The rows of the first spelling that the column plainly splits, if there is one.

    A training's setting does so wherever it differs. Another column must look like one: a few
    values, neither times nor a count of repeats, which recur from spelling to spelling.
    """
    number = _TEXT.cast(pl.Float64, strict=False)
    column = column.with_columns(
        level=pl.coalesce(number.cast(pl.String), _TEXT.str.to_lowercase())
    )
    if not is_setting:  # rows with their own seeds say that they are repeats
        column = column.with_columns(cell=pl.struct("cell", "seed").hash())
    split = column.filter(pl.n_unique("level").over("cell") > 1)
    if len(split) and not is_setting and not _looks_like_a_setting(column, split):
        return split.clear()
    return split.filter(pl.col("cell") == pl.first("cell")).unique(
        "level", keep="first", maintain_order=True
    )


def _looks_like_a_setting(column: pl.DataFrame, split: pl.DataFrame) -> bool:
    levels = column["level"].unique()
    if len(levels) > _MAX_LEVELS or levels.str.contains(_MOMENT).any():
        return False
    numbers = sorted(levels.cast(pl.Float64, strict=False).fill_null(-1))
    counts_repeats = numbers in (list(range(1, len(levels) + 1)), list(range(max(len(levels), 3))))
    recurs = column.select((pl.n_unique("cell").over("level") > 1).mean()).item() > 0.5
    repeated = column.filter(pl.col("cell").is_duplicated())["cell"].n_unique()
    return recurs and not counts_repeats and 2 * split["cell"].n_unique() > repeated


def _differing(rows: pl.DataFrame) -> str:
    (line, text), (other_line, other) = rows["line", "text"].head(2).rows()
    return f"row {line} has {quote(text)} and row {other_line} has {quote(other)}"


def _refusal(layout: Layout, at: int, found: str, role: str) -> NasrepoError:
    name = normal_name(layout.table.header[at])
    read = "" if role in layout.roles else f"read it with --column {name}={role}, or "
    return NasrepoError(
        f"{layout.table.name}: the column {quote(layout.table.header[at])} sets its rows apart "
        f"({found}), and is not read, so different experiments would be pooled. Either {read}"
        f"choose rows with --only {name}=VALUE. If the rows are finished repeats all the same, "
        f"add --column {name}=ignore."
    )
