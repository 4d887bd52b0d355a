"""Searches that evaluate: a lab's script, on this process, on several, and on a Ray cluster."""

import os
import random
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from nasrepo.search.workers import WorkerDiedError, open_workers
from tests.support.samples import NASREPO, ROOT


def run(mode="", budget=8):
    script = [sys.executable, "-S", str(ROOT / "tests/support/lab_script.py"), mode]
    oracle = shlex.quote(f"command:{shlex.join(script)}")
    return f"search run s --space darts --task cifar10 --lab a --budget {budget} --oracle {oracle}"


def calls():
    return Path("calls").read_text().split() if Path("calls").exists() else []


def wait_for_calls(count, process):
    deadline = time.monotonic() + 120
    while len(calls()) < count and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_each_stored_once(repo, count):
    keys = repo.sql("SELECT key FROM results WHERE metric = 'valid_accuracy'")["key"]
    assert len(keys) == keys.n_unique() == count
    assert set(keys) == set(calls())
    assert repo.searches()["told", "pending"].row(0) == (count, 0)


def test_answers_become_runs_and_the_test_figure_has_no_say(repo, shell):
    steps = shell.rows(run())
    assert [step["key"] for step in steps] == calls()
    assert_each_stored_once(repo, 8)
    found = repo.search_status("s")
    assert found.value == max(step["value"] for step in steps)
    assert found.test_value == pytest.approx(1.3 - found.value)
    assert repo.sql("SELECT source FROM imports ORDER BY source")["source"][0] == "search s, step 1"
    assert shell.rows(run()) == steps
    assert len(calls()) == 8
    assert not list(Path(os.environ["NASREPO_CACHE"]).rglob("*.*"))


def test_percent_curves_and_other_fields(lite, bare_shell):
    line = f"--db {lite.location} {run('percent', 3)}"
    assert "0.9 (fraction), but its earlier answers were taken for percent" in bare_shell.error(
        line
    )
    values = [step["value"] for step in bare_shell.rows(f"{line} --unit valid_accuracy=percent")]
    assert len(Path("calls").read_text().split()) == 3
    assert values[1] == 0.009
    assert 0.5 < values[2] < 1
    assert lite.sql("SELECT value FROM curves WHERE epoch = 1")["value"].to_list() == [0.1, 0.1]


def test_failing_hanging_and_garbled_answers_are_recorded(lite, bare_shell):
    steps = bare_shell.rows(f"--db {lite.location} {run('moody')} --timeout 3 --strategy random")
    assert [step["failure"] for step in steps] == [
        None,
        "the command ended with status 1: 'CUDA out of memory'",
        "the command gave no answer within 3 seconds: 'Epoch 1: loss {nan}'",
        None,
        "the command printed no JSON answer: '\"done\"'",
        "the command's answer is unusable: its valid_accuracy is nan",
        "the command's answer is unusable: its valid_accuracy is 700, which cannot be",
        None,
    ]
    assert len(lite.sql("SELECT DISTINCT run FROM results WHERE status = 'failed'")) == 5


def test_failures_in_a_row_stop_it_and_cost_nothing_once_mended(lite, bare_shell):
    error = bare_shell.error(f"--db {lite.location} {run('broken')}")
    assert "5 evaluations in a row failed" in error
    assert "CUDA out of memory" in error
    steps = bare_shell.rows(f"--db {lite.location} {run()}")
    assert [step["status"] for step in steps] == ["told"] * 8
    assert calls()[:5] == calls()[5:10]


def test_no_shell_is_involved(bare_shell):
    line = "search run s --space darts --task t --lab a --budget 1 --oracle"
    assert "names no program" in bare_shell.error(f"{line} command:no-such-program")
    assert "no JSON answer" in bare_shell.error(f"{line} 'command:echo a > made; touch made'")
    assert not Path("made").exists()


@pytest.mark.parametrize("options", ["", "--workers 2"])
def test_a_killed_driver_loses_and_repeats_nothing(lite, options):
    line = [
        *NASREPO,
        "--db",
        lite.location,
        *shlex.split(f"{run('slow', 9)} {options} --strategy evolution"),
    ]
    rng = random.Random(0)
    for _ in range(3):
        driver = subprocess.Popen(line, stdout=subprocess.DEVNULL)
        wait_for_calls(len(calls()) + 1, driver)
        time.sleep(rng.uniform(0, 0.6))
        driver.kill()
        driver.wait()
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    assert_each_stored_once(lite, 9)
    assert len(calls()) == 9


def test_a_job_that_kills_its_workers_harms_no_other():
    with open_workers(2) as workers:
        deadly, harmless = workers.submit(os._exit, 1), workers.submit(os.getpid)
        assert isinstance(deadly.exception(), WorkerDiedError)
        assert harmless.result() != os.getpid()


@pytest.fixture
def ray_address(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = f"--port={port} --num-cpus=2 --object-store-memory=100000000 --temp-dir={folder}"
        start = f"start --head --block --include-dashboard=false --disable-usage-stats {options}"
        head = psutil.Popen(
            [Path(sys.executable).with_name("ray"), *start.split(), "--node-ip-address=127.0.0.1"],
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield f"127.0.0.1:{port}", head
        finally:
            for process in [*head.children(recursive=True), head]:
                process.kill()
            head.communicate()


def test_a_ray_cluster_with_killed_workers_and_a_killed_driver(lite, ray_address):
    address, head = ray_address
    line = [*NASREPO, "--db", lite.location, *shlex.split(run("slow", 10)), "--ray", address]
    driver = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    wait_for_calls(2, driver)
    workers = [p for p in head.children(recursive=True) if p.name() in ("ray::_call", "ray::IDLE")]
    assert workers
    for worker in workers:
        worker.kill()
    wait_for_calls(6, driver)
    driver.kill()
    driver.wait()
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    assert_each_stored_once(lite, 10)
