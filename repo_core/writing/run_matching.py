"""Which of a table's rows are runs that are stored already, where their names do not tell.

A run without a seed is named by its place among a spelling's rows. That place changes when a
spreadsheet is sorted, and the name goes when it gains a seed column. The values stay.
"""

from collections import defaultdict
from itertools import chain, count

import polars as pl

from nasrepo.repo_core.writing.conflicts import differ
from nasrepo.repo_core.writing.records import FAILED

RUN = {
    **dict.fromkeys(("run", "spelling_id", "protocol_id"), pl.Int64),
    "replicate": pl.String,
    "is_mean": pl.Int64,
}
VALUE = {
    **dict.fromkeys(("run", "import_id", "metric_id"), pl.Int64),
    **dict.fromkeys(("value", "tolerance"), pl.Float64),
}

_BATCH = r"^([^@]*@)"
_BY_PLACE = rf"^([^@]*@)?(#\d+|mean)(\.\d+)?({FAILED})?$"
_MAX_IN_PAIRS = 12


def match(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The `replicate`, `ordinal` and stored `id` that new runs get in place of their own.

    Both sides have a row for each value, with the columns of `RUN` and `VALUE`. New values have
    `is_cost` instead of `import_id`.
    """
    new, stored = _described(new), _described(stored)
    # A table with a row for each value numbers one run several times.
    new = new.with_columns(number="run", run=pl.min("run").over("group", "replicate"))
    numbers = new["run", "number"].unique()
    seeded = new.filter("is_seeded").join(stored, on=["group", "replicate"], how="semi")
    new, stored = (
        side.join(seeded, on=["group", "replicate"], how="anti") for side in (new, stored)
    )
    runs = new.unique("run")["run", "group", "replicate", "is_seeded"]
    pairs = _one_to_one(_credible(_agreeing(new, stored), runs, stored))
    renamed = pairs.select(
        "run",
        "id",
        replicate=pl.when("is_seeded").then("replicate").otherwise("stored_as"),
        ordinal=pl.when("is_seeded").then("stored_as"),
    )
    changes = pl.concat([renamed, _displaced(runs, pairs)], how="diagonal")
    return changes.join(numbers, on="run").select("number", "replicate", "ordinal", "id")


def _described(values: pl.DataFrame) -> pl.DataFrame:
    """Add `is_seeded`, and a `group` within which runs can match. Drop runs named by a UUID."""
    name = pl.col("replicate")
    kind = (name.str.extract(_BATCH), name.str.ends_with(FAILED).alias("failed"), "is_mean")
    return values.with_columns(
        group=pl.struct("spelling_id", "protocol_id", *kind).hash(),
        is_seeded=name.str.contains("seed=", literal=True),
    ).filter(pl.col("is_seeded") | name.str.contains(_BY_PLACE))


def _agreeing(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Pairs of a new and a stored run that agree in every value that both have."""
    stored = stored.rename({"run": "id", "replicate": "stored_as", "is_seeded": "was_seeded"})
    sizes = pl.concat([new["group"], stored["group"]]).value_counts()
    is_crowded = pl.col("group").is_in(
        sizes.filter(pl.col("count") > _MAX_IN_PAIRS)["group"].implode()
    )
    ours = new.filter(~is_crowded).unique("run")["group", "run"]
    theirs = stored.filter(~is_crowded).unique("id")["group", "id"]
    candidates = [ours.join(theirs, on="group")["run", "id"]]
    # Of very many runs, only the first few are all compared. Others must have a value alike.
    metrics = set(new["metric_id"].unique()) & set(stored["metric_id"].unique())
    ours, theirs = (
        side.filter(is_crowded, pl.col("metric_id").is_in(metrics))
        .select("group", "metric_id", "value", number)
        .unique()
        .with_columns(all=pl.struct("metric_id", "value").hash().sum().over(number))
        for side, number in ((new, "run"), (stored, "id"))
    )
    for alike in (["group"], ["group", "metric_id", "value"], ["group", "all"]):
        candidates.append(_meeting(ours, theirs, alike))
    # Runs of one network share their size, so costs tell them apart only in a table of costs.
    is_telling = ~pl.col("is_cost") | new["is_cost"].all()
    return (
        pl.concat(candidates)
        .unique()
        .join(new, on="run")
        .join(stored, on=["id", "metric_id"], suffix="_stored")
        .filter(~(pl.col("is_seeded") & pl.col("was_seeded")))
        .with_columns(
            differs=differ("value", "tolerance", "value_stored", "tolerance_stored"),
            gap=(pl.col("value") - pl.col("value_stored")).abs(),
            tells=is_telling,
        )
        .group_by("run", "id", "import_id")
        .agg(
            pl.first("group", "replicate", "stored_as", "is_seeded", "was_seeded"),
            pl.any("differs", "tells"),
            pl.sum("gap"),
        )
        .filter(~pl.col("differs"), "tells")
    )


def _meeting(ours: pl.DataFrame, theirs: pl.DataFrame, alike: list[str]) -> pl.DataFrame:
    """Pair each new `run` with the stored `id`s that equal it in the columns `alike`.

    In a large group, later runs are paired only by position, to avoid a quadratic cost.
    """
    ours, theirs = (
        side.select(*alike, number)
        .unique()
        .sort(number)
        .with_columns(turn=pl.int_range(pl.len()).over(alike))
        for side, number in ((ours, "run"), (theirs, "id"))
    )
    early = pl.col("turn") < _MAX_IN_PAIRS
    each = ours.filter(early).join(theirs.filter(early), on=alike)
    in_turn = ours.filter(~early).join(theirs, on=[*alike, "turn"])
    return pl.concat([each["run", "id"], in_turn["run", "id"]])


def _credible(pairs: pl.DataFrame, runs: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Drop the pairs of a seeded and an unseeded run that may agree only by chance.

    Rounded values often do. So such pairs are kept only if at least half of the runs that an import
    could share with the table agree.
    """
    ours = runs.group_by("group", "is_seeded").len("ours")
    theirs = stored.group_by("group", "import_id", ~pl.col("is_seeded")).agg(
        theirs=pl.n_unique("run")
    )
    chances = (
        ours.join(theirs, on=["group", "is_seeded"])
        .group_by("import_id")
        .agg(chances=pl.min_horizontal("ours", "theirs").sum())
    )
    crosses = pl.col("is_seeded") != pl.col("was_seeded")
    agreeing = pairs.filter(crosses).group_by("import_id").agg(agreeing=pl.n_unique("id"))
    same = agreeing.join(chances, on="import_id").filter(
        2 * pl.col("agreeing") >= pl.col("chances")
    )
    return pairs.filter(~crosses | pl.col("import_id").is_in(same["import_id"].implode()))


def _one_to_one(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep one pair for each run: the closest, and among equals the one that keeps its name."""
    pairs = pairs.sort("gap", pl.col("replicate") != pl.col("stored_as"), "run", "id")
    matched: set[int] = set()
    taken: set[int] = set()
    kept = []
    for at, (run, stored) in enumerate(pairs["run", "id"].iter_rows()):
        if run not in matched and stored not in taken:
            matched.add(run)
            taken.add(stored)
            kept.append(at)
    return pairs[kept]


def _displaced(runs: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Rename the new runs whose name another row has taken, using names that became free."""
    name = ["group", "replicate"]
    taken = pairs.select("group", replicate="stored_as")
    displaced = runs.join(pairs, on="run", how="anti").join(taken, on=name, how="semi")
    pairs = pairs.join(displaced, on="group", how="semi")
    free: dict[int, list[str]] = defaultdict(list)
    given_up = pairs.filter(~pl.col("is_seeded")).join(taken, on=name, how="anti")
    for group, replicate in given_up.sort("run")[name].iter_rows():
        free[group].append(replicate)
    spare = {group: chain(names, count(1)) for group, names in free.items()}
    rows = []
    for run, group, replicate in displaced.sort("run")["run", *name].iter_rows():
        other = next(spare.setdefault(group, chain(count(1))))
        if isinstance(other, int):
            suffix = FAILED if FAILED in replicate else ""
            other = f"{replicate.removesuffix(FAILED)}.0{other}{suffix}"
        rows.append((run, other))
    return pl.DataFrame(rows, {"run": pl.Int64, "replicate": pl.String}, orient="row")
