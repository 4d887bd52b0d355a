"""What schema 0005 stored of searches and pulls, before and after its upgrade."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

import nasrepo
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import get_space
from nasrepo.repo_core.writing.records import Provenance, cell_rows
from tests.migrations.test_schema import at_first_revision
from tests.support.samples import A, values

SECRETS = ("sk-0123", "gpu-node-7")
SPACE = get_space("nasbench201")


def insert(table, **row):
    def literal(value):
        return f"'{value}'".replace(":", r"\:") if isinstance(value, str) else json.dumps(value)

    literals = ", ".join(map(literal, row.values()))
    return f"INSERT INTO nr_{table} ({', '.join(row)}) VALUES ({literals})"


def signed(table, day=1, **row):
    return insert(table, created_by="someone", created_at=f"2026-01-0{day}", **row)


def an_import(name, day):
    digest = Provenance(name, name, "a", SPACE, {}).digest
    ids = {"lab_id": 1, "space_id": 1, "n_rows": 1, "is_partial": False}
    return signed("import", day, digest=digest, source=name, sha256=name, mapping="{}", **ids)


@pytest.fixture
def old(location):
    """A script's two answers, a stale step, and a pull between imports of its own."""
    cell = cell_rows(SPACE, identify(SPACE, [A])).row(0, named=True)
    digest, _ = cell.pop("digest"), cell.pop("spelling")
    sizes = {"n_vertices": len(cell["operations"]), "n_edges": len(cell["edges"]) // 3}
    answer = {"a": 1, "argv": [f"--key={SECRETS[0]}"], "on": SECRETS[1]}
    environment = json.dumps({"command": ["x", SECRETS[0]], "host": SECRETS[1], "answer": answer})
    run = {"spelling_id": 1, "protocol_id": 1, "lab_id": 1, "is_mean": False}
    value = {"metric_id": 1, "import_id": 1, "tolerance": 0, "n_runs": 1, "source_row": 0}
    plan = Plan(SPACE.name, ["valid_accuracy"], ["t/1/r"], "random", 0, f"command:x {SECRETS[0]}")
    ids = {"space_id": 1, "metric_id": 1, "protocol_id": 1, "lab_id": 1}
    step = {"search_id": 1, "spelling": A}
    at_first_revision(
        location,
        insert("lab", name="a"),
        signed("space", name=SPACE.name),
        *(insert("operation", space_id=1, code=n, name=o) for n, o in enumerate(SPACE.vocabulary)),
        signed("task", name="t"),
        signed("protocol", name="t/1/r", task_id=1, epochs=1, recipe="r"),
        signed(
            "metric", name="valid_accuracy", unit="fraction", higher_is_better=True, is_cost=False
        ),
        *map(an_import, ("own", "pulled", "pulled too", "later"), (3, 4, 1, 6)),
        signed("event", 5, action="pull", subject="x.db", detail="2 imports, 7 runs"),
        insert("coverage", import_id=1, protocol_id=1, metric_id=1),
        insert("architecture", id=1, space_id=1, **cell, **sizes),
        insert("spelling", id=1, architecture_id=1, digest=digest, text=A, import_id=1),
        insert("run", id=1, replicate="u", environment=environment, **run),
        insert("run", id=2, replicate="v", environment=environment, failure="died: sk-0123", **run),
        insert("measurement", run_id=1, value=0.9, **value),
        insert("measurement", run_id=2, value=0.1, **value),
        signed("search", uuid="s", name="s", settings=json.dumps(asdict(plan)), **ids),
        insert("proposal", step=1, key=cell["key"], status="told", value=0.99, **step),
        insert("proposal", step=2, key="k", status="pending", worker="gpu-node-7/1 2 3", **step),
        insert(
            "proposal", step=3, key="l", status="failed", failure="the command x: sk-0123", **step
        ),
        revision="0005",
    )
    return nasrepo.open(location)


def test_a_pull_from_it_brings_no_command_or_host(old, lite):
    lite.pull(old)
    assert values(lite) == [0.1, 0.9]
    assert not any(each.encode() in Path(lite.location).read_bytes() for each in SECRETS)


def test_the_upgrade(old):
    old.upgrade()
    stored = str(old.sql("SELECT * FROM nr_run, nr_search, nr_proposal").rows())
    assert not any(each in stored for each in SECRETS)
    assert old.sql("SELECT DISTINCT environment FROM nr_run").item() == '{"answer": {"a": 1}}'
    pulled = old.sql("SELECT source FROM nr_import WHERE is_pulled ORDER BY 1")
    assert pulled["source"].to_list() == ["pulled", "pulled too"]
    assert old.searches()["best"].item() == 0.9
    assert old.verify().is_empty()
