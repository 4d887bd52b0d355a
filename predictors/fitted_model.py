"""A fitted predictor with its origin, and its file.

The file is a zip archive of `model.json` and numeric `.npy` arrays. Nothing in it is executed.
"""

import json
import os
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from nasrepo.predictors import build
from nasrepo.predictors.base import Predictor, distinct, in_chunks
from nasrepo.repo_core.errors import NasrepoError, require_file_name
from nasrepo.repo_core.files.atomic import atomic_file
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.graphs.identity import BATCH_SIZE, KEY_SCHEME, candidates_of
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.spaces import Space, restore_space
from nasrepo.repo_core.spaces.base import can_sample

FORMAT = 1
_HEADER = "model.json"
_MAX_HEADER_BYTES = 1 << 22
_MAX_BYTES = 16 * 2**30
_ORIGIN = ("name", "metric", "dataset", "dataset_hash", "n_labels", "seed", "borrowed")
_CALIBRATION, _CALIBRATION_ROWS = "calibration", 4000
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class FittedModel:
    """`Model` describes the fields."""

    name: str
    metric: str
    dataset: str
    dataset_hash: str
    n_labels: int
    seed: int
    borrowed: dict[str, str]
    search_space: Space = field(repr=False)
    predictor: Predictor = field(repr=False)
    calibration: Array = field(repr=False)

    @property
    def space(self) -> str:
        """The name of the space that it was fitted in."""
        return self.search_space.name

    @property
    def settings(self) -> dict[str, Any]:
        """The predictor's settings by name."""
        return self.predictor.settings

    def estimate(self, scores: Array) -> Array:
        """Convert scores to the metric's unit.

        Args:
            scores: Scores that this model gave.

        Returns:
            An estimate for each. None lies outside the range of the training labels.

        Example:
            >>> row = model.predict(CELL)
            >>> bool(model.estimate(row["score"]) == row["estimate"][0])
            True
        """
        return np.interp(scores, self.calibration[0], self.calibration[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, whole or not at all.

        Args:
            path: Where. An earlier model file is replaced, but no other file.

        Raises:
            NasrepoError: The folder does not exist, or another kind of file has this name.

        Example:
            >>> model.save("copy.model")
        """
        with atomic_file(checked_destination(path)) as file:
            self._write(file)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file, as `load_model` does.

        Args:
            path: The file.

        Returns:
            The model.

        Raises:
            NasrepoError: The file is damaged, or is not a model file.

        Example:
            >>> nasrepo.Model.load("forest.model").name
            'giaug-forest'
        """
        require_file_name(path)
        try:
            with zipfile.ZipFile(Path(path).expanduser()) as archive:
                return cls._read(archive, path)
        except OSError as error:
            raise NasrepoError(f"{path} cannot be read: {error.strerror}.") from None
        except _DAMAGE as error:
            raise NasrepoError(
                f"{path} is not a nasrepo model file, or is damaged ({error}). "
                "Make one with `nasrepo fit`."
            ) from None

    def _write(self, file: IO[bytes]) -> None:
        header = {
            "format": FORMAT,
            "key_scheme": KEY_SCHEME,
            **{name: getattr(self, name) for name in _ORIGIN},
            "space": self.space,
            "space_definition": self.search_space.definition,
            "settings": self.settings,
        }
        try:
            text = json.dumps(header, indent=2)
        except TypeError as error:
            raise NasrepoError(
                f"The model {self.name} cannot be saved, as its settings are not all plain "
                f"numbers, text and lists ({error})."
            ) from None
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_HEADER, text)
            arrays = {f"state/{name}": array for name, array in self.predictor.state().items()}
            for name, array in {_CALIBRATION: self.calibration, **arrays}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    @classmethod
    def _read(cls, archive: zipfile.ZipFile, path: object) -> Self:
        if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
            raise ValueError(f"it unpacks to more than {_MAX_BYTES // 2**30} GiB")
        if (size := archive.getinfo(_HEADER).file_size) > _MAX_HEADER_BYTES:
            raise ValueError(f"its header has {size:,} bytes; the limit is {_MAX_HEADER_BYTES:,}")
        header = json.loads(archive.read(_HEADER))
        if header["format"] > FORMAT:
            raise NasrepoError(
                f"{path} has model format {header['format']}, newer than this nasrepo's {FORMAT}. "
                "Update nasrepo."
            )
        arrays = {
            name.removeprefix("state/").removesuffix(".npy"): np.load(
                archive.open(name), allow_pickle=False
            )
            for name in archive.namelist()
            if name.startswith("state/")
        }
        space = restore_space(header["space"], header["space_definition"])
        predictor = build(header["name"], header["settings"], is_saved=True)
        model = cls(
            **{name: header[name] for name in _ORIGIN},
            search_space=space,
            predictor=predictor.restore(space, arrays),
            calibration=np.load(archive.open(f"{_CALIBRATION}.npy"), allow_pickle=False),
        )
        # Arrays that do not fit together show in one prediction, here rather than at the user's.
        if can_sample(space):
            example = next(space.shuffled(np.random.default_rng(0), 1))
            model.estimate(model.predictor.predict(candidates_of(space, example)))
        return model


def calibrate(predictor: Predictor, candidates: Candidates, labels: Array, sign: int) -> Array:
    """The monotone curve from the training rows' scores to their labels."""
    from scipy.optimize import isotonic_regression

    rows = np.arange(0, len(labels), -(-len(labels) // _CALIBRATION_ROWS))
    scores, tie, counts = np.unique(
        score(predictor, candidates[rows]), return_inverse=True, return_counts=True
    )
    fitted = isotonic_regression(
        np.bincount(tie, labels[rows]) / counts, weights=counts, increasing=sign > 0
    )
    starts = fitted.blocks[:-1]
    return np.array([np.add.reduceat(scores * counts, starts) / fitted.weights, fitted.x[starts]])


def checked_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse a place where a model cannot go, or where it would replace something else."""
    require_file_name(path)
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise NasrepoError(f"{path} cannot be written: its folder does not exist.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_model(path))):
        raise NasrepoError(f"{path} exists and is not a model file. Choose another name.")
    return path


def score(predictor: Predictor, candidates: Candidates, progress: Progress = silent) -> Array:
    """Predict in batches, which bounds memory, and once for all twins, which tie exactly."""
    first, twin = distinct(candidates)

    def predict(rows: Array) -> Array:
        progress("Scoring", rows[0], len(first))
        return predictor.predict(candidates[first[rows]])

    return in_chunks(predict, len(first), BATCH_SIZE)[twin]


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False
