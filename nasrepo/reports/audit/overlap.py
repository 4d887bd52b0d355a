"""Datasets that share networks: a model fitted to one has seen part of the other."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import polars as pl

from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.wording import counted
from nasrepo.reports.audit.findings import NOTE, ROW, Finding


def check(datasets: Sequence[Dataset], *, report_none: bool) -> Iterator[Finding]:
    for pair in combinations(datasets, 2):
        small, large = sorted(pair, key=lambda each: each.rows["key"].n_unique())
        theirs = mean_per(large.rows, "key", of="label").select("key", expected="label")
        rows = small.rows.join(theirs, on="key", maintain_order="left")
        shared, size = rows["key"].n_unique(), small.rows["key"].n_unique()
        if not shared and not report_none:
            continue
        text = (
            f"The dataset {quote(large.name)} has {shared:,} of the "
            f"{counted(size, 'architecture')} of {quote(small.name)}"
        )
        spelled_alike = rows.join(large.rows, on="spelling", how="semi")["key"].n_unique()
        if spelled_alike < shared:
            text += f", {shared - spelled_alike:,} of them only under other spellings"
        rows = rows.with_columns(run_id=None, value="label").select(*ROW).cast({pl.Null: pl.Int64})
        yield Finding(NOTE, "overlap", f"{text}.", small.space, shared, size, rows=rows)
