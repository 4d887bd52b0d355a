"""Benchmarks' own files, recognised from their content. A format is a module with `readers`."""

import bz2
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from nasrepo.importers.columns.results_table import Reading
from nasrepo.importers.native import (
    darts_log,
    genotypes,
    haap,
    hdf5,
    nasbench301,
    naslib,
    nats,
    nds,
    nni,
    pickle_files,
    pinat,
    suite_zero,
    tfrecord,
)
from nasrepo.importers.native.base import File, Format, Reader
from nasrepo.importers.native.recording import Recording
from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.pickles import unpickle
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import checked_name, task_name
from nasrepo.repo_core.spaces import Spaces
from nasrepo.repo_core.writing.records import Provenance

FORMATS: tuple[Format, ...] = (
    *(tfrecord, hdf5, nni, pinat, haap, nats, naslib),
    *(nasbench301, nds, suite_zero, darts_log, genotypes),
)
_HEAD_BYTES = 1 << 17


class NativeFile:
    """A benchmark's file. The constructor recognises and hashes it; `read` reads its runs."""

    def __init__(self, reader: Reader, lab: str, spaces: Spaces, metrics: Metrics) -> None:
        self._reader, self._metrics = reader, metrics
        file, space = reader.file, spaces.get(reader.space)
        self.name, settings = file.name, file.settings
        if settings.space is not None and spaces.get(settings.space).name != space.name:
            raise NasrepoError(
                f"{file.name} ({reader.format}) holds {space.name} cells. Leave out --space."
            )
        options = {name: getattr(settings, name) for name in ("task", "epochs", "recipe", "batch")}
        with file.explained():
            digest = _sha256(reader)
        path = Path(os.path.abspath(file.path))  # noqa: PTH100 (`resolve` follows links)
        self.origin = Provenance(
            # Every log has this name, and --replaces goes by names.
            f"{path.parent.name}/{path.name}" if path.name == darts_log.NAME else path.name,
            digest,
            checked_name("lab", lab),
            space,
            {"format": reader.format, **options},
            settings.licence,
            settings.citation or reader.citation,
        )

    def read(self, progress: Progress) -> Reading:
        reader, file = self._reader, self._reader.file
        file.progress = progress
        recording = Recording(reader, self.origin, self._metrics)
        records = recording.read()
        for name in ("task", "epochs", "recipe"):
            given = getattr(file.settings, name)
            given = task_name(given) if name == "task" and given else given
            if given is not None and any(getattr(own, name) != given for own in records.protocols):
                file.remarks.append(f"The file states its own {name}, so {given} is not applied.")
        units = {reader.format: ", ".join(metric.name for metric in records.metrics) or "cells"}
        return Reading(records, units, list(reader.unread), file.remarks, recording.n_failed)


def recognise(name: str, settings: ImportSettings, companions: Sequence[Path]) -> list[Reader]:
    """The imports that a native file or folder makes; none for what may be a results table."""
    file = File(name, Path(name).expanduser(), settings, companions)
    with file.explained():
        if file.path.is_file():  # looking into a pipe would use it up
            file.head = _head(file)
        for each in FORMATS:
            if readers := list(each.readers(file)):
                return readers
        if pickle_files.PICKLE.match(file.head) and len(file.head) < _HEAD_BYTES:
            unpickle(file.head)  # damage may be why its layout is not known
    if pickle_files.PICKLE.match(file.head):
        raise file.error("this pickle has no layout of NAS-Bench-201, NATS-Bench, NASLib or HAAP")
    if file.path.is_dir():
        raise NasrepoError(
            f"{file.name} is a folder, but not one of NATS-Bench, NAS-Bench-301, NDS or a DARTS "
            "experiment. Name the files in it."
        )
    return []


def _head(file: File) -> bytes:
    with file.path.open("rb") as stream:
        if not pickle_files.BZIP2.match(stream.peek()):
            return stream.read(_HEAD_BYTES)
        try:
            return bz2.BZ2File(stream).read(_HEAD_BYTES)
        except (OSError, EOFError):
            file.place = f"before byte {stream.tell():,}"
            raise file.error("the bzip2 data is damaged or cut short") from None


def _sha256(reader: Reader) -> str:
    """One file's SHA-256; for several, the SHA-256 of their digests in reading order."""
    digests = []
    for path in reader.members or [reader.file.path]:
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return hashlib.sha256(" ".join(digests).encode()).hexdigest() if reader.members else digests[0]
