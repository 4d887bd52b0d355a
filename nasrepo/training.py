"""Training."""

from repo_core.repository import Repository


class TrainingRepository(Repository):
    pass
