"""Batches of rows kept on disk, so that memory does not grow with a file."""

import io
import tempfile
import weakref
from collections.abc import Iterator

import polars as pl

_PLAIN_STRINGS = pl.CompatLevel.oldest()


class Spool:
    """Frames in an unnamed temporary file, which not even `kill -9` leaves behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, self._file.close)
        self._batches: list[dict[str, tuple[int, int]]] = []
        self.n_rows = 0

    def append(self, frame: pl.DataFrame) -> None:
        spans = {}
        for column in frame:  # one by one, so that each can be read alone
            start = self._file.seek(0, io.SEEK_END)
            data = column.to_frame().write_ipc_stream(None, compat_level=_PLAIN_STRINGS)
            spans[column.name] = start, self._file.write(data.getbuffer())
        self._batches.append(spans)
        self.n_rows += len(frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return self.read()

    def read(self, *columns: str) -> Iterator[pl.DataFrame]:
        for spans in self._batches:
            yield pl.DataFrame([self._column(*spans[name]) for name in columns or spans])

    def _column(self, start: int, size: int) -> pl.Series:
        self._file.seek(start)
        return pl.read_ipc_stream(self._file.read(size)).to_series()
