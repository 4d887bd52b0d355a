"""The forms in which Python users pass arguments, reduced to one form each."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol

from nasrepo.repo_core.errors import NasrepoError, quote

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
"""One name, or several."""


class HasSpelling(Protocol):
    @property
    def spelling(self) -> str | None: ...


Arch = str | tuple[Any, ...] | HasSpelling
"""Text that names an architecture, a `Genotype` namedtuple, or an object with a `spelling`."""


def listed(value: Any) -> list[Any]:
    """The items of a keyword that takes nothing, one value or several."""
    if value is None:
        return []
    return list(value) if is_several(value) else [value]


def is_several(value: object) -> bool:
    """Whether it is a list, set, array, series or generator, but no text, table or genotype."""
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    is_table = hasattr(value, "columns")
    return not (is_one or is_table or is_genotype(value))


def is_genotype(value: object) -> bool:
    """Whether it is a namedtuple such as DARTS's and SGAS's code defines."""
    return isinstance(value, tuple) and "normal" in getattr(value, "_fields", ())


def arch_text(arch: Arch) -> str:
    """The text that stands for one architecture."""
    if isinstance(arch, tuple) and is_genotype(arch):
        fields = zip(arch._fields, arch, strict=True)  # type: ignore[attr-defined]
        return f"Genotype({', '.join(f'{name}={_plain(each)!r}' for name, each in fields)})"
    text = getattr(arch, "spelling", arch)
    if not isinstance(text, str):
        raise NasrepoError(
            f"{quote(arch)} names no architecture. Give a spelling, a key or a Genotype."
        )
    return str(text)


def arch_texts(archs: Iterable[Arch | Iterable[Arch]]) -> list[str]:
    """The texts of `*archs`, each of which is one architecture or a list of them."""
    return [arch_text(arch) for each in archs for arch in listed(each)]


def _plain(value: Any) -> Any:
    """Convert ranges and NumPy's or torch's types, whose `repr` is not a literal, to lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | Integral) or not isinstance(value, Iterable):
        return value
    return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
