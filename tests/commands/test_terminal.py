"""Text on its way in and out of the command line."""

import logging
import os
import subprocess

import pytest

from nasrepo.commands.terminal import reporting
from tests.support.samples import NASREPO, A, write

ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


def run(variables, *arguments, stdin=b""):
    command, environment = [*NASREPO, *arguments], os.environ | variables
    return subprocess.run(command, env=environment, input=stdin, capture_output=True)


def test_accents_pass_through_an_ascii_locale():
    write("arch,test_accuracy", f"{A},0.9", name="é.csv")
    imported = run(ASCII, "import", "é.csv", "--lab", "zoë", "--task", "cifar10")
    assert imported.stdout.decode().startswith("é.csv"), imported.stderr
    query = "SELECT lab FROM results WHERE lab = 'zoë'"
    assert run(ASCII, "sql", query).stdout.decode().endswith("zoë\n")
    assert run(ASCII, "sql", "-", stdin=query.encode()).stdout.decode().endswith("zoë\n")


@pytest.mark.parametrize(("output", "end"), [("table", rb"\u4e2d"), ("csv", "中".encode())])
def test_a_narrow_encoding_loses_no_character(lite, output, end):
    lite.upgrade()
    arguments = ["--db", lite.location, "sql", "SELECT '中' AS name", "--output", output]
    assert run({"PYTHONIOENCODING": "latin-1"}, *arguments).stdout.strip().endswith(end)


def test_bytes_that_are_no_text_are_refused(lite):
    lite.upgrade()
    done = run(ASCII, "--db", lite.location, "sql", "-", stdin=b"SELECT '\xe9'")
    assert (done.returncode, b"is not UTF-8 text" in done.stderr) == (1, True)


def test_information_is_shown_only_while_a_command_runs(capsys):
    logger = logging.getLogger("nasrepo")
    with reporting():
        logger.info("during")
    assert (capsys.readouterr().err, logger.level) == ("during\n", logging.NOTSET)
