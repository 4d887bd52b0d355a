"""DARTS: a normal and a reduction cell. It also holds the NASNet, Amoeba, PNAS and ENAS cells."""

from collections.abc import Sequence

import numpy as np

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.spaces.genotypes import ZERO, GenotypeSpace, Tally

STANDARD = (
    "max_pool_3x3",
    "avg_pool_3x3",
    "skip_connect",
    "sep_conv_3x3",
    "sep_conv_5x5",
    "dil_conv_3x3",
    "dil_conv_5x5",
)
# At C channels an operation has (a C + b) C weights and c batch normalisations.
_SIZES = {
    "sep_conv_3x3": (2, 18, 2),
    "sep_conv_5x5": (2, 50, 2),
    "dil_conv_3x3": (1, 9, 1),
    "dil_conv_5x5": (1, 25, 1),
    "sep_conv_7x7": (2, 98, 2),
    "dil_sep_conv_3x3": (2, 18, 2),
    "conv_1x1": (1, 0, 1),
    "conv_3x3": (9, 0, 1),
    "conv_3x1_1x3": (6, 0, 1),
    "conv_7x1_1x7": (14, 0, 1),
}
_CELLS, _CHANNELS, _SIDE, _CLASSES = 20, 36, 32, 10


class Darts(GenotypeSpace):
    name = "darts"
    description = "DARTS genotypes: a normal and a reduction cell, as a rule of 4 nodes each"
    operations = tuple(dict.fromkeys((ZERO, *STANDARD, *_SIZES, "max_pool_5x5", "max_pool_7x7")))
    cell_names = ("normal", "reduce")
    n_nodes, first_concatenated, sampled = 4, 2, STANDARD

    def network_costs(self, cells: Sequence[Tally]) -> Array:
        """Parameters and about the multiply-adds, for CIFAR-10 and with no auxiliary head."""
        plain = np.array([_SIZES.get(name, (0, 0, 0)) for name in self.vocabulary])
        strided = plain.copy()
        strided[self.code["skip_connect"]] = _SIZES["conv_1x1"]  # a factorised reduction
        sizes = [
            cell.on_nodes @ plain + cell.on_inputs @ on_inputs
            for cell, on_inputs in zip(cells, (plain, strided), strict=True)
        ]
        channels, area = _CHANNELS, _SIDE * _SIDE
        older = newer = np.full(len(sizes[0]), 3 * channels)
        parameters, flops = (27 + 2) * newer, 27 * newer * area
        for number in range(_CELLS):
            reduces = number in (_CELLS // 3, 2 * _CELLS // 3)
            cell, (square, linear, norms) = cells[reduces], sizes[reduces].T
            channels *= 1 + reduces
            entry = (cell.reads_older * older + cell.reads_newer * newer) * channels
            weights = (square * channels + linear) * channels
            parameters += (
                entry + weights + 2 * channels * (norms + cell.reads_older + cell.reads_newer)
            )
            flops += entry * area
            area //= 4 if reduces else 1
            flops += weights * area
            older, newer = newer, cell.concatenated * channels
        return np.stack([parameters + (newer + 1) * _CLASSES, flops + newer * _CLASSES], axis=1)
