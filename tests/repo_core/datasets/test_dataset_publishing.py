import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from nasrepo import NasrepoError
from tests.support.samples import A_TWIN, A, B, C, cell, write

HOSTILE = "<script>alert(1)</script> [x](http://a.example) ![y](z) *b* | `c` &amp; _d_"


@pytest.fixture
def sourced(repo):
    protocol = {"task": "cifar10", "epochs": 1, "recipe": "r"}
    for lab, rows, terms in (
        ("a", [f"{A},90", f"{B},92"], {"licence": "MIT", "citation": "A et al."}),
        ("=b", [f"{A_TWIN},91"], {"citation": HOSTILE}),
        ("unused", [f"{C},50"], {"licence": "proprietary"}),
    ):
        table = write("arch,valid_accuracy", *rows, name=f"{lab}.csv")
        repo.import_table(table, lab=lab, **protocol, **terms)
    repo.create_dataset("d", where="value > 0.6")
    return repo


@pytest.fixture
def twins(lite):
    """A row per spelling, most of them with twins."""
    rng = np.random.default_rng(0)
    cells = list({cell(rng.choice(list("00s3p"), 6)): 0 for _ in range(300)})
    rows = pl.DataFrame({"arch": cells, "valid_accuracy": rng.random(len(cells))})
    lite.import_table(rows, lab="a", task="t")
    lite.create_dataset("d", per="spelling")
    return lite


def test_the_card_names_exactly_the_sources_of_its_labels(sourced, shell):
    sourced.import_table(write("arch,valid_accuracy", f"{B},93"), lab="later", task="cifar10")
    shell("dataset show d --card d.json")
    card, rows = json.loads(Path("d.json").read_text()), sourced.dataset("d").rows
    assert (card["licences"], card["citations"]) == (["MIT", "not stated"], [HOSTILE, "A et al."])
    assert [(each["lab"], each["n_values"]) for each in card["sources"]] == [("=b", 1), ("a", 2)]
    assert card["sources"][1]["sha256"] == sha256(Path("a.csv").read_bytes()).hexdigest()

    # By the card's own recipe.
    lines = [card["space"], card["metric"], card["per"], *(rows["key"] + " " + rows["spelling"])]
    content = "".join(f"{line}\n" for line in lines).encode() + rows["label"].to_numpy().tobytes()
    assert card["hash"] == sha256(content).hexdigest()
    assert card["hash"] in shell("dataset show d").stdout
    assert ",'=b," in shell("dataset show d --output csv").stdout
    assert "--overwrite" in shell.error("dataset show d --card d.json")
    assert ".md or .json" in shell.error("dataset show d --card d.txt")


def test_markup_stays_text_in_the_card(sourced):
    tokens = MarkdownIt("js-default", {"html": True}).parse(sourced.dataset_card("d").markdown())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert HOSTILE in [child.content for child in inline]
    assert "html_block" not in {token.type for token in tokens}


def test_retracted_rows_are_told_of(sourced, shell):
    table = write("arch,valid_accuracy", f"{A},90", f"{B},85")
    sourced.import_table(table, lab="a", task="cifar10", epochs=1, recipe="r", replaces="a.csv")
    assert shell.rows("dataset list")[0]["n_retracted"] == 1
    assert "1 of its labels rest on results that were retracted" in shell("dataset show d").stderr
    assert "**1 of these labels" in sourced.dataset_card("d").markdown()


def test_diff(sourced, shell):
    sourced.create_dataset("e", lab=["a", "unused"])
    sourced.create_dataset("each", per="spelling", where="value > 0.6")
    rows = sourced.diff_datasets("d", "e")
    assert rows["change", "spelling"].rows() == [("added", C), ("changed", A), ("same", B)]
    assert rows["difference"].to_list() == [None, pytest.approx(-0.005), 0]
    assert [row["change"] for row in shell.rows("dataset diff e d")] == ["changed", "removed"]
    assert "0 added, 0 changed, 0 removed, 2 same" in shell("dataset diff d each").stderr


@pytest.mark.parametrize("options", [{}, {"train": 20}, {"train": 0.5, "test": 0.5}, {"folds": 3}])
def test_splits_keep_twins_together(twins, options):
    rows, whole = twins.split_dataset("d", splits=2, **options), twins.dataset("d").rows
    assert whole["key"].n_unique() < len(whole) / 2
    assert rows.group_by("split", "key").agg(pl.n_unique("part"))["part"].max() == 1
    for split in rows.partition_by("split"):
        assert sorted(split["spelling"]) == sorted(whole["spelling"])
    assert rows.equals(twins.split_dataset("d", splits=2, **options))
    assert not rows.equals(twins.split_dataset("d", splits=2, seed=1, **options))


def test_sizes_count_architectures_and_folds_test_each_once(twins):
    parts = twins.split_dataset("d", train=20, test=7).group_by("part").agg(pl.n_unique("key"))
    assert dict(parts.rows()) == {"train": 20, "test": 7}
    tested = twins.split_dataset("d", folds=4).filter(part="test")
    assert sorted(tested["spelling"]) == sorted(twins.dataset("d").rows["spelling"])


def test_evaluate_reads_the_written_splits(twins, bare_shell):
    line = f"--db {twins.location} dataset split d --train 25 --test 10 --splits 2 --out s.json"
    sizes = [row["rows"] for row in bare_shell.rows(line)]
    found = twins.evaluate("d", split="s.json", model="giaug-linear", per_split=True)
    assert [size for row in found["train_size", "test_size"].rows() for size in row] == sizes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"train": 5000}, "more than the dataset's"),
        ({"train": 0.8, "test": 0.8}, "more than the dataset's"),
        ({"test": 1.5}, "not 1.5"),
        ({"test": float("nan")}, "not nan"),
        ({"train": 0}, "not 0"),
        ({"folds": 1}, "least is 2"),
        ({"folds": 500}, "more than the"),
        ({"folds": 2, "test": 3}, "either"),
        ({"splits": 10**9}, "limit"),
        ({"out": "s.csv"}, "end the name in .json"),
    ],
)
def test_bad_splits(twins, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        twins.split_dataset("d", **options)
