"""What every model must do, on every space."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau

import nasrepo
from nasrepo import NasrepoError
from nasrepo.predictors import MODELS
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.spaces import SPACES
from tests.support.isomorphism import relabelled_101
from tests.support.samples import A_TWIN, A_WASTEFUL, CHAIN, NO_PATH, A, B, synthetic_results, write

# Shorter than the defaults. The torch models run for 40 epochs to learn, and for 1 elsewhere.
QUICK = {
    "npnas": "learning_rate=0.003",
    "pinat": "batch_size=30",
    "tnasp": "batch_size=30,learning_rate=0.001",
    "alphax": "one_hot=true",
    "e2epp": "trees=50",
    "giaug-boost": "trees=60",
    "giaug-forest": "trees=20",
    "giaug-svr": "most_rows=1500",
}
# About five nodes a cell, so wider than any sampled one.
WIDE = ", ".join(f"('sep_conv_3x3', {node}), ('skip_connect', {node + 1})" for node in range(6))


@pytest.fixture(params=MODELS)
def quick(request):
    name = request.param
    neural = MODELS[name].startswith("neural")
    if neural and not find_spec("torch"):
        pytest.skip("torch is not installed")
    return lambda epochs=1: f"{name}:{QUICK.get(name, '')}" + f",epochs={epochs}" * neural


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("models") / "test.db")
    repo.import_table(synthetic_results("nasbench101", 60), lab="a", task="cifar10")
    repo.create_dataset("learn", metric="valid_accuracy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(augmentation, "MAX_ENCODINGS", 40)
        for space in SPACES:
            rows = nasrepo.sample(space, 8).select("spelling", test_accuracy=pl.int_range(80, 88))
            repo.import_table(rows, lab="a", task="t", space=space)
            repo.create_dataset(space, space=space, metric="test_accuracy")
            repo.augment(space)
    return repo


def test_it_learns_and_ignores_the_spelling(repository, quick):
    model = repository.fit("learn", model=quick(40))
    unseen = synthetic_results("nasbench101", 200, seed=1)
    scores = model.predict(unseen)
    assert kendalltau(scores["score"], unseen["valid_accuracy"]).statistic > 0.3

    rng = np.random.default_rng(0)
    others = [relabelled_101(spelling, rng, dead=2) for spelling in unseen["arch"]]
    together = model.predict([*unseen["arch"], *others[::-1]])["score"]
    assert together[:200].equals(together[200:].reverse())
    assert model.predict(others[7:8])["score"][0] == pytest.approx(scores["score"][7], abs=1e-4)


def test_it_is_seeded_and_saved(repository, quick):
    model = repository.fit("nasbench201", model=quick(), seed=3)
    repository.fit("nasbench201", model=quick(), seed=3, out="saved.model")
    loaded, cells = nasrepo.load_model("saved.model"), [A, A_TWIN, A_WASTEFUL, NO_PATH, B]
    scores = loaded.predict(cells)
    assert scores.equals(model.predict(cells))
    assert scores["score"][:3].n_unique() == 1
    assert scores["score"].is_finite().all()
    assert (loaded.space, loaded.settings) == ("nasbench201", model.settings)
    assert loaded.dataset_hash == repository.dataset("nasbench201").hash
    with pytest.raises(NasrepoError, match="is not a nasbench201 cell"):
        loaded.predict([CHAIN])


@pytest.mark.parametrize(
    "space", sorted(set(SPACES) - {"nasbench101", "nasbench201", "sgas-modelnet"})
)
def test_it_works_on_each_space(repository, quick, space):
    model = repository.fit(space, model=quick())
    cells = repository.dataset(space).rows["spelling"].to_list()
    wide = [f"Genotype(normal=[{WIDE}], reduce=[{WIDE}])"] * (space == "darts")
    scores = model.predict(cells + wide)["score"]
    assert scores.is_finite().all()
    assert scores.n_unique() > 1
    assert model.predict(cells[:1])["score"][0] == pytest.approx(scores[0], abs=1e-4)


def test_few_and_constant_labels(lite, quick):
    table = write("arch,valid_accuracy,test_accuracy", f"{A},90,80", f"{B},90,85")
    lite.import_table(table, lab="a", task="cifar10")
    lite.create_dataset("constant", metric="valid_accuracy")
    lite.create_dataset("one", metric="test_accuracy", sample=1)
    lite.create_dataset("two", metric="test_accuracy")
    with pytest.raises(NasrepoError, match="labels are equal"):
        lite.fit("constant", model=quick())
    with pytest.raises(NasrepoError, match="at least 2 labels"):
        lite.fit("one", model=quick())
    assert lite.fit("two", model=quick()).predict([A, B])["estimate"].is_between(0.8, 0.85).all()


PLUGIN = """
from dataclasses import dataclass
import numpy as np
import nasrepo

@dataclass
class EdgeCount(nasrepo.Predictor):
    "More edges, or fewer."
    power: float = 1.0

    def fit(self, training, progress):
        self.sign = np.sign(np.cov(training.graphs.n_edges, training.labels)[0, 1])
        return self

    def predict(self, graphs):
        return self.sign * graphs.n_edges**self.power

    def state(self):
        return {"sign": np.array(self.sign)}

    def restore(self, space, state):
        self.sign = state["sign"]
        return self
"""


def test_a_lab_adds_its_own_by_entry_point(repository, monkeypatch):
    Path("mylab.py").write_text(PLUGIN)
    Path("mylab-1.dist-info").mkdir()
    write("Name: mylab", "Version: 1", name="mylab-1.dist-info/METADATA")
    write(
        "[nasrepo.predictors]", "edges = mylab:EdgeCount", name="mylab-1.dist-info/entry_points.txt"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    repository.fit("learn", model="edges:power=2", out="edges.model")
    assert nasrepo.load_model("edges.model").predict([CHAIN])["score"][0] == 4
    assert nasrepo.list_models().row(-1) == ("edges", "More edges, or fewer.", "power=1.0")
