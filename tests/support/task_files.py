"""Small, learnable data sets in each task's official layout. Each writer returns the --data-dir."""

import gzip
import json
import pickle
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix


def pictures(count, classes, side, channels=3, seed=0):
    """Noisy bytes [image, row, column, channel], whose brightness and stripes tell their labels."""
    labels = np.arange(count) % classes
    stripes = np.sin(np.arange(side)[None, :, None, None] * (1 + labels % 3)[:, None, None, None])
    noise = np.random.default_rng(seed).normal(0, 10, (count, side, side, channels))
    level = 60 + 130 * labels[:, None, None, None] / classes
    return (level + 30 * stripes + noise).clip(0, 255).astype(np.uint8), labels


def _folder(root, name):
    (Path(root) / name).mkdir(parents=True, exist_ok=True)
    return Path(root) / name


def _planes(images):
    return images.transpose(0, 3, 1, 2).reshape(len(images), -1)


def write_cifar10(root="data", per_file=20):
    folder = _folder(root, "cifar-10-batches-bin")
    for seed, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        images, labels = pictures(per_file, 10, 32, seed=seed)
        np.column_stack([labels, _planes(images)]).astype(np.uint8).tofile(folder / f"{name}.bin")
    return Path(root)


def write_cifar100(root="data", count=100):
    folder = _folder(root, "cifar-100-binary")
    for seed, name in enumerate(["train", "test"]):
        images, labels = pictures(count, 100, 32, seed=seed)
        records = np.column_stack([labels // 5, labels, _planes(images)])
        records.astype(np.uint8).tofile(folder / f"{name}.bin")
    return Path(root)


def write_imagenet16(root="data", per_file=8):
    """Half of each file's images are of classes past the first 120."""
    folder = _folder(root, "ImageNet16")
    for seed, name in enumerate([*(f"train_data_batch_{n}" for n in range(1, 11)), "val_data"]):
        images, labels = pictures(per_file, 4, 16, seed=seed)
        numbers = np.array([1, 120, 121, 1000])[labels].tolist()
        content = {"data": _planes(images), "labels": numbers, "mean": np.zeros(768)}
        (folder / name).write_bytes(pickle.dumps(content, protocol=2 + seed % 3))
    return Path(root)


def write_fashion_mnist(root="data", count=60):
    folder = _folder(root, "fashion-mnist")
    for seed, part in enumerate(["train", "t10k"]):
        images, labels = pictures(count, 10, 28, 1, seed)
        for name, array in (("images-idx3", images[..., 0]), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            content = gzip.compress(header + array.astype(np.uint8).tobytes())
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(content)
    return Path(root)


def write_image_folder(root="data", name="imagenet", classes=3, per_class=12, side=40):
    from PIL import Image

    for seed, (part, count) in enumerate([("train", per_class), ("val", per_class // 2)]):
        for at, (image, label) in enumerate(
            zip(*pictures(classes * count, classes, side, 3, seed), strict=True)
        ):
            folder = _folder(root, f"{name}/{part}/n{label:08}")
            Image.fromarray(image[: side - at % 3]).save(folder / f"{at}.JPEG")
    return Path(root)


def write_ppi(root="data", nodes=30):
    """Graphs of different sizes, with loops and with a node that has no neighbour."""
    folder, rng = _folder(root, "ppi"), np.random.default_rng(0)
    rule, first = rng.normal(size=(3, 121)), 1
    for part, count in (("train", 4), ("valid", 2), ("test", 2)):
        sizes = nodes + np.arange(count)
        starts, features = np.cumsum(sizes) - sizes, rng.normal(size=(sizes.sum(), 50))
        links = [
            {"source": int(start + source), "target": int(start + target)}
            for start, size in zip(starts, sizes, strict=True)
            for source, target in [(0, 0), (0, 2), *rng.integers(2, size, (3 * size, 2))]
        ]
        members = [{"id": node} for node in range(sizes.sum())]
        graph = {"directed": False, "multigraph": False, "graph": {}, "nodes": members}
        (folder / f"{part}_graph.json").write_text(json.dumps(graph | {"links": links}))
        np.save(folder / f"{part}_feats.npy", features)
        np.save(folder / f"{part}_labels.npy", (features[:, :3] @ rule > 0).astype(np.int64))
        np.save(folder / f"{part}_graph_id.npy", np.repeat(first + np.arange(count), sizes))
        first += count
    return Path(root)


def write_cora(root="data", features=None, labels=None, edges=None, trained=14, tested=30):
    """Planetoid's files, of a made-up graph unless one is given. Its last nodes are the tested."""
    folder, rng = _folder(root, "cora"), np.random.default_rng(0)
    if features is None:
        labels, edges = np.arange(560) % 7, rng.integers(560, size=(2, 900))
        features = rng.random((560, 1433)) < 0.01 + 0.1 * (np.arange(1433) % 7 == labels[:, None])
    known = len(labels) - tested
    order, graph = known + rng.permutation(tested), defaultdict(list)
    for source, target in np.hstack([edges, edges[::-1]]).T.tolist():
        graph[source].append(target)
    contents = {"graph": graph}
    for prefix, rows in (("", np.arange(trained)), ("all", np.arange(known)), ("t", order)):
        contents[f"{prefix}x"] = csr_matrix(features[rows].astype(np.float32))
        contents[f"{prefix}y"] = np.eye(7, dtype=np.int32)[labels[rows]]
    for name, content in contents.items():
        (folder / f"ind.cora.{name}").write_bytes(pickle.dumps(content, protocol=2))
    (folder / "ind.cora.test.index").write_text("".join(f"{node}\n" for node in order))
    return Path(root)


def box_mesh(sides, glued=False):
    """An OFF file. Some of ModelNet40's have their counts glued to the first word."""
    corners = [[x, y, z] for x in (0, sides[0]) for y in (0, sides[1]) for z in (0, sides[2])]
    quads = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
    faces = [face for a, b, c, d in quads for face in ((3, a, b, c), (3, a, c, d))]
    rows = "".join(" ".join(map(str, row)) + "\n" for row in [*corners, *faces])
    return "OFF" + "\n" * (not glued) + "8 12 0\n" + rows


def write_modelnet(root="data", classes=10, per_class=12):
    """Three kinds of box, under the names with which ModelNet10 or ModelNet40 starts."""
    names = {10: ("bathtub", "bed", "chair"), 40: ("airplane", "bathtub", "bed")}[classes]
    rng = np.random.default_rng(0)
    for label, name in enumerate(names):
        for part, count in (("train", per_class), ("test", per_class // 2)):
            folder = _folder(root, f"ModelNet{classes}/{name}/{part}")
            for at in range(count):
                sides = np.roll([5, 1, 1], label) * rng.uniform(0.8, 1.2, 3)
                (folder / f"{name}_{at:04}.off").write_text(box_mesh(sides, glued=at == 1))
    return Path(root)


WRITERS = {
    "cifar10": write_cifar10,
    "cifar100": write_cifar100,
    "imagenet16": write_imagenet16,
    "fashion-mnist": write_fashion_mnist,
    "imagenet": write_image_folder,
    "ppi": write_ppi,
    "cora": write_cora,
    "modelnet10": write_modelnet,
    "modelnet40": partial(write_modelnet, classes=40),
}
