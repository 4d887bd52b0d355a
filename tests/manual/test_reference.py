"""Every public member is documented, and every example in a docstring gives what it shows."""

import doctest
import inspect
import shutil
from contextlib import chdir
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import nasrepo
from tests.support import reference
from tests.support.samples import MACRO, A, synthetic_results

MEMBERS = list(reference.members())
CALLS = [each for each in MEMBERS if inspect.isfunction(each.value)]
# Users' subclasses implement these, or are handed them; their classes hold the examples.
PLUG_INS = ("Graphs", "Notation", "Pool", "Predictor", "Situation", "Space", "Strategy", "Training")


def named(members):
    return pytest.mark.parametrize("member", members, ids=[each.name for each in members])


@named(MEMBERS)
def test_a_member_says_what_it_is(member):
    doc = member.doc
    assert (doc.short_description or "").endswith(".")
    if is_dataclass(member.value) or hasattr(member.value, "_fields"):
        names = getattr(member.value, "_fields", None) or [f.name for f in fields(member.value)]
        assert {each for each in names if each[0] != "_"} <= {each.arg_name for each in doc.params}


@named(CALLS)
def test_a_call_documents_its_parameters_result_and_errors(member):
    doc = member.doc
    assert [each.arg_name.lstrip("*") for each in doc.params] == [p.name for p in member.parameters]
    hidden = [each.name for each in member.parameters if each.kind == each.VAR_KEYWORD]
    assert not hidden or member.name == "network"  # whose settings depend on the space
    result = inspect.signature(member.value).return_annotation
    assert bool(doc.returns) == (result not in (None, "None"))
    assert all(each.type_name in (*nasrepo.__all__, "ValueError") for each in doc.raises)
    assert doc.examples or member.name.partition(".")[0] in PLUG_INS


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    rows = synthetic_results("nasbench201", 130)
    rows = rows.filter(
        nasrepo.open().keys(rows["arch"], space="nasbench201")["key"] != nasrepo.key(A)
    )
    rows[0, "arch"] = A
    with chdir(folder):
        rows[:100].write_csv("results.csv")
        rows[100:120].write_csv("more.csv")
        shutil.copy(MACRO, "macro.toml")
        exec(reference.SETUP, {})
    return folder


@named([each for each in MEMBERS if each.doc.examples])
def test_an_example_runs(member, prepared, request):
    shutil.copytree(prepared, Path(), dirs_exist_ok=True)
    text, names = "\n".join(each.description for each in member.doc.examples), {}
    if any(word in text for word in ("digits", "network(", "recipe_text")):
        pytest.importorskip("torch")
    exec(reference.SETUP.partition("repo.import_table")[0] + reference.NAMES, names)
    if "server." in text:
        names["server"] = nasrepo.open(request.getfixturevalue("new_postgres_database")())
        names["server"].upgrade()
    example = doctest.DocTestParser().get_doctest(text, names, member.name, None, 0)
    report = []
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


def test_the_reference_page_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page()
