"""Readers of PPI's and Cora's official files."""

import json
from pathlib import Path

import numpy as np

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.trainer.tasks.data import UNLABELLED, Data, Graph
from nasrepo.trainer.tasks.files import as_array, read_pickle, reading

CORA_WORDS = 1433
_CORA_VALIDATED = 500


def ppi(folder: Path, progress: Progress) -> Data:
    return Data(*(_tissues(folder, part) for part in ("train", "test", "valid")))


def _tissues(folder: Path, part: str) -> list[Graph]:
    """Split one part of PPI into its graphs, by the graph id that its files give each node."""
    arrays = []
    for name in ("feats", "labels", "graph_id"):
        with reading(folder / f"{part}_{name}.npy") as path:
            arrays.append(np.load(path, allow_pickle=False).astype(np.float32))
    features, labels, owners = arrays
    with reading(folder / f"{part}_graph.json") as path:
        content = json.loads(path.read_bytes())
        pairs = [(link["source"], link["target"]) for link in content["links"]]
        edges = _simple(pairs, len(owners), content.get("directed", False))
        graphs = []
        for owner in np.unique(owners):
            members = owners == owner
            own = (np.cumsum(members) - 1)[edges[:, members[edges].all(axis=0)]]
            graphs.append(Graph(features[members], own, labels[members]))
    return graphs


def cora(folder: Path, progress: Progress) -> Data:
    """Planetoid's files, with their standard split."""
    matrices = {}
    for name in ("allx", "tx", "ally", "ty", "y"):
        with reading(folder / f"ind.cora.{name}") as path:
            pickled = read_pickle(path)
            if name.endswith("x"):  # the nodes' features; the other files hold one-hot labels
                matrices[name] = pickled.dense(CORA_WORDS)
            else:
                matrices[name] = as_array(pickled).argmax(1)
    with reading(folder / "ind.cora.test.index") as path:
        tested = np.array(path.read_text().split(), np.int64)
        features = np.concatenate([matrices["allx"], matrices["tx"]])
        labels = np.concatenate([matrices["ally"], matrices["ty"]])
        features[tested], labels[tested] = matrices["tx"], matrices["ty"]
    with reading(folder / "ind.cora.graph") as path:
        pairs = [(node, other) for node, others in read_pickle(path).items() for other in others]
        edges = _simple(pairs, len(labels), directed=False)

    def part(nodes: Array) -> list[Graph]:
        shown = np.where(np.isin(np.arange(len(labels)), nodes), labels, UNLABELLED)
        return [Graph(features, edges, shown)]

    trained = len(matrices["y"])
    validated = np.arange(trained, min(trained + _CORA_VALIDATED, len(matrices["ally"])))
    return Data(part(np.arange(trained)), part(tested), part(validated))


def _simple(pairs: list[tuple[int, int]], n_nodes: int, directed: bool) -> Array:
    """The edges as a [2, edge] array, without loops and repeats."""
    edges = np.array(pairs, np.int64).reshape(-1, 2)
    if ((edges < 0) | (edges >= n_nodes)).any():
        raise ValueError(f"an edge names a node outside 0 to {n_nodes - 1:,}")
    edges = edges if directed else np.concatenate([edges, edges[:, ::-1]])
    codes = np.unique(edges[edges[:, 0] != edges[:, 1]] @ [n_nodes, 1])
    return np.stack(np.divmod(codes, n_nodes))
