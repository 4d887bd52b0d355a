"""Frames of rows as text, piece by piece. The first frame, even if empty, names the columns."""

from collections.abc import Iterable, Iterator

import polars as pl

from nasrepo.importers.formats.formulas import defused


def csv_text(frames: Iterable[pl.DataFrame], separator: str = ",") -> Iterator[str]:
    for number, frame in enumerate(frames):
        header = pl.DataFrame({str(at): [name] for at, name in enumerate(frame.columns)})
        for part in (*([] if number else [header]), *frame.iter_slices()):
            safe = part.with_columns(defused(pl.col(pl.String)))
            yield safe.write_csv(include_header=False, separator=separator)


def json_text(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    # Nothing comes before the first rows, so an early error leaves no output.
    opening = "["
    for part in (part for frame in frames for part in frame.iter_slices()):
        yield opening + part.write_json()[1:-1]
        opening = ","
    yield "[]\n" if opening == "[" else "]\n"


def json_lines_text(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    return (frame.write_ndjson() for frame in frames)
