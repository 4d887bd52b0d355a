"""NAS-Bench-Suite-Zero: an accuracy and zero-cost proxies for each cell, keyed by tuples."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from nasrepo.importers.native import spellings
from nasrepo.importers.native.base import File, Reader, Run, StatedProtocol
from nasrepo.importers.native.checked_numbers import number, whole
from nasrepo.importers.native.memory import load_json
from nasrepo.importers.native.naslib import evaluation_role
from nasrepo.importers.units import PERCENT, Accuracies
from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces.nasbench201 import EDGES, OPERATIONS, spell_genes

MAX_PROXIES = 100
_CITATION = "Krishnakumar et al., NAS-Bench-Suite-Zero, 2022"
# The suite did not train its DARTS cells, but asked NAS-Bench-301's surrogate model.
_SURROGATE = spellings.NASBENCH301._replace(recipe="nasbench301-surrogate")
_PREDICTED = (
    "Its accuracies are a surrogate model's predictions, so they are stored apart from measured "
    f"ones, under the recipe {_SURROGATE.recipe}."
)
_START = re.compile(rb'\s*\{\s*"[^"]*"\s*:\s*\{\s*"(\([0-9(), ]*\))"\s*:\s*\{')
_OPERATIONS_101 = ("input", "output", "maxpool3x3", "conv1x1-bn-relu", "conv3x3-bn-relu")
# Neither the edges nor the operations are in the official order.
_EDGES_201 = ((0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3))
_OPERATIONS_201 = ("skip_connect", "none", "nor_conv_3x3", "nor_conv_1x1", "avg_pool_3x3")


def readers(file: File) -> Iterator[Reader]:
    if start := _START.match(file.head):
        key = start[1].decode()
        # Six numbers also spell NAS-Bench-101's cell of two vertices, but the file has larger ones.
        longer = re.search(rb'"\(([0-9]+, ?){6,}[0-9]+\)"', file.head)
        space = "darts" if "((" in key else "nasbench101" if longer else "nasbench201"
        name = "NAS-Bench-Suite-Zero file"
        if space == "darts":
            name += " with predicted accuracies"
        yield Reader(
            *(file, name, space, partial(_rows, space), _CITATION),
            unread=["id", "time"],
            summary="suite-zero",
            n_runs=None,
        )


def _rows(space: str, file: File) -> Iterator[Run]:
    spell = _SPELLERS[space]
    proxies: set[str] = set()
    for dataset, records in load_json(file, file.path).items():
        file.place = f"dataset {quote(dataset)}"
        setup, role = _setup(file, space, dataset)
        scale = 100 if space != "nasbench101" or _are_percent(file, setup, records) else 1
        for key, record in file.entries(records):
            values = {
                f"proxy_{normal_name(name)}": proxy["score"]
                for name, proxy in record.items()
                if isinstance(proxy, dict)
            }
            for name in values.keys() - proxies:
                proxies.add(name)
                if len(proxies) > MAX_PROXIES or not re.fullmatch(r"\w{,60}", name):
                    raise file.error(f"{quote(name)} is no name, or over {MAX_PROXIES} proxies")
            accuracy = {f"{role}_accuracy": number(record["val_accuracy"]) / scale}
            if not re.fullmatch(r"\([0-9(), ]*\)", key):
                raise file.error("its key is not a tuple of numbers")
            cell = spell(json.loads(key.replace("(", "[").replace(")", "]")))
            if space == "darts":
                file.remark(_PREDICTED)
                yield Run(cell, setup, values)
                yield Run(cell, _SURROGATE, accuracy)
            else:
                yield Run(cell, setup, values | accuracy)


def _are_percent(file: File, setup: StatedProtocol, records: Any) -> bool:
    """Whether the accuracies are percent. For NAS-Bench-101 that depends on NASLib's version."""
    accuracies = Accuracies("valid_accuracy")
    written = [number(record["val_accuracy"]) for _, record in file.entries(records)]
    accuracies.add(Protocol.of("", *setup), np.array(written))
    return accuracies.evident_unit == PERCENT


def _setup(file: File, space: str, dataset: str) -> tuple[StatedProtocol, str]:
    if space == "nasbench201" and dataset.lower() in ("cifar10", "cifar100", "imagenet16-120"):
        dataset = "cifar10-valid" if dataset == "cifar10" else dataset
        return spellings.nasbench201_setup(dataset, 200), evaluation_role(file, dataset)
    if dataset == "cifar10":
        return spellings.NASBENCH301 if space == "darts" else spellings.nasbench101_setup(
            108
        ), "valid"
    raise file.error(
        "this is no task of NAS-Bench-101, 201 or 301, the suite's spaces that can be stored"
    )


def _nasbench101(numbers: list[Any]) -> str:
    size = isqrt(len(numbers))
    whole(len(numbers), "the length of the key", size * size + size, size * size + size)
    codes = (whole(code, "an operation", 0, 4) for code in numbers[size * size :])
    return spellings.nasbench101_cell(numbers[: size * size], (_OPERATIONS_101[c] for c in codes))


def _nasbench201(numbers: list[Any]) -> str:
    whole(len(numbers), "the length of the key", len(EDGES), len(EDGES))
    names = [_OPERATIONS_201[whole(code, "an operation", 0, 4)] for code in numbers]
    return spell_genes(OPERATIONS.index(names[_EDGES_201.index(edge)]) for edge in EDGES)


_SPELLERS: dict[str, Callable[[list[Any]], str]] = {
    "nasbench101": _nasbench101,
    "nasbench201": _nasbench201,
    "darts": spellings.compact_genotype,
}
