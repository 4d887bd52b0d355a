import ast
import gzip
from pathlib import Path

import networkx as nx
import openpyxl
import pandas as pd
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.samples import A_TWIN, CHAIN, CHAIN_HASH, A, B, C, write
from tests.support.table_files import FORMATS

TEXTS = ["=1+1", "'=2", "''@x", "-5", "+x", "none", 'a/b@c#,"\u00e9"', "#N/A!"]
WIDE = (
    "[columns]",
    'r2 = { metric = "valid_accuracy", run = 2 }',
    'avg = { metric = "valid_accuracy", n_runs = 3 }',
    'some = { metric = "test_accuracy", task = "cifar100", mean = true }',
)


def fill(repo, lab="=lab"):
    """Seeds, order, batches, means, several protocols, long digits and awkward text."""
    options = {"lab": lab, "task": "cifar10"}
    runs = {
        "arch": [A, A, A, A_TWIN, B],
        "seed": [2**62 + 1, None, None, -7, 0],
        "valid_accuracy": [0.1 + 0.2, 0.9, 0.9, 0.005, 1.0],
        "latency@pixel3": [1.234, 1e-7, None, 1234.0, 2.5],
    }
    repo.import_table(pl.DataFrame(runs), **options)
    repo.import_table(pl.DataFrame(runs).head(2), batch="may/june", **options)
    wide = write("arch,r2,avg,some", f"{C},91.25,91.5,70", f"{B},,80,")
    repo.import_table(wide, map=write(*WIDE, name="map.toml"), epochs=200, recipe="r", **options)
    for text in TEXTS:
        repo.import_table(write("arch,params", f"{C},5000"), epochs=1, recipe=text, **options)


def results(repo):
    return repo.sql("SELECT * FROM results").sort("run", "metric").cast({"is_mean": pl.Boolean})


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("export"))
        fill(repo := nasrepo.open(Path("source.db").absolute()))
    return repo


@pytest.mark.parametrize("kind", [*FORMATS, "csv.gz"])
def test_results_import_again_to_the_same_rows(source, lite, kind):
    assert source.export(f"out.{kind}") == len(results(source))
    summary = lite.import_table(f"out.{kind}", lab="=lab")
    assert results(lite).rows() == results(source).rows()
    assert set(TEXTS) < set(results(lite)["recipe"])
    assert summary.columns_unread == ["key", "protocol"]
    assert source.import_table(f"out.{kind}", lab="=lab", dry_run=True).values_added == 0


def test_several_labs_and_spaces(repo, shell, lite):
    repo.import_table(write("arch,params", f"{A},5000"), lab="a", task="t")
    repo.import_table(write("arch,params", f"{A},6000"), lab="b", task="t")
    repo.import_table(write("arch,params", f'"{CHAIN}",7000'), lab="b", task="t")
    shell("export all.csv")
    with pytest.raises(NasrepoError, match=r"several labs \('a', 'b'\).*only=..lab"):
        lite.import_table("all.csv", lab="a")
    with pytest.raises(NasrepoError, match="row 4: its space is nasbench101"):
        lite.import_table("all.csv", lab="b", only={"lab": "b"})
    for lab, space in (("a", "nasbench201"), ("b", "nasbench201"), ("b", "nasbench101")):
        lite.import_table("all.csv", lab=lab, only={"lab": lab, "space": space})
    assert results(lite).rows() == results(repo).rows()
    shell("export b.jsonl --lab b --where 'value > 6000 OR n_edges < 0'")
    assert pl.read_ndjson("b.jsonl")["value"].to_list() == [7000]
    assert "name the lab 'b'" in lite.import_table("b.jsonl", lab="c").remarks[0]


def test_text_never_becomes_a_formula(source):
    query = "SELECT DISTINCT lab AS \"=h\", recipe, -1 AS n FROM results WHERE metric = 'params'"
    for kind in ("csv", "xlsx"):
        source.export(f"out.{kind}", query=query)
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {"=h", "=lab", -1, *TEXTS} < {cell.value for cell in cells}
    written = pd.read_csv("out.csv", header=None, dtype=str).to_numpy().flat
    assert {text for text in written if text[0] in "=+-@"} == {"-1", "-5"}


def test_types_that_show_only_in_late_rows(source):
    query = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000)
               SELECT CASE WHEN i = 70000 THEN 0.5 END AS late, NULL AS never FROM n"""
    source.export("out.parquet", query=query)
    assert pd.read_parquet("out.parquet")["late"].dropna().tolist() == [0.5]
    assert source.export("none.csv.gz", query="SELECT key FROM results WHERE 0 = 1") == 0
    assert gzip.decompress(Path("none.csv.gz").read_bytes()) == b"key\n"


def test_datasets_and_architectures(filled):
    rows = filled.dataset("all").rows
    for name in ("d.parquet", "d.txt", "d.graphml"):
        assert filled.export(name, dataset="all") == len(rows)
    assert pl.read_parquet("d.parquet")[rows.columns].equals(rows)
    assert Path("d.txt").read_text().split() == rows["spelling"].to_list()
    graphs = nx.read_graphml("d.graphml")
    for key, spelling, _ in rows.head(20).iter_rows():
        graph = graphs.subgraph(v for v, own in graphs.nodes(data="key") if own == key)
        assert nx.is_isomorphic(
            graph,
            nasrepo.to_networkx(spelling, canonical=True),
            lambda one, other: one["operation"] == other["operation"],
            lambda one, other: one["multiplicity"] == other["multiplicity"],
        )


def test_official_strings_and_genotypes(lite):
    genotypes = nasrepo.sample("darts", 2)
    for archs in ([A], [CHAIN], genotypes["spelling"]):
        lite.import_table(pl.DataFrame({"arch": archs, "params": 5000}), lab="a", task="t")
    lite.export("names.txt", format="official", where="space <> 'darts'")
    assert Path("names.txt").read_text().split() == [A, CHAIN_HASH]
    lite.export("genotypes.py", space="darts")
    written = ast.parse(Path("genotypes.py").read_text()).body[2:]
    assert {each.targets[0].id: nasrepo.key(ast.unparse(each.value)) for each in written} == {
        f"arch_{key}": key for key in genotypes["key"]
    }


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("kept.csv", {}, "overwrite=True"),
        ("kept.csv", {"overwrite": True, "query": "SELECT gone"}, "no such column"),
        ("kept.csv", {"overwrite": True, "query": "DELETE FROM nr_run"}, "read-only"),
        ("out.csv", {"query": "SELECT 1", "lab": "a"}, "one of these"),
        ("out.csv", {"lab": "nobody"}, "no results with lab"),
        ("out.doc", {}, "tells no format"),
        ("gone/out.csv", {}, "cannot be written"),
        ("out.py", {}, "is no genotype"),
        ("out.txt", {"query": "SELECT 1"}, "select a column `spelling`"),
        ("out.graphml", {"query": "SELECT 'x' AS key"}, "no stored key"),
        ("out.xlsx", {"query": "SELECT char(1)"}, "control characters"),
    ],
)
def test_a_failed_export_leaves_the_folder_as_it_was(source, name, options, cause):
    write("mine", name="kept.csv")
    with pytest.raises(NasrepoError, match=cause):
        source.export(name, **options)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kept.csv": "mine\n"}


def test_the_repository_is_never_overwritten(source):
    with pytest.raises(NasrepoError, match="is a database"):
        source.export(source.location, format="csv", overwrite=True)
