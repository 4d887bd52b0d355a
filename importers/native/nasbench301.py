"""NAS-Bench-301's result files: one real training each, alone or in folders."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from nasrepo.importers.native import spellings
from nasrepo.importers.native.base import File, Reader, Run, StatedProtocol
from nasrepo.importers.native.checked_numbers import epoch_count, percent, text, whole
from nasrepo.importers.native.memory import load_json

_CONFIG = "optimized_hyperparamater_config"
_DARTS = "NetworkSelectorDatasetInfo:darts:"
_FIRST_EDGE = {2: 0, 3: 2, 4: 5, 5: 9}
_STANDARD = {
    f"{_DARTS}layers": "8",
    f"{_DARTS}init_channels": "32",
    "CreateImageDataLoader:batch_size": "96",
    "OptimizerSelector:sgd:learning_rate": "0.025",
    "OptimizerSelector:sgd:momentum": "0.9",
    "OptimizerSelector:sgd:weight_decay": "0.0003",
    "ImageAugmentation:cutout": "True",
    "SimpleTrainNode:mixup:alpha": "0.2",
    "train_datapoints": "40000",
}


def readers(file: File) -> Iterator[Reader]:
    members = sorted(file.path.rglob("results_*.json")) if file.path.is_dir() else []
    if members or (file.head.lstrip().startswith(b"{") and f'"{_CONFIG}"'.encode() in file.head):
        rows, citation = partial(_rows, members), spellings.NASBENCH301_CITATION
        unread = ["val_accuracy_final", "cross entropies"]
        yield Reader(file, "NAS-Bench-301 result", "darts", rows, citation, unread, members)


def _rows(members: list[Path], file: File) -> Iterator[Run]:
    for done, path in enumerate(members or [file.path]):
        file.progress("Reading", done, len(members) or 1)
        file.place = str(path.relative_to(file.path)) if members else "in its result"
        result = load_json(file, path)
        config, info = result[_CONFIG], result["info"][0]
        values = {
            "valid_accuracy": percent(info["val_accuracy"]),
            "test_accuracy": percent(result["test_accuracy"]),
            "train_accuracy": percent(info.get("train_accuracy")),
            "train_loss": info.get("train_loss"),
            "params": info.get("model_parameters"),
            "train_time": result["runtime"],
        }
        setup = StatedProtocol("cifar10", epoch_count(result["budget"]), _recipe(config, info))
        # There is no seed, and a file's place in a folder depends on what else is there.
        replicate = f"result={spellings.fingerprint(values)}"
        yield Run(_genotype(config), setup, values, replicate=replicate)


def _genotype(config: Mapping[str, Any]) -> str:
    """The genotype of a configuration. Only the edges that its inputs name are active."""
    cells: dict[str, Any] = {}
    for cell in ("normal", "reduce"):
        cells[cell], cells[f"{cell}_concat"] = [], spellings.DARTS_CONCAT
        for state, first in _FIRST_EDGE.items():
            inputs = "0_1" if state == 2 else text(config[f"{_DARTS}inputs_node_{cell}_{state}"])
            one, other = map(int, inputs.split("_"))
            cells[cell] += [
                (config[f"{_DARTS}edge_{cell}_{first + at}"], at) for at in (one, other)
            ]
    return spellings.genotype(cells)


def _recipe(config: Mapping[str, Any], info: Mapping[str, Any]) -> str | None:
    # As text, since booleans come both as such and as strings.
    settings = {
        name: str(value)
        for name, value in config.items()
        if not name.startswith((f"{_DARTS}edge_", f"{_DARTS}inputs_node_"))
    }
    settings["train_datapoints"] = str(info.get("train_datapoints", 40_000))
    standard = all(settings.get(name, value) == value for name, value in _STANDARD.items())
    if standard and settings.get("ImageAugmentation:autoaugment") != "True":
        return spellings.NASBENCH301.recipe
    cells, channels = (whole(config[_DARTS + name], name) for name in ("layers", "init_channels"))
    return f"nasbench301-{cells}cells-{channels}channels-{spellings.fingerprint(settings)}"
