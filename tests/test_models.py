"""What every model must do, and its file."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau

import nasrepo
from nasrepo import NasrepoError
from predictors import MODELS
from tests.isomorphism import relabelled_101
from tests.samples import A_TWIN, A_WASTEFUL, CHAIN, NO_PATH, A, B, synthetic_results, write


@pytest.fixture(scope="module")
def both_spaces(tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("models") / "test.db")
    for space in ("nasbench101", "nasbench201"):
        repo.import_table(synthetic_results(space, 60), lab="a", task="cifar10")
        repo.create_dataset(space, space=space, metric="valid_accuracy")
    return repo


@pytest.fixture(scope="module", params=MODELS)
def models(request, both_spaces):
    return [both_spaces.fit(space, model=request.param) for space in ("nasbench101", "nasbench201")]


def test_it_learns(models):
    for model in models:
        unseen = synthetic_results(model.space, 300, seed=1)
        scores = model.predict(unseen)
        assert scores["spelling"].equals(unseen["arch"], check_names=False)
        assert kendalltau(scores["score"], unseen["valid_accuracy"]).statistic > 0.5


def test_all_spellings_get_one_score(models):
    rng, cells = np.random.default_rng(0), nasrepo.sample("nasbench101", 100, seed=2)["spelling"]
    others = [relabelled_101(spelling, rng, dead=2) for spelling in cells]
    assert models[0].predict(cells)["score"].equals(models[0].predict(others)["score"])
    scores = models[1].predict([A, A_TWIN, A_WASTEFUL, NO_PATH])["score"]
    assert scores[:3].n_unique() == 1
    assert scores.is_finite().all()
    assert models[1].predict([A])["score"][0] == scores[0]


def test_seeded_and_saved(models, both_spaces):
    model, cells = models[0], nasrepo.sample("nasbench101", 50, seed=3)
    both_spaces.fit("nasbench101", model=model.name, out="saved.model")
    loaded = nasrepo.load_model("saved.model")
    assert loaded.predict(cells).equals(model.predict(cells))
    assert (loaded.space, loaded.settings) == ("nasbench101", model.settings)
    assert loaded.dataset_hash == both_spaces.dataset("nasbench101").hash


def test_another_spaces_cell(models):
    with pytest.raises(NasrepoError, match="is not a nasbench201 cell"):
        models[1].predict([CHAIN])


@pytest.mark.parametrize("model", MODELS)
def test_few_and_constant_labels(lite, model):
    table = write("arch,valid_accuracy,test_accuracy,params", f"{A},90,80,5", f"{B},90,85,9")
    lite.import_table(table, lab="a", task="cifar10")
    lite.create_dataset("constant", metric="valid_accuracy")
    lite.create_dataset("one", metric="test_accuracy", sample=1)
    lite.create_dataset("cost", metric="params")
    with pytest.raises(NasrepoError, match="labels are equal"):
        lite.fit("constant", model=model)
    with pytest.raises(NasrepoError, match="at least 2 labels"):
        lite.fit("one", model=model)
    small, large = lite.fit("cost", model=model).predict([A, B])["score"]
    assert small > large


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


def test_only_a_model_is_overwritten(both_spaces):
    for _ in range(2):
        both_spaces.fit("nasbench101", out="m")
    for path in (both_spaces.location, write("arch", A), "no/folder"):
        with pytest.raises(NasrepoError, match=r"not a model file|folder does not exist"):
            both_spaces.fit("nasbench101", out=path)
    assert pl.read_csv("results.csv")["arch"][0] == A


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_damaged_files_are_refused_and_nothing_runs(both_spaces):
    state = both_spaces.fit("nasbench101", model="giaug-boost", out="good").predictor.state()
    with zipfile.ZipFile("good") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    newer = json.dumps({**json.loads(members["model.json"]), "format": 99})
    for change in (
        {"link.npy": npy(np.array([Trap()]))},
        {"link.npy": npy(state["link"] + np.int32(10**6))},
        {"feature.npy": npy(state["feature"] + np.int16(100))},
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
