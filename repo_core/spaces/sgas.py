"""SGAS: one cell of graph convolutions. Its operations are defined anew for each task."""

from collections.abc import Sequence

import numpy as np

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.spaces.genotypes import ZERO, GenotypeSpace, Tally

# At C channels an operation has (a C + b) C parameters.
_SIZES = {
    "conv_1x1": (1, 2),
    "edge_conv": (2, 2),
    "mr_conv": (2, 2),
    "gat": (1, 4),
    "semi_gcn": (1, 2),
    "gin": (1, 2),
    "sage": (3, 2),
    "rel_sage": (3, 2),
}


class _Sgas(GenotypeSpace):
    operations = sampled = (ZERO, "skip_connect", *_SIZES)
    cell_names = ("normal",)
    n_nodes, first_concatenated = 3, 1

    def stack(
        self, cell: Tally, sizes: dict[str, tuple[int, int]], features: int, width: int, depth: int
    ) -> Array:
        """The parameters of the stem and the cells."""
        by_code = np.array([sizes.get(name, (0, 0)) for name in self.vocabulary]) @ [width, 1]
        older = newer = np.full(len(cell.concatenated), 3 * width)
        total = (features + 2) * newer + depth * width * (cell.on_inputs + cell.on_nodes) @ by_code
        for _ in range(depth):
            total += (cell.reads_older * (older + 2) + cell.reads_newer * (newer + 2)) * width
            older, newer = newer, cell.concatenated * width
        return total


class SgasPpi(_Sgas):
    name = "sgas-ppi"
    description = "SGAS cells for node classification on PPI, as a rule of 3 nodes"

    def network_costs(self, cells: Sequence[Tally]) -> Array:
        """Parameters with 5 cells of 512 channels."""
        (cell,) = cells
        classifier = (cell.concatenated * 512 + 1 + 1) * 121
        return (self.stack(cell, _SIZES, 50, 512, 5) + classifier)[:, None]


class SgasModelNet(_Sgas):
    name = "sgas-modelnet"
    description = "SGAS cells for point clouds on ModelNet, as a rule of 3 nodes"

    def network_costs(self, cells: Sequence[Tally]) -> Array:
        """Parameters with 3 cells of 128 channels and 40 classes."""
        (cell,) = cells
        sizes = _SIZES | {"sage": (3, 0), "rel_sage": (3, 0)}
        fusion = ((3 + 3 * cell.concatenated) * 128 + 2) * 1024
        head = (2048 + 3) * 512 + (512 + 3) * 256 + (256 + 1) * 40
        return (self.stack(cell, sizes, 3, 128, 3) + fusion + head)[:, None]
