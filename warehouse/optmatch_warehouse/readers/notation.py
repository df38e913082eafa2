"""Recognition of values whose meaning does not depend on the rest of their column.

The parsers infer four things from a whole column: the order of day and month, whether `7.0` is the
id 7, whether `T` is a tie, and whether text holds numbers and with which decimal separator.
"""

import polars as pl

from optmatch_warehouse.readers.match_log import ID_COLUMNS, TIME_COLUMNS
from optmatch_warehouse.readers.numbers import NUMBER_START
from optmatch_warehouse.readers.results import PATH_COLUMN, REASON_COLUMN
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA


def is_plain_notation(frame: pl.DataFrame) -> bool:
    """Return whether the text columns of a match log need none of those inferences."""
    return all(_is_plain_column(column) for column in frame if not column.dtype.is_numeric())


def _is_plain_column(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return not isinstance(column.dtype, pl.Categorical | pl.Enum)
    if column.name in TIME_COLUMNS:
        return column.str.contains(r"^(\d{4}-|\d+$)").all()
    if column.name in ID_COLUMNS:
        return not column.str.contains(r"\.0\s*$").any()
    if column.name == "won":
        return not column.str.contains(r"(?i)^\s*t\s*$").any()
    if column.name != "score" and column.name in (*APPEARANCE_SCHEMA, PATH_COLUMN, REASON_COLUMN):
        return True
    numbers = column.cast(pl.Float64, strict=False)
    return (
        numbers.is_finite().sum() == column.count() or not column.str.contains(NUMBER_START).any()
    )
