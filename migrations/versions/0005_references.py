"""On a server, check the large tables' references once a statement instead of once a row.

PostgreSQL's own foreign keys took most of an import's time.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

LARGE = (
    *("architecture", "spelling", "alias", "run", "measurement"),
    *("dataset_row", "dataset_source", "encoding"),
)
# The arguments are a reference's name, and a query for the added rows that break it.
CHECK = """
    DECLARE is_broken bool;
    BEGIN
        EXECUTE format('SELECT count(*) > 0 FROM (%s) b', TG_ARGV[1]) INTO is_broken;
        IF is_broken THEN
            RAISE foreign_key_violation USING MESSAGE = format('a row breaks %s', TG_ARGV[0]);
        END IF;
        RETURN NULL;
    END"""
KEEP = """
    BEGIN
        RAISE foreign_key_violation
            USING MESSAGE = format('others may refer to the rows of %s', TG_TABLE_NAME);
    END"""


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    schema = connection.exec_driver_sql("SELECT quote_ident(current_schema())").scalar()
    for name, body in (("nr_check_reference", CHECK), ("nr_keep", KEEP)):
        op.execute(
            f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
                SET search_path = {schema}, pg_temp AS $$ {body} $$"""
        )
    parents = {}
    for table in (f"nr_{name}" for name in LARGE):
        for key in sa.inspect(connection).get_foreign_keys(table):
            name, parent = str(key["name"]), key["referred_table"]
            own, theirs = (
                ", ".join(c) for c in (key["constrained_columns"], key["referred_columns"])
            )
            broken = f"""
                SELECT 1 FROM (SELECT DISTINCT {own} FROM added) a ({theirs})
                LEFT JOIN {parent} p USING ({theirs}) WHERE p.tableoid IS NULL"""
            op.drop_constraint(name, table)
            op.execute(
                f"""CREATE TRIGGER {name} AFTER INSERT ON {table} REFERENCING NEW TABLE AS added
                    EXECUTE FUNCTION nr_check_reference('{name}', '{broken}')"""
            )
            parents[parent] = theirs
    for parent, columns in parents.items():
        op.execute(
            f"""CREATE TRIGGER nr_keep BEFORE DELETE OR UPDATE OF {columns} ON {parent}
                FOR EACH ROW EXECUTE FUNCTION nr_keep()"""
        )
