"""Fixed splits from a JSON file: `[{"train": [...], "test": [...]}, ...]`."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, SpellingError, quote
from nasrepo.repo_core.files.json_memory import require_ordinary_json
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.writers.new_files import new_file

_SHAPE = 'Write [{"train": [...], "test": [...]}, ...] with spellings or keys; "test" is optional.'


def write_splits(rows: pl.DataFrame, path: str | os.PathLike[str], overwrite: bool) -> None:
    """`rows` has split, part and key. A key stands for all of its spellings."""
    splits = [
        {
            part: split.filter(part=part)["key"].unique(maintain_order=True).to_list()
            for part in ("train", "test")
        }
        for split in rows.partition_by("split")
    ]
    if Path(path).suffix.lower() != ".json":
        raise NasrepoError(f"Splits are written as JSON, so end the name in .json, unlike {path}.")
    with new_file(Path(path).expanduser(), overwrite) as file:
        file.write(f"{json.dumps(splits, indent=0)}\n".encode())


def read_splits(
    path: str | os.PathLike[str], dataset: Dataset, scored: Dataset
) -> list[tuple[Array, Array | None]]:
    """Each split's rows of `dataset` and, where it lists them, of `scored`."""
    try:
        text = Path(path).expanduser().read_bytes()
        require_ordinary_json(text)
        content = json.loads(text)
    except OSError as error:
        raise NasrepoError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise NasrepoError(f"{path} is not JSON ({error}). {_SHAPE}") from None
    splits = content if isinstance(content, list) else [content]
    if not splits or not all(map(_is_split, splits)):
        raise NasrepoError(f"{path} does not hold splits. {_SHAPE}")
    training, scoring = _Index(dataset), _Index(scored)
    return [
        (
            training.rows(split["train"], f"{path}, split {number}, train"),
            scoring.rows(split["test"], f"{path}, split {number}, test")
            if "test" in split
            else None,
        )
        for number, split in enumerate(splits, 1)
    ]


def _is_split(split: Any) -> bool:
    return (
        isinstance(split, dict)
        and set(split) - {"test"} == {"train"}
        and all(
            isinstance(names, list) and set(map(type, names)) == {str} for names in split.values()
        )
    )


class _Index:
    """A key stands for all its rows; a spelling for its own, or for its architecture's one."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._rows: dict[str, list[int]] = {}
        for row, names in enumerate(dataset.rows["key", "spelling"].iter_rows()):
            for name in names:
                self._rows.setdefault(name, []).append(row)

    def rows(self, names: list[str], place: str) -> Array:
        others = [name for name in names if name not in self._rows]
        missing = f"is not in the dataset {quote(self._dataset.name)}"
        try:
            cells = identify(self._dataset.search_space, others)
        except SpellingError as error:
            at, cause = next(iter(error.problems.items()))
            raise NasrepoError(f"{place}: {quote(others[at])} {missing}: {cause}.") from None
        tidied = cells.keys if self._dataset.per == "architecture" else cells.spellings
        for name, tidy in zip(others, tidied, strict=True):
            if tidy not in self._rows:
                raise NasrepoError(f"{place}: {quote(name)} {missing}.")
            self._rows[name] = self._rows[tidy]
        return np.unique([row for name in names for row in self._rows[name]])
