"""Random architectures, and the choice among twins."""

import numpy as np
import polars as pl

from nasrepo.repo_core.errors import NasrepoError, require_at_least
from nasrepo.repo_core.graphs.identity import batch_size, identify
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.spaces import Notation, Space

MAX_SAMPLE = 5_000_000
_FRUITLESS_DRAWS = 200_000


def sample_space(
    space: Space, count: int, rng: np.random.Generator, progress: Progress = silent
) -> pl.DataFrame:
    """Spellings and keys of `count` different architectures."""
    require_at_least(1, count=count)
    asked = f"{count:,} architectures were asked for, but"
    if count > (space.n_architectures or count):
        raise NasrepoError(f"{asked} {space.name} has {space.n_architectures:,}.")
    if count > MAX_SAMPLE:
        raise NasrepoError(f"{asked} the limit is {MAX_SAMPLE:,}.")
    found: dict[str, str] = {}
    fruitless = 0
    for batch in space.shuffled(rng, min(2 * count, batch_size(space))):
        before = len(found)
        # Twins are rare in a large space, so the second half of a batch is seldom needed.
        for part in (batch[:count], batch[count:]):
            if len(found) < count:
                for key, spelling in zip(identify(space, part).keys, part, strict=True):
                    found.setdefault(key, spelling)
        progress("Sampling", min(len(found), count), count)
        fruitless = fruitless + len(batch) if len(found) == before else 0
        if len(found) >= count or (fruitless > _FRUITLESS_DRAWS and not space.n_architectures):
            break
    if len(found) < count:
        raise NasrepoError(f"{asked} sampling {space.name} gives only {len(found):,}.")
    return pl.DataFrame({"spelling": list(found.values()), "key": list(found)}).head(count)


def leanest_twins(space: Notation, rows: pl.DataFrame) -> pl.DataFrame:
    """Of the rows that share a `key`, keep the one whose `spelling` has the fewest parameters."""
    has_twin = pl.col("key").is_duplicated()
    twins = rows.filter(has_twin)
    parameters = pl.Series(space.parameters(twins["spelling"].to_list()))
    leanest = twins.sort(parameters, "spelling").unique("key", keep="first")
    return pl.concat([rows.filter(~has_twin), leanest]).sort("key")
