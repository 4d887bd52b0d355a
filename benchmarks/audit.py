"""The audit on the real tables, and on a second lab's real table with mistakes planted in it."""

import shutil
from collections.abc import Iterator

import polars as pl

import nasrepo
from benchmarks.measuring import DATA, MAPS, Figure, timed
from tests.support.samples import MACRO

MISTAKES = ("unit", "copied", "shuffled")
SIZES_AND_SEEDS = ((50, 5), (500, 3), (15_625, 1))
OWN, FIRST_LABS = pl.col("baseline_accuracy"), pl.col("cifar10_test")
MILLIONS = pl.col("cifar10_params_m")
UNITS = {"test_accuracy": "percent", "params": "millions"}
# name: the check that should fire, the accuracy column in percent, the parameters in millions
PLANTED = {
    "nothing": (None, OWN, MILLIONS),
    "fractions as percent": ("unit", OWN / 100, MILLIONS),
    "parameters in thousands as millions": ("unit", OWN, MILLIONS * 1000),
    "error rates": ("unit", 100 - OWN, MILLIONS),
    "the other lab's column": ("copied", FIRST_LABS, MILLIONS),
    "the same, rounded": ("copied", FIRST_LABS.round(2), MILLIONS),
    "shuffled rows": ("shuffled", OWN.shuffle(0), MILLIONS),
    "rows off by one": ("shuffled", OWN.shift(1), MILLIONS),
}


def run() -> Iterator[Figure]:
    yield from _clean()
    both = pl.read_csv(DATA / "nasbench201.csv.gz").join(
        pl.read_csv(DATA / "nasbench201_analog_lab.csv.gz"), on="arch", maintain_order="left"
    )
    first = both.select("arch", test_accuracy=FIRST_LABS)
    nasrepo.open("first.db").import_table(first, lab="first", task="cifar10")
    for name, (check, accuracy, size) in PLANTED.items():
        tallies = []
        for rows, seeds in SIZES_AND_SEEDS:
            right = 0
            for seed in range(seeds):
                repo = nasrepo.open(shutil.copy("first.db", "trial.db"))
                table = both.sample(rows, seed=seed).select(
                    "arch", test_accuracy=accuracy, params=size
                )
                try:
                    repo.import_table(table, lab="second", task="cifar10", units=UNITS)
                except nasrepo.NasrepoError:  # the import itself refuses the grossest slips
                    right += check == "unit"
                    continue
                found = repo.audit(check=MISTAKES)["check", "lab"].rows()
                right += set(found) == ({(check, "second")} if check else set())
            tallies.append(f"{right} of {seeds} with {rows:,} rows")
        yield f"planted: {name}", f"{check or 'none'}, and only that, in {', '.join(tallies)}"


def _clean() -> Iterator[Figure]:
    repo = nasrepo.open("clean.db")
    repo.add_space(MACRO)
    mapped = {each.stem for each in MAPS.iterdir()} - {"nasbench101"}
    tables = [each for each in sorted(DATA.glob("*.gz")) if each.name.partition(".")[0] in mapped]
    for table in tables:
        name = table.name.partition(".")[0]
        repo.import_table(table, lab=name, map=MAPS / f"{name}.toml")
    found = []
    seconds = timed(lambda: found.append(repo.audit()))
    mistakes = found[0].filter(pl.col("check").is_in(MISTAKES))
    yield (
        f"{len(tables)} clean tables",
        f"{len(mistakes)} unit, copied or shuffled, in {seconds:.1f} s",
    )
    (row,) = (
        found[0]
        .filter(
            check="agreement",
            protocol="cifar10/-/-@nasbench201_analog_lab",
            other_protocol="cifar10/200/standard",
        )
        .to_dicts()
    )
    yield (
        "the two real labs",
        f"offset {100 * row['offset']:+.2f} points, "
        f"Spearman {row['spearman']:.4f} over {row['count']:,} spellings",
    )
