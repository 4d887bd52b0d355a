"""Small JSON files must not take a machine's memory, and real tables must still import."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from nasrepo import NasrepoError
from nasrepo.importers.formats.json_table import JsonTable
from nasrepo.importers.formats.table_file import TableFile
from nasrepo.repo_core.files import json_memory
from tests.support.samples import A, synthetic_results

TINY_VALUES = ["[]", "{}", '""', "[0]", "0.5", "10", '{"a":0}', "[[[]]]"]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(json_memory, "ALWAYS_ALLOWED", 100_000)
    monkeypatch.setattr(json_memory, "CHUNK", 10_000)


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def open_json(name):
    return JsonTable(TableFile(name), lambda header: "arch" in header)


@pytest.mark.parametrize("value", TINY_VALUES)
@pytest.mark.parametrize("name", ["t.json", "t.json.gz", "t.jsonl.gz"])
def test_a_file_of_tiny_values_is_refused(lite, name, value):
    values = ",".join([value] * 1000)
    row = f'{{"arch":"{A}","notes":[{values}]}}'
    text = "\n".join([row] * 300) if "jsonl" in name else f"[{','.join([values] * 300)}]"
    Path(name).write_bytes(gzip.compress(text.encode()) if ".gz" in name else text.encode())
    with pytest.raises(NasrepoError, match=r"so many small values.*the limit for its size"):
        lite.import_table(name, lab="a", task="cifar10")


@pytest.mark.parametrize("value", [*TINY_VALUES, "0", '"ab"', "true", '"\U0001f600"'])
def test_the_estimate_is_not_far_under_the_memory_taken(value):
    text = f'{{"arch":"x","notes":[{",".join([value] * 50_000)}]}}'
    estimate = json_memory.parsed_size([text.encode()], limit=10**12)
    assert peak_memory(lambda: json.loads(text)) < 1.2 * estimate


def test_a_benchmarks_own_json_is_checked_too(lite):
    text = '{"optimized_hyperparamater_config": {}, "info": [' + "[]," * 100_000 + "[]]}"
    Path("results_1.json").write_text(text)
    with pytest.raises(NasrepoError, match="so many small values"):
        lite.import_table("results_1.json", lab="a")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_real_table_with_nested_matrices_imports(lite, indent):
    records = []
    for arch, accuracy, _ in synthetic_results("nasbench101", 300).iter_rows():
        digits, operations = arch.split(":")
        size = operations.count(",") + 1
        matrix = [list(map(int, digits[at : at + size])) for at in range(0, len(digits), size)]
        records.append({"matrix": matrix, "ops": operations.split(","), "test_accuracy": accuracy})
    text = json.dumps(records, indent=indent, separators=(",", ":"))
    Path("t.json.gz").write_bytes(gzip.compress(text.encode()))
    assert lite.import_table("t.json.gz", lab="a", task="cifar10").rows_read == 300


def test_json_lines_keep_no_value_of_an_earlier_line():
    lists = ",".join(["[]"] * 3000)
    Path("t.jsonl").write_text("".join(f'{{"arch":"x","f{n}":[{lists}]}}\n' for n in range(100)))
    assert peak_memory(lambda: open_json("t.jsonl")) < 8_000_000


def test_columns_do_not_become_records_all_at_once():
    Path("t.json").write_text(json.dumps({"arch": [0] * 60_000}))
    assert peak_memory(lambda: open_json("t.json")) < 6_000_000


def test_a_long_outer_name_is_not_repeated_without_end(lite):
    record = {"arch": A, "x" * 100_000: dict.fromkeys(map(str, range(1000)), 0)}
    Path("t.json").write_text(json.dumps([record]))
    with pytest.raises(NasrepoError, match="names of its fields have more than"):
        lite.import_table("t.json", lab="a", task="cifar10")
