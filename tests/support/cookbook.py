"""The recipes of docs/cookbook.md, and the same questions put to the plain table in pandas."""

import re
from collections import Counter
from functools import partial
from math import isqrt

import pandas as pd

from tests.support.samples import ROOT

HASH = "ce9bc2765d63f261e5ad257382c09e92"
ACCURACY = "test_accuracy_mean"
METRICS = {
    "params": "trainable_parameters",
    "test_accuracy": ACCURACY,
    "train_time": "training_time_mean_s",
    "valid_accuracy": "validation_accuracy_mean",
}
LOOK_UPS = 3


def recipes():
    """Each question's function from a repository to rows, in the page's order."""
    page = (ROOT / "docs" / "cookbook.md").read_text()
    blocks = re.findall(r"^### ([^\n]*)\n\n```(sql|python)\n(.*?)```", page, re.M | re.S)
    return {question: partial(_run, language, code) for question, language, code in blocks}


def _run(language, code, repo):
    if language == "sql":
        return repo.sql(code).rows()
    names = {"repo": repo}
    exec(code, names)
    return list(names["answer"].itertuples(index=False, name=None))


def load(path):
    return pd.read_csv(path, dtype={"matrix": str, "module_hash": str})


def _arcs(matrix):
    return [divmod(at, isqrt(len(matrix))) for at, digit in enumerate(matrix) if digit == "1"]


def _shape(matrix):
    depth, paths = Counter({0: 0}), Counter({0: 1})
    for source, target in _arcs(matrix):
        depth[target] = max(depth[target], depth[source] + 1)
        paths[target] += paths[source]
    output = isqrt(len(matrix)) - 1
    return depth[output], max(Counter(depth.values()).values()), paths[output]


def _shaped(table):
    """Each distinct matrix is measured once."""
    codes, matrices = pd.factorize(table["matrix"])
    shapes = pd.DataFrame(map(_shape, matrices), columns=["depth", "width", "n_paths"])
    return shapes.take(codes).assign(label=table[ACCURACY].to_numpy())


def _cell(table):
    return table[table["module_hash"] == HASH].iloc[0]


def _rows(frame):
    return list(frame.reset_index().itertuples(index=False, name=None))


def measured(table):
    cell = _cell(table)
    return [(metric, cell[name]) for metric, name in METRICS.items() if pd.notna(cell[name])]


def label_and_shape(table):
    cell = _cell(table)
    return [(cell[ACCURACY], *_shape(cell["matrix"]))]


def feeds(table):
    cell = _cell(table)
    names = cell["ops"].split(",")
    return sorted((names[source], names[target]) for source, target in _arcs(cell["matrix"]))


def best_ten(table):
    best = table[ACCURACY].nlargest(10, keep="all")
    return list(zip(best.rank(method="min", ascending=False), best, strict=True))


def best_small(table):
    return [(each,) for each in table[ACCURACY][table["trainable_parameters"] <= 2e6].nlargest(5)]


def draws(table):
    return [(1 / (table[ACCURACY] >= 0.93).mean(),)]


def by_depth(table):
    return _rows(_shaped(table).groupby("depth")["label"].agg(["size", "mean"]))


def by_wire(table):
    codes, matrices = pd.factorize(table["matrix"])
    has_wire = pd.Series([each[isqrt(len(each)) - 1] == "1" for each in matrices]).to_numpy()[codes]
    return [(table[ACCURACY][has_wire].mean(), table[ACCURACY][~has_wire].mean())]


def operations_of_the_best(table):
    uses = table.nlargest(100, ACCURACY)["ops"].str.split(",").explode().value_counts() / 100
    return _rows(uses.drop(["input", "output"]).sort_index())


def shapes(table):
    return _rows(_shaped(table).groupby(["depth", "width"])["n_paths"].agg(["size", "max"]))


def collapses(table):
    return _rows(_shaped(table[table[ACCURACY] < 0.5]).groupby("depth").size())


def confirmed(table):
    """The table is one lab's."""
    return []


def by_time(table):
    rows = table[["training_time_mean_s", ACCURACY]].dropna()
    medians = rows.groupby(pd.qcut(rows["training_time_mean_s"], 4, labels=False)).median()
    return list(medians.itertuples(index=False, name=None))


def spread_by_width(table):
    return _rows(_shaped(table).groupby("width")["label"].quantile([0.05, 0.95]).unstack())


IN_PANDAS = (
    *(measured, label_and_shape, feeds, best_ten, best_small, draws, by_depth, by_wire),
    *(operations_of_the_best, shapes, collapses, confirmed, by_time, spread_by_width),
)
"""In the page's order. They leave out a last column of keys, which the table lacks."""


def agree(ours, theirs):
    def same(a, b):
        return a == b if isinstance(b, str) else abs(float(a) - b) <= 1e-9 * abs(b)

    cells = (zip(row, other, strict=False) for row, other in zip(ours, theirs, strict=False))
    return len(ours) == len(theirs) and all(same(*pair) for row in cells for pair in row)
