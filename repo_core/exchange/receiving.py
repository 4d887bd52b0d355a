"""Checking a cargo's rows, recomputing their keys, and numbering them for staging."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from nasrepo.repo_core.errors import SpellingError, quote
from nasrepo.repo_core.exchange.cargo import Cargo, damaged
from nasrepo.repo_core.exchange.gathering import ids_of, places
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import batch_size, identify
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.writing.records import cell_rows

_RUN = ("protocol", "replicate", "seed", "is_mean", "ordinal", "failure", "environment")


class Received:
    """Spellings and runs are numbered from 0, in the order of their ids in the source."""

    def __init__(
        self, source: str, cargo: Cargo, spaces: Mapping[str, Space], progress: Progress
    ) -> None:
        self._source, self._rows, self._spaces = source, cargo.rows, spaces
        self._imports = cargo.headers["imports"].sort("id")
        self.ids = {
            "spelling": ids_of(part["id"] for part in cargo.rows["spellings"].read("id")),
            "run": ids_of(part["id"] for part in cargo.rows["runs"].read("id")),
            **{
                kind: ids_of([cargo.headers[f"{kind}s"]["id"]])
                for kind in ("import", "protocol", "metric")
            },
        }
        self.labs = sorted(
            {lab for part in cargo.rows["runs"].read("lab") for lab in part["lab"].unique()}
            | {*self._imports["lab"], *cargo.headers["retractions"]["lab"]}
        )
        for lab in self.labs:
            self._require(checked_name("lab", lab) == lab, f"the lab {quote(lab)} is misnamed")
        self.coverage: set[tuple[int, int, int]] = set()
        """The import, protocol and metric of each value, by their ids in the source."""
        self._cells = Spool()
        self._space_of = np.zeros(len(self.ids["spelling"]), np.int32)
        self._writer_of = np.full(len(self.ids["spelling"]), -1)
        self._identify(progress)
        self._check_results(progress)

    @property
    def n_rows(self) -> int:
        return sum(spool.n_rows for table, spool in self._rows.items() if "dataset" not in table)

    def numbers(self, kind: str, ids: pl.Series) -> Array:
        found = places(ids, self.ids[kind])
        self._require((found >= 0).all(), f"a row names a {kind} that it does not hold")
        return found

    def staged(
        self, imports: Mapping[int, int], spaces: Mapping[str, int], labs: Mapping[str, int]
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """The batches of each staging table, given the stored ids of what they refer to."""
        stored = np.array([imports[number] for number in self.ids["import"]] + [-1])

        def import_id(batch: pl.DataFrame) -> Array:
            return stored[self.numbers("import", batch["import"])]

        for batch in self._cells:
            # A spelling that came without results keeps a writer of the source's, if we have it.
            kept = batch["import"].replace_strict(imports, default=min(imports.values()))
            writers = stored[self._writer_of[batch["line"].to_numpy()]]
            yield (
                "staged_cell",
                batch.drop("space", "import").with_columns(
                    space_id=spaces[batch["space"][0]],
                    import_id=np.where(writers >= 0, writers, kept.to_numpy()),
                ),
            )
        for batch in self._rows["aliases"]:
            line = self.numbers("spelling", batch["spelling"])
            yield (
                "staged_alias",
                batch.select("scheme", "name", line=line, import_id=import_id(batch)),
            )
        for batch in self._rows["runs"]:
            yield (
                "staged_run",
                batch.select(
                    *_RUN,
                    run=self.numbers("run", batch["id"]),
                    line=self.numbers("spelling", batch["spelling"]),
                    lab_id=pl.col("lab").replace_strict(labs),
                ),
            )
        for table, staging in (("values", "staged_value"), ("curves", "staged_curve")):
            for batch in self._rows[table]:
                yield (
                    staging,
                    batch.with_columns(
                        run=self.numbers("run", batch["run"]), import_id=import_id(batch)
                    )
                    .drop("import")
                    .rename({"source_row": "line"}, strict=False),
                )
        for batch in self._rows["shapes"]:
            self.numbers("metric", batch["metric"])
            yield (
                "staged_shape",
                batch.drop("import").with_columns(line=0, import_id=import_id(batch)),
            )

    def _identify(self, progress: Progress) -> None:
        false_keys, names = 0, list(self._spaces)
        for rows in self._rows["spellings"]:
            for (name,), part in rows.group_by("space", maintain_order=True):
                self._require(name in self._spaces, f"it does not define the space {quote(name)}")
                space = self._spaces[name]
                for batch in part.iter_slices(batch_size(space)):
                    try:
                        cells = cell_rows(space, identify(space, batch["text"].to_list()))
                    except SpellingError as error:
                        row, cause = next(iter(error.problems.items()))
                        raise damaged(
                            self._source, f"{quote(batch['text'][row])}: {cause}"
                        ) from None
                    false_keys += int((cells["key"] != batch["key"]).sum())
                    line = self.numbers("spelling", batch["id"])
                    self._space_of[line] = names.index(name)
                    self._writer_of[line] = places(batch["import"], self.ids["import"])
                    self._cells.append(cells.with_columns(*batch["space", "import"], line=line))
                    progress("Recomputing keys", self._cells.n_rows, len(self._space_of))
        if false_keys:
            note(
                f"{self._source} files {false_keys:,} of its spellings under a false key. "
                "They are taken in under the true one."
            )

    def _check_results(self, progress: Progress) -> None:
        """Each value and curve must come from an import of its run's lab and space."""
        lab = pl.col("lab").replace_strict(
            {name: n for n, name in enumerate(self.labs)}, return_dtype=pl.Int32
        )
        space = pl.col("space").replace_strict(
            {name: n for n, name in enumerate(self._spaces)}, default=-1, return_dtype=pl.Int32
        )
        owners = self._imports.select(lab, space).to_numpy()
        # By run: its lab, its spelling and its protocol.
        runs = np.zeros((3, len(self.ids["run"])), np.int32)
        for batch in self._rows["runs"].read("id", "lab", "spelling", "protocol"):
            runs[:, self.numbers("run", batch["id"])] = (
                batch.select(lab).to_series().to_numpy(),
                self.numbers("spelling", batch["spelling"]),
                self.numbers("protocol", batch["protocol"]),
            )
        for table in ("values", "curves"):
            progress(f"Checking {table}", 0, 1)
            for batch in self._rows[table]:
                labs, lines, protocols = runs[:, self.numbers("run", batch["run"])]
                imports = self.numbers("import", batch["import"])
                self._require(
                    np.array_equal(owners[imports].T, (labs, self._space_of[lines])),
                    f"an import has {table} for another lab's or space's run",
                )
                unwritten = self._writer_of[lines] < 0
                self._writer_of[lines[unwritten]] = imports[unwritten]
                if table == "curves":
                    self._require(are_curves(batch["points"]), "a curve is no list of numbers")
                    continue
                self.numbers("metric", batch["metric"].unique())
                is_number = batch["value"].is_finite() & batch["tolerance"].is_finite()
                self._require(is_number.all(), "a value is not a number")
                covered = batch.select(
                    "import", protocol=self.ids["protocol"][protocols], metric="metric"
                )
                self.coverage.update(covered.unique().iter_rows())

    def _require(self, holds: object, otherwise: str) -> None:
        if not holds:
            raise damaged(self._source, otherwise)


def are_curves(points: pl.Series) -> bool:
    """Whether each is a JSON array of numbers and nulls, as the view `curves` needs."""
    number = r" *(null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?) *"
    return points.str.contains(rf"^\[{number}(,{number})*\]$").all()
