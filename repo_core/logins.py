"""A shared server's logins."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import polars as pl
from sqlalchemy import URL, make_url

from nasrepo.repo_core.db import catalog, privileges, tables
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, NotAllowedError, quote, unknown
from nasrepo.repo_core.metrics import BUILT_IN
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.spaces import SPACES
from nasrepo.repo_core.store import Store

if TYPE_CHECKING:
    from psycopg import Connection

ROLES = ("lab", "curator", "reader")
_LOGIN = re.compile(r"(?!pg_|public$|none$)[a-z_][a-z0-9_-]{0,62}")
_OWNER = "(SELECT relowner FROM pg_class WHERE oid = CAST('nr_login' AS regclass))"
# Whether it could set the rules aside, as itself or as any role that it may become.
IS_PRIVILEGED = f"""EXISTS (
    SELECT 1 FROM pg_roles above
    WHERE pg_has_role(pg_roles.oid, above.oid, 'MEMBER')
      AND (above.rolsuper OR above.rolbypassrls OR above.rolcreaterole OR above.oid = {_OWNER}
           OR above.rolname IN ('pg_write_all_data', 'pg_write_server_files',
                                'pg_execute_server_program')
           OR above.oid <> pg_roles.oid
              AND above.rolname IN (SELECT name FROM nr_login WHERE role IN ('lab', 'curator'))))"""


@dataclass(frozen=True)
class Login:
    name: str
    role: str
    lab: str | None


def named(store: Store, name: str, login: str | None, role: str) -> Login:
    """Check a new login's lab, name and role. By default it is named after its lab."""
    _require_server(store)
    name = checked_name("lab", name)
    if role not in ROLES:
        raise unknown("role", role, ROLES)
    login = login or re.sub(r"[^a-z0-9-]+", "_", name.lower()).strip("_")
    if not _LOGIN.fullmatch(login):
        raise NasrepoError(
            f"{quote(login)} cannot name a login. Give one with --login: a small letter, then up "
            "to 62 small letters, digits, _ and -."
        )
    return Login(login, role, name if role == "lab" else None)


def address(store: Store, login: str) -> URL:
    """Where a login finds the repository."""
    return make_url(store.database.backend.name).set(username=login)


def _require_server(store: Store) -> None:
    if not store.database.backend.is_server:
        raise NasrepoError(
            f"{store.database.backend.name} is a file, which has no logins. Name a server with "
            "--db postgresql://ADMINISTRATOR@HOST/DATABASE, or let labs pull from each other."
        )


def add(store: Store, login: Login, password: str | None) -> None:
    with store.database.write() as session:
        _add(session, login, password)


def _add(session: Session, login: Login, password: str | None) -> None:
    """Make the role, or without a `password` take in one that the server has already."""
    _require_administrator(session)
    privileged = session.execute(
        f"SELECT {IS_PRIVILEGED} FROM pg_roles WHERE rolname = :name", name=login.name
    ).scalar()
    _require_free(session, login, exists=privileged is not None)
    if privileged:
        raise NasrepoError(f"The role {login.name} could set the rules aside. Choose another.")
    if privileged is None and password is None:
        raise NasrepoError(f"The server has no role {login.name}. Leave out --existing.")
    if privileged is not None and password is not None:
        raise NasrepoError(
            f"The server already has a role {login.name}. Add --existing to let it in with the "
            "password that it has, or choose another name with --login."
        )
    if password is not None:
        session.execute(f'CREATE ROLE "{login.name}"')
        _set_password(session, login.name, password)
    session.execute(
        """INSERT INTO nr_login VALUES (:name, :role, :lab)
           ON CONFLICT (name) DO UPDATE SET role = :role""",
        name=login.name,
        role=login.role,
        lab=login.lab and session.id_of(tables.lab, login.lab),
    )
    _lead_to_schema(session, login.name)
    # What is built in must not be any one lab's to define.
    for space in SPACES.values():
        catalog.space_id(session, space)
    for metric in BUILT_IN:
        catalog.metric_id(session, metric)
    privileges.refresh(session.connection)
    session.log("lab add", login.name, f"{login.role} {login.lab or ''}".strip())


def change_password(store: Store, name: str, password: str) -> None:
    with store.database.write() as session:
        _require_administrator(session)
        _set_password(session, name, password)
        session.log("lab password", name)


def remove(store: Store, name: str) -> None:
    """Revoke all of a login's rights. Its role stays, as other databases may use it."""
    require_listed(store, name)
    with store.database.write() as session:
        _require_administrator(session)
        session.execute("UPDATE nr_login SET role = 'removed' WHERE name = :name", name=name)
        privileges.refresh(session.connection)
        session.log("lab remove", name)


def listed(store: Store) -> pl.DataFrame:
    _require_server(store)
    query = "SELECT login, role, lab FROM nr_login_lab WHERE role <> 'removed' ORDER BY login"
    with store.database.read() as session:
        return session.frame(query, dict.fromkeys(("login", "role", "lab"), pl.String))


def require_listed(store: Store, name: str) -> None:
    if name not in (names := listed(store)["login"].to_list()):
        raise unknown("login", name, names)


def _require_administrator(session: Session) -> None:
    if not session.execute(f"SELECT pg_has_role({_OWNER}, 'USAGE')").scalar():
        raise NotAllowedError("Only the administrator, who owns the tables, can change logins.")


def _require_free(session: Session, login: Login, *, exists: bool) -> None:
    """Refuse a name that is in use, or that was another lab's login and so owns its rows."""
    query = "SELECT role, lab FROM nr_login_lab WHERE login = :name"
    stored = session.execute(query, name=login.name).first()
    if stored and stored.lab != login.lab:
        whose = f"the lab {quote(stored.lab)}" if stored.lab else "no lab"
        raise NasrepoError(
            f"The login {login.name} belongs to {whose}. Choose another name with --login."
        )
    if stored and exists and stored.role != "removed":
        raise NasrepoError(
            f"The login {login.name} exists. For a new password, run: "
            f"nasrepo lab password {login.name}"
        )


def _set_password(session: Session, name: str, password: str) -> None:
    """Set the password as a hash, since a server may log the statements that it gets."""
    raw = cast("Connection", session.connection.connection.driver_connection)
    hashed = raw.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256")
    raw.execute(b"""ALTER ROLE "%s" LOGIN PASSWORD '%s'""" % (name.encode(), hashed))


def _lead_to_schema(session: Session, name: str) -> None:
    database, schema = session.execute(
        "SELECT quote_ident(current_database()), quote_ident(current_schema())"
    ).one()
    if schema != "public":
        session.execute(f'ALTER ROLE "{name}" IN DATABASE {database} SET search_path = {schema}')
