"""The forms in which people hand architectures, models and sizes to fitting and predicting."""

from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError, SpellingError, TableError
from tests.support.native_files import CELLS, GENOTYPE
from tests.support.samples import CHAIN, A, B, synthetic_results

ROW = ["spelling", "key", "score", "uncertainty", "estimate"]
NAMED_TUPLE = namedtuple("Genotype", CELLS)(**CELLS | {"normal_concat": range(2, 6)})


@pytest.fixture
def mine(lite):
    lite.import_table(synthetic_results("nasbench201", 100), lab="a", task="cifar10")
    return lite.create_dataset("mine", metric="valid_accuracy")


@pytest.fixture
def model(lite, mine):
    return lite.fit(mine, model="giaug-tree", out="tree.model")


@dataclass
class Size(nasrepo.Predictor):
    sign: int = 1

    def fit(self, training, progress):
        self.learnt = training.candidates.spellings
        return self

    def predict(self, candidates):
        return self.sign * np.array([each.count("conv") for each in candidates.spellings], float)

    def state(self):
        return {}

    def restore(self, space, state):
        return self


def test_one_spelling_is_scored_like_a_list_of_it(lite, mine, model):
    assert model.predict(A).equals(model.predict([A]))
    stored = lite.show(mine.rows["key"][0])
    assert model.predict(stored)["key"].item() == stored.key
    for wrong in (A.replace("none", "nothing"), CHAIN):
        with pytest.raises(SpellingError):
            model.predict(wrong)
    with pytest.raises(TableError, match=r"missing\.csv"):
        model.predict("missing.csv")


@pytest.mark.parametrize("convert", [tuple, iter, np.array, pl.Series, pd.Series, pd.Index])
def test_any_collection_of_spellings_is_scored(model, convert):
    assert model.predict(convert([A, B])).equals(model.predict([A, B]))


def test_a_genotype_stands_for_its_text(lite):
    rows = nasrepo.sample("darts", 20).with_columns(valid_accuracy=np.linspace(0.9, 0.95, 20))
    model = lite.fit(rows, model="giaug-tree:augment=false")
    expected = model.predict([GENOTYPE])
    assert model.predict(NAMED_TUPLE).equals(expected)
    assert model.predict([NAMED_TUPLE]).equals(expected)
    kept = model.predict(pd.DataFrame({"arch": [NAMED_TUPLE]}), keep=True)
    assert (kept["arch"][0], kept["score"][0]) == (NAMED_TUPLE, expected["score"][0])
    assert nasrepo.key(NAMED_TUPLE) == expected["key"][0]
    assert nasrepo.from_networkx(nasrepo.to_networkx(NAMED_TUPLE)) == expected["spelling"][0]


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_a_frames_own_columns_stay_beside_their_scores(model, convert, caplog):
    own = {"id": [1, 2, 3], "arch": [B, None, A], "score": [0.5, 0.25, 0.125]}
    rows = model.predict(convert(own), keep=True)
    assert rows.columns == [*own, "spelling", "key", "model_score", "uncertainty", "estimate"]
    assert rows["id", "score"].rows() == [(1, 0.5), (3, 0.125)]
    assert "Left out 1 row without an architecture." in caplog.text
    assert rows["model_score"].to_list() == model.predict([B, A])["score"].to_list()
    assert model.predict(pl.DataFrame(own).clear(), keep=True).columns == rows.columns


def test_a_files_own_columns_stay_as_text(model, bare_shell):
    Path("cells.csv").write_text(f"id,arch,id,\n007,{A},a,\n,,b,\ntotal,,,\n008,{B},,x\n")
    rows = bare_shell.rows("predict tree.model cells.csv --keep")
    assert "Left out 2 rows" in bare_shell("predict tree.model cells.csv --keep").stderr
    assert list(rows[0]) == ["id", "arch", "id_3", "column_4", *ROW]
    assert [(row["id"], row["id_3"], row["key"]) for row in rows] == [
        ("007", "a", nasrepo.key(A)),
        ("008", None, nasrepo.key(B)),
    ]


def test_sizes_may_be_shares(lite, mine, bare_shell):
    rows = lite.evaluate(mine, model="giaug-tree", train_size=[0.25, 50], test_size=0.1, splits=1)
    assert rows["train_size", "test_size"].rows() == [(25, 10), (50, 10)]
    line = f"--db {lite.location} evaluate mine --model giaug-tree --train-size 0.25 --splits 1"
    assert bare_shell.rows(line)[0]["train_size"] == 25
    for size in (2.5, -1, float("nan"), "half"):
        with pytest.raises(NasrepoError, match="train size is a share under 1 or a whole number"):
            lite.evaluate(mine, train_size=size)


def test_a_predictor_may_be_passed_as_an_object(lite, mine):
    given = Size(sign=-1)
    model = lite.fit(mine, model=given, out="size.model")
    assert model.predictor.learnt == mine.rows["spelling"].to_list()
    assert not hasattr(given, "learnt")
    assert nasrepo.load_model("size.model").predict(A)["score"].item() == -A.count("conv")

    rows = lite.evaluate(mine, model=[Size, given, Size()], train_size=20, splits=2)
    assert rows["model"].to_list() == ["Size", "Size:sign=-1", "Size #3"]
    assert rows["kendall_tau"][0] == pytest.approx(-rows["kendall_tau"][1])
    with pytest.raises(NasrepoError, match="cannot be saved, as its settings"):
        lite.fit(mine, model=Size(sign=np.int8(1)), out="size.model")
    with pytest.raises(NasrepoError, match=r"is not a model's name or a nasrepo\.Predictor"):
        lite.fit(mine, model=model)
