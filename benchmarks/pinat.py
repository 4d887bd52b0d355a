"""PINAT's default fit against the paper's schedule in a plain loop, on the same device."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.stats import kendalltau

from benchmarks.auto import TEST_SIZE, tau
from benchmarks.measuring import Figure, imported, side_by_side
from nasrepo.predictors import build
from nasrepo.predictors.base import Training, standardised
from nasrepo.predictors.neural.pinat import Pinat
from nasrepo.repo_core.graph_batches import Array, Graphs
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def tensors(graphs: Graphs) -> tuple[torch.Tensor, torch.Tensor]:
    return (
        torch.tensor(graphs.adjacency, dtype=torch.float32, device=DEVICE),
        torch.tensor(graphs.operations, dtype=torch.long, device=DEVICE),
    )


def plain_fit(network: torch.nn.Module, training: Training) -> None:
    """300 epochs at batch 10, with Adam and the squared error."""
    adjacency, codes = tensors(training.graphs)
    targets = torch.tensor(standardised(training.labels), dtype=torch.float32, device=DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
    for _ in range(300):
        for rows in torch.randperm(len(targets))[: len(targets) // 10 * 10].split(10):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(
                network(adjacency[rows], codes[rows]), targets[rows]
            ).backward()
            optimiser.step()
        schedule.step()


@torch.no_grad()
def plain_predict(network: torch.nn.Module, graphs: Graphs) -> Array:
    batches = (graphs[at : at + 10_240] for at in range(0, len(graphs), 10_240))
    return torch.cat([network.eval()(*tensors(batch)) for batch in batches]).cpu().numpy()


def run() -> Iterator[Figure]:
    repo = imported("nasbench101")
    repo.create_dataset("all", metric="test_accuracy")
    rows = repo.evaluate("all", model="pinat", train_size=424, holdout="rest", test_size=TEST_SIZE)
    yield "tau of `pinat`, 424 NAS-Bench-101 cells", tau(rows.row(0, named=True))

    dataset = repo.create_dataset("some", metric="test_accuracy", sample=424 + TEST_SIZE)
    space, order = dataset.search_space, np.random.default_rng(0).permutation(len(dataset.rows))
    graphs = candidates_of(space, dataset.rows["spelling"][order].to_list())
    labels = dataset.signed_labels[order]
    training, unseen = Training(space, graphs[:424], labels[:424], 0), graphs[424:]
    torch.manual_seed(0)
    model, plain = build("pinat", {}), Pinat().network(space, graphs.width).to(DEVICE)
    fits = side_by_side(
        lambda: model.fit(training, silent), lambda: plain_fit(plain, training), repeats=1
    )
    predictions = [lambda: model.predict(unseen), lambda: plain_predict(plain, unseen)]
    for what, (ours, theirs) in (("fitting", fits), ("predicting", side_by_side(*predictions))):
        yield (
            f"{what} on the {DEVICE}",
            f"{ours:.1f} s, {theirs / ours:.1f}x faster than the plain loop",
        )
    ours, theirs = (kendalltau(predict(), labels[424:]).statistic for predict in predictions)
    yield "tau on that one split", f"{ours:.3f}; the plain loop {theirs:.3f}"
