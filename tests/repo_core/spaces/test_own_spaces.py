import contextlib
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.graphs import identity
from nasrepo.repo_core.spaces import SPACES
from nasrepo.repo_core.spaces.definitions import define_space, read_space
from tests.support.isomorphism import relabelled_101
from tests.support.samples import MACRO, OWN_SPACES, A, write


def toml(kind, operations='["a", "b"]', name="mine", **settings):
    lines = [f'name = "{name}"', f'kind = "{kind}"', f"operations = {operations}"]
    return write(*lines, *(f"{key} = {value}" for key, value in settings.items()), name="mine.toml")


def spell(matrix, names):
    return f"{''.join(map(str, matrix.astype(int).flat))}:{','.join(['input', *names, 'output'])}"


def test_the_commands_know_a_stored_space(shell):
    (added,) = shell.rows(f"space add {MACRO}")
    assert (added["space"], added["architectures"]) == ("macro", 3969)
    assert added in shell.rows("space list")
    sample = shell.rows("space sample macro -n 3")
    assert shell.rows(f"key {' '.join(row['spelling'] for row in sample)}") == sample

    assert nasrepo.key("02012100", MACRO) == "bf20c47e09e4ba1bbcce03b7364a78cd"

    write("arch,test_accuracy", "02012100,89.2", "02012010,89.3")
    shell("import results.csv --lab su --task cifar10")
    names = "identity,MB6_K5,identity,mb3_k3,MB6_K5,MB3_K3,identity,identity"
    assert [row["value"] for row in shell.rows(f"show {names}")] == [0.892]
    assert "MB6_K5@stage1 -> " in shell("show 02012100").stdout
    assert "'3' is not a macro operation (0 identity, 1 MB3_K3" in shell.error(
        "key 02012103 --space macro"
    )


def test_a_definition_is_fixed_once_keys_depend_on_it(repo):
    repo.add_space(toml("chain", '["a", "typo"]'))
    stale = repo.space("mine")
    repo.add_space(toml("chain"))
    with (
        pytest.raises(NasrepoError, match="redefined meanwhile"),
        repo._store.database.write() as session,
    ):
        catalog.space_id(session, stale)
    repo.import_table(write("arch,valid_accuracy", "b a,90"), lab="a", task="cifar10")
    assert repo.show("b,a").vertices["operation"].to_list() == ["input", "b", "a", "output"]

    repo.add_space(toml("chain", description='"Reworded"'))
    with pytest.raises(NasrepoError, match="already defined otherwise"):
        repo.add_space(toml("chain", '["b", "a"]'))
    with pytest.raises(NasrepoError, match="too like the space mine"):
        repo.add_space(toml("chain", name="Mi-ne"))
    assert (repo.space("mine").operations, repo.space("mine").description) == (
        ("a", "b"),
        "Reworded",
    )


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("vertex", {}, "no kind 'vertex'"),
        ("vertices", {}, "max_vertices is missing"),
        ("vertices", {"max_vertices": 257}, "'257'; write a whole number from 3 to 256"),
        ("vertices", {"max_vertex": 5}, "Did you mean 'max_vertices'"),
        ("edges", {"nodes": "true"}, "whole number from 2 to 23"),
        ("edges", {"zero": '"c"'}, "'c', which is not among"),
        ("edges", {"zero": '"a"', "skip": '"a"'}, "both a zero and a skip"),
        ("edges", {"operations": '["none", "skip"]'}, "no operation computes"),
        ("chain", {"operations": '["a", "A"]'}, "listed twice"),
        ("chain", {"operations": '["a,b"]'}, "'a,b' must be text"),
        ("chain", {"operations": '["input"]'}, "implied"),
        ("chain", {"operations": "[]"}, "1 to 253 names"),
        ("chain", {"operations": "[" * 5000}, "nested too deeply"),
        ("chain", {"operations": '"' + "a" * 70_000 + '"'}, "65,536 characters"),
        ("chain", {"layers": ""}, "line 4"),
        ("chain", {"layers": 4, "stages": [2, 3]}, "5 layers, not 4"),
        ("chain", {"stages": [2] * 100}, "400 kinds of layer"),
        ("chain", {"skip": '"a"'}, "skip needs stages"),
        ("chain", {"operations": '["3", "5"]', "notation": '"digits"'}, "none named by a number"),
        ("chain", {"name": "NAS-Bench-101"}, "built-in"),
    ],
)
def test_bad_definitions(lite, kind, settings, cause):
    with pytest.raises(NasrepoError, match=f"^mine.toml: .*{cause}"):
        lite.add_space(toml(kind, **settings))
    assert not Path(lite.location).exists()


def test_any_setting_gives_an_error_or_a_working_space():
    rng, built = np.random.default_rng(0), 0
    values = [
        "0",
        "1",
        "2",
        "3",
        "-1",
        "1.5",
        "true",
        '""',
        '"pool"',
        "[]",
        "[1]",
        '["pool"]',
        "{}",
        "[[]]",
    ]
    for text in OWN_SPACES.values():
        for line in re.findall(r"\w+ = .*", text):
            for value in values:
                with contextlib.suppress(NasrepoError):
                    space = define_space(text.replace(line, f"{line.split()[0]} = {value}"), "")
                    built += 1
                    spelling = next(space.shuffled(rng, 1))[0]
                    space.mutate(space.crossover(spelling, spelling, rng), rng)
    assert built > 20


def test_a_windows_file_and_a_missing_one(lite):
    Path("w.toml").write_bytes(MACRO.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert lite.add_space("w.toml").definition == MACRO.read_text()
    with pytest.raises(NasrepoError, match=r"no\.toml cannot be read"):
        lite.add_space("no.toml")


def test_a_copy_of_nasbench201_has_its_twins_but_must_be_named(lite):
    space = lite.add_space(toml("edges", list(SPACES["nasbench201"].operations)))
    with pytest.raises(NasrepoError, match="gives only 5,425"):
        lite.sample("mine", 6000)
    with pytest.raises(NasrepoError, match=r"of nasbench201 and of mine\. Name its space"):
        lite.keys(A)
    assert nasrepo.key(A, space) != nasrepo.key(A)
    assert lite.keys("|nor_conv_3x3~0|")["key"][0] == nasrepo.key(A, "mine.toml")


def test_macro_twins_are_those_of_its_authors(data):
    table = pl.read_csv(data / "nasbench_macro.csv.gz", infer_schema=False)
    keys = identity.identify(define_space(MACRO.read_text(), ""), table["arch"].to_list()).keys
    rows = table.drop("arch").with_columns(key=pl.Series(keys))
    assert rows.n_unique() == len(set(keys)) == 3969


def test_lost_leading_zeros_are_restored_unless_others_have_theirs():
    space = define_space(MACRO.read_text(), "")
    assert space.parse(["2012100", "11111221", "0"]).spellings == ["02012100", "11111221", "0" * 8]
    with pytest.raises(NasrepoError, match="lists 7 layers, not 8"):
        space.parse(["2012100", "00011110"])


def rings(*lengths):
    """Two layers that are wired in rings, so that all vertices of a layer look alike."""
    half = sum(lengths)
    matrix = np.zeros((2 * half + 2,) * 2, int)
    matrix[0, 1 : half + 1] = matrix[half + 1 : -1, -1] = 1
    for ring in np.split(np.arange(1, half + 1), np.cumsum(lengths)[:-1]):
        matrix[ring, half + ring] = matrix[ring, half + np.roll(ring, 1)] = 1
    return spell(matrix, "a" * 2 * half)


def test_large_graphs_get_their_keys_in_a_worker(repo, monkeypatch):
    space, rng = repo.add_space(toml("vertices", max_vertices=256)), np.random.default_rng(0)
    texts = [rings(127), rings(60, 67), rings(3, 4), *next(space.shuffled(rng, 2))]
    keys = identity.identify(space, texts).keys
    assert len(set(keys)) == 5
    assert identity.identify(space, [relabelled_101(text, rng) for text in texts]).keys == keys
    monkeypatch.setattr(identity, "_SAFE_VERTICES", 0)
    assert nasrepo.key(texts[2], space) == keys[2]

    repo.import_table(pl.DataFrame({"arch": texts[:1], "params": 5000}), lab="a", task="cifar10")
    shown = repo.show(keys[0])
    assert (len(shown.vertices), len(shown.edges), shown.edges["target"].max()) == (256, 508, 255)


def test_limits_on_large_graphs(monkeypatch):
    space = toml("vertices", max_vertices=256)
    with pytest.raises(NasrepoError, match="258 vertices; at most 256"):
        nasrepo.key(rings(128), space)
    with pytest.raises(NasrepoError, match="4950 edges"):
        nasrepo.key(spell(np.triu(np.ones((100, 100)), 1), "a" * 98), space)
    monkeypatch.setattr(identity, "SECONDS_PER_GRAPH", 1e-6)
    with pytest.raises(NasrepoError, match="no key within"):
        identity.identify(read_space(Path(space)), [rings(*[2] * 30, *[3] * 22)] * 20)
    skips = "+".join("|" + "".join(f"skip~{at}|" for at in range(node)) for node in range(1, 11))
    with pytest.raises(NasrepoError, match="more than 255 chains of skips"):
        nasrepo.key(skips, toml("edges", '["a", "skip"]'))
