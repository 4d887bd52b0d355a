"""Refuse a file that loads only as a whole, before it exhausts the machine."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nasrepo.importers.native.base import File
from nasrepo.repo_core.files.json_memory import require_ordinary_json

_GROWTH_OF_JSON = 6
_GROUPS = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """The free memory in bytes, within the job's limit on a cluster or in a container."""
    import psutil

    return min([psutil.virtual_memory().available, *_group_limits()])


def require_memory(file: File, needed: int, advice: str = "") -> None:
    free = free_memory()
    if needed > free:
        raise file.error(
            f"this file loads only as a whole, which needs about {needed / 1e9:.3g} GB of memory, "
            f"and {free / 1e9:.3g} GB are free. {advice or 'Import it on a larger machine'}"
        )


def load_json(file: File, path: Path) -> Any:
    require_memory(file, _GROWTH_OF_JSON * path.stat().st_size)
    within = "" if path == file.path else f"{file.place}, "
    try:
        content = path.read_bytes()
        require_ordinary_json(content)
        return json.loads(content)
    except json.JSONDecodeError as error:
        file.place = f"{within}line {error.lineno}, column {error.colno}"
        raise file.error(f"the JSON is damaged or cut short ({error.msg})") from None
    except UnicodeDecodeError as error:
        file.place = f"{within}byte {error.start:,}"
        raise file.error("the JSON is damaged (it is not text)") from None


def _group_limits() -> Iterator[int]:
    """The limits of this process's control groups, in either version of them."""
    listing = Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents) if controllers in ("", "memory") else ():
            for setting in ("memory.max", "memory.limit_in_bytes"):
                path = _GROUPS / controllers / folder / setting
                if path.exists() and (limit := path.read_text().strip()).isdigit():
                    yield int(limit)
