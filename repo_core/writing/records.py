"""What an importer hands to the repository."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import polars as pl

from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graphs.identity import Architectures, packed_edges, packed_operations
from nasrepo.repo_core.graphs.structure import measures
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import Space

FAILED = ",failed"
"""Ends the replicate of a table's failed run, so that a second try can take the plain one."""
_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Provenance:
    """What identifies an import: its file, its lab, and how its columns were read."""

    source: str
    sha256: str
    lab: str
    space: Space
    mapping: Mapping[str, Any]
    licence: str | None = None
    citation: str | None = None

    @property
    def digest(self) -> str:
        identity = [self.sha256, self.lab, self.space.name, self.mapping]
        return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]


@dataclass(frozen=True)
class Records:
    """One source's checked rows. `line` is a row's number in the source."""

    protocols: list[Protocol] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    coverage: set[tuple[int, int]] = field(default_factory=set)
    """The pairs of a protocol's and a metric's index that have values."""
    written_in: dict[int, str] = field(default_factory=dict)
    """By a metric's index: whether the source wrote this accuracy as `percent` or `fraction`."""
    cells: Spool = field(default_factory=Spool)
    """`line` and the columns of `cell_rows`."""
    aliases: Spool = field(default_factory=Spool)
    """line, scheme, name."""
    runs: Spool = field(default_factory=Spool)
    """run (the importer's number), line, protocol (an index), replicate, seed, is_mean, and
    optionally failure, environment (JSON) and ordinal: the replicate that a table without seeds
    would give a seeded run."""
    values: Spool = field(default_factory=Spool)
    """run, line, metric (an index), value, tolerance (half its last digit), n_runs (0 where a
    failed run gave no value)."""
    curves: Spool = field(default_factory=Spool)
    """run, shape, points (a JSON array)."""
    shapes: Spool = field(default_factory=Spool)
    """line (any), shape, position (in `points`), metric (an index), epoch."""
    n_entries: int | None = None
    """How many rows the source has, where several of them share one of `cells`."""
    is_table: bool = False
    """Its rows may have been sorted, or given seeds, since it was last imported."""
    is_file: bool = False
    """Its name tells which imports are earlier versions of it."""

    @property
    def n_rows(self) -> int:
        return self.n_entries or self.cells.n_rows


def cell_rows(space: Space, found: Architectures) -> pl.DataFrame:
    """Spellings and their architectures, as they are stored."""
    prefix = f"{space.name}\n"
    digests = [
        sha256((prefix + spelling).encode()).hexdigest()[:_DIGEST_LENGTH]
        for spelling in found.spellings
    ]
    rows = pl.DataFrame(
        {
            "key": found.keys,
            "operations": packed_operations(found.graphs),
            "edges": packed_edges(found.graphs),
            "digest": digests,
            "spelling": found.spellings,
        },
        schema=dict.fromkeys(("key", "operations", "edges", "digest", "spelling"), pl.String),
    )
    return rows.hstack(measures(rows["edges"]))
