"""A fitted predictor with its origin, and its file.

The file is a zip archive of `model.json` and numeric `.npy` arrays. Nothing in it is executed.
"""

import json
import os
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from predictors import predictor_class
from predictors.base import Predictor
from repo_core.errors import NasrepoError
from repo_core.graphs import Array, Graphs
from repo_core.identity import BATCH_SIZE, KEY_SCHEME
from repo_core.progress import Progress
from repo_core.spaces import get_space

FORMAT = 1
_HEADER = "model.json"
_MAX_BYTES = 16 * 2**30
_ORIGIN = ("name", "space", "metric", "dataset", "dataset_hash", "n_labels", "seed")


@dataclass(frozen=True)
class FittedModel:
    name: str
    space: str
    metric: str
    dataset: str
    dataset_hash: str
    n_labels: int
    seed: int
    predictor: Predictor = field(repr=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self.predictor.settings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole or not at all. Only a model file is ever overwritten."""
        path = checked_destination(path)
        header = {name: getattr(self, name) for name in _ORIGIN}
        header |= {"format": FORMAT, "key_scheme": KEY_SCHEME, "settings": self.settings}
        try:
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".nasrepo-") as folder:
                draft = Path(folder, path.name)
                with draft.open("wb") as file:
                    with zipfile.ZipFile(
                        file, "w", zipfile.ZIP_DEFLATED, compresslevel=1
                    ) as archive:
                        archive.writestr(_HEADER, json.dumps(header, indent=2))
                        for name, array in self.predictor.state().items():
                            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                                np.save(member, array, allow_pickle=False)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
        except OSError as error:
            raise NasrepoError(f"{path} cannot be written: {error.strerror}.") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with zipfile.ZipFile(Path(path).expanduser()) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {_MAX_BYTES // 2**30} GiB")
                header = json.loads(archive.read(_HEADER))
                if header["format"] > FORMAT:
                    raise NasrepoError(
                        f"{path} has model format {header['format']}, newer than this nasrepo's "
                        f"{FORMAT}. Update nasrepo."
                    )
                state = {
                    name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                    if name != _HEADER
                }
            predictor = predictor_class(header["name"])(**header["settings"])
            predictor.restore(get_space(header["space"]), state)
            return cls(**{name: header[name] for name in _ORIGIN}, predictor=predictor)
        except OSError as error:
            raise NasrepoError(f"{path} cannot be read: {error.strerror}.") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise NasrepoError(
                f"{path} is not a nasrepo model file, or is damaged ({error}). "
                "Make one with `nasrepo fit`."
            ) from None


def checked_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse a place where a model cannot go, or where it would replace something else."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise NasrepoError(f"{path} cannot be written: its folder does not exist.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_model(path))):
        raise NasrepoError(f"{path} exists and is not a model file. Choose another name.")
    return path


def score(predictor: Predictor, graphs: Graphs, progress: Progress) -> Array:
    """Predict in batches, which bounds the memory that features take."""
    scores = np.empty(len(graphs))
    for at in range(0, len(graphs), BATCH_SIZE):
        progress("Scoring", at, len(graphs))
        scores[at : at + BATCH_SIZE] = predictor.predict(graphs[at : at + BATCH_SIZE])
    return scores


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False
