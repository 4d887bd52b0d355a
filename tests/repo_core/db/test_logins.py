"""The administrator's side of a server, and its passwords."""

import re
import stat
import subprocess
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.db import versions
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.database import Database
from tests.conftest import Shell
from tests.support import postgres
from tests.support.labs import SHARED, by_hand, fill, table, views
from tests.support.samples import A, write


@pytest.fixture
def url(new_postgres_database):
    return new_postgres_database()


def test_no_password_is_printed_logged_or_exported(new_postgres_database, url, monkeypatch):
    name = url.rpartition("/")[2]
    by_hand(url, f"ALTER DATABASE {name} SET log_statement = 'all'")
    admin = Shell(url.replace("postgres@", "postgres:hunter2@"))
    said = admin("lab add 'Drawn & Co'").output
    said += admin("lab add typed --read-only --ask-password", stdin="hunter3\n").output
    file = Path("drawn_co.pgpass")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    drawn = file.read_text().strip().rpartition(":")[2]

    address = re.search(r"--db (\S+)", said)[1]
    assert "password" in Shell(address).error("log")
    monkeypatch.setenv("PGPASSFILE", str(file))
    lab = nasrepo.open(address)
    lab.import_table(table(12, 0), lab="Drawn & Co", **SHARED)
    lab.create_dataset("d", metric="valid_accuracy")
    reader = Shell(new_postgres_database.url(name, "typed:hunter3"))
    for line in (
        "fit d --out d.model --model giaug-forest",
        "export all.bundle",
        "log",
        "lab list",
    ):
        said += reader(line).output
    said += Shell("copy.db")(f"pull {reader.prefix[1]}").output
    said += Shell("copy.db").error(f"pull {reader.prefix[1].replace('hunter3', 'hunter4')}")
    said += Shell("copy.db").error("pull 'dbname=x password=hunter4'")
    said += admin("lab password typed --ask-password", stdin="hunter5\n").output
    said += reader.error("log") + repr(nasrepo.open(reader.prefix[1]))

    files = ("d.model", "all.bundle", "copy.db", new_postgres_database.log)
    written = said.encode() + b"".join(Path(each).read_bytes() for each in files)
    assert b"ALTER ROLE" in written
    assert (b"hunter" in written, drawn.encode() in written) == (False, False)


def test_logins_come_and_go(new_postgres_database, url):
    admin, name = nasrepo.open(url), url.rpartition("/")[2]
    admin.add_lab("comes", password="p")
    admin.add_lab("comes", login="second", password="p")
    first, second = (
        nasrepo.open(new_postgres_database.url(name, f"{each}:p")) for each in ("comes", "second")
    )
    made = first.import_table(write("arch,params", f"{A},5000"), lab="comes", task="t")
    admin.remove_login("comes")
    with pytest.raises(NasrepoError, match="permission denied"):
        first.log()
    assert admin.logins().rows() == [("second", "lab", "comes")]
    assert (
        second.retract(made.id, reason="the lab's, whoever loaded it")["outcome"].item()
        == "retracted"
    )
    admin.add_lab("comes", existing=True)
    assert first.log(2)["action"].to_list() == ["lab add", "retract"]

    by_hand(url, "CREATE ROLE outsider", "CREATE ROLE mighty IN ROLE second")
    Path("taken.pgpass").write_text("kept")
    shell = Shell(url)
    for line, cause in (
        ("add comes", "exists. For a new password"),
        ("add other --login second", "belongs to the lab 'comes'"),
        ("add outsider", "Add --existing"),
        ("add mighty --existing", "could set the rules aside"),
        ("add postgres --existing", "could set the rules aside"),
        ("add nobody --existing", "has no role nobody"),
        ("add x --login 'a\"; --'", "cannot name a login"),
        ("add public", "cannot name a login"),
        ("add taken", "File exists"),
        ("remove outsider", "no login 'outsider'"),
    ):
        assert cause in shell.error(f"lab {line}")
    assert [path.read_text() for path in Path().glob("*.pgpass")] == ["kept"]
    assert "has no logins" in Shell("file.db").error("lab add a")
    assert not Path("file.db").exists()


def test_an_upgrade_opens_new_views_to_labs_and_nothing_else(new_postgres_database, url):
    name = url.rpartition("/")[2]
    by_hand(url, "CREATE SCHEMA nas", "CREATE TABLE nas.salaries (amount INT)")
    url += "?options=-csearch_path%3Dnas"
    nasrepo.open(url).add_lab("later", password="p")
    lab = nasrepo.open(new_postgres_database.url(name, "later:p"))
    lab.import_table(table(2, 0), lab="later", **SHARED)
    by_hand(url, "UPDATE nasrepo_version SET version_num = '0000'")
    database = Database(backend_for(url))
    with database.connect() as session, database.locked(session):  # as a later revision would
        session.execute("CREATE VIEW best AS SELECT max(value) FROM results")
        session.execute("CREATE VIEW pay AS SELECT amount FROM salaries, best")
        session.execute("CREATE VIEW total AS SELECT sum(amount) FROM pay")
        session.execute(f"UPDATE nasrepo_version SET version_num = '{versions.HEAD}'")
    assert len(lab.sql("SELECT * FROM best")) == 1
    for other in ("salaries", "pay", "total"):
        with pytest.raises(NasrepoError, match="permission denied"):
            lab.sql(f"SELECT * FROM {other}")


def test_an_administrator_who_is_no_superuser_backs_up_and_restores(new_postgres_database):
    def client(program, *arguments, **options):
        line = [new_postgres_database.programs / program, *arguments]
        return subprocess.run(line, check=True, capture_output=True, **options).stdout

    def owned_database(server):
        client("createdb", f"--maintenance-db={server.url('postgres')}", "--owner=admin", "nas")
        return server.url("nas", "admin:a")

    programs = new_postgres_database.programs
    with postgres.server(programs) as old, postgres.server(programs) as new:
        by_hand(old.url("postgres"), "CREATE ROLE admin LOGIN CREATEROLE PASSWORD 'a'")
        admin = nasrepo.open(url := owned_database(old))
        for lab in ("vision", "speech"):
            admin.add_lab(lab, password="p")
        fill(nasrepo.open(old.url("nas", "vision:p")), "vision")
        client("pg_dump", "--format=custom", "--file=nas.dump", url)
        roles = client("pg_dumpall", "--roles-only", "--dbname", old.url("postgres"))

        client("psql", new.url("postgres"), input=roles)
        client("pg_restore", "--dbname", url := owned_database(new), "nas.dump")
        assert views(nasrepo.open(url)) == views(admin)
        assert nasrepo.open(url).verify().is_empty()
        speech = nasrepo.open(new.url("nas", "speech:p"))
        speech.import_table(table(3, 1), lab="speech", **SHARED)
        with pytest.raises(NasrepoError):
            speech.import_table(table(3, 2), lab="vision", **SHARED)
