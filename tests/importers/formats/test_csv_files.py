"""Tables as people save and type them, and tables that are wrong."""

import gzip
from pathlib import Path

import pytest

from nasrepo import NasrepoError
from tests.support.samples import CHAIN, A, B, C, values, write

CLEAN = f"arch,valid_accuracy,params\n{A},91.5,1316346\n{B},88.25,829306\n"
SEMICOLONS = f"arch;valid_accuracy;params\n{A};91,5;{{}}\n{B};88,25;{{}}\n"


def load(repo, content, **options):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return repo.import_table("t.csv", lab="a", **{"task": "cifar10", **options})


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").rstrip(),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "Results, week 3\n\n" + CLEAN.replace("\n", "\n\n") + "# the end\n",
        CLEAN.replace("valid_accuracy", "Valid-Accuracy (%)").replace("arch", "ARCH"),
        CLEAN.replace("91.5", "91.5 %").replace("88.25", "8.825e1"),
        CLEAN.replace("91.5", ".915").replace("88.25", "0.8825"),
        CLEAN.replace("1316346", '"1,316,346"').replace("829306", '"829,306"'),
        CLEAN.replace("params", "params_m").replace("1316", "1.316").replace("829", "0.829"),
        CLEAN + CLEAN.split("\n")[0] + f"\n{C},N/A,nan\n{C},inf,-\n",
        CLEAN.replace("params\n", "params\n,%,[k]\n").replace("346", ".346").replace("306", ".306"),
        CLEAN + "Mean,89.875,1072826\n",
        "week," + CLEAN.replace("\n", "\n3,", 2) + "Total:,,179.75,2145652\n",
        "sep=;\n" + SEMICOLONS.format("1.316.346", "829.306"),
        SEMICOLONS.format("1 316 346", "829\u00a0306"),
    ],
)
def test_same_result_as_a_clean_file(lite, content):
    load(lite, content)
    assert (values(lite), values(lite, "params")) == ([0.8825, 0.915], [829_306, 1_316_346])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("arch,params\n", "a header but no rows"),
        (f"net,params\n{A},5\n", "no header with an `arch` column"),
        (f"arch,acc\n{A},91\n", "no column is named after a metric"),
        (f"arch,params,Params\n{A},5,6\n", "would hold the same thing"),
        (CLEAN.replace("nor_conv_1x1", "conv"), r"t\.csv, row 3: 'conv' is not a nasbench201 oper"),
        (CLEAN.replace(B, ""), "row 3: '' is not a nasbench201 cell"),
        (CLEAN.replace(A, ""), "row 2: '' is not a nasbench201 cell"),
        (CLEAN.replace("params\n", "params\n,,MB\n"), "'MB', under the header 'params', is not"),
        (CLEAN.replace("88.25", "188.25"), "row 3: valid_accuracy '188.25' is out of range"),
        (CLEAN.replace("88.25", "-1"), "row 3: valid_accuracy '-1' is negative"),
        (CLEAN.replace("829306", "-5"), "row 3: params '-5' is negative"),
        (CLEAN.replace("88.25", "0.8825"), "row 3: .* mixed.*units=.*valid_accuracy.*percent"),
        (
            CLEAN.replace("88.25", "88±1").replace("91.5", "good"),
            "(?s)row 2: .*row 3: .*not a number",
        ),
        (CLEAN.replace("829306", "0.83"), "not a whole count.*params.*millions"),
        (f'arch,train_time\n{A},"1,234"\n', "thousands separator or a decimal mark"),
        (SEMICOLONS.format("1.234", "5").replace("params", "train_time"), "thousands separator"),
        (f"arch,seed,params\n{A},first,5\n", "seed 'first' is not a whole number"),
        (f"arch,status,params\n{A},done,5\n{B},hmm,5\n", "status 'hmm'"),
        (CLEAN[:-10], "row 3: it has 2 fields, but the header has 3; the file may be truncated"),
        (CLEAN + f'{C},"91', "row 4: a quote .* never closed"),
        (f"arch,params\n{CHAIN},5\n", "put quotes around"),
        (gzip.compress(CLEAN.encode())[:-12], "truncated or damaged"),
        (CLEAN.encode("utf-16"), "encoding="),
        (b"\xd0\xcf\x11\xe0....", "an xls .* Save it as CSV"),
    ],
)
def test_bad_files_change_nothing(lite, content, cause):
    with pytest.raises(NasrepoError, match=cause) as raised:
        load(lite, content)
    assert str(raised.value).endswith("Nothing was imported.")
    assert not Path(lite.location).exists()


def test_named_encoding(lite):
    load(lite, CLEAN.encode("utf-16"), encoding="utf-16")
    assert values(lite) == [0.8825, 0.915]


def test_low_accuracies(lite):
    load(lite, f"arch,valid_accuracy\n{A},45\n{B},0.83\n{C},0.27\n{A},44\n", task="imagenet16")
    load(lite, f"arch,test_accuracy\n{A},0.5\n", units={"test_accuracy": "percent"})
    assert values(lite)[:2] + values(lite, "test_accuracy") == [0.0027, 0.0083, 0.005]
    with pytest.raises(NasrepoError, match="mixed"):
        load(lite, f"arch,valid_accuracy\n{A},0.7\n{B},0.68\n{C},71\n", task="cifar100")


def test_a_unit_is_settled_by_the_whole_file(lite):
    rows = [f"{A},0.9"] * 40_000
    with pytest.raises(NasrepoError, match="but row 40002 has 91"):
        lite.import_table(write("arch,valid_accuracy", *rows, f"{B},91"), lab="a", task="cifar10")


def test_missing_task_and_file(lite):
    with pytest.raises(NasrepoError, match="task is not stated"):
        load(lite, CLEAN, task=None)
    with pytest.raises(NasrepoError, match=r"gone\.csv cannot be read: No such file"):
        lite.import_table("gone.csv", lab="a")
