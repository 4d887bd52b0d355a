"""Against a server of the tests' own. No test knows a real address."""

import random
import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from nasrepo import NasrepoError
from nasrepo.importers.native.official_files import OFFICIAL_FILES, OfficialFile
from nasrepo.workflows import downloading
from nasrepo.workflows.downloading import download

CONTENT = random.Random(0).randbytes(300_000)


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        host, asked = self.server, self.headers["Range"]
        host.asked.append(asked)
        version = f'"{sha256(host.content).hexdigest()}"'
        resumes = asked and host.resumes and self.headers["If-Range"] in (None, version)
        start, size = int(asked[6:-1]) if resumes else 0, len(host.content)
        if self.path != "/files/bench.bin" or start >= size:
            self.send_error(416 if start else 404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", host.kind)
        self.send_header("Content-Length", str(size - start))
        self.send_header("ETag", version)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.end_headers()
        self.wfile.write(host.content[start : host.breaks_at])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def host(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Host)
    server.content, server.kind, server.asked = CONTENT, "application/octet-stream", []
    server.resumes, server.breaks_at = True, None
    server.folder = f"http://127.0.0.1:{server.server_port}/files/"
    address = server.folder + "bench.bin"
    bench = OfficialFile("lab", "MIT", "Doe, 2020", "bench.bin", address, False)
    known = {
        "bench": replace(bench, sha256=sha256(CONTENT).hexdigest()),
        "unsummed": bench,
        "browser": replace(bench, needs_browser=True, address=server.folder + "page"),
    }
    monkeypatch.setattr(downloading, "OFFICIAL_FILES", known)
    monkeypatch.setenv("no_proxy", "*")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def interrupt(host, name):
    host.breaks_at = 100_000
    with pytest.raises(NasrepoError, match="100,000 bytes are kept"):
        download(name)
    host.breaks_at = None
    assert "bench.bin" not in files()


def test_fetch_once_and_say_what_comes_next(bare_shell, host):
    for _ in range(2):
        text = bare_shell("download bench --to data").stdout
    assert (files(), host.asked) == ({"data/bench.bin": CONTENT}, [None])
    for part in ("SHA-256 matches", "MIT", "Doe, 2020", "nasrepo import data/bench.bin --lab lab"):
        assert part in text
    assert [row["name"] for row in bare_shell.rows("download")] == ["bench", "unsummed", "browser"]


@pytest.mark.parametrize("resumes", [True, False])
def test_resume(host, resumes):
    interrupt(host, "bench")
    host.resumes, reports = resumes, []
    download("bench", progress=lambda *report: reports.append(report))
    assert (files(), host.asked) == ({"bench.bin": CONTENT}, [None, "bytes=100000-"])
    assert ("Fetching bench.bin", 300_000, 300_000) in reports


def test_a_file_that_changed_is_not_spliced(host):
    interrupt(host, "unsummed")
    host.content = CONTENT[::-1]
    assert "no published checksum" in download("unsummed").check
    assert files() == {"bench.bin": CONTENT[::-1]}


def test_a_part_that_is_too_long_starts_again():
    Path("bench.bin.part").write_bytes(CONTENT * 2)
    assert download("bench").path.read_bytes() == CONTENT


def test_wrong_content_never_takes_the_name(host):
    host.content = CONTENT[::-1]
    with pytest.raises(NasrepoError, match="but the published one"):
        download("bench")
    with pytest.raises(NasrepoError, match="HTTP 404"):
        download("bench", mirror=host.folder + "gone")
    host.kind = "text/html"
    with pytest.raises(NasrepoError, match="a web page"):
        download("unsummed")
    assert files() == {}


def test_a_users_file_is_left_alone():
    Path("bench.bin").write_text("mine")
    with pytest.raises(NasrepoError, match="Move it away"):
        download("bench")
    assert files() == {"bench.bin": b"mine"}


def test_a_host_that_needs_a_browser(bare_shell, host):
    text = bare_shell("download browser").stdout
    assert f"Open {host.folder}page" in text
    assert "nasrepo import bench.bin" in text
    assert (files(), host.asked) == ({}, [])
    assert download("browser", mirror=host.folder).is_there


def test_bad_requests(bare_shell):
    assert "Did you mean 'bench'" in bare_shell.error("download bensh")
    assert "must start with https" in bare_shell.error("download bench --mirror files")


def test_the_list_of_official_files():
    assert all(each.address.startswith("https://") for each in OFFICIAL_FILES.values())
    assert len({each.file for each in OFFICIAL_FILES.values()}) == len(OFFICIAL_FILES)
