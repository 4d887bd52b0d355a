"""Graphs, shared devices and mixed precision, on a simulated GPU; and on a real one, if any."""

from dataclasses import replace
from pathlib import Path

import pytest

import nasrepo
from nasrepo.repo_core.spaces import get_space
from nasrepo.trainer.machine import Machine, absolute_folder
from nasrepo.trainer.opening import open_supernet, open_trainer
from tests.support.samples import A, B, C
from tests.support.task_files import WRITERS

torch = pytest.importorskip("torch")

from nasrepo.trainer.lanes import GraphLane  # noqa: E402
from nasrepo.trainer.optimisers import Optimiser, learning_rate  # noqa: E402
from nasrepo.trainer.recipes import Recipe, read_recipe  # noqa: E402
from nasrepo.trainer.scheduling import Failure, interleaved  # noqa: E402
from tests.support import simulated_gpu  # noqa: E402

SMALL = "base = 'quick'\nepochs = 2\nbatch_size = 8\nmax_trained = 20\nmax_scored = 8\n"
AUGMENTED = "crop_padding = 1\nflip = true\ncutout = 3\ncolour_jitter = 0.2\nhue_jitter = 0.1\n"
CASES = [
    ("nasbench101", "digits", "optimizer = 'rmsprop'\nshards = 2"),
    ("nasbench201", "digits", AUGMENTED),
    ("darts", "digits", "network = { auxiliary = true, drop_path = 0.5, channels = 4 }"),
    (
        "proxyless",
        "imagenet",
        AUGMENTED + "resized_crop = true\nimage_size = 16\ndecay_norms = false",
    ),
    ("sgas-ppi", "ppi", "epochs = 4\nnetwork.drop_path = 0.3"),
    ("sgas-modelnet", "modelnet10", "points = 16\npoint_scale = 1.5\npoint_shift = 0.2"),
]


def trainer(space, task, settings="", device=None, epochs=None):
    Path("small.toml").write_text(f"{SMALL}[[case]]\n{settings}")
    data_dir = WRITERS[task]() if task in WRITERS else None
    return open_trainer(
        get_space(space),
        task,
        "a",
        Machine(absolute_folder(data_dir), device),
        recipe="small.toml",
        epochs=epochs,
    )


def outcomes(labeller, spellings):
    found = labeller.label([(spelling, seed) for seed, spelling in enumerate(spellings)])
    for each in found:
        assert each.failure is None
        labeller.forget(each.spelling, each.seed)
    return found


def figures(found):
    return [({**each.values, "train_time": 0}, each.curves) for each in found]


@pytest.mark.parametrize(("space", "task", "settings"), CASES, ids=[case[0] for case in CASES])
def test_graphs_on_a_shared_device_give_the_plain_loops_results(space, task, settings, monkeypatch):
    spellings = nasrepo.sample(space, 2, seed=1)["spelling"].to_list()
    plain = trainer(space, task, settings, device="cpu")
    expected = outcomes(plain, spellings)
    simulated_gpu.install(monkeypatch)
    found = outcomes(plain, spellings)
    assert all(each.environment["cuda_graphs"] for each in found)
    assert simulated_gpu.Graph.replays >= 4
    assert figures(found) == figures(expected)


@pytest.mark.parametrize(("space", "task", "settings"), CASES, ids=[case[0] for case in CASES])
def test_mixed_precision_gives_about_the_same_loss(space, task, settings, monkeypatch):
    spellings = nasrepo.sample(space, 1, seed=2)["spelling"].to_list()
    labeller = trainer(space, task, f"{settings}\nlearning_rate = 1e-3", device="cpu", epochs=1)
    (expected,) = outcomes(labeller, spellings)
    simulated_gpu.install(monkeypatch, capability=(9, 0))
    (found,) = outcomes(labeller, spellings)
    assert found.environment["precision"] == "bfloat16"
    assert found.values["train_loss"] != expected.values["train_loss"]
    assert found.values["train_loss"] == pytest.approx(expected.values["train_loss"], rel=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize(("space", "task", "settings"), CASES, ids=[case[0] for case in CASES])
def test_a_real_gpu_replays_graphs_and_agrees_with_the_cpu(space, task, settings):
    spellings = nasrepo.sample(space, 3, seed=1)["spelling"].to_list()
    settings = settings.replace("drop_path = 0.", "drop_path = 0.00") + "\nlearning_rate = 1e-3"
    on_gpu, on_cpu = (
        outcomes(trainer(space, task, settings, device=device), spellings)
        for device in ("cuda", "cpu")
    )
    for found, expected in zip(on_gpu, on_cpu, strict=True):
        assert found.environment["cuda_graphs"]
        assert found.curves["train_loss"] == pytest.approx(expected.curves["train_loss"], rel=0.1)


def test_a_supernet_scores_the_same_with_graphs(lite, monkeypatch):
    lite.train_supernet(
        "nasbench201", task="digits", recipe="quick", epochs=1, out="s", device="cpu"
    )
    scorer = open_supernet("s", "a", Machine(device="cpu"))
    expected = outcomes(scorer, [A, B, C])
    simulated_gpu.install(monkeypatch)
    assert figures(outcomes(scorer, [A, B, C])) == figures(expected)
    assert simulated_gpu.Graph.replays == 3 * 2


def test_work_that_waits_for_the_gpu_is_never_captured(monkeypatch):
    simulated_gpu.install(monkeypatch)
    lane, seen = GraphLane(torch.device("cpu")), []
    lane.graphs = True

    def work(number):
        seen.append(number.item())

    for number in torch.arange(5):
        lane.run(work, number)
    assert seen == [0, 1, 2, 3, 4]


def scheduled(monkeypatch, *jobs):
    simulated_gpu.install(monkeypatch)
    lanes = [GraphLane(torch.device("cpu")) for _ in range(3)]
    return dict(interleaved(jobs, lanes, lambda done: None))


def test_only_a_network_that_does_not_fit_alone_runs_out_of_memory(monkeypatch):
    used = []

    def needing(memory):
        def steps(lane):
            taken = memory + lane.graphs
            used.append(taken)
            try:
                if sum(used) > 10:
                    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
                yield from (0.0, 0.5)
            finally:
                used.remove(taken)
            return memory, lane.graphs

        return steps

    results = scheduled(monkeypatch, *map(needing, [2, 8, 10, 11, 1]))
    assert [results[at] for at in (0, 1, 2, 4)] == [(2, True), (8, True), (10, False), (1, True)]
    assert replace(results[3], seconds=0) == Failure("out of memory", 0)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "rmsprop"])
def test_updates_equal_the_textbook_ones(optimizer):
    recipe = Recipe("", "", {}, optimizer=optimizer, nesterov=True, weight_decay=0.1, clip=2.0)
    ours = torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last).requires_grad_()
    theirs, unused = ours.detach().clone().requires_grad_(), torch.ones(2, requires_grad=True)
    optimiser, square, momentum = Optimiser([unused, ours], recipe), 1, 0
    optimiser.rate.fill_(0.05)
    peer = torch.optim.SGD([theirs], 0.05, 0.9, weight_decay=0.1, nesterov=True)
    if optimizer == "adam":
        peer = torch.optim.Adam([theirs], 0.05, weight_decay=0.1)
    for _ in range(4):
        peer.zero_grad()
        for weights in (ours, theirs):
            weights.sin().sum().backward()
        optimiser.step()
        torch.nn.utils.clip_grad_norm_([theirs], 2.0)
        if optimizer == "rmsprop":
            gradient = theirs.grad + 0.1 * theirs.data
            square = 0.9 * square + 0.1 * gradient**2
            momentum = 0.9 * momentum + 0.05 * gradient / (square + 1).sqrt()
            theirs.data -= momentum
        else:
            peer.step()
    torch.testing.assert_close(ours, theirs)
    assert unused.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("recipe", "space", "task", "rates"),
    [
        ("nasbench201", "nasbench201", "cifar10", {0: 0.1, 100: 0.05, 200: 0}),
        ("darts", "darts", "cifar10", {0.9: 0.025, 300.9: 0.0125}),
        ("darts", "darts", "folder", {2.5: 0.1 * 0.97**2}),
        ("sgas", "sgas-modelnet", "modelnet40", {400: 0.001}),
        ("pinat", "darts", "folder", {0: 0.1, 49: 0.4, 244: 0.5 / 245, 249: 0.1 / 245}),
    ],
)
def test_learning_rates_follow_the_papers(recipe, space, task, rates):
    chosen = read_recipe(recipe, space, [task])
    assert {at: learning_rate(chosen, at) for at in rates} == pytest.approx(rates)
