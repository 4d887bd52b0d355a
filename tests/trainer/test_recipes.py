from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import pytest

from nasrepo import NasrepoError
from nasrepo.repo_core.spaces import SPACES
from nasrepo.trainer.recipes import built_in, read_recipe, restore_recipe, settings_text
from tests.support.samples import ROOT, write


def recipe(*lines, space="darts", task="cifar10", name="mine.toml"):
    return read_recipe(write(*lines, name=name), space, [task])


def settings(found):
    return asdict(found) | {"name": "", "definition": ""}


def every_built_in():
    for name in built_in():
        for space in SPACES:
            for task in ("cifar10", "digits", "imagenet16", "folder", "cora"):
                try:
                    yield space, read_recipe(name, space, [task])
                except NasrepoError as error:
                    assert "has no settings" in str(error)
                    assert name not in ("quick", "proxy")


def test_the_stored_definition_restores_the_recipe():
    for space, found in every_built_in():
        assert restore_recipe(found.name, found.definition, space) == found


def test_built_in_recipes_never_change():
    """Their names stand in other labs' repositories. Give a changed recipe a new name."""
    text = "".join(each.definition + settings_text(each) for _, each in every_built_in())
    assert sha256(text.encode()).hexdigest()[:16] == "13576b0719ddec09"


def test_spaces_share_a_recipes_definition_and_so_its_protocol():
    assert len({read_recipe("quick", space, ["digits"]).definition for space in SPACES}) == 1


def test_a_changed_recipe_has_another_name_and_a_reformatted_one_the_same():
    first = recipe('base = "quick"', "learning_rate = 1", "flip = true")
    assert recipe("flip=true # why not", "learning_rate=1.0", "base=['quick']") == first
    assert recipe('base = "quick"', "learning_rate = 0.9", "flip = true").name != first.name
    assert recipe(built_in()["quick"], name="quick.toml").name.startswith("quick-")


def test_a_file_overrides_its_base_and_cases_override_both():
    lines = ('base = "proxy"', "network.cells = 5", "[[case]]", 'task = "CIFAR-100"', "epochs = 3")
    assert (recipe(*lines).network, recipe(*lines).epochs) == ({"channels": 16, "cells": 5}, 12)
    assert recipe(*lines, task="cifar100").epochs == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_what_windows_editors_write_is_read(encoding):
    Path("mine.toml").write_text("epochs = 3\r\n", encoding=encoding)
    assert read_recipe("mine.toml", "darts", []).epochs == 3


def test_a_shown_recipe_is_a_file_with_the_same_settings(bare_shell):
    pytest.importorskip("torch")
    text = bare_shell("train --show-recipe --recipe pinat --space darts --task imagenet").stdout
    assert settings(recipe(text)) == settings(read_recipe("pinat", "darts", ["folder"]))
    assert [row["recipe"] for row in bare_shell.rows("train --list-recipes")] == list(built_in())


def test_the_docs_name_every_recipe_and_setting():
    docs = "".join(page.read_text() for page in ROOT.glob("docs/training*.md"))
    names = [*built_in(), *list(asdict(recipe("flip = true")))[3:]]
    assert [name for name in names if f"`{name}`" not in docs] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 1", "mine.toml: .*Did you mean 'learning_rate'"),
        ("epochs = 1.5", "whole number from 1"),
        ("epochs = true", "whole number"),
        ("learning_rate = nan", "a number from 0"),
        ("optimizer = 'lion'", "one of sgd, adam, rmsprop"),
        ("epochs = ", "line 1"),
        ("base = 'mine.toml'", "no recipe 'mine.toml'"),
        ("case = 3", r"\[\[case\]\]"),
        ("network.when = 2020-01-01", "plain name"),
        ("shards = 100", "under 2 examples"),
        ("space = 'nasbench101'", "only for nasbench101"),
        ("", "no settings"),
        ("#" * 70_000, "over the 65,536 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_recipes_are_named(text, message):
    with pytest.raises(NasrepoError, match=message):
        recipe(text)
