"""Strategies that users pass, register or install."""

from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError, NotFoundError
from nasrepo.search import strategy_registry
from tests.support.pages import blocks, page
from tests.support.samples import A_TWIN, A, B, C, cell, synthetic_results, write

WHERE = {"space": "nasbench201", "task": "t", "lab": "a"}


@dataclass
class Listed(nasrepo.Strategy):
    spellings: tuple = (B, C)

    def propose(self, situation, rng):
        return self.spellings


def keys(*spellings):
    return list(map(nasrepo.key, spellings))


@pytest.mark.parametrize("strategy", [Listed, Listed(), lambda situation, rng: iter([B, C])])
def test_a_class_an_object_or_a_function_plugs_in(lite, strategy):
    found = lite.search("s", oracle=lambda trial: 0.7, budget=3, strategy=strategy, **WHERE)
    assert found.steps["key"].to_list()[:2] == keys(B, C)
    assert found.steps["key"].n_unique() == 3


def test_twins_mistakes_and_networks_over_a_limit_cost_no_query(lite):
    offers = (A, A_TWIN, "no cell", cell("333333"), C)
    lite.create_search("s", strategy=Listed(offers), max={"params": "0.7M"}, **WHERE)
    assert lite.ask("s", 2)["key"].to_list() == keys(A, C)


def test_a_strategy_that_repeats_itself_cannot_hang_a_search(lite, caplog, monkeypatch):
    monkeypatch.setattr(strategy_registry, "_MAX_UNUSABLE", 20)
    lite.create_search("s", strategy=lambda situation, rng: repeat(A), **WHERE)
    assert lite.ask("s", 3)["key"].n_unique() == 3
    assert "so random ones follow" in caplog.text


def test_a_program_that_lacks_the_strategy_can_look_and_tell_but_not_ask(lite, forget_plug_ins):
    lite.create_search("s", strategy=Listed(), **WHERE)
    (spelling,) = lite.ask("s")["spelling"]
    forget_plug_ins()
    assert lite.tell("s", {spelling: 0.8}).value == 0.8
    with pytest.raises(NotFoundError, match="no strategy 'Listed'"):
        lite.ask("s")
    assert lite.search_status("s").steps["status"].to_list() == ["told"]


def test_an_installed_strategy_serves_the_command_line(bare_shell, monkeypatch):
    Path("theirs-1.dist-info").mkdir()
    write("Name: theirs", "Version: 1", name="theirs-1.dist-info/METADATA")
    write("[nasrepo.strategies]", "one = theirs:one", name="theirs-1.dist-info/entry_points.txt")
    write("def one(situation, rng):", f"    return {B!r}", name="theirs.py")
    monkeypatch.syspath_prepend(Path.cwd())
    bare_shell("search create s --space nasbench201 --task t --lab a --strategy one")
    assert [row["key"] for row in bare_shell.rows("search ask s")] == keys(B)


def test_the_manuals_strategy_beats_random_search(lite):
    lite.import_table(synthetic_results("nasbench201", 5425), lab="a", task="cifar10")
    lite.create_dataset("all", metric="valid_accuracy")
    names = {"repo": lite}
    exec(*blocks(page("search.md", "Your own strategy"), "python"), names)
    regret = dict(names["rows"].filter(queries=40)["strategy", "regret"].rows())
    assert regret["climb"] < regret["random"]


def test_bad_strategies(filled):
    for name, strategy in (("bayes", Listed), ("a b", Listed), ("mine", 5)):
        with pytest.raises(NasrepoError):
            nasrepo.register_strategy(name, strategy)
    with pytest.raises(NasrepoError, match="Two strategies are called Listed"):
        filled.compare_searches(oracle="dataset:all", budget=4, strategy=[Listed(), Listed((A,))])
