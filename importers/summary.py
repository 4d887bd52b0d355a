"""What an import tells its user."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ImportSummary:
    """What an import read, what it added, and what it left out.

    Attributes:
        source: The name of the file, or `data frame`.
        id: The import's id, which `replaces` and `retract` take.
        space: The search space of its architectures.
        rows_read: The number of rows or records that were read.
        new_architectures: How many of its architectures the repository did not have.
        twins_merged: The number of new spellings of an architecture that already had one.
        runs_added: The number of runs that were not stored yet.
        values_added: The number of values that were not stored yet.
        failed_runs: How many of the source's runs are stored as failed.
        rows_left_out: The number of unfinished runs, and of rows that sum up other rows.
        already_imported: Whether this very import was already stored, so that nothing was added.
        replaced: The ids of the imports that were retracted in its favour.
        protocols: The names of its results' protocols.
        columns_read: For each column of values, its metric and the unit in which it was read.
        columns_unread: The columns that were not read.
        remarks: What its curator should know about the source, a sentence each.
        map_draft: The text of a map file that reads the table in the same way, with guesses at
            the unread columns. It is empty for a benchmark's own file, which needs no map.
    """

    source: str
    id: str
    space: str
    rows_read: int
    new_architectures: int
    twins_merged: int
    runs_added: int
    values_added: int
    failed_runs: int
    rows_left_out: int
    already_imported: bool
    replaced: list[str]
    protocols: list[str]
    columns_read: dict[str, str]
    columns_unread: list[str]
    remarks: list[str]
    map_draft: str = field(repr=False)
