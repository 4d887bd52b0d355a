"""A lab's own metric for every device."""

import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.samples import A, B, C

FAMILY = {"unit": "images/s", "higher_is_better": True, "is_cost": True}
RESULTS = pl.DataFrame(
    {
        "arch": [A, B, C],
        "test_accuracy": [0.91, 0.93, 0.92],
        "Throughput@Pixel3": [300.0, 100.0, 200.0],
    }
)


def test_a_family_imports_ranks_and_limits(repo, shell):
    said = shell("metric add throughput@DEVICE --unit images/s --better higher --cost").stderr
    assert "for every device" in said
    repo.import_table(RESULTS, lab="a", task="cifar10")
    assert repo.top(metric="throughput@pixel3")["spelling"].to_list() == [A, C, B]
    limited = repo.top(metric="test_accuracy", max={"throughput@pixel3": 250})
    assert limited["spelling"].to_list() == [B, C]
    assert "throughput@DEVICE" in repo.metrics()["metric"]
    with pytest.raises(NasrepoError, match="needs its device"):
        repo._store.known_metrics().get("throughput")
    assert repo.verify().is_empty()


@pytest.mark.parametrize("source", ["lite.db", "all.bundle"])
def test_a_family_travels(lite, bare_shell, source):
    lite.add_metric("throughput@DEVICE", **FAMILY)
    lite.import_table(RESULTS, lab="a", task="cifar10")
    bare_shell("--db lite.db export all.bundle --bundle")
    other = nasrepo.open("other.db")
    other.pull(source, lab="a")
    other.import_table(RESULTS.rename({"Throughput@Pixel3": "throughput@tpu"}), lab="b", task="t")
    for metric in ("throughput@pixel3", "throughput@tpu"):
        assert other.top(metric=metric)["value"].to_list() == [300, 200, 100]


def test_values_under_the_literal_name_stay_readable(lite):
    lite.add_metric("throughput@device", **FAMILY)
    literal = RESULTS.rename({"Throughput@Pixel3": "throughput@device"})
    lite.import_table(literal, lab="a", task="cifar10")
    assert lite.top(metric="throughput@DEVICE")["value"].to_list() == [300, 200, 100]


def test_a_family_and_its_members_cannot_disagree(lite):
    lite.add_metric("speed@gpu", unit="ms", higher_is_better=False)
    lite.add_metric("throughput@DEVICE", **FAMILY)
    with pytest.raises(NasrepoError, match="speed@gpu is already defined otherwise"):
        lite.add_metric("speed@DEVICE", **FAMILY)
    for name in ("throughput@gpu", "latency@DEVICE"):
        with pytest.raises(NasrepoError, match="already defined otherwise"):
            lite.add_metric(name, unit="fps", higher_is_better=True)
