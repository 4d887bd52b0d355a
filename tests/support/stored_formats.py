"""What a release stores and reads back. Add a set: python -m tests.support.stored_formats NAME"""

import gzip
import json
import os
import sys
from contextlib import chdir
from pathlib import Path

import nasrepo
from tests.support.labs import SHARED, VIEWS, fill, runs, table
from tests.support.samples import ROOT, A, B, C

STORED = ROOT / "tests" / "stored"
MODELS = ("auto", "giaug-forest:trees=3", "giaug-boost:trees=5", "giaug-linear")
LOCAL_VIEWS = ("augmented_encodings", "search_steps", "events")


def scores(file):
    return nasrepo.load_model(file).predict([A, B, C])["score"].to_list()


def contents(repo, columns):
    """Only the columns that a release had, since later ones may add more."""
    return {
        view: sorted(
            json.dumps([int(each) if isinstance(each, bool) else each for each in row])
            for row in repo.sql(f"SELECT * FROM {view}").select(names).rows()
        )
        for view, names in columns.items()
    }


def store(folder):
    os.environ["LOGNAME"] = "tests"
    folder.mkdir(parents=True)
    with chdir(folder):
        repo = nasrepo.open("repository.db")
        fill(repo, "a")
        repo.import_table(table(3, 1, "darts").drop("valid_accuracy"), lab="b", **SHARED)
        repo.retract(runs(repo, "lab = 'b'")[0], reason="doubtful")
        repo.create_dataset("one", metric="params", space="nasbench101", sample=1)
        repo.augment("one")
        repo.search("s", oracle="dataset:of a", budget=3, strategy="random")
        repo.export("results.bundle")
        columns = {v: repo.sql(f"SELECT * FROM {v}").columns for v in (*VIEWS, *LOCAL_VIEWS)}
        expected = {"columns": columns, "rows": contents(repo, columns), "scores": {}}
        Path("repository.db.gz").write_bytes(gzip.compress(Path(repo.location).read_bytes()))
        for model in MODELS:
            repo.fit("of a", model=model, out=(file := f"{model.partition(':')[0]}.model"))
            expected["scores"][file] = scores(file)
        Path(repo.location).unlink()
        Path("expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    store(STORED / sys.argv[1])
