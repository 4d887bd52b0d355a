"""Batches of rows kept on disk, so that memory does not grow with a file."""

import io
import tempfile
import weakref
from collections.abc import Iterator

import polars as pl


class Spool:
    """Frames in an unnamed temporary file, which not even `kill -9` leaves behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, self._file.close)
        self._spans: list[tuple[int, int]] = []
        self.n_rows = 0

    def append(self, frame: pl.DataFrame) -> None:
        start = self._file.seek(0, io.SEEK_END)
        data = frame.write_ipc(None, compression="lz4").getbuffer()
        self._spans.append((start, self._file.write(data)))
        self.n_rows += len(frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return self.read()

    def read(self, *columns: str) -> Iterator[pl.DataFrame]:
        for start, size in self._spans:
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(size), columns=list(columns) or None)
