"""The architectures that a table's rows name."""

from collections.abc import Iterator, Mapping

import polars as pl

from nasrepo.importers.columns.layout import Layout
from nasrepo.importers.columns.tuples import Indexes, hinted
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import SpellingError
from nasrepo.repo_core.graphs.identity import Architectures, identify
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces.chains import ChainSpace


def identified(
    layout: Layout, problems: Problems, progress: Progress, carried: Mapping[str, int] | None = None
) -> Iterator[tuple[pl.DataFrame, Architectures]]:
    """Each batch of a table's text, with any `carried` columns, and the architectures it names."""
    indexes = indexes_of(layout)
    for batch in layout.batches(progress, problems, carried):
        found = architectures(layout, batch, indexes, problems)
        problems.raise_if_any()
        if found:
            yield batch, found
    problems.raise_if_any()


def indexes_of(layout: Layout) -> Indexes:
    """The check that tells cells from indexes, for a table whose cells may be bare numbers."""
    places = len(layout.order.edges) if layout.order else 0
    if isinstance(layout.space, ChainSpace) and layout.space.has_digits:
        places = layout.space.layers or 0
    return Indexes(layout.spelling_header, places)


def architectures(
    layout: Layout, batch: pl.DataFrame, indexes: Indexes, problems: Problems
) -> Architectures | None:
    """Identify a batch's cells. None if it is empty, or if any is added to `problems`."""
    texts = batch.select(layout.spellings).to_series().to_list()
    causes = indexes.causes(texts)
    for index, text in enumerate(texts if layout.order else ()):
        try:
            texts[index] = layout.order and layout.order.spell(layout.space, text)
        except ValueError as error:
            causes[index] = str(error)
    try:
        found = identify(layout.space, texts) if texts else None
    except SpellingError as error:
        header = layout.spelling_header
        causes = {at: hinted(why, texts[at], header) for at, why in error.problems.items()} | causes
    for index, cause in causes.items():
        problems.add(batch["line"][index], cause)
    return None if causes else found
