"""The labels that `fit` and `evaluate` are given: a dataset's name, a Dataset or a data frame."""

from collections.abc import Mapping
from dataclasses import dataclass

from nasrepo.importers.formats.table import Source
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.store import Store
from nasrepo.workflows.importing import import_tables, settings_of

Labels = str | Dataset | Source

_FRAME_NAME = "data frame"


@dataclass(frozen=True)
class FrameReading:
    """The keywords that say how to read a data frame."""

    metric: str | None
    space: str | None
    columns: Mapping[str, str] | None
    units: Mapping[str, str] | None


def datasets_of(store: Store, given: list[Labels], reading: FrameReading) -> list[Dataset]:
    if any(vars(reading).values()) and not any(map(_is_frame, given)):
        raise NasrepoError(
            "`metric=`, `space=`, `columns=` and `units=` say how to read a data frame. "
            "A dataset has its own, so leave them out."
        )
    return [_dataset_of(store, each, reading) for each in given]


def _dataset_of(store: Store, given: Labels, reading: FrameReading) -> Dataset:
    if isinstance(given, Dataset):
        return given
    if isinstance(given, str):
        return store.dataset(given)
    if not _is_frame(given):
        raise NasrepoError(f"{quote(given)} is not a dataset's name, a Dataset or a data frame.")
    return _of_frame(store, given, reading)


def _is_frame(given: Labels) -> bool:
    return hasattr(given, "columns")


def _of_frame(store: Store, frame: Source, reading: FrameReading) -> Dataset:
    """The frame is imported into a scratch repository, so that an import's rules apply."""
    names = {normal_name(str(name)) for name in frame.columns}  # type: ignore[union-attr]
    columns = dict(reading.columns or {})
    if "label" in names and not columns and normal_name(reading.metric or "") not in names:
        if reading.metric is None:
            raise NasrepoError(
                'Say what the column `label` holds, as in `metric="valid_accuracy"`.'
            )
        columns = {"label": reading.metric}
    has_task = bool({"task", "dataset"} & (names | set(columns.values())))
    stated = {"space": reading.space, "task": None if has_task else "unstated"}
    settings = settings_of(None, stated | {"columns": columns, "units": reading.units})
    with store.scratch() as scratch:
        import_tables(scratch, [frame], "frame", settings, (), dry_run=False)
        selection = Selection(metric=reading.metric or _only_metric(scratch))
        protocols = sorted(set(scratch.protocols()["protocol"]))
        if len(protocols) > 1:
            raise NasrepoError(
                f"The data frame has rows of several protocols ({', '.join(protocols)}), whose "
                "results are not comparable. Filter it to one."
            )
        return scratch.create_dataset(_FRAME_NAME, selection, "architecture", None, 0)


def _only_metric(scratch: Store) -> str | None:
    """Costs such as `params` stand beside most results, and are seldom what is to be predicted."""
    coverage, metrics = scratch.coverage(), scratch.known_metrics()
    names = set(coverage["metric"]) if len(coverage) else set()
    results = [name for name in names if not metrics.get(name).is_cost]
    return results[0] if len(results) == 1 else None
