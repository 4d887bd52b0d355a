from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy import stats

import nasrepo
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import SPACES
from tests.support import cookbook
from tests.support.samples import FORK, MAPS, NO_PATH, cell, synthetic_results, write

PROTOCOL = {"task": "cifar10", "epochs": 1, "recipe": "r"}


def test_structure_equals_networkx(repo):
    for space in SPACES:
        repo.import_table(nasrepo.sample(space, 8).select(arch="spelling"), lab="a", space=space)
    repo.import_table(pl.DataFrame({"arch": [cell("ssssss"), NO_PATH]}), lab="a")
    counts = repo.sql("SELECT key, operation, uses FROM operation_counts WHERE uses > 0")
    for row in repo.sql("SELECT * FROM structures JOIN spellings USING (key, space)").to_dicts():
        graph = nasrepo.to_networkx(row["spelling"], row["space"], canonical=True)
        paths = [
            (len(path), np.prod([graph.edges[arc]["multiplicity"] for arc in path]))
            for path in nx.all_simple_edge_paths(graph, 0, len(graph) - 1)
        ]
        lengths = [length for length, _ in paths] or [0]
        assert (row["depth"], row["shortest_path"]) == (max(lengths), min(lengths))
        assert row["n_paths"] == sum(wires for _, wires in paths)
        assert row["width"] == max(map(len, nx.topological_generations(graph))) * bool(paths)
        names = Counter(name for _, name in graph.nodes("operation"))
        del names["input"], names["output"]
        assert dict(counts.filter(key=row["key"]).drop("key").rows()) == names


@pytest.fixture
def tangled(repo):
    """Twins, repeated runs, stated means, a value imported twice, a replaced file and a failure."""
    rng = np.random.default_rng(0)

    def table(count):
        cells = [cell(rng.choice(list("0s13p"), 6)) for _ in range(count)]
        rows = {"arch": cells * 2, "valid_accuracy": rng.uniform(0.5, 0.9, 2 * count).round(4)}
        rows["params"] = [1000 * (1 + each.count("conv")) for each in cells * 2]
        return pl.DataFrame(rows).head(count + count // 3)

    first, mean = table(300), 'columns.valid_accuracy = { metric = "valid_accuracy", mean = true }'
    repo.import_table(first, lab="a", **PROTOCOL)
    repo.import_table(
        first.head(90).with_columns(pl.col("valid_accuracy").round(3)), lab="a", **PROTOCOL
    )
    means = pl.concat([first.head(40), table(30)]).unique("arch", maintain_order=True)
    means = means.select("arch", valid_accuracy=0.7)
    repo.import_table(means, lab="a", map=write(mean, name="map.toml"), **PROTOCOL)
    table(50).write_csv("b.csv")
    repo.import_table("b.csv", lab="b", **PROTOCOL)
    repo.import_table(table(300), lab="b", replaces="b.csv", **PROTOCOL)
    repo.import_table(table(300), lab="c", task="cifar10")
    failed = [
        Outcome(each, {"valid_accuracy": 0.2}, failure="out of memory")
        for each in first["arch"][:9]
    ]
    repo._store.record(SPACES["nasbench201"], "a", Protocol.of("a", **PROTOCOL), failed, "test")
    return repo


def test_labels_are_those_of_top(tangled):
    for metric in ("valid_accuracy", "params"):
        for view, labs in (("labels", ["a", "b"]), ("lab_labels", ["a"])):
            own = "AND lab = 'a'" * (view == "lab_labels")
            query = (
                f"SELECT * FROM {view} WHERE protocol = 'cifar10/1/r' AND metric = '{metric}' {own}"
            )
            found = tangled.sql(query).sort("key")
            top = tangled.top(10_000, metric=metric, lab=labs).sort("key")
            assert found["key"].equals(top["key"])
            assert found["label"].to_list() == pytest.approx(top["value"].to_list(), rel=1e-11)
            if metric == "valid_accuracy":
                assert found["runs", "spellings"].equals(top["runs", "spellings"])

    own = "WHERE lab = 'c' AND metric = 'valid_accuracy'"
    runs = tangled.sql(f"SELECT key, value FROM results {own}").group_by("key").agg(pl.std("value"))
    spreads = tangled.sql(f"SELECT key, spread FROM lab_labels {own}")
    assert dict(spreads.rows()) == pytest.approx(dict(runs.rows()), abs=1e-8)


def test_the_leaderboard_has_the_best_hundred_of_each_ranking(tangled):
    board = tangled.sql("SELECT * FROM leaderboard").sort("rank", "key")
    assert set(board.group_by("protocol", "metric").len()["len"]) == {100}
    for metric in ("valid_accuracy", "params"):
        best = tangled.top(30, metric=metric, lab="c")
        own = board.filter(metric=metric, protocol="cifar10/-/-@c").head(30)
        assert own["rank", "key"].equals(best["rank", "key"])


def test_lab_agreement_equals_scipy(tangled):
    found = tangled.sql("SELECT * FROM lab_agreement WHERE metric = 'valid_accuracy'")
    assert len(found) == 12
    for per, on in (("spelling", "spelling"), ("architecture", "key")):
        a, c = (
            tangled.create_dataset(lab + per, metric="valid_accuracy", lab=lab, per=per).rows
            for lab in "ac"
        )
        ours, theirs = a.join(c, on=on)["label", "label_right"].to_numpy().T.round(12)
        expected = len(ours), np.mean(ours - theirs), stats.spearmanr(ours, theirs).statistic
        for lab, other, sign in (("a", "c", 1), ("c", "a", -1)):
            row = found.filter(lab=lab, other_lab=other, per=per)
            assert (row["shared"][0], sign * row["difference"][0], row["spearman"][0]) == (
                pytest.approx(expected, abs=1e-8)
            )


def test_the_cookbook_answers_as_pandas_does(repo):
    space, rng = SPACES["nasbench101"], np.random.default_rng(0)
    cells = [FORK, *synthetic_results("nasbench101", 300)["arch"]]
    accuracy = np.where(np.arange(301) % 40 == 7, 0.1, 0.85) + rng.uniform(0, 0.09, 301)
    table = {
        "module_hash": [space.official_hash(each) for each in cells],
        "matrix": [each.split(":")[0] for each in cells],
        "ops": [each.split(":")[1] for each in cells],
        "trainable_parameters": space.parameters(cells),
        "test_accuracy_mean": accuracy,
        "training_time_mean_s": [*rng.uniform(300, 3000, 100), *[None] * 201],
        "validation_accuracy_mean": [0.9, *[None] * 300],
    }
    pl.DataFrame(table).write_csv("table.csv")
    repo.import_table("table.csv", lab="a", map=MAPS / "nasbench101.toml")
    recipes, loaded = cookbook.recipes(), cookbook.load("table.csv")
    for (question, recipe), answer in zip(recipes.items(), cookbook.IN_PANDAS, strict=True):
        assert cookbook.agree(recipe(repo), answer(loaded)), question
        assert answer(loaded) or answer is cookbook.confirmed

    again = pl.DataFrame({"arch": cells, "test_accuracy": accuracy + 0.01})
    repo.import_table(again, lab="b", task="cifar10")
    confirmed = recipes["Does another lab confirm these results?"](repo)
    assert cookbook.agree(confirmed, [("a", "b", 301, -0.01, 1)])
