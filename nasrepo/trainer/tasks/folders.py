"""Images in ImageNet's layout: `train/CLASS/*`, and `val/CLASS/*` or `test/CLASS/*`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
from PIL import Image

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.trainer.tasks.data import Data, Examples

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_CENTRE = 224 / 256
_MIN_AREA, _WIDEST, _TRIES = 0.08, 4 / 3, 10
_CHUNK = 1024


def class_folders(folder: Path) -> list[str]:
    if not folder.is_dir():
        return []
    return sorted(each.name for each in os.scandir(folder) if each.is_dir() and each.name[0] != ".")


def listed_files(
    folder: Path, classes: list[str], suffixes: tuple[str, ...], sub: str = ""
) -> Examples:
    """The paths in `folder/CLASS/sub`, with their classes' numbers."""
    found = [
        (str(Path(parent, name)), label)
        for label, named in enumerate(classes)
        for parent, _, names in sorted(os.walk(folder / named / sub))
        if os.sep + "." not in parent[len(str(folder)) :]
        for name in sorted(names)
        if name.lower().endswith(suffixes) and name[0] != "."
    ]
    if not found:
        raise NasrepoError(f"{folder / 'CLASS' / sub} holds no {', '.join(suffixes)} files.")
    paths, labels = zip(*found, strict=True)
    return Examples(np.array(paths, object), np.array(labels))


def listing_digest(folder: Path, data: Data) -> str:
    """A digest of the files' names and sizes. Hashing their content would take too long."""
    found = sha256()
    for part in data.parts.values():
        assert isinstance(part, Examples)
        for path in part.inputs:
            name = path[len(str(folder)) :].replace(os.sep, "/")
            found.update(os.fsencode(f"{name}\0{Path(path).stat().st_size}\0"))
    return found.hexdigest()


def image_folder(folder: Path) -> tuple[Data, int]:
    """The images' paths, and how many classes they have. With a `test`, `val` validates."""
    classes = class_folders(folder / "train")
    if len(classes) < 2:
        raise NasrepoError(f"{folder / 'train'} needs a folder for each of at least two classes.")
    held_out = []
    for name in ("test", "val", "valid", "validation"):
        if own := class_folders(folder / name):
            for stray in sorted(set(own) - set(classes)):
                raise NasrepoError(f"{folder / name} has the class {quote(stray)}, but train not.")
            held_out.append(listed_files(folder / name, classes, _SUFFIXES))
    if not held_out:
        raise NasrepoError(
            f"{folder} has no images to test on. Put them in val/CLASS or test/CLASS, as in train."
        )
    return Data(listed_files(folder / "train", classes, _SUFFIXES), *held_out[:2]), len(classes)


def decoded(path: str, side: int, zoomed: bool = False, seed: int | None = None) -> Array:
    """The middle square, or with `zoomed` 7/8 of it. With a seed, a random part of the image."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if seed is None:
                image.draft("RGB", (2 * side, 2 * side))
            width, height = image.size
            wide = tall = min(width, height) * (_CENTRE if zoomed else 1)
            left, top = (width - wide) / 2, (height - tall) / 2
            if seed is not None:
                left, top, wide, tall = _random_part(width, height, seed) or (left, top, wide, tall)
            box = (left, top, min(left + wide, width), min(top + tall, height))
            return np.asarray(_rgb(image).resize((side, side), Image.Resampling.BILINEAR, box))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise NasrepoError(f"The image {path} cannot be read: {error}.") from None


def _rgb(image: Image.Image) -> Image.Image:
    # Converting would clip 16-bit values at 255, and leave the image all but white.
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image.convert("RGB")


def _random_part(width: int, height: int, seed: int) -> tuple[float, float, float, float] | None:
    for area, stretch, x, y in np.random.default_rng(seed).random((_TRIES, 4)).tolist():
        side = (width * height * (_MIN_AREA + (1 - _MIN_AREA) * area)) ** 0.5
        wide, tall = side * _WIDEST ** (stretch - 0.5), side * _WIDEST ** (0.5 - stretch)
        if wide <= width and tall <= height:
            return x * (width - wide), y * (height - tall), wide, tall
    return None


def all_decoded(examples: Examples, side: int, progress: Progress) -> Examples:
    pixels = np.empty((len(examples), side, side, 3), np.uint8)
    with ThreadPoolExecutor() as threads:
        for at in range(0, len(examples), _CHUNK):
            progress("Reading images", at, len(examples))
            paths = examples.inputs[at : at + _CHUNK]
            pixels[at : at + _CHUNK] = list(threads.map(lambda path: decoded(path, side), paths))
    return replace(examples, inputs=pixels)
