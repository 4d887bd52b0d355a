"""Searches whose oracle is the trainer or a supernet."""

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import get_space
from nasrepo.search.sizes import computed_sizes
from tests.support.samples import write

pytest.importorskip("torch")

TINY = {"space": "nasbench201", "task": "digits", "recipe": "tiny.toml", "lab": "a"}


@pytest.fixture(autouse=True)
def tiny_recipe():
    write('base = "quick"', "epochs = 1", "max_trained = 64", "max_scored = 64", name="tiny.toml")


def test_trainings_become_runs_within_the_recipes_limit(lite):
    before = lite.train(sample=2, **TINY)
    aims = {"max": {"params": 90_000}, "objective": "flops", "metric": "valid_accuracy"}
    found = lite.search("s", oracle="train", budget=3, **TINY, **aims)
    assert not set(found.steps["key"]) & set(before["key"])
    again = lite.train(*found.steps["spelling"], **TINY)
    assert not again["new"].any()
    assert again["params"].max() <= 90_000
    assert again["valid_accuracy"].to_list() == found.steps["value"].to_list()
    assert again["flops"].to_list() == lite.search_status("s").steps["flops"].to_list()
    assert found.test_protocol == again["protocol"][0]
    assert not list(cache().glob("checkpoints/*"))


@pytest.mark.parametrize("name", ["nasbench101", "nasbench201", "darts"])
def test_sizes_of_a_crowd_are_close_to_the_built_ones(name):
    space = get_space(name)
    network = {"shape": ["images", 1, 10, 8], "settings": {"channels": 16, "cells": 5}}
    sizes = computed_sizes(space, Plan(name, [], [], "bayes", 0, network=network))
    spellings = next(space.shuffled(np.random.default_rng(1), 40))
    for measure in sizes.values():
        errors = np.abs(measure(spellings) / measure.exact(spellings) - 1)
        assert np.median(errors) < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "nasbench201"}, "no validation figure"),
        ({"metric": "latency@pixel3"}, "first objective must be"),
        ({"protocol": "digits/1/x"}, "takes no `protocol=`"),
        ({"task": None}, "`space=` and `task=`"),
        ({"lab": ()}, "`lab=`"),
        ({"max": {"params": 100}}, "meets the limits"),
        ({"oracle": "supernet:none"}, "none"),
        ({"oracle": "training"}, "not an oracle"),
    ],
)
def test_bad_requests_cost_no_training(options, message):
    with pytest.raises(NasrepoError, match=message):
        nasrepo.open().search("s", budget=1, **{"oracle": "train", **TINY} | options)
    assert not list(cache().glob("checkpoints/*"))


def test_a_search_trains_on_the_named_device(lite):
    lite.search("s", oracle="train", budget=1, device="cpu", eager=True, **TINY)
    assert lite.search_status("s").steps["status"].to_list() == ["told"]
    with pytest.raises(NasrepoError, match="cuda:99"):
        lite.search("t", oracle="train", budget=1, device="cuda:99", **TINY)
