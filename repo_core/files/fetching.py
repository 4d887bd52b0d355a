"""Downloads that go on where they broke off."""

from functools import partial
from http import HTTPStatus
from http.client import HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from nasrepo.repo_core.progress import Progress

_CHUNK = 1 << 20
_PATIENCE_SECONDS = 60


def receive(address: str, part: Path, version: Path, progress: Progress) -> None:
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
        return urlopen(Request(address, headers=headers), timeout=_PATIENCE_SECONDS)
    except HTTPError as error:
        error.close()
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return _request(address, 0, "")
        raise ValueError(f"HTTP {error.code} {error.reason}") from None
