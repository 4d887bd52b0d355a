"""Which statements each login of a server may try. The schema's rules then say on which rows."""

from sqlalchemy import Connection, Table

from nasrepo.repo_core.db import tables, versions

# Results and their history are only ever added to. These columns are settled later.
_UPDATES = {
    tables.space: ("definition",),
    tables.protocol: ("definition",),
    tables.import_: (
        "source",
        "licence",
        "citation",
        "is_partial",
        "is_pulled",
        "created_by",
        "created_at",
    ),
    tables.run: ("replicate", "seed", "ordinal"),
    tables.dataset: ("selection", "created_by", "created_at"),
    tables.search: ("settings",),
    tables.proposal: tuple(tables.proposal.c.keys()),
}
_DELETES = (tables.operation, tables.proposal)
_ADMINISTRATORS = (tables.repository, tables.ordinal, tables.login)

# Our tables, and each view of their owner's that reads nothing else, whatever revision added it.
_READABLE = f"""
    WITH RECURSIVE ours AS (
        SELECT c.oid, c.relkind, starts_with(c.relname, '{tables.PREFIX}') OR c.oid = v.oid AS named
        FROM pg_class c JOIN pg_class v USING (relnamespace, relowner)
        WHERE v.oid = '{versions.VERSION_TABLE}'::regclass
    ), reads (reader, relation) AS (
        SELECT w.ev_class, d.refobjid FROM pg_rewrite w JOIN pg_depend d ON d.objid = w.oid
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
          AND d.refobjid <> w.ev_class
    ), others (oid) AS (
        SELECT relation FROM reads
        WHERE relation NOT IN (SELECT oid FROM ours WHERE named OR relkind = 'v')
        UNION SELECT reader FROM reads JOIN others ON relation = others.oid
    )
    SELECT oid::regclass::text, relkind = 'S' FROM ours
    WHERE relkind IN ('r', 'S') AND named
       OR relkind = 'v' AND oid IN (SELECT reader FROM reads EXCEPT SELECT oid FROM others)"""
_PLACE = f"""
    SELECT quote_ident(current_database()), relnamespace::regnamespace::text
    FROM pg_class WHERE oid = '{versions.VERSION_TABLE}'::regclass"""
_LOGINS = "SELECT name, role FROM nr_login JOIN pg_roles ON rolname = name"


def refresh(connection: Connection) -> None:
    """Give each login what its role needs in today's schema, and nothing else."""
    logins = connection.exec_driver_sql(_LOGINS).all()
    if not logins:
        return
    database, schema = connection.exec_driver_sql(_PLACE).one()
    relations = connection.exec_driver_sql(_READABLE).all()
    readable = ", ".join(name for name, is_sequence in relations if not is_sequence)
    sequences = ", ".join(name for name, is_sequence in relations if is_sequence)
    reading = [f"CONNECT ON DATABASE {database}", f"USAGE ON SCHEMA {schema}"]
    writing = [f"TEMPORARY ON DATABASE {database}", f"USAGE ON SEQUENCE {sequences}"]
    writing.append("EXECUTE ON FUNCTION nr_analyze")
    for name, role in logins:
        login = '"{}"'.format(name.replace('"', '""'))
        statements = [
            f"REVOKE {each} FROM {login}" for each in (*reading, *writing, f"ALL ON {readable}")
        ]
        granted = [] if role == "removed" else [*reading, f"SELECT ON {readable}"]
        if role in ("lab", "curator"):
            granted += writing + _writes(role)
        statements += [f"GRANT {each} TO {login}" for each in granted]
        connection.exec_driver_sql("; ".join(statements).replace("%", "%%"))


def _writes(role: str) -> list[str]:
    barred = (*_ADMINISTRATORS, *([tables.lab] if role == "lab" else []))
    return [
        *(
            f"INSERT ({_stated_columns(table)}) ON {table.name}"
            for table in tables.metadata.tables.values()
            if table not in barred
        ),
        *(f"UPDATE ({', '.join(names)}) ON {table.name}" for table, names in _UPDATES.items()),
        *(f"DELETE ON {table.name}" for table in _DELETES),
    ]


def _stated_columns(table: Table) -> str:
    """The columns that a login may write: all but `login` and the ids that the server counts."""
    own = (table.autoincrement_column, table.c.get("login"))
    return ", ".join(each.name for each in table.c if not any(each is other for other in own))
