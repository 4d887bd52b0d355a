"""Create the tables."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def signature() -> list[sa.Column[str]]:
    on_server = op.get_bind().dialect.name == "postgresql"
    return [
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.Column("login", sa.Text, server_default=sa.text("current_user") if on_server else None),
    ]


def upgrade() -> None:
    op.create_table(
        "nr_lab",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="nr_lab_pk"),
        sa.UniqueConstraint("name", name="nr_lab_name_uq"),
    )
    op.create_table(
        "nr_login",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("lab_id", Id, nullable=True),
        sa.CheckConstraint(
            "role IN ('lab', 'curator', 'reader', 'removed')", name=op.f("nr_login_role_ck")
        ),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_login_lab_id_fk"),
        sa.PrimaryKeyConstraint("name", name="nr_login_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_event",
        sa.Column("id", Id, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        *signature(),
        sa.PrimaryKeyConstraint("id", name="nr_event_pk"),
    )
    op.create_table(
        "nr_metric",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("unit", sa.Text, nullable=False),
        sa.Column("higher_is_better", sa.Boolean, nullable=False),
        sa.Column("is_cost", sa.Boolean, nullable=False),
        *signature(),
        sa.PrimaryKeyConstraint("id", name="nr_metric_pk"),
        sa.UniqueConstraint("name", name="nr_metric_name_uq"),
    )
    ordinal = op.create_table(
        "nr_ordinal",
        sa.Column("n", sa.Integer, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("n", name="nr_ordinal_pk"),
        sqlite_with_rowid=False,
    )
    repository = op.create_table(
        "nr_repository",
        sa.Column("uuid", sa.Text, nullable=False),
        sa.Column("key_scheme", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("uuid", name="nr_repository_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_task",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("chance", sa.Double, nullable=True),
        *signature(),
        sa.PrimaryKeyConstraint("id", name="nr_task_pk"),
        sa.UniqueConstraint("name", name="nr_task_name_uq"),
    )
    op.create_table(
        "nr_protocol",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("task_id", Id, nullable=False),
        sa.Column("epochs", sa.Integer, nullable=True),
        sa.Column("recipe", sa.Text, nullable=True),
        sa.Column("definition", sa.Text, nullable=True),
        sa.Column("lab_id", Id, nullable=True),
        *signature(),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_protocol_lab_id_fk"),
        sa.ForeignKeyConstraint(["task_id"], ["nr_task.id"], name="nr_protocol_task_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_protocol_pk"),
        sa.UniqueConstraint("name", name="nr_protocol_name_uq"),
    )
    op.create_table(
        "nr_space",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=True),
        *signature(),
        sa.PrimaryKeyConstraint("id", name="nr_space_pk"),
        sa.UniqueConstraint("name", name="nr_space_name_uq"),
    )
    op.create_table(
        "nr_architecture",
        sa.Column("id", Id, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("space_id", Id, nullable=False),
        sa.Column("n_vertices", sa.Integer, nullable=False),
        sa.Column("n_edges", sa.Integer, nullable=False),
        sa.Column("operations", sa.Text, nullable=False),
        sa.Column("edges", sa.Text, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("shortest_path", sa.Integer, nullable=False),
        sa.Column("n_paths", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["space_id"], ["nr_space.id"], name="nr_architecture_space_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_architecture_pk"),
        sa.UniqueConstraint("key", name="nr_architecture_key_uq"),
    )
    op.create_table(
        "nr_dataset",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("space_id", Id, nullable=False),
        sa.Column("metric_id", Id, nullable=False),
        sa.Column("per", sa.Text, nullable=False),
        sa.Column("selection", sa.Text, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        *signature(),
        sa.ForeignKeyConstraint(["metric_id"], ["nr_metric.id"], name="nr_dataset_metric_id_fk"),
        sa.ForeignKeyConstraint(["space_id"], ["nr_space.id"], name="nr_dataset_space_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_dataset_pk"),
        sa.UniqueConstraint("name", name="nr_dataset_name_uq"),
    )
    op.create_table(
        "nr_import",
        sa.Column("id", Id, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("lab_id", Id, nullable=False),
        sa.Column("space_id", Id, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("mapping", sa.Text, nullable=False),
        sa.Column("licence", sa.Text, nullable=True),
        sa.Column("citation", sa.Text, nullable=True),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("is_partial", sa.Boolean, nullable=False),
        *signature(),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_import_lab_id_fk"),
        sa.ForeignKeyConstraint(["space_id"], ["nr_space.id"], name="nr_import_space_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_import_pk"),
        sa.UniqueConstraint("digest", name="nr_import_digest_uq"),
    )
    op.create_table(
        "nr_operation",
        sa.Column("space_id", Id, nullable=False),
        sa.Column("code", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["space_id"], ["nr_space.id"], name="nr_operation_space_id_fk"),
        sa.PrimaryKeyConstraint("space_id", "code", name="nr_operation_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_search",
        sa.Column("id", Id, nullable=False),
        sa.Column("uuid", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("space_id", Id, nullable=False),
        sa.Column("metric_id", Id, nullable=False),
        sa.Column("protocol_id", Id, nullable=True),
        sa.Column("lab_id", Id, nullable=True),
        sa.Column("settings", sa.Text, nullable=False),
        *signature(),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_search_lab_id_fk"),
        sa.ForeignKeyConstraint(["metric_id"], ["nr_metric.id"], name="nr_search_metric_id_fk"),
        sa.ForeignKeyConstraint(
            ["protocol_id"], ["nr_protocol.id"], name="nr_search_protocol_id_fk"
        ),
        sa.ForeignKeyConstraint(["space_id"], ["nr_space.id"], name="nr_search_space_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_search_pk"),
        sa.UniqueConstraint("name", name="nr_search_name_uq"),
        sa.UniqueConstraint("uuid", name="nr_search_uuid_uq"),
    )
    op.create_table(
        "nr_augmentation",
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("permutations", sa.BigInteger, nullable=False),
        sa.Column("n_encodings", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["nr_dataset.id"], name="nr_augmentation_dataset_id_fk"
        ),
        sa.PrimaryKeyConstraint("dataset_id", name="nr_augmentation_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_coverage",
        sa.Column("import_id", Id, nullable=False),
        sa.Column("protocol_id", Id, nullable=False),
        sa.Column("metric_id", Id, nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["nr_import.id"], name="nr_coverage_import_id_fk"),
        sa.ForeignKeyConstraint(["metric_id"], ["nr_metric.id"], name="nr_coverage_metric_id_fk"),
        sa.ForeignKeyConstraint(
            ["protocol_id"], ["nr_protocol.id"], name="nr_coverage_protocol_id_fk"
        ),
        sa.PrimaryKeyConstraint("import_id", "protocol_id", "metric_id", name="nr_coverage_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_operation_list",
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("names", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["nr_dataset.id"], name="nr_operation_list_dataset_id_fk"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "number", name="nr_operation_list_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_spelling",
        sa.Column("id", Id, autoincrement=False, nullable=False),
        sa.Column("architecture_id", Id, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["architecture_id"], ["nr_architecture.id"], name="nr_spelling_architecture_id_fk"
        ),
        sa.ForeignKeyConstraint(["import_id"], ["nr_import.id"], name="nr_spelling_import_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_spelling_pk"),
        sa.UniqueConstraint("architecture_id", "digest", name="nr_spelling_architecture_id_uq"),
    )
    op.create_table(
        "nr_alias",
        sa.Column("spelling_id", Id, nullable=False),
        sa.Column("scheme", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["nr_import.id"], name="nr_alias_import_id_fk"),
        sa.ForeignKeyConstraint(
            ["spelling_id"], ["nr_spelling.id"], name="nr_alias_spelling_id_fk"
        ),
        sa.PrimaryKeyConstraint("spelling_id", "scheme", "name", "import_id", name="nr_alias_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("nr_alias_name_ix", "nr_alias", ["name"])
    op.create_table(
        "nr_dataset_row",
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("spelling_id", Id, nullable=False),
        sa.Column("label", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["nr_dataset.id"], name="nr_dataset_row_dataset_id_fk"
        ),
        sa.ForeignKeyConstraint(
            ["spelling_id"], ["nr_spelling.id"], name="nr_dataset_row_spelling_id_fk"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "position", name="nr_dataset_row_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_run",
        sa.Column("id", Id, autoincrement=False, nullable=False),
        sa.Column("spelling_id", Id, nullable=False),
        sa.Column("protocol_id", Id, nullable=False),
        sa.Column("lab_id", Id, nullable=False),
        sa.Column("replicate", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=True),
        sa.Column("ordinal", sa.Text, nullable=True),
        sa.Column("is_mean", sa.Boolean, nullable=False),
        sa.Column("failure", sa.Text, nullable=True),
        sa.Column("environment", sa.Text, nullable=True),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_run_lab_id_fk"),
        sa.ForeignKeyConstraint(["protocol_id"], ["nr_protocol.id"], name="nr_run_protocol_id_fk"),
        sa.ForeignKeyConstraint(["spelling_id"], ["nr_spelling.id"], name="nr_run_spelling_id_fk"),
        sa.PrimaryKeyConstraint("id", name="nr_run_pk"),
        sa.UniqueConstraint(
            "spelling_id", "protocol_id", "lab_id", "replicate", name="nr_run_spelling_id_uq"
        ),
    )
    op.create_table(
        "nr_dataset_source",
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.Column("run_id", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["nr_dataset.id"], name="nr_dataset_source_dataset_id_fk"
        ),
        sa.ForeignKeyConstraint(
            ["import_id"], ["nr_import.id"], name="nr_dataset_source_import_id_fk"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["nr_run.id"], name="nr_dataset_source_run_id_fk"),
        sa.PrimaryKeyConstraint("dataset_id", "import_id", "run_id", name="nr_dataset_source_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_curve",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.Column("shape", sa.Integer, nullable=False),
        sa.Column("points", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["nr_import.id"], name="nr_curve_import_id_fk"),
        sa.ForeignKeyConstraint(["run_id"], ["nr_run.id"], name="nr_curve_run_id_fk"),
        sa.PrimaryKeyConstraint("run_id", "import_id", name="nr_curve_pk"),
    )
    op.create_table(
        "nr_curve_shape",
        sa.Column("import_id", Id, nullable=False),
        sa.Column("shape", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("metric_id", Id, nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["import_id"], ["nr_import.id"], name="nr_curve_shape_import_id_fk"
        ),
        sa.ForeignKeyConstraint(
            ["metric_id"], ["nr_metric.id"], name="nr_curve_shape_metric_id_fk"
        ),
        sa.PrimaryKeyConstraint("import_id", "shape", "position", name="nr_curve_shape_pk"),
        sa.UniqueConstraint(
            "import_id", "shape", "metric_id", "epoch", name="nr_curve_shape_import_id_uq"
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_encoding",
        sa.Column("dataset_id", Id, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("cell", sa.Text, server_default="cell", nullable=False),
        sa.Column("permutation", sa.Text, nullable=False),
        sa.Column("adjacency", sa.Text, nullable=False),
        sa.Column("operation_list", sa.BigInteger, nullable=False),
        sa.Column("copies", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id", "position"],
            ["nr_dataset_row.dataset_id", "nr_dataset_row.position"],
            name="nr_encoding_dataset_id_fk",
        ),
        sa.PrimaryKeyConstraint(
            "dataset_id", "position", "cell", "permutation", name="nr_encoding_pk"
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_measurement",
        sa.Column("run_id", Id, nullable=False),
        sa.Column("metric_id", Id, nullable=False),
        sa.Column("import_id", Id, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("tolerance", sa.Double, nullable=False),
        sa.Column("n_runs", sa.Integer, nullable=True),
        sa.Column("source_row", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["import_id"], ["nr_import.id"], name="nr_measurement_import_id_fk"
        ),
        sa.ForeignKeyConstraint(
            ["metric_id"], ["nr_metric.id"], name="nr_measurement_metric_id_fk"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["nr_run.id"], name="nr_measurement_run_id_fk"),
        sa.PrimaryKeyConstraint("run_id", "metric_id", "import_id", name="nr_measurement_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_proposal",
        sa.Column("search_id", Id, nullable=False),
        sa.Column("step", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("spelling", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("score", sa.Double, nullable=True),
        sa.Column("value", sa.Double, nullable=True),
        sa.Column("failure", sa.Text, nullable=True),
        sa.Column("worker", sa.Text, nullable=True),
        sa.Column("expires_at", sa.Double, nullable=True),
        sa.CheckConstraint(
            "status IN ('pending', 'told', 'failed')", name=op.f("nr_proposal_status_ck")
        ),
        sa.ForeignKeyConstraint(["search_id"], ["nr_search.id"], name="nr_proposal_search_id_fk"),
        sa.PrimaryKeyConstraint("search_id", "step", name="nr_proposal_pk"),
        sa.UniqueConstraint("search_id", "key", name="nr_proposal_search_id_uq"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nr_retraction",
        sa.Column("id", Id, nullable=False),
        sa.Column("uuid", sa.Text, nullable=False),
        sa.Column("import_id", Id, nullable=True),
        sa.Column("run_id", Id, nullable=True),
        sa.Column("undoes_id", Id, nullable=True),
        sa.Column("lab_id", Id, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        *signature(),
        sa.CheckConstraint(
            "coalesce(import_id, run_id, undoes_id) IS NOT NULL",
            name=op.f("nr_retraction_target_ck"),
        ),
        sa.ForeignKeyConstraint(["import_id"], ["nr_import.id"], name="nr_retraction_import_id_fk"),
        sa.ForeignKeyConstraint(["lab_id"], ["nr_lab.id"], name="nr_retraction_lab_id_fk"),
        sa.ForeignKeyConstraint(["run_id"], ["nr_run.id"], name="nr_retraction_run_id_fk"),
        sa.ForeignKeyConstraint(
            ["undoes_id"], ["nr_retraction.id"], name="nr_retraction_undoes_id_fk"
        ),
        sa.PrimaryKeyConstraint("id", name="nr_retraction_pk"),
        sa.UniqueConstraint("uuid", name="nr_retraction_uuid_uq"),
    )
    op.bulk_insert(repository, [{"uuid": str(uuid4()), "key_scheme": 1}])
    op.bulk_insert(ordinal, [{"n": n} for n in range(4096)])
