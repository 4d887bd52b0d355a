import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.script import ScriptDirectory

import nasrepo
from nasrepo.repo_core.db import versions
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.database import Database
from nasrepo.repo_core.db.tables import PUBLIC_VIEWS
from tests.support.labs import by_hand
from tests.support.samples import ROOT, A, write


def alembic(location, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "alembic", *arguments],
        cwd=ROOT,
        env={**os.environ, "NASREPO_DB": location},
        capture_output=True,
        text=True,
    )


def at_first_revision(location, *statements, revision="0001"):
    config = versions.alembic_config()
    database = Database(backend_for(location))
    with database.connect() as session, database.locked(session):
        config.attributes["connection"] = session.connection
        command.upgrade(config, revision)
        for statement in statements:
            session.execute(statement)


def test_head_is_stated_rightly():
    assert (
        ScriptDirectory.from_config(versions.alembic_config()).get_current_head() == versions.HEAD
    )


def test_alembic_from_the_root_finds_no_drift(location, repo):
    for arguments in (["upgrade", "head"], ["check"]):
        done = alembic(location, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
    assert repo.sql("SELECT * FROM results").is_empty()


@pytest.mark.parametrize(
    ("view", "columns"),
    {
        "architectures": "key space n_vertices n_edges",
        "vertices": "key position operation",
        "edges": "key source target multiplicity",
        "results": "key space spelling lab task epochs recipe protocol run seed n_runs status "
        "metric unit value",
        "dataset_rows": "dataset key spelling label",
        "augmented_encodings": "dataset key spelling permutation adjacency operations copies label",
    }.items(),
)
def test_public_views(repo, view, columns):
    repo.upgrade()
    assert repo.sql(f"SELECT * FROM {view}").columns[: len(columns.split())] == columns.split()


def test_an_old_repository_is_refused_until_upgraded(location, shell):
    at_first_revision(location, "INSERT INTO nr_lab (name) VALUES ('kept')")
    assert f"nasrepo --db {location} db upgrade" in shell.error("protocol list")
    assert "db upgrade" in shell.error(
        f"import {write('arch,params', f'{A},5000')} --lab a --task t"
    )
    assert "Upgraded" in shell("db upgrade").stderr
    assert shell.rows("sql 'SELECT name FROM nr_lab'") == [{"name": "kept"}]
    assert "up to date" in shell("db upgrade").stderr
    if "://" not in location:
        with closing(sqlite3.connect(f"{location}.0001.bak")) as copy:
            assert copy.execute("SELECT * FROM nasrepo_version").fetchall() == [("0001",)]


def test_a_failed_upgrade_changes_nothing(location, shell):
    at_first_revision(location, "CREATE TABLE search_steps (clash INT)")
    assert "search_steps" in shell.error("db upgrade")
    with Database(backend_for(location)).connect() as session:
        assert versions.stored_version(session.connection) == "0001"
        session.execute("CREATE TABLE results (not_taken INT)")


def test_a_newer_repository_is_refused(location, shell):
    at_first_revision(location, "UPDATE nasrepo_version SET version_num = '9999'")
    assert "newer than this nasrepo" in shell.error("protocol list")
    assert "newer than this nasrepo" in shell.error("db upgrade")


@pytest.mark.parametrize(
    "line",
    ["sql 'SELECT 1'", "top", f"show {A}", "protocol list", "dataset create d", "augment d"],
)
def test_reading_creates_nothing(bare_shell, line):
    assert "There is no repository at nasrepo.db" in bare_shell.error(line)
    assert not list(Path().iterdir())


def test_some_commands_need_no_repository(bare_shell):
    assert bare_shell.rows(f"key {A}") == [{"spelling": A, "key": nasrepo.key(A)}]
    assert len(bare_shell.rows("space sample nasbench101 --count 3")) == 3
    assert {row["stored"] for row in bare_shell.rows("space list")} == {0}
    assert not list(Path().iterdir())


@pytest.mark.parametrize("content", [b"x", b"arch,params\n" * 50, "another database"])
def test_other_files_are_left_alone(bare_shell, content):
    if isinstance(content, bytes):
        Path("nasrepo.db").write_bytes(content)
    else:
        with closing(sqlite3.connect("nasrepo.db")) as other:
            other.execute("CREATE TABLE notes (text)")
    before, table = Path("nasrepo.db").read_bytes(), write("arch,params", f"{A},5000")
    for line in ("top", "db upgrade", f"import {table} --lab a --task t"):
        assert "not a nasrepo repository" in bare_shell.error(line)
    assert Path("nasrepo.db").read_bytes() == before


def test_unusable_places(bare_shell):
    assert "is a folder" in bare_shell.error("--db . top")
    assert "folder does not exist" in bare_shell.error("--db no/such.db db upgrade")
    assert "not mysql://" in bare_shell.error("--db mysql://host/name top")
    bare_shell("db upgrade")
    os.truncate("nasrepo.db", 40_000)
    assert "damaged" in bare_shell.error("top")


def test_location_comes_from_the_environment_and_may_be_odd(bare_shell, monkeypatch):
    monkeypatch.setenv("NASREPO_DB", "odd ?#%41.db")
    bare_shell("db upgrade")
    bare_shell("--db sqlite:///url.db db upgrade")
    assert sorted(path.name for path in Path().iterdir()) == ["odd ?#%41.db", "url.db"]
    with closing(sqlite3.connect("url.db")) as plain:
        assert plain.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_passwords_stay_out_of_messages(new_postgres_database, bare_shell):
    url = new_postgres_database()
    with_password = url.replace("postgres@", "postgres:hunter2@")
    for location in (
        with_password,
        with_password + "_missing",
        url + "?password=hunter2",
        url.replace("postgres@", "postgres:a@hunter2@"),
    ):
        assert "hunter2" not in bare_shell.error(f"--db {location} top")


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO nr_measurement VALUES (1000, 1, 1, 0, 0, 1, 1)",
        "INSERT INTO nr_measurement VALUES (1, 1000, 1, 0, 0, 1, 1)",
        "INSERT INTO nr_alias VALUES (1000, 'name', 'x', 1)",
        "INSERT INTO nr_encoding VALUES (1, 0, 'cell', '0', '0', 0, 1)",
        "DELETE FROM nr_run",
        "UPDATE nr_architecture SET id = id + 1000",
    ],
)
def test_a_server_keeps_the_large_tables_references_whole(new_postgres_database, change):
    url = new_postgres_database()
    nasrepo.open(url).import_table(write("arch,params", f"{A},5000"), lab="a", task="t")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        by_hand(url, change)


def test_the_public_views_are_stated_rightly(lite):
    lite.upgrade()
    query = "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'nr_*' ORDER BY 1"
    assert lite.sql(query)["name"].to_list() == sorted(PUBLIC_VIEWS)


def test_a_server_that_uses_a_views_name(new_postgres_database):
    url, table = new_postgres_database(), write("arch,test_accuracy", f"{A},90")
    by_hand(url, "CREATE TABLE datasets (a int)", "CREATE SCHEMA nasrepo")
    with pytest.raises(nasrepo.NasrepoError, match="already uses 'datasets'") as refusal:
        nasrepo.open(url).import_table(table, lab="a", task="t")
    repo = nasrepo.open(url + re.search(r"\?\S+(?=\.)", str(refusal.value))[0])
    assert repo.import_table(table, lab="a", task="t").runs_added == 1
    assert repo.datasets().is_empty()
