"""Making the runs that a lab lacks, here or on workers, and storing each as it ends."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.spaces import Space, Spaces
from nasrepo.search.workers import WorkerDiedError, Workers, open_workers, visible_gpus

if TYPE_CHECKING:
    from nasrepo.importers.formats.table import Source
    from nasrepo.trainer.labellers import Labeller, Run
    from nasrepo.training import TrainingRepository

_RUNS_A_JOB = 8
_POLL_SECONDS = 2
_WORK_PER_WRITE = 20


def table_spellings(
    table: "Source", space: str | None, spaces: Spaces, progress: Progress
) -> tuple[Space, list[str]]:
    from nasrepo.importers.columns.layout import lay_out
    from nasrepo.importers.columns.row_architectures import identified
    from nasrepo.importers.problems import Problems
    from nasrepo.importers.settings import read_settings

    layout = lay_out(table, read_settings(space=space), spaces, None)
    batches = identified(layout, Problems(layout.table.name), progress)
    return layout.space, [spelling for _, cells in batches for spelling in cells.spellings]


def label(
    repo: "TrainingRepository",
    labeller: "Labeller",
    runs: Sequence["Run"],
    source: str,
    workers: int | None,
    ray: str | None,
) -> pl.DataFrame:
    space, lab, protocol = labeller.space, labeller.lab, labeller.protocol
    stored = repo.trained_runs(space.name, lab, protocol).filter(pl.col("status") != "failed")
    done = set(stored.select("spelling", "seed").iter_rows())
    pending = [run for run in runs if run not in done]
    if pending:
        # A repository that would refuse the results must say so before they are paid for.
        repo.check_recording(space, lab, protocol, pending[0][0])
    for run in done.intersection(runs):
        labeller.forget(*run)
    if skipped := len(runs) - len(pending):
        note(f"{skipped:,} of {len(runs):,} runs are stored already, under {protocol.name}.")

    finished: list[Outcome] = []

    def store() -> None:
        batch, finished[:] = list(finished), []
        if batch:
            repo.record(space, lab, protocol, batch, source)
        for outcome in batch:
            labeller.forget(outcome.spelling, outcome.seed or 0)

    if workers is None and ray is None and labeller.machine.device in (None, "cuda"):
        workers = min(len(visible_gpus()), len(pending)) or None
    next_write = 0.0
    outcomes: Iterator[Outcome | None]
    with open_workers(workers, ray if pending else None) as pool:
        if pool.count == 1 and ray is None:
            outcomes = (outcome for _, outcome in labeller.outcomes(pending, repo.progress))
        else:
            outcomes = _from_workers(labeller, pending, pool, repo.progress)
        try:
            for outcome in outcomes:
                if outcome and outcome.failure:
                    note(f"{outcome.spelling}, seed {outcome.seed}, failed: {outcome.failure}.")
                finished += [outcome] if outcome else []
                # A supernet scores faster than single rows can be written.
                if (start := time.monotonic()) >= next_write:
                    store()
                    next_write = start + _WORK_PER_WRITE * (time.monotonic() - start)
        finally:
            store()
    return _rows(repo, labeller, runs, set(pending))


def _from_workers(
    labeller: "Labeller", runs: Sequence["Run"], pool: Workers, progress: Progress
) -> Iterator[Outcome | None]:
    """None now and then, while nothing ends. A job has several runs, so that they share a GPU."""
    size = min(-(-len(runs) // pool.count), _RUNS_A_JOB) or 1
    waiting = [list(runs[at : at + size]) for at in range(0, len(runs), size)][::-1]
    jobs, ended = dict[Future[list[Outcome]], list["Run"]](), 0
    while waiting or jobs:
        for _ in islice(range(len(waiting)), pool.count - len(jobs)):
            job = waiting.pop()
            jobs[pool.submit(labeller.label, job)] = job
        under_way = sum(labeller.fraction_done(run) for job in jobs.values() for run in job)
        progress(labeller.stage, ended + under_way, len(runs))
        for future in wait(jobs, _POLL_SECONDS, FIRST_COMPLETED).done:
            job = jobs.pop(future)
            try:
                outcomes = future.result()
            except WorkerDiedError as error:
                if job[1:]:  # find the one that kills its workers
                    waiting += [[run] for run in job]
                    continue
                ((spelling, seed),), cause = job, str(error).rstrip(".")
                outcomes = [Outcome(spelling, {"train_time": 0.0}, seed=seed, failure=cause)]
            ended += len(outcomes)
            yield from outcomes
        yield None


def _rows(
    repo: "TrainingRepository", labeller: "Labeller", runs: Sequence["Run"], new: set["Run"]
) -> pl.DataFrame:
    """For each run, what the repository now holds: its first success, else its last failure."""
    found: dict[Run, dict[str, object]] = {}
    stored = repo.trained_runs(labeller.space.name, labeller.lab, labeller.protocol)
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
