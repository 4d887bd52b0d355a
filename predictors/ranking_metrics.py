"""How well scores rank the truth. In both, higher is better."""

import numpy as np
from scipy import stats

from nasrepo.repo_core.graph_batches import Array


def ranking_metrics(scores: Array, truth: Array) -> dict[str, float]:
    """Kendall's tau-b, Spearman's rho, N@5 and N@10. Constant scores correlate at 0."""
    ranks = np.ptp(scores) > 0 and np.ptp(truth) > 0
    return {
        "kendall_tau": float(stats.kendalltau(scores, truth).statistic) if ranks else 0.0,
        "spearman": float(stats.spearmanr(scores, truth).statistic) if ranks else 0.0,
        "n_at_5": n_at(5, scores, truth),
        "n_at_10": n_at(10, scores, truth),
    }


def n_at(k: int, scores: Array, truth: Array) -> int:
    """The best true rank, from 1, among the `k` highest scores; of tied ones, the first."""
    best = truth[np.argsort(-scores, kind="stable")[:k]].max()
    return 1 + int((truth > best).sum())
