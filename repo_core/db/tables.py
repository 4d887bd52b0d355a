"""The stored tables. The revisions in `migrations/` create them, and the views over them.

Integer ids are local to one repository. Whatever can travel has a digest, a name or a UUID.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

PREFIX = "nr_"
metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
        "ix": "%(table_name)s_%(column_0_name)s_ix",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)
Id = BigInteger().with_variant(Integer, "sqlite")


def _entity(name: str, *parts: Any, bulk: bool = False) -> Table:
    """A table with an integer id. In a `bulk` table, the writer chooses the new ids."""
    number = Column("id", Id, primary_key=True, autoincrement=False if bulk else "auto")
    return Table(PREFIX + name, metadata, number, *parts)


def _relation(name: str, *parts: Any) -> Table:
    """A table whose own columns are its primary key."""
    return Table(PREFIX + name, metadata, *parts, sqlite_with_rowid=False)


def _column(name: str, kind: Any = Text, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=nullable, **options)


def _link(table: str, name: str = "", **options: Any) -> Column[int]:
    options.setdefault("nullable", False)
    return Column(name or f"{table}_id", Id, ForeignKey(f"{PREFIX}{table}.id"), **options)


def _signature() -> list[Column[str]]:
    """The columns that say who wrote a row, and when (UTC, ISO 8601).

    A server fills in `login` itself.
    """
    return [_column("created_by"), _column("created_at"), _column("login", nullable=True)]


repository = _relation(
    "repository", _column("uuid", primary_key=True), _column("key_scheme", Integer)
)
# 0, 1, 2, ...: what the views count with to unpack a graph.
ordinal = _relation("ordinal", _column("n", Integer, primary_key=True, autoincrement=False))

lab = _entity("lab", _column("name", unique=True))
# A server's logins. A removed one stays, so that its rows remain its lab's.
login = _relation(
    "login",
    _column("name", primary_key=True),
    _column("role"),
    _link("lab", nullable=True),
    CheckConstraint("role IN ('lab', 'curator', 'reader', 'removed')", name="role"),
)
# What left no row of its own to sign: a pull, a change of logins.
event = _entity("event", _column("action"), _column("subject"), _column("detail"), *_signature())
space = _entity(
    "space", _column("name", unique=True), _column("definition", nullable=True), *_signature()
)
operation = _relation(
    "operation",
    _link("space", primary_key=True),
    _column("code", Integer, primary_key=True),
    _column("name"),
)
task = _entity(
    "task", _column("name", unique=True), _column("chance", Double, nullable=True), *_signature()
)
protocol = _entity(
    "protocol",
    _column("name", unique=True),
    _link("task"),
    _column("epochs", Integer, nullable=True),
    _column("recipe", nullable=True),
    _column("definition", nullable=True),
    _link("lab", nullable=True),
    *_signature(),
)
metric = _entity(
    "metric",
    _column("name", unique=True),
    _column("unit"),
    _column("higher_is_better", Boolean),
    _column("is_cost", Boolean),
    *_signature(),
)

import_ = _entity(
    "import",
    _column("digest", unique=True),
    _link("lab"),
    _link("space"),
    _column("source"),
    _column("sha256"),
    _column("mapping"),
    _column("licence", nullable=True),
    _column("citation", nullable=True),
    _column("n_rows", BigInteger),
    # Only a selection of its rows was pulled.
    _column("is_partial", Boolean),
    # It was made in another repository. No pull retracts the others without being told to.
    _column("is_pulled", Boolean, server_default=false()),
    *_signature(),
)
# What each import holds, so that a selection is settled without reading any run.
coverage = _relation(
    "coverage",
    _link("import", primary_key=True),
    _link("protocol", primary_key=True),
    _link("metric", primary_key=True),
    # `percent` or `fraction`, as the source wrote an accuracy: evidence for the lab's next one.
    _column("written_in", nullable=True),
)

architecture = _entity(
    "architecture",
    _column("key", unique=True),
    _link("space"),
    _column("n_vertices", Integer),
    _column("n_edges", Integer),
    _column("operations"),
    _column("edges"),
    _column("depth", Integer),
    _column("width", Integer),
    _column("shortest_path", Integer),
    _column("n_paths", BigInteger),
    bulk=True,
)
spelling = _entity(
    "spelling",
    _link("architecture"),
    _column("digest"),
    _column("text"),
    _link("import"),
    UniqueConstraint("architecture_id", "digest"),
    bulk=True,
)
alias = _relation(
    "alias",
    _link("spelling", primary_key=True),
    _column("scheme", primary_key=True),
    _column("name", primary_key=True, index=True),
    _link("import", primary_key=True),
)

run = _entity(
    "run",
    _link("spelling"),
    _link("protocol"),
    _link("lab"),
    # `seed=777`, `#2`, `mean` or a UUID: never NULL, which a unique index would let repeat.
    _column("replicate"),
    _column("seed", BigInteger, nullable=True),
    # `#2`: the replicate that a table without seeds gives a benchmark's seeded run.
    _column("ordinal", nullable=True),
    _column("is_mean", Boolean),
    _column("failure", nullable=True),
    _column("environment", nullable=True),
    UniqueConstraint("spelling_id", "protocol_id", "lab_id", "replicate"),
    Index(
        "nr_run_ordinal_ix",
        *("spelling_id", "protocol_id", "lab_id", "ordinal"),
        sqlite_where=text("ordinal IS NOT NULL"),
        postgresql_where=text("ordinal IS NOT NULL"),
    ),
    bulk=True,
)
# A row for each import that supplies a value; the views show the most precise one that stands.
measurement = _relation(
    "measurement",
    _link("run", primary_key=True),
    _link("metric", primary_key=True),
    _link("import", primary_key=True),
    _column("value", Double),
    _column("tolerance", Double),
    # 0: a failed run gave no value, and the views show NULL.
    _column("n_runs", Integer, nullable=True),
    _column("source_row", BigInteger),
)
# All of a run's curves, as one JSON array. Long rows are slow in a table without rowids.
curve = Table(
    PREFIX + "curve",
    metadata,
    _link("run", primary_key=True),
    _link("import", primary_key=True),
    _column("shape", Integer),
    _column("points"),
)
# What each position of those arrays holds. Most runs of an import share one shape.
curve_shape = _relation(
    "curve_shape",
    _link("import", primary_key=True),
    _column("shape", Integer, primary_key=True),
    _column("position", Integer, primary_key=True),
    _link("metric"),
    _column("epoch", Integer),
    UniqueConstraint("import_id", "shape", "metric_id", "epoch"),
)
# Append-only: a row retracts an import or a run, or undoes an earlier row.
retraction = _entity(
    "retraction",
    _column("uuid", unique=True),
    _link("import", nullable=True, index=True),
    _link("run", nullable=True, index=True),
    _link("retraction", "undoes_id", nullable=True, index=True),
    _link("lab"),
    _column("reason"),
    *_signature(),
    CheckConstraint("coalesce(import_id, run_id, undoes_id) IS NOT NULL", name="target"),
)

dataset = _entity(
    "dataset",
    _column("name", unique=True),
    _column("hash"),
    _link("space"),
    _link("metric"),
    _column("per"),
    _column("selection"),
    _column("n_rows", BigInteger),
    *_signature(),
)
dataset_row = _relation(
    "dataset_row",
    _link("dataset", primary_key=True),
    _column("position", BigInteger, primary_key=True),
    _link("spelling"),
    _column("label", Double),
)
# The values that its labels were made from.
dataset_source = _relation(
    "dataset_source",
    _link("dataset", primary_key=True),
    _link("import", primary_key=True),
    _link("run", primary_key=True),
)
augmentation = _relation(
    "augmentation",
    _link("dataset", primary_key=True),
    _column("seed", BigInteger),
    _column("permutations", BigInteger),
    _column("n_encodings", BigInteger),
)
# Encodings share few operation lists, and those are most of their text.
operation_list = _relation(
    "operation_list",
    _link("dataset", primary_key=True),
    _column("number", BigInteger, primary_key=True),
    _column("names"),
)
encoding = _relation(
    "encoding",
    _column("dataset_id", Id, primary_key=True),
    _column("position", BigInteger, primary_key=True),
    # `cell`, or `normal` and `reduce` where a space has two.
    _column("cell", primary_key=True, server_default="cell"),
    _column("permutation", primary_key=True),
    _column("adjacency"),
    _column("operation_list", BigInteger),
    _column("copies", Integer),
    ForeignKeyConstraint(
        ["dataset_id", "position"], [dataset_row.c.dataset_id, dataset_row.c.position]
    ),
)

search = _entity(
    "search",
    _column("uuid", unique=True),
    _column("name", unique=True),
    _link("space"),
    _link("metric"),
    # Where its results go. A search of a dataset adds none.
    _link("protocol", nullable=True),
    _link("lab", nullable=True),
    _column("settings"),
    *_signature(),
)
proposal = _relation(
    "proposal",
    _link("search", primary_key=True),
    _column("step", Integer, primary_key=True),
    _column("key"),
    _column("spelling"),
    _column("status"),
    _column("score", Double, nullable=True),
    _column("value", Double, nullable=True),
    _column("failure", nullable=True),
    # Whose a pending proposal is, if one of our processes has it, and until when (Unix time).
    _column("worker", nullable=True),
    _column("expires_at", Double, nullable=True),
    UniqueConstraint("search_id", "key"),
    CheckConstraint("status IN ('pending', 'told', 'failed')", name="status"),
)

# On a server, triggers check these tables' references, once a statement.
LARGE = {
    table.name
    for table in (
        architecture,
        spelling,
        alias,
        run,
        measurement,
        dataset_row,
        dataset_source,
        encoding,
    )
}

# The views that users query. A server's schema must have these names free.
PUBLIC_VIEWS = (
    *("aliases", "architectures", "augmented_encodings", "curves", "dataset_rows", "datasets"),
    *("edges", "events", "imports", "lab_agreement", "lab_labels", "labels", "leaderboard"),
    *("operation_counts", "results", "retractions", "search_steps", "spellings", "structures"),
    *("vertices", "writers"),
)
