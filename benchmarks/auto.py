"""The default model's ranking per label, alone and with borrowed labels."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.measuring import DATA, Figure, imported

# Scoring all other cells would change a mean by less than its last digit, at 20 times the cost.
TEST_SIZE = 20_000


def tau(row: dict[str, float]) -> str:
    return f"{row['kendall_tau']:.4f} ± {row['kendall_tau_se']:.4f}"


def run() -> Iterator[Figure]:
    repo = imported("nasbench201")
    for name, task in (("valid", "cifar10"), ("test", "cifar10"), ("valid", "cifar100")):
        repo.create_dataset(f"{task}-{name}", task=task, metric=f"{name}_accuracy", per="spelling")
    for holdout in ("rest", "twin-free"):
        sizes = [78, 156, 469, 781, 1563]
        rows = repo.evaluate(
            "cifar10-valid", score_on="cifar10-test", train_size=sizes, holdout=holdout
        )
        for row in rows.iter_rows(named=True):
            yield f"NAS-Bench-201, {row['train_size']:,} labels, {holdout}", tau(row)

    short = pl.read_csv(DATA / "nasbench201_12epochs.csv.gz").select(
        "arch", valid_accuracy="cifar100_valid"
    )
    source = repo.dataset("cifar10-valid").rows
    shuffled = source.select(
        "spelling", valid_accuracy=np.random.default_rng(0).permutation(source["label"])
    )
    for name, table, unit in (("12-epoch", short, "percent"), ("shuffled", shuffled, "fraction")):
        repo.import_table(table, lab=name, task=name, units={"valid_accuracy": unit})
        repo.create_dataset(name, task=name, per="spelling")
    for also in ((), "cifar10-valid", "12-epoch", "shuffled"):
        rows = repo.evaluate("cifar100-valid", train_size=[25, 100], also=also, holdout="rest")
        for row in rows.iter_rows(named=True):
            yield f"CIFAR-100, {row['train_size']} labels, borrowing {also or 'none'}", tau(row)

    imported("nasbench101").create_dataset("101", space="nasbench101", metric="test_accuracy")
    for size in (50, 100, 172, 212, 424, 4236):
        rows = repo.evaluate("101", train_size=size, holdout="rest", test_size=TEST_SIZE)
        yield f"NAS-Bench-101, {size:,} labels", tau(rows.row(0, named=True))
