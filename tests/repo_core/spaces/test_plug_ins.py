"""Spaces that are written in Python, with their class at hand and without it."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import MissingPackageError, NasrepoError, SpellingError
from tests.support.pages import blocks, page
from tests.support.samples import MACRO, synthetic_results

(SOURCE,) = blocks(page("spaces.md", "A space in Python"), "python")


@pytest.fixture
def kind():
    names = {}
    exec(SOURCE, names)
    return names["Branches"]


def accuracy(spelling):
    return 0.6 + 0.05 * spelling.count("conv") + 0.01 * spelling.count("attention")


def results(space):
    cells = nasrepo.sample(space, 60)["spelling"]
    return pl.DataFrame({"arch": cells, "valid_accuracy": list(map(accuracy, cells))})


def test_keys_follow_the_graph(kind):
    keys = [
        nasrepo.key(each, kind) for each in ("conv>pool&conv", "conv&conv>pool", "pool>conv&conv")
    ]
    assert keys[0] == keys[1] != keys[2]
    with pytest.raises(SpellingError, match="'cnov' is not a branches operation"):
        nasrepo.key("cnov", kind())
    with pytest.raises(nasrepo.NotFoundError):
        nasrepo.key("conv", "branches")
    nasrepo.register_space(kind)
    assert nasrepo.key("conv>pool&conv", "branches") == nasrepo.key("conv>pool&conv") == keys[0]


def test_keys_equal_those_of_the_same_space_in_toml(kind):
    Path("same.toml").write_text(
        'name = "branches"\nkind = "vertices"\nmax_vertices = 8\n'
        'operations = ["conv", "pool", "attention"]\n'
    )
    for spelling, key in nasrepo.sample(kind, 20).iter_rows():
        graph = nasrepo.to_networkx(spelling, kind)
        assert nasrepo.key(nasrepo.from_networkx(graph, "same.toml"), "same.toml") == key


def test_a_passed_space_is_imported_fitted_and_searched(repo, kind):
    repo.import_table(results(kind), space=kind(), lab="a", task="mine")
    repo.create_dataset("all", metric="valid_accuracy")
    repo.fit("all", out="all.model")
    assert nasrepo.load_model("all.model").top(1, sample=3000)["spelling"][0].count("conv") >= 5

    found = repo.search(
        "s",
        oracle=lambda trial: accuracy(trial.spelling),
        space="branches",
        budget=8,
        lab="a",
        task="mine",
    )
    assert found.value == pytest.approx(0.9)
    assert repo.verify().is_empty()
    repo.draw("conv>attention", "cell.svg", space="branches")
    assert "attention" in Path("cell.svg").read_text()


def test_a_small_space_is_exhausted_with_one_reading_of_each_spelling(kind):
    read = []

    class Counted(kind):
        def diagram(self, spelling):
            read.append(spelling)
            return super().diagram(spelling)

    drawn = list(nasrepo.Pool(Counted(), None).shuffled((), np.random.default_rng(0)))
    assert len(drawn) == 27 * 28 // 2  # unordered pairs of the 27 chains
    assert len(read) <= 27 * 27


def test_without_its_class_a_repository_still_serves(repo, kind, forget_plug_ins, caplog):
    rows = results(kind)
    repo.import_table(rows, space=kind, lab="a", task="mine")
    repo.create_dataset("all", metric="valid_accuracy")
    repo.create_dataset("some", metric="valid_accuracy", sample=30)
    repo.search("s", oracle="dataset:all", budget=3)
    repo.fit("all", model="giaug-tree", out="all.model")
    repo.import_table(synthetic_results("nasbench201", 30), lab="b", task="cifar10")
    best = repo.top(3, space="branches")
    forget_plug_ins()

    repo = nasrepo.open(repo.location)
    assert repo.top(3, space="branches").equals(best)
    assert repo.spaces().filter(space="branches")["stored"].item() == 60
    repo.export("rows.csv", space="branches")
    assert len(pl.read_csv("rows.csv")) == 60
    repo.audit()
    repo.report("report.html", model=())
    assert repo.verify().is_empty()
    assert "The keys of branches are left out" in caplog.text
    assert "The results of branches are left out" in caplog.text
    copy = nasrepo.open("copy.db")
    assert copy.pull(repo.location, lab="b").architectures == 30
    for refused in (
        lambda: repo.import_table(rows, space="branches", lab="c", task="mine"),
        lambda: repo.fit("all"),
        lambda: nasrepo.load_model("all.model"),
        lambda: copy.pull(repo.location),
    ):
        with pytest.raises(MissingPackageError, match="lacks its class"):
            refused()

    nasrepo.register_space(kind)
    assert copy.pull(repo.location).architectures == 60
    assert copy.top(3, space="branches").equals(best)


def test_a_changed_class_is_refused(lite, kind, forget_plug_ins):
    rows = results(kind)
    lite.import_table(rows, space=kind, lab="a", task="mine")
    forget_plug_ins()
    changed = type("Changed", (kind,), {"operations": ("pool", "conv", "attention")})
    with pytest.raises(NasrepoError, match="already defined otherwise"):
        lite.import_table(rows, space=changed, lab="b", task="mine")
    nasrepo.register_space(changed)
    with pytest.raises(NasrepoError, match="other operations or another size"):
        lite.import_table(rows, space="branches", lab="b", task="mine")


def test_a_notation_alone_is_enough_to_fit(lite, kind):
    @dataclass(frozen=True)
    class Listed(nasrepo.Space):
        name, operations, max_vertices, diagram = "listed", kind.operations, 8, kind.diagram

    lite.fit(results(kind), space=Listed(), out="listed.model")
    scores = nasrepo.load_model("listed.model").predict(["conv>conv&conv", "pool>pool&pool"])
    assert scores["score"][0] > scores["score"][1]
    with pytest.raises(NasrepoError, match="no `shuffled`"):
        nasrepo.sample(Listed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "DARTS"}, "darts is a built-in space"),
        ({"name": "two words"}, "must be text"),
        ({"operations": ("conv", "input")}, "implied in every space"),
        ({"max_vertices": 1000}, "whole number from 2 to 256"),
        ({"diagram": nasrepo.Space.diagram}, "must define `diagram`"),
        ({"operations_on_edges": True}, "must define `parse`"),
    ],
)
def test_an_unsound_class_is_refused(kind, change, cause):
    with pytest.raises(NasrepoError, match=cause):
        nasrepo.register_space(type("Unsound", (kind,), change))


@pytest.mark.parametrize(
    ("vertices", "edges", "cause"),
    [
        (["input", "conv", "conv", "output"], [(0, 1), (1, 2), (2, 1), (2, 3)], "has a cycle"),
        (["input", "conv"], [(0, 1)], "one input and one output"),
        (["input", "output"], [(0, -1)], "leaves the vertices"),
    ],
)
def test_an_unsound_diagram_is_refused(kind, vertices, edges, cause):
    diagram = nasrepo.Diagram(vertices, [(*each, None) for each in edges])
    with pytest.raises(SpellingError, match=cause):
        nasrepo.key("x", type("Unsound", (kind,), {"diagram": lambda *_: diagram}))


def test_a_toml_file_can_be_registered_too():
    name = nasrepo.register_space(MACRO).name
    assert nasrepo.sample(name, 3).equals(nasrepo.sample(MACRO, 3))


def test_an_installed_space_serves_the_command_line(kind):
    Path("mylab.py").write_text(SOURCE)
    Path("mylab-1.dist-info").mkdir()
    Path("mylab-1.dist-info/METADATA").write_text("Name: mylab\nVersion: 1\n")
    Path("mylab-1.dist-info/entry_points.txt").write_text(
        "[nasrepo.spaces]\nbranches = mylab:Branches\n"
    )
    results(kind).write_csv("results.csv")

    def command(line):
        program = [sys.executable, "-c", "from nasrepo.cli import main; main()", *line.split()]
        return subprocess.run(program, check=True, capture_output=True, text=True).stdout

    command("import results.csv --space branches --lab a --task mine")
    assert nasrepo.key("conv&pool", kind) in command("key pool&conv --output csv")
