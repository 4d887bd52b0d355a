"""Batches. A feed deals small `tickets`, and turns each into a batch with device work alone,
so that a CUDA graph can hold the gathering and the augmentation along with the network."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nasrepo.repo_core.graph_batches import Array
from nasrepo.trainer import transforms
from nasrepo.trainer.recipes import Recipe
from nasrepo.trainer.tasks.data import Data, Examples, Graph
from nasrepo.trainer.tasks.folders import decoded

Ticket = tuple[Tensor, ...]
Batch = tuple[tuple[Tensor, ...], Tensor]
"""The network's inputs, and the labels."""

# Scoring keeps no activations, so it has room for more.
_SCORED_AT_ONCE = 4
_IMAGENET_LEVELS = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
_LEVELS_SAMPLE, _BATCHES_AHEAD = 4096, 2


class Feed(Protocol):
    levels: list[list[float]] | None = None
    """The mean and the deviation by which each channel of an image is standardised."""

    def __len__(self) -> int:
        """The number of batches in an epoch."""

    def tickets(self, rng: np.random.Generator) -> Iterator[Ticket]:
        """The tickets of one epoch. A training feed shuffles them."""

    def batch(self, *ticket: Tensor) -> Batch: ...


def feeds_of(data: Data, recipe: Recipe, device: torch.device) -> dict[str, Feed]:
    """A feed for each part of the data: `train`, `test`, and `valid` if there is one."""
    feeds: dict[str, Feed] = {}
    for name, part in data.parts.items():
        trains = name == "train"
        if not isinstance(part, Examples):
            feeds[name] = _GraphFeed(part, device, trains)
        elif part.inputs.dtype.kind == "f":
            feeds[name] = _Points(part, recipe, device, trains)
        else:
            assert isinstance(data.train, Examples)
            kind = _ImageFileFeed if part.inputs.dtype == object else _Images
            feeds[name] = kind(part, recipe, device, trains, _levels(data.train.inputs))
    return feeds


def _levels(pixels: Array) -> Array:
    """Each channel's mean and standard deviation, in the training images."""
    if pixels.dtype == object:
        return _IMAGENET_LEVELS
    sample = pixels[:: max(pixels[..., 0].size // (_LEVELS_SAMPLE * 1024), 1)]
    counts = [np.bincount(each.ravel(), minlength=256) for each in np.moveaxis(sample, 3, 0)]
    shares, values = np.array(counts) / sample[..., 0].size, np.arange(256)
    mean = shares @ values
    return np.stack([mean, np.sqrt(np.maximum(shares @ values**2 - mean**2, 1))])


class _RowFeed(Feed):
    """A feed of examples that fit on the device. A ticket has their rows and random numbers."""

    def __init__(self, part: Examples, recipe: Recipe, device: torch.device, trains: bool) -> None:
        self.recipe, self.device, self.trains = recipe, device, trains
        self.labels = torch.tensor(part.labels, dtype=torch.int64, device=device)
        size = recipe.batch_size
        if not trains:
            size = max(size // recipe.shards * _SCORED_AT_ONCE, 1)
        self.slices = [slice(at, at + size) for at in range(0, len(part), size)]
        # Batch normalisation needs two examples.
        if trains and len(part) - self.slices[-1].start < 2:
            self.slices.pop()

    def __len__(self) -> int:
        return len(self.slices)

    def order(self, rng: np.random.Generator) -> Array:
        return rng.permutation(len(self.labels)) if self.trains else np.arange(len(self.labels))

    def tickets(self, rng: np.random.Generator) -> Iterator[Ticket]:
        return self.dealt(self.order(rng), rng)

    def dealt(self, order: Array, rng: np.random.Generator) -> Iterator[Ticket]:
        draws = rng.random((len(order), transforms.N_DRAWS * self.trains), np.float32)
        rows, numbers = (torch.from_numpy(each).to(self.device) for each in (order, draws))
        return ((rows[part], numbers[part]) for part in self.slices)


class _Points(_RowFeed):
    def __init__(self, part: Examples, recipe: Recipe, device: torch.device, trains: bool) -> None:
        super().__init__(part, recipe, device, trains)
        self.points = torch.tensor(part.inputs[:, : recipe.points], device=device)

    def batch(self, *ticket: Tensor) -> Batch:
        rows, draws = ticket
        points = self.points[rows]
        if self.trains:
            points = transforms.stretched(points, draws, self.recipe)
        return (points,), self.labels[rows]


class _Images(_RowFeed):
    def __init__(
        self, part: Examples, recipe: Recipe, device: torch.device, trains: bool, levels: Array
    ) -> None:
        super().__init__(part, recipe, device, trains)
        self.mean, self.deviation = torch.tensor(levels, dtype=torch.float32, device=device)
        self.inputs, self.levels = part.inputs, levels.tolist()
        if part.inputs.dtype != object:
            self.pixels = self.padded(torch.tensor(part.inputs, device=device))

    def padded(self, pixels: Tensor) -> Tensor:
        margin = self.recipe.crop_padding * self.trains
        return F.pad(pixels, (0, 0, *[margin] * 4)) if margin else pixels

    def batch(self, *ticket: Tensor) -> Batch:
        rows, draws = ticket
        return (self.finished(self.pixels, rows, draws),), self.labels[rows]

    def finished(self, padded: Tensor, rows: Tensor, draws: Tensor) -> Tensor:
        recipe = self.recipe
        images = transforms.cropped(padded, rows, draws, recipe) if self.trains else padded[rows]
        if self.trains and (recipe.colour_jitter or recipe.hue_jitter):
            images = transforms.jittered(images.float(), draws, recipe)
        images = (images - self.mean) / self.deviation
        if self.trains and recipe.cutout:
            images = transforms.cut_out(images, draws, recipe.cutout)
        return images.permute(0, 3, 1, 2)


class _ImageFileFeed(_Images):
    """A feed of images that stay on disk. Threads decode the next batches ahead of time."""

    def tickets(self, rng: np.random.Generator) -> Iterator[Ticket]:
        order, zoomed = self.order(rng), self.recipe.resized_crop
        seeds = rng.integers(2**63, size=len(order)).tolist() if self.trains and zoomed else None
        ahead, waiting = deque[list[Future[Array]]](), deque(self.slices)
        with ThreadPoolExecutor() as threads:

            def start(row: int) -> Future[Array]:
                seed = seeds[row] if seeds else None
                return threads.submit(
                    decoded, self.inputs[row], self.recipe.image_size, zoomed, seed
                )

            for ticket in self.dealt(order, rng):
                while waiting and len(ahead) <= _BATCHES_AHEAD:
                    ahead.append(list(map(start, order[waiting.popleft()])))
                pixels = torch.from_numpy(np.stack([each.result() for each in ahead.popleft()]))
                if self.device.type == "cuda":
                    pixels = pixels.pin_memory()
                yield (*ticket, pixels.to(self.device, non_blocking=True))

    def batch(self, *ticket: Tensor) -> Batch:
        rows, draws, pixels = ticket
        each = torch.arange(len(rows), device=self.device)
        return (self.finished(self.padded(pixels), each, draws),), self.labels[rows]


class _GraphFeed(Feed):
    """A feed in which each batch is one whole graph."""

    def __init__(self, graphs: list[Graph], device: torch.device, trains: bool) -> None:
        self.graphs = [tuple(torch.tensor(a, device=device) for a in graph) for graph in graphs]
        self.trains = trains

    def __len__(self) -> int:
        return len(self.graphs)

    def tickets(self, rng: np.random.Generator) -> Iterator[Ticket]:
        order = rng.permutation(len(self)) if self.trains else np.arange(len(self))
        return (self.graphs[at] for at in order)

    def batch(self, *ticket: Tensor) -> Batch:
        return ticket[:2], ticket[2]
