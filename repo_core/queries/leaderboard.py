"""The best architectures of a selection."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.metrics import COUNT, read_limit
from nasrepo.repo_core.progress import inform, note
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.costs import note_disagreeing, own_first
from nasrepo.repo_core.queries.metric_values import architecture_ids
from nasrepo.repo_core.queries.patterns import Pattern, matching
from nasrepo.repo_core.queries.selection import Scope, cost_scope

_FIRST_CANDIDATES = 2_000
_MAX_CANDIDATES = 50_000
_LABS_NAMED = 5
_ARCHITECTURE = """(
    SELECT s.architecture_id FROM nr_run r JOIN nr_spelling s ON s.id = r.spelling_id
    WHERE r.id = m.run_id)"""


def top(
    session: Session,
    scope: Scope,
    count: int,
    limits: Mapping[str, str | float],
    contains: Sequence[str] = (),
) -> pl.DataFrame:
    """rank, key, spelling, value, runs, spellings, each limited metric, and `failed` if any did."""
    patterns = [Pattern.read(scope.space, text) for text in contains]
    costs = [cost_scope(session, scope, name) for name in limits]
    bounds = [read_limit(c.metric, limit) for c, limit in zip(costs, limits.values(), strict=True)]
    sign = -1 if scope.metric.higher_is_better else 1

    for architectures, threshold in _candidates(
        session, scope, count, list(zip(costs, bounds, strict=True))
    ):
        if patterns:
            architectures = matching(session, scope.space, patterns, architectures)
        values = labels.read_values(session, scope, architectures)
        spellings = allowed = labels.per_spelling(values)
        stated = [_stated(session, cost, scope, architectures) for cost in costs]
        for cost, rows, bound in zip(costs, stated, bounds, strict=True):
            measured = _for_a_limit(cost, rows)
            allowed = allowed.join(measured.filter(pl.nth(1) <= bound), on="spelling_id")
        shown = allowed
        if costs and not scope.metric.is_cost:
            first = pl.nth(len(spellings.columns))
            shown = allowed.filter(first == first.min().over("key"))
        best = labels.per_architecture(scope, spellings, shown.select(spellings.columns))
        best = best.sort(sign * pl.col("value"), "key").head(count)
        if threshold is None or (
            len(best) == count and sign * best["value"][-1] < sign * threshold
        ):
            break

    _caption(scope)
    labels.note_offsets(scope, values)
    note_disagreeing(scope, values.filter(pl.col("key").is_in(best["key"].implode())))
    # A limit's figures bear on the rows shown, and on those that they kept out.
    bears = spellings
    if len(best) == count:
        bears = spellings.filter(
            pl.col("key").is_in(best["key"].implode())
            | (sign * pl.col("value") <= sign * best["value"][-1])
        )
    for cost, rows in zip(costs, stated, strict=True):
        rows = rows.join(bears["spelling_id", "spelling"], on="spelling_id")
        note_disagreeing(cost, rows, f"A limit goes by {_whose(scope, rows)}.")
    figures = allowed.drop("key", "spelling", "value", "runs")
    ranked = best.join(figures, on="spelling_id", maintain_order="left").select(
        pl.col("value").rank("min", descending=sign < 0).cast(pl.Int64).alias("rank"),
        *("key", "spelling", "value", "runs", "spellings"),
        *figures.columns[1:],
    )
    return _with_failures(session, scope, ranked)


def _caption(scope: Scope) -> None:
    labs = scope.names("lab")
    inform(
        f"{scope.metric.name} ({scope.metric.unit}) of {scope.space.name} under "
        f"{' and '.join(scope.names('protocol'))}, from "
        f"{', '.join(labs) if len(labs) <= _LABS_NAMED else f'{len(labs)} labs'}:"
    )


def _with_failures(session: Session, scope: Scope, ranked: pl.DataFrame) -> pl.DataFrame:
    """Add the column `failed` if any runs failed, since a mean of the others looks too good."""
    conditions = [
        scope.condition("space", "protocol", "lab"),
        "failure IS NOT NULL",
        f"architecture_id IN ({id_list(architecture_ids(session, ranked['key'].to_list()))})",
    ]
    query = labels.results_query("key, count(DISTINCT run_id) AS failed", conditions, None)
    failed = session.frame(f"{query} GROUP BY key", {"key": pl.String, "failed": pl.Int64})
    if failed.is_empty() or "failed" in ranked.columns:
        return ranked
    note(
        f"{failed['failed'].sum():,} runs of these networks failed, as the column `failed` shows. "
        "Each value is the mean of the other runs."
    )
    counted = ranked.join(failed, on="key", how="left", maintain_order="left")
    return counted.with_columns(pl.col("failed").fill_null(0))


def _candidates(
    session: Session, scope: Scope, count: int, limits: list[tuple[Scope, float]]
) -> Iterator[tuple[set[int] | None, float | None]]:
    """Yield growing sets of architectures, each with the best label possible outside the set.

    A mean is no better than its best value, so the best few values usually decide the ranking
    without averaging the whole table. The last item, (None, None), stands for all architectures.
    """
    order = "DESC" if scope.metric.higher_is_better else "ASC"
    size, eligible = max(_FIRST_CANDIDATES, 20 * count), "true"
    while size <= _MAX_CANDIDATES and len(scope.names("protocol")) == 1:  # offsets need all rows
        best = session.execute(
            f"""SELECT {_ARCHITECTURE}, value FROM (
                    SELECT run_id, value {_measured(scope)} AND {eligible}
                    ORDER BY value {order} LIMIT {size}
                ) m ORDER BY value {order}"""
        ).all()
        yield {row[0] for row in best}, None if len(best) < size else best[-1].value
        if limits and eligible == "true":
            # The limits are tight, so it pays to look only among those that may meet them.
            eligible = " AND ".join(
                f"{_ARCHITECTURE} IN "
                f"(SELECT {_ARCHITECTURE} {_measured(cost)} AND value <= {bound})"
                for cost, bound in limits
            )
        else:
            size *= 20
    yield None, None


def _measured(scope: Scope) -> str:
    """The scope's values and perhaps some more, read in one pass over the table."""
    rows = f"FROM nr_measurement m WHERE {scope.condition('metric', 'import')}"
    if scope.coverage["n_protocols"].max() == 1:  # the imports have it under no other protocol
        return rows
    protocol = "(SELECT protocol_id FROM nr_run WHERE id = m.run_id)"
    return f"{rows} AND {protocol} IN ({scope.ids('protocol')})"


def _stated(
    session: Session, cost: Scope, ranked: Scope, architectures: set[int] | None
) -> pl.DataFrame:
    """A limited metric's values, and whether each `is_own`: by a lab whose results are ranked."""
    schema = dict.fromkeys(("spelling_id", "protocol_id", "lab_id"), pl.Int64)
    query = labels.values_query(cost, f"{', '.join(schema)}, value", architectures)
    rows = session.frame(query, schema | {"value": pl.Float64})
    return rows.with_columns(is_own=pl.col("lab_id").is_in(set(ranked.coverage["lab_id"])))


def _whose(ranked: Scope, rows: pl.DataFrame) -> str:
    if rows["is_own"].all() or not rows["is_own"].any():
        return "the highest count or protocol"
    return f"the figures of {' and '.join(ranked.names('lab'))} where there are any"


def _for_a_limit(cost: Scope, rows: pl.DataFrame) -> pl.DataFrame:
    """Each spelling's value of a limited metric, from the ranked labs if they have one.

    Measurements are averaged. Where counts or protocols disagree, the highest must meet the limit.
    """
    if cost.metric.is_cost:
        rows = own_first(rows)
    if cost.metric.unit != COUNT:
        rows = mean_per(rows, "spelling_id", "protocol_id")
    found = rows.group_by("spelling_id").agg(pl.max("value"))
    clashes = cost.metric.name in ("rank", "key", "spelling", "value", "runs", "spellings")
    return found.rename({"value": f"{cost.metric.name}_" if clashes else cost.metric.name})
