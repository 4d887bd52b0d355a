"""From runs to labels: the mean of a spelling's runs, then the mean over spellings."""

from collections.abc import Iterable
from itertools import combinations, pairwise

import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.selection import Scope

COLUMNS = {
    "key": pl.String,
    "spelling": pl.String,
    "spelling_id": pl.Int64,
    "protocol_id": pl.Int64,
    "lab_id": pl.Int64,
    "run_id": pl.Int64,
    "import_id": pl.Int64,
    "value": pl.Float64,
}
_READ_AT_ONCE = 150_000
_WITH_SIZES = """(
    SELECT r.*, a.n_vertices, a.n_edges, a.n_edges > 0 AS connected
    FROM nr_value r JOIN nr_architecture a ON a.id = r.architecture_id)"""


def values_query(scope: Scope, columns: str, architectures: Iterable[int] | None = None) -> str:
    """The values that count, for all architectures or for those with the given ids."""
    conditions = [
        scope.condition("space", "protocol", "lab", "metric"),
        "failure IS NULL",
        "counts",
    ]
    if isinstance(architectures, range):
        conditions.append(f"architecture_id BETWEEN {architectures[0]} AND {architectures[-1]}")
    elif architectures is not None:
        conditions.append(f"architecture_id IN ({id_list(architectures)})")
    return results_query(columns, conditions, scope.where)


def results_query(columns: str, conditions: list[str], where: str | None) -> str:
    """The rows of `nr_value` that meet our own conditions and the user's `where`."""
    rows = f"SELECT * FROM {_WITH_SIZES if where else 'nr_value'} results"
    # The user's condition has a query of its own, so it cannot loosen the others.
    outer = f" WHERE {where}\n" if where else ""
    return f"SELECT {columns} FROM ({rows} WHERE {' AND '.join(conditions)}) results{outer}"


def read_values(
    session: Session, scope: Scope, architectures: Iterable[int] | None = None
) -> pl.DataFrame:
    return session.frame(values_query(scope, ", ".join(COLUMNS), architectures), COLUMNS)


def parts(session: Session) -> list[range | None]:
    """Ranges of architecture ids that are small enough to read at once; [None] if all are."""
    query = "SELECT id FROM nr_architecture WHERE id >= :start ORDER BY id LIMIT 1 OFFSET :count"
    last, starts = session.execute("SELECT max(id) FROM nr_architecture").scalar(), [0]
    while start := session.execute(query, start=starts[-1], count=_READ_AT_ONCE).scalar():
        starts.append(start)
    return [range(*each) for each in pairwise([*starts, last + 1])] if starts[1:] else [None]


def per_spelling(values: pl.DataFrame) -> pl.DataFrame:
    """key, spelling, spelling_id, value and the number of `runs` behind it."""
    return mean_per(values, "spelling_id", count="runs").drop(
        "protocol_id", "lab_id", "run_id", "import_id"
    )


def per_architecture(
    scope: Scope, spellings: pl.DataFrame, shown: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Pool `per_spelling` rows over twins, adding their number as `spellings`.

    The spelling that stands for an architecture is the leanest of those in `shown` (by default,
    of all). A cost is not pooled: the best of those twins stands with its own figure.
    """
    shown = spellings if shown is None else shown
    if scope.metric.is_cost:
        best = pl.col("value").max() if scope.metric.higher_is_better else pl.col("value").min()
        shown = shown.filter(pl.col("value") == best.over("key"))
        return leanest_twins(scope.space, shown).with_columns(spellings=pl.lit(1, pl.Int64))
    spellings = spellings.with_columns(pl.col("runs").sum().over("key"))
    pooled = mean_per(spellings, "key", count="spellings").drop("spelling", "spelling_id")
    chosen = leanest_twins(scope.space, shown.select("key", "spelling", "spelling_id"))
    return chosen.join(pooled, on="key", maintain_order="left")


def note_offsets(scope: Scope, values: pl.DataFrame) -> None:
    """Say how far apart pooled protocols lie, on the architectures that they share."""
    protocols = scope.coverage.select("protocol", "protocol_id").unique().sort("protocol")
    if len(protocols) < 2:
        return
    labels = {
        name: per_architecture(scope, per_spelling(values.filter(protocol_id=number)))
        for name, number in protocols.iter_rows()
    }
    for first, second in combinations(labels, 2):
        shared = labels[first].join(labels[second], on="key")
        offset = "unknown, as they share no architecture"
        if len(shared):
            difference = (shared["value_right"] - shared["value"]).to_numpy().mean()
            offset = f"{difference:+.4g} ({scope.metric.unit}) over {len(shared):,} architectures"
        note(f"Pooling protocols. The offset of {second} from {first} is {offset}.")
