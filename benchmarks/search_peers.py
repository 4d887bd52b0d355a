"""Optuna's samplers on the benchmarks. Repeats and invalid cells cost them no query."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import optuna

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.spaces.nasbench201 import spell_genes
from nasrepo.search.pool import valid
from nasrepo.search.problem import Problem

optuna.logging.set_verbosity(optuna.logging.ERROR)

_PAIRS = list(combinations(range(7), 2))


def _nasbench101(pick: Callable[[str, int], int], operations: tuple[str, ...]) -> str:
    arcs = {pair for pair in _PAIRS if pick(f"edge{pair}", 2)}
    matrix = "".join(str(int((u, v) in arcs)) for u in range(7) for v in range(7))
    names = [operations[pick(f"vertex{at}", 3)] for at in range(5)]
    return f"{matrix}:input,{','.join(names)},output"


SPELL = {
    "nasbench101": _nasbench101,
    "nasbench201": lambda pick, _: spell_genes(pick(f"edge{at}", 5) for at in range(6)),
    "macro": lambda pick, _: "".join(str(pick(f"layer{at}", 3)) for at in range(8)),
}


class Oracle:
    """The same answers as nasrepo's own strategies get."""

    def __init__(self, problem: Problem) -> None:
        self.space, table = problem.space, problem.pool.table
        self.everything = problem.points(problem.labelled(table))
        self.row = {key: at for at, key in enumerate(table["key"])}
        self.worst = np.nanmin(self.everything, axis=0)

    def study(self, sampler: optuna.samplers.BaseSampler) -> optuna.Study:
        return optuna.create_study(sampler=sampler, directions=["maximize"] * len(self.worst))

    def trial(self, study: optuna.Study) -> int | None:
        """Ask and tell once. Returns the row that was queried, if the cell was valid."""
        trial = study.ask()
        spelling = SPELL[self.space.name](
            lambda name, count: trial.suggest_categorical(name, range(count)), self.space.operations
        )
        row = next((self.row[key] for key in valid(self.space, [spelling]).keys), None)
        point = self.worst if row is None else np.fmax(self.everything[row], self.worst)
        study.tell(trial, point.tolist())
        return row

    def search(self, sampler: optuna.samplers.BaseSampler, queries: int, trials: int) -> Array:
        """What it paid for. Queries that are left after so many trials are spent at random."""
        study, paid = self.study(sampler), {}
        while len(paid) < queries and len(study.get_trials(deepcopy=False)) < trials:
            if (row := self.trial(study)) is not None:
                paid[row] = None
        paid |= dict.fromkeys(
            np.random.default_rng(list(paid)).permutation(len(self.row))[:queries]
        )
        return self.everything[list(paid)[:queries]]
