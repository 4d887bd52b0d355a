"""HAAP's extracts of NAS-Bench-101: three-run means, and no validation accuracy."""

from collections.abc import Iterator

from nasrepo.importers.native import pickle_files
from nasrepo.importers.native.base import File, Reader, Run
from nasrepo.importers.native.spellings import NASBENCH101_CITATION, module_cell, nasbench101_setup


def readers(file: File) -> Iterator[Reader]:
    if pickle_files.holds(file, b"fixed_metrics", b"final_test_accuracy"):
        name, citation = "HAAP extract", NASBENCH101_CITATION
        yield Reader(file, name, "nasbench101", _rows, citation, summary="mean", n_runs=3)


def _rows(file: File) -> Iterator[Run]:
    for _, entry in file.entries(pickle_files.load(file)):
        values = {
            "test_accuracy": entry["final_test_accuracy"],
            "train_time": entry["final_training_time"],
            "params": entry["fixed_metrics"]["trainable_parameters"],
        }
        yield Run(module_cell(entry["fixed_metrics"]), nasbench101_setup(108), values)
