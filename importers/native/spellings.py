"""Cells and protocols as several formats write them."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from nasrepo.importers.native.base import StatedProtocol
from nasrepo.importers.native.checked_numbers import text, whole

NASBENCH101_CITATION = "Ying et al., NAS-Bench-101, 2019"
NASBENCH201_CITATION = "Dong and Yang, NAS-Bench-201, 2020"
NASBENCH301_CITATION = "Siems et al., NAS-Bench-301, 2020"
NASBENCH301 = StatedProtocol("cifar10", 100, "nasbench301")
DARTS_CONCAT = range(2, 6)

_NASBENCH201_DATASETS = {
    "cifar10-valid": ("cifar10", "cifar10-valid"),
    "cifar10": ("cifar10", "standard"),
    "cifar100": ("cifar100", "standard"),
    "imagenet16-120": ("imagenet16", "standard"),
}
_COMPACT_OPERATIONS = dict(
    enumerate(
        (
            *("max_pool_3x3", "avg_pool_3x3", "skip_connect"),
            *("sep_conv_3x3", "sep_conv_5x5", "dil_conv_3x3", "dil_conv_5x5"),
        )
    )
)


def nasbench101_setup(epochs: int) -> StatedProtocol:
    return StatedProtocol("cifar10", epochs, "standard")


def nasbench201_setup(dataset: str, epochs: int) -> StatedProtocol:
    task, recipe = _NASBENCH201_DATASETS[dataset.lower()]
    return StatedProtocol(task, epochs, recipe)


def nasbench101_cell(entries: Iterable[Any], operations: Iterable[Any]) -> str:
    """Spell a cell from its matrix's entries, row after row, and its vertices' names."""
    matrix = "".join(str(whole(entry, "a matrix entry", 0, 1)) for entry in entries)
    return f"{matrix}:{','.join(map(text, operations))}"


def module_cell(fixed: Mapping[str, Any]) -> str:
    """Spell a cell from the `fixed_metrics` of NAS-Bench-101's own loader."""
    matrix = fixed["module_adjacency"]
    if isinstance(matrix[0], list):  # a pickled array arrives flat, a list of lists does not
        matrix = (entry for row in matrix for entry in row)
    return nasbench101_cell(matrix, fixed["module_operations"])


def genotype(cells: Mapping[str, Any]) -> str:
    """Spell a genotype from `normal` and `reduce` (operation, source) pairs and their concats."""
    fields: list[str] = []
    for name in ("normal", "reduce"):
        pairs = [(text(operation), whole(source, "a source")) for operation, source in cells[name]]
        concat = [whole(state, "a state") for state in cells[f"{name}_concat"]]
        fields += f"{name}={pairs}", f"{name}_concat={concat}"
    return f"Genotype({', '.join(fields)})"


def compact_genotype(compact: Any) -> str:
    """Spell a genotype from NASLib's two cells of (source, operation number) pairs."""
    cells: dict[str, Any] = {}
    for name, pairs in zip(("normal", "reduce"), compact, strict=True):
        cells[name] = [(_COMPACT_OPERATIONS[code], source) for source, code in pairs]
        cells[f"{name}_concat"] = DARTS_CONCAT
    return genotype(cells)


def fingerprint(settings: Mapping[str, Any]) -> str:
    """A short name for settings too many to spell out."""
    return sha256(repr(sorted(settings.items())).encode()).hexdigest()[:8]
