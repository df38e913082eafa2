"""Conversion of any column to text, and of text to results."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

MISSING_WORDS = ["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "\\n", "#n/a", "n/a", "na"]
MISSING_WORDS += ["<na>", "nan", "nat", "none", "null", "tbd", "tba"]
"""Lower-case placeholders for a missing number, time or result. They are valid as ids."""

_WIN_WORDS = ["true", "t", "yes", "y", "1", "1.0", "w", "win", "won", "winner", "victory"]
_LOSS_WORDS = ["false", "f", "no", "n", "0", "0.0", "l", "loss", "lost", "lose", "loser", "defeat"]
_DRAW_WORDS = ["d", "draw", "drawn", "tie", "tied", "0.5"]
_RESULTS = dict.fromkeys(_WIN_WORDS, True) | dict.fromkeys(_LOSS_WORDS + _DRAW_WORDS, False)
_MAX_EXACT_INTEGER = 2**53
MIN_DEDUPLICATED_LENGTH = 200


# Building an expression takes longer than evaluating it on a small file.
@lru_cache(maxsize=1024)
def convert_to_text(name: str, dtype: pl.DataType) -> pl.Expr:
    """Return the column as trimmed text, null where it is empty."""
    column = pl.col(name)
    if dtype.is_integer():
        return column.cast(pl.String)
    if dtype.is_float():
        # pandas and spreadsheets store the id 7 as 7.0.
        is_integer = (column == column.floor()) & (column.abs() < _MAX_EXACT_INTEGER)
        integer = column.cast(pl.Int64, strict=False).cast(pl.String)
        return pl.when(is_integer).then(integer).otherwise(column.fill_nan(None).cast(pl.String))
    if isinstance(dtype, pl.Datetime):
        text = column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
        return text.str.strip_suffix(" 00:00:00")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Object:
        return column.map_batches(_format_objects, pl.String)
    return trim_text(column.cast(pl.String))


def _format_objects(column: pl.Series) -> pl.Series:
    """Database drivers return UUIDs as Python objects."""
    return pl.Series([None if value is None else str(value) for value in column], dtype=pl.String)


def trim_text(text: pl.Expr) -> pl.Expr:
    """Remove surrounding white space, and replace empty text with null."""
    stripped = text.str.strip_chars()
    return pl.when(stripped != "").then(stripped)


def is_present(column: pl.Series) -> pl.Series:
    """Return where `column` holds a value other than a placeholder."""
    text = convert_to_text(column.name, column.dtype).str.to_lowercase()
    return column.to_frame().select(text.is_in(MISSING_WORDS).not_().fill_null(False)).to_series()


def map_distinct(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `convert(column)`, computed once per distinct value if the column is long."""
    if column.dtype == pl.Object or column.len() < MIN_DEDUPLICATED_LENGTH:
        return convert(column).alias(column.name)
    distinct = column.unique().drop_nulls()
    converted = convert(distinct)
    if converted.equals(distinct, check_dtypes=True):
        return column
    return column.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def parse_results(column: pl.Series) -> pl.Series:
    """Return whether each row's side won; false for a draw, and null for any other text."""
    if column.dtype == pl.Boolean:
        return column
    return map_distinct(column, _parse_result_words)


def _parse_result_words(column: pl.Series) -> pl.Series:
    words = [str(value).strip().lower() for value in column.to_list()]
    # Beside W and L, T is a tie.
    results = _RESULTS | {"t": False} if {"w", "l"} & set(words) else _RESULTS
    return pl.Series([results.get(word) for word in words], dtype=pl.Boolean)


def negate_results(text: pl.Expr) -> pl.Expr:
    """Return the opposing side's result. A draw and unrecognized text stay as they are."""
    opposites = dict.fromkeys(_WIN_WORDS, "false") | dict.fromkeys(_LOSS_WORDS, "true")
    word = text.str.to_lowercase()
    is_tie = (word == "t") & word.is_in(["w", "l"]).any()
    return pl.when(is_tie).then(pl.lit("draw")).otherwise(word.replace(opposites))
