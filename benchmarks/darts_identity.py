"""DARTS keys against networkx, and what keys and augmentation cost."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import nasrepo
from benchmarks.measuring import Figure, timed
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.spaces import SPACES
from tests.support.isomorphism import genotype_pairs, renumbered, resummed, same_network

DARTS = SPACES["darts"]


def same_keys(pairs: list[tuple[str, str]]) -> list[bool]:
    first, second = (identify(DARTS, texts).keys for texts in zip(*pairs, strict=True))
    return [ours == theirs for ours, theirs in zip(first, second, strict=True)]


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    genotypes = next(DARTS.shuffled(rng, 20_000))
    kept = same_keys([(each, renumbered(each, rng)) for each in genotypes[:5000]])
    yield "nodes renumbered and edges swapped: key kept", f"{sum(kept):,} of {len(kept):,}"

    traded = [(each, resummed(each, rng)) for each in genotypes[:2000]]
    different = [pair for pair in traded if not same_network("darts", *pair)]
    changed = same_keys(different).count(False)
    yield "the same edges in other sums: key changed", f"{changed:,} of {len(different):,}"

    pairs = list(genotype_pairs(rng, 500))
    expected = [same_network("darts", *pair) for pair in pairs]
    agreed = sum(map(bool.__eq__, same_keys(pairs), expected))
    yield (
        "seeded pairs, of any shape, on which keys agree with networkx",
        f"{agreed:,} of {len(pairs):,} ({sum(expected):,} are twins)",
    )

    yield "keys of 20,000 genotypes", f"{timed(lambda: identify(DARTS, genotypes)):.1f} s"
    repo = nasrepo.open("darts.db")
    table = pl.DataFrame({"arch": genotypes[:100], "valid_accuracy": rng.uniform(0.8, 0.9, 100)})
    repo.import_table(table, lab="benchmark", task="cifar10")
    repo.create_dataset("hundred")
    seconds = timed(lambda: repo.augment("hundred"))
    yield (
        "augmenting 100 genotypes",
        f"{seconds:.1f} s, {repo.augment('hundred').encodings:,} encodings",
    )
