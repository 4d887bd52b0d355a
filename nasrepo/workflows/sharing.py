"""Taking in other repositories' results, and checking one's own."""

from nasrepo.repo_core.exchange.pulling import pull
from nasrepo.repo_core.exchange.verifying import verify

__all__ = ["pull", "verify"]
