"""The best architectures of a selection."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from repo_core import labels
from repo_core.database import Session
from repo_core.metrics import read_limit
from repo_core.patterns import Pattern, matching
from repo_core.selection import Scope, cost_scope

_FIRST_CANDIDATES = 2_000
_MOST_CANDIDATES = 50_000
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
    """rank, key, spelling, value, runs, spellings and each limited metric."""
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
        for cost, bound in zip(costs, bounds, strict=True):
            measured = _costs(session, cost, architectures)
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

    labels.note_offsets(scope, values)
    figures = allowed.drop("key", "spelling", "value", "runs")
    return best.join(figures, on="spelling_id", maintain_order="left").select(
        pl.col("value").rank("min", descending=sign < 0).cast(pl.Int64).alias("rank"),
        *("key", "spelling", "value", "runs", "spellings"),
        *figures.columns[1:],
    )


def _candidates(
    session: Session, scope: Scope, count: int, limits: list[tuple[Scope, float]]
) -> Iterator[tuple[set[int] | None, float | None]]:
    """Ever more architectures, each time with the best label that any other could have.

    A mean is no better than its best value, so the best few values usually settle the matter
    without pooling the whole table. The last yield, (None, None), stands for all.
    """
    order = "DESC" if scope.metric.higher_is_better else "ASC"
    size, eligible = max(_FIRST_CANDIDATES, 20 * count), "true"
    while size <= _MOST_CANDIDATES and len(scope.names("protocol")) == 1:  # offsets need all rows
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


def _costs(session: Session, cost: Scope, architectures: set[int] | None) -> pl.DataFrame:
    """Each spelling's figure. Where protocols disagree, the highest must meet the limit."""
    query = labels.values_query(cost, "spelling_id, protocol_id, value", architectures)
    query = f"""
        SELECT spelling_id, max(value) AS value FROM (
            SELECT spelling_id,
                   CASE WHEN min(value) = max(value) THEN min(value) ELSE avg(value) END AS value
            FROM ({query}) v GROUP BY spelling_id, protocol_id
        ) v GROUP BY spelling_id"""
    found = session.frame(query, {"spelling_id": pl.Int64, "value": pl.Float64})
    clashes = cost.metric.name in ("rank", "key", "spelling", "value", "runs", "spellings")
    return found.rename({"value": cost.metric.name + "_" * clashes})
