"""Random changes to a whole batch, on its device. The random numbers come in with the batch."""

import math

import torch
from torch import Tensor

from nasrepo.trainer.recipes import Recipe

N_DRAWS = 9
"""Uniform numbers an example."""


def cropped(padded: Tensor, rows: Tensor, draws: Tensor, recipe: Recipe) -> Tensor:
    """Pick images from bytes [image, row, column, channel], shifted and flipped, in one gather."""
    margin = 2 * recipe.crop_padding
    along = torch.arange(padded.shape[1] - margin, device=padded.device)
    top, left = (draws[:, :2, None] * (margin + 1)).long().clamp(max=margin).unbind(1)
    across = (
        torch.where(draws[:, 2:3] < 0.5, len(along) - 1 - along, along) if recipe.flip else along
    )
    return padded[rows[:, None, None], (top + along)[:, :, None], (left + across)[:, None]]


def cut_out(images: Tensor, draws: Tensor, size: int) -> Tensor:
    """Zero a square around a uniform centre, clipped at the borders."""
    side = images.shape[1]
    offsets = torch.arange(side, device=images.device) - (draws[:, 3:5, None] * side).long()
    rows, columns = ((offsets >= -(size // 2)) & (offsets < size - size // 2)).unbind(1)
    return images.masked_fill((rows[:, :, None] & columns[:, None])[..., None], 0)


def jittered(images: Tensor, draws: Tensor, recipe: Recipe) -> Tensor:
    """Brightness, contrast, saturation, and a turn about the grey axis. Values are 0 to 255."""
    spread = 2 * draws[:, 5:9, None, None, None] - 1
    brightness, contrast, saturation = (1 + recipe.colour_jitter * spread[:, :3]).unbind(1)
    images = (images * brightness).clamp(0, 255)
    images = _grey(images).mean(dim=(1, 2), keepdim=True).lerp(images, contrast).clamp(0, 255)
    if images.shape[3] == 1:
        return images
    images = _grey(images).lerp(images, saturation).clamp(0, 255)
    angle = 2 * math.pi * recipe.hue_jitter * spread[:, 3]
    turned = (images.roll(1, dims=3) - images.roll(-1, dims=3)) * (angle.sin() / math.sqrt(3))
    return (images.mean(dim=3, keepdim=True).lerp(images, angle.cos()) + turned).clamp(0, 255)


def _grey(images: Tensor) -> Tensor:
    if images.shape[3] == 1:
        return images
    red, green, blue = images.chunk(3, dim=3)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def stretched(points: Tensor, draws: Tensor, recipe: Recipe) -> Tensor:
    """Scale and shift each axis."""
    least, most = 1 / recipe.point_scale, recipe.point_scale
    scale = least + (most - least) * draws[:, None, :3]
    return points * scale + recipe.point_shift * (2 * draws[:, None, 3:6] - 1)
