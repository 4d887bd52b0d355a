"""Training architectures, and scoring them with a supernet. torch loads only when that starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import polars as pl

from nasrepo.repo_core.errors import (
    MAX_INTEGER,
    NasrepoError,
    quote,
    require_at_least,
    require_between,
)
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.queries import trained_runs
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.repo_core.writing.own_runs import as_import

if TYPE_CHECKING:
    from nasrepo.importers.formats.table import Source

PathLike = str | os.PathLike[str]
MAX_RUNS = 1_000_000


class Choice(TypedDict, total=False):
    """The keywords that choose architectures, besides those that are named."""

    file: "Source | None"
    dataset: str | None
    sample: int | None
    seed: int
    top: int | None
    metric: str | None
    protocol: str | Sequence[str]
    where: str | None


class TrainingRepository(Store):
    def train(
        self,
        *archs: str,
        lab: str,
        task: str,
        space: str | None = None,
        recipe: PathLike | None = None,
        epochs: int | None = None,
        seeds: int | Sequence[int] = 1,
        data_dir: PathLike | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
        per_gpu: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
        **choice: Unpack[Choice],
    ) -> pl.DataFrame:
        """Train what the lab has not yet trained by this protocol, and return a row a run.

        `seeds` is how many, counted from 0, or a list of them.
        """
        from nasrepo.trainer import open_trainer
        from nasrepo.workflows.training_runs import label

        found, spellings = self._chosen(archs, space, choice)
        numbers = _seeds(seeds, len(spellings))
        trainer = open_trainer(
            found,
            task,
            lab,
            recipe=recipe,
            epochs=epochs,
            data_dir=data_dir,
            device=device,
            eager=eager,
            per_gpu=per_gpu,
            weights=weights,
            progress=self.progress,
        )
        runs = [(spelling, seed) for spelling in spellings for seed in numbers]
        return label(self, trainer, runs, "nasrepo train", workers, ray)

    def train_supernet(
        self,
        space: str,
        *,
        task: str,
        out: PathLike,
        recipe: PathLike | None = None,
        epochs: int | None = None,
        seed: int = 0,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
    ) -> pl.DataFrame:
        """Train a space's supernet into the file `out`. The repository does not change."""
        from nasrepo.trainer import require_torch

        require_torch()
        from nasrepo.trainer.setups import Machine
        from nasrepo.trainer.supernets import make_supernet

        (seed,), path = _seeds([seed], 1), Path(out).expanduser()
        machine = Machine.of(data_dir, device, eager)
        row = make_supernet(
            self.space(space), task, recipe, epochs, seed, machine, path, self.progress
        )
        return pl.DataFrame([row])

    def label_with_supernet(
        self,
        supernet: PathLike,
        *archs: str,
        lab: str,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
        workers: int | None = None,
        ray: str | None = None,
        **choice: Unpack[Choice],
    ) -> pl.DataFrame:
        """Score architectures with a supernet's weights, under a protocol of that supernet's."""
        from nasrepo.trainer import open_supernet
        from nasrepo.workflows.training_runs import label

        scorer = open_supernet(
            supernet, lab, data_dir=data_dir, device=device, eager=eager, progress=self.progress
        )
        _, spellings = self._chosen(archs, scorer.space.name, choice)
        for spelling in spellings:
            if cause := scorer.refusal(spelling):
                raise NasrepoError(f"{quote(spelling)} cannot be scored: {cause}.")
        runs = [(spelling, 0) for spelling in spellings]
        return label(self, scorer, runs, Path(supernet).name, workers, ray)

    # What follows serves the workflows in `nasrepo`, and is not documented for users.

    def trained_runs(self, space: str, lab: str, protocol: Protocol) -> pl.DataFrame:
        return trained_runs.read(self._database, space, lab, protocol)

    def check_recording(self, space: Space, lab: str, protocol: Protocol, spelling: str) -> None:
        """Go through storing a run, and keep nothing."""
        trial = Outcome(spelling, {"train_time": 0.0})
        made = as_import(space, lab, protocol, [trial], "a trial", self.known_metrics())
        self.load([made], (), dry_run=True)

    def _chosen(
        self, archs: Sequence[str], space: str | None, choice: Choice
    ) -> tuple[Space, list[str]]:
        """One space, and the distinct spellings that all the ways of choosing name."""
        for name in choice.keys() - Choice.__annotations__.keys():
            raise TypeError(f"There is no keyword {name!r}.")
        spaces, groups = self._spaces_for(space), list[tuple[Space, list[str]]]()
        for arch in archs:
            spelling, key = self._identify(spaces, arch, space)
            is_written = space or any(each.recognises(arch) for each in spaces.by_name.values())
            named = space if is_written else self.show(key).space
            groups.append((spaces.choose(named, spelling), [spelling]))
        if (file := choice.get("file")) is not None:
            from nasrepo.workflows.training_runs import table_spellings

            groups.append(table_spellings(file, space, spaces, self.progress))
        if (dataset := choice.get("dataset")) is not None:
            frozen = self.dataset(dataset)
            groups.append((frozen.search_space, frozen.rows["spelling"].to_list()))
        selection = {
            "metric": choice.get("metric"),
            "protocol": listed(choice.get("protocol")),
            "where": choice.get("where"),
        }
        if (count := choice.get("top")) is not None or any(selection.values()):
            best = self.top(MAX_RUNS if count is None else count, space=space, **selection)  # type: ignore[arg-type]
            if best.is_empty():
                raise NasrepoError("No stored result fits the selection.")
            groups.append((spaces.get(self.show(best["key"][0]).space), best["spelling"].to_list()))
        if (count := choice.get("sample")) is not None:
            if space is None:
                raise NasrepoError("Name the space to sample from with --space.")
            require_between(1, MAX_RUNS, sample=count)
            drawn = self.sample(space, count, seed=choice.get("seed", 0))
            groups.append((spaces.get(space), drawn["spelling"].to_list()))

        texts = list(dict.fromkeys(spelling for _, group in groups for spelling in group))
        if not texts:
            raise NasrepoError(
                "No architecture is chosen. Name some, or use --sample, --file, --dataset or --top."
            )
        names = {each.name for each, _ in groups} | ({spaces.get(space).name} if space else set())
        if len(names) > 1:
            raise NasrepoError(f"One call takes one space, not {' and '.join(sorted(names))}.")
        _seeds(1, len(texts))
        return groups[0][0], list(dict.fromkeys(identify(groups[0][0], texts).spellings))


def _seeds(seeds: int | Sequence[int], n_spellings: int) -> list[int]:
    count = seeds if isinstance(seeds, int) else len(seeds)
    require_at_least(1, number_of_seeds=count)
    if count * n_spellings > MAX_RUNS:
        raise NasrepoError(
            f"{count * n_spellings:,} runs are over the limit of {MAX_RUNS:,} runs a call."
        )
    numbers = list(range(count) if isinstance(seeds, int) else dict.fromkeys(map(int, seeds)))
    for seed in (min(numbers), max(numbers)):
        if not 0 <= seed <= MAX_INTEGER:
            raise NasrepoError(f"A seed must be from 0 to {MAX_INTEGER:,}, not {seed:,}.")
    return numbers
