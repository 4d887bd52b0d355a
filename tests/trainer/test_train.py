import json
import re
import signal
import subprocess
import sys
import time
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError, load_network
from nasrepo.repo_core.files.cache import cache
from tests.support.samples import MACRO, NASREPO, NO_PATH, A, B, C, write
from tests.support.task_files import WRITERS

torch = pytest.importorskip("torch")

from nasrepo.trainer import networks, tasks  # noqa: E402
from nasrepo.trainer.epoch_loop import EpochLoop  # noqa: E402
from nasrepo.trainer.machine import Machine  # noqa: E402
from nasrepo.trainer.opening import open_trainer  # noqa: E402

QUICK = "--lab a --space nasbench201 --task digits --recipe quick"
TINY = {"lab": "a", "task": "digits", "recipe": "tiny.toml", "device": "cpu"}


@pytest.fixture(autouse=True)
def tiny_recipe():
    write('base = "quick"', "epochs = 2", "max_trained = 64", "max_scored = 64", name="tiny.toml")


def figures(repo):
    values = "SELECT spelling, seed, metric, 0, value FROM results WHERE metric <> 'train_time'"
    curves = "SELECT spelling, seed, metric, epoch, value FROM curves"
    return sorted(repo.sql(values).rows() + repo.sql(curves).rows())


def left_over():
    return list((cache() / "checkpoints").glob("*"))


def test_a_cell_learns_digits_and_all_is_recorded(bare_shell):
    (row,) = bare_shell.rows(f"train '{B}' {QUICK} --weights kept")
    assert row["test_accuracy"] >= 0.93
    assert (row["status"], row["protocol"], row["new"]) == ("completed", "digits/8/quick", True)
    repo = nasrepo.open()
    stored = dict(repo.sql("SELECT metric, value FROM results").rows())
    parts = [
        f"{part}_{kind}" for part in ("train", "valid", "test") for kind in ("loss", "accuracy")
    ]
    assert set(stored) == {*parts, "params", "flops", "train_time"}
    curves = repo.sql("SELECT metric, count(*), max(epoch) FROM curves GROUP BY metric").rows()
    assert sorted(curves) == [(name, 8, 8) for name in sorted(parts[:4])]
    environment = json.loads(repo.sql("SELECT environment FROM nr_run").item())
    assert environment["torch"] == torch.__version__
    assert environment["device"]
    assert "batch_size = 64" in repo.sql("SELECT definition FROM nr_protocol").item()
    assert left_over() == []

    trained = load_network(row["weights"])
    assert sum(each.numel() for each in trained.parameters()) == stored["params"]
    digits = tasks.TASKS["digits"].read(None, None).test
    pixels = torch.tensor(digits.inputs).permute(0, 3, 1, 2).float()
    said = trained((pixels - trained.input_mean) / trained.input_deviation).argmax(1).numpy()
    assert (said == digits.labels).mean() == pytest.approx(row["test_accuracy"], abs=0.003)


def test_stored_runs_are_skipped(repo, shell):
    first = repo.train(A, seeds=[0, 5], **TINY)
    rows = shell.rows(
        f"train '{A}' '{A.upper()}' '{B}' --lab a --task digits --recipe tiny.toml --seeds 5,"
    )
    assert [(row["spelling"], row["new"]) for row in rows] == [(A, False), (B, True)]
    assert rows[0]["train_time"] == first["train_time"][1]
    assert repo.train(A, **TINY | {"lab": "b"})["new"].to_list() == [True]
    assert repo.sql("SELECT count(DISTINCT run) FROM results").item() == 4
    losses = repo.sql(f"SELECT value FROM results WHERE metric = 'test_loss' AND spelling = '{A}'")
    assert losses["value"].n_unique() == 2  # a seed decides the result


def test_every_way_of_choosing(lite):
    lite.import_table(
        write("arch,valid_accuracy", f"{A},50", f"{B},90", f"{C},70"), lab="x", task="t"
    )
    lite.create_dataset("all")

    def chosen(*archs, **choice):
        return lite.train(*archs, epochs=1, **TINY, **choice)["spelling"].to_list()

    assert chosen(top=2) == [B, C]
    assert chosen(protocol="t/-/-@x", where="value < 0.6") == [A]
    assert chosen(nasrepo.key(C)[:10], file=write("arch", A)) == [C, A]
    assert set(chosen(dataset="all")) == {A, B, C}
    drawn = nasrepo.sample("nasbench201", 2, seed=3)["spelling"].to_list()
    assert chosen(space="nasbench201", sample=2, seed=3) == drawn
    with pytest.raises(NasrepoError, match="one space, not darts and nasbench201"):
        chosen(dataset="all", space="darts")


@pytest.mark.parametrize(
    ("space", "task", "metric", "least"),
    [
        ("nasbench101", "imagenet", "train_accuracy", 0.6),
        ("darts", "imagenet", "train_accuracy", 0.6),
        ("proxyless", "imagenet", "train_accuracy", 0.6),
        ("sgas-ppi", "ppi", "test_f1", 0.7),
        ("sgas-ppi", "cora", "train_accuracy", 0.9),
        ("sgas-modelnet", "modelnet40", "test_accuracy", 0.6),
    ],
)
def test_every_space_learns(lite, space, task, metric, least):
    write('base = "quick"', "image_size = 16", "epochs = 20", name="small.toml")
    options = {"recipe": "small.toml", "data_dir": WRITERS[task]()}
    (protocol,) = lite.train(sample=1, space=space, task=task, lab="a", **options)["protocol"]
    assert lite.sql(f"SELECT value FROM results WHERE metric = '{metric}'").item() >= least
    assert re.fullmatch(rf"{task}/\d+/small-\w{{8}}\+data-\w{{8}}", protocol)


def test_without_validation_the_last_epoch_is_still_the_result(lite):
    write('base = "quick"', "epochs = 3", "max_trained = 64", "validation = 0", name="tiny.toml")
    row = lite.train(B, **TINY)
    assert "valid_accuracy" not in row.columns
    curve = lite.sql("SELECT value FROM curves WHERE metric = 'test_accuracy' ORDER BY epoch")
    assert (len(curve), curve["value"][-1]) == (3, row["test_accuracy"][0])


def test_a_killed_run_resumes_to_the_same_result_and_is_stored_once(lite, monkeypatch):
    text = "network = { channels = 4, drop_path = 0.5, auxiliary = true }"
    write(
        'base = "quick"',
        "max_trained = 256",
        "max_scored = 64",
        "flip = true",
        text,
        name="tiny.toml",
    )
    line = "train --sample 1 --space darts --lab a --task digits --recipe tiny.toml --device cpu"
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    with subprocess.Popen([*NASREPO, "--db", "killed.db", *line.split()]) as process:
        while process.poll() is None and not any(p.suffix == ".safetensors" for p in left_over()):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    starts, epochs = [], EpochLoop.epochs
    monkeypatch.setattr(
        EpochLoop,
        "epochs",
        lambda self, *rest: starts.append(self.history.epoch) or epochs(self, *rest),
    )
    resumed = nasrepo.open("killed.db")
    for repo in (resumed, resumed, lite):
        repo.train(sample=1, space="darts", **TINY)
    assert [start > 0 for start in starts] == [True, False]
    assert figures(resumed) == figures(lite)
    assert resumed.sql("SELECT count(DISTINCT run) FROM results").item() == 1
    assert left_over() == []


def test_an_outcome_outlives_a_crash_before_or_after_it_is_stored(lite):
    trainer = open_trainer(lite.space("nasbench201"), "digits", "a", Machine(), recipe="tiny.toml")
    unstored, stored = trainer(A, 0), trainer(B, 0)
    lite._store.record(trainer.space, "a", trainer.protocol, [stored], "earlier")
    assert trainer(A, 0) == unstored
    lite.train(A, B, **TINY)
    runs = lite.sql("SELECT DISTINCT run FROM results")["run"]
    assert sorted(run[-36:] for run in runs) == sorted([unstored.uuid, stored.uuid])
    assert left_over() == []


def test_a_damaged_checkpoint_starts_over(lite, caplog):
    trainer = open_trainer(lite.space("nasbench201"), "digits", "a", Machine(), recipe="tiny.toml")
    trainer._file((A, 0), ".safetensors").parent.mkdir(parents=True, exist_ok=True)
    trainer._file((A, 0), ".safetensors").write_bytes(b"half a file")
    assert len(trainer(A, 0).curves["train_loss"]) == 2
    assert "starts over" in caplog.text


def test_divergence_is_recorded_and_the_batch_goes_on(lite):
    write(
        'base = "quick"', "learning_rate = 1e30", "clip = 0", "max_trained = 192", name="wild.toml"
    )
    wild = TINY | {"recipe": "wild.toml"}
    assert lite.train(A, B, **wild)["status"].to_list() == ["diverged"] * 2
    assert lite.sql("SELECT max(epoch) FROM curves").item() == 1
    on_ppi = lite.train(
        sample=1, space="sgas-ppi", data_dir=WRITERS["ppi"](), **wild | {"task": "ppi"}
    )
    assert on_ppi["failure"][0].startswith("diverged")
    assert lite.train(NO_PATH, **TINY | {"recipe": "quick"}, epochs=1)["status"][0] == "diverged"


class Chain(torch.nn.Sequential):
    """A lab's builder. Its chains that start with 2 are too large for any memory."""

    def __init__(self, space, spelling, shape, width=8):
        if spelling.startswith("2"):
            torch.empty(1 << 60, dtype=torch.uint8)
        hidden = [name for name in space.diagram(spelling).vertices[1:-1] if name != "identity"]
        super().__init__(torch.nn.Flatten(), torch.nn.Linear(shape.channels * shape.size**2, width))
        self.extend(torch.nn.Linear(width, width) for _ in hidden)
        self.append(torch.nn.Linear(width, shape.classes))


def test_a_labs_space_trains_by_its_builder_and_out_of_memory_stops_nothing(
    bare_shell, monkeypatch
):
    space = nasrepo.open().add_space(MACRO).name
    line = f"train 20000000 00000011 --space {space} --lab a --task digits --recipe tiny.toml"
    assert "nasrepo.workflows.networks" in bare_shell.error(line)
    point = EntryPoint(space, f"{__name__}:Chain", "")
    monkeypatch.setattr(networks, "entry_points", lambda group, name: [point] * (name == space))
    for is_new in (True, False):
        failed, trained = json.loads(bare_shell(f"{line} --output json", status=1).stdout)
        assert (failed["status"], failed["failure"], failed["new"]) == (
            "failed",
            "out of memory",
            True,
        )
        assert (trained["params"], trained["new"]) == (65 * 8 + 2 * 9 * 8 + 9 * 10, is_new)
    assert trained["flops"] == 64 * 8 + 2 * 8 * 8 + 8 * 10


def test_workers_give_the_same_results(lite, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    lite.train(A, B, C, **TINY)
    spread = nasrepo.open("spread.db")
    spread.train(A, B, C, workers=2, **TINY)
    assert figures(spread) == figures(lite)


def test_training_leaves_the_callers_random_numbers_alone(lite):
    before = torch.get_rng_state()
    with torch.no_grad():
        assert lite.train(A, **TINY)["failure"][0] is None
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "No architecture is chosen"),
        (f"'{A}' --epochs 0", "epochs is '0'"),
        (f"'{A}' --seeds 0", "number of seeds is 0"),
        (f"'{A}' --seeds 1,-1", "A seed must be"),
        (f"'{A}' --seeds 99999999999", "over the limit"),
        (f"'{A}' --device cuda:99", "no device 'cuda:99'"),
        (f"'{A}' --recipe darts", "no settings for nasbench201"),
        (f"'{A}' --task ppi", "read images, but the task has graphs"),
        (f"'{A}' --weights tiny.toml/x", "Nothing can be written"),
        (f"'{A.replace('3x3', '5x5')}'", "not a nasbench201 operation"),
    ],
)
def test_bad_requests_are_refused_before_any_work(bare_shell, arguments, message):
    assert message in bare_shell.error(f"train {QUICK} {arguments}")
    assert not Path("nasrepo.db").exists()


def test_without_torch_the_error_says_what_to_install(bare_shell, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install torch" in bare_shell.error(f"train '{A}' {QUICK}")
