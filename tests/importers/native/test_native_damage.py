"""Damaged, oversized and hostile files: an error that names the place, and no change."""

import bz2
import os
import pickle
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import google_crc32c
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support import native_files as files
from tests.support.fuzz_native import SAMPLES, read

PLACE = r"(byte|record|line|entry|dataset|row|trial|header|tables|pbz2)"


@pytest.fixture(scope="module")
def in_use(tmp_path_factory):
    """The bytes of a repository that holds something."""
    folder = tmp_path_factory.mktemp("in_use")
    nasrepo.open(folder / "used.db").import_table(files.tfrecord(folder / "runs"), lab="a")
    return (folder / "used.db").read_bytes()


def cut(content):
    return content[: len(content) // 2 + 1]


def overwritten(content):
    """A third of it, from a quarter in, as a bad disk or a lost packet leaves it."""
    start, size = len(content) // 4, len(content) // 3
    return content[:start] + b"\xff\0" * (size // 2) + content[start + size // 2 * 2 :]


@pytest.mark.parametrize("build", [*SAMPLES, files.nats_folder], ids=lambda build: build.__name__)
def test_a_damaged_copy_of_each_format(lite, in_use, build):
    Path("lite.db").write_bytes(in_use)
    name = build()
    path = Path(name, "000001.pickle.pbz2") if Path(name).is_dir() else Path(name)
    content = path.read_bytes()
    for change in (cut, overwritten):
        path.write_bytes(change(content))
        with pytest.raises(NasrepoError, match=f"(?s)^{name}, .*{PLACE}.*Nothing was imported"):
            lite.import_table(name, lab="a")
    assert Path("lite.db").read_bytes() == in_use


@pytest.mark.parametrize("build", SAMPLES, ids=lambda build: build.__name__)
def test_any_small_damage_is_read_or_explained(build):
    path, rng = Path(build()), random.Random(0)
    content = path.read_bytes()
    assert read(path) is None
    for _ in range(8):
        at = rng.randrange(len(content))
        path.write_bytes(content[:at] + rng.randbytes(1) + content[at + rng.choice((0, 1, 1, 9)) :])
        error = read(path)
        assert error is None or str(error).startswith(str(path))


def test_every_flipped_bit_of_a_tfrecord_is_noticed():
    assert google_crc32c.value(b"123456789") == 0xE3069283  # CRC-32C's check value
    path, rng = Path(files.tfrecord()), random.Random(0)
    content = path.read_bytes()
    for at in [*range(16), *rng.sample(range(len(content)), 40)]:
        flipped = content[at] ^ 1 << rng.randrange(8)
        path.write_bytes(content[:at] + bytes([flipped]) + content[at + 1 :])
        assert "checksum" in str(read(path))


def test_a_tar_cut_between_its_members():
    content = Path(files.nats_tar()).read_bytes()
    second = content.rindex(b"NATS-simple/000001")
    assert "cut short" in str(read(Path(files.saved("cut.tar", content[:second]))))


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    "hide",
    [
        lambda data: files.saved("a.pkl", pickle.dumps({"val_accuracies": data})),
        lambda data: files.saved("a", bz2.compress(pickle.dumps({"meta_archs": data}))),
        lambda data: files.pinat(arch=data),
    ],
)
def test_a_pickle_runs_nothing(lite, hide):
    with pytest.raises(NasrepoError, match=r"asks for 'posix.mkdir'.*nothing was run"):
        lite.import_table(hide(Hostile()), lab="a")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tfrecord", lambda: files.framed(bytes(70_000)), "the limit is 65,536"),
        ("d/0.pickle.pbz2", lambda: bz2.compress(bytes(1 << 20)) * 17, "limit of 16,777,216"),
        ("a.json", lambda: '["test_ep_top1",' + "[" * 100_000, "nested too deeply"),
        ("a.py", lambda: "#" * 2_000_000, "the limit is 1,048,576"),
        ("a.py", lambda: "A = Genotype(" + "-" * 100_000 + "1)", "nested too deeply"),
        ("log", lambda: "1 args = Namespace(" + " " * 70_000, "limit of 65,536"),
        ("a.pkl", lambda: pickle.dumps([1, 2]), "no layout of"),
        ("d/notes.txt", lambda: "", "is a folder, but not"),
        ("train_samples.npz", lambda: "PK\3\4", "names no cells"),
    ],
)
def test_limits_and_strangers(lite, name, content, cause):
    with pytest.raises(NasrepoError, match=cause):
        lite.import_table(Path(files.saved(name, content())).parts[0], lab="a")


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE nb101trialstats RENAME TO t; CREATE VIEW nb101trialstats AS SELECT * FROM t",
        "ALTER TABLE nb101trialstats ADD COLUMN x AS (zeroblob(1000))",
    ],
)
def test_a_databases_own_sql_is_not_run(lite, script):
    with closing(sqlite3.connect(files.nni_101())) as database:
        database.executescript(script)
    with pytest.raises(NasrepoError, match=r"no tables of NNI's|computed column"):
        lite.import_table("nasbench101.db", lab="a")
