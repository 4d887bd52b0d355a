"""Real processes: many at once, interrupted and killed."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from tests.support.samples import NASREPO, ROOT, synthetic_results

# Stops inside the merge, with rows written and not yet committed.
PAUSED_IMPORT = """
import sys, time
from nasrepo.repo_core.db.backends import sqlite
sqlite._CACHE_KIB = 64  # so that the file itself is changed before the commit
from nasrepo.commands import terminal
def pause(self, stage, done, total):
    if stage == "Merging" and done == total - 1:
        print("paused", flush=True)
        time.sleep(60)
terminal.ProgressBar.__call__ = pause
from nasrepo import cli
cli.main(sys.argv[1:])
"""


def test_sixteen_importers_on_a_new_repository(location, repo):
    rows = synthetic_results("nasbench201", 850)
    workers = []
    for number in range(16):  # each overlaps the next by half
        rows.slice(50 * number, 100).write_csv(f"{number}.csv")
        command = [*NASREPO, "--db", location, "import", f"{number}.csv", "--lab=a", "--task=t"]
        workers.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    for worker in workers:
        _, errors = worker.communicate(timeout=240)
        assert worker.returncode == 0, errors
    stored = repo.sql("SELECT spelling, value FROM results WHERE metric = 'valid_accuracy'")
    assert sorted(stored.rows()) == sorted(rows["arch", "valid_accuracy"].rows())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_import_leaves_nothing(location, filled, stop):
    before = filled.sql("SELECT * FROM results ORDER BY run, metric")
    synthetic_results("nasbench101", 3000).write_csv("more.csv")
    arguments = [
        "--db",
        location,
        "import",
        str(Path("more.csv").absolute()),
        "--lab=b",
        "--task=t",
    ]
    with subprocess.Popen(
        [sys.executable, "-c", PAUSED_IMPORT, *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as worker:
        assert worker.stdout.readline() == "paused\n"
        worker.send_signal(stop)
        _, errors = worker.communicate(timeout=30)
    assert worker.returncode != 0
    assert "Traceback" not in errors
    assert filled.sql("SELECT * FROM results ORDER BY run, metric").equals(before)
    assert filled.spaces().filter(pl.col("stored") > 0)["space"].to_list() == ["nasbench201"]
    assert filled.import_table("more.csv", lab="b", task="t").runs_added == 3000


def test_an_endless_query_can_be_interrupted(location, filled):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    script = "import nasrepo.repository, sys, cli; print(flush=True); cli.main(sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", script, "--db", location, "sql", query],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as worker:
        worker.stdout.readline()
        time.sleep(1.5)
        worker.send_signal(signal.SIGINT)
        _, errors = worker.communicate(timeout=30)
    assert (worker.returncode, b"Traceback" in errors) == (130, False)
