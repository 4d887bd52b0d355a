"""The guides' commands, as they stand."""

import json
from pathlib import Path
from zlib import crc32

import polars as pl
import pytest
from openpyxl import Workbook

import nasrepo
from tests.support.labs import SHARED
from tests.support.pages import blocks, page, type_in
from tests.support.samples import synthetic_results


def test_the_next_ten():
    text, known = page("guides/next-ten.md"), synthetic_results("darts", 60)
    book = Workbook()
    for row in [("genotype", "val acc"), *known.select("arch", pl.nth(1) * 60).rows()]:
        book.active.append(row)
    book.save("mine.xlsx")
    load, ask, tell = blocks(text, "sh")
    type_in(load + ask)
    batch = pl.read_csv("batch.csv")
    assert batch["key"].n_unique() == 10
    assert not set(batch["key"]) & set(nasrepo.open().keys(*known["arch"])["key"])
    trained = [90 + number / 2 for number in range(8)]
    batch.with_columns(valid_accuracy=pl.Series([*trained, None, None])).write_csv("batch.csv")
    type_in(tell)
    found = nasrepo.open().search_status("next")
    assert found.steps["status"].to_list() == ["told"] * 8 + ["pending"] * 12
    assert (found.key, found.value) == (batch["key"][7], 0.935)

    names = {"my_training": lambda genotype: 0.9 + crc32(genotype.encode()) / 1e11}
    exec(*blocks(text, "python"), names)
    assert names["found"].spelling == max(names["batch"]["spelling"], key=names["my_training"])


def test_two_labs():
    text, rows = page("guides/two-labs.md"), synthetic_results("nasbench201", 240).drop("params")
    noise = pl.int_range(pl.len()).shuffle(0) / 100_000
    north = rows.with_columns(pl.col("valid_accuracy") + noise)
    north[:120].write_csv("north.csv")
    north[120:200].with_columns(valid_accuracy=1 - pl.nth(1)).write_csv("north-late.csv")
    south = nasrepo.open("south.db")
    south.import_table(rows[60:], lab="south", licence="CC0", **SHARED)
    south.export("south.bundle")
    load, audit, retract, publish = blocks(text, "sh")
    type_in(load)
    assert "north" in type_in(audit)[0]
    assert not nasrepo.open().audit().filter(pl.col("level") != "note").is_empty()
    type_in(retract + publish)
    card, published = Path("merged.md").read_text(), pl.read_csv("merged.csv")
    assert "north.csv" in card.replace("\\", "")
    assert "north-late" not in card.replace("\\", "")
    assert published["label"].min() > 0.55
    assert len(json.loads(Path("merged-splits.json").read_text())) == 5

    exec(*blocks(text, "python"), {})
    assert pl.read_csv("published.csv").equals(published)


def test_comparing_predictors():
    pytest.importorskip("torch")
    text, names = page("guides/compare-predictors.md"), {}
    exec(*blocks(page("predictors.md", "Your own predictor"), "python"), names)
    nasrepo.register_model("edges", names["EdgeCount"])
    nasrepo.open().import_table(synthetic_results("nasbench201", 2500), lab="a", task="cifar10")
    commands = "".join(blocks(text, "sh")).replace("--splits 10", "--splits 2")
    commands = commands.replace("--holdout rest", "--holdout rest --splits 1")
    type_in(commands.replace("pinat", "pinat:epochs=2"))
    table = pl.read_csv("comparison.csv")
    assert table["model"].to_list() == ["edges", "pinat:epochs=2", "giaug-forest", "auto"]
    assert table["tau_difference"][-1] > 0.2

    exec(*blocks(text, "python"), names)
    assert names["table"]["kendall_tau"].to_list() == pytest.approx(table["kendall_tau"][::2])
    assert all(Path(f"{name}.pdf").stat().st_size for name in ("comparison", "curves", "mine"))
    for name, kind in (("auto", names["EdgeCount"]), ("a:b", names["EdgeCount"]), ("a", dict)):
        with pytest.raises(nasrepo.NasrepoError):
            nasrepo.register_model(name, kind)
