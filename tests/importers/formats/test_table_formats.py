"""Every table format: what it reads, what it refuses, and its limits."""

import gzip
import io
import json
import random
import re
import zipfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nasrepo import NasrepoError
from nasrepo.importers.columns.layout import lay_out
from nasrepo.importers.formats import table_file
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import Spaces
from tests.support.native_files import CELLS, GENOTYPE
from tests.support.samples import CHAIN, A, B, C, values
from tests.support.table_files import FORMATS, ROWS, encoded, load, saved, workbook

EXPECTED = [0.70125, 0.8825, 0.915], [829_306, 1_316_346]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]


def figures(repo):
    return values(repo), values(repo, "params")


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_same_runs(lite, kind):
    assert load(lite, f"t.{kind}", encoded(kind)).runs_added == 3
    assert load(lite, "no-suffix", encoded(f"{kind}.gz")).values_added == 0
    assert figures(lite) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        *(pd.DataFrame(ROWS).to_json(orient=o) for o in ("columns", "index", "split", "table")),
        json.dumps(pl.DataFrame(ROWS).to_dict(as_series=False)),
        json.dumps({"hosts": [{"gpu": "x"}], "version": 2, "results": ROWS}),
        json.dumps({row["arch"]: {k: row[k] for k in list(row)[1:]} for row in ROWS}),
        "\ufeff" + encoded("jsonl").decode().replace("\n", "\r\n\r\n"),
        json.dumps(ROWS).replace("null", "NaN").replace("91.5", '"91.5%"'),
        f"```json\n// week 3\n{json.dumps(ROWS)}\n```\n",
    ],
)
def test_shapes_of_json(lite, content):
    load(lite, "t.json", content)
    assert figures(lite) == EXPECTED


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "polars", "pandas"])
def test_nested_values(lite, kind):
    matrix, ops = [[0, 1, 0], [0, 0, 1], [0, 0, 0]], CHAIN.split(":")[1].split(",")
    rows = [{"matrix": matrix, "ops": ops, "final": {"acc": 0.5, "note": "x"}}]
    table = {
        "polars": lambda: pl.DataFrame(rows),
        "pandas": lambda: pd.DataFrame(
            [{"matrix": np.array(matrix), "ops": ops, "final.acc": 0.5}]
        ),
    }.get(kind, lambda: saved("t", encoded(kind, rows)))()
    lite.import_table(table, lab="a", task="t", columns={"final.acc": "valid_accuracy"})
    assert lite.sql("SELECT spelling, value FROM results").rows() == [(CHAIN, 0.5)]


def test_a_field_that_only_late_records_have(lite):
    rows = [{"arch": A, "valid_accuracy": 0.5}] * 500 + [{"arch": B, "params": 7000}]
    load(lite, "t.jsonl", encoded("jsonl", rows))
    assert values(lite, "params") == [7000]


def test_single_precision_keeps_its_digits(lite):
    frame = pd.DataFrame({"arch": [A], "valid_accuracy": np.float32([0.915])})
    frame.to_parquet("t.parquet")
    for table in (frame, pl.from_pandas(frame), "t.parquet"):
        lite.import_table(table, lab="a", task="t")
    assert values(lite) == [0.915]


def test_workbooks_as_people_lay_them_out(lite):
    def dress(sheet):
        sheet.merge_cells("B4:B5")
        sheet.merge_cells("C4:C5")
        sheet["D4"].number_format = sheet["D5"].number_format = "0.0%"
        sheet["D6"].number_format = '0.0"%"'

    header = [None, "Arch", "Epochs", "Valid accuracy (%)"]
    rows = [[None, A, 12, 0.915], [None, None, None, 0.92], [None, B, None, 88.25]]
    load(lite, "t.xlsx", workbook(dress, runs=[["Week 3"], [], header, *rows], notes=[["x"]]))
    assert lite.sql("SELECT spelling, epochs, value FROM results ORDER BY value").rows() == [
        (B, None, 0.8825),
        (A, 12, 0.915),
        (A, 12, 0.92),
    ]


def test_several_sheets_need_a_choice(lite):
    content = workbook(may=GRID[:2], june=[GRID[0], *GRID[2:]])
    with pytest.raises(NasrepoError, match=r"several sheets \(may, june\)"):
        load(lite, "t.xlsx", content)
    assert [load(lite, "t.xlsx", content, sheet=s).runs_added for s in ("may", "june")] == [1, 2]


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


LINE, SEVEN_OPERATIONS = json.dumps(ROWS[0]), f"input,{'maxpool3x3,' * 5}output"
BAD = {
    "formula": ("xlsx", workbook(s=[GRID[0], [A, 1, "=90+1"]]), "row 2: .* never calculated"),
    "error": ("xlsx", workbook(s=[GRID[0], [A, 1, "#DIV/0!"]]), "row 2: .* not a number"),
    "matrix": (
        "xlsx",
        workbook(s=[["matrix", "ops", "params"], [1.001e47, SEVEN_OPERATIONS, 5]]),
        "row 2: .* rounded as a number",
    ),
    "zip": ("zip", zipped(a="arch"), "no xlsx workbook"),
    "twice": ("jsonl", f'{LINE}\n{{"arch": 1, "arch": 2}}', "row 2: .* 'arch' twice"),
    "scalar": (
        "jsonl",
        f"{LINE}\n5\n{LINE[:-5]}",
        "(?s)row 2: it is no object.*row 3: .*truncated",
    ),
    "ragged": ("json", json.dumps({"arch": [A], "params": [1, 2]}), "different lengths"),
    "tables": ("json", json.dumps({"a": ROWS, "b": ROWS}), "several tables"),
    "empty": ("json", "[]", "is empty"),
    "deep": ("json", "[" * 100_000, "nested deeper than the limit of 32"),
    "deep list": (
        "jsonl",
        f'{{"arch": "{A}", "params": {"[" * 40 + "]" * 40}}}',
        "row 1: .*nested",
    ),
    "deep object": ("jsonl", '{"a":' * 40 + "1" + "}" * 40, "row 1: .*nested"),
    "long": ("csv", "arch,params\n" + "," * 2**21, "line 2: it is longer than the limit"),
    "long record": ("jsonl", LINE + "\n" + " " * 2**21, "line 2: it is longer than the limit"),
    "wide": ("json", json.dumps([{str(n): 1} for n in range(20_000)]), "16,384 columns"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_files_change_nothing(lite, case):
    kind, content, cause = BAD[case]
    with pytest.raises(NasrepoError, match=cause):
        load(lite, f"t.{kind}", content)
    assert not Path(lite.location).exists()


def test_files_that_unpack_too_far(lite, monkeypatch):
    monkeypatch.setattr(table_file, "ALWAYS_UNPACKED", 1_000_000)
    repeated = [{"arch": A + " " * 30_000, "params": 1}] * 200
    for content in (
        gzip.compress(b" " * 2**22),
        zipped(a=" " * 2**22),
        encoded("parquet", repeated),
    ):
        with pytest.raises(NasrepoError, match="unpacks to more than"):
            load(lite, "t", content)


@pytest.mark.parametrize("kind", [*FORMATS, "csv.gz", "xlsx.gz"])
def test_damage_is_named_with_its_place(lite, kind):
    load(lite, "good.csv", f"arch,params\n{C},5000\n")
    before, content = Path(lite.location).read_bytes(), encoded(kind)
    cut = content.find(b"~1", len(content) // 2) if kind in FORMATS[:4] else len(content) // 2
    at = 60 if kind == "parquet" else cut
    for damaged in (content[:cut], content[:at] + b"\xff\x00\xfe" * 20 + content[at + 60 :]):
        with pytest.raises(NasrepoError, match=rf"^t\.{kind}") as raised:
            load(lite, f"t.{kind}", damaged)
        assert re.search(r"(row|line|byte) \d|in its|in '", str(raised.value))
    assert Path(lite.location).read_bytes() == before


def texts(name):
    layout, problems = lay_out(name, ImportSettings(), Spaces(), Metrics()), Problems(name)
    rows = [row for batch in layout.batches(silent, problems) for row in batch.rows()]
    problems.raise_if_any()
    return rows


@pytest.mark.parametrize("kind", [*FORMATS, "jsonl.gz"])
def test_random_damage_is_refused_or_read(kind):
    """No other error escapes, and what a checksum covers is never misread."""
    rng, content = random.Random(kind), encoded(kind)
    intact, refused = texts(saved(f"t.{kind}", content)), 0
    for _ in range(60):
        damaged = bytearray(content)
        at = rng.randrange(len(damaged))
        damaged[at : at + rng.randrange(3)] = rng.choices(b'\0\xff\n",{}[]9e-', k=rng.randrange(3))
        try:
            rows = texts(saved(f"t.{kind}", bytes(damaged)))
        except NasrepoError as error:
            assert f"t.{kind}" in str(error)
            refused += 1
        else:
            assert rows == intact or not kind.endswith(("xlsx", "gz"))
    assert refused > 5


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_genotype_namedtuples_import_like_their_text(lite, library):
    genotype = namedtuple("Genotype", CELLS)(**CELLS | {"normal_concat": range(2, 6)})

    def imported(arch):
        if library == "pandas":
            frame = pytest.importorskip("pandas").DataFrame({"arch": [arch], "test_accuracy": 0.97})
        else:
            frame = pl.DataFrame(
                {"arch": pl.Series([arch], dtype=pl.Object), "test_accuracy": 0.97}
            )
        return lite.import_table(frame, lab="a", task="cifar10")

    summary, as_text = imported(genotype), imported(GENOTYPE)
    assert (summary.space, summary.runs_added) == ("darts", 1)
    assert (as_text.id, as_text.already_imported) == (summary.id, True)
