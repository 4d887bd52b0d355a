"""Checkpoints, weights and supernets: safetensors files with a JSON description."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.atomic import write_atomically

_KEY = "nasrepo"


def write(path: Path, kind: str, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(plain, {_KEY: json.dumps({"kind": kind, **about})}))


def read(
    path: Path, kind: str, *, tensors: bool = True
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise NasrepoError(f"There is no {kind} file {path}.")
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})[_KEY])
            if about.pop("kind") == kind:
                names = file.keys() if tensors else []
                return {name: file.get_tensor(name) for name in names}, about
    except (SafetensorError, OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise NasrepoError(f"{path} is damaged, or is not a {kind} file of nasrepo's.")


def alike(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    """Whether two sets of tensors have the same names and sizes."""
    return first.keys() == second.keys() and all(first[n].shape == second[n].shape for n in first)


def writable_folder(folder: Path) -> Path:
    """Create a folder and test that it can be written to, before hours of training need it."""
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise NasrepoError(f"Nothing can be written to {folder}: {error.strerror}.") from None
    return folder
