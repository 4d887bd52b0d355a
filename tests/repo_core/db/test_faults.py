"""Whatever goes wrong around a write, it happens whole or not at all, and the message says why."""

import os
import resource
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import nasrepo
from nasrepo.repo_core.db.backends.sqlite import Sqlite
from tests.conftest import Shell
from tests.support import kills, postgres
from tests.support.labs import SHARED, table, views
from tests.support.samples import NASREPO

WRITES = (
    "import more.csv --lab b --task t",
    "pull theirs.db",
    "dataset create d --metric params --lab a",
    "retract first.csv --reason " + "doubtful" * 200,
)
NOBODY = 65534


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    table(900, 0).write_csv(folder / "first.csv")
    table(900, 1).write_csv(folder / "more.csv")
    nasrepo.open(folder / "theirs.db").import_table(folder / "more.csv", lab="c", task="t")
    nasrepo.open(folder / "ours.db").import_table(folder / "first.csv", lab="a", **SHARED)
    return folder


@pytest.fixture
def ours(files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    return nasrepo.open("ours.db")


def test_kills_at_seeded_moments(location):
    outcomes = kills.survive(location, rounds=1, seed=0)
    assert outcomes.total() == 6
    assert outcomes["undone"] > 0


@contextmanager
def files_up_to(size):
    """The system refuses to write past it, as on a disk or a quota that is full."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("line", WRITES, ids=lambda line: line.split()[0])
def test_a_write_that_the_disk_refuses(ours, line):
    before, shell = views(ours), Shell("ours.db")
    for size in (20_000, 400_000):  # temporary files fail first, then the repository
        with files_up_to(size):
            message = shell.error(line)
        assert "full" in message or "File too large" in message
        assert views(ours) == before
    shell(line)
    assert ours.verify().is_empty()


def test_a_full_disk(ours, monkeypatch):
    before, opened = Path("ours.db").read_bytes(), Sqlite._open

    def without_room(self, create):
        raw = opened(self, create)
        raw.execute("PRAGMA max_page_count = 1")  # which SQLite reads as: no more than now
        return raw

    monkeypatch.setattr(Sqlite, "_open", without_room)
    for line in WRITES[:2]:  # the others fit into pages that the file has
        assert "The disk of ours.db, or of $TMPDIR, is full" in Shell("ours.db").error(line)
    assert Path("ours.db").read_bytes() == before


def test_a_read_only_file(files, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(files, folder, dirs_exist_ok=True)
        monkeypatch.chdir(folder)
        shutil.copy("ours.db", "locked.db")
        for line in WRITES:  # first, so that nothing is left to be imported
            Shell("ours.db")(line)
        Shell("ours.db")("fit d --model giaug-tree:augment=false --out any.model")
        for name in ("ours.db", "locked.db", "theirs.db"):
            Path(name).chmod(0o444)
        Path(folder).chmod(0o777)
        user = os.geteuid()
        os.seteuid(user or NOBODY)  # root may write anything
        try:
            messages = [Shell("locked.db").error(line) for line in WRITES]
            Shell("locked.db")("verify")
            Shell("ours.db")("fit d --model giaug-tree --out without-writing.model")
            Shell("new.db")("pull locked.db")
        finally:
            os.seteuid(user)
        assert all("readonly database. Check its and its folder's" in each for each in messages)
        assert Path("locked.db").read_bytes() == (files / "ours.db").read_bytes()


def test_a_server_that_crashes_before_a_commit(ours, new_postgres_database):
    """It has a server of its own, whose recovery has only this repository to go through."""
    with postgres.server(new_postgres_database.programs) as server:
        url = server()
        repo = nasrepo.open(url)
        repo.pull(ours)
        before = views(repo)

        def crash(connection):
            if connection.exec_driver_sql(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"
            ).first():
                server.stop()

        for line in WRITES:
            with kills.listening("commit", crash):
                message = Shell(url).error(line)
            assert "the connection was lost" in message
            assert "Connection refused" in Shell(url).error(line)
            server.start()
            assert views(repo) == before
        assert repo.verify().is_empty()


def test_a_closed_pipe_loses_nothing(ours):
    reading, writing = os.pipe()
    os.close(reading)
    for line in (WRITES[1], WRITES[3]):
        command = [*NASREPO, "--db", "ours.db", *shlex.split(line)]
        assert not subprocess.run(command, stdout=writing, stderr=subprocess.PIPE).stderr
    os.close(writing)
    assert ours.sql("SELECT DISTINCT lab FROM results").item() == "c"
