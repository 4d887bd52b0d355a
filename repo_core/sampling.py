"""Random architectures, and the choice among twins."""

import numpy as np
import polars as pl

from repo_core.errors import NasrepoError, require_at_least
from repo_core.identity import BATCH_SIZE, identify
from repo_core.spaces import Space


def sample_space(space: Space, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Spellings and keys of `count` different architectures."""
    require_at_least(1, count=count)
    if count > space.n_architectures:
        raise NasrepoError(
            f"{count:,} architectures were asked for, but {space.name} has "
            f"{space.n_architectures:,}."
        )
    found: dict[str, str] = {}
    for batch in space.shuffled(rng, min(2 * count, BATCH_SIZE)):
        for key, spelling in zip(identify(space, batch).keys, batch, strict=True):
            found.setdefault(key, spelling)
        if len(found) >= count:
            break
    return pl.DataFrame({"spelling": list(found.values()), "key": list(found)}).head(count)


def leanest_twins(space: Space, rows: pl.DataFrame) -> pl.DataFrame:
    """Of the rows that share a `key`, keep the one whose `spelling` has the fewest parameters."""
    has_twin = pl.col("key").is_duplicated()
    twins = rows.filter(has_twin)
    parameters = pl.Series(space.parameters(twins["spelling"].to_list()))
    leanest = twins.sort(parameters, "spelling").unique("key", keep="first")
    return pl.concat([rows.filter(~has_twin), leanest]).sort("key")
