"""NASLib's pickles of NAS-Bench-101, 201 and 301."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from nasrepo.importers.native import pickle_files, spellings
from nasrepo.importers.native.base import File, Reader, Run
from nasrepo.importers.native.checked_numbers import (
    epoch_count,
    last,
    millions,
    number,
    series,
    text,
)
from nasrepo.importers.native.tfrecord import STATE

_STATE_KEYS = ("training_time", "train_accuracy", "validation_accuracy", "test_accuracy")
LEAKED = (
    "Outside CIFAR-10, NASLib's validation accuracy may include the test images, so it is stored "
    "as heldout_accuracy."
)


def readers(file: File) -> Iterator[Reader]:
    # NASLib does not say which seeds its one curve a cell stands for.
    summarised = partial(Reader, file, summary="naslib", n_runs=None)
    if pickle_files.holds(file, b"module_adjacency", b"final_validation_accuracy"):
        citation = spellings.NASBENCH101_CITATION
        yield Reader(file, "NASLib's NAS-Bench-101 pickle", "nasbench101", _nasbench101, citation)
    elif pickle_files.holds(file, b"eval_acc1es", b"cost_info"):
        citation = spellings.NASBENCH201_CITATION
        yield summarised("NASLib's NAS-Bench-201 pickle", "nasbench201", _nasbench201, citation)
    elif pickle_files.holds(file, b"val_accuracies"):
        citation = spellings.NASBENCH301_CITATION
        yield summarised("NASLib's NAS-Bench-301 pickle", "darts", _nasbench301, citation)


def evaluation_role(file: File, dataset: str) -> str:
    """NASLib answers validation and test queries from one curve, which is never the test set's.

    NAS-Bench-201 has a whole curve on validation images only for `cifar10-valid`.
    """
    if dataset == "cifar10-valid":
        return "valid"
    file.remark(LEAKED)
    return "heldout"


def _nasbench101(file: File) -> Iterator[Run]:
    for module_hash, (fixed, computed) in file.entries(pickle_files.load(file)):
        cell, aliases = spellings.module_cell(fixed), {"module_hash": text(module_hash)}
        for budget, repeats in computed.items():
            setup, epochs = spellings.nasbench101_setup(epoch_count(budget)), epoch_count(budget)
            for run in repeats:
                curves = {
                    metric: series((run.get(f"halfway_{key}"), run[f"final_{key}"]))
                    for metric, key in zip(STATE, _STATE_KEYS, strict=True)
                }
                values = {"params": fixed["trainable_parameters"], **_finals(curves)}
                yield Run(cell, setup, values, curves, (epochs // 2, epochs), aliases=aliases)


def _nasbench201(file: File) -> Iterator[Run]:
    for cell, datasets in file.entries(pickle_files.load(file)):
        for dataset, result in datasets.items():
            setup, role = spellings.nasbench201_setup(dataset, 200), evaluation_role(file, dataset)
            curves = {
                "train_accuracy": series(result["train_acc1es"]) / 100,
                "train_loss": series(result["train_losses"]),
                f"{role}_accuracy": series(result["eval_acc1es"]) / 100,
                f"{role}_loss": series(result["eval_losses"]),
            }
            costs = result["cost_info"]
            values = _finals(curves) | {
                "params": millions(costs["params"]),
                "flops": millions(costs["flops"]),
                "train_time": 200 * number(costs["train_time"]),
                "latency@gpu": 1000 * number(costs["latency"]),
            }
            yield Run(text(cell), setup, values, curves)


def _nasbench301(file: File) -> Iterator[Run]:
    for compact, result in file.entries(pickle_files.load(file)):
        curves = {
            "valid_accuracy": series(result["val_accuracies"]) / 100,
            "train_loss": series(result["train_losses"]),
        }
        values = _finals(curves) | {"train_time": result["runtime"]}
        yield Run(spellings.compact_genotype(compact), spellings.NASBENCH301, values, curves)


def _finals(curves: Mapping[str, Any]) -> dict[str, Any]:
    return {metric: last(points) for metric, points in curves.items()}
