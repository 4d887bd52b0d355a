import random
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from tests.support import native_files
from tests.support.labs import SHARED, VIEWS, by_hand, fill, runs, table, views
from tests.support.samples import MACRO, A, B, C, values, write


@pytest.fixture
def theirs():
    return nasrepo.open("theirs.db")


def results(repo, *rows, name="results.csv", lab="a", **options):
    file = write("arch,seed,valid_accuracy", *rows, name=name)
    return repo.import_table(file, lab=lab, **SHARED, **options).id


def test_everything_travels_and_a_second_pull_adds_nothing(repo, lite, theirs):
    fill(theirs, "a")
    theirs.retract(runs(theirs, "metric = 'params'")[0], reason="typo")
    pulled = repo.pull("theirs.db")
    assert pulled.counts == {
        **{"imports": 4, "architectures": 44, "spellings": 45, "runs": 45, "values": 83},
        **{"datasets": 1, "retractions": 1, "spaces": 1, "metrics": 1, "restated": 0},
    }
    assert str(repo.pull(theirs)) == str(repo.pull(repo)) == "nothing new"
    lite.pull(repo)
    assert views(theirs) == views(repo) == views(lite)
    for query in (
        "SELECT replicate, failure, environment FROM nr_run ORDER BY 1, 2, 3",
        "SELECT name, definition, created_at FROM nr_protocol ORDER BY 1",
    ):
        assert lite.sql(query).equals(theirs.sql(query))
    assert repo.log().filter(action="pull")["subject"].to_list() == ["theirs.db"]
    assert repo.verify().is_empty()
    assert repo.top(3, metric="params", **SHARED).equals(theirs.top(3, metric="params", **SHARED))


@pytest.mark.parametrize("seed", range(3))
def test_three_repositories_agree_whatever_the_order(new_postgres_database, seed):
    rng = random.Random(seed)
    places = [new_postgres_database(), "one.db", new_postgres_database() if seed == 1 else "two.db"]
    repos = [nasrepo.open(place) for place in places]
    grown = table(12, 9)
    for number, repo in enumerate(repos):
        fill(repo, "abc"[number], number)
        # All have one public table, under their own terms, and a stage of a growing one.
        repo.import_table(table(10, 7), lab="public", licence=f"MIT {number}", **SHARED)
        repo.create_dataset("public", metric="valid_accuracy", lab="public")
        repo.import_table(grown.head(4 * number + 4), lab="grows", **SHARED)

    def pull(into, source):
        if rng.random() < 0.4:
            part = rng.choice([{}, {"metric": "params"}, {"task": "cifar10"}])
            source.export("moving.bundle", bundle=True, overwrite=True, **part)
            source = "moving.bundle"
        into.pull(source)

    for _ in range(14):
        repo, other = rng.sample(repos, 2)
        events = repo.sql("SELECT coalesce(import, run) FROM retractions WHERE stands ORDER BY 1")
        imports = repo.sql("SELECT import FROM imports WHERE source <> 'train' ORDER BY 1")
        action = rng.choice(["pull", "pull", "run", "import", "undo"])
        if action == "pull":
            pull(repo, other)
        elif action == "undo" and len(events):
            repo.retract(rng.choice(events.to_series().to_list()), reason="sound", undo=True)
        else:
            choices = runs(repo) if action == "run" else imports["import"].to_list()
            repo.retract(rng.choice(choices), reason="doubtful")
    pairs = [(into, source) for into in repos for source in repos if into is not source]
    for _ in range(2):
        for into, source in rng.sample(pairs, len(pairs)):
            into.pull(source, accept="all")

    first, *others = map(views, repos)
    assert all(first[view] for view in VIEWS)
    assert others == [first, first]
    assert all(str(into.pull(source)) == "nothing new" for into, source in pairs)
    licences = repos[0].sql("SELECT licence FROM imports WHERE lab = 'public'")
    assert licences.item() == "MIT 0 | MIT 1 | MIT 2"


def test_two_values_are_shown_and_nothing_is_pulled(repo, shell, theirs):
    ours = results(repo, f"{A},1,0.91", name="ours.csv")
    wrong = results(theirs, f"{A},1,0.19", f"{B},1,0.8", name="theirs.csv")
    results(theirs, f"{C},1,0.7", lab="b")
    before = views(repo)
    message = shell.error("pull theirs.db")
    assert f"ours:   0.91 in ours.csv, row 2 (import {ours})" in message
    assert f"theirs: 0.19 in theirs.csv, row 2 (import {wrong})" in message
    preview = shell("pull theirs.db --dry-run", status=1)
    assert "2 imports" in preview.stdout
    assert "theirs: 0.19" in preview.stderr
    with pytest.raises(NasrepoError) as refusal:
        repo.pull(theirs)
    assert refusal.value.conflicts.equals(repo.pull(theirs, dry_run=True).conflicts)
    assert views(repo) == before

    assert shell.rows(f"pull theirs.db --skip {wrong[:8]}")[0]["imports"] == 1
    assert values(repo) == [0.7, 0.91]
    repo.retract(ours, reason="theirs is right")
    repo.pull(theirs)
    assert values(repo) == [0.19, 0.7, 0.8]


def test_a_correction_brings_its_retraction_and_a_coarser_copy_is_no_conflict(lite, theirs):
    old = results(lite, f"{A},1,0.19", f"{B},1,0.82092")
    theirs.pull(lite)
    results(theirs, f"{A},1,0.91", f"{B},1,0.821", replaces=old)
    with pytest.raises(NasrepoError, match="accept="):
        lite.pull(theirs)
    lite.pull(theirs, accept="all")
    assert values(lite) == [0.821, 0.91]


def test_an_undoing_that_would_conflict_is_refused(lite, theirs):
    old = results(lite, f"{A},1,0.19")
    lite.retract(old, reason="wrong")
    theirs.pull(lite)
    theirs.retract(old, reason="right", undo=True)
    results(lite, f"{A},1,0.91")
    with pytest.raises(NasrepoError, match=r"ours: +0\.91.*\n +theirs: 0\.19"):
        lite.pull(theirs, accept="all")


def test_names_with_two_definitions(lite, theirs):
    for repo, word, higher in ((lite, "conv", True), (theirs, "pool", False)):
        Path("s.toml").write_text(f'name = "s"\nkind = "chain"\noperations = ["{word}", "x"]')
        repo.import_table(
            write("arch,params", "x,5000"), lab=word, task="t", space=repo.add_space("s.toml").name
        )
        repo.add_metric("gap", unit="number", higher_is_better=higher)
        repo.import_table(write("arch,gap", f"{A},5"), lab=word, task="t")
        recipe = Protocol.of(word, "digits", 2, "tiny", f'stem = "{word}"')
        repo._store.record(
            repo.space("nasbench201"), word, recipe, [Outcome(A, {"params": 1})], "train"
        )
        results(repo, f"{A},1,0.{5 + higher}", lab=word)
        repo.create_dataset("d", metric="valid_accuracy")
    theirs.retract(runs(theirs, "task = 'digits'"), reason="a run that is left out")
    found = {row[0]: row[1:] for row in lite.pull(theirs, dry_run=True).conflicts.rows()}
    assert set(found) == {"space", "metric", "protocol", "dataset"}
    for kind in ("space", "protocol"):
        assert ("conv" in found[kind][1], "pool" in found[kind][2]) == (True, True)
    with pytest.raises(NasrepoError, match="4 conflicts"):
        lite.pull(theirs)
    assert lite.pull(theirs, skip=[name for name, *_ in found.values()]).imports == 1
    assert values(lite) == [0.5, 0.6]


def test_a_space_that_differs_in_its_comments_is_the_same(lite, theirs):
    theirs.add_space(MACRO)
    lite.add_space(write("# ours", MACRO.read_text(), name="macro.toml"))
    assert str(lite.pull(theirs)) == "nothing new"


def test_one_labs_results(lite, theirs):
    fill(theirs, "a")
    results(theirs, *(f"{arch},1,0.5" for arch in table(30, 0)["arch"][:3]), lab="b")
    lite.add_metric("robustness", unit="count", higher_is_better=False)  # of no concern to b
    assert (
        str(lite.pull(theirs, lab="b"))
        == "1 import, 3 architectures, 3 spellings, 3 runs, 3 values"
    )
    assert set(lite.sql("SELECT lab FROM writers WHERE kind = 'spelling'")["lab"]) == {"b"}
    with pytest.raises(NasrepoError, match=r"no lab .*'c' \(known: a, b\)"):
        lite.pull(theirs, lab="c")
    with pytest.raises(NasrepoError, match="has no import, dataset"):
        lite.pull(theirs, skip="other.csv")


def test_keys_are_recomputed(lite, theirs, caplog):
    results(theirs, f"{A},1,0.5", f"{B},1,0.6")
    by_hand(
        "theirs.db",
        "UPDATE nr_spelling SET architecture_id = (SELECT min(id) FROM nr_architecture)",
    )
    lite.pull(theirs)
    assert "1 of its spellings under a false key" in caplog.text
    stored = lite.sql("SELECT key, value FROM results ORDER BY value").rows()
    assert stored == [(nasrepo.key(A), 0.5), (nasrepo.key(B), 0.6)]


def test_a_dry_run_and_a_wrong_source_create_nothing(bare_shell, theirs):
    results(theirs, f"{A},1,0.5")
    assert "Would pull from theirs.db: 1 import" in bare_shell("pull theirs.db --dry-run").stdout
    for source in ("missing.db", "results.csv"):
        assert f"no repository or bundle at {source}" in bare_shell.error(f"pull {source}")
    assert "is a folder" in bare_shell.error("pull .")
    assert sorted(path.name for path in Path().iterdir()) == ["results.csv", "theirs.db"]


def test_a_seeded_run_and_its_unseeded_copy_become_one_either_way(lite, theirs):
    theirs.import_table(native_files.nats_folder(), lab="a")
    copy = write("arch,valid_accuracy", f"{native_files.CELL_0},0.60777")
    lite.import_table(copy, lab="a", task="cifar100", epochs=200, recipe="standard")
    (unseeded,) = runs(lite)
    lite.retract(unseeded, reason="doubtful")
    lite.export("copy.bundle", bundle=True)
    lite.pull(theirs)
    theirs.pull("copy.bundle", accept="all")
    assert views(lite) == views(theirs)
    assert lite.sql("SELECT run FROM retractions").item() == unseeded.replace("#1", "seed=777")
    theirs.retract(unseeded, reason="sound", undo=True)
    lite.pull(theirs, accept="all")
    assert not runs(lite, "seed IS NULL")
    assert views(lite) == views(theirs)
