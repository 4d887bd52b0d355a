import bz2
import pickle
import shutil
import subprocess
from copy import copy
from pathlib import Path

import nats_bench
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.importers.native import hpo_bench, memory
from tests.support import native_files as files
from tests.support.native_files import CELL_0
from tests.support.native_results import curve, everything, stored
from tests.support.samples import CHAIN, MAPS, write

approx = pytest.approx
NATS = "native/NATS-tss-v1_0-3ffb9-simple"
VALID = {"task": "cifar10", "epochs": 200, "recipe": "cifar10-valid"}


def test_each_evaluation_set_is_stored_as_what_it_is(repo):
    repo.import_table(files.nats_folder(), lab="a")
    accuracies = repo.sql(
        f"SELECT protocol, metric, value FROM results WHERE spelling = '{CELL_0}' AND seed = 777 "
        "AND unit = 'fraction' AND metric <> 'train_accuracy'"
    )
    assert {row[:2]: row[2] for row in accuracies.rows()} == approx(
        {
            ("cifar10/200/cifar10-valid", "valid_accuracy"): 0.60777,
            ("cifar10/200/cifar10-valid", "test_accuracy"): 0.80777,
            ("cifar10/200/standard", "test_accuracy"): 0.80777,
            ("cifar100/200/standard", "valid_accuracy"): 0.60777,
            ("cifar100/200/standard", "test_accuracy"): 0.70777,
            ("cifar100/200/standard", "heldout_accuracy"): 0.80777,
        }
    )
    run = {"spelling": CELL_0, "task": "cifar100"}
    costs = stored(repo, **run, epochs=200)
    assert (costs["params"], costs["flops"]) == ([129_306] * 3, [15_647_370] * 3)  # seed 888's
    assert (costs["train_time"], costs["latency@gpu"]) == (approx([1420] * 3), approx([13.9] * 3))
    assert curve(repo, "valid_accuracy", **run, epochs=200) == []  # only its last epoch is known
    assert len(curve(repo, "valid_accuracy", **run, epochs=12, seed=111)) == 12
    assert curve(repo, "train_loss", **run, seed=111)[:2] == [(1, 0.5), (3, 0.5)]  # without NaN
    assert repo.show("1").spelling == files.CELL_1


def torch_file(**options):
    import torch

    torch.save(files.nats_whole(("less", "full")), "201.pth", **options)
    return "201.pth"


@pytest.mark.parametrize(
    "build",
    [
        *(files.nats_tar, files.nats_file, files.nasbench201_pth, torch_file),
        lambda: torch_file(_use_new_zipfile_serialization=False),
    ],
)
def test_all_containers_hold_the_same(lite, build):
    lite.import_table(files.nats_folder(), lab="a")
    other = nasrepo.open("other.db")
    other.import_table(build(), lab="a")
    assert everything(other) == everything(lite)


def test_nnis_copies_of_the_test_accuracy_are_not_validation_accuracy(lite):
    lite.import_table(files.nni_201(), lab="a")
    assert "valid_accuracy" not in stored(lite, protocol="cifar10/200/standard")
    assert curve(lite, "valid_accuracy", protocol="cifar10/12/standard") == []
    official = nasrepo.open("official.db")
    official.import_table(f"{files.nats_folder()}/000000.pickle.pbz2", lab="a")
    assert everything(lite) == everything(official)
    assert official.import_table("nasbench201.db", lab="a").values_added == 0


def test_the_official_files_read_as_nats_bench_reads_them(lite, data):
    lite.import_table(data / NATS, lab="dong")
    api = nats_bench.create(str(data / NATS), "tss", fast_mode=True, verbose=False)
    datasets = {"cifar10": "cifar10", "cifar100": "cifar100", "imagenet16": "ImageNet16-120"}
    columns = "spelling, task, epochs, recipe, seed, metric, value"
    rows = lite.sql(
        f"SELECT {columns}, epoch FROM curves UNION ALL SELECT {columns}, epochs FROM results"
    )
    runs = rows.partition_by("spelling", "task", "epochs", "recipe", "seed", as_dict=True)
    assert (len(runs), len(rows)) == (51, 30_486)
    for (spelling, task, epochs, recipe, seed), own in runs.items():
        dataset = datasets[task] if recipe == "standard" else recipe
        index = api.query_index_by_arch(spelling)
        costs = api.get_cost_info(index, dataset, hp=str(epochs))
        result = copy(api.arch2infos_dict[index][str(epochs)].query(dataset, seed))
        sets = {"valid": "x-valid", "test": "ori-test" if task == "cifar10" else "x-test"}
        expected = {
            "params": costs["params"] * 1e6,
            "flops": costs["flops"] * 1e6,
            "latency@gpu": result.get_latency() * 1000,
            "train_time": result.get_train()["all_time"],
        }
        result.train_times = result.eval_times = None  # or each look-up would sum them
        for metric, value, epoch in own["metric", "value", "epoch"].iter_rows():
            theirs = expected.get(metric)
            if theirs is None:
                part, figure = metric.split("_")
                name = "ori-test" if part == "heldout" else sets.get(part)
                state = result.get_eval(name, epoch - 1) if name else result.get_train(epoch - 1)
                theirs = state[figure] / (100 if figure == "accuracy" else 1)
            assert abs(value - theirs) <= 1e-15 * theirs, (metric, epoch)


@pytest.mark.parametrize("step", [1, -1])
def test_a_table_without_seeds_and_the_official_files_share_their_runs(lite, data, step):
    table = pl.read_csv(data / "nasbench201.csv.gz", infer_schema=False, n_rows=20)
    for source in [{"table": table, "map": MAPS / "nasbench201.toml"}, {"table": data / NATS}][
        ::step
    ]:
        lite.import_table(**source, lab="dong")
    single = lite.sql("SELECT * FROM results WHERE NOT is_mean AND metric = 'valid_accuracy'")
    single = single.filter(spelling=CELL_0, epochs=200).sort("task", "seed")
    assert single["seed"].to_list() == [777, 888, 999] * 3
    assert single["value"].to_list()[:3] == approx([0.82092, 0.81616, 0.8224])


def test_the_demos_results_share_their_runs_too(lite, data):
    results = hpo_bench.nasbench201_results()
    assert results.group_by("arch", "task").n_unique()["params (M)"].max() == 1
    lite.import_table(results.filter(arch=CELL_0), lab="dong")
    assert lite.import_table(data / NATS, lab="dong").runs_added == 51 - 9


@pytest.mark.parametrize("step", [1, -1])
def test_a_labs_other_runs_stay_apart_from_the_seeded_ones(repo, step):
    table = write("arch,valid_accuracy", f"{CELL_0},55.5", f"{CELL_0},60.888")
    for source in [{"table": table, **VALID}, {"table": files.nats_folder()}][::step]:
        repo.import_table(**source, lab="a")
    accuracies = stored(repo, spelling=CELL_0, **VALID)["valid_accuracy"]
    assert sorted(accuracies) == approx([0.555, 0.60777, 0.60888, 0.60999])


def test_naslib_never_supplies_a_test_accuracy_or_a_further_run(lite):
    assert "heldout_accuracy" in lite.import_table(files.naslib_201(), lab="a").remarks[0]
    found = stored(lite, task="cifar10")
    assert (found["valid_accuracy"], found["train_time"]) == ([0.5], approx([1420]))
    assert "test_accuracy" not in stored(lite)
    assert "valid_accuracy" not in stored(lite, task="cifar100")
    assert curve(lite, "heldout_accuracy")[-1] == (200, 0.5)
    lite.import_table(files.nats_folder(), lab="a")
    assert lite.top(metric="valid_accuracy", **VALID)["value"].to_list() == approx([0.60888] * 2)


def test_pinat_has_rounded_means_of_two_cifar10_trainings(lite):
    lite.import_table(files.pinat(cifar100_train=0.0), lab="a")
    assert stored(lite, **VALID) == {"valid_accuracy": approx([0.8198])}
    assert stored(lite, protocol="cifar10/200/standard")["test_accuracy"] == approx([0.8586])
    assert "train_accuracy" not in stored(lite, task="cifar100")
    means = write('columns.mean = { metric = "valid_accuracy", mean = true }', name="map.toml")
    lite.import_table(write("arch,mean", f"{CELL_0},81.982667"), lab="a", map=means, **VALID)
    assert stored(lite, **VALID) == {"valid_accuracy": [0.81982667]}
    with pytest.raises(NasrepoError, match="entry '0': `arch` and `operation`"):
        lite.import_table(files.pinat(operation=[0] * 6), lab="a")


def test_suite_zero_has_its_own_order_and_its_proxies_become_metrics(lite):
    lite.import_table(files.suite_zero(tasks=["cifar10", "cifar100"]), lab="a")
    cell = "|avg_pool_3x3~0|+|skip_connect~0|none~1|+|nor_conv_1x1~0|avg_pool_3x3~1|nor_conv_1x1~2|"
    assert stored(lite, spelling=cell, **VALID) == {
        "valid_accuracy": [0.855],
        "proxy_synflow": [1e30],
        "proxy_params": [0.5],
    }
    assert "valid_accuracy" not in stored(lite, task="cifar100")
    assert lite.top(task="cifar10", metric="proxy_synflow")["spelling"].to_list() == [cell]


@pytest.mark.parametrize("accuracy", [0.855, 85.5])
def test_suite_zero_on_nasbench101(lite, accuracy):
    keys = ("(0, 1, 0, 0, 0, 1)", "(0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 4, 1)")
    assert lite.import_table(files.suite_zero(keys=keys, accuracy=accuracy), lab="a").rows_read == 2
    assert stored(lite, spelling=CHAIN, epochs=108)["valid_accuracy"] == [0.855]


@pytest.mark.parametrize("build", [files.nats_file, files.nasbench201_pth, torch_file])
def test_a_single_file_that_will_not_fit_is_not_read(lite, monkeypatch, build):
    assert memory.free_memory() > 1e8
    monkeypatch.setattr(memory, "free_memory", lambda: 100_000)
    with pytest.raises(NasrepoError, match=r"needs about .* GB .*folder form.*3ffb9-simple"):
        lite.import_table(build(), lab="a")
    assert lite.import_table(files.nats_folder(), lab="a").runs_added == 24


def test_files_without_topology_results_say_so(lite):
    with pytest.raises(NasrepoError, match=r"only lists the cells. Import the folder"):
        lite.import_table(f"{files.nats_folder()}/meta.pickle.pbz2", lab="a")
    size = {"90": {"arch_index": 0, "arch_str": "8:8:8:8:8", "all_results": {}}}
    with pytest.raises(NasrepoError, match="size space"):
        lite.import_table(files.saved("sss", bz2.compress(pickle.dumps(size))), lab="a")


def test_options_do_not_override_what_a_file_states(lite):
    folder = files.nats_folder()
    with pytest.raises(NasrepoError, match="holds nasbench201 cells"):
        lite.import_table(folder, lab="a", space="nasbench101")
    with pytest.raises(NasrepoError, match="Leave out `columns=`"):
        lite.import_table(folder, lab="a", units={"valid_accuracy": "fraction"})
    assert "own epochs" in lite.import_table(folder, lab="a", epochs=50).remarks[0]
    assert set(lite.protocols()["epochs"]) == {12, 200}
    assert lite.import_table(folder, lab="a", batch="again").runs_added == 24


def test_curves_go_with_their_import_and_any_client_reads_them(shell, repo, location):
    shell(f"import {files.nats_folder()} {files.nats_tar()} --lab a")
    query = "SELECT count(*), max(epoch) FROM curves WHERE metric = 'heldout_accuracy'"
    assert repo.sql(query).row(0) == (1224, 200)
    client = ["psql", "-XAt", location, "-c"] if "://" in location else ["sqlite3", location]
    if shutil.which(client[0]):
        assert subprocess.check_output([*client, query], text=True) == "1224|200\n"
    Path("NATS-simple/000001.pickle.pbz2").unlink()
    shell("import NATS-simple --lab a --replaces NATS-simple --replaces NATS-simple.tar")
    assert repo.sql(query).row(0) == (612, 200)
