"""GIAug's Tables I to IV, VIII and IX and PINAT's Table 1 and ablation, beside the published.

By default it runs one size of each table on one split. NASREPO_PAPERS=full runs every size on ten
splits, which takes days on two cores.
"""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from benchmarks.measuring import Figure, imported

FULL = os.environ.get("NASREPO_PAPERS") == "full"
RUNS = {"splits": 10} if FULL else {"splits": 1, "test_size": 5000}
_ = None  # not published

# title: (dataset, scored on, figure, sizes, the size run by default, {model: published})
TABLES: dict[str, tuple[Any, ...]] = {
    "GIAug I": ("101", "101", "tau", (42, 127, 211, 296, 424, 1270, 2118, 2965, 4236), 127, {
        "alphax": (0.1217, 0.3229, 0.3296, 0.3642, 0.4109, 0.4113, 0.4500, 0.4311, 0.4486),
        "peephole": (0.1065, 0.0735, 0.1974, 0.1533, 0.1414, 0.1141, 0.2239, 0.3750, 0.2847),
        "renas": (_, _, _, _, 0.6574, _, _, _, 0.8161),
        "giaug-forest": (0.4699, 0.6342, 0.6500, 0.6658, 0.6727, 0.7236, 0.7421, 0.7486, 0.7641),
        "e2epp": (0.1759, 0.3760, 0.4898, 0.5284, 0.5291, 0.6498, 0.6706, 0.6821, 0.6882),
        "e2epp:augment=true": (0.4835, 0.6629, 0.6598, 0.6676, 0.6758, 0.716, 0.7221, 0.7271,
                               0.7305),
        "npnas": (0.5306, 0.6377, 0.6629, 0.6336, 0.6547, 0.6740, 0.6836, 0.7013, 0.7146),
        "npnas:augment=true": (0.5567, 0.6459, 0.6648, 0.6785, 0.7104, 0.7371, 0.7534, 0.7624,
                               0.7674),
    }),
    "GIAug II": ("101", "101", "n_at", (211, 424), 211, {
        "alphax": (_, "57 / 58"),
        "peephole": ("7794 / 7794", "17288 / 17288"),
        "giaug-forest": ("24 / 24", "14 / 14"),
        "e2epp": ("2430 / 600", "384 / 384"),
        "e2epp:augment=true": ("311 / 62", "2 / 2"),
        "npnas": ("22570 / 5279", "19487 / 19487"),
        "npnas:augment=true": ("574 / 285", "107 / 107"),
    }),
    "GIAug III": ("201", "201", "tau", (78, 156, 781, 1562, 2343, 3125), 156, {
        "alphax": (_, 0.0974, 0.3959, 0.5388, _, _),
        "peephole": (0.0164, -0.0235, 0.2649, 0.3652, 0.2942, 0.3331),
        "giaug-forest": (0.7002, 0.7356, 0.8186, 0.8364, 0.8452, 0.8593),
        "e2epp": (0.5325, 0.6573, 0.7014, 0.7210, 0.7302, 0.7417),
        "e2epp:augment=true": (0.7210, 0.7606, 0.7797, 0.7872, 0.7926, 0.7986),
        "npnas": (0.6419, 0.7550, 0.7679, 0.7785, 0.7900, 0.7943),
        "npnas:augment=true": (0.7451, 0.8041, 0.8492, 0.8516, 0.8526, 0.8532),
    }),
    "GIAug IV": ("201", "201", "n_at", (156, 1562), 156, {
        "alphax": (_, "1538 / 224"),
        "peephole": ("1607 / 1569", "9981 / 529"),
        "giaug-forest": ("7 / 4", "1 / 1"),
        "e2epp": ("22 / 1", "1 / 1"),
        "e2epp:augment=true": ("1 / 1", "1 / 1"),
        "npnas": ("166 / 166", "159 / 3"),
        "npnas:augment=true": ("2 / 1", "1 / 1"),
    }),
    "PINAT 1, NAS-Bench-101": ("101", "101", "tau", (100, 172, 424, 4236), 100, {
        "npnas": (0.391, 0.545, 0.679, 0.769),
        "renas": (_, _, 0.657, 0.816),
        "tnasp": (0.600, 0.669, 0.705, 0.820),
        "pinat": (0.679, 0.715, 0.772, 0.846),
        "pinat:positional=false": (0.647, 0.702, 0.769, 0.832),
        "pinat:pite=false": (_, _, _, _),
        "pinat:pisa=false": (_, _, _, _),
        "pinat:pine=true": (_, _, _, _),
    }),
    "PINAT 1, NAS-Bench-201": ("201-valid", "201", "tau", (78, 156, 469, 781, 1563), 78, {
        "npnas": (0.343, 0.413, 0.584, 0.634, 0.646),
        "tnasp": (0.539, 0.589, 0.640, 0.689, 0.724),
        "pinat": (0.549, 0.631, 0.706, 0.761, 0.784),
    }),
}  # fmt: skip

_REGRESSORS = ("svr", "mlp", "linear", "knn", "extra-tree", "bagging", "tree", "gbrt", "forest")
_CASES = [f"augment={a},one_hot={h}" for a in ("false", "true") for h in ("false", "true")]
_ABLATIONS = {
    ("GIAug VIII", "101", 424): (
        (0.3152, 0.0477, 0.3262, 0.3353, 0.3339, 0.4535, 0.3297, 0.4939, 0.5054),
        (0.3393, 0.2046, 0.4916, 0.4473, 0.3951, 0.4904, 0.3949, 0.5128, 0.5151),
        (0.4266, 0.3719, 0.3083, 0.4045, 0.5046, 0.6201, 0.5119, 0.5687, 0.6597),
        (0.4341, 0.5108, 0.5216, 0.5094, 0.5195, 0.6397, 0.5245, 0.6024, 0.6727),
    ),
    ("GIAug IX", "201", 781): (
        (0.4289, 0.1717, 0.4059, 0.5932, 0.6760, 0.7313, 0.6728, 0.7200, 0.7318),
        (0.5576, 0.3147, 0.6539, 0.6550, 0.6841, 0.7247, 0.6793, 0.7381, 0.7334),
        (0.5718, 0.7889, 0.4092, 0.5929, 0.7121, 0.7806, 0.7281, 0.6832, 0.7867),
        (0.6525, 0.7890, 0.6851, 0.7316, 0.7681, 0.8067, 0.7643, 0.7087, 0.8189),
    ),
}


def run() -> Iterator[Figure]:
    imported("nasbench101")
    repo = imported("nasbench201")
    for name, metric in (("101", "test"), ("201", "test"), ("201-valid", "valid")):
        selection = {
            "space": f"nasbench{name[:3]}",
            "task": "cifar10",
            "metric": f"{metric}_accuracy",
        }
        repo.create_dataset(name, per="spelling", **selection)

    @cache
    def measure(dataset: str, scored: str, model: str, size: int, whole: bool) -> dict[str, Any]:
        """N@K counts places, so it needs the `whole` of the rest."""
        runs = {**RUNS, "test_size": None} if whole else RUNS
        rows = repo.evaluate(
            dataset, score_on=scored, model=model, train_size=size, holdout="rest", **runs
        )
        return rows.row(0, named=True)

    for title, (dataset, scored, figure, sizes, default, models) in TABLES.items():
        for model, published in models.items():
            for size, theirs in zip(sizes, published, strict=True):
                if FULL or size == default:
                    whole = FULL or figure == "n_at" or scored == "201"
                    row = measure(dataset, scored, model, size, whole)
                    places = f"{row['n_at_5']:.0f} / {row['n_at_10']:.0f}"
                    ours = places if figure == "n_at" else f"{row['kendall_tau']:.3f}"
                    yield f"{title}, `{model}`, {size}", f"{ours} ({theirs or '-'})"

    for (title, dataset, size), published in _ABLATIONS.items():
        for column, regressor in enumerate(_REGRESSORS):
            rows = (
                measure(dataset, dataset, f"giaug-{regressor}:{case}", size, FULL)
                for case in _CASES
            )
            pairs = zip(rows, published, strict=True)
            cases = ", ".join(
                f"{row['kendall_tau']:.3f} ({case[column]:.3f})" for row, case in pairs
            )
            yield f"{title}, `giaug-{regressor}`, {size}, cases 1 to 4", cases
