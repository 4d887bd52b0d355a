"""The benchmarks' official files: fetched in resumable parts, and checked."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path

import polars as pl

from nasrepo.importers.native.official_files import OFFICIAL_FILES, OfficialFile
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.files.atomic import move_into_place
from nasrepo.repo_core.files.fetching import receive
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.url_passwords import holds_password

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Download:
    path: Path
    is_there: bool
    """False where the file must be saved from `address` with a browser."""
    address: str
    check: str
    """What was verified, in words."""
    lab: str
    licence: str
    citation: str


def downloads() -> pl.DataFrame:
    """A row for each file that `download` knows."""
    return pl.DataFrame(
        {
            "name": name,
            "file": each.file,
            "needs_browser": each.needs_browser,
            "licence": each.licence,
            "citation": each.citation,
        }
        for name, each in OFFICIAL_FILES.items()
    )


def download(
    name: str,
    *,
    to: str | os.PathLike[str] = ".",
    mirror: str | None = None,
    progress: Progress | None = None,
) -> Download:
    """Fetch an official file into the folder `to`, or resume that. One that is there is checked."""
    if name not in OFFICIAL_FILES:
        raise unknown("download", name, OFFICIAL_FILES)
    if mirror is not None and not re.match("https?://", mirror):
        raise NasrepoError(f"The mirror {quote(mirror)} must start with https:// or http://.")
    if mirror is not None and holds_password(mirror):
        raise NasrepoError("A mirror's address cannot hold a login and a password.")
    official, progress = OFFICIAL_FILES[name], progress or silent
    path = Path(to).expanduser() / official.file
    address = official.address if mirror is None else f"{mirror.rstrip('/')}/{official.file}"
    check = ""
    try:
        if path.exists():
            check = _checked(path, official, progress, "Move it away, and download again.")
        elif mirror is not None or not official.needs_browser:
            path.parent.mkdir(parents=True, exist_ok=True)
            check = _fetch(address, path, official, progress)
    except OSError as error:
        raise NasrepoError(f"{path} cannot be saved or read: {error.strerror}.") from None
    return Download(
        path, bool(check), address, check, official.lab, official.licence, official.citation
    )


def _fetch(address: str, path: Path, official: OfficialFile, progress: Progress) -> str:
    """The file takes its name only once it is complete and checked."""
    part, version = (path.with_name(path.name + suffix) for suffix in (".part", ".part.version"))
    try:
        receive(address, part, version, progress)
    except (OSError, HTTPException, ValueError) as error:
        kept = f"{part.stat().st_size:,} bytes are kept; run" if part.exists() else "Run"
        raise NasrepoError(
            f"{address} could not be fetched ({getattr(error, 'reason', None) or error}). "
            f"{kept} the same command to go on, or name another host with --mirror."
        ) from None
    try:
        check = _checked(part, official, progress, "It is deleted; download it again.")
    except NasrepoError:
        part.unlink()
        version.unlink(missing_ok=True)
        raise
    move_into_place(part, path)
    version.unlink(missing_ok=True)
    return check


def _checked(path: Path, official: OfficialFile, progress: Progress, remedy: str) -> str:
    if not official.sha256:
        return "no published checksum is known to compare it with"
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            digest.update(chunk)
            progress(f"Checking {official.file}", file.tell(), size)
    if not digest.hexdigest().startswith(official.sha256):
        raise NasrepoError(
            f"{path} has the SHA-256 {digest.hexdigest()}, but the published one starts "
            f"{official.sha256}. {remedy}"
        )
    return "its SHA-256 matches the published one"
