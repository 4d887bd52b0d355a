"""Architectures as text: spellings, a `genotypes.py`, official names and GraphML."""

from collections.abc import Iterable, Iterator
from xml.sax.saxutils import escape, quoteattr

import polars as pl

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.spaces import Spaces

_GENOTYPE_FIELDS = ("normal", "normal_concat", "reduce", "reduce_concat")
_GRAPHML_KEYS = (
    ("node", "key", "string"),
    ("node", "space", "string"),
    ("node", "operation", "string"),
    ("edge", "multiplicity", "int"),
)


def spellings_text(cells: pl.DataFrame, spaces: Spaces) -> Iterator[str]:
    return (f"{spelling}\n" for spelling in cells["spelling"])


def official_text(cells: pl.DataFrame, spaces: Spaces) -> Iterator[str]:
    """What the benchmark's own package looks a cell up by: its hash if any, else its spelling."""
    for name, spelling in cells["space", "spelling"].iter_rows():
        hashes = [each.compute for each in spaces.get(name).alias_schemes.values() if each.is_hash]
        yield f"{hashes[0](spelling) if hashes and hashes[0] else spelling}\n"


def genotypes_text(cells: pl.DataFrame, spaces: Spaces) -> Iterator[str]:
    """A module as DARTS's and SGAS's training scripts import it. Names come from the keys."""
    spelling = pl.col("spelling")
    for other in cells.filter(~spelling.str.starts_with("Genotype("))["spelling"]:
        raise NasrepoError(f"{quote(other)} is no genotype. Export it as txt or graphml.")
    has_reduce = cells["spelling"].str.contains("reduce=", literal=True)
    if has_reduce.n_unique() > 1:
        raise NasrepoError("Genotypes of one and of two cells need a file each. Name a --space.")
    fields = " ".join(_GENOTYPE_FIELDS[: 4 if has_reduce.all() else 2])
    yield f'from collections import namedtuple\n\nGenotype = namedtuple("Genotype", "{fields}")\n\n'
    numbered = cells.select("key", pl.int_range(1, pl.len() + 1).over("key").alias("n"), spelling)
    for key, twin, text in numbered.iter_rows():
        yield f"arch_{key}{f'_{twin}' if twin > 1 else ''} = {text}\n"


def graphml_text(graphs: Iterable[tuple[pl.DataFrame, pl.DataFrame]]) -> Iterator[str]:
    """One graph with a component for each architecture, as most programs read only the first.

    networkx would hold them all in memory before it wrote any.
    """
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for owner, name, kind in _GRAPHML_KEYS:
        yield f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for vertices, edges in graphs:
        for key, space, position, operation in vertices.iter_rows():
            data = _data(key=key, space=space, operation=operation)
            yield f"<node id={_node(key, position)}>{data}</node>\n"
        for key, source, target, multiplicity in edges.iter_rows():
            ends = f"source={_node(key, source)} target={_node(key, target)}"
            yield f"<edge {ends}>{_data(multiplicity=multiplicity)}</edge>\n"
    yield "</graph>\n</graphml>\n"


def _node(key: str, position: int) -> str:
    return quoteattr(f"{key}:{position}")


def _data(**values: object) -> str:
    return "".join(f'<data key="{name}">{escape(str(v))}</data>' for name, v in values.items())
