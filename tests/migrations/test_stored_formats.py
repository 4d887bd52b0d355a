"""What earlier releases stored still opens whole."""

import gzip
import json
from pathlib import Path

import pytest

import nasrepo
from tests.support.stored_formats import LOCAL_VIEWS, STORED, contents, scores

pytestmark = pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda p: p.name)


def expected(release):
    return json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


def test_its_repository(release):
    Path("old.db").write_bytes(gzip.decompress((release / "repository.db.gz").read_bytes()))
    repo, then = nasrepo.open("old.db"), expected(release)
    repo.upgrade()
    assert contents(repo, then["columns"]) == then["rows"]
    assert repo.verify().is_empty()
    assert len(repo.search("s", oracle="dataset:of a", budget=4, strategy="random").steps) == 4


def test_its_bundle(release, repo):
    repo.pull(release / "results.bundle")
    then = expected(release)
    repo.augment("one")
    columns = {view: names for view, names in then["columns"].items() if view not in LOCAL_VIEWS}
    assert contents(repo, columns) == {view: then["rows"][view] for view in columns}


def test_its_model_files(release):
    for file, then in expected(release)["scores"].items():
        assert scores(release / file) == pytest.approx(then, abs=1e-5)
