"""The layers of the convolutional networks."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Rectified(nn.Sequential):
    """An operation that starts with a ReLU. Its caller applies that, once for all who read it."""


def convolution(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Conv2d:
    """A convolution without bias, padded to keep the size."""
    if kernel == 1 and stride > 1:
        return _Subsampling(inputs, outputs, stride)
    padding = dilation * (kernel // 2)
    return nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False)


class _Subsampling(nn.Conv2d):
    """A strided 1x1 convolution. With few channels, last in memory, the gradient of oneDNN's own
    writes out of bounds and kills the process."""

    def __init__(self, inputs: int, outputs: int, step: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)
        self.step = step

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, :, :: self.step, :: self.step])


def normalised(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    return [convolution(inputs, outputs, kernel, stride, groups=groups), nn.BatchNorm2d(outputs)]


class Classifier(nn.Linear):
    """Global average pooling, then a linear layer."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.mean(dim=(2, 3)))


class HalvingPair(nn.Module):
    """Two strided 1x1 convolutions of half the width, the second offset by a pixel."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.even = convolution(inputs, outputs // 2, stride=2)
        self.odd = convolution(inputs, outputs - outputs // 2)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        whole = F.pad(x, (0, width % 2, 0, height % 2)) if height % 2 or width % 2 else x
        return torch.cat([self.even(x), self.odd(whole[:, :, 1::2, 1::2])], dim=1)


def factorised_reduce(inputs: int, outputs: int) -> Rectified:
    return Rectified(HalvingPair(inputs, outputs), nn.BatchNorm2d(outputs))


class AveragePool(nn.Module):
    """A 3x3 average that ignores its padding.

    With channels last, torch's CUDA kernel for the gradient of a padded average is wrong
    (https://github.com/pytorch/pytorch/issues/188344), so that kernel is never reached.
    """

    def __init__(self, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        if x.stride(1) != 1 or not x.requires_grad:
            return _average(x, self.stride)
        if self.stride == 1:
            return _Average.apply(x)  # type: ignore[no-untyped-call]
        sums = F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, self.stride, divisor_override=1)
        return sums / _window_sizes(x, self.stride)


class _Average(torch.autograd.Function):
    """Summing over windows is its own transpose, so the forward kernel gives the gradient too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return _average(x, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _window_sums(gradient / _window_sizes(gradient, 1), 1)


def _average(x: Tensor, stride: int) -> Tensor:
    return F.avg_pool2d(x, 3, stride, 1, count_include_pad=False)


def _window_sums(x: Tensor, stride: int) -> Tensor:
    return F.avg_pool2d(x, 3, stride, 1, divisor_override=1)


def _window_sizes(x: Tensor, stride: int) -> Tensor:
    return _window_sums(x.new_ones((1, 1, *x.shape[2:])), stride)[0, 0]
