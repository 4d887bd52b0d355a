"""Fuzz a table reader with atheris: python -m tests.support.fuzz_tables FORMAT [-max_total_time=60]

FORMAT is one of `FORMATS`, or `tuples`. Any error but a NasrepoError is a finding.
"""

import contextlib
import io
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nasrepo.importers"]):
    from nasrepo.importers.columns.results_table import ResultsTable
    from nasrepo.importers.formats import parquet_table, workbook_table  # noqa: F401 (else loaded uninstrumented)
    from nasrepo.importers.settings import ColumnSettings, ImportSettings

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.queries.earlier_units import EarlierUnits
from nasrepo.repo_core.spaces import Spaces
from tests.support.table_files import ROWS, encoded

SHEET = "xl/worksheets/sheet1.xml"
EXTRA = {"curve": [10.5, 50], "metric": "flops", "value": 7, "n_runs": 3, "run": "x", "name": "n"}


def with_sheet(workbook, sheet):
    """A changed sheet under a right checksum, or the fuzzer would never get past that."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in workbook.namelist():
            archive.writestr(name, sheet if name == SHEET else workbook.read(name))
    return content.getvalue()


def main(kind, folder):
    rows = [row | EXTRA | {"curve": "[1, 2]"} if kind == "xlsx" else row | EXTRA for row in ROWS]
    options = {"task": "cifar10", "columns": {"curve": ColumnSettings("train_loss", curve=True)}}
    if kind == "tuples":
        kind, rows = "csv", [row | {"arch": "(4, 0, 3, 1, 4, 3)"} for row in rows]
        options |= {"space": "nasbench201", "tuples": "naslib"}
    seed = encoded(kind, rows)
    workbook = zipfile.ZipFile(io.BytesIO(seed)) if kind == "xlsx" else None
    (corpus := folder / "corpus").mkdir()
    (corpus / "seed").write_bytes(workbook.read(SHEET) if workbook else seed)

    def read(content):
        path = folder / f"t.{kind}"
        path.write_bytes(with_sheet(workbook, content) if workbook else content)
        with contextlib.suppress(NasrepoError):
            ResultsTable(
                path, "a", ImportSettings(**options), Spaces(), Metrics(), EarlierUnits()
            ).read(silent)

    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], read)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
