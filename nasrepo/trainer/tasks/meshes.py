"""ModelNet's official meshes, as points sampled from their surfaces."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.atomic import write_atomically
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.trainer.tasks.data import Data, Examples
from nasrepo.trainer.tasks.files import reading
from nasrepo.trainer.tasks.folders import class_folders, listed_files, listing_digest

POINTS = 2048


def modelnet(folder: Path, progress: Progress) -> Data:
    """Read ModelNet as points. Sampling them takes minutes, so they are cached if possible."""
    classes = class_folders(folder)
    parts = {name: listed_files(folder, classes, (".off",), name) for name in ("train", "test")}
    kept = folder / f"points-{listing_digest(folder, Data(**parts))[:16]}.safetensors"
    try:
        points = load_file(kept)
    except (OSError, SafetensorError):
        points = {name: _clouds(part.inputs, progress) for name, part in parts.items()}
        with suppress(NasrepoError):
            write_atomically(kept, save(points))
    return Data(*(Examples(points[name], part.labels) for name, part in parts.items()))


def _clouds(paths: Array, progress: Progress) -> Array:
    clouds = np.empty((len(paths), POINTS, 3), np.float32)
    for at, name in enumerate(paths):
        progress("Sampling meshes", at, len(paths))
        with reading(Path(name)) as path:
            clouds[at] = surface_points(triangles(path), np.random.RandomState(at))
    return clouds


def triangles(path: Path) -> Array:
    """[face, corner, axis] of an OFF file. Some of ModelNet40's lack the first line break."""
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig")).lstrip()
    if not text.startswith("OFF"):
        raise ValueError("it does not start with OFF")
    numbers = np.array(text[3:].split(), np.float64)
    n_vertices, n_faces = int(numbers[0]), int(numbers[1])
    vertices, faces = numbers[3 : 3 + 3 * n_vertices], numbers[3 + 3 * n_vertices :]
    if len(faces) != 4 * n_faces or (faces[::4] != 3).any() or (faces < 0).any():
        raise ValueError(f"it does not hold the {n_faces:,} triangles that it announces")
    return vertices.reshape(-1, 3)[faces.reshape(-1, 4)[:, 1:].astype(np.int64)]


def surface_points(faces: Array, rng: np.random.RandomState) -> Array:
    """Sample points uniformly on the surface, centred and scaled into the unit ball."""
    sides = faces[:, 1:] - faces[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    if not 0 < areas.sum() < np.inf:
        raise ValueError("its mesh has no surface")
    chosen = rng.choice(len(faces), POINTS, p=areas / areas.sum())
    along = rng.random_sample((POINTS, 2))
    along = np.where(along.sum(axis=1, keepdims=True) > 1, 1 - along, along)
    points = faces[chosen, 0] + np.einsum("ps,psa->pa", along, sides[chosen])
    points -= points.mean(axis=0)
    return points / np.linalg.norm(points, axis=1).max()
