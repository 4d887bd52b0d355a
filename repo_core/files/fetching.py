"""Resumable downloads, checked against their published checksums."""

import hashlib
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Literal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.atomic import move_into_place
from nasrepo.repo_core.progress import Progress, silent

Algorithm = Literal["MD5", "SHA-256"]
_CHUNK = 1 << 20
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Checksum:
    """The checksum that a file's authors have published, in hexadecimal digits."""

    algorithm: Algorithm
    digits: str
    is_prefix: bool = False
    """Whether `digits` may be only the start of the checksum."""


def fetch_checked(
    address: str,
    path: Path,
    checksum: Checksum | None,
    progress: Progress,
    *,
    if_unreachable: str,
    if_wrong: str,
) -> None:
    """Make sure that `path` holds the file at `address`, and download it if it is missing.

    A download goes to `PATH.part`, resumes where an earlier one broke off, and is renamed to `path`
    only once it is complete and checked. A file that is already at `path` is never changed.

    Args:
        address: The file's URL.
        path: Where the file belongs. Its folder must exist.
        checksum: What the file must match, or None if no checksum is published.
        progress: Receives the number of bytes fetched or checked.
        if_unreachable: Other ways to get the file, as the end of the advice to try again.
        if_wrong: The advice for a file at `path` that does not match the checksum.

    Raises:
        NasrepoError: The download failed, or the file does not match the checksum.
    """
    if path.exists():
        if mismatch := _mismatch(path, checksum, progress):
            raise NasrepoError(f"{mismatch} {if_wrong}")
        return
    part, version = (path.with_name(path.name + suffix) for suffix in (".part", ".part.version"))
    try:
        _receive(address, part, version, progress)
    except (OSError, HTTPException, ValueError) as error:
        kept = f"{part.stat().st_size:,} bytes are kept; run" if part.exists() else "Run"
        raise NasrepoError(
            f"{address} could not be fetched ({getattr(error, 'reason', None) or error}). "
            f"{kept} the same command to go on, {if_unreachable}."
        ) from None
    if mismatch := _mismatch(part, checksum, progress):
        part.unlink()
        version.unlink(missing_ok=True)
        raise NasrepoError(f"{mismatch} It is deleted; download it again.")
    move_into_place(part, path)
    version.unlink(missing_ok=True)


def file_checksum(path: Path, algorithm: Algorithm, progress: Progress = silent) -> str:
    """Compute a file's checksum, in hexadecimal digits."""
    digest = hashlib.md5(usedforsecurity=False) if algorithm == "MD5" else hashlib.sha256()
    size = path.stat().st_size
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            digest.update(chunk)
            progress(f"Checking {path.name.removesuffix('.part')}", file.tell(), size)
    return digest.hexdigest()


def _mismatch(path: Path, checksum: Checksum | None, progress: Progress) -> str | None:
    """A sentence that says how the file differs from its checksum, or None if it does not."""
    if checksum is None:
        return None
    found = file_checksum(path, checksum.algorithm, progress)
    if found == checksum.digits or (checksum.is_prefix and found.startswith(checksum.digits)):
        return None
    return (
        f"{path} has the {checksum.algorithm} {found}, but the published one "
        f"{'starts' if checksum.is_prefix else 'is'} {checksum.digits}."
    )


def _receive(address: str, part: Path, version: Path, progress: Progress) -> None:
    """Complete the file `part`. The file `version` remembers which edition it is the start of."""
    done = part.stat().st_size if part.exists() else 0
    with _request(address, done, version.read_text() if version.exists() else "") as response:
        if response.headers.get_content_type() == "text/html":
            raise ValueError("the host sent a web page, not the file")
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            done = 0
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {done}-"):
            raise ValueError("the host sent another part than was asked for")
        stated = response.headers.get("Content-Range", "").rpartition("/")[2]
        total = int(stated) if stated.isdigit() else done + (response.length or 0)
        with part.open("ab" if done else "wb") as file:
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
            for chunk in iter(partial(response.read1, _CHUNK), b""):
                done += file.write(chunk)
                progress(f"Fetching {part.stem}", done, max(total, done))
    if done < total:
        raise ValueError(f"the connection ended at byte {done:,} of {total:,}")


def _request(address: str, start: int, version: str) -> HTTPResponse:
    headers = {"User-Agent": "nasrepo"}
    if start:
        # With If-Range, a file that has changed since comes whole, so two are never spliced.
        headers |= {"Range": f"bytes={start}-"} | ({"If-Range": version} if version else {})
    try:
        return urlopen(Request(address, headers=headers), timeout=_TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return _request(address, 0, "")
        raise ValueError(f"HTTP {error.code} {error.reason}") from None
