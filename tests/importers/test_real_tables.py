"""The real tables, each with its map file. `test_import` has the two largest."""

import tomllib
from decimal import Decimal

import polars as pl
import pytest

from tests.support.samples import MAPS, ROOT

SHIFTS = {"percent": -2}
NAMES = (
    "nasbench101_full_records_sample.csv",
    "nasbench201_12epochs.csv.gz",
    "nasbench201_analog_lab.csv.gz",
    "nasbench201_hw_cifar10.csv.gz",
    "nasbench_macro.csv.gz",
    "darts_cdp100.jsonl.gz",
    "darts_yang214.jsonl.gz",
    "darts_named.jsonl",
)


def source_rows(path):
    """As polars reads the file, with each row's cell in `arch`."""
    if ".csv" in path.name:
        rows = pl.read_csv(path, infer_schema=False)
        return (
            rows if "arch" in rows else rows.with_columns(arch=rows["matrix"] + ":" + rows["ops"])
        )
    rows = pl.read_ndjson(path, infer_schema_length=None)
    genotypes = [
        "Genotype({})".format(
            ", ".join(
                f"{cell}={[(name, int(source)) for name, source in row[cell]]}, "
                f"{cell}_concat={row[f'{cell}_concat']}"
                for cell in ("normal", "reduce")
            )
        )
        for row in rows.iter_rows(named=True)
    ]
    return rows.with_columns(arch=pl.Series(genotypes))


@pytest.mark.parametrize("name", NAMES)
def test_every_mapped_value_comes_back(lite, data, name):
    map_file = MAPS / f"{name.split('.')[0]}.toml"
    mapped = tomllib.loads(map_file.read_text())
    if "macro" in name:
        lite.add_space(ROOT / "docs" / "spaces" / "macro.toml")
    summary = lite.import_table(data / name, lab="a", map=map_file)
    source = source_rows(data / name)
    assert (summary.rows_read, summary.remarks) == (len(source), [])
    space = lite._store.known_spaces().get(mapped["space"])
    spellings = space.parse(source["arch"].to_list()).spellings
    results, curves = (lite.sql(f"SELECT * FROM {view}") for view in ("results", "curves"))

    for header, entry in mapped["columns"].items():
        own = mapped | ({"metric": entry} if isinstance(entry, str) else entry)
        stored = (curves if "curve" in own else results).filter(
            pl.col("recipe").eq_missing(pl.lit(own.get("recipe"), pl.String)),
            pl.col("run").str.ends_with(
                f"#{own['run']}" if "run" in own else "mean" if "n_runs" in own else ""
            ),
            metric="best_" * own.get("best", 0) + own["metric"],
            task=own["task"],
        )
        expected = [
            (spelling, float(Decimal(str(text)).scaleb(SHIFTS.get(own.get("unit"), 0))))
            for spelling, cell in zip(spellings, source[header].to_list(), strict=True)
            for text in (cell if isinstance(cell, list) else [cell])
            if text is not None and float(text) != own.get("missing")
        ]
        assert expected
        assert sorted(stored["spelling", "value"].rows()) == sorted(expected)


def test_spot_values(lite, data):
    for name in ("darts_named.jsonl", "darts_yang214.jsonl.gz"):
        lite.import_table(data / name, lab="a", map=MAPS / f"{name.split('.')[0]}.toml")
    assert sorted(lite.show("DARTS_V2").results["value"]) == [0.9724, 3_349_342]
    ends = """SELECT count(*) FROM results r JOIN curves c ON c.run = r.run AND c.value = r.value
              WHERE r.metric = 'test_accuracy' AND c.epoch = 600"""
    assert lite.sql(ends).item() == 214


def test_a_second_labs_tuples_name_the_same_cells(lite, data):
    rows = pl.read_csv(data / "nasbench201_analog_lab.csv.gz", infer_schema=False).head(500)
    lite.import_table(
        # As a spreadsheet would save them: without their leading zeros.
        rows.select(arch=pl.col("analog_tuple").cast(pl.Int64), name="arch"),
        lab="a",
        space="nasbench201",
        operations="skip_connect,none,nor_conv_3x3,nor_conv_1x1,avg_pool_3x3",
        edges="01,02,03,12,13,23",
    )
    assert lite.sql("SELECT count(*) FROM aliases WHERE alias = spelling").item() == 500
