"""The usual training script: eager, in 32 bits, with a DataLoader that augments image by image."""

import numpy as np
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from nasrepo.trainer.from_scratch import Trainer
from nasrepo.trainer.lanes import find_device
from nasrepo.trainer.networks.cells import DropPath
from nasrepo.trainer.optimisers import learning_rate

_LOADERS = 4


class _Images(Dataset):
    def __init__(self, part, levels, recipe=None) -> None:
        self.part, self.recipe = part, recipe
        self.mean, self.deviation = np.array(levels, np.float32)

    def __len__(self) -> int:
        return len(self.part)

    def __getitem__(self, row: int):
        image, recipe = self.part.inputs[row], self.recipe
        side = len(image)
        if recipe:
            margin = recipe.crop_padding
            top, left = torch.randint(2 * margin + 1, (2,)).tolist()
            image = np.pad(image, ((margin, margin), (margin, margin), (0, 0)))
            image = image[top : top + side, left : left + side]
            image = image[:, ::-1] if recipe.flip and torch.rand(()) < 0.5 else image
        image = (image - self.mean) / self.deviation
        if recipe and (half := recipe.cutout // 2):
            y, x = torch.randint(side, (2,)).tolist()
            image[max(y - half, 0) : y + half, max(x - half, 0) : x + half] = 0
        return torch.tensor(image.transpose(2, 0, 1).copy()), int(self.part.labels[row])


def plain_accuracy(trainer: Trainer, spelling: str, seed: int) -> float:
    """Train by the trainer's recipe, scoring after each epoch as it does. The test accuracy."""
    setup, recipe, device = trainer.setup, trainer.setup.recipe, find_device(None)
    levels, on_gpu = setup.feeds(trainer.machine)["train"].levels, device.type == "cuda"
    loaders = {
        name: DataLoader(
            _Images(part, levels, recipe if name == "train" else None),
            recipe.batch_size,
            shuffle=name == "train",
            num_workers=_LOADERS * on_gpu,
            persistent_workers=on_gpu,
            pin_memory=on_gpu,
        )
        for name, part in setup.loaded(trainer.machine).data.parts.items()
    }
    torch.manual_seed(seed)
    network = setup.design.build(spelling).to(device)
    optimiser = torch.optim.SGD(
        network.parameters(),
        momentum=recipe.momentum,
        weight_decay=recipe.weight_decay,
        nesterov=recipe.nesterov,
    )

    @torch.no_grad()
    def accuracy(loader: DataLoader) -> float:
        network.eval()
        hits = ((network(x.to(device)).argmax(1) == y.to(device)).sum() for x, y in loader)
        return float(sum(hits)) / len(loader.dataset)

    for epoch in range(recipe.epochs):
        for layer in network.train().modules():
            if isinstance(layer, DropPath):
                layer.ramp(epoch / recipe.epochs)
        for step, (images, labels) in enumerate(loaders["train"]):
            done = epoch + step / len(loaders["train"])
            optimiser.param_groups[0]["lr"] = learning_rate(recipe, done)
            outputs = network(images.to(device, non_blocking=True))
            logits, *early = outputs if isinstance(outputs, tuple) else (outputs,)
            labels = labels.to(device, non_blocking=True)
            loss = F.cross_entropy(logits, labels)
            loss = loss + sum(recipe.auxiliary_weight * F.cross_entropy(e, labels) for e in early)
            optimiser.zero_grad()
            loss.backward()
            if recipe.clip:
                torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.clip)
            optimiser.step()
        found = accuracy(loaders.get("valid", loaders["test"]))
    return accuracy(loaders["test"]) if "valid" in loaders else found
