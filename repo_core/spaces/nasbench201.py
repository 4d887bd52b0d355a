"""NAS-Bench-201: operations on six edges, written `|a~0|+|b~0|c~1|+|d~0|e~1|f~2|`."""

import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from nasrepo.repo_core.graph_batches import SHARED_OPERATIONS, Array, Graphs
from nasrepo.repo_core.spaces.base import AliasScheme, read_each
from nasrepo.repo_core.spaces.edges import EdgeSpace, edges_of, template

NAME = "nasbench201"
OPERATIONS = ("none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3")
SKIP = OPERATIONS.index("skip_connect")
N_NODES = 4
EDGES = edges_of(N_NODES)

_EDGE_PARAMETERS = np.array([0, 0, 28_000, 243_040, 0])
_SKELETON_PARAMETERS = 73_306


class NasBench201(EdgeSpace):
    description = "NAS-Bench-201 and NATS-Bench topology cells: 4 nodes, 6 edges"
    n_architectures = 5_425

    def __init__(self) -> None:
        super().__init__(NAME, OPERATIONS, N_NODES, zeros=("none",), skips=("skip_connect",))
        self.alias_schemes = {
            "arch_index": AliasScheme(lambda spelling: str(_official_indexes()[spelling])),
            "unique_str": AliasScheme(),
        }

    def parameters(self, spellings: Sequence[str]) -> Array:
        genes = np.frombuffer(b"".join(read_each(self.genes, spellings)), np.uint8)
        return _SKELETON_PARAMETERS + _EDGE_PARAMETERS[genes.reshape(-1, len(EDGES))].sum(axis=1)

    def costs(self, canonical: Graphs) -> Array:
        """Count parameters only, since FLOPs are almost proportional to them."""
        by_code = np.append([0] * len(SHARED_OPERATIONS), _EDGE_PARAMETERS[SKIP + 1 :])
        return _SKELETON_PARAMETERS + by_code[canonical.operations].sum(axis=1, keepdims=True)

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        spellings = list(_official_indexes())
        order = rng.permutation(len(spellings)).tolist()
        for at in range(0, len(order), batch_size):
            yield [spellings[index] for index in order[at : at + batch_size]]


def spell_genes(genes: Iterable[int]) -> str:
    """The spelling of six indexes into OPERATIONS, in the order of EDGES."""
    return template(N_NODES).format(*(OPERATIONS[gene] for gene in genes))


@cache
def _official_indexes() -> dict[str, int]:
    """Each cell's official index. The authors numbered them by a shuffle with a fixed seed."""
    spellings = [
        template(N_NODES).format(*names) for names in product(OPERATIONS, repeat=len(EDGES))
    ]
    random.Random(88).shuffle(spellings)
    return {spelling: index for index, spelling in enumerate(spellings)}
