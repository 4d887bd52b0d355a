"""A user's own `predictors.py` or `importers/` would be imported in place of ours."""

from importlib.util import find_spec
from pathlib import Path

_PARTS = (
    "importers",
    "network_trainer",
    "predictors",
    "repo_core",
    "repo_reports",
    "search_driver",
)


def refuse_clashes() -> None:
    home = Path(__file__).resolve().parents[1]
    for name in _PARTS:
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            theirs = Path(spec.origin).parent if spec.submodule_search_locations else spec.origin
            raise ImportError(
                f"{theirs} hides nasrepo's own package `{name}`. Rename it, or run from elsewhere."
            )
