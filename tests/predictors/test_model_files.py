"""Model files, and `predict`."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.samples import A_WASTEFUL, NO_PATH, A, B, synthetic_results, write


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("models") / "test.db")
    for space in ("nasbench101", "nasbench201"):
        repo.import_table(synthetic_results(space, 60), lab="a", task="cifar10")
        repo.create_dataset(space, space=space, metric="valid_accuracy")
    return repo


def test_fit_augments_on_demand_and_predict_keeps_the_order(filled, shell):
    shell("dataset create few --metric valid_accuracy --sample 20")
    shell("fit few --model giaug-boost --out few.model")
    assert filled.sql("SELECT sum(copies) FROM augmented_encodings").item() == 20 * 720
    rows = shell.rows(
        f"predict few.model {write('net,x', f'{B},1', f'{A},2', f'{B},3')} --column net=arch"
    )
    assert [(row["spelling"], row["key"]) for row in rows] == [
        (s, nasrepo.key(s)) for s in (B, A, B)
    ]


def test_only_a_model_is_overwritten(repository):
    for _ in range(2):
        repository.fit("nasbench101", out="m")
    for path in (repository.location, write("arch", A), "no/folder"):
        with pytest.raises(NasrepoError, match=r"not a model file|folder does not exist"):
            repository.fit("nasbench101", out=path)
    assert pl.read_csv("results.csv")["arch"][0] == A


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_damaged_files_are_refused_and_nothing_runs(repository):
    state = repository.fit("nasbench101", model="giaug-boost", out="good").predictor.state()
    with zipfile.ZipFile("good") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    newer = json.dumps({**json.loads(members["model.json"]), "format": 99})
    for change in (
        {"state/cell0.link.npy": npy(np.array([Trap()]))},
        {"state/cell0.link.npy": npy(state["cell0.link"] + np.int32(10**6))},
        {"state/cell0.feature.npy": npy(state["cell0.feature"] + np.int16(100))},
        {"state/cell0.orders.npy": npy(state["cell0.orders"] + 5)},
        {"model.json": "[]"},
        {"model.json": newer},
    ):
        with zipfile.ZipFile("bad", "w") as archive:
            for name, content in (members | change).items():
                archive.writestr(name, content)
        with pytest.raises(NasrepoError, match=r"damaged|newer"):
            nasrepo.load_model("bad")
    for content in (pickle.dumps(Trap()), Path("good").read_bytes()[:-100]):
        Path("bad").write_bytes(content)
        with pytest.raises(NasrepoError, match="not a nasrepo model file"):
            nasrepo.load_model("bad")
    assert not Path("sprung").exists()


def test_estimates_are_in_the_metrics_unit(repository):
    unseen = synthetic_results("nasbench101", 300, seed=1)
    rows = repository.fit("nasbench101").predict(unseen)
    assert (rows["estimate"] - unseen["valid_accuracy"]).abs().median() < 0.01
    assert rows.sort("score")["estimate"].is_sorted()
    assert rows["uncertainty"].min() > 0
    repository.create_dataset("size", space="nasbench101", metric="params")
    rows = repository.fit("size").predict(unseen)
    assert rows.sort("score")["estimate"].is_sorted(descending=True)
    assert (rows["estimate"] / unseen["params"] - 1).abs().median() < 0.1


def test_top_of_a_space_a_sample_and_a_table(repository, bare_shell):
    model = repository.fit("nasbench201", out="m")
    everything = model.predict(nasrepo.sample("nasbench201", 5425)).sort("score", descending=True)
    best = bare_shell.rows("predict m --top 5")
    assert [row["key"] for row in best] == everything["key"][:5].to_list()
    assert model.top(5, sample=50)["score"].sum() < everything["score"][:5].sum()
    table = write("arch", A_WASTEFUL, B, A, NO_PATH)
    assert {row["spelling"] for row in bare_shell.rows(f"predict m {table} --top 2")} == {A, B}


def test_predictions_stream(repository):
    model = repository.fit("nasbench201")
    assert len(next(model.stream([A] * 40_000 + ["not read yet"]))) < 40_000
    assert model.predict([]).columns == ["spelling", "key", "score", "uncertainty", "estimate"]
    with pytest.raises(NasrepoError, match="row 3: 'bad'"):
        model.predict([A, "bad"])
