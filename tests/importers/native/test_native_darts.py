import json
import re
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support import native_files as files
from tests.support.native_files import GENOTYPE
from tests.support.native_results import curve, everything, stored

approx = pytest.approx


def keys(repo):
    return repo.sql("SELECT key FROM architectures")["key"].to_list()


@pytest.mark.parametrize(
    "build",
    [
        *(files.nasbench301, files.naslib_301, files.nds, files.nni_nds),
        *(files.genotypes, files.training_log),
        lambda: files.suite_zero(keys=[str(files.COMPACT)]),
    ],
)
def test_every_notation_gives_the_same_architecture(lite, build):
    lite.import_table(build(), lab="a")
    assert keys(lite) == [nasrepo.key(GENOTYPE)]


def test_the_official_nasbench301_result_has_its_own_fidelity(lite, data):
    summary = lite.import_table(data / "native" / "nasbench301", lab="siems")
    assert summary.protocols[0].startswith("cifar10/1500/nasbench301-20cells-50channels-")
    found = stored(lite)
    assert (found["valid_accuracy"], found["test_accuracy"]) == (approx([0.9768]), approx([0.9754]))
    assert (found["params"], found["train_time"]) == ([6_369_358], [365_136])
    normal = "('dil_conv_3x3', 0), ('dil_conv_5x5', 2), ('sep_conv_3x3', 1), ('skip_connect', 2)]"
    assert normal in lite.sql("SELECT spelling FROM spellings").item()


def test_nasbench301_runs_do_not_depend_on_how_files_are_grouped(repo):
    second = files.nasbench301("all/rs/results_2.json", 94.5, edge_normal_13="sep_conv_5x5")
    files.nasbench301("all/re/results_1.json", 93.5)
    files.nasbench301("all/re/results_3.json", 90, layers=5)
    assert repo.import_table(second, lab="a").protocols == ["cifar10/100/nasbench301"]
    assert repo.import_table("all", lab="a").runs_added == 2
    assert sorted(stored(repo, recipe="nasbench301")["valid_accuracy"]) == [0.935, 0.945]


def test_naslibs_one_curve_is_validation_accuracy_only(lite):
    lite.import_table(files.naslib_301(), lab="a")
    assert stored(lite) == {"valid_accuracy": [0.935], "train_loss": [0.5], "train_time": [4000]}
    assert curve(lite, "valid_accuracy") == [(1, 0.5), (2, 0.8), (3, 0.935)]


def test_nds_holds_errors_on_the_test_set_of_networks_of_many_sizes(lite):
    summary = lite.import_table(files.nds(), lab="a")
    assert summary.protocols == [f"cifar10/3/nds-w{w}-d8-lr0.1-wd0.0005" for w in (16, 32)]
    assert stored(lite, protocol=summary.protocols[0], seed=1) == {
        "test_accuracy": [0.93],
        "best_test_accuracy": [0.94],
        "train_accuracy": [0.99],
        "train_loss": [0.1],
        "params": [123_457],
        "flops": [45_678_901],
        "iteration_time": [0.05],
    }
    assert curve(lite, "train_loss", protocol=summary.protocols[0]) == [(1, 2), (3, 0.1)]


def test_an_nds_folder_with_other_families_and_layouts(lite):
    wide = files.CELLS | {"normal": [*files.NORMAL, ("conv_7x1_1x7", 5), ("none", 0)]}
    reruns = {
        "top": [files.nds_run(genotype=wide | {"normal_concat": [4, 6]})],
        "mid": [files.nds_run()] * 2,
    }
    files.nds("nds_data/Amoeba_in.json", reruns)
    files.nds("nds_data/PNAS_fix-w-d.json")
    resnet = files.nds("nds_data/ResNet.json", [files.nds_run() | {"net": {"block_type": "res"}}])
    summaries = lite.import_tables(["nds_data"], lab="a")
    assert [(each.protocols[0].split("/")[0], each.runs_added) for each in summaries] == [
        ("imagenet", 3),
        ("cifar10", 2),
    ]
    with pytest.raises(NasrepoError, match=r"ResNet.* have no cells"):
        lite.import_table(resnet, lab="a")


def test_nnis_nds_leaves_out_what_it_cannot_rebuild(lite):
    summary = lite.import_table(files.nni_nds(), lab="a")
    assert (summary.runs_added, len(summary.remarks)) == (1, 2)
    official = nasrepo.open("official.db")
    official.import_table(files.nds(runs=[files.nds_run()]), lab="a")
    assert everything(lite) == everything(official)


def test_genotypes_are_parsed_and_not_run(repo):
    assert repo.import_table(files.genotypes(), lab="a").runs_added == 0
    assert repo.show("DARTS").key == repo.show("V2").key == nasrepo.key(GENOTYPE)
    computed = files.saved("g.py", "\nA = " + GENOTYPE.replace("[2, 3, 4, 5]", "open('ran', 'w')"))
    with pytest.raises(NasrepoError, match=r"g.py, line 2 \(A\)"):
        repo.import_table(computed, lab="a")
    assert not Path("ran").exists()


def test_published_genotypes(lite, data):
    rows = list(map(json.loads, (data / "darts_named.jsonl").read_text().splitlines()))
    lines = (
        f"G{at} = Genotype({', '.join(f'{name}={row[name]}' for name in files.CELLS)})\n"
        for at, row in enumerate(rows)
    )
    assert lite.import_table(files.saved("cells.txt", "".join(lines)), lab="a").rows_read == 12
    assert "sep_conv_7x7" in lite.show("G0").spelling


def test_only_the_name_tells_the_sgas_spaces_apart(lite):
    pairs = [("gat", 0), ("gin", 1), ("sage", 0), ("mr_conv", 2), ("gat", 1), ("edge_conv", 3)]
    cell = f"Genotype(normal={pairs}, normal_concat=range(1, 5))"
    both = files.saved("genotypes.py", f"Cri2_PPI_Best = {cell}\nCri2_ModelNet_Best = {cell}\n")
    spaces = [each.space for each in lite.import_tables([both], lab="a")]
    assert (spaces, len(keys(lite))) == (["sgas-ppi", "sgas-modelnet"], 2)
    with pytest.raises(NasrepoError, match="line 1: Mine has one cell"):
        lite.import_table(files.saved("mine.py", f"Mine = {cell}"), lab="a")
    assert lite.import_table("mine.py", lab="a", space="sgas-ppi").new_architectures == 0


def test_a_retraining_logs_valid_acc_is_test_accuracy(lite):
    files.training_log()
    first = lite.import_table("eval-EXP", lab="a")
    assert stored(lite, task="cifar10", epochs=3, seed=0) == {
        "test_accuracy": [0.97125],
        "best_test_accuracy": [0.9725],
        "train_accuracy": [0.52],
        "params": [3_349_342],
    }
    assert curve(lite, "test_accuracy") == [(1, 0.6), (2, 0.9725), (3, 0.97125)]
    again, smaller = (
        files.training_log("b/log.txt", seed=1),
        files.training_log("c/log.txt", layers=8),
    )
    summaries = lite.import_tables([again, smaller], lab="a")
    assert [each.protocols == first.protocols for each in summaries] == [True, False]


def test_a_log_needs_the_file_that_names_its_genotype(lite):
    log = Path(files.training_log()).rename("run.log")
    with pytest.raises(NasrepoError, match=r"run.log, line 2: .*only as 'DARTS'"):
        lite.import_table(log, lab="a")
    summaries = lite.import_tables([log, files.genotypes("cnn/genotypes.py")], lab="a", recipe="r")
    assert summaries[0].protocols == ["cifar10/3/r"]


def test_a_search_logs_accuracies_are_the_supernets(lite):
    assert lite.import_table(files.search_log(), lab="a").new_architectures == 2
    assert lite.sql("SELECT * FROM results").is_empty()


def edited_log(old, new):
    log = Path(files.training_log())
    log.write_text(log.read_text().replace(old, new))
    return log


@pytest.mark.parametrize("prefix", ["genotype = ", "", "Genotype = ", "x\n"])
def test_the_genotype_that_a_log_prints_overrules_its_name(lite, prefix):
    trained = GENOTYPE.replace("sep_conv_3x3", "dil_conv_5x5")
    summary = lite.import_table(edited_log("gpu device = 0", prefix + trained), lab="a")
    assert keys(lite) == [nasrepo.key(trained)]
    assert "another genotype than the log prints" in summary.remarks[0]
    assert lite.sql("SELECT count(*) FROM aliases").item() == 0
    agreeing = lite.import_table(edited_log("gpu device = 0", prefix + GENOTYPE), lab="b")
    assert (agreeing.remarks, lite.show("DARTS").key) == ([], nasrepo.key(GENOTYPE))


def test_a_log_that_prints_fractions(lite):
    log = Path(files.training_log())
    log.write_text(re.sub(r"_acc (\d\d)\.", r"_acc 0.\1", log.read_text()))
    lite.import_table(log, lab="a")
    assert stored(lite)["test_accuracy"] == [0.97125]
    with pytest.raises(NasrepoError, match="may be percent or fractions"):
        lite.import_table(log, lab="a", task="mine")


def test_a_log_that_ends_in_nan_is_a_failed_run(lite):
    assert lite.import_table(edited_log("97.125000", "nan"), lab="a").failed_runs == 1
    assert lite.sql("SELECT DISTINCT status FROM results").item() == "failed"


def test_suite_zeros_predictions_are_kept_apart_from_measurements(lite):
    lite.import_tables([files.nasbench301(), files.suite_zero(keys=[str(files.COMPACT)])], lab="a")
    query = "SELECT recipe, value FROM results WHERE metric = 'valid_accuracy' ORDER BY 1"
    assert lite.sql(query).rows() == [("nasbench301", 0.935), ("nasbench301-surrogate", 0.855)]
