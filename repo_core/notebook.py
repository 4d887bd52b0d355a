"""The summaries that objects show of themselves in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import polars as pl

_ROWS_SHOWN = 10


def html_summary(
    title: str, facts: Mapping[str, object], tables: Mapping[str, pl.DataFrame] | None = None
) -> str:
    """Facts that are None, and tables that are empty, are left out. All text is escaped."""
    known = [(name, value) for name, value in facts.items() if value is not None]
    parts = [f"<p><b>{_text(title)}</b></p>", _table(known)]
    for caption, rows in (tables or {}).items():
        if len(rows):
            count = (
                f" (the first {_ROWS_SHOWN} of {len(rows):,})" if len(rows) > _ROWS_SHOWN else ""
            )
            parts += [
                f"<p>{_text(caption)}{count}</p>",
                _table(rows.head(_ROWS_SHOWN).rows(), rows.columns),
            ]
    # Without these classes, Jupyter takes text between dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(rows: Iterable[Sequence[object]], names: Sequence[str] = ()) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "".join(f'<{tag} style="text-align: left">{_text(c)}</{tag}>' for c in cells)

    lines = [line("th", names)] if names else []
    lines += [line("td", row) for row in rows]
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in lines)}</table>"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else escape(str(value))
