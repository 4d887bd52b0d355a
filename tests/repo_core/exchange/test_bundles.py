import hashlib
import io
import random
import zipfile
from pathlib import Path

import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.labs import SHARED, fill, runs, table, views
from tests.support.samples import A, write


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    repo = nasrepo.open(tmp_path_factory.mktemp("bundles") / "source.db")
    fill(repo, "a")
    repo.import_table(table(5, 3), lab="=b<i>", **SHARED)
    repo.retract(runs(repo, "lab = 'a' AND seed = 0 AND epochs = 200")[0], reason="=1+1")
    return repo


def repacked(table, change):
    """`all.bundle` as another program might have written it, with a right checksum."""
    packed = io.BytesIO()
    with zipfile.ZipFile("all.bundle") as old, zipfile.ZipFile(packed, "w") as new:
        new.comment = b"0" * 64
        for name in old.namelist():
            data = old.read(name)
            if name.startswith(table):
                data = change(pl.read_parquet(data) if "/" in name else data)
            if isinstance(data, pl.DataFrame):
                data.write_parquet(part := io.BytesIO())
                data = part.getvalue()
            new.writestr(name, data)
    body = packed.getvalue()[:-64]
    Path("other.bundle").write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return "other.bundle"


def test_a_bundle_holds_everything_and_any_tool_reads_it(source, repo, shell):
    assert source.export("all.bundle") == source.export("again", bundle=True) == 93
    assert Path("all.bundle").read_bytes() == Path("again").read_bytes()
    assert shell.rows("pull again")[0]["values"] == 93
    assert views(repo) == views(source)
    with zipfile.ZipFile("again") as archive:
        assert len(pl.read_parquet(archive.read("values/00000.parquet"))) == 93
    shell("export --bundle back --lab a")
    assert str(source.pull("back")) == "nothing new"


@pytest.mark.parametrize(
    ("selection", "condition"),
    [
        ({"lab": "=b<i>"}, "lab = '=b<i>'"),
        ({"space": "nasbench101"}, "space = 'nasbench101'"),
        ({"task": "digits"}, "task = 'digits'"),
        ({"metric": "params", "epochs": 200}, "metric = 'params' AND epochs = 200"),
        ({"where": "value BETWEEN 0.7 AND 1"}, "value BETWEEN 0.7 AND 1"),
        ({"dataset": "of a"}, "lab = 'a' AND epochs = 200 AND metric = 'valid_accuracy'"),
    ],
)
def test_a_selection_gives_away_no_more_and_is_completed_later(source, lite, selection, condition):
    source.export("part.bundle", **selection)
    lite.pull("part.bundle")
    query = "SELECT * FROM results WHERE {} ORDER BY run, metric"
    assert lite.sql(query.format("true")).equals(source.sql(query.format(condition)))
    kept = "SELECT spelling FROM spellings EXCEPT SELECT spelling FROM results"
    assert len(lite.sql(kept)) == len(lite.sql("SELECT * FROM retractions"))
    assert len(lite.datasets()) == ("dataset" in selection)
    assert lite.sql("SELECT * FROM curves").is_empty() == ("task" not in selection)
    assert "robustness" not in lite.metrics()["metric"] or "where" in selection
    assert lite.verify().is_empty()
    assert str(lite.pull("part.bundle")) == "nothing new"
    lite.pull(source)
    assert views(lite) == views(source)


def test_importing_the_file_completes_a_part_of_it(source, lite):
    source.export("part.bundle", lab="=b<i>", metric="params")
    lite.pull("part.bundle")
    assert lite.sql("SELECT is_partial FROM imports").item()
    assert not lite.import_table(table(5, 3), lab="=b<i>", **SHARED).already_imported
    assert len(lite.sql("SELECT * FROM results")) == 10
    assert not lite.sql("SELECT is_partial FROM imports").item()


def test_a_labs_bundle_brings_the_retraction_of_what_it_sent_before(lite):
    theirs = nasrepo.open("theirs.db")
    table = write("arch,params", f"{A},5000")
    theirs.import_table(table, lab="a", task="cifar100")
    lite.pull(theirs)
    theirs.import_table(table, lab="a", task="cifar10", replaces=table)
    theirs.export("new.bundle", task="cifar10")
    lite.pull("new.bundle")
    assert lite.sql("SELECT task FROM results").item() == "cifar10"


def test_any_damage_is_refused_and_changes_nothing(source, lite):
    lite.import_table(table(3, 5), lab="mine", task="t")
    source.export("all.bundle")
    before, sound, rng = (
        Path(lite.location).read_bytes(),
        Path("all.bundle").read_bytes(),
        random.Random(0),
    )
    for at in (0, 31, len(sound) - 70, len(sound) - 1, *rng.sample(range(len(sound)), 12)):
        flipped = sound[:at] + bytes([sound[at] ^ 1 << rng.randrange(8)]) + sound[at + 1 :]
        for damaged in (flipped, sound[:at], sound + b"\n"):
            Path("damaged.bundle").write_bytes(damaged)
            with pytest.raises(
                NasrepoError, match=r"its checksum shows|no (repository or )?bundle"
            ):
                lite.pull("damaged.bundle")
    assert Path(lite.location).read_bytes() == before


def changed(**columns):
    return lambda rows: rows.with_columns(
        pl.lit(value, rows.schema[name]).alias(name) for name, value in columns.items()
    )


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("nasrepo-bundle", lambda _: '{"version": 2}', "version 2, and this nasrepo reads 1"),
        ("nasrepo-bundle", lambda _: "[", "damaged"),
        ("values", lambda _: b"PAR1", "damaged"),
        ("values", lambda rows: rows.drop("value"), "other columns"),
        ("values", lambda rows: pl.concat([rows] * 600), "over 50,000 rows"),
        ("values", changed(value=None), "has no value"),
        ("values", changed(value=float("nan")), "not a number"),
        ("values", changed(run=-5), "names a run that it does not hold"),
        ("values", changed(metric=99), "names a metric"),
        ("runs", changed(lab="c"), "another lab's"),
        ("spellings", changed(text="|conv~0|"), "conv~0"),
        ("spellings", changed(space="other"), "does not define the space"),
        ("curves", changed(points="[1, 'x']"), "no list of numbers"),
        ("imports", changed(sha256="0"), "has the file, lab and mapping of"),
        ("imports", changed(mapping="[]"), "no JSON object"),
        ("protocols", changed(epochs=5), "has the task, epochs and recipe of"),
        ("metrics", changed(higher_is_better=False), "built-in metric .* defined otherwise"),
        (
            "spaces",
            lambda rows: rows.with_columns(pl.col("definition").backward_fill()),
            "takes the name",
        ),
        ("retractions", changed(lab="=b<i>"), "retracts what is another's"),
        ("retractions", changed(undoes="nothing"), "which it does not hold"),
        ("dataset_rows", changed(label=0.5), "other rows than its hash says"),
    ],
)
def test_a_bundle_that_contradicts_itself_is_refused(source, part, change, cause):
    source.export("all.bundle")
    with pytest.raises(NasrepoError, match=cause):
        nasrepo.open("new.db").pull(repacked(part, change))
    with pytest.raises(NasrepoError, match="There is no repository"):
        nasrepo.open("new.db").log()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"query": "SELECT 1"}, "Leave out `query=`"), ({"format": "csv"}, "Leave out `format=`")],
)
def test_what_a_bundle_cannot_hold(source, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        source.export("out", bundle=True, **options)
    assert not list(Path().iterdir())
