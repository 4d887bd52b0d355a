from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.queries import leaderboard
from tests.support.samples import A_TWIN, A_WASTEFUL, NO_PATH, A, B, C, cell, write


@pytest.fixture
def twins(repo):
    rows = [
        f"{A},90,300000",
        f"{A},92,300000",
        f"{A_WASTEFUL},95,900000",
        f"{B},92.5,500000",
        f"{C},91,",
        f"{NO_PATH},10,800000",
    ]
    table = write("arch,valid_accuracy,params", *rows)
    repo.import_table(table, lab="a", task="cifar10", epochs=200, recipe="r")
    return repo


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM nr_measurement",
        "DROP VIEW results",
        "SELECT 1; DELETE FROM nr_measurement",
        "COMMIT; DELETE FROM nr_measurement",
        "WITH gone AS (DELETE FROM nr_measurement RETURNING 1) SELECT * FROM gone",
        "WITH one AS (SELECT 1) UPDATE nr_measurement SET value = 0",
        "SELECT 1 INTO made",
        "SET TRANSACTION READ WRITE",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
    ],
)
def test_sql_is_read_only(twins, query):
    before = twins.sql("SELECT * FROM results")
    with pytest.raises(NasrepoError):
        twins.sql(query)
    assert twins.sql("SELECT * FROM results").equals(before)
    assert not Path("made.db").exists()


def test_sql_is_passed_on_untouched(twins, shell):
    query = "SELECT 'delete :a 5%' AS x, count(*) AS x, sum(n_edges), avg(n_vertices)"
    query += " FROM architectures;"
    assert twins.sql(query).row(0) == ("delete :a 5%", 4, 20, 4.75)
    assert shell("sql - --output csv", stdin="SELECT -1 AS n").stdout == "n\n-1\n"
    assert shell.rows("sql 'SELECT key FROM results WHERE false'") == []
    assert "nowhere" in shell.error("sql 'SELECT * FROM nowhere'")


def test_graph_views_equal_the_canonical_graphs(filled):
    filled.import_table(pl.DataFrame({"arch": [cell("ssssss"), NO_PATH]}), lab="a")
    vertices, edges = (filled.sql(f"SELECT * FROM {view}") for view in ("vertices", "edges"))
    assert edges["multiplicity"].max() == 4
    for key, spelling in filled.sql("SELECT key, spelling FROM spellings").iter_rows():
        graph = nasrepo.to_networkx(spelling, canonical=True)
        assert sorted(vertices.filter(key=key).drop("key").rows()) == list(graph.nodes("operation"))
        assert sorted(edges.filter(key=key).drop("key").rows()) == list(
            graph.edges(data="multiplicity")
        )


def test_show(twins, shell):
    key = nasrepo.key(A)
    for name in (A, A_TWIN, key, key[:8].upper()):
        found = twins.show(name)
        assert (found.key, len(found.spellings), len(found.results)) == (key, 2, 6)
    text = shell(f"show {A_WASTEFUL}").stdout
    assert "1 nor_conv_3x3 -> 2" in text
    assert f"Spelling 1 of 2: {A_WASTEFUL}" in text
    assert "no path" in shell(f"show {NO_PATH}").stdout
    assert {row["key"] for row in shell.rows(f"show {key}")} == {key}
    assert "does not hold it" in shell.error(f"show {cell('pppppp')}")
    assert "no such key" in shell.error("show 0123456789abcdef")


def test_top_pools_runs_and_then_twins(twins):
    best = twins.top(3, metric="valid_accuracy")
    assert best["rank", "spelling", "runs", "spellings"].rows() == [
        (1, A, 3, 2),
        (2, B, 1, 1),
        (3, C, 1, 1),
    ]
    assert best["value"].to_list() == pytest.approx([0.93, 0.925, 0.91])


def test_costs_belong_to_spellings(twins, shell):
    assert twins.top(1, metric="params")["spelling", "value"].row(0) == (A, 300_000)
    within = shell.rows("top --metric valid_accuracy --max params=0.5M")
    assert [(row["spelling"], row["params"]) for row in within] == [(A, 300_000), (B, 500_000)]
    assert shell.rows("top --metric valid_accuracy --max params=1k") == []
    assert "nothing can meet" in shell.error("top --metric valid_accuracy --max flops=1")


def test_limits_may_come_from_another_lab(twins):
    table = write("arch,latency@pixel3", f"{A},9", f"{A_WASTEFUL},4", f"{B},6")
    twins.import_table(table, lab="hardware", task="cifar10")
    best = twins.top(metric="valid_accuracy", max={"latency@pixel3": "0.005s"})
    assert best["spelling", "latency@pixel3"].rows() == [(A_WASTEFUL, 4)]


def test_a_stated_mean_yields_to_the_labs_runs(repo):
    entries = ['columns.avg = { metric = "valid_accuracy", mean = true }']
    table = write("arch,valid_accuracy,avg", f"{A},90,80", f"{B},,70")
    repo.import_table(table, lab="a", task="cifar10", map=write(*entries, name="map.toml"))
    assert repo.top()["value"].to_list() == [0.9, 0.7]


def test_protocols_are_pooled_only_by_name(twins, shell):
    twins.import_table(write("arch,valid_accuracy", f"{B},90.5"), lab="b", task="cifar10")
    message = shell.error("top --metric valid_accuracy")
    assert "cifar10/-/-@b" in message
    assert "cifar10/200/r" in message
    assert shell.rows("top --metric valid_accuracy --lab b")[0]["value"] == 0.905
    assert shell.rows("top --metric valid_accuracy --epochs 200")[0]["spelling"] == A
    pooled = shell("top --metric valid_accuracy --protocol cifar10/200/r --protocol cifar10/-/-@b")
    assert "+0.02" in pooled.stderr
    assert "0.915" in pooled.stdout


def test_selection_errors_list_what_is_there(twins, shell):
    assert "params, valid_accuracy" in shell.error("top")
    assert "Stored: cifar10" in shell.error("top --task cifar100")
    assert "Stored: 200" in shell.error("top --epochs 12")


def test_where(twins):
    def spellings(where):
        return twins.top(metric="valid_accuracy", where=where)["spelling"].to_list()

    assert spellings("status <> 'diverged' AND n_vertices > 3 -- note") == [B, C]
    assert spellings("spelling LIKE '%pool%' OR value > 0.94") == [A_WASTEFUL, B, C]
    assert spellings("NOT EXISTS (SELECT 1 FROM edges e WHERE e.key = results.key)") == [NO_PATH]
    with pytest.raises(NasrepoError):
        spellings("true; DELETE FROM nr_measurement")


@pytest.mark.parametrize("most", [10**9, 200_000])
def test_the_shortcut_equals_pooling_everything(repo, monkeypatch, most):
    rng = np.random.default_rng(0)
    cells = [cell(rng.choice(list("0s13p"), 6)) for _ in range(1500)]
    rows = {"arch": cells, "valid_accuracy": rng.random(1500).round(2)}
    rows["params"] = [100_000 * (1 + text.count("conv")) for text in cells]
    repo.import_table(pl.DataFrame(rows), lab="a", task="t")
    asked = {"metric": "valid_accuracy", "max": {"params": most}}
    monkeypatch.setattr(leaderboard, "_FIRST_CANDIDATES", 10)
    quick = repo.top(3, **asked)
    monkeypatch.setattr(leaderboard, "_MAX_CANDIDATES", 0)
    assert quick.equals(repo.top(3, **asked))


def test_protocol_list(twins, shell):
    (row,) = shell.rows("protocol list")
    assert (row["architectures"], row["runs"], row["metrics"]) == (4, 6, "params, valid_accuracy")
