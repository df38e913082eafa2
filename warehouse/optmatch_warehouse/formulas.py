"""The apostrophe that keeps text in a CSV file from being evaluated by a spreadsheet."""

import polars as pl

# Text that only looks escaped is escaped again, so that removing one apostrophe is exact.
_FORMULA = r"'*[=+\-@\t\r\n\u{FF1D}\u{FF0B}\u{FF0D}\u{FF20}]"


def escape_formulas(text: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to each value that a spreadsheet would evaluate."""
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unescape_formulas(text: pl.Expr) -> pl.Expr:
    """Invert `escape_formulas`."""
    return text.str.replace(f"^'({_FORMULA})", "${1}")
