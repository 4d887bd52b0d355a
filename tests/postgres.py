"""A throwaway PostgreSQL server, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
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


@contextmanager
def server(programs: Path, *, durable: bool = False) -> Iterator[Callable[[], str]]:
    """Yield a function that makes a new database and returns its URL."""
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="nasrepo-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder}" + ("" if durable else " -F")
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        base, numbers = f"postgresql://postgres@127.0.0.1:{port}", count()

        def new_database() -> str:
            name = f"repository{next(numbers)}"
            with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}".encode())
            return f"{base}/{name}"

        try:
            yield new_database
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
