"""The bytes of a table's file, gzipped or not, and the limits on what they may hold."""

import gzip
import hashlib
import io
import os
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TextIO

from nasrepo.repo_core.errors import NasrepoError, require_file_name

MAX_LINE = 1 << 20
MAX_COLUMNS = 16_384
MAX_NESTING = 32
# Real tables shrink 5 to 30 times.
ALWAYS_UNPACKED, MAX_GROWTH, MAX_UNPACKED = 256_000_000, 200, 32_000_000_000
_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 20


class TableFile:
    """A table's file. A gzipped one is unpacked first, to find damage and to allow seeking."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        require_file_name(path)
        self.name, self._path = os.fspath(path), Path(path).expanduser()
        self._encoding = encoding or "utf-8"
        self._unpacked: Path | IO[bytes] = self._path
        if self._path.exists() and not self._path.is_file():
            raise NasrepoError(f"{self.name} is a folder or a pipe, not a file.")
        with self.binary() as raw:
            self.size = self.stored_size = raw.seek(0, io.SEEK_END)
        if self.start(len(_GZIP)) == _GZIP:
            self._unpack()

    @property
    def suffix(self) -> str:
        return Path(self._path.name.lower().removesuffix(".gz")).suffix

    def start(self, size: int) -> bytes:
        with self.binary() as raw:
            return raw.read(size)

    def sha256(self) -> str:
        with self._readable(), self._path.open("rb") as raw:
            return hashlib.file_digest(raw, "sha256").hexdigest()

    def require_modest(self, unpacked: int) -> None:
        """Refuse a file that unpacks to far more than a table of its size does."""
        most = min(max(ALWAYS_UNPACKED, MAX_GROWTH * self.stored_size), MAX_UNPACKED)
        if unpacked > most:
            raise NasrepoError(
                f"{self.name} has {self.stored_size:,} bytes but unpacks to more than {most:,}, "
                "the limit for its size. If it is a real table, save it as plain CSV."
            )

    def damaged(self, place: str, cause: object) -> NasrepoError:
        return NasrepoError(
            f"{self.name} is truncated or damaged {place} ({str(cause).strip()[:200]}). "
            "Copy, download or save it again."
        )

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The unpacked content, for one reader at a time."""
        source = self._unpacked
        with self._readable():
            file = io.FileIO(source if isinstance(source, Path) else os.dup(source.fileno()))
            with io.BufferedReader(file) as raw:
                raw.seek(0)
                yield raw

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        with self.binary() as raw:
            try:
                text = io.TextIOWrapper(raw, self._encoding, newline="")
            except LookupError as error:
                raise NasrepoError(f"{self.name} cannot be read: {error}.") from None
            try:
                yield text
            except UnicodeError as error:
                unread = len(getattr(error, "object", "")) - getattr(error, "start", 0)
                raise NasrepoError(
                    f"{self.name} is not {self._encoding} text at byte {raw.tell() - unread:,}. "
                    "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or "
                    "--encoding utf-16."
                ) from None

    def lines(self, text: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise NasrepoError(
                    f"{self.name}, line {number}: it is longer than the limit of {MAX_LINE:,} "
                    "characters. The file may be damaged, or no table."
                )
            yield line

    def _unpack(self) -> None:
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, copy.close)
        with self.binary() as raw:
            try:
                for chunk in iter(partial(gzip.GzipFile(fileobj=raw).read, _CHUNK), b""):
                    copy.write(chunk)
                    self.require_modest(copy.tell())
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise self.damaged(f"by byte {raw.tell():,}", error) from None
            copy.flush()
        self._unpacked, self.size = copy, copy.tell()

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NasrepoError(f"{self.name} cannot be read: {error.strerror}.") from None
