import os
from pathlib import Path

import polars as pl
import pytest

import nasrepo
from tests.support.browser import PROGRAM, chromium, opened
from tests.support.samples import MACRO, NO_PATH, A, B, synthetic_results, write

HOSTILE = "</script><img src=x onerror=alert(1)>\"'{{7*7}}"
QUICK = "giaug-tree:augment=false"


@pytest.fixture(scope="module")
def browser():
    if PROGRAM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as started:
        yield started


def column(table, number):
    return table.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_every_section_tells_the_repositorys_figures(filled, shell, browser):
    other = synthetic_results("nasbench201", 100).with_columns(pl.col("valid_accuracy") - 0.01)
    filled.import_table(other, lab="b", task="cifar10")
    search = filled.search("hunt", oracle="dataset:all", budget=12, strategy="random")
    shell(f"report --model {QUICK}")
    best = filled.top(20, metric="valid_accuracy", lab="a")
    with opened(browser) as page:
        board = page.locator(".board:visible")
        assert column(board, 3) == [key[:8] for key in best["key"]]
        assert column(board, 4) == [f"{value:.2%}" for value in best["value"]]
        assert board.locator(".cell svg").count() == 20
        assert board.locator("h3").all_inner_texts() == [
            "Distribution",
            "valid_accuracy against params",
            "Operation effects",
            "Depth",
        ]
        assert column(page.locator("#coverage"), 6) == ["300", "100"]
        assert "offset -1.00 points over 100 spellings" in page.inner_text("#agreement")
        assert f"{QUICK} from 200 labels" in page.inner_text("#predictors")
        assert f"Best {search.value:.2%}" in page.inner_text("#searches")
        assert column(page.locator("#audit"), 4) == filled.audit()["message"].to_list()

        board.get_by_role("button", name="params").click()
        cells = board.locator("tbody td:nth-child(6)")
        sizes = [float(each.get_attribute("data-value")) for each in cells.all()]
        assert sizes == sorted(sizes) != sizes[::-1]
        board.get_by_role("button", name="params").click()
        assert [float(each.get_attribute("data-value")) for each in cells.all()] == sizes[::-1]
        page.get_by_role("button", name="cifar10/-/-@b").click()
        assert "100 nasbench201 architectures, measured by b" in board.inner_text()


def test_markup_stays_text(lite, browser):
    table = synthetic_results("nasbench201", 60)
    lite.add_metric("score", unit="<b>u</b>", higher_is_better=True)
    for lab in (HOSTILE, "=1+1"):
        lite.import_table(
            table.with_columns(score="valid_accuracy"),
            lab=lab,
            task=HOSTILE,
            recipe=HOSTILE,
            licence=HOSTILE,
            citation=HOSTILE,
        )
    lite.create_dataset(HOSTILE, metric="score", lab=HOSTILE)
    lite.search(HOSTILE, oracle=f"dataset:{HOSTILE}", budget=3, strategy="random")
    lite.report(title=HOSTILE, model=QUICK)
    with opened(browser) as page:
        assert page.title() == page.inner_text("h1") == HOSTILE
        assert (page.locator("img, figure b").count(), page.locator("script").count()) == (0, 1)
        for section in page.locator("section").all():
            assert HOSTILE in section.text_content()


def test_markup_cannot_name_an_operation(lite):
    lines = ('name = "x"', 'kind = "chain"', 'operations = ["a", "<img src=x>"]')
    with pytest.raises(nasrepo.NasrepoError, match="must be text"):
        lite.add_space(write(*lines, name="x.toml"))


def test_it_fits_a_phone_and_reads_without_scripts(lite, browser):
    lite.add_space(MACRO)
    lite.import_table(write("arch,test_accuracy", "01201201,90"), lab="a", task="t", space="macro")
    for space in ("nasbench101", "darts", "proxyless", "sgas-ppi"):
        table = nasrepo.sample(space, 5).select(arch="spelling", test_accuracy=pl.int_range(90, 95))
        lite.import_table(table, lab="a", task="t", space=space)
    lite.report()
    with opened(browser, viewport={"width": 375, "height": 700}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    with opened(browser, java_script_enabled=False) as page:
        assert page.locator(".board:visible .cell svg").count() == 21


@pytest.mark.parametrize(
    "rows",
    [
        [],
        ["arch", A],
        ["arch,params", f"{A},0"],
        ["arch,valid_loss,params", f"{NO_PATH},0,0"],
        ["arch,valid_loss,train_time", f"{A},1e300,0", f"{B},-5,1e-9"],
    ],
)
def test_scant_repositories(lite, rows):
    lite.upgrade()
    if rows:
        lite.import_table(write(*rows), lab="a", task="t")
    lite.report()
    text = Path("report.html").read_text()
    assert ("nothing to rank" in text) == ("valid_loss" not in "".join(rows))
    assert "nan" not in text.replace("dominant", "")


def test_a_labs_report_shows_nothing_of_the_others(lite):
    for lab, task in (("ours", "ours-task"), ("secret", "ours-task"), ("ours", "secret-task")):
        lite.import_table(synthetic_results("nasbench201", 5), lab=lab, task=task, citation=lab)
        name = f"{lab}-{task}"
        lite.create_dataset(name, lab=lab, task=task, metric="valid_accuracy")
        lite.search(f"in-{name}", oracle=f"dataset:{name}", budget=2, strategy="random")
    lite.report(lab="ours", task="ours-task")
    text = Path("report.html").read_text()
    assert "in-ours-ours-task" in text
    assert "secret" not in text


def test_only_an_earlier_report_is_replaced(lite, bare_shell):
    lite.import_table(write("arch,valid_accuracy", f"{A},90"), lab="a", task="t")
    report = f"--db {lite.location} report"
    bare_shell(report)
    bare_shell(f"{report} --no-models --title Again")
    assert "Again" in Path("report.html").read_text()
    assert "--overwrite" in bare_shell.error(f"{report} {write('mine', name='mine.html')}")
    assert "end in .html" in bare_shell.error(f"{report} lite.db --overwrite")
    assert "has flops" in bare_shell.error(f"{report} --cost flops")
    assert "no model 'x'" in bare_shell.error(f"{report} --model x")
    assert sorted(path.name for path in Path().glob("*.html")) == ["mine.html", "report.html"]
    assert Path("mine.html").read_text() == "mine\n"
