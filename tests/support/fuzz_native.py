"""Fuzz the native readers with atheris: python -m tests.support.fuzz_native SECONDS [SAMPLE...]

Each input is a sample file with some bytes changed. Anything but a NasrepoError is a finding.
"""

import os
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(
        include=["nasrepo.importers", "nasrepo.repo_core.files.pickles"]
    ):
        import nasrepo.importers.native  # noqa: F401

from nasrepo.importers.native import NativeFile, recognise
from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import Spaces
from tests.support import native_files as files

SAMPLES = [
    *(files.tfrecord, files.hdf5, files.naslib_101, files.haap, files.nni_101),
    *(files.nats_tar, files.nats_file, files.nasbench201_pth, files.naslib_201, files.pinat),
    *(files.suite_zero, files.nni_201, files.nasbench301, files.naslib_301, files.nds),
    *(files.nni_nds, files.genotypes, files.training_log, files.search_log),
]


def read(path):
    """The error that reading a file gives, if any."""
    try:
        for reader in recognise(str(path), ImportSettings(), []):
            NativeFile(reader, "lab", Spaces(), Metrics()).read(silent)
    except NasrepoError as error:
        return error
    return None


def fuzz(seconds, *names):
    home = Path.cwd()
    os.chdir(tempfile.mkdtemp())
    paths = [Path(build()) for build in SAMPLES if not names or build.__name__ in names]
    for number, path in enumerate(paths):
        content = path.read_bytes()
        if path.suffix == ".tfrecord":  # framed anew each time, or checksums would stop all input
            content = content[12 : content.index(b"]") + 1]
        files.saved(f"corpus/{number}", bytes([number]) + content)

    def one(data):
        path = paths[data[0] % len(paths)] if data else paths[0]
        path.write_bytes(files.framed(data[1:]) if path.suffix == ".tfrecord" else data[1:])
        read(path)

    options = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={home}/"]
    atheris.Setup([sys.argv[0], "corpus", *options], one)
    atheris.Fuzz()


if __name__ == "__main__":
    fuzz(*sys.argv[1:])
