"""The tasks: where their data is, and what it must look like."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, NotFoundError, require_between, unknown
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import task_name
from nasrepo.trainer.recipes import FOLDER, Recipe
from nasrepo.trainer.shapes import Shape
from nasrepo.trainer.tasks import folders, graphs, images, meshes
from nasrepo.trainer.tasks.data import UNLABELLED, Data, Examples, Part
from nasrepo.trainer.tasks.files import OfficialFiles, located, md5

_MAX_CLASSES = 100_000
IMAGENET = "imagenet"
_IMAGENET_SHAPE, _IMAGENET_SIZES = Shape("images", 3, 1000), (1_281_167, 50_000)
_HELD_BYTES = 4 << 30


@dataclass(frozen=True)
class Task:
    shape: Shape
    read: Callable[[Path, Progress], Data]
    sizes: tuple[int, int]
    """Of the official training and test parts: examples, or nodes with labels."""
    source: OfficialFiles | None = None
    sums: Mapping[str, str] = field(default_factory=dict)
    """The MD5s of files in its folder."""
    score: str = "accuracy"


def _numbered(template: str, sums: str) -> dict[str, str]:
    return {template.format(number): each for number, each in enumerate(sums.split(), 1)}


_TORONTO = "https://www.cs.toronto.edu/~kriz/"
TASKS = {
    "digits": Task(Shape("images", 1, 10, 8), images.digits, (1437, 360)),
    "cifar10": Task(
        Shape("images", 3, 10, 32),
        images.cifar10,
        (50_000, 10_000),
        OfficialFiles(
            "cifar-10-batches-bin",
            "test_batch.bin",
            _TORONTO,
            {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        ),
        {"test_batch.bin": "803d5f7f4d78ea53de84dbe85f74fb6d"}
        | _numbered(
            "data_batch_{}.bin",
            """5dd7e06a14cb22eb9f671a540d1b7c25 5ea93a67294ea407fff1d09f752e9692
            942cd6a4bcdd0dd3c604fbe906cb4421 ae636b3ba5c66a11e91e8cb52e771fcb
            53f37980c15c3d472c316c40844f3f0d""",
        ),
    ),
    "cifar100": Task(
        Shape("images", 3, 100, 32),
        images.cifar100,
        (50_000, 10_000),
        OfficialFiles(
            "cifar-100-binary",
            "test.bin",
            _TORONTO,
            {"cifar-100-binary.tar.gz": "03b5dce01913d631647c71ecec9e9cb8"},
        ),
    ),
    "imagenet16": Task(
        Shape("images", 3, 120, 16),
        images.imagenet16,
        (151_700, 6_000),
        OfficialFiles(
            "ImageNet16", "val_data", "the links at https://github.com/D-X-Y/NATS-Bench", {}
        ),
        {"val_data": "3410e3017fdaefba8d5073aaa65e4bd6"}
        | _numbered(
            "train_data_batch_{}",
            """27846dcaa50de8e21a7d1a35f30f0e91 c7254a054e0e795c69120a5727050e3f
            4333d3df2e5ffb114b05d2ffc19b1e87 1620cdf193304f4a92677b695d70d10f
            348b3c2fdbb3940c4e9e834affd3b18d 6e765307c242a1b3d7d5ef9139b48945
            564926d8cbf8fc4818ba23d2faac7564 f4755871f718ccb653440b9dd0ebac66
            bb6dd660c38c58552125b1a92f86b5d4 8f03f34ac4b42271a294f91bf480f29b""",
        ),
    ),
    "fashion-mnist": Task(
        Shape("images", 1, 10, 28),
        images.fashion_mnist,
        (60_000, 10_000),
        OfficialFiles(
            "fashion-mnist",
            "t10k-labels-idx1-ubyte.gz",
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            {
                "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
                "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
                "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
            },
        ),
    ),
    "ppi": Task(
        Shape("graphs", 50, 121),
        graphs.ppi,
        (44_906, 5_524),
        OfficialFiles("ppi", "test_graph.json", "https://data.dgl.ai/dataset/", {"ppi.zip": None}),
        score="f1",
    ),
    "cora": Task(
        Shape("graphs", graphs.CORA_WORDS, 7),
        graphs.cora,
        (140, 1000),
        OfficialFiles(
            "cora",
            "ind.cora.graph",
            "https://github.com/kimiyoung/planetoid/raw/master/data/",
            {
                f"ind.cora.{n}": None
                for n in ("allx", "ally", "tx", "ty", "y", "graph", "test.index")
            },
        ),
    ),
    "modelnet10": Task(
        Shape("points", 3, 10, meshes.POINTS),
        meshes.modelnet,
        (3_991, 908),
        OfficialFiles(
            "ModelNet10",
            "bathtub",
            "https://3dvision.princeton.edu/projects/2014/3DShapeNets/",
            {"ModelNet10.zip": "18f4c73879802c35aa6178f8e773a99e"},
        ),
    ),
    "modelnet40": Task(
        Shape("points", 3, 40, meshes.POINTS),
        meshes.modelnet,
        (9_843, 2_468),
        OfficialFiles(
            "ModelNet40",
            "airplane",
            "https://modelnet.cs.princeton.edu/",
            {"ModelNet40.zip": "79bcee68fdf02f581938ba15f4cdca51"},
        ),
    ),
}


@dataclass(frozen=True)
class TaskData:
    """The parts of a task's data that a recipe uses."""

    data: Data
    shape: Shape
    fingerprint: str | None
    """Of data that is not a task's official data."""


def known_name(task: str) -> str:
    return "imagenet16" if task_name(task) == "imagenet16-120" else task_name(task)


def tags(task: str) -> tuple[str, ...]:
    """The names by which a recipe's `task` may refer to this task."""
    return (task,) if task in TASKS else (task, FOLDER)


def shape_of(task: str, recipe: Recipe, classes: int | None = None) -> Shape:
    """A task's input shape, without reading data. Other folders than ImageNet need `classes`."""
    require_between(1, _MAX_CLASSES, number_of_classes=classes)
    if classes is None and task not in (*TASKS, IMAGENET):
        raise NotFoundError(f"{unknown('task', task, TASKS)} For an image folder, give `classes`.")
    shape = TASKS[task].shape if task in TASKS else _IMAGENET_SHAPE._replace(size=recipe.image_size)
    shape = shape._replace(classes=classes or shape.classes)
    return shape._replace(size=recipe.points) if shape.kind == "points" else shape


def load(task: str, recipe: Recipe, data_dir: Path | None, progress: Progress) -> TaskData:
    root = cache() / "data" if data_dir is None else data_dir
    if task not in TASKS:
        return _load_folder(task, recipe, root, progress)
    known = TASKS[task]
    folder = located(known.source, root, progress) if known.source else root
    data = known.read(folder, progress)
    for name, part in data.parts.items():
        if fault := _fault(part, known.shape):
            raise NasrepoError(f"{folder} is not {task}: its {name} part has {fault}.")
    is_official = (_size(data.train), _size(data.test)) == known.sizes and all(
        md5(folder / name) == published for name, published in known.sums.items()
    )
    fingerprint = None if is_official else data.digest()
    return TaskData(data.divided(recipe), shape_of(task, recipe), fingerprint)


def _load_folder(task: str, recipe: Recipe, root: Path, progress: Progress) -> TaskData:
    folder = next((each for each in (root / task, root) if (each / "train").is_dir()), None)
    if folder is None:
        missing = (
            f"There is no image folder {root / task / 'train'}. Name its place with --data-dir."
        )
        if task == IMAGENET:
            raise NasrepoError(missing)
        raise NotFoundError(f"{unknown('task', task, TASKS)} {missing}")
    data, classes = folders.image_folder(folder)
    is_official = task == IMAGENET and (len(data.train), len(data.test)) == _IMAGENET_SIZES
    fingerprint = None if is_official else folders.listing_digest(folder, data)
    data, side = data.divided(recipe), recipe.image_size
    if not recipe.resized_crop and 3 * side**2 * sum(map(len, data.parts.values())) <= _HELD_BYTES:
        held = {
            name: folders.all_decoded(part, side, progress)
            for name, part in data.parts.items()
            if isinstance(part, Examples)
        }
        data = replace(data, **held)
    return TaskData(data, shape_of(task, recipe, classes), fingerprint)


def _size(part: Part) -> int:
    if isinstance(part, Examples):
        return len(part)
    return sum(int((g.labels.reshape(len(g.labels), -1)[:, 0] != UNLABELLED).sum()) for g in part)


def _fault(part: Part, shape: Shape) -> str | None:
    """What is wrong with the data, if anything. On a GPU, a bad label gives an obscure error."""
    if not _size(part):
        return "no examples"
    each = {"images": (shape.size, shape.size), "points": (shape.size,), "graphs": ()}[shape.kind]
    pairs = [(part.inputs, part.labels)] if isinstance(part, Examples) else [g[::2] for g in part]
    for inputs, labels in pairs:
        if inputs.shape != (len(labels), *each, shape.channels):
            return f"inputs of the size {inputs.shape} for {len(labels):,} labels"
        if inputs.dtype.kind == "f" and not np.isfinite(inputs).all():
            return "inputs that are not numbers"
        if labels.dtype.kind == "f":
            if labels.shape[1:] != (shape.classes,) or not np.isin(labels, (0, 1)).all():
                return f"other labels than {shape.classes} zeros and ones a node"
        elif not np.isin(labels, (*range(shape.classes), *([] if each else [UNLABELLED]))).all():
            return f"labels outside 0 to {shape.classes - 1}"
    return None
