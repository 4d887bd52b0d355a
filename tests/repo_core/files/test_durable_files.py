"""Files are on the disk before they take their names, and archives unpack safely."""

import io
import os
import tarfile
from pathlib import Path

import pytest

from nasrepo import NasrepoError
from nasrepo.repo_core.progress import silent
from nasrepo.trainer.tasks.files import OfficialFiles, located
from tests.support.samples import synthetic_results


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("export out.csv", "out.csv"),
        ("export out.csv.gz", "out.csv.gz"),
        ("export out.bundle --bundle", "out.bundle"),
        ("fit all --model giaug-linear --out out.model", "out.model"),
    ],
)
def test_the_whole_file_is_synced_before_its_rename(bare_shell, monkeypatch, line, name):
    synthetic_results("nasbench201", 20).write_csv("results.csv")
    bare_shell("import results.csv --lab a --task cifar10")
    bare_shell("dataset create all --metric valid_accuracy")
    synced = []

    def note(descriptor):
        status = os.fstat(descriptor)
        synced.append((status.st_ino, status.st_size, Path(name).exists()))

    monkeypatch.setattr(os, "fsync", note)
    bare_shell(line)
    file, folder = Path(name).stat(), Path().stat()
    assert synced == [(file.st_ino, file.st_size, False), (folder.st_ino, folder.st_size, True)]


def unpack(*members):
    Path("data").mkdir()
    with tarfile.open("data/task.tar.gz", "w:gz") as archive:
        for name, kind in (("./inner/marker", tarfile.REGTYPE), *members):
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, "..", 0o4777
            member.size = 2 if kind == tarfile.REGTYPE else 0
            archive.addfile(member, io.BytesIO(b"ok"))
    return located(OfficialFiles("task", "marker", "", {"task.tar.gz": None}), Path("data"), silent)


def test_an_archive_unpacks_without_tarfiles_filters(monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    marker = unpack(("inner", tarfile.DIRTYPE)) / "marker"
    assert (marker.read_bytes(), marker.stat().st_mode & 0o4111) == (b"ok", 0)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../../../escaped", tarfile.REGTYPE),
        ("{here}/escaped", tarfile.REGTYPE),
        ("inner/escaped", tarfile.SYMTYPE),
        ("inner/escaped", tarfile.LNKTYPE),
        ("inner/escaped", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_may_hold_only_plain_files_inside_it(name, kind):
    with pytest.raises(NasrepoError, match="is no plain file inside the archive"):
        unpack((name.format(here=Path.cwd()), kind))
    assert not list(Path().rglob("escaped"))
