"""Cells and tables that many tests use."""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

import nasrepo
from nasrepo.repo_core.spaces import get_space

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("NASREPO_DATA", ROOT.parent / "shared" / "data"))
MAPS = ROOT / "docs" / "maps"
NASREPO = [sys.executable, str(ROOT / "cli.py")]

_SHORT = {
    "0": "none",
    "s": "skip_connect",
    "1": "nor_conv_1x1",
    "3": "nor_conv_3x3",
    "p": "avg_pool_3x3",
}


def cell(letters):
    """A nasbench201 spelling from six letters, for the edges 01, 02, 12, 03, 13 and 23."""
    return "|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|".format(*(_SHORT[letter] for letter in letters))


A, B, C = cell("000300"), cell("33s1p3"), cell("1p3s31")
A_TWIN, A_WASTEFUL = cell("3000s0"), cell("333300")
NO_PATH = cell("333000")
CHAIN = "010001000:input,conv3x3-bn-relu,output"
CHAIN_HASH = "b49ac8c578b4561d79ac7087988f1c61"
FORK = "0111000001000010000100000:input,conv3x3-bn-relu,conv1x1-bn-relu,maxpool3x3,output"

MACRO = ROOT / "docs" / "spaces" / "macro.toml"
OWN_SPACES = {
    "macro": MACRO.read_text(),
    "own-vertices": """name = "own-vertices"
        kind = "vertices"
        operations = ["Conv", "pool", "none"]
        max_vertices = 10
        max_edges = 14""",
    "own-edges": """name = "own-edges"
        kind = "edges"
        operations = ["none", "skip_connect", "conv", "pool"]
        nodes = 5""",
    "own-chain": """name = "own-chain"
        kind = "chain"
        operations = ["identity", "conv", "pool"]""",
}


def write(*lines, name="results.csv"):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def values(repo, metric="valid_accuracy"):
    return sorted(
        repo.sql(f"SELECT value FROM results WHERE metric = '{metric}'")["value"].drop_nulls()
    )


def synthetic_results(space, count, seed=0):
    """Made-up accuracies that rise with a cell's 3x3 convolutions and edges."""
    spellings = nasrepo.sample(space, count, seed=seed)["spelling"].to_list()
    graphs = get_space(space).parse(spellings).graphs
    is_wide = np.array(
        ["3x3" in name and "pool" not in name for name in get_space(space).vocabulary]
    )
    noise = np.random.default_rng(seed).normal(0, 0.002, count)
    accuracy = 0.6 + 0.04 * is_wide[graphs.operations].sum(axis=1) + 0.005 * graphs.n_edges + noise
    params = get_space(space).parameters(spellings)
    return pl.DataFrame({"arch": spellings, "valid_accuracy": accuracy.round(5), "params": params})
