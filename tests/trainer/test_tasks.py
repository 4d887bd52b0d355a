"""Readers, on small files in the official layouts and on the real ones that are at hand."""

import hashlib
import os
import pickle
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from nasrepo import NasrepoError, NotFoundError
from nasrepo.repo_core.progress import silent
from tests.support import task_files
from tests.support.task_files import WRITERS, pictures

torch = pytest.importorskip("torch")

from PIL import Image  # noqa: E402

from nasrepo.trainer import tasks, transforms  # noqa: E402
from nasrepo.trainer.feeds import feeds_of  # noqa: E402
from nasrepo.trainer.recipes import Recipe  # noqa: E402
from nasrepo.trainer.tasks import folders, meshes  # noqa: E402

WHOLE = Recipe("whole", "", {}, validation=0.0, image_size=16, batch_size=8)
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_real_hosts(monkeypatch):
    for name, task in tasks.TASKS.items():
        if task.source:
            nowhere = replace(task.source, address=Path("nowhere").absolute().as_uri() + "/")
            monkeypatch.setitem(tasks.TASKS, name, replace(task, source=nowhere))


def load(task, root="data", **settings):
    return tasks.load(task, replace(WHOLE, **settings), Path(root), silent)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("cifar10", pictures(20, 10, 32, seed=5)),
        ("cifar100", pictures(100, 100, 32, seed=1)),
        ("fashion-mnist", pictures(60, 10, 28, 1, seed=1)),
        ("imagenet16", (pictures(8, 4, 16, seed=10)[0][[0, 1, 4, 5]], [0, 119, 0, 119])),
    ],
)
def test_images_come_back_as_written(task, expected):
    loaded = load(task, WRITERS[task]())
    np.testing.assert_array_equal(loaded.data.test.inputs, expected[0])
    np.testing.assert_array_equal(loaded.data.test.labels, expected[1])
    assert loaded.fingerprint
    assert (
        load(task, Path("data", tasks.TASKS[task].source.folder)).fingerprint == loaded.fingerprint
    )


def test_the_real_fashion_mnist_is_official():
    if not Path("/usr/share/datasets/fashion-mnist").is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    loaded = load("fashion-mnist", "/usr/share/datasets")
    assert loaded.fingerprint is None
    assert loaded.data.train.labels[:5].tolist() == [9, 0, 0, 3, 0]
    assert loaded.data.train.inputs.mean() / 255 == pytest.approx(0.286, abs=1e-3)


def test_validation_comes_out_of_the_training_images_and_is_always_the_same():
    whole, (first, again) = load("digits").data, (load("digits", validation=0.2).data for _ in "12")
    rows = {name: {image.tobytes() for image in part.inputs} for name, part in first.parts.items()}
    assert [len(rows[name]) for name in ("train", "valid", "test")] == [1150, 287, 360]
    assert rows["train"] | rows["valid"] == {image.tobytes() for image in whole.train.inputs}
    assert not rows["test"] & (rows["train"] | rows["valid"])
    assert first.digest() == again.digest()


def edge_set(edges):
    return set(map(tuple, np.asarray(edges).T.tolist()))


def test_ppi_equals_torch_geometrics():
    datasets = pytest.importorskip("torch_geometric.datasets")
    ours = load("ppi", task_files.write_ppi()).data
    shutil.copytree("data/ppi", "peer/raw")
    for part, split in ((ours.train, "train"), (ours.valid, "val"), (ours.test, "test")):
        for our, their in zip(part, datasets.PPI("peer", split), strict=True):
            np.testing.assert_array_equal(our.features, their.x)
            np.testing.assert_array_equal(our.labels, their.y)
            assert edge_set(our.edges) == edge_set(their.edge_index)


def test_the_real_cora_equals_torch_geometrics(data):
    planetoid = pytest.importorskip("torch_geometric.io.planetoid")
    real = np.load(data / "cora.npz")
    loaded = load(
        "cora", task_files.write_cora("data", real["x"], real["y"], real["edge_index"], 140, 1000)
    )
    theirs = planetoid.read_planetoid_data("data/cora", "cora")
    assert loaded.fingerprint is None
    for (graph,), name in zip(loaded.data.parts.values(), ("train", "val", "test"), strict=True):
        nodes = np.flatnonzero(graph.labels >= 0)
        assert nodes.tolist() == sorted(real[f"{name}_idx"])
        np.testing.assert_array_equal(graph.labels[nodes], theirs.y[theirs[f"{name}_mask"]])
    np.testing.assert_array_equal(graph.features, theirs.x)
    assert edge_set(graph.edges) == edge_set(theirs.edge_index) == edge_set(real["edge_index"])


def test_meshes_become_points_spread_evenly_over_their_surface():
    Path("box.off").write_text(task_files.box_mesh([4, 1, 1], glued=True))
    points = meshes.surface_points(meshes.triangles(Path("box.off")), np.random.RandomState(0))
    on_ends = np.isclose(points[:, :1], [points[:, 0].min(), points[:, 0].max()]).any(axis=1)
    assert on_ends.mean() == pytest.approx(2 / 18, abs=0.02)
    assert np.ptp(points, axis=0) / np.ptp(points[:, 1]) == pytest.approx([4, 1, 1])
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1)


def test_sampled_points_are_kept_until_the_meshes_change(monkeypatch):
    first = load("modelnet10", task_files.write_modelnet())
    with monkeypatch.context() as patch:
        patch.delattr(meshes, "triangles")
        assert load("modelnet10").fingerprint == first.fingerprint
    Path("data/ModelNet10/bed/train/new.off").write_text(task_files.box_mesh([1, 2, 3]))
    assert len(load("modelnet10").data.train) == len(first.data.train) + 1


def test_an_image_folder_takes_every_kind_of_image_and_skips_the_rest():
    task_files.write_image_folder(name="pets", per_class=2)
    before, folder = load("pets").fingerprint, Path("data/pets/train/n00000002")
    Image.new("CMYK", (9, 30), (0, 255, 255, 0)).save(folder / "x.jpg")
    Image.new("I;16", (20, 20), 0x4000).save(folder / "y.png")
    Image.new("RGBA", (20, 20), (1, 2, 3, 255)).save(folder / "z.PNG")
    for name in ("._x.jpg", "notes.txt", ".ipynb_checkpoints/x.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("no image")
    loaded = load("pets", "data/pets")
    assert (loaded.shape.classes, len(loaded.data.train)) == (3, 9)
    expected = [[255, 0, 0], [64, 64, 64], [1, 2, 3]]
    np.testing.assert_allclose(loaded.data.train.inputs[-3:, 8, 8], expected, atol=2)
    assert loaded.fingerprint != before


def test_streamed_images_equal_held_ones(monkeypatch):
    task_files.write_image_folder()
    recipe, batches = replace(WHOLE, crop_padding=2, flip=True), []
    for room in (tasks._HELD_BYTES, 0):
        monkeypatch.setattr(tasks, "_HELD_BYTES", room)
        feed = feeds_of(load("imagenet").data, recipe, CPU)["train"]
        found = [feed.batch(*ticket) for ticket in feed.tickets(np.random.default_rng(0))]
        pixels = torch.cat([x for (x,), _ in found]).movedim(1, 3) * feed.deviation + feed.mean
        batches.append((pixels.round(), torch.cat([labels for _, labels in found])))
    torch.testing.assert_close(*batches)


def test_resized_crops_stay_within_the_image_and_its_limits():
    left, top, wide, tall = np.array([folders._random_part(50, 40, seed) for seed in range(300)]).T
    assert min(left.min(), top.min()) >= 0
    assert (left + wide).max() <= 50
    assert (top + tall).max() <= 40
    assert 0.08 <= (wide * tall).min() / 2000 < 0.12
    assert 3 / 4 <= (wide / tall).min() < (wide / tall).max() <= 4 / 3


def test_crops_and_flips_cover_exactly_the_padded_image():
    image = torch.arange(36, dtype=torch.uint8).view(1, 6, 6, 1)
    recipe, rows = replace(WHOLE, crop_padding=1, flip=True), torch.zeros(400, dtype=torch.long)
    crops = transforms.cropped(image, rows, torch.rand(400, 9), recipe)
    windows = [image[0, top : top + 4, left : left + 4] for top in range(3) for left in range(3)]
    expected = torch.stack([*windows, *(each.flip(1) for each in windows)])
    assert torch.equal(crops.unique(dim=0), expected.unique(dim=0))


def test_cutout_is_clipped_at_the_borders():
    draws = torch.tensor([0.0, 0.5, 0.999])[:, None].expand(3, 9)
    holes = (transforms.cut_out(torch.ones(3, 32, 32, 1), draws, 16) == 0).sum(dim=(1, 2, 3))
    assert holes.tolist() == [8 * 8, 16 * 16, 9 * 9]


def test_colour_jitter_keeps_middling_draws_and_turns_red_to_green():
    red, draws = torch.tensor([200.0, 0, 0]).view(1, 1, 1, 3), torch.full((1, 9), 0.5)
    recipe = replace(WHOLE, colour_jitter=0.4, hue_jitter=1 / 3)
    torch.testing.assert_close(transforms.jittered(red, draws, recipe), red)
    draws[0, 8] = 1
    turned = transforms.jittered(red, draws, recipe)
    assert turned.flatten().tolist() == pytest.approx([0, 200, 0], abs=1e-3)


# Neither names a class. One hashes a tuple nested 200,000 deep, and one asks for billions of slots.
DEEP_KEY = b"\x80\x02})" + b"\x85" * 200_000 + b"Ns."
HUGE_MEMO = b"\x80\x02Nr\xff\xff\xff\x7f."


class Runs:
    def __reduce__(self):
        return os.mkdir, ("it-ran",)


@pytest.mark.parametrize(
    ("task", "file", "damage", "message"),
    [
        ("cifar10", "data_batch_2.bin", lambda old: old[:-1], "ends within an image"),
        ("cifar10", "test_batch.bin", lambda old: b"\x0a" + old[1:], "labels outside 0 to 9"),
        ("cifar10", "test_batch.bin", lambda old: b"", "no examples"),
        ("fashion-mnist", "train-images-idx3-ubyte.gz", lambda old: old[:99], "train-images"),
        ("imagenet16", "val_data", lambda old: pickle.dumps(Runs()), "only plain data"),
        ("imagenet16", "val_data", lambda old: old[:200], "val_data cannot be read"),
        ("cora", "ind.cora.tx", lambda old: pickle.dumps(Runs()), "only plain data"),
        ("cora", "ind.cora.graph", lambda old: DEEP_KEY, "more than 1,000 items"),
        ("imagenet16", "val_data", lambda old: HUGE_MEMO, "pickle is damaged"),
        ("ppi", "test_graph.json", lambda old: old.replace(b'": 0,', b'": 999,'), "a node outside"),
        ("modelnet10", "bed_0000.off", lambda old: old[:-9], "12 triangles"),
        ("imagenet", "0.JPEG", lambda old: old[:300], "0.JPEG cannot be read"),
    ],
)
def test_damaged_files_are_named(task, file, damage, message):
    path = next(WRITERS[task]().rglob(file))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(NasrepoError, match=message):
        load(task)
    assert not Path("it-ran").exists()


def test_missing_data_says_where_it_should_be():
    with pytest.raises(NasrepoError, match="needs a browser"):
        load("imagenet16")
    with pytest.raises(NasrepoError, match=r"could not be fetched.*data_dir="):
        load("cifar100")
    with pytest.raises(NotFoundError, match="Did you mean 'cifar10'"):
        load("cifar1")


@pytest.mark.parametrize(("task", "packing"), [("cifar10", "gztar"), ("modelnet10", "zip")])
def test_downloads_are_checked_and_unpacked_once(task, packing, monkeypatch):
    known, expected = tasks.TASKS[task], load(task, WRITERS[task]("origin")).fingerprint
    archive = Path(shutil.make_archive("host/file", packing, "origin"))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="host"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "*")

    def publish(checksum):
        address, files = f"http://127.0.0.1:{server.server_port}/", {archive.name: checksum}
        source = replace(known.source, address=address, downloads=files)
        monkeypatch.setitem(tasks.TASKS, task, replace(known, source=source))

    try:
        publish("0" * 32)
        with pytest.raises(NasrepoError, match="but the published one is 0000"):
            load(task, "bad")
        assert not Path("bad", known.source.folder).exists()
        assert not list(Path("bad").glob(f"{archive.name}*"))
        publish(hashlib.md5(archive.read_bytes()).hexdigest())
        assert load(task).fingerprint == expected
    finally:
        server.shutdown()
        server.server_close()
    assert load(task).fingerprint == expected
