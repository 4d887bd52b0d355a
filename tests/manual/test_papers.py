"""The papers' pipelines, with the changes that their page gives for a small size."""

import re

import pytest

import nasrepo
from tests.support.pages import blocks, page, type_in
from tests.support.samples import synthetic_results
from tests.support.task_files import WRITERS

pytest.importorskip("torch")

SMALL = {
    r"--recipe \w+|(?<=supernet train )": "--recipe quick --epochs 1 ",
    r"--sample \d+": "--sample 6",
    r"--model pinat ": "--model pinat:epochs=2 ",
}


@pytest.mark.parametrize(
    ("section", "tasks"),
    {
        "GIAug on DARTS": (),
        "PINAT on DARTS": (),
        "PINAT on ProxylessNAS": ("imagenet",),
        "PINAT on PPI": ("ppi",),
        "PINAT on ModelNet": ("modelnet10", "modelnet40"),
    }.items(),
)
def test_from_labels_to_a_retrained_winner(section, tasks):
    for task in tasks:
        # With only a few validation examples, all paths may score alike.
        WRITERS[task](**({} if task == "ppi" else {"per_class": 60}))
    (commands,) = blocks(page("papers.md", section), "sh")
    for published, small in SMALL.items():
        commands = re.sub(published, small, commands)
    *_, retrained = type_in(commands.replace("--task cifar10", "--task digits"))
    repo = nasrepo.open()
    found = repo.search_status(repo.searches()["search"].item())
    assert found.steps["status"].to_list() == ["told"] * 5
    assert not set(found.steps["key"]) & set(repo.dataset("labels").rows["key"])
    assert found.steps["score"].null_count() == 0
    key = re.search(r"\b[0-9a-f]{32}\b", retrained)[0]
    results = repo.show(key).results
    assert found.value in results["value"]
    assert any(metric.startswith("test_") for metric in results["metric"])


def test_giaug_on_the_benchmarks():
    repo, labels = nasrepo.open(), {"valid_accuracy": "test_accuracy"}
    repo.import_table(synthetic_results("nasbench101", 200), lab="a", task="t", columns=labels)
    repo.import_table(synthetic_results("nasbench201", 200), lab="a", task="cifar10", epochs=12)
    (commands,) = blocks(page("papers.md", "GIAug on the benchmarks"), "sh")
    printed = type_in(commands.replace("--budget 434 --seeds 20", "--budget 20 --seeds 1"))
    assert all(re.search(r"giaug +20 +0\.\d+", table) for table in printed[1::2])
