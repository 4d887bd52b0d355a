"""The same rows in every table format, written by other programs than ours where there is one."""

import gzip
import io
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.samples import A, B, C

ROWS = [
    {"arch": A, "seed": 1, "valid_accuracy": 91.5, "params": 1316346},
    {"arch": B, "seed": 2, "valid_accuracy": 88.25, "params": None},
    {"arch": C, "seed": 3, "valid_accuracy": 70.125, "params": 829306},
]
FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if change:
        change(book.worksheets[0])
    book.save(content := io.BytesIO())
    return content.getvalue()


def encoded(kind, rows=ROWS):
    if kind.endswith(".gz"):
        return gzip.compress(encoded(kind[:-3], rows), mtime=0)
    if kind == "xlsx":
        return workbook(results=[list(rows[0]), *(list(row.values()) for row in rows)])
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), write_page_checksum=True)
        return file.getvalue()
    if kind == "json":
        return json.dumps(rows, indent=1).encode()
    if kind == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    return pd.DataFrame(rows).to_csv(index=False, sep={"csv": ",", "tsv": "\t"}[kind]).encode()


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def load(repo, name, content, **options):
    return repo.import_table(saved(name, content), **{"lab": "a", "task": "cifar10", **options})
