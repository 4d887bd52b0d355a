import gc
import json
import os
import shlex

import pytest
from click.testing import CliRunner

import nasrepo
from nasrepo import predictors
from nasrepo.cli import main
from nasrepo.repo_core.spaces import plug_ins
from nasrepo.search import strategy_registry
from tests.support import postgres
from tests.support.samples import DATA, MAPS, synthetic_results

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers share the cores


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all that the tests import


def missing(what):
    """Skip a test that lacks something, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NASREPO_DB", raising=False)
    monkeypatch.setenv("NASREPO_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def forget_plug_ins():
    """Runs after each test. Call it to become a program that has never seen a user's classes."""

    def forget():
        predictors._REGISTERED.clear()
        strategy_registry._REGISTERED.clear()
        plug_ins.REGISTERED.clear()
        plug_ins._SUPPLIED.clear()

    yield forget
    forget()


@pytest.fixture(scope="session")
def new_postgres_database():
    programs = postgres.server_programs()
    if programs is None:
        missing("PostgreSQL is not installed")
    with postgres.server(programs) as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("new_postgres_database")()


@pytest.fixture
def repo(location):
    return nasrepo.open(location)


@pytest.fixture
def lite(tmp_path):
    """For what does not depend on the database."""
    return nasrepo.open(tmp_path / "lite.db")


@pytest.fixture
def filled(repo):
    """300 made-up nasbench201 results, and the dataset `all` of them."""
    repo.import_table(synthetic_results("nasbench201", 300), lab="a", task="cifar10")
    repo.create_dataset("all", metric="valid_accuracy")
    return repo


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        missing(f"the real benchmark tables are not in {DATA} (set NASREPO_DATA)")
    return DATA


@pytest.fixture(scope="session")
def nasbench201(data, tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("real") / "201.db")
    repo.import_table(data / "nasbench201.csv.gz", lab="dong", map=MAPS / "nasbench201.toml")
    return repo


@pytest.fixture(scope="session")
def nasbench101(data, tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("real") / "101.db")
    repo.import_table(data / "nasbench101.csv.gz", lab="ying", map=MAPS / "nasbench101.toml")
    repo.create_dataset("all", metric="test_accuracy")
    return repo


class Shell:
    def __init__(self, location):
        self.prefix = ["--db", location] if location else []

    def __call__(self, line, status=0, stdin=None):
        result = CliRunner().invoke(
            main, [*self.prefix, *shlex.split(line)], input=stdin, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    def rows(self, line):
        return json.loads(self(f"{line} --output json").stdout)

    def error(self, line):
        result = self(line, status=1)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def shell(location):
    return Shell(location)


@pytest.fixture
def bare_shell():
    """Without --db."""
    return Shell(None)
