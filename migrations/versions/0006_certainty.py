"""Record what later writes need to know, and close two gaps of a shared server.

Imports say whether they were pulled, and in which unit they wrote accuracies. A failed run may have
no value. Oracles' command lines and hosts are erased. A server checks shared definitions against
their names, and its administrator may delete a row that nothing refers to.
"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

CLASSES = {
    "cifar10": 10,
    "cifar100": 100,
    "imagenet16": 120,
    "imagenet16-120": 120,
    "imagenet": 1000,
    "fashion-mnist": 10,
    "digits": 10,
    "cora": 7,
    "modelnet10": 10,
    "modelnet40": 40,
}


def escaped(text: str) -> str:
    for character in "%/@#":
        text = f"replace({text}, '{character}', '%{ord(character):02X}')"
    return text


def as_json(text: str) -> str:
    """As Python's `json.dumps` writes it: in ASCII, with UTF-16's numbers for the rest."""
    return f"""(
        SELECT string_agg(CASE
            WHEN code < 127 THEN chr(code)
            WHEN code < 65536 THEN chr(92) || 'u' || lpad(to_hex(code), 4, '0')
            ELSE chr(92) || 'u' || to_hex(55232 + code / 1024)
                || chr(92) || 'u' || to_hex(56320 + mod(code, 1024)) END, '' ORDER BY n)
        FROM regexp_split_to_table(CAST(to_json({text}) AS TEXT), '') WITH ORDINALITY c (letter, n),
             ascii(letter) code)"""


CHANCE = " ".join(f"WHEN '{task}' THEN CAST(1 AS FLOAT8) / {n}" for task, n in CLASSES.items())

# What must hold for a row that a login adds: labs find these rows by name, and rely on the rest.
DEFINITIONS = {
    "task": f"NEW.chance IS NOT DISTINCT FROM CASE NEW.name {CHANCE} END",
    "protocol": f"""
        NEW.name = (SELECT {escaped("name")} FROM nr_task WHERE id = NEW.task_id)
            || '/' || coalesce(CAST(NEW.epochs AS TEXT), '-')
            || '/' || coalesce({escaped("NEW.recipe")}, '-')
            || coalesce((SELECT '@' || {escaped("name")} FROM nr_lab WHERE id = NEW.lab_id), '')
        AND (NEW.lab_id IS NULL) = (NEW.epochs IS NOT NULL AND NEW.recipe IS NOT NULL)
        AND NEW.recipe IS DISTINCT FROM '-'""",
    "import": f"""
        NEW.digest = left(encode(sha256(convert_to(
            '[' || {as_json("NEW.sha256")}
            || ', ' || (SELECT {as_json("name")} FROM nr_lab WHERE id = NEW.lab_id)
            || ', ' || (SELECT {as_json("name")} FROM nr_space WHERE id = NEW.space_id)
            || ', ' || NEW.mapping || ']', 'UTF8')), 'hex'), 16)""",
    "metric": """
        NEW.name !~ '^(latency|energy)@.' OR NEW.is_cost AND NOT NEW.higher_is_better
        AND NEW.unit = CASE WHEN starts_with(NEW.name, 'latency') THEN 'ms' ELSE 'mJ' END""",
}

# For each table that large ones refer to: the referring tables and columns.
REFERRERS = {
    "space": ["architecture.space_id"],
    "protocol": ["run.protocol_id"],
    "metric": ["measurement.metric_id"],
    "lab": ["run.lab_id"],
    "import": [f"{t}.import_id" for t in ("spelling", "alias", "measurement", "dataset_source")],
}
KEEP = """
    DECLARE
        referrer text;
        is_used bool := TG_OP <> 'DELETE' OR TG_NARGS = 0;
    BEGIN
        FOREACH referrer IN ARRAY coalesce(TG_ARGV, '{}') LOOP
            EXIT WHEN is_used;
            EXECUTE format('SELECT EXISTS (SELECT 1 FROM %I WHERE %I = $1)',
                           'nr_' || split_part(referrer, '.', 1), split_part(referrer, '.', 2))
                INTO is_used USING OLD.id;
        END LOOP;
        IF is_used THEN
            RAISE foreign_key_violation
                USING MESSAGE = format('others may refer to the rows of %s', TG_TABLE_NAME);
        END IF;
        RETURN OLD;
    END"""


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column(
        "nr_import", sa.Column("is_pulled", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("nr_coverage", sa.Column("written_in", sa.Text, nullable=True))
    for column in ("import_id", "run_id", "undoes_id"):
        op.create_index(f"nr_retraction_{column}_ix", "nr_retraction", [column])
    op.execute(
        """CREATE INDEX nr_run_ordinal_ix ON nr_run (spelling_id, protocol_id, lab_id, ordinal)
           WHERE ordinal IS NOT NULL"""
    )
    show_absent_values_as_null(connection)
    mark_pulled_imports(connection)
    erase_commands(connection)
    if connection.dialect.name == "postgresql":
        guard_definitions(connection)


def show_absent_values_as_null(connection: sa.Connection) -> None:
    """A measurement of no runs says that a failed run gave no value."""
    script = op.get_context().script
    assert script is not None
    query = script.get_revision("0002").module.VIEWS["nr_result"]
    value = "CAST(CASE WHEN m.n_runs = 0 THEN NULL ELSE m.value END AS FLOAT8) AS value"
    query = query.replace("e.unit, m.value,", f"e.unit, {value},")
    if connection.dialect.name == "sqlite":
        op.execute("DROP VIEW nr_result")
        op.execute(f"CREATE VIEW nr_result AS {query}")
    else:
        op.execute(f"CREATE OR REPLACE VIEW nr_result AS {query}")


def mark_pulled_imports(connection: sa.Connection) -> None:
    """Ids are in the order of arrival, and each pull logged when it brought how many imports."""
    imports = list(connection.execute(sa.text("SELECT id, created_at FROM nr_import ORDER BY id")))
    pulls = "SELECT created_at, detail FROM nr_event WHERE action = 'pull' ORDER BY id DESC"
    for pulled_at, detail in connection.execute(sa.text(pulls)).all():
        while imports and imports[-1].created_at > pulled_at:
            imports.pop()
        counted = re.match(r"([\d,]+) import", detail)
        for _ in range(min(int(counted[1].replace(",", "")) if counted else 0, len(imports))):
            update = "UPDATE nr_import SET is_pulled = true WHERE id = :id"
            connection.execute(sa.text(update), {"id": imports.pop().id})


def erase_commands(connection: sa.Connection) -> None:
    """A command line may hold a token, and whoever has the file or a login could read it."""
    if connection.dialect.name == "sqlite":
        op.execute("PRAGMA secure_delete = ON")
    runs = """SELECT id, environment, failure FROM nr_run WHERE environment LIKE '{"command"%'"""
    for number, environment, failure in connection.execute(sa.text(runs)).all():
        connection.execute(
            sa.text("UPDATE nr_run SET environment = :kept, failure = :cause WHERE id = :id"),
            {
                "kept": json.dumps({"answer": without_echoes(json.loads(environment))}),
                "cause": failure and failure.partition(": ")[0],  # the rest quotes the script
                "id": number,
            },
        )
    for number, text in connection.execute(sa.text("SELECT id, settings FROM nr_search")).all():
        settings = json.loads(text)
        if (settings.get("oracle") or "").startswith("command:"):
            connection.execute(
                sa.text("UPDATE nr_search SET settings = :settings WHERE id = :id"),
                {"settings": json.dumps(settings | {"oracle": "command"}), "id": number},
            )
    op.execute("UPDATE nr_proposal SET worker = NULL WHERE worker IS NOT NULL")
    quoting = "SELECT DISTINCT failure FROM nr_proposal WHERE failure LIKE 'the command %'"
    for (failure,) in connection.execute(sa.text(quoting)).all():
        connection.execute(
            sa.text("UPDATE nr_proposal SET failure = :cause WHERE failure = :failure"),
            {"cause": failure.partition(": ")[0], "failure": failure},
        )


def without_echoes(environment: dict[str, Any]) -> dict[str, Any] | None:
    """A script's answer without the fields that repeat its host or a longer argument."""
    words = [word for each in environment["command"][1:] for word in re.split(r"[\s=]", each)]
    private = [environment["host"], *(word for word in words if len(word) >= 6)]
    answer = environment.get("answer")
    return answer and {
        name: value
        for name, value in answer.items()
        if isinstance(value, int | float) or not any(each in str(value) for each in private)
    }


def guard_definitions(connection: sa.Connection) -> None:
    schema = connection.exec_driver_sql("SELECT quote_ident(current_schema())").scalar()

    def define(function: str, body: str) -> None:
        op.execute(
            f"""CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql
                SET search_path = {schema}, pg_temp AS $$ {body} $$"""
        )

    for table, holds in DEFINITIONS.items():
        define(
            f"nr_check_{table}",
            f"""BEGIN
                    IF ({holds}) IS NOT TRUE THEN
                        RAISE check_violation USING MESSAGE = 'the {table} does not fit its name';
                    END IF;
                    RETURN NULL;
                END""",
        )
        op.execute(
            f"""CREATE TRIGGER nr_check AFTER INSERT ON nr_{table} FOR EACH ROW
                WHEN (row_security_active(CAST('nr_{table}' AS regclass)))
                EXECUTE FUNCTION nr_check_{table}()"""
        )
    define("nr_keep", KEEP)
    for table, referrers in REFERRERS.items():
        op.execute(
            f"""DROP TRIGGER nr_keep ON nr_{table};
                CREATE TRIGGER nr_keep BEFORE DELETE OR UPDATE OF id ON nr_{table} FOR EACH ROW
                EXECUTE FUNCTION nr_keep({", ".join(map(repr, referrers))})"""
        )
