"""Listing and downloading the official files of the NAS benchmarks."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nasrepo.importers.native.official_files import OFFICIAL_FILES, OfficialFile
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.files.fetching import Checksum, fetch_checked
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.url_passwords import holds_password


@dataclass(frozen=True)
class Download:
    """A benchmark's official file: where it is, how it was checked, and the terms of its use.

    Attributes:
        path: Where the file is, or where to save it.
        is_there: Whether the file is at `path`. If not, save it from `address` with a browser.
        address: The file's URL, or that of the page that offers it.
        check: What was verified, in words. It is empty if the file is not there.
        lab: The lab name under which to import the file.
        licence: The licence of the authors' repository.
        citation: The paper to cite.
    """

    path: Path
    is_there: bool
    address: str
    check: str
    lab: str
    licence: str
    citation: str


def downloads() -> pl.DataFrame:
    """List the official files that `download` knows.

    Returns:
        A row for each file, with name, file, needs_browser, licence and citation.

    Example:
        >>> nasrepo.downloads().filter(name="nasbench101-108")["file", "needs_browser"].row(0)
        ('nasbench_only108.tfrecord', False)
    """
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
    """Download a benchmark's official file, and check it against its published checksum.

    An interrupted download resumes, and a file that is already there is only checked. Some hosts
    need a browser. For those nothing is fetched, and the result gives the address to open.

    Args:
        name: The file's name in `downloads()`.
        to: The folder to save it in, which is created if need be.
        mirror: The URL of a folder that holds the file, to use instead of the official host.
        progress: Called with the name of a stage, the bytes done and the bytes in all.

    Returns:
        Where the file is, or where to get it, with its licence and citation.

    Raises:
        NotFoundError: No official file has this name.
        NasrepoError: The mirror is no HTTP address, the file cannot be fetched or saved, or it
            does not match its checksum.

    Example:
        >>> nats = nasrepo.download("nats")  # its host needs a browser
        >>> nats.is_there, nats.path.name
        (False, 'NATS-tss-v1_0-3ffb9-simple.tar')
        >>> nats.address
        'https://drive.google.com/file/d/...'
    """
    if name not in OFFICIAL_FILES:
        raise unknown("download", name, OFFICIAL_FILES)
    if mirror is not None and not re.match("https?://", mirror):
        raise NasrepoError(f"The mirror {quote(mirror)} must start with https:// or http://.")
    if mirror is not None and holds_password(mirror):
        raise NasrepoError("A mirror's address cannot hold a login and a password.")
    official = OFFICIAL_FILES[name]
    path = Path(to).expanduser() / official.file
    address = official.address if mirror is None else f"{mirror.rstrip('/')}/{official.file}"
    check = ""
    try:
        if path.exists() or mirror is not None or not official.needs_browser:
            check = _fetch(address, path, official, progress or silent)
    except OSError as error:
        raise NasrepoError(f"{path} cannot be saved or read: {error.strerror}.") from None
    return Download(
        path, bool(check), address, check, official.lab, official.licence, official.citation
    )


def _fetch(address: str, path: Path, official: OfficialFile, progress: Progress) -> str:
    """Fetch the file unless it is there, and return what was verified, in words."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fetch_checked(
        address,
        path,
        Checksum("SHA-256", official.sha256, is_prefix=True) if official.sha256 else None,
        progress,
        if_unreachable="or name another host with --mirror",
        if_wrong="Move it away, and download again.",
    )
    if official.sha256:
        return "its SHA-256 matches the published one"
    return "no published checksum is known to compare it with"
