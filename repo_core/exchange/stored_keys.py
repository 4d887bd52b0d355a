"""Checking that stored keys and graphs are those that the spellings give."""

from collections.abc import Iterator

import polars as pl

from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.errors import SpellingError
from nasrepo.repo_core.graphs.identity import batch_size, identify
from nasrepo.repo_core.graphs.structure import MEASURES
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.plug_ins import is_left_out
from nasrepo.repo_core.writing.records import cell_rows

_STORED = {
    **dict.fromkeys(("id", "n_vertices", "n_edges", *MEASURES), pl.Int64),
    **dict.fromkeys(("spelling", "digest", "key", "operations", "edges"), pl.String),
}
_SPELLINGS = f"""
    SELECT s.id, a.n_vertices, a.n_edges, {", ".join(MEASURES)}, s.text AS spelling, s.digest,
           a.key, a.operations, a.edges
    FROM nr_spelling s CROSS JOIN nr_architecture a
    WHERE a.id = s.architecture_id AND a.space_id = """
# A false spelling is settled once its import is retracted and no result stands on it.
_UNSETTLED = """
    SELECT i.digest, coalesce(i.login, i.created_by) AS writer
    FROM nr_spelling s JOIN nr_import i ON i.id = s.import_id
    WHERE s.id = :id AND (
        i.id NOT IN (SELECT import_id FROM nr_retracted_import)
        OR EXISTS (SELECT 1 FROM nr_run r JOIN nr_standing_measurement m ON m.run_id = r.id
                   WHERE r.spelling_id = s.id))"""


def problems(session: Session, progress: Progress) -> Iterator[tuple[str, str, str]]:
    """Each wrongly stored spelling, with what is wrong and who wrote it."""
    spaces, done = catalog.stored_spaces(session).by_name, 0
    total = session.execute("SELECT count(*) FROM nr_spelling").scalar_one()
    for number, name in session.execute("SELECT id, name FROM nr_space").all():
        if name not in spaces or is_left_out(spaces[name], "keys"):
            continue
        for batch in session.stream(f"{_SPELLINGS}{number}", batch_size(spaces[name])):
            stored = frame_of([batch], _STORED)
            for row, problem in _compared(spaces[name], stored):
                if origin := session.execute(_UNSETTLED, id=row["id"]).first():
                    yield row["spelling"], f"{problem} (import {origin.digest})", origin.writer
            done += len(stored)
            progress("Recomputing keys", done, max(total, 1))


def _compared(space: Space, stored: pl.DataFrame) -> Iterator[tuple[dict[str, str], str]]:
    if stored.is_empty():
        return
    try:
        true = cell_rows(space, identify(space, stored["spelling"].to_list()))
    except SpellingError as error:
        for at, cause in error.problems.items():
            yield stored.row(at, named=True), f"is no {space.name} cell: {cause}"
        valid = ~pl.int_range(pl.len()).is_in(list(error.problems))
        yield from _compared(space, stored.filter(valid))
        return
    true = true.with_columns(
        n_vertices=pl.col("operations").str.len_chars(),
        n_edges=pl.col("edges").str.len_chars() // 3,
    )
    differs = pl.DataFrame(true[name] != stored[name] for name in true.columns)
    for at in differs.select(pl.any_horizontal(pl.all())).to_series().arg_true():
        name = next(name for name in true.columns if differs[name][at])
        yield (
            stored.row(at, named=True),
            f"is stored with {name} {stored[name][at]}, not {true[name][at]}",
        )
