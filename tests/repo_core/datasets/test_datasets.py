import shutil
import subprocess
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.graphs.identity import canonical_graphs, identify
from nasrepo.repo_core.spaces import SPACES
from tests.support.samples import A_WASTEFUL, CHAIN, FORK, A, B, synthetic_results, values, write


def test_rows_per_architecture_and_per_spelling(repo):
    rows = [f"{A_WASTEFUL},96", f"{A},90", f"{A},94", f"{B},80"]
    repo.import_table(write("arch,valid_accuracy", *rows), lab="a", task="cifar10")
    repo.create_dataset("pooled")
    repo.create_dataset("each", per="spelling")
    stored = repo.sql("SELECT dataset, spelling, label FROM dataset_rows")
    assert {row[:2]: row[2] for row in stored.rows()} == pytest.approx(
        {
            ("pooled", A): 0.94,
            ("pooled", B): 0.8,
            ("each", A): 0.92,
            ("each", A_WASTEFUL): 0.96,
            ("each", B): 0.8,
        }
    )


def test_datasets_are_frozen(filled):
    before = filled.dataset("all")
    assert filled.create_dataset("all", metric="valid_accuracy").hash == before.hash
    table = write("arch,valid_accuracy", f"{A},99")
    filled.import_table(table, lab="a", task="cifar10", replaces="data frame")
    assert values(filled) == [0.99]
    assert filled.dataset("all").rows.equals(before.rows)
    with pytest.raises(NasrepoError, match="frozen"):
        filled.create_dataset("all", metric="valid_accuracy")


def test_hash_and_sample_depend_only_on_content(filled, lite):
    lite.import_table(synthetic_results("nasbench201", 300).reverse(), lab="b", task="cifar10")
    first, second, other = (
        each.create_dataset(f"s{seed}", metric="valid_accuracy", sample=20, seed=seed)
        for each, seed in ((filled, 1), (lite, 1), (lite, 2))
    )
    assert first.hash == second.hash != other.hash
    assert len(first.rows) == 20


def test_bad_requests(filled, shell):
    create = "dataset create d --metric valid_accuracy"
    assert "selection has 300" in shell.error(f"{create} --sample 301")
    assert "No result meets" in shell.error(f"{create} --where false")
    assert "(known: all)" in shell.error("augment d")


def test_encodings_are_all_the_relabellings(repo):
    table = write("arch,valid_accuracy", f'"{CHAIN}",90', f'"{FORK}",80')
    repo.import_table(table, lab="a", task="cifar10")
    repo.create_dataset("d")
    assert repo.augment("d") == repo.augment("d")
    rows = repo.sql("SELECT * FROM augmented_encodings")
    spellings = (rows["adjacency"] + ":" + rows["operations"]).to_list()
    assert identify(SPACES["nasbench101"], spellings).keys == rows["key"].to_list()
    assert rows.filter(spelling=CHAIN)["copies", "label"].rows() == [(24, 0.9)] * 5

    own = rows.filter(spelling=FORK)
    matrix, names = own.filter(permutation="0,1,2,3,4,5,6")["adjacency", "operations"].row(0)
    assert names.endswith("null,null,output")

    def relabelled(order):
        digits = "".join(matrix[7 * source + target] for source in order for target in order)
        return digits, ",".join(names.split(",")[at] for at in order)

    expected = Counter(relabelled((0, *inner, 6)) for inner in permutations(range(1, 6)))
    assert {row[:2]: row[2] for row in own["adjacency", "operations", "copies"].rows()} == expected
    for permutation, *encoding in own["permutation", "adjacency", "operations"].rows():
        assert relabelled(list(map(int, permutation.split(",")))) == tuple(encoding)


def test_the_view_equals_augmenting_in_memory(filled):
    dataset = filled.create_dataset("few", metric="valid_accuracy", sample=25)
    graphs = canonical_graphs(SPACES["nasbench201"], dataset.rows["spelling"].to_list())
    (stored,) = filled._store.read_encodings(dataset)
    (made,) = augmentation.augment(dataset.search_space, graphs, 0)
    assert stored.copies.sum() == 25 * 720
    assert np.array_equal(stored.graphs.adjacency, made.graphs.adjacency)
    assert np.array_equal(stored.graphs.operations, made.graphs.operations)
    assert np.array_equal(stored.rows, made.rows)


def test_a_sample_stands_in_for_too_many(filled, monkeypatch, caplog):
    monkeypatch.setattr(augmentation, "MAX_ENCODINGS", 3000)
    done = filled.augment("all", seed=3)
    assert (done.permutations, done.sampled) == (10, True)
    assert "seeded sample of 10" in caplog.text
    totals = filled.sql("SELECT sum(copies) FROM augmented_encodings GROUP BY key")
    assert totals.to_series().to_list() == [10] * 300
    with pytest.raises(NasrepoError, match="already augmented with seed 3"):
        filled.augment("all", seed=4)


def test_plain_clients_read_the_view(filled, location):
    filled.create_dataset("few", metric="valid_accuracy", sample=3)
    filled.augment("few")
    client = ["psql", "-XAt", location, "-c"] if "://" in location else ["sqlite3", location]
    if not shutil.which(client[0]):
        pytest.skip(f"{client[0]} is not installed")
    query = """SELECT sum(copies), count(DISTINCT key), min(length(adjacency))
               FROM augmented_encodings WHERE key IN (SELECT key FROM vertices)"""
    assert subprocess.check_output([*client, query], text=True) == "2160|3|64\n"


def test_lower_is_better_for_costs(filled):
    dataset = filled.create_dataset("small", metric="params")
    assert dataset.rows["label"][int(dataset.signed_labels.argmax())] == dataset.rows["label"].min()
    assert isinstance(dataset, nasrepo.Dataset)


@pytest.mark.parametrize("options", [{}, {"per": "spelling", "sample": 40}, {"metric": "params"}])
def test_a_dataset_read_in_parts_is_the_same(filled, monkeypatch, options):
    options = {"metric": "valid_accuracy"} | options
    whole = filled.create_dataset("whole", **options)
    monkeypatch.setattr("nasrepo.repo_core.queries.labels._READ_AT_ONCE", 17)
    assert filled.create_dataset("parts", **options).hash == whole.hash
    sources = """SELECT run_id FROM nr_dataset_source JOIN nr_dataset d ON d.id = dataset_id
                 WHERE d.name = '{}' ORDER BY 1""".format
    assert filled.sql(sources("parts")).equals(filled.sql(sources("whole")))
    assert len(filled.sql(sources("parts"))) >= len(whole.rows)
