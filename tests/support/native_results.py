"""Ways to look at what a native file left in a repository."""

import polars as pl


def stored(repo, **where):
    """Each metric's values, in the order of their runs."""
    rows = repo.sql("SELECT * FROM results ORDER BY run")
    rows = rows.filter(**where) if where else rows
    return dict(rows.group_by("metric").agg("value").rows())


def curve(repo, metric, **where):
    """Pairs of epoch and value, run after run."""
    rows = repo.sql(f"SELECT * FROM curves WHERE metric = '{metric}' ORDER BY run, epoch")
    return rows.filter(pl.lit(True), **where)["epoch", "value"].rows() if len(rows) else []


def everything(repo):
    """The results and the curves, to 12 digits."""
    queries = ("results ORDER BY run, metric", "curves ORDER BY run, metric, epoch")
    frames = (repo.sql(f"SELECT * FROM {query}") for query in queries)
    return [each.with_columns(pl.col(pl.Float64).round_sig_figs(12)).rows() for each in frames]
