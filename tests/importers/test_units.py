"""A number is stored only when its unit is certain."""

import polars as pl
import pytest

from nasrepo import NasrepoError
from tests.support.samples import CHAIN, A, B, C, values, write


def load(repo, column, *figures, task, name="results.csv", lab="a", **options):
    rows = (f"{arch},{figure}" for arch, figure in zip((A, B, C), figures, strict=False))
    return repo.import_table(
        write(f"arch,{column}", *rows, name=name), lab=lab, task=task, **options
    )


@pytest.mark.parametrize(
    ("task", "figures", "stored"),
    [
        ("cifar10", ["0.91"], [0.91]),
        ("cifar10", ["0.1"], [0.1]),
        ("cifar10", ["0", "91"], [0.0, 0.91]),
        ("cifar100", ["0.7", "0.73"], [0.7, 0.73]),
        ("cifar100", ["1.0", "70.5"], [0.01, 0.705]),
        ("imagenet16", ["0.45"], [0.45]),
        ("imagenet", ["0.76"], [0.76]),
        ("imagenet", ["0.1", "76"], [0.001, 0.76]),
        ("mine", ["0.5"], [0.5]),
    ],
)
def test_what_is_plain_is_read(lite, task, figures, stored):
    load(lite, "valid_accuracy", *figures, task=task)
    assert values(lite) == stored


@pytest.mark.parametrize(
    ("task", "figures"),
    [
        ("imagenet16", ["0.833333"]),
        ("imagenet16", ["0.75", "0.9"]),
        ("imagenet16", ["0.44", "41.2", "45"]),
        ("cifar100", ["1.0"]),
        ("cifar100", ["0.9", "88", "91"]),
        ("imagenet", ["0.1"]),
        ("imagenet", ["0.76", "75.2", "77"]),
        ("mine", ["0.5", "60"]),
    ],
)
def test_two_readings_are_refused_until_the_unit_is_stated(lite, task, figures):
    with pytest.raises(NasrepoError, match=r'units=."valid_accuracy": "percent"'):
        load(lite, "valid_accuracy", *figures, task=task)
    load(lite, "valid_accuracy", *figures, task=task, units={"valid_accuracy": "percent"})
    assert values(lite) == pytest.approx(sorted(float(each) / 100 for each in figures))


def test_the_labs_earlier_units_count(repo):
    def later(figure, task, lab="a"):
        summary = load(repo, "test_accuracy", figure, task=task, lab=lab, name=f"{figure}.csv")
        return summary.columns_read["test_accuracy"]

    for task in ("cifar10", "cifar100", "mine"):
        load(repo, "valid_accuracy", 55.5, 61, task=task)
    assert later(0.93, "cifar10") == "test_accuracy (fraction)"  # far below chance as percent
    for figure, task in ((0.62, "cifar100"), (0.62, "mine")):
        with pytest.raises(NasrepoError, match=r"may be 0\.62% or 62%.*units=..test_accuracy"):
            later(figure, task)
        assert later(figure, task, lab="b") == "test_accuracy (fraction)"
    assert later(0.99, "cifar100") == "test_accuracy (percent)"


def test_a_retracted_import_is_no_evidence(lite):
    lite.retract(load(lite, "valid_accuracy", 55.5, task="mine").id, reason="wrong")
    load(lite, "valid_accuracy", 0.6, task="mine", name="next.csv")
    assert values(lite) == [0.6]


@pytest.mark.parametrize(
    ("task", "columns", "figures", "stored"),
    [
        ("cifar100", "valid_accuracy,test_accuracy", "0.71,70.4", 0.71),
        ("mine", "valid_accuracy,test_accuracy", "0.71,70.4", 0.71),
        ("cifar100", "valid_accuracy,test_accuracy", "1.0,1.02", 0.01),
        ("cifar100", "valid_accuracy,train_accuracy", "0.7,1.0", 0.7),
    ],
)
def test_the_other_columns_count(lite, task, columns, figures, stored):
    load(lite, columns, figures, task=task)
    assert values(lite) == [stored]


def test_one_task_in_percent_and_another_in_fractions(lite):
    with pytest.raises(NasrepoError, match="seems mixed"):
        load(lite, "task,valid_accuracy", "cifar10,93", "cifar100,0.72", task=None)


@pytest.mark.parametrize(
    ("header", "figure", "metric", "stored"),
    [
        ("test_error", "2.76", "test_accuracy", 0.9724),
        ("Test Error (%)", "0.9", "test_accuracy", 0.991),
        ("Top-1 Err (%)", "24.4", "test_accuracy", 0.756),
        ("top1_error", "24.4%", "test_accuracy", 0.756),
        ("Err@1", "24.4", "test_accuracy", 0.756),
        ("val_err", "0.083", "valid_accuracy", 0.917),
        ("validation error rate", "8.3", "valid_accuracy", 0.917),
        ("best_test_err", "2.5", "best_test_accuracy", 0.975),
    ],
)
def test_error_rates(lite, header, figure, metric, stored):
    draft = load(lite, header, figure, task="cifar10", dry_run=True).map_draft
    assert "accuracy" not in draft
    summary = load(lite, header, figure, task="cifar10", map=write(draft, name="map.toml"))
    assert summary.columns_read[header].startswith(f"one minus {metric}")
    assert values(lite, metric) == [stored]
    assert load(lite, header, figure, task="cifar10").already_imported


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("x", {"columns": {"x": "valid_error"}}),
        ("err", {"columns": {"err": "valid_accuracy"}}),
        ("valid_error", {"units": {"valid_error": "percent"}}),
        ("valid_error", {"units": {"valid_accuracy": "percent"}}),
    ],
)
def test_an_error_rate_that_the_user_names(lite, header, options):
    load(lite, header, 7.5, task="cifar10", **options)
    assert values(lite) == [0.925]


def test_error_rates_in_other_places(lite):
    load(lite, "metric,value", "valid_error,7.5", task="cifar10")
    load(lite, "test_accuracy,test_error", "91,8.7", task="cifar10", name="both.csv")
    lite.add_metric("train_error", unit="number", higher_is_better=False)
    load(lite, "train_error", 7.5, task="cifar10", name="own.csv")
    assert [values(lite, name) for name in ("valid_accuracy", "test_accuracy", "train_error")] == [
        [0.925],
        [0.91],
        [7.5],
    ]


@pytest.mark.parametrize("figures", [[0.35, 0.41], [0.45, 0.09], [5.6, 0.056]])
def test_an_error_rate_of_unclear_unit(lite, figures):
    with pytest.raises(NasrepoError, match=r"units=..test_accuracy"):
        load(lite, "test_error", *figures, task="mnist")


@pytest.mark.parametrize(
    "header",
    [
        "error",
        "err_cifar",
        "top5_acc",
        "Top-5 Err (%)",
        "test_acc@5",
        "acc_t5",
        "val_miss_x",
        "std_error",
    ],
)
def test_no_error_rate_or_top_5_figure_is_offered_as_an_accuracy(lite, header):
    assert "accuracy" not in load(lite, header, 7.5, task="cifar10", dry_run=True).map_draft
    with pytest.raises(NasrepoError, match="no column is named after a metric") as refusal:
        load(lite, header, 7.5, task="cifar10")
    assert "accuracy" not in str(refusal.value)


@pytest.mark.parametrize(
    ("metric", "figure", "unit", "stored"),
    [
        ("flops", 574, "millions", 574e6),
        ("flops", 4100, "M", 4.1e9),
        ("params", 3.3, "millions", 3.3e6),
        ("params", 4, "millions", 4e6),
        ("params", 802, "k", 802e3),
        ("latency@v100", 0.021, "s", 21),
    ],
)
def test_costs_that_cannot_be_in_the_stored_unit(lite, metric, figure, unit, stored):
    long = pl.DataFrame({"arch": CHAIN, "metric": metric, "value": [figure]})
    for table in (long, long.select("arch", pl.col("value").alias(metric))):
        with pytest.raises(NasrepoError, match=f"units=..{metric}"):
            lite.import_table(table, lab="a", task="cifar10")
    lite.import_table(long, lab="a", task="cifar10", units={metric: unit})
    assert values(lite, metric) == [stored]


def test_a_stated_count_is_believed_unless_it_is_not_whole(lite):
    load(lite, "params", 640, task="mine", units={"params": "count"})
    assert values(lite, "params") == [640]
    with pytest.raises(NasrepoError, match="not a whole count"):
        load(lite, "params", 3.3, task="cifar10", units={"params": "count"})


@pytest.mark.parametrize(
    ("header", "figures", "advice"),
    [
        ("test_accuracy (%)", [0.93, 0.91], "test_accuracy=fraction"),
        ("params (M)", [1_531_000], "params=count"),
        ("latency@gpu", [0.0168, 0.12], "latency@gpu=s"),
    ],
)
def test_figures_that_belie_their_header(lite, header, figures, advice):
    with pytest.raises(NasrepoError, match="units=.." + advice.replace("=", '": "')):
        load(lite, header, *figures, task="cifar10")
    units = dict([advice.split("=")])
    assert load(lite, header, *figures, task="cifar10", units=units).runs_added == len(figures)
