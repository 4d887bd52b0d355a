"""The Repository as a Python user meets it: natural arguments, typed errors and notebooks."""

import subprocess
import sys
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import ConflictError, NasrepoError, NotFoundError, TableError
from tests.support.pages import blocks, page
from tests.support.samples import A_TWIN, MACRO, A, B, C, synthetic_results, values, write

Genotype = namedtuple("Genotype", "normal normal_concat reduce reduce_concat")
EDGES = [(name, np.int64(source)) for name in ["sep_conv_3x3"] * 4 for source in (0, 1)]
GENOTYPE = Genotype(EDGES, range(2, 6), EDGES, np.arange(2, 6))
QUICK = {"model": "giaug-linear"}


def test_the_python_guide_runs():
    synthetic_results("nasbench101", 80).write_csv("results.csv")
    names = {}
    exec("\n".join(blocks(page("python.md"), "python")), names)
    assert len(names["found"].steps) == 12
    assert names["repo"].search_status("next").value == 0.925


def test_a_query_loads_no_reader_predictor_or_plot(lite):
    lite.upgrade()
    code = (
        f"import sys, nasrepo; nasrepo.open({lite.location!r}).sql('SELECT 1'); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {
        "nasrepo.importers",
        "nasrepo.predictors",
        "nasrepo.reports",
        "alembic",
        "scipy",
        "torch",
    }
    assert "nasrepo.repository" in loaded
    assert not loaded & heavy


def test_architectures_come_in_any_natural_form(lite):
    text = lite.keys(GENOTYPE)["spelling"].item()
    assert text.startswith("Genotype(normal=[('sep_conv_3x3', 0), ('sep_conv_3x3', 1)")
    expected = [nasrepo.key(each) for each in (A, B, text)]
    for given in ((A, B, GENOTYPE), ([A, B, GENOTYPE],), (pl.Series([A, B]), text)):
        assert lite.keys(*given)["key"].to_list() == expected
    assert lite.keys([]).is_empty()
    lite.import_table(pl.DataFrame({"arch": [text], "params": [3e6]}), lab="a", task="t")
    found = lite.show(GENOTYPE)
    assert lite.keys(found)["key"].item() == expected[2]
    with pytest.raises(NasrepoError, match="'5' names no architecture"):
        lite.keys(5)


def test_several_seeds_and_metrics_are_told(lite):
    lite.create_search("s", space="nasbench201", task="t", lab="a")
    lite.tell("s", {A: np.array([0.9, 0.9, 0.6]), B: {"valid_accuracy": 0.7, "params": 5000}})
    lite.tell("s", [(C, [{"valid_accuracy": 0.5, "seed": 4}, {"valid_accuracy": 0.6, "seed": 5}])])
    best = lite.top(metric="valid_accuracy")
    assert best["spelling", "runs"].rows() == [(A, 3), (B, 1), (C, 2)]
    assert best["value"].to_list() == pytest.approx([0.8, 0.7, 0.55])
    assert values(lite, "params") == [5000]
    assert set(lite.show(C).results["seed"]) == {4, 5}
    for told, cause in (
        ({A: {0: 0.9}}, "several runs as a list"),
        ([A], "not a pair"),
        ({A: []}, "not a number"),
    ):
        with pytest.raises(NasrepoError, match=cause):
            lite.tell("s", told)


def test_a_genotype_is_told(lite):
    lite.create_search("s", space="darts", task="t", lab="a")
    assert lite.tell("s", [(GENOTYPE, 0.9)]).key == lite.keys(GENOTYPE)["key"].item()


def test_a_frame_a_dataset_and_a_name_give_the_same_model(lite):
    rows = synthetic_results("nasbench201", 40)
    percent = rows.with_columns(pl.col("valid_accuracy") * 100).to_pandas()
    from_frame = lite.fit(percent, **QUICK)
    assert not Path(lite.location).exists()
    lite.import_table(rows, lab="a", task="cifar10")
    dataset = lite.create_dataset("d", metric="valid_accuracy")
    models = [lite.fit("d", **QUICK), lite.fit(dataset, **QUICK), from_frame]
    models.append(lite.fit(dataset.rows, metric="valid_accuracy", **QUICK))
    models.append(nasrepo.open("other.db").fit(dataset, **QUICK))
    for model in models[1:]:
        assert model.predict([A, B])["estimate"].to_list() == pytest.approx(
            models[0].predict([A, B])["estimate"].to_list()
        )
    taus = [lite.evaluate(each, train_size=20, splits=2, **QUICK) for each in ("d", dataset, rows)]
    assert len({each["kendall_tau"].item() for each in taus}) == 1


def test_a_frames_twins_are_pooled_and_its_protocols_are_not(lite):
    frame = pl.DataFrame({"arch": [A, A_TWIN, B, C], "gap": [1.0, 3.0, 5.0, 7.0]})
    lite.add_metric("gap", unit="points", higher_is_better=False)
    model = lite.fit(frame, model="giaug-tree")
    assert (model.n_labels, model.metric) == (3, "gap")
    assert model.predict([A, B, C])["estimate"].to_list() == [2, 5, 7]
    for given, options, cause in (
        (frame.with_columns(epochs=pl.Series([1, 1, 2, 2])), {}, "several protocols"),
        (frame.rename({"gap": "label"}), {}, "what the column `label` holds"),
        (frame.with_columns(valid_loss=0.5), {}, "Choose one with `metric=`"),
        ("d", {"metric": "gap"}, "how to read a data frame"),
        (5, {}, "not a dataset's name"),
    ):
        with pytest.raises(NasrepoError, match=cause):
            lite.fit(given, **options)


def test_a_changed_dataset_is_never_taken_for_the_stored_one(filled):
    whole = filled.dataset("all")
    part = replace(whole, rows=whole.rows[:20])
    filled.augment(whole)
    assert filled.fit(part, **QUICK).n_labels == 20
    assert filled.search("s", oracle=whole, budget=2, strategy="random").out_of == 300
    with pytest.raises(NotFoundError, match="does not hold this dataset"):
        filled.search("t", oracle=part, budget=2)


def test_an_imports_conflict_has_its_type_and_both_sides(repo):
    repo.import_table(write("arch,seed,valid_accuracy", f"{A},1,0.9"), lab="a", task="t")
    write("arch,seed,valid_accuracy", f"{A},1,0.8", name="b.csv")
    with pytest.raises(ConflictError, match="Nothing was imported") as raised:
        repo.import_table("b.csv", lab="a", task="t")
    sides = [("0.9 in results.csv, row 2", "0.8 in b.csv, row 2")]
    assert raised.value.conflicts["ours", "theirs"].rows() == sides


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TableError, lambda repo: repo.import_table("missing.csv", lab="a")),
        (TableError, lambda repo: repo.import_table(write("arch,params", "x,1"), lab="a")),
        (nasrepo.SpellingError, lambda repo: repo.keys(A.replace("none", "nothing"))),
        (nasrepo.NoRepositoryError, lambda repo: nasrepo.open("nowhere.db").top()),
        (NotFoundError, lambda repo: repo.show(B)),
        (NotFoundError, lambda repo: repo.show("0123456789")),
        (NotFoundError, lambda repo: repo.top(task="mnist")),
        (NotFoundError, lambda repo: repo.fit("none")),
        (NotFoundError, lambda repo: repo.ask("none")),
        (NotFoundError, lambda repo: repo.retract("none.csv", reason="a test")),
    ],
)
def test_errors_have_types(lite, error, call):
    lite.import_table(pl.DataFrame({"arch": [A], "params": [5000]}), lab="a", task="t")
    with pytest.raises(error):
        call(lite)


def test_a_notebook_shows_summaries_in_which_users_text_stays_text(lite):
    assert "There is no repository" in lite._repr_html_()
    name = "<img src=x>"
    lite.import_table(synthetic_results("nasbench201", 30), lab=name, task="cifar10")
    dataset = lite.create_dataset(name, metric="valid_accuracy")
    found = lite.search(name, oracle=dataset, budget=3, strategy="random")
    shown = [lite, dataset, found, lite.show(found.key), lite.fit(dataset, **QUICK)]
    pages = [each._repr_html_() for each in shown]
    assert all("&lt;img src=x&gt;" in each and "<img" not in each for each in pages)
    assert all(found.spelling in each for each in pages[2:4])
    assert "<svg" in pages[3]
    assert all(len(repr(each)) < 600 for each in shown)


def test_a_passed_space_is_drawn_in_a_notebook(lite):
    rows = nasrepo.sample(MACRO, 1).select(arch="spelling", params=5000)
    lite.import_table(rows, lab="a", task="t", space=MACRO)
    assert "<svg" in lite.show(rows["arch"][0], "macro")._repr_html_()
