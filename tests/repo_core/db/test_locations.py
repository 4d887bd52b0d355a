"""What may name a repository, and that no mistake in naming one shows its password."""

import shlex
import socket
import sqlite3
from pathlib import Path

import pytest
from click.testing import CliRunner

import nasrepo
from nasrepo import NasrepoError
from nasrepo.cli import main
from nasrepo.repo_core.db.backends import backend_for
from tests.support.samples import A, write

MISTYPED = [
    "postgres//u:hunter2@HOST/db",
    "postgresql:/u:hunter2@HOST/db",
    "postgresql:u:hunter2@HOST/db",
    "postgresql;//u:hunter2@HOST/db",
    "postgresql:///u:hunter2@HOST/db",
    "postgresql//u:my hunter2@HOST/db",
    " postgresql://u:hunter2@HOST/db",
    "postgrsql://u:hunter2@HOST/db",
    "jdbc:postgresql://u:hunter2@HOST/db",
    "//u:hunter2@HOST/db",
    "u:hunter2@HOST/db",
    "u:hunter2@HOST",
    "u:a/hunter2@HOST/db",
    "postgresql://u:a@hunter2@HOST/db",
    "postgresql://u:a@HOST/hunter2@HOST/db",
    "postgresql://u:a@HOST?hunter2@HOST/db",
    "postgresql://u:a/hunter2@HOST/db",
    "postgresql://u@HOST/db&password=hunter2",
    "postgres//HOST/db?password=hunter2",
    "sqlite:///u:hunter2@HOST/db",
    "dbname=db password=hunter2",
]
PLACES = [
    "--db URL import results.csv --lab a --task cifar10",
    "--db=URL top",
    "--dbURL top",
    "--db --db URL top",
    "URL top",
    "top URL",
    "top --db URL",
    "pull URL",
    "pull --dry-run URL",
    "pull other.db URL",
    "pull other.db --lab URL",
    "import URL --lab a",
    "import results.csv --task cifar10 --lab URL",
    "export URL",
    "show URL",
    "sql URL",
    "search run s --budget 1 --oracle URL",
]


@pytest.fixture
def closed_port():
    """One of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("pattern", MISTYPED)
def test_a_mistyped_url_never_shows_its_password(pattern, closed_port):
    url = pattern.replace("HOST", closed_port)
    write("arch,test_accuracy", f"{A},0.9")
    calls = [([word.replace("URL", url) for word in shlex.split(line)], {}) for line in PLACES]
    for arguments, variables in [*calls, (["db", "upgrade"], {"NASREPO_DB": url})]:
        result = CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)
        assert result.exit_code != 0, arguments
        assert "hunter2" not in result.output, arguments
    assert [path.name for path in Path().iterdir()] == ["results.csv"]


def test_python_calls_do_not_show_it_either(lite, closed_port):
    url = f"postgres//u:hunter2@{closed_port}/db"
    lite.upgrade()
    for call in (
        nasrepo.open,
        nasrepo.load_model,
        lite.pull,
        lite.show,
        lambda text: lite.import_table(text, lab="a"),
    ):
        with pytest.raises(NasrepoError) as caught:
            call(url)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("postgresql://u:a%40b/c@h:1/db", "postgresql://u@h:1/db"),
        ("postgres://u@h/db?password=a@b&sslmode=require", "postgresql://u@h/db"),
        ("postgresql://u@server:pw@h/db", "postgresql://u%40server@h/db"),
        ("postgresql://u:pw@[::1]:1/db", "postgresql://u@[::1]:1/db"),
        ("postgresql:///db?host=/run/postgresql", "postgresql:///db"),
        ("sqlite:///lab.db", "lab.db"),
    ],
)
def test_sound_urls_are_taken(url, name):
    assert backend_for(url).name == name


def test_files_may_have_a_colon_and_an_at_sign(bare_shell):
    Path("12:30@lab").mkdir()
    write("arch,time:ms,test_accuracy", f"{A},4,0.9", name="12:30@lab/runs.csv")
    bare_shell(
        "--db 12:30@lab/new.db import 12:30@lab/runs.csv --lab a --task cifar10 "
        "--column time:ms=latency@pixel3 --unit latency@pixel3=ms"
    )
    assert len(nasrepo.open("12:30@lab/new.db").show(A).results) == 2


@pytest.mark.parametrize(
    "location",
    [
        ":memory:",
        Path(":memory:"),
        "sqlite://",
        "sqlite:///:memory:",
        "file::memory:?cache=shared",
        "sqlite:///file:x?mode=memory&uri=true",
    ],
)
def test_a_repository_in_memory_is_refused(location):
    with pytest.raises(NasrepoError, match="cannot be kept in memory"):
        nasrepo.open(location).upgrade()
    assert not list(Path().iterdir())


def test_an_old_sqlite_is_named_as_the_cause(lite, monkeypatch):
    lite.upgrade()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for call in (lite.protocols, nasrepo.open("new.db").upgrade):
        with pytest.raises(NasrepoError, match=r"has SQLite 3\.34\.1, but nasrepo needs 3\.35\.0"):
            call()
    assert not Path("new.db").exists()
