"""What an import tells its user."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ImportSummary:
    source: str
    id: str
    space: str
    rows_read: int
    new_architectures: int
    twins_merged: int
    """New spellings of an architecture that already had one."""
    runs_added: int
    values_added: int
    failed_runs: int
    """Of the source's runs, those that are stored as failed."""
    rows_left_out: int
    """Unfinished runs, and rows that sum up others."""
    already_imported: bool
    replaced: list[str]
    """The ids of the imports that were retracted in its favour."""
    protocols: list[str]
    columns_read: dict[str, str]
    columns_unread: list[str]
    remarks: list[str]
    """What the source holds that its curator should know, a sentence each."""
    map_draft: str = field(repr=False)
    """Empty for a benchmark's own file, which needs no map."""
