"""What a pull needs from its source, as the two sides' headers tell."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.exchange.cargo import Headers
from nasrepo.repo_core.exchange.entries import Row
from nasrepo.repo_core.spaces.definitions import same_rules
from nasrepo.repo_core.writing.conflicts import Conflict
from nasrepo.repo_core.writing.retractions import names_import

_NAMED = {"spaces": "space", "metrics": "metric", "protocols": "protocol", "datasets": "dataset"}
_JOINER = " | "


@dataclass(frozen=True)
class Needs:
    headers: Headers
    """Of the imports, datasets and retractions, only those with something that we lack."""
    digests: dict[int, str]
    """Of the source's imports that were asked for, those that we have included."""
    restated: list[tuple[str, str, dict[str, Any]]]
    """A table, the name of a row that both sides made, and the provenance that both settle on."""
    conflicts: list[Conflict]
    """Between definitions. What depends on them is left out of the headers."""
    is_empty: bool


def plan(theirs: Headers, ours: Headers, labs: Sequence[str], skip: Sequence[str]) -> Needs:
    theirs = _without(_of_labs(theirs, labs), _skipped(theirs, skip))
    conflicts = list(_conflicts(theirs, ours))
    disputed = {(each.kind, each.name) for each in conflicts}
    conflicts = [each for each in conflicts if not labs or _matters(theirs, each)]
    theirs = _without(theirs, disputed)
    digests = dict(theirs["imports"]["id", "digest"].iter_rows())

    def new(table: str, column: str, known: pl.DataFrame | None = None) -> pl.DataFrame:
        known = ours[table] if known is None else known
        return theirs[table].join(known, on=column, how="anti", maintain_order="left")

    sources = _sources(theirs).join(_sources(ours), on=["name", "digest"], how="anti")
    lacking = {
        "imports": new("imports", "digest", ours["imports"].filter(~pl.col("is_partial"))),
        "retractions": new("retractions", "uuid"),
        "datasets": new("datasets", "name", ours["datasets"].join(sources, on="name", how="anti")),
    }
    restated = [*_restated(theirs, ours, "imports"), *_restated(theirs, ours, "datasets")]
    own_spaces = (
        theirs["spaces"].drop_nulls("definition").join(ours["spaces"], on="name", how="anti")
    )
    defined = [] if labs else [own_spaces, new("metrics", "name")]
    is_empty = not restated and all(rows.is_empty() for rows in (*lacking.values(), *defined))
    return Needs(theirs | lacking, digests, restated, conflicts, is_empty)


def _matters(theirs: Headers, conflict: Conflict) -> bool:
    """Whether leaving out the conflicting thing would lose an import, dataset or retraction."""
    rest = _without(theirs, {(conflict.kind, conflict.name)})
    return any(
        len(rest[table]) < len(theirs[table]) for table in ("imports", "datasets", "retractions")
    )


def _skipped(theirs: Headers, names: Sequence[str]) -> set[tuple[str, str]]:
    found = set()
    for name in names:
        fitting = {(kind, name) for table, kind in _NAMED.items() if name in theirs[table]["name"]}
        for digest, source in theirs["imports"]["digest", "source"].iter_rows():
            fitting |= {("import", digest)} if names_import(name, digest, source) else set()
        if not fitting:
            raise NasrepoError(
                f"The source has no import, dataset, space, metric or protocol {quote(name)}."
            )
        found |= fitting
    return found


def _without(theirs: Headers, dropped: set[tuple[str, str]]) -> Headers:
    """Leave out these things, each given by kind and name, and all that depends on them."""

    def named(kind: str, column: str = "name") -> pl.Expr:
        return pl.col(column).is_in([name for each, name in dropped if each == kind])

    def using(kind: str) -> pl.Expr:
        return pl.col(kind).is_in(theirs[f"{kind}s"].filter(named(kind))["id"].to_list())

    users = theirs["coverage"].filter(using("metric") | using("protocol"))["import"].to_list()
    gone = named("import", "digest") | named("space", "space") | pl.col("id").is_in(users)
    kept = {table: theirs[table].filter(~named(kind)) for table, kind in _NAMED.items()}
    kept["datasets"] = kept["datasets"].filter(~(named("space", "space") | using("metric")))
    events = named("retraction", "uuid") | named("retraction", "undoes") | using("protocol")
    kept["retractions"] = theirs["retractions"].filter(~events.fill_null(False))
    return _with_imports(theirs | kept, theirs["imports"].filter(~gone))


def _of_labs(theirs: Headers, labs: Sequence[str]) -> Headers:
    if not labs:
        return theirs
    known = sorted(set(theirs["imports"]["lab"]))
    for lab in set(labs) - set(known):
        raise unknown("lab in the source called", lab, known)
    return _with_imports(theirs, theirs["imports"].filter(pl.col("lab").is_in(list(labs))))


def _with_imports(theirs: Headers, imports: pl.DataFrame) -> Headers:
    """Keep these imports, and the retractions and datasets that need no others."""
    gone = theirs["imports"].join(imports, on="id", how="anti")["id"].to_list()
    is_gone = pl.col("import").is_in(gone).fill_null(False)
    orphans = theirs["dataset_imports"].filter(is_gone)["dataset"].to_list()
    return theirs | {
        "imports": imports,
        "coverage": theirs["coverage"].filter(~is_gone),
        "retractions": theirs["retractions"]
        .filter(~is_gone)
        .join(imports, on=["lab", "space"], how="semi", maintain_order="left"),
        "datasets": theirs["datasets"].filter(~pl.col("id").is_in(orphans)),
    }


def _sources(side: Headers) -> pl.DataFrame:
    """Each dataset's name with the digest of each import behind it."""
    return (
        side["dataset_imports"]
        .join(side["datasets"]["id", "name"], left_on="dataset", right_on="id")
        .join(side["imports"]["id", "digest"], left_on="import", right_on="id")
        .select("name", "digest")
    )


def _pairs(theirs: Headers, ours: Headers, table: str, column: str) -> Iterator[tuple[Row, Row]]:
    """Our and their row for each name that both have."""
    own = {row[column]: row for row in ours[table].iter_rows(named=True)}
    rows = theirs[table].iter_rows(named=True)
    return ((own[row[column]], row) for row in rows if row[column] in own)


def _conflicts(theirs: Headers, ours: Headers) -> Iterator[Conflict]:
    for own, row in _pairs(theirs, ours, "spaces", "name"):
        rules = own["definition"] or "", row["definition"] or ""
        if not _are_same_rules(*rules):
            yield Conflict("space", row["name"], *map(_toml, rules))
    for own, row in _pairs(theirs, ours, "protocols", "name"):
        recipes = own["definition"], row["definition"]
        if None not in recipes and recipes[0] != recipes[1]:
            yield Conflict("protocol", row["name"], *map(_toml, recipes))
    for kind, name, compared, shown in (
        ("metric", "name", ("unit", "higher_is_better", "is_cost"), ()),
        ("dataset", "name", ("hash",), ("n_rows", "selection")),
        ("import", "digest", ("lab", "space", "sha256"), ("source",)),
        ("retraction", "uuid", ("lab", "undoes", "reason"), ()),
    ):
        for own, row in _pairs(theirs, ours, f"{kind}s", name):
            if any(own[column] != row[column] for column in compared):
                sides = (
                    ", ".join(f"{c} {each[c]}" for c in compared + shown) for each in (own, row)
                )
                yield Conflict(kind, row[name], *sides)


def _are_same_rules(ours: str, theirs: str) -> bool:
    try:
        return ours == theirs or same_rules(ours, theirs)
    except (ValueError, RecursionError):
        return False


def _toml(definition: str) -> str:
    try:
        return json.dumps(tomllib.loads(definition), default=str, ensure_ascii=False)
    except (ValueError, RecursionError):
        return quote(definition, 2000)


def _restated(
    theirs: Headers, ours: Headers, table: str
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The provenance to update for imports or datasets that both sides made.

    The earlier of the two counts as the author, and the licences and citations of both apply.
    """
    is_import = table == "imports"
    name, signed = ("digest", "source") if is_import else ("name", "selection")
    columns = ("created_at", "created_by", signed)
    for pair in _pairs(theirs, ours, table, name):
        first = min(pair, key=lambda row: [row[column] for column in columns])
        settled = {column: first[column] for column in columns}
        for column in ("licence", "citation") if is_import else ():
            settled[column] = _all_of(pair[0][column], pair[1][column])
        if changes := {column: new for column, new in settled.items() if new != pair[0][column]}:
            yield table, pair[0][name], changes


def _all_of(ours: str | None, theirs: str | None) -> str | None:
    if ours is None or theirs is None or ours == theirs:
        return theirs if ours is None else ours
    return _JOINER.join(sorted({*ours.split(_JOINER), *theirs.split(_JOINER)}))
