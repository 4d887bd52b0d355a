"""In Python, messages name keywords and calls instead of flags and commands."""

import ast
import inspect
import os
import pickle
import re
from pathlib import Path

import pytest

import nasrepo
from nasrepo.repo_core import wording
from nasrepo.repo_core.wording import worded
from tests.support import reference
from tests.support.samples import ROOT, A, write


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Choose one with --task.", "Choose one with `task=`."),
        ("as in --task cifar10, or", 'as in `task="cifar10"`, or'),
        ("Use --model auto with --also.", 'Use `model="auto"` with `also=`.'),
        ("--unit names 'x', but", "`units=` names 'x', but"),
        ("in --unit latency@gpu=s", 'in `units={"latency@gpu": "s"}`'),
        ("--column 'val acc=valid_accuracy'.", '`columns={"val acc": "valid_accuracy"}`.'),
        ("add --replaces 1a --replaces 2b.", 'add `replaces=["1a", "2b"]`.'),
        ("with --lab L --only lab=L,", 'with `lab="L", only={"lab": "L"}`,'),
        ("which --dry-run drafts", "which `dry_run=True` drafts"),
        ("Run: nasrepo --db my lab.db db upgrade", "Run: repo.upgrade()"),
        ("with `nasrepo import`.", "with `repo.import_table`."),
        ("the lab's '--task x' in a--lab.csv", "the lab's '--task x' in a--lab.csv"),
        ("ray start --head", "ray start --head"),
    ],
)
def test_wording(written, shown):
    assert worded(written) == shown
    assert worded(shown) == shown
    with wording.command_line_wording():
        assert worded(written) == written


def library_texts():
    """Each string in the source below the command line, with `X` for what is filled in."""
    for parent, _, names in os.walk(ROOT / "nasrepo", followlinks=True):
        for file in (Path(parent, name) for name in names if name.endswith(".py")):
            if file.name in ("cli.py", "wording.py") or {"commands", "migrations"} & set(
                file.parts
            ):
                continue
            nodes = list(ast.walk(ast.parse(file.read_text())))
            parts = {id(p) for n in nodes if isinstance(n, ast.JoinedStr) for p in n.values}
            docstrings = {id(n.value) for n in nodes if isinstance(n, ast.Expr)}
            for node in (n for n in nodes if id(n) not in parts | docstrings):
                if isinstance(node, ast.JoinedStr):
                    yield "".join(p.value if type(p) is ast.Constant else "X" for p in node.values)
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield node.value


def test_no_message_keeps_a_flag_or_a_command():
    other_programs = re.compile(r"pip install --|ray start --|^--(query-gpu|format)=")
    left = [text for text in map(worded, library_texts()) if re.search(r"--[a-z]|`nasrepo ", text)]
    assert [text for text in left if not other_programs.search(text)] == []


def test_every_keyword_and_call_that_is_advised_exists():
    calls = [each for each in reference.members() if inspect.isfunction(each.value)]
    keywords = {parameter.name for each in calls for parameter in each.parameters}
    flags = (*wording.SWITCHES, *wording.VALUED, *wording.PAIRS.values())
    assert {flag.replace("-", "_") for flag in flags} <= keywords
    methods = {re.match(r"repo\.(\w+)", call)[1] for call in wording.CALLS.values()}
    assert methods <= set(vars(nasrepo.Repository))


def test_one_error_in_both_wordings(bare_shell):
    write("arch,valid_accuracy", f"{A},0.9")
    assert "--task cifar10" in bare_shell.error("import results.csv --lab a")
    with pytest.raises(nasrepo.TableError, match='`task="cifar10"`'):
        nasrepo.open().import_table("results.csv", lab="a")


def test_errors_come_back_whole_from_a_worker():
    with pytest.raises(nasrepo.SpellingError) as raised:
        nasrepo.key("|conv~0|", "nasbench201")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.problems) == (
        raised.type,
        str(raised.value),
        {0: str(copy)[:-1]},
    )
