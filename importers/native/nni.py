"""NNI's SQLite files of NAS-Bench-101, NAS-Bench-201 and NDS."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import Any

from nasrepo.importers.native import nats, nds, spellings
from nasrepo.importers.native.base import MAX_EPOCHS, File, Reader, Run, StatedProtocol
from nasrepo.importers.native.checked_numbers import (
    epoch_count,
    millions,
    number,
    percent,
    series,
    text,
    whole,
)
from nasrepo.repo_core.db import nni_tables
from nasrepo.repo_core.db.nni_tables import NniTrial
from nasrepo.repo_core.spaces.nasbench201 import EDGES, OPERATIONS, spell_genes

_GENES = {name.removeprefix("nor_"): gene for gene, name in enumerate(OPERATIONS)}
# NNI fills every column, with copies where a dataset lacks the set; these name the originals.
_COLUMN_OF_SET = {"x-valid": "valid", "x-test": "test", "ori-test": "ori_test"}


def readers(file: File) -> Iterator[Reader]:
    if not file.head.startswith(b"SQLite format 3\0"):
        return
    file.place = "in its list of tables"
    prefixes = nni_tables.prefixes(file.path)
    if not prefixes & _BENCHMARKS.keys():
        raise file.error("this SQLite file has no tables of NNI's NAS-Bench-101, 201 or NDS")
    for prefix, (name, space, citation, runs) in _BENCHMARKS.items():
        if prefix in prefixes:
            yield Reader(
                file, f"NNI's {name} database", space, partial(_rows, prefix, runs), citation
            )


_Runs = Callable[[File, NniTrial, list[NniTrial]], Run | None]


def _rows(prefix: str, read: _Runs, file: File) -> Iterator[Run]:
    file.place = "before its first trial"
    trials = nni_tables.trials(file.path, prefix, file.progress)
    for _, group in groupby(trials, lambda trial: trial.config["id"]):
        repeats = list(group)
        for trial in repeats:
            file.place = f"trial {trial.stats['id']}"
            if run := read(file, trial, repeats):
                yield run
        file.place = f"after {file.place}"


def _figures(trial: NniTrial, columns: Mapping[str, str]) -> tuple[dict[str, Any], tuple[int, ...]]:
    """The curves of the metrics in these columns, and their epochs."""
    epochs = tuple(whole(row["current_epoch"], "an epoch", 0, MAX_EPOCHS) for row in trial.epochs)
    if len(set(epochs)) < len(epochs):
        raise ValueError("it has two rows for one epoch")
    curves = {
        metric: series(row[column] for row in trial.epochs) / (100 if "acc" in column else 1)
        for metric, column in columns.items()
    }
    return curves, epochs


def _finals(trial: NniTrial, columns: Mapping[str, str], prefix: str = "") -> dict[str, Any]:
    return {
        metric: number(trial.stats[prefix + column]) / (100 if "acc" in column else 1)
        for metric, column in columns.items()
    }


def _nasbench101(file: File, trial: NniTrial, repeats: list[NniTrial]) -> Run:
    config, arch = trial.config, json.loads(trial.config["arch"])
    size = whole(config["num_vertices"], "num_vertices", 2, 7)
    sources = [set(), *(set(arch[f"input{vertex}"]) for vertex in range(1, size))]
    if not all(each <= set(range(size)) for each in sources):
        raise file.error("its cell has an input that is no vertex")
    cell = spellings.nasbench101_cell(
        (int(source in each) for source in range(size) for each in sources),
        ["input", *(arch[f"op{vertex}"] for vertex in range(1, size - 1)), "output"],
    )
    columns = {f"{part}_accuracy": f"{part}_acc" for part in ("train", "valid", "test")}
    columns["train_time"] = "training_time"
    values = _finals(trial, columns) | {"params": millions(trial.stats["parameters"])}
    # NNI took the seconds for minutes and multiplied them; the intermediate ones it left alone.
    values["train_time"] /= 60
    setup = spellings.nasbench101_setup(epoch_count(config["num_epochs"]))
    aliases = {"module_hash": text(config["hash"])}
    return Run(cell, setup, values, *_figures(trial, columns), aliases=aliases)


def _nasbench201(file: File, trial: NniTrial, repeats: list[NniTrial]) -> Run:
    config, stats, arch = trial.config, trial.stats, json.loads(trial.config["arch"])
    roles = {"train": "train"} | {
        role: _COLUMN_OF_SET[name] for name, role in nats.evaluation_sets(config["dataset"]).items()
    }
    columns = {f"{role}_accuracy": f"{column}_acc" for role, column in roles.items()}
    columns |= {f"{role}_loss": f"{column}_loss" for role, column in roles.items()}
    costs = next((each.stats for each in repeats if each.stats["seed"] == nats.TRUSTED_SEED), stats)
    values = _finals(trial, columns) | {
        "params": millions(costs["parameters"]),
        "flops": millions(costs["flops"]),
        "train_time": stats["training_time"],
        "latency@gpu": 1000 * number(stats["latency"]),
    }
    cell = spell_genes(_GENES[arch[f"{source}_{target}"]] for source, target in EDGES)
    setup = spellings.nasbench201_setup(config["dataset"], epoch_count(config["num_epochs"]))
    return Run(cell, setup, values, *_figures(trial, columns), whole(stats["seed"], "the seed"))


def _nds(file: File, trial: NniTrial, repeats: list[NniTrial]) -> Run | None:
    config, stats = trial.config, trial.stats
    if config["model_family"] != "nas_cell":
        file.remark(nds.NOT_CELLS)
        return None
    net, spec = json.loads(config["model_spec"]), json.loads(config["cell_spec"])
    cells = {name: spec[name] for name in ("normal_concat", "reduce_concat")}
    for cell in ("normal", "reduce"):
        nodes = range(whole(net[f"num_nodes_{cell}"], "the number of nodes", 1, 256))
        if f"{cell}_{nodes[-1]}_op_x" not in spec:
            file.remark(
                "NNI cut each reduction cell to its normal cell's length; runs that lost nodes "
                "this way are left out. NDS's own files have them."
            )
            return None
        cells[cell] = [
            (spec[f"{cell}_{node}_op_{side}"], spec[f"{cell}_{node}_input_{side}"])
            for node in nodes
            for side in "xy"
        ]
    columns = {
        "train_accuracy": "train_acc",
        "test_accuracy": "test_acc",
        "train_loss": "train_loss",
    }
    values = _finals(trial, columns, "final_") | {
        "best_test_accuracy": percent(stats["best_test_acc"]),
        "params": millions(stats["parameters"]),
        "flops": millions(stats["flops"]),
        "iteration_time": stats["iter_time"],
    }
    recipe = nds.recipe(net, config["base_lr"], config["weight_decay"])
    setup = StatedProtocol(text(config["dataset"]), epoch_count(config["num_epochs"]), recipe)
    seed = whole(stats["seed"], "the seed")
    return Run(spellings.genotype(cells), setup, values, *_figures(trial, columns), seed)


_BENCHMARKS: dict[str, tuple[str, str, str, _Runs]] = {
    "nb101": ("NAS-Bench-101", "nasbench101", spellings.NASBENCH101_CITATION, _nasbench101),
    "nb201": ("NAS-Bench-201", "nasbench201", spellings.NASBENCH201_CITATION, _nasbench201),
    "nds": ("NDS", "darts", nds.CITATION, _nds),
}
