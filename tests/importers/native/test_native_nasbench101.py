import base64
import json
import struct
from pathlib import Path

import h5py
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support import native_files as files
from tests.support.native_results import curve, everything, stored
from tests.support.samples import CHAIN, CHAIN_HASH, FORK, MAPS, write


def one_record(message=None, module_hash=CHAIN_HASH, cell=CHAIN):
    message = message or files.metrics_message(108, 5000, *files.states(108, 0))
    return files.saved("one.tfrecord", files.record(module_hash, 108, cell, message))


def test_every_budget_repeat_and_evaluation_is_kept(repo):
    summary = repo.import_table(files.tfrecord("no-suffix"), lab="a")
    assert (summary.rows_read, summary.new_architectures, summary.runs_added) == (12, 2, 12)
    assert summary.protocols == ["cifar10/4/standard", "cifar10/108/standard"]
    finals = [files.states(108, repeat)[1] for repeat in range(3)]
    assert stored(repo, spelling=FORK, epochs=108) == {
        "params": [5000] * 3,
        "train_time": [1080, 1081, 1082],
        "train_accuracy": [final[1] for final in finals],
        "valid_accuracy": [final[2] for final in finals],
        "test_accuracy": [final[3] for final in finals],
    }
    assert curve(repo, "train_time", spelling=CHAIN, epochs=4)[:3] == [(0, 0), (2, 20), (4, 40)]
    assert repo.show(CHAIN_HASH).spelling == CHAIN
    assert repo.import_table("no-suffix", lab="a").already_imported


@pytest.mark.parametrize("build", [files.hdf5, files.naslib_101, files.nni_101])
def test_other_formats_hold_the_same_runs(lite, build):
    """HDF5 pads with the code of a convolution, and NNI's final times are 60 times too long."""
    official = nasrepo.open("official.db")
    official.import_table(files.tfrecord(), lab="a")
    lite.import_table(build(), lab="a")
    results, curves = everything(official)
    assert everything(lite) == [results, [point for point in curves if point[-2] > 0]]
    assert lite.show(files.FORK_HASH).spelling == FORK

    summary = lite.import_table("nasbench.tfrecord", lab="a")
    assert (summary.runs_added, summary.values_added) == (0, 0)
    assert everything(lite) == [results, curves]


def test_single_precision_does_not_conflict_with_double(lite):
    lite.import_table(files.hdf5(), lab="a")
    table = write("arch,valid_accuracy", f'"{CHAIN}",0.910000000000')
    assert lite.import_table(table, lab="a", task="cifar10", epochs=108, recipe="standard").id
    assert stored(lite, spelling=CHAIN, epochs=108)["valid_accuracy"][0] == 0.91


def test_absent_fields_are_gaps_and_not_zeros(lite):
    message = files.metrics_message(108, 5000, *files.states(108, 0))
    message.ClearField("trainable_parameters")
    message.evaluation_data[0].Clear()
    message.evaluation_data[1].ClearField("current_epoch")
    message.evaluation_data[2].ClearField("validation_accuracy")
    lite.import_table(one_record(message), lab="a")
    assert set(stored(lite)) == {"train_time", "train_accuracy", "test_accuracy"}
    assert curve(lite, "train_time") == [(54, 540), (108, 1080)]


def test_a_diverged_run_is_kept_and_marked(lite):
    lite.import_table(
        one_record(files.metrics_message(108, 5000, *[[9, 0.1, 0.1, 0.1]] * 2)), lab="a"
    )
    assert set(lite.sql("SELECT status FROM results")["status"]) == {"diverged"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"module_hash": files.FORK_HASH}, f"its cell's is {CHAIN_HASH}"),
        ({"cell": CHAIN.replace("3x3", "5x5")}, "not a nasbench101 operation"),
        ({"message": b"\x0a\x7f\x00"}, "not a protobuf"),
        ({"message": b"\x0a\x00" * 2}, "three evaluations"),
        ({"message": files.metrics_message(108, 5000, *[[9, 0.5, 91, 0.5]] * 2)}, "comes to 91.0"),
    ],
)
def test_sound_frames_with_wrong_content(lite, change, cause):
    with pytest.raises(NasrepoError, match=f"one.tfrecord, record 1: .*{cause}"):
        lite.import_table(one_record(**change), lab="a")


@pytest.mark.parametrize("message", [b"\x0a\x01\x09" * 3, b"\x0a\x00" * 4, b"\x00\x00"])
def test_a_damaged_message_is_named_by_its_record(lite, message):
    content = Path(files.tfrecord()).read_bytes() + files.record(CHAIN_HASH, 108, CHAIN, message)
    with pytest.raises(NasrepoError, match="record 13: its metrics are not a protobuf"):
        lite.import_table(files.saved("more.tfrecord", content), lab="a")


def test_hdf5_reads_no_other_file(lite):
    with h5py.File(files.hdf5(), "a") as root:
        del root["metrics"]
        root["metrics"] = h5py.ExternalLink(files.hdf5("other.hdf5"), "metrics")
    with pytest.raises(NasrepoError, match="dataset metrics: it is missing"):
        lite.import_table("nasbench.hdf5", lab="a")


def test_haap_has_means_and_no_validation_accuracy(lite):
    lite.import_table(files.haap(), lab="a")
    assert stored(lite, spelling=CHAIN, n_runs=3, is_mean=True) == {
        "test_accuracy": [pytest.approx(0.91)],
        "train_time": [1081],
        "params": [5000],
    }


def test_real_runs_agree_with_the_real_table_of_means(lite, data):
    sample = pl.read_csv(data / "nasbench101_full_records_sample.csv", infer_schema=False)
    records = []
    for row in sample.iter_rows(named=True):
        states = [
            [float(row[f"{at}_{key}"]) for key in files.STATE_KEYS] for at in ("halfway", "final")
        ]
        message = files.metrics_message(108, int(row["trainable_parameters"]), *states)
        records.append(
            files.record(row["module_hash"], 108, f"{row['matrix']}:{row['ops']}", message)
        )
    table = pl.read_csv(data / "nasbench101.csv.gz", infer_schema=False, n_rows=40)
    table = table.join(sample, on="module_hash", how="semi")
    lite.import_table(table, lab="ying", map=MAPS / "nasbench101.toml")
    means = dict(lite.top(100, metric="test_accuracy")["key", "value"].rows())
    assert lite.import_table(files.saved("real", b"".join(records)), lab="ying").runs_added == 93
    labels = dict(lite.top(100, metric="test_accuracy")["key", "value"].rows())
    assert means
    assert {key: labels[key] for key in means} == pytest.approx(means)


def test_an_extended_file_reads_as_protobuf_reads_it_under_its_own_protocol(lite, data):
    path = data / "native" / "ecnas_4V9E.tfrecord"
    summary = lite.import_table(path, lab="ec")
    assert "cifar10/108/-@ec" in summary.protocols
    assert "another benchmark's" in summary.remarks[0]
    content, at, expected = path.read_bytes(), 0, []
    while at < len(content):
        (length,) = struct.unpack_from("<Q", content, at)
        _, budget, matrix, ops, encoded = json.loads(content[at + 12 : at + 12 + length])
        final = files.model_metrics().FromString(base64.b64decode(encoded)).evaluation_data[2]
        expected.append((f"{matrix}:{ops}", budget, final.validation_accuracy))
        at += length + 16
    query = (
        "SELECT spelling, epochs, value FROM results WHERE metric = 'valid_accuracy' ORDER BY run"
    )
    assert sorted(lite.sql(query).rows(), key=lambda row: row[:2]) == sorted(
        expected, key=lambda row: row[:2]
    )
