"""The folder for what can be fetched or made again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache() -> Path:
    return Path(os.environ.get("NASREPO_CACHE") or user_cache_path("nasrepo")).expanduser()
