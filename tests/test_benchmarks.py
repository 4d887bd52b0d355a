"""The benchmarks take hours, so the tests only check that each loads and is in the manual."""

from importlib import import_module
from pathlib import Path

import pytest

FILES = sorted(Path(__file__).parents[1].glob("benchmarks/[!_]*.py"))


def test_every_benchmark_loads_and_is_in_the_manual():
    pytest.importorskip("torch")
    modules = [import_module(f"benchmarks.{file.stem}") for file in FILES]
    manual = (FILES[0].parents[1] / "docs").glob("*.md")
    text = "".join(page.read_text("utf-8") for page in manual)
    names = [each.__name__.partition(".")[2] for each in modules if hasattr(each, "run")]
    assert names
    assert [name for name in names if f"{name}`" not in text] == []
