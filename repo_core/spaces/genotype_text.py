"""The text of a DARTS or SGAS genotype. It is read as a syntax tree, and never run."""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any

from nasrepo.repo_core.errors import quote

MAX_CHARACTERS = 20_000
FIELDS = ("normal", "normal_concat", "reduce", "reduce_concat")

_LONGEST_RANGE = 256
_DEEPEST = 5
# What stands before the call in a source file or a log: `DARTS_V2 = genotypes.`
_LEAD = re.compile(r"""(?:[^()=\n]*=)?\s*(?:\w+\.)?(?=genotype\s*\()""", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ")
_CONVERSIONS = {"list": list, "tuple": list, "int32": int, "int64": int, "str_": str}

_PAIR = re.compile(r"\('(\w+)', ([0-9]{1,3})\)")
_PAIRS = r"\[((?:\('\w+', [0-9]{1,3}\)(?:, )?)+)\]"
_STATES = r"\[([0-9]{1,3}(?:, [0-9]{1,3})*)\]"
_PRINTED = re.compile(
    rf"Genotype\(normal={_PAIRS}, normal_concat={_STATES}"
    rf"(?:, reduce={_PAIRS}, reduce_concat={_STATES})?\)"
)


def spell_fields(fields: Mapping[str, Any]) -> str:
    """The text of a genotype whose fields are lists of pairs and lists of states."""
    return f"Genotype({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


def read_fields(text: str) -> dict[str, Any]:
    """A genotype's fields, as nested sequences of text and integers."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"the genotype has {len(text):,} characters; at most {MAX_CHARACTERS:,} are read"
        )
    # Searches read their own printed form by the million, and a syntax tree is slow.
    if printed := _PRINTED.fullmatch(text):
        return {
            field: list(map(int, value.split(",")))
            if field.endswith("_concat")
            else [(name, int(source)) for name, source in _PAIR.findall(value)]
            for field, value in zip(FIELDS, printed.groups(), strict=True)
            if value
        }

    fields = {}
    for name, node in _arguments(text):
        if name not in FIELDS:
            raise ValueError(f"{quote(name)} is not a field of a genotype ({', '.join(FIELDS)})")
        if name in fields:
            raise ValueError(f"the genotype gives {name} twice")
        fields[name] = _data(node, name, 0)
    return fields


def _arguments(text: str) -> list[tuple[Any, ast.expr]]:
    source = text.translate(_TYPOGRAPHY).strip()
    if source[:1] in ("'", '"') and source.endswith(source[0]):
        source = source[1:-1]
    lead = _LEAD.match(source)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source[lead.end() if lead else 0 :], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        tree, cause = None, f" ({error.msg})" if lead and isinstance(error, SyntaxError) else ""
    else:
        cause = ""
    match tree:
        case ast.Call(func=ast.Name(), args=args, keywords=named) if lead and len(args) <= 4:
            return [*zip(FIELDS, args, strict=False), *((each.arg, each.value) for each in named)]
        case ast.Dict(keys=keys, values=values):
            return list(zip((getattr(key, "value", key) for key in keys), values, strict=True))
    raise ValueError(
        f"{quote(text)} is not a genotype{cause}: write "
        "Genotype(normal=[('OPERATION', 0), ('OPERATION', 1), ...], normal_concat=[...], ...)"
    )


def _data(node: ast.expr, field: str, depth: int) -> Any:
    match node:
        case _ if depth > _DEEPEST:
            pass
        case ast.Constant(value=str() | int() as value) if not isinstance(value, bool):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_data(item, field, depth + 1) for item in items]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=args, keywords=[]):
            values = [_data(each, field, depth + 1) for each in args]
            small = all(isinstance(each, int) and each <= _LONGEST_RANGE for each in values)
            if name == "range" and small and len(values) in (1, 2):
                return list(range(*values))
            # NumPy 2 prints its numbers as `np.int64(0)`, and search logs are full of them.
            if [type(each) for each in values] == [_CONVERSIONS.get(name)]:
                return values[0]
    raise ValueError(
        f"the genotype's {field} may hold only quoted operations, states from 0, lists and "
        "range(FROM, TO); code is never run"
    )
