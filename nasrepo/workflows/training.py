"""Making the runs that a lab lacks, here or on workers, and storing each as it ends."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import MAX_INTEGER, NasrepoError, quote, require_at_least
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.store import Store
from nasrepo.search.workers import WorkerDiedError, Workers, keep_busy, open_workers, visible_gpus
from nasrepo.trainer.machine import Machine
from nasrepo.trainer.opening import open_supernet, open_trainer, require_device
from nasrepo.workflows.choosing import Choice, chosen, require_few_enough

if TYPE_CHECKING:
    from nasrepo.trainer.labellers import Labeller, Run

_RUNS_PER_JOB = 8
_POLL_SECONDS = 2
_WORK_PER_WRITE = 20


def train(
    store: Store,
    choice: Choice,
    machine: Machine,
    *,
    lab: str,
    task: str,
    space: str | None,
    recipe: PathLike | None,
    epochs: int | None,
    seeds: int | Sequence[int],
    weights: PathLike | None,
) -> pl.DataFrame:
    found, spellings = chosen(store, choice, space)
    numbers = _seeds(seeds, len(spellings))
    trainer = open_trainer(
        found,
        task,
        lab,
        machine,
        recipe=recipe,
        epochs=epochs,
        weights=weights,
        progress=store.progress,
    )
    runs = [(spelling, seed) for spelling in spellings for seed in numbers]
    return _make_runs(store, trainer, runs, "nasrepo train")


def train_supernet(
    store: Store,
    space: str,
    machine: Machine,
    *,
    task: str,
    out: PathLike,
    recipe: PathLike | None,
    epochs: int | None,
    seed: int,
) -> pl.DataFrame:
    require_device(machine)
    from nasrepo.trainer.supernets import make_supernet

    (seed,), path = _seeds([seed], 1), Path(out).expanduser()
    row = make_supernet(
        store.space(space), task, recipe, epochs, seed, machine, path, store.progress
    )
    return pl.DataFrame([row])


def label_with_supernet(
    store: Store, supernet: PathLike, choice: Choice, machine: Machine, lab: str
) -> pl.DataFrame:
    scorer = open_supernet(supernet, lab, machine, store.progress)
    _, spellings = chosen(store, choice, scorer.space.name)
    for spelling in spellings:
        if cause := scorer.refusal(spelling):
            raise NasrepoError(f"{quote(spelling)} cannot be scored: {cause}.")
    return _make_runs(store, scorer, [(spelling, 0) for spelling in spellings], Path(supernet).name)


def _seeds(seeds: int | Sequence[int], n_spellings: int) -> list[int]:
    count = len(seeds) if hasattr(seeds, "__len__") else seeds
    require_at_least(1, number_of_seeds=count)
    require_few_enough(count * n_spellings)
    numbers = list(dict.fromkeys(map(int, seeds if hasattr(seeds, "__iter__") else range(count))))
    for seed in (min(numbers), max(numbers)):
        if not 0 <= seed <= MAX_INTEGER:
            raise NasrepoError(f"A seed must be from 0 to {MAX_INTEGER:,}, not {seed:,}.")
    return numbers


def _make_runs(
    store: Store, labeller: "Labeller", runs: Sequence["Run"], source: str
) -> pl.DataFrame:
    space, lab, protocol = labeller.space, labeller.lab, labeller.protocol
    workers, ray = labeller.machine.workers, labeller.machine.ray
    stored = store.trained_runs(space.name, lab, protocol).filter(pl.col("status") != "failed")
    done = set(stored.select("spelling", "seed").iter_rows())
    pending = [run for run in runs if run not in done]
    if pending:
        # A repository that would refuse the results must say so before they are paid for.
        rehearsal = Outcome(pending[0][0], {"train_time": 0.0})
        store.record(space, lab, protocol, [rehearsal], "a trial", dry_run=True)
    for run in done.intersection(runs):
        labeller.forget(*run)
    if skipped := len(runs) - len(pending):
        note(f"{skipped:,} of {len(runs):,} runs are stored already, under {protocol.name}.")

    finished: list[Outcome] = []

    def save() -> None:
        batch, finished[:] = list(finished), []
        if batch:
            store.record(space, lab, protocol, batch, source)
        for outcome in batch:
            labeller.forget(outcome.spelling, outcome.seed or 0)

    if workers is None and ray is None and labeller.machine.device in (None, "cuda"):
        workers = min(len(visible_gpus()), len(pending)) or None
    next_write = 0.0
    outcomes: Iterator[Outcome | None]
    with open_workers(workers, ray if pending else None) as pool:
        if pool.count == 1 and ray is None:
            outcomes = (outcome for _, outcome in labeller.outcomes(pending, store.progress))
        else:
            outcomes = _from_workers(labeller, pending, pool, store.progress)
        try:
            for outcome in outcomes:
                if outcome and outcome.failure:
                    note(f"{outcome.spelling}, seed {outcome.seed}, failed: {outcome.failure}.")
                finished += [outcome] if outcome else []
                # A supernet scores faster than single rows can be written.
                if (start := time.monotonic()) >= next_write:
                    save()
                    next_write = start + _WORK_PER_WRITE * (time.monotonic() - start)
        finally:
            save()
    return _rows(store, labeller, runs, set(pending))


def _from_workers(
    labeller: "Labeller", runs: Sequence["Run"], pool: Workers, progress: Progress
) -> Iterator[Outcome | None]:
    """Yield outcomes, and None now and then. A job has several runs, so that they share a GPU."""
    size = min(-(-len(runs) // pool.count), _RUNS_PER_JOB) or 1
    waiting = [list(runs[at : at + size]) for at in range(0, len(runs), size)][::-1]
    running: list[Run] = []

    def next_jobs(free: int) -> list[list["Run"]]:
        jobs = [waiting.pop() for _ in range(min(free, len(waiting)))]
        running.extend(run for job in jobs for run in job)
        ended = len(runs) - len(running) - sum(map(len, waiting))
        progress(labeller.stage, ended + sum(map(labeller.fraction_done, running)), len(runs))
        return jobs

    def start(job: list["Run"]) -> Future[list[Outcome]]:
        return pool.submit(labeller.label, job)

    for ended in keep_busy(pool, next_jobs, start, _POLL_SECONDS):
        if ended is None:
            yield None
            continue
        job, outcomes = ended
        running[:] = [run for run in running if run not in job]
        if not isinstance(outcomes, WorkerDiedError):
            yield from outcomes
        elif job[1:]:  # find the one that kills its workers
            waiting.extend([run] for run in job)
        else:
            ((spelling, seed),) = job
            yield Outcome(spelling, {"train_time": 0.0}, seed=seed, failure=str(outcomes))


def _rows(
    store: Store, labeller: "Labeller", runs: Sequence["Run"], new: set["Run"]
) -> pl.DataFrame:
    """For each run, what the repository now holds: its first success, else its last failure."""
    found: dict[Run, dict[str, object]] = {}
    stored = store.trained_runs(labeller.space.name, labeller.lab, labeller.protocol)
    for spelling, seed, run, status, failure, metric, value in stored.iter_rows():
        row = found.get((spelling, seed))
        if row is None or (row["status"] == "failed" and row["run"] != run):
            row = found[spelling, seed] = {"run": run, "status": status, "failure": failure}
        if row["run"] == run:
            row[metric] = value
    keys = identify(labeller.space, [spelling for spelling, _ in runs]).keys
    schema = {
        **dict.fromkeys(("spelling", "key"), pl.String),
        "seed": pl.Int64,
        "status": pl.String,
        **dict.fromkeys(labeller.shown, pl.Float64),
        "protocol": pl.String,
        "new": pl.Boolean,
        "failure": pl.String,
    }
    rows = pl.DataFrame(
        [
            {
                "spelling": run[0],
                "key": key,
                "seed": run[1],
                "new": run in new,
                **found.get(run, {}),
            }
            for run, key in zip(runs, keys, strict=True)
        ],
        schema,
    ).with_columns(protocol=pl.lit(labeller.protocol.name))
    files = [labeller.weights_file(*run) for run in runs]
    if any(files):
        paths = [str(file) if file and file.exists() else None for file in files]
        rows = rows.with_columns(weights=pl.Series(paths, dtype=pl.String))
    return rows
