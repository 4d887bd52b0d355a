"""Work across labs."""

from repo_core.repository import Repository


class SharedRepository(Repository):
    pass
