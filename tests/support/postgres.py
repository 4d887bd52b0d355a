"""A throwaway PostgreSQL server, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg


def server_programs() -> Path | None:
    """The folder of `initdb`, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return None if found is None else Path(found).resolve().parent


class Server:
    """Calling it makes a new database, and returns its URL. Only `postgres` needs no password."""

    def __init__(self, programs: Path, folder: Path, durable: bool) -> None:
        self.programs, self.log = programs, folder / "log"
        self._folder, self._numbers = folder, count()
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync")
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (folder / "data" / "pg_hba.conf").write_text(rules)
        self._options = f"-h 127.0.0.1 -p {self.port} -k {folder}" + ("" if durable else " -F")

    def __call__(self) -> str:
        name = f"repository{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        return self.url(name)

    def url(self, database: str, login: str = "postgres") -> str:
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        self._run("pg_ctl", "-w", "-l", "log", "-o", self._options, "start")

    def stop(self) -> None:
        """As in a crash: it recovers from its log when it starts again."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


@contextmanager
def server(programs: Path, *, durable: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="nasrepo-pg-", dir="/tmp") as folder:
        started = Server(programs, Path(folder), durable)
        started.start()
        try:
            yield started
        finally:
            started.stop()
