import shutil
from pathlib import Path

import pytest

import nasrepo
from tests.support.labs import SHARED, by_hand, fill, runs, table


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("verify") / "sound.db")
    fill(repo, "a")
    repo.import_table(table(3, 1), lab="b", **SHARED)
    repo.retract(runs(repo, "lab = 'b'")[0], reason="doubtful")
    repo.create_dataset("small", metric="params", space="nasbench101", sample=1)
    repo.augment("small")
    return repo.location


def test_the_command(repo, shell, location):
    fill(repo, "a")
    assert "is sound" in shell("verify").stderr
    assert shell.rows("verify") == []
    by_hand(location, "UPDATE nr_dataset_row SET label = 1 WHERE position = 3")
    found = shell("verify", status=1)
    assert "has other rows than its hash says" in found.stdout
    assert "has 1 problem." in found.stderr


@pytest.mark.parametrize(
    ("change", "check", "problem"),
    [
        ("DELETE FROM nr_run WHERE id = 3", "storage", "nr_run does not have"),
        ("UPDATE nr_operation SET name = 'x' WHERE code = 3", "definitions", "stored operations"),
        ("UPDATE nr_space SET definition = '[' WHERE name = 'macro'", "definitions", "space macro"),
        ("UPDATE nr_task SET chance = 1", "definitions", "chance level 1"),
        ("UPDATE nr_metric SET unit = 's' WHERE name = 'params'", "definitions", "built-in metric"),
        ("UPDATE nr_protocol SET epochs = 7", "definitions", "task, epochs and recipe of"),
        ("UPDATE nr_import SET sha256 = '0'", "definitions", "file, lab and mapping of"),
        ("UPDATE nr_repository SET key_scheme = 2", "keys", "scheme 2, not 1"),
        ("UPDATE nr_spelling SET architecture_id = 3 WHERE id = 5", "keys", "stored with key"),
        ("UPDATE nr_spelling SET text = 'x' WHERE id = 3", "keys", "is no nasbench201 cell"),
        ("UPDATE nr_spelling SET digest = 'x' WHERE id = 3", "keys", "stored with digest x"),
        ("UPDATE nr_architecture SET edges = '011' WHERE id = 3", "keys", "stored with edges"),
        ("UPDATE nr_architecture SET depth = 99 WHERE id = 3", "keys", "stored with depth 99"),
        ("UPDATE nr_run SET lab_id = 2 WHERE id = 3", "results", "runs of another lab"),
        ("DELETE FROM nr_coverage", "results", "coverage leaves out"),
        ("UPDATE nr_measurement SET value = 1e999 WHERE run_id = 3", "results", "no numbers"),
        ("UPDATE nr_curve SET points = '{}'", "results", "no lists of numbers"),
        (
            "INSERT INTO nr_measurement SELECT run_id, metric_id, 2, 7, 0, 1, 1 "
            "FROM nr_measurement WHERE run_id = 3",
            "results",
            "is both",
        ),
        ("UPDATE nr_retraction SET lab_id = 1", "retractions", "another lab than its target"),
        ("DELETE FROM nr_dataset_row WHERE position = 2", "datasets", "has 29 of its 30 rows"),
        ("DELETE FROM nr_encoding WHERE permutation LIKE '0,1%'", "datasets", "other encodings"),
    ],
)
def test_each_change_by_hand_is_found(sound, change, check, problem):
    shutil.copy(sound, "copy.db")
    assert by_hand("copy.db", change)
    found = nasrepo.open("copy.db").verify().filter(check=check)
    assert found["problem"].str.contains(problem, literal=True).any(), found.rows()


def test_a_damaged_page_is_found(sound, bare_shell):
    assert nasrepo.open(sound).verify().is_empty()
    key = nasrepo.open(sound).sql("SELECT key FROM architectures LIMIT 1").item().encode()
    Path("nasrepo.db").write_bytes(Path(sound).read_bytes().replace(key, b"f" * 32, 1))
    assert "index" in bare_shell("verify", status=1).stdout
