"""Running what a page of the docs tells its reader to type."""

import re
from pathlib import Path

from tests.conftest import Shell
from tests.support.samples import ROOT


def page(name, section=None):
    text = (ROOT / "docs" / name).read_text()
    return text if section is None else text.split(f"\n## {section}\n")[1].split("\n## ")[0]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def type_in(block):
    """What each of its commands prints."""
    printed = []
    for line in block.replace("\\\n", "").splitlines():
        program, _, rest = line.partition(" ")
        assert program == "nasrepo"
        arguments, _, file = rest.partition(" > ")
        printed.append(Shell(None)(arguments).stdout)
        if file:
            Path(file).write_text(printed[-1])
    return printed
