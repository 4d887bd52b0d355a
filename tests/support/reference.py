"""The public API's members, and docs/reference.md. Rewrite it: python -m tests.support.reference"""

import inspect
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from docstring_parser import Docstring, DocstringStyle, parse

import nasrepo
from tests.support.samples import ROOT

PAGE = ROOT / "docs" / "reference.md"
SETUP = """\
import numpy as np
import polars as pl

import nasrepo

repo = nasrepo.open("lab.db")
repo.import_table("results.csv", lab="mylab", task="cifar10")
repo.create_dataset("mine", metric="valid_accuracy")
repo.create_search("next", lab="mylab")
repo.fit("mine", model="giaug-forest", out="forest.model")
"""
NAMES = """\
model = nasrepo.load_model("forest.model")
CELL = "|none~0|+|none~0|none~1|+|nor_conv_3x3~0|none~1|none~2|"
TWIN = "|nor_conv_3x3~0|+|none~0|none~1|+|none~0|skip_connect~1|none~2|"
"""
_OPENING = f"""\
# Python reference

This page is generated from the docstrings. [The Python guide](python.md) is the place to start.

The tests run every example, after the lines below. `results.csv` has the columns `arch`,
`valid_accuracy` and `params` for 100 NAS-Bench-201 cells, and `more.csv` for 20 others.
`macro.toml` is [a lab's own space](spaces/macro.toml), and `server` is a repository on PostgreSQL.

```python
{SETUP}{NAMES}```
"""
_SECTIONS = {
    "Functions": inspect.isfunction,
    "The repository": lambda each: each is nasrepo.Repository,
    "Errors": lambda each: isinstance(each, type) and issubclass(each, Exception),
    "Other classes": inspect.isclass,
}


class Member(NamedTuple):
    name: str
    value: Any

    @property
    def doc(self) -> Docstring:
        own = self.value.__doc__ if inspect.isclass(self.value) else inspect.getdoc(self.value)
        return parse(own or "", DocstringStyle.GOOGLE)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        found = inspect.signature(self.value).parameters.values()
        return [each for each in found if each.name not in ("self", "cls")]


def members() -> Iterator[Member]:
    """Each exported name, followed by a class's public methods and properties."""
    for name in nasrepo.__all__:
        value = getattr(nasrepo, name)
        yield Member(name, value)
        # What a class inherits from another exported one is listed there.
        ours = [
            each
            for each in getattr(value, "__mro__", ())
            if each.__module__.startswith("nasrepo")
            and (each is value or each.__name__ not in nasrepo.__all__)
        ]
        for attribute in dict.fromkeys(each for c in ours for each in vars(c)):
            found = inspect.getattr_static(value, attribute)
            found = getattr(found, "__func__", found)
            is_member = inspect.isfunction(found) or isinstance(found, property | cached_property)
            is_field = attribute in getattr(value, "__dataclass_fields__", ())
            if is_member and not is_field and not attribute.startswith("_"):
                yield Member(f"{name}.{attribute}", found)


def page() -> str:
    sections: dict[str, list[Member]] = {title: [] for title in _SECTIONS}
    for member in members():
        exported = getattr(nasrepo, member.name.partition(".")[0])
        sections[next(title for title, fits in _SECTIONS.items() if fits(exported))].append(member)
    parts = [_OPENING.rstrip()]
    for title, own in sections.items():
        links = (f"[{m.name}](#{m.name.lower().replace('.', '')})" for m in own)
        listed = [
            k for k, m in zip(links, own, strict=True) if "." not in m.name or title[0] == "T"
        ]
        parts += [f"## {title}", ",\n".join(listed), *(p for each in own for p in _entry(each))]
    return "\n\n".join(parts) + "\n"


def _entry(member: Member) -> Iterator[str]:
    doc = member.doc
    yield f"{'####' if '.' in member.name else '###'} {member.name}"
    if inspect.isfunction(member.value):
        yield f"```python\n{_signature(member)}\n```"
    elif inspect.isclass(member.value) and member.value.__base__.__name__ in nasrepo.__all__:
        yield f"A kind of `{member.value.__base__.__name__}`."
    yield from filter(None, (doc.short_description, doc.long_description))
    for kind, heading in (("param", "parameter"), ("attribute", "attribute")):
        if own := [each for each in doc.params if each.args[0] == kind]:
            rows = (f"| `{each.arg_name}` | {_line(each.description)} |" for each in own)
            yield "\n".join([f"| {heading} | meaning |", "|---|---|", *rows])
    if doc.returns:
        yield f"**{'Yields' if doc.returns.is_generator else 'Returns'}:** {returned(member)}"
    if doc.raises:
        yield "**Raises:**"
        yield "\n".join(f"- `{each.type_name}`: {_line(each.description)}" for each in doc.raises)
    for example in doc.examples:
        yield f"```pycon\n{example.description}\n```"


def returned(member: Member) -> str:
    """From the text, as the parser takes a first word before a colon for a type."""
    text = inspect.getdoc(member.value) or ""
    section = text.partition("\nYields:\n" if "\nYields:\n" in text else "\nReturns:\n")[2]
    return _line(section.partition("\n\n")[0])


def _signature(member: Member) -> str:
    plain = [each.replace(annotation=each.empty) for each in member.parameters]
    lines = [f"{member.name.rpartition('.')[2]}("]
    for word in str(inspect.Signature(plain))[1:].split(" "):
        if len(lines[-1]) + len(word) > 96:
            lines.append("    ")
        lines[-1] += f"{word} "
    return "\n".join(map(str.rstrip, lines))


def _line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
