"""Which architectures a call that trains or scores is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nasrepo.importers.columns.layout import lay_out
from nasrepo.importers.columns.row_architectures import identified
from nasrepo.importers.formats.table import Source
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import read_settings
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, NotFoundError, require_at_least, require_between
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.graphs.sampling import sample_space
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store

MAX_RUNS = 1_000_000

Group = tuple[Space, list[str]]


@dataclass(frozen=True)
class Choice:
    """The ways of choosing architectures. Each adds to the others."""

    archs: Sequence[str]
    file: Source | None
    dataset: str | Dataset | None
    sample: int | None
    seed: int
    top: int | None
    selection: Selection
    """Narrows what `top` ranks. Without `top`, all that it selects is chosen."""


def chosen(store: Store, choice: Choice, space: str | None) -> Group:
    """One space, and the distinct spellings that were chosen in it."""
    groups = [(each.space, [each.spelling]) for each in store.named(choice.archs, space)]
    if choice.file is not None:
        groups.append(_in_table(store, choice.file, space))
    if (dataset := choice.dataset) is not None:
        dataset = dataset if isinstance(dataset, Dataset) else store.dataset(dataset)
        groups.append((dataset.search_space, dataset.rows["spelling"].to_list()))
    if choice.top is not None or not choice.selection.is_empty:
        groups.append(_best(store, replace(choice.selection, space=space), choice.top))
    if choice.sample is not None:
        groups.append(_sampled(store, space, choice.sample, choice.seed))
    texts = list(dict.fromkeys(spelling for _, group in groups for spelling in group))
    if not texts:
        raise NasrepoError(
            "No architecture is chosen. Name some, or use --sample, --file, --dataset or --top."
        )
    names = {each.name for each, _ in groups} | ({store.space(space).name} if space else set())
    if len(names) > 1:
        raise NasrepoError(f"One call takes one space, not {' and '.join(sorted(names))}.")
    require_few_enough(len(texts))
    return groups[0][0], list(dict.fromkeys(identify(groups[0][0], texts).spellings))


def require_few_enough(n_runs: int) -> None:
    if n_runs > MAX_RUNS:
        raise NasrepoError(f"{n_runs:,} runs are over the limit of {MAX_RUNS:,} runs a call.")


def _in_table(store: Store, table: Source, space: str | None) -> Group:
    layout = lay_out(table, read_settings(space=space), store.known_spaces(space), None)
    batches = identified(layout, Problems(layout.table.name), store.progress)
    return layout.space, [spelling for _, cells in batches for spelling in cells.spellings]


def _best(store: Store, selection: Selection, count: int | None) -> Group:
    best = store.top(selection, MAX_RUNS if count is None else count)
    if best.is_empty():
        raise NotFoundError("No stored result fits the selection.")
    return store.named([best["key"][0]], None)[0].space, best["spelling"].to_list()


def _sampled(store: Store, name: str | None, count: int, seed: int) -> Group:
    if name is None:
        raise NasrepoError("Name the space to sample from with --space.")
    require_between(1, MAX_RUNS, sample=count)
    require_at_least(0, seed=seed)
    space = store.space(name)
    drawn = sample_space(space, count, np.random.default_rng(seed), store.progress)
    return space, drawn["spelling"].to_list()
