import gzip
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import nasrepo
from nasrepo import ConflictError, NasrepoError
from tests.support.samples import A_TWIN, CHAIN, CHAIN_HASH, FORK, MAPS, A, B, C, values, write

HEADER = "arch,seed,valid_accuracy"


def load(repo, *lines, lab="a", name="results.csv", **options):
    return repo.import_table(write(*lines, name=name), lab=lab, **{"task": "cifar10", **options})


def counts(summary):
    return summary.rows_read, summary.new_architectures, summary.twins_merged, summary.runs_added


def test_summary_and_stored_row(repo):
    rows = [f"{A},1,91.25,x", f"{A},2,91.5,x", f"{A_TWIN},1,90,x", f"{B},,10.1,x"]
    summary = load(repo, HEADER + ",notes", *rows, epochs=200, recipe="r")
    assert counts(summary) == (4, 2, 1, 4)
    assert summary.columns_unread == ["notes"]
    stored = repo.sql("SELECT * FROM results ORDER BY value")
    assert stored["status"].to_list() == ["diverged", "completed", "completed", "completed"]
    assert stored["run"].n_unique() == 4
    assert stored.drop("run", "is_mean").row(2) == (
        *(nasrepo.key(A), "nasbench201", A, "a", "cifar10", 200, "r", "cifar10/200/r"),
        *(1, 1, "completed", "valid_accuracy", "fraction", 0.9125),
    )


def test_again_and_grown(repo):
    rows = [f"{A},,91", f"{A},,91", f"{B},,92"]
    assert counts(load(repo, HEADER, *rows)) == (3, 2, 0, 3)
    again = load(repo, HEADER, *rows, name="renamed.csv")
    assert (again.already_imported, counts(again)) == (True, (3, 0, 0, 0))
    grown = load(repo, HEADER, *rows, f"{A},,93", f"{C},,94")
    assert (counts(grown), grown.values_added) == ((5, 1, 0, 2), 2)
    assert values(repo) == [0.91, 0.91, 0.92, 0.93, 0.94]
    assert len(repo.sql("SELECT * FROM imports")) == 2


def test_labs_keep_their_own_runs_and_unstated_protocols(repo):
    for lab in "ab":
        load(repo, HEADER, f"{A},1,91", lab=lab, epochs=12)
        load(repo, HEADER, f"{A},1,91", lab=lab, epochs=12, recipe="r")
    assert repo.protocols()["protocol", "lab"].rows() == [
        ("cifar10/12/-@a", "a"),
        ("cifar10/12/-@b", "b"),
        ("cifar10/12/r", "a"),
        ("cifar10/12/r", "b"),
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_values_agree_at_the_coarser_precision(repo, step):
    for text in ["82.09199998", "82.092", "0.82092", "82.1"][::step]:
        load(repo, HEADER, f"{A},1,{text}")
    assert values(repo) == [0.8209199998]


@pytest.mark.parametrize("rows", [[f"{A},1,91.3"], [f"{A},1,91.2", f"{B},1,90.75"], [f"{A},1,0.9"]])
def test_another_value_is_a_conflict(repo, rows):
    first = load(repo, HEADER, f"{A},1,91.24")
    with pytest.raises(
        ConflictError, match=f"(?s)row 2: .*conflicts.*batch=.*replaces=.{first.id}"
    ):
        load(repo, HEADER, *rows, f"{C},1,{rows[0].split(',')[-1]}")
    assert values(repo) == [0.9124]
    assert len(repo.sql("SELECT * FROM architectures")) == 1


def test_a_conflict_within_a_file(repo):
    assert load(repo, HEADER, f"{A},1,91", f"{A},1,91").runs_added == 1
    with pytest.raises(NasrepoError, match=r"(?s)row \d: .*conflicts.*in row \d.*own seed"):
        load(repo, HEADER, f"{B},1,91", f"{B},1,92")


def test_further_runs_by_batch(repo):
    load(repo, HEADER, f"{A},,91")
    for _ in range(2):
        load(repo, HEADER, f"{A},,92", batch="may")
    assert values(repo) == [0.91, 0.92]


def test_corrections(repo):
    first = load(repo, HEADER, f"{A},1,10", f"{B},1,92")
    load(repo, HEADER, f"{B},1,92", name="other.csv")
    for _ in range(2):
        load(repo, HEADER, f"{A},1,91", replaces=first.id[:8])
    assert values(repo) == [0.91, 0.92]  # another import still supplies the second
    assert set(repo.sql("SELECT status FROM results")["status"]) == {"completed"}
    load(repo, HEADER, f"{A},1,10", f"{B},1,92", replaces="results.csv")
    assert values(repo) == [0.1, 0.92]
    with pytest.raises(NasrepoError, match="no other import"):
        load(repo, HEADER, f"{A},1,95", lab="b", replaces=first.id)


def test_several_files_go_in_together_or_not_at_all(repo):
    one = write(HEADER, f"{A},1,91", f"{B},1,90", name="1.csv")
    two = write("arch,seed,test_accuracy,name", f"{C},1,80,c", f"{A},1,81,a", name="2.csv")
    clash = write(HEADER, f"{A},1,95", name="3.csv")
    repo.upgrade()
    with pytest.raises(NasrepoError, match="Nothing was imported"):
        repo.import_tables([one, two, clash], lab="a", task="cifar10")
    assert repo.sql("SELECT * FROM imports").is_empty()
    summaries = repo.import_tables([one, two, one], lab="a", task="cifar10")
    assert list(map(counts, summaries)) == [(2, 2, 0, 2), (2, 1, 0, 1), (2, 0, 0, 0)]
    assert sorted(repo.show("a").results["value"]) == [0.81, 0.91]


def test_dry_run_changes_nothing_and_drafts_a_map(shell, repo, location):
    table = write("arch,cifar100_val_run1,cifar100_val_run2,params (M)", f"{A},70,71,0.5")
    draft = shell(f"import {table} --lab a --task cifar10 --dry-run").stdout
    assert "rows read            1" in draft
    assert not Path(location).exists()
    assert "no repository" in shell.error("protocol list")
    assert tomllib.loads(draft)["columns"]["params (M)"] == {"metric": "params", "unit": "m"}
    shell(f"import {table} --lab a --map {write(draft.replace('# cifar', 'cifar'), name='m.toml')}")
    assert (values(repo), values(repo, "params")) == ([0.7, 0.71], [500_000])
    (row,) = shell.rows(f"import {write(HEADER, f'{B},1,90')} --lab a --task t --dry-run")
    assert (row["new_architectures"], len(values(repo))) == (1, 2)


def test_wide_table(repo):
    entries = (
        'task = "cifar10"',
        "[columns]",
        'net = "arch"',
        's7 = { metric = "valid_accuracy", seed = 7, missing = -1 }',
        'avg = { metric = "valid_accuracy", n_runs = 3 }',
        'other = { metric = "valid_accuracy", task = "CIFAR-100", epochs = 12, unit = "%" }',
        'ms = { metric = "latency@pixel3", unit = "s" }',
    )
    table = write("net,s7,avg,other,ms", f"{A},-1.0,91,0.9,0.0042", f"{B},92,93,50,")
    repo.import_table(table, lab="a", map=write(*entries, name="map.toml"))
    stored = repo.sql("SELECT task, epochs, seed, n_runs, value FROM results ORDER BY value")
    assert stored.rows() == [
        ("cifar100", 12, None, 1, 0.009),
        ("cifar100", 12, None, 1, 0.5),
        ("cifar10", None, None, 3, 0.91),
        ("cifar10", None, 7, 1, 0.92),
        ("cifar10", None, None, 3, 0.93),
        ("cifar10", None, None, 1, 4.2),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tusk = 1", "'tusk' is not a setting"),
        ('epochs = "many"', "must be a whole number"),
        ("columns = {", "is not TOML"),
        ('columns.gone = "params"', "has no column 'gone'"),
        ('columns.seed = { metric = "params", run = 1, mean = true }', "only one of"),
        ('columns.seed = { metric = "params", unit = "ms" }', "not a unit of params"),
        ('columns.seed = "latency"', "needs its device"),
        ('columns.seed = "tst_accuracy"', "Did you mean 'test_accuracy'"),
    ],
)
def test_bad_maps(lite, line, cause):
    with pytest.raises(NasrepoError, match=cause):
        load(lite, HEADER, f"{A},1,91", map=write(line, name="map.toml"))


def test_rows_state_their_own_protocol_and_status(lite):
    header = "arch,Task,Epochs,status,Valid Accuracy"
    rows = [f"{A},cifar10,12,done,80", f"{A},cifar10,,done,90", f"{B},cifar10,12.0,FAILED,0.3"]
    summary = load(lite, header, *rows, task=None, epochs=200)
    assert lite.sql("SELECT epochs, value FROM results ORDER BY 1").rows() == [
        (12, 0.8),
        (200, 0.9),
    ]
    assert summary.rows_left_out == 1


def test_official_hashes(repo):
    lines = ["module_hash,matrix,ops,params"]
    row = '{},{},"{}",5000'.format
    with pytest.raises(NasrepoError, match=r"row 2: module_hash .* official one is ce9bc"):
        load(repo, *lines, row(CHAIN_HASH, *FORK.split(":")))
    load(repo, *lines, row(CHAIN_HASH, *CHAIN.split(":")))
    assert repo.keys(CHAIN_HASH.upper(), space="nasbench101").rows() == [
        (CHAIN, nasrepo.key(CHAIN))
    ]


def test_a_labs_own_index_is_not_taken_for_the_official_one(lite):
    assert load(lite, "arch_index,arch,params", f"0,{A},5000").columns_unread == ["arch_index"]
    assert lite.show(A).aliases.is_empty()


def test_gzip_and_data_frames(lite):
    rows = {"arch": [A, B], "seed": [1, None], "valid_accuracy": [0.9, 0.8]}
    Path("t.gz").write_bytes(gzip.compress(pl.DataFrame(rows).write_csv().encode()))
    for table in ("t.gz", pl.DataFrame(rows), pd.DataFrame(rows).set_index("arch")):
        lite.import_table(table, lab="a", task="cifar10")
    assert values(lite) == [0.8, 0.9]


def test_own_metric(repo):
    repo.add_metric("PTQ accuracy", unit="fraction", higher_is_better=True)
    load(repo, "arch,ptq_accuracy", f"{A},85")
    assert values(repo, "ptq_accuracy") == [0.85]
    with pytest.raises(NasrepoError, match="already defined"):
        repo.add_metric("params", unit="kg", higher_is_better=True)


def test_users_text_stays_text(repo, shell):
    lab = "=1+1'; DROP TABLE nr_run; -- :x %s \\N \u00e9"
    load(repo, "arch,name,params", f'{A},"a ""b"", \\N",5000', lab=lab, recipe="a/b@c")
    assert repo.top(lab=lab)["value"].to_list() == [5000]
    assert repo.show('a "b", \\N').results["lab", "recipe"].rows() == [(lab, "a/b@c")]
    assert shell("sql 'SELECT lab FROM results' --output csv").stdout == f"lab\n'{lab}\n"


def test_every_real_figure_comes_back(nasbench201, data):
    source = pl.read_csv(data / "nasbench201.csv.gz", infer_schema=False)
    stored = nasbench201.sql("SELECT * FROM results")
    columns = tomllib.loads((MAPS / "nasbench201.toml").read_text())["columns"]
    for header, own in columns.items():
        rows = stored.filter(
            pl.col("run").str.ends_with(f"#{own['run']}" if "run" in own else "mean"),
            metric=own["metric"],
            task=own["task"],
            recipe=own.get("recipe", "standard"),
        )
        shift = {"percent": -2, "millions": 6}.get(own["unit"], 3 * ("latency" in header))
        expected = source["arch", header].drop_nulls().iter_rows()
        assert dict(rows["spelling", "value"].iter_rows()) == {
            arch: float(f"{text}e{shift}") for arch, text in expected
        }
    assert nasbench201.show("0").spelling == source["arch"][0]
