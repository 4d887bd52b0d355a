"""Advice in the reader's terms: flags on the command line, and keywords in Python.

Messages are written once, for the command line. In Python, `--unit acc=percent` is then shown as
`units={"acc": "percent"}`, and `nasrepo import` as `repo.import_table`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

SWITCHES = ("bundle", "dry-run", "eager", "existing", "overwrite", "undo")
PAIRS = {"column": "columns", "only": "only", "unit": "units"}
VALUED = (
    *("accept", "also", "batch", "data-dir", "dataset", "device", "edges", "encoding", "epochs"),
    *("file", "folds", "format", "lab", "login", "map", "metric", "mirror", "model", "operations"),
    *("oracle", "out", "password-file", "protocol", "query", "ray", "recipe", "replaces"),
    *("sample", "sheet", "skip", "space", "split", "task", "test", "timeout", "top", "train"),
    *("train-size", "tuples", "where"),
)
CALLS = {
    "db upgrade": "repo.upgrade()",
    "export --bundle": "repo.export(file, bundle=True)",
    "fit": "repo.fit",
    "import": "repo.import_table",
    "lab add": "repo.add_lab",
    "log": "repo.log",
    "metric add": "repo.add_metric",
    "retract --undo": "repo.retract(..., undo=True)",
    "search create": "repo.create_search",
    "train": "repo.train",
    "verify": "repo.verify",
}
_PHRASES = {
    r"nasrepo --db .+ db upgrade": "repo.upgrade()",
    r"`nasrepo search cancel .+ STEP`": "`repo.cancel(name, step)`",
    r"with --db, before the command, as in `nasrepo --db URL top`": "in `nasrepo.open`",
    r"--db (postgresql://[\w@/]+)": r'`nasrepo.open("\1")`',
    r"with --db\b": "in `nasrepo.open`",
    r" or `nasrepo demo`": "",
    r"same command\b": "same call",
}
# What follows a flag is its value only if it cannot be the sentence's next word.
_VALUE = r"""(?:'[^'\n]*'|(?:auto|all|official)\b|(?=\S*(?:[A-Z0-9]|[-=:._]\w))\S*[\w%])"""
_ADVICE = re.compile(
    r"""(?P<quoted>(?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w))"""
    r"|`nasrepo (?P<command>[a-z -]+)`"
    rf"|(?<![^\s(])--(?P<flag>[a-z-]+)(?P<values> (?!--|\(){_VALUE}(?: --(?P=flag) {_VALUE})*)?"
)
_BETWEEN_KEYWORDS = re.compile(r"` `(?=\w+=)")

_is_command_line = False


@contextmanager
def command_line_wording() -> Iterator[None]:
    """Keep messages as they are written, while a command runs."""
    global _is_command_line
    before, _is_command_line = _is_command_line, True
    try:
        yield
    finally:
        _is_command_line = before


def worded(message: str) -> str:
    """The message for its reader. Users' text in quotes stays as it is."""
    if _is_command_line:
        return message
    for phrase, python in _PHRASES.items():
        message = re.sub(phrase, python, message)
    return _BETWEEN_KEYWORDS.sub(", ", _ADVICE.sub(_in_python, message))


def _in_python(found: re.Match[str]) -> str:
    flag, values = found["flag"], found["values"] or ""
    if found["command"] in CALLS:
        return f"`{CALLS[found['command']]}`"
    if flag in SWITCHES:
        return f"`{flag.replace('-', '_')}=True`{values}"
    if flag not in (*PAIRS, *VALUED):
        return found[0]
    keyword = PAIRS.get(flag, flag.replace("-", "_"))
    texts = [_unquoted(each.strip()) for each in values.split(f" --{flag} ") if each]
    if not texts or (flag in PAIRS and not all("=" in each for each in texts)):
        return f"`{keyword}=`{values}"
    value: object = texts if texts[1:] else texts[0]
    if flag in PAIRS:
        value = dict(each.rsplit("=", 1) for each in texts)
    return f"`{keyword}={json.dumps(value, ensure_ascii=False)}`"


def _unquoted(value: str) -> str:
    return value[1:-1] if value[0] == value[-1] == "'" else value


def counted(number: int, noun: str) -> str:
    """`1 run` or `2,000 runs`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
