"""Text in a CSV file that a spreadsheet would run as a formula.

A leading apostrophe keeps it text. Text that only looks defused gets one too, so that reading
can always take one away.
"""

import polars as pl

_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def defused(text: pl.Expr) -> pl.Expr:
    is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    is_formula = text.str.contains(f"^{_FORMULA}") & ~is_number
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def restored(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "$1")
