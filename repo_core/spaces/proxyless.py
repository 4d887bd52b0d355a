"""ProxylessNAS: 21 inverted bottlenecks in six stages, written `k7e3,k5e3,identity,...`."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from nasrepo.repo_core.graph_batches import INPUT, Array, Graphs
from nasrepo.repo_core.spaces.chains import ChainSpace

BLOCKS = {f"k{kernel}e{ratio}": (kernel, ratio) for kernel, ratio in product((3, 5, 7), (3, 6))}
STAGES = (4, 4, 4, 4, 4, 1)
# The channels and the side of the image before the first stage, and after each.
_SHAPES = ((16, 112), (24, 56), (40, 28), (80, 14), (96, 14), (192, 7), (320, 7))
_STEM, _HEAD, _CLASSES = 32, 1280, 1000


class Proxyless(ChainSpace):
    description = "ProxylessNAS networks: 21 layers in 6 stages"
    opens_with_skip = numbered = False

    def __init__(self) -> None:
        super().__init__("proxyless", (*BLOCKS, "identity"), sum(STAGES), STAGES, ("identity",))
        self.gene_of["zero"] = self.gene_of["skip"] = self.gene_of["identity"]
        self._costs = np.zeros((len(self.vocabulary), 2), np.int64)
        self._costs[INPUT] = _skeleton()
        for name, (kernel, ratio) in BLOCKS.items():
            self.gene_of[f"{kernel}x{kernel}_mbconv{ratio}"] = self.gene_of[name]
            self.gene_of[f"mb{ratio}_k{kernel}"] = self.gene_of[name]
            for stage, shape in enumerate(_SHAPES[1:], 1):
                for suffix, before in (("_first", _SHAPES[stage - 1]), ("", shape)):
                    if (vertex := f"{name}@stage{stage}{suffix}") in self.vocabulary:
                        cost = _block(kernel, ratio, before, shape)
                        self._costs[self.vocabulary.index(vertex)] = cost

    def recognises(self, text: str) -> bool:
        return any(name in text.lower() for name in (*BLOCKS, "_mbconv")) or super().recognises(
            text
        )

    def parameters(self, spellings: Sequence[str]) -> Array:
        return self.costs(self.parse(spellings).graphs)[:, 0]

    def costs(self, canonical: Graphs) -> Array:
        """Parameters and multiply-adds on ImageNet, at the original widths."""
        return self._costs[canonical.operations].sum(axis=1)


def _convolution(inputs: int, outputs: int, side: int) -> Array:
    """The costs of a convolution with batch normalisation. One output reads `inputs` values."""
    return np.array([(inputs + 2) * outputs, inputs * outputs * side * side])


def _block(kernel: int, ratio: int, before: tuple[int, int], after: tuple[int, int]) -> Array:
    (inputs, input_side), (outputs, side) = before, after
    hidden = inputs * ratio
    expansion = _convolution(inputs, hidden, input_side) * (ratio > 1)
    return expansion + _convolution(kernel**2, hidden, side) + _convolution(hidden, outputs, side)


def _skeleton() -> Array:
    side, (channels, last_side) = _SHAPES[0][1], _SHAPES[-1]
    stem = _convolution(27, _STEM, side) + _block(3, 1, (_STEM, side), _SHAPES[0])
    classifier = np.array([_HEAD + 1, _HEAD]) * _CLASSES
    return stem + _convolution(channels, _HEAD, last_side) + classifier
