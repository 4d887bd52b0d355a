"""Finding a script's answer among all that it printed."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from math import isclose
from typing import Any

from nasrepo.importers.statuses import STATUS_FIELDS

_LONGEST_LITERAL, _MAX_LINES = 200_000, 20_000
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Alone on its line, or straight after a progress bar that did not end its own.
_NUMBER = re.compile(
    r"""(?: .* (?: %\| | \d/\d+\ \[ | \u2501 ) .* (?: \] | \d[mu]?s | /step ) )? \s*
        (?: (?: tensor | array | np\.float\d+ ) \( )?
        (?P<number> [-+]? (?: (?: \d+\.?\d* | \.\d+ ) (?: e[-+]?\d{1,3} )? (?: \ ?% )?
                            | nan | inf(?:inity)? ) )
        (?: (?: ,\ \w+=.* )? \) )?""",
    re.IGNORECASE | re.VERBOSE,
)
_FIELD = re.compile(r"""["']([^"']{1,200})["']\s*:""")
_NUMPY = re.compile(r"\b(?:np|numpy)\.(?:float|int)\d+\(([^()]*)\)")
_IN_WORDS = re.compile(r"(?<!best.)\b(?:val|final)\w*[ _-]?acc\w*\W{1,4}(\d*\.\d+)", re.IGNORECASE)
_OF_THE_RESULT = re.compile(r"acc|result|value|score|answer|final", re.IGNORECASE)

IsAnswer = Callable[[str], bool]


def last_answer(output: str, is_answer: IsAnswer) -> dict[str, Any] | None:
    """The last object with a field that `is_answer`, or the last bare number if that is later.

    A whole number, such as a count of seconds, is the answer only if nothing else is.

    Raises:
        ValueError: With the last answer, if it cannot be read. No earlier one stands in for it.
    """
    lines = [line.rstrip() for line in _ESCAPE.sub("", output).splitlines() if line.strip()]
    ending: dict[str, Any] = {}
    whole: dict[str, Any] = {}
    in_words = None
    for text, before in pairwise(chain(_from_the_end(lines), [""])):
        found: dict[str, Any] = {}
        if len(text) < 1000 and (match := _NUMBER.fullmatch(text)):
            number = match["number"]
            found = {"value": number if "%" in number else float(number)}
            is_labelled_otherwise = before.endswith(":") and not _OF_THE_RESULT.search(before)
            if number.lstrip("+-").isdigit() or is_labelled_otherwise:
                whole, found = whole or found, {}
        elif "{" in text and any(map(is_answer, _FIELD.findall(text))):
            found = _answer_in(text, is_answer)
        if any(is_answer(name) and name not in STATUS_FIELDS for name in found):
            if in_words and not _has_figure(found, float(in_words[1])):
                raise ValueError(in_words.string)
            return found | ending
        # A line that has only a status is about the answer before it.
        ending = {name: found[name] for name in STATUS_FIELDS if name in found} | ending
        in_words = in_words or _IN_WORDS.search(text[:1000])
    return whole | ending or None


def _answer_in(text: str, is_answer: IsAnswer) -> dict[str, Any]:
    """The line's last object, or the one inside it that has the answer's fields."""
    last = re.split(r"(?<=\})\s*(?=\{)", text[text.index("{") :])[-1]
    found = _object(last) or _object(text[text.index("{") :])
    if found is None:
        raise ValueError(text)
    inner = [
        each
        for each in found.values()
        if isinstance(each, dict) and any(is_answer(name) and name != "value" for name in each)
    ]
    has_own = any(is_answer(name) and name not in STATUS_FIELDS for name in found)
    return found | inner[0] if len(inner) == 1 and not has_own else found


def _has_figure(answer: dict[str, Any], figure: float) -> bool:
    """Whether a log's rounded accuracy, in either unit, only repeats one of the answer's."""
    values = [each[-1] if isinstance(each, list) and each else each for each in answer.values()]
    return any(
        isclose(figure, scale * value, rel_tol=0.01)
        for value in values
        if isinstance(value, int | float) and abs(value) <= 100
        for scale in (0.01, 1, 100)
    )


def _from_the_end(lines: list[str]) -> Iterator[str]:
    """Each line, but an object that is printed over several as one."""
    at, may_open = len(lines), True
    while at:
        at = start = at - 1
        unopened = lines[at].count("}") - lines[at].count("{")
        while may_open and unopened > 0 and start > max(at - _MAX_LINES, 0):
            start -= 1
            unopened -= lines[start].count("{") - lines[start].count("}")
        if unopened > 0:  # a stray brace in a log
            may_open = False
        elif start < at and lines[start].endswith(("{", "[", ",")):
            yield " ".join(lines[start : at + 1])
            at = start
            continue
        yield lines[at]


def _object(text: str) -> dict[Any, Any] | None:
    """The JSON object, or the printed Python dictionary, that the text starts with."""
    try:
        return json.JSONDecoder().raw_decode(text)[0]
    except (ValueError, RecursionError):
        literal = _NUMPY.sub(r"\1", text[: text.rfind("}") + 1][:_LONGEST_LITERAL])
    try:
        found = ast.literal_eval(re.sub(r"(?<=[\s\[])(-?(?:nan|inf))(?=[,\]}])", r"'\1'", literal))
        # As JSON would have given it: it is stored so.
        return json.loads(json.dumps(found)) if isinstance(found, dict) else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
