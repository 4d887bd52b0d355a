"""Questions about the whole repository."""

from repo_core.repository import Repository


class AnalysedRepository(Repository):
    pass
