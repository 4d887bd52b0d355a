import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.spaces import get_space
from nasrepo.trainer.machine import Machine, absolute_folder
from nasrepo.trainer.opening import open_supernet
from tests.support.samples import NO_PATH, B, cell, write
from tests.support.task_files import WRITERS

torch = pytest.importorskip("torch")

from nasrepo.trainer import tensor_files  # noqa: E402
from nasrepo.trainer.epoch_loop import EpochLoop  # noqa: E402
from nasrepo.trainer.lanes import Lane  # noqa: E402
from nasrepo.trainer.passes import calibration  # noqa: E402

TASKS = {
    "darts": "digits",
    "proxyless": "imagenet",
    "sgas-ppi": "ppi",
    "sgas-modelnet": "modelnet10",
}
SMALL = {"task": "digits", "recipe": "quick", "epochs": 1, "device": "cpu"}


def test_inherited_weights_tell_a_good_cell_from_none(shell, repo):
    line = "supernet train --space nasbench201 --task digits --recipe quick --epochs 3 --out s"
    (made,) = shell.rows(line)
    assert shell.rows(line) == [made]
    good, none = shell.rows(f"supernet label s '{cell('3s3s1s')}' '{NO_PATH}' --lab a")
    assert good["valid_accuracy"] > 0.5 > 0.2 > none["valid_accuracy"]
    assert good["protocol"] == made["protocol"]
    assert made["protocol"].startswith("digits/3/supernet-")
    assert [
        row["new"] for row in shell.rows("supernet label s --top 1 --metric valid_accuracy --lab a")
    ] == [False]
    assert len(repo.create_dataset("labels", metric="valid_accuracy").rows) == 2


@pytest.mark.parametrize("space", TASKS)
def test_a_path_is_the_network_of_its_spelling_and_scores_alike_in_any_order(lite, space):
    options = {"data_dir": WRITERS[TASKS[space]]() if space != "darts" else None, "device": "cpu"}
    lite.train_supernet(space, out="s", **SMALL | options | {"task": TASKS[space]})
    rows = lite.label_with_supernet("s", sample=2, lab="a", **options)
    scorer = pickle.loads(
        pickle.dumps(open_supernet("s", "b", Machine(absolute_folder(options["data_dir"]), "cpu")))
    )
    again = scorer(rows["spelling"][0])
    stored = lite.sql(
        f"SELECT value FROM results WHERE metric = 'valid_loss' AND key = '{rows['key'][0]}'"
    )
    assert again.values["valid_loss"] == stored.item()

    supernet, alone = scorer._network().eval(), scorer.setup.design.build(again.spelling).eval()
    missing = alone.load_state_dict(supernet.state_dict(), strict=False).missing_keys
    assert all(name.endswith("num_batches_tracked") for name in missing)
    feed = scorer.setup.feeds(scorer.machine)["valid"]
    inputs, _ = feed.batch(*next(feed.tickets(np.random.default_rng(0))))
    torch.testing.assert_close(alone(*inputs), supernet(*inputs), rtol=1e-3, atol=1e-3)


def test_recalibration_gives_the_average_statistics(lite):
    lite.train_supernet("nasbench201", out="s", **SMALL)
    scorer = open_supernet("s", "a", Machine(device="cpu"))
    feed, norm = scorer.setup.feeds(scorer.machine)["train"], torch.nn.BatchNorm2d(1)
    norm.running_mean.fill_(100)
    list(calibration(norm, feed, Lane(torch.device("cpu")), 1000))
    peer = torch.nn.BatchNorm2d(1, momentum=None)
    for ticket in feed.tickets(np.random.default_rng(0)):
        peer(*feed.batch(*ticket)[0])
    torch.testing.assert_close(norm.running_mean, peer.running_mean, rtol=0, atol=1e-3)
    torch.testing.assert_close(norm.running_var, peer.running_var, rtol=0, atol=1e-3)


def test_an_interrupted_supernet_resumes_and_another_seed_has_another_protocol(lite, monkeypatch):
    def made(out, seed=0):
        return lite.train_supernet("nasbench201", out=out, seed=seed, **SMALL | {"epochs": 2})

    save, whole = EpochLoop._save, made("whole")

    def interrupt(self):
        save(self)
        raise KeyboardInterrupt

    monkeypatch.setattr(EpochLoop, "_save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        made("broken")
    assert made("broken")["protocol"][0] == whole["protocol"][0]
    monkeypatch.setattr(EpochLoop, "_save", save)
    assert made("other", seed=1)["protocol"][0] != whole["protocol"][0]
    with pytest.raises(NasrepoError, match="exists, and is not this supernet"):
        made("whole", seed=1)


def test_paths_are_uniform(lite, monkeypatch):
    from nasrepo.trainer.networks.nasbench201 import Network

    chosen, choose = [], Network.choose
    monkeypatch.setattr(Network, "choose", lambda *call: chosen.append(call[2]) or choose(*call))
    write(
        "base = 'quick'",
        "batch_size = 2",
        "max_trained = 100",
        "network.channels = 1",
        name="r.toml",
    )
    lite.train_supernet("nasbench201", out="s", **SMALL | {"recipe": "r.toml", "epochs": 2})
    assert (len(chosen), len(set(chosen)) > 95) == (100, True)
    counts = ["".join(chosen).count(name) for name in get_space("nasbench201").operations]
    assert counts == pytest.approx([120] * 5, abs=30)


def test_what_a_supernet_cannot_do_is_refused(lite):
    with pytest.raises(NasrepoError, match="nasbench101 has no supernet"):
        lite.train_supernet("nasbench101", out="s", **SMALL)
    with pytest.raises(NasrepoError, match="no data to score paths on"):
        lite.train_supernet("nasbench201", out="s", task="digits", recipe="nasbench201")
    write("base = 'quick'", "max_trained = 8", "network.channels = 2", name="r.toml")
    lite.train_supernet("darts", out="s", **SMALL | {"recipe": "r.toml"})
    outside = (
        nasrepo.sample("darts", 1)["spelling"][0]
        .replace("_3x3", "_7x7")
        .replace("dil_", "sep_")
        .replace("avg_", "max_")
    )
    with pytest.raises(NasrepoError, match=r"the supernet has no .*_7x7"):
        lite.label_with_supernet("s", outside, lab="a")
    assert "the supernet has no" in open_supernet("s", "a", Machine())(outside).failure
    with pytest.raises(NasrepoError):
        lite.label_with_supernet("s", B, lab="a")


def test_a_file_that_is_no_supernet_or_lies_about_its_size_is_refused(lite):
    lite.train_supernet("nasbench201", out="s", **SMALL)
    tensors, about = tensor_files.read(Path("s"), "supernet")
    huge = about["recipe_definition"].replace("channels = 16", "channels = 8000")
    tensor_files.write(Path("huge"), "supernet", tensors, about | {"recipe_definition": huge})
    tensor_files.write(Path("vague"), "supernet", tensors, {"space": "darts"})
    Path("cut").write_bytes(Path("s").read_bytes()[:-9])
    Path("text").write_text(json.dumps(about))
    for name in ("huge", "vague", "cut", "text"):
        with pytest.raises(NasrepoError, match=f"{name} is damaged"):
            open_supernet(name, "a", Machine())


def test_other_data_than_the_supernets_is_refused(lite):
    lite.train_supernet(
        "sgas-ppi", out="s", **SMALL | {"task": "ppi", "data_dir": WRITERS["ppi"]()}
    )
    with pytest.raises(NasrepoError, match="is not what"):
        open_supernet("s", "a", Machine(absolute_folder(WRITERS["ppi"]("other", nodes=31))))
