"""A dataset's card: what it holds, where that came from and on what terms."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.graphs.identity import KEY_SCHEME
from nasrepo.writers.new_files import new_file

UNSTATED = "not stated"
_MARKUP = re.compile(r"[\\`*\[\]<>|&#!~$:@]|(?<![^\W_])_|_(?![^\W_])")
_HASH = (
    "The hash is the SHA-256 of the space, the metric and `per`, each on a line; then a line "
    "`KEY SPELLING` for each row, sorted; then the labels in that order as little-endian doubles."
)


@dataclass(frozen=True)
class Card:
    """A description of a dataset, to publish with it: its content, its sources and their terms.

    Attributes:
        facts: The dataset's name, hash, size and selection, and the range of its labels.
        sources: A row for each import behind its labels: import, lab, source, sha256, licence,
            citation, retracted and n_values.
    """

    facts: dict[str, Any]
    sources: pl.DataFrame

    @property
    def licences(self) -> list[str]:
        """The sources' different licences. A missing one is listed as `not stated`."""
        return sorted(set(self.sources["licence"].fill_null(UNSTATED)))

    @property
    def citations(self) -> list[str]:
        """The sources' different citations."""
        return sorted(set(self.sources["citation"].drop_nulls()))

    def rows(self) -> pl.DataFrame:
        """Give the card as one table.

        Returns:
            The rows of `sources`, each with dataset, hash and n_retracted.

        Example:
            >>> repo.dataset_card("mine").rows()["dataset", "lab"].rows()
            [('mine', 'mylab')]
        """
        facts = (
            pl.lit(self.facts[name]).alias(name) for name in ("dataset", "hash", "n_retracted")
        )
        return self.sources.select(*facts, pl.all())

    def readable_facts(self) -> dict[str, str]:
        """Format the facts for display.

        Returns:
            The text of each fact that has a value, by name.

        Example:
            >>> repo.dataset_card("mine").readable_facts()["higher_is_better"]
            'yes'
        """
        return {name: _text(value) for name, value in self.facts.items() if value is not None}

    def grouped_sources(self) -> pl.DataFrame:
        """Summarise the sources, of which there are many where each training was an import.

        Returns:
            A row for each lab, source, licence and retracted, with n_values and sha256.

        Example:
            >>> repo.dataset_card("mine").grouped_sources()["n_values"].item()
            100
        """
        alike = ["lab", "source", "licence", "retracted"]
        several = pl.format("{} imports", pl.len())
        return self.sources.group_by(alike, maintain_order=True).agg(
            pl.sum("n_values"),
            sha256=pl.when(pl.len() == 1).then(pl.first("sha256")).otherwise(several),
        )

    def markdown(self) -> str:
        """Format the card as a Markdown page.

        Returns:
            The page's text.

        Example:
            >>> repo.dataset_card("mine").markdown().splitlines()[0]
            '# mine'
        """
        facts, sources = self.readable_facts(), self.grouped_sources()
        sources = sources.with_columns(pl.col("licence").fill_null(UNSTATED))
        parts = [f"# {_escaped(facts.pop('dataset'))}"]
        if self.facts["n_retracted"]:
            parts.append(
                f"**{self.facts['n_retracted']:,} of these labels rest on results that were "
                "retracted after the dataset was frozen.**"
            )
        parts += [
            _table(["fact", "value"], list(facts.items())),
            f"A label is the mean of a spelling's runs, then the mean over twins. {_HASH}"
            if self.facts["per"] == "architecture" and not self.facts["is_cost"]
            else f"A label is the mean of a spelling's runs. {_HASH}",
            "## Sources",
            _table(sources.columns, sources.rows()),
            "## Licences",
            "\n".join(f"- {_escaped(each)}" for each in self.licences),
            "## Citations",
            "\n".join(f"- {_escaped(each)}" for each in self.citations or [UNSTATED]),
        ]
        return "\n\n".join(parts) + "\n"

    def save(self, out: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the card to a file.

        Args:
            out: A path that ends in `.md` or `.json`.
            overwrite: Replace the file if it exists.

        Raises:
            NasrepoError: The path has another ending, or the file exists.

        Example:
            >>> repo.dataset_card("mine").save("mine.md")
        """
        path = Path(out).expanduser()
        if path.suffix.lower() == ".json":
            terms = {"licences": self.licences, "citations": self.citations}
            text = json.dumps({**self.facts, **terms, "sources": self.sources.to_dicts()}, indent=2)
        elif path.suffix.lower() == ".md":
            text = self.markdown()
        else:
            raise NasrepoError(f"A card's name must end in .md or .json, unlike {path}.")
        with new_file(path, overwrite) as file:
            file.write(f"{text.rstrip()}\n".encode())


def card_of(origin: frozen_labels.Origin) -> Card:
    dataset, sources = origin.dataset, origin.sources
    labels, selection = dataset.rows["label"], dataset.selection
    facts = {
        "dataset": dataset.name,
        "hash": dataset.hash,
        "space": dataset.space,
        "metric": dataset.metric.name,
        "unit": dataset.metric.unit,
        "higher_is_better": dataset.metric.higher_is_better,
        "is_cost": dataset.metric.is_cost,
        "per": dataset.per,
        "n_rows": len(labels),
        "n_architectures": dataset.rows["key"].n_unique(),
        "min": labels.min(),
        "median": labels.median(),
        "max": labels.max(),
        "labs": sorted(set(sources["lab"])),
        **{field: selection.get(field) for field in ("protocols", "where", "sample", "seed")},
        "key_scheme": KEY_SCHEME,
        **origin.signature,
    }
    return Card(facts, sources)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _escaped(value: Any) -> str:
    """Escape users' text so that Markdown makes no link, image, tag, list or table cell of it."""
    text = _MARKUP.sub(r"\\\g<0>", " ".join(_text(value).split()))
    return re.sub(r"^(\d*)([-+.)])(?= |-|$)", r"\1\\\2", text)


def _table(names: list[str], rows: list[tuple[Any, ...]]) -> str:
    lines = [names, ["---"] * len(names), *([_escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
