"""Bundles: a ZIP archive of Parquet tables, whose comment is the SHA-256 of all before it."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from nasrepo.repo_core.db.backends.base import FETCH_SIZE
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.exchange.cargo import SCHEMAS, Cargo, damaged, required_columns
from nasrepo.repo_core.files.json_memory import require_ordinary_json
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

VERSION = 1
_MANIFEST = "nasrepo-bundle.json"
_ZIP = b"PK\x03\x04"
_CHECKSUM_LENGTH = 64
_BLOCK = 1 << 20
_MAX_PART_BYTES = 1 << 30


def write(cargo: Cargo, file: IO[bytes], progress: Progress) -> None:
    """Write a bundle. Equal cargo always gives equal bytes."""
    tables = {table: rows.iter_slices(FETCH_SIZE) for table, rows in cargo.headers.items()}
    done, total = 0, sum(spool.n_rows for spool in cargo.rows.values())
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"0" * _CHECKSUM_LENGTH
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps({"version": VERSION}))
        for table, batches in (tables | cargo.rows).items():
            for number, batch in enumerate(batches):
                part = io.BytesIO()
                batch.write_parquet(part, statistics=False)
                archive.writestr(zipfile.ZipInfo(f"{table}/{number:05}.parquet"), part.getvalue())
                done += len(batch) * (table in cargo.rows)
                progress("Writing", done, max(total, 1))
    file.write(_checksum(file))


def is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return start.startswith(_ZIP) or _MANIFEST.encode() in start


@contextmanager
def opened(path: Path, name: str) -> Iterator["Bundle"]:
    with path.open("rb") as file:
        if _MANIFEST.encode() not in file.read(100):
            raise NasrepoError(f"{name} is no bundle. `nasrepo export --bundle` makes one.")
        if _checksum(file) != file.read():
            raise damaged(name, "it is cut short or changed, as its checksum shows. Copy it again")
        with _explained(name):
            bundle = Bundle(zipfile.ZipFile(file), name)
        yield bundle


class Bundle:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.name, self._archive = name, archive
        manifest = self._read(archive.getinfo(_MANIFEST))
        require_ordinary_json(manifest)
        version = json.loads(manifest)["version"]
        if version != VERSION:
            raise NasrepoError(
                f"{name} is a bundle of version {version}, and this nasrepo reads {VERSION}. "
                "Update nasrepo."
            )

    def rows(self, table: str, **among: Array) -> Iterator[pl.DataFrame]:
        for member in self._archive.infolist():
            if member.filename.startswith(f"{table}/"):
                with _explained(self.name):
                    batch = self._part(table, member)
                yield batch

    def _part(self, table: str, member: zipfile.ZipInfo) -> pl.DataFrame:
        from pyarrow import parquet

        data = self._read(member)
        stated = parquet.read_metadata(io.BytesIO(data))
        size = sum(stated.row_group(n).total_byte_size for n in range(stated.num_row_groups))
        if stated.num_rows > FETCH_SIZE or size > _MAX_PART_BYTES:
            raise ValueError(f"{member.filename} has over {FETCH_SIZE:,} rows or 1 GiB")
        batch = pl.read_parquet(data)
        if batch.schema != SCHEMAS[table]:
            raise ValueError(f"{member.filename} has other columns than a bundle's {table}")
        for column in required_columns(table):
            if batch[column].has_nulls():
                raise ValueError(f"a row of {member.filename} has no {column}")
        return batch

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{member.filename} is compressed, which no part of a bundle is")
        return self._archive.read(member)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Report any failure to read as damage: a file with a right checksum may still be invalid."""
    polars_errors = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
    try:
        yield
    except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile, *polars_errors) as error:
        raise damaged(name, str(error).split("\n")[0].rstrip(".")) from None


def _checksum(file: IO[bytes]) -> bytes:
    """Hash all of the file but the checksum at its end, and leave the file positioned there."""
    digest, left = hashlib.sha256(), file.seek(0, io.SEEK_END) - _CHECKSUM_LENGTH
    file.seek(0)
    while left > 0 and (block := file.read(min(left, _BLOCK))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()
