import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import nasrepo
from nasrepo.cli import COMMANDS, main
from tests.support.pages import page
from tests.support.samples import NASREPO, ROOT, A, synthetic_results, write


def leaves(command=main, path=()):
    if not isinstance(command, click.Group):
        return [(" ".join(path), command)]
    children = ((name, command.get_command(None, name)) for name in command.list_commands(None))
    return [leaf for name, child in children for leaf in leaves(child, (*path, name))]


@pytest.mark.parametrize(("name", "command"), leaves())
def test_each_command_has_an_example_and_is_in_the_docs(name, command):
    assert re.search(rf"nasrepo (--db \S+ )?{name}", command.help)
    docs = "".join(file.read_text() for file in (ROOT / "docs").glob("*.md"))
    assert f"nasrepo {name}" in docs
    assert [
        flag
        for each in command.params
        for flag in each.opts[:2]
        if flag[:2] == "--" and flag not in docs
    ] == []


def test_every_public_name_and_view_is_in_the_docs(lite):
    lite.upgrade()
    views = "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT LIKE 'nr_%'"
    assert [
        name for name in lite.sql(views)["name"] if f"| `{name}` |" not in page("queries.md")
    ] == []
    assert [
        name for name in nasrepo.__all__ if not re.search(rf"\b{name}\b", page("reference.md"))
    ] == []


def test_links_in_the_docs_lead_somewhere():
    for file in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
            linked = file.parent / target if target else file
            assert linked.exists(), (file.name, target)
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, (file.name, target, anchor)


def test_help_lists_every_command(bare_shell):
    text = bare_shell("--help").stdout
    assert all(f"\n  {name} " in text for name in COMMANDS)


@pytest.mark.parametrize(
    ("arguments", "barred"),
    [
        ("--help", "numpy polars sqlalchemy"),
        ("top --help", "numpy polars sqlalchemy"),
        ("top --metric params", "alembic lightgbm networkx numba psycopg scipy torch"),
    ],
)
def test_commands_load_only_what_they_need(lite, arguments, barred):
    lite.import_table(write("arch,params", f"{A},5000"), lab="a", task="t")
    command = [
        sys.executable,
        "-X",
        "importtime",
        NASREPO[1],
        "--db",
        lite.location,
        *arguments.split(),
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)", log))
    assert "click" in loaded
    assert not loaded & set(barred.split())


def test_control_characters_stay_off_the_terminal(bare_shell):
    bare_shell("db upgrade")
    assert "a\\x1b[2Jb" in bare_shell("""sql "SELECT 'a' || char(27) || '[2Jb' AS x" """).stdout


def test_a_closed_pipe_is_no_error_message():
    line = shlex.join([*NASREPO, "space", "sample", "nasbench201", "-n", "5000"]) + " | head -1"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["spelling", "key"], "")


def test_the_demo_and_all_that_it_suggests(bare_shell):
    text = bare_shell("demo").stdout
    assert "15,625 spellings are 5,425" in text
    genetic, bayesian = map(int, re.findall(r"rank\s+(\d+)\s+of\s+5,425", text))
    assert max(genetic, bayesian) <= 50
    suggestions = re.findall(r"^  nasrepo (.*)", text.split("Try next:")[1], re.MULTILINE)
    assert len(suggestions) >= 5
    for suggestion in suggestions:
        line, _, file = suggestion.partition(" > ")
        printed = bare_shell(line.replace("--splits 3", "--splits 1")).stdout
        assert printed
        if file:
            Path(file).write_text(printed)


def test_the_demo_stays_out_of_a_users_repository(bare_shell):
    nasrepo.open().import_table(write("arch,params", f"{A},5000"), lab="mine", task="t")
    assert "--db demo.db" in bare_shell.error("demo")


def test_the_shell_completes_commands_and_options():
    def offers(words):
        variables = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        variables["_NASREPO_COMPLETE"] = "bash_complete"
        text = CliRunner().invoke(main, prog_name="nasrepo", env=variables).stdout
        return [line.partition(",")[2] for line in text.split()]

    assert offers("nasrepo se") == ["search"]
    assert offers("nasrepo search ask --ex") == ["--expire"]


def test_a_users_own_folders_hide_nothing():
    for name in ("cli.py", "migrations/__init__.py", "importers/__init__.py", "predictors.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("raise SystemExit('the wrong file')")
    code = "import nasrepo; print(nasrepo.open().upgrade().before, len(nasrepo.list_models()) > 9)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "None True\n"


def test_the_packages_tutorial_runs():
    synthetic_results("nasbench101", 80).write_csv("results.csv")
    code = "\n".join(line[4:] for line in nasrepo.__doc__.split("\n") if line.startswith("    "))
    names = {}
    exec(code, names)
    assert names["model"].n_labels == 80
    assert all(getattr(nasrepo, name) for name in nasrepo.__all__)
