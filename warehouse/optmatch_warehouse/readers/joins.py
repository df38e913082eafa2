"""The join of a mapping's two tables."""

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.results import PATH_COLUMN, REASON_COLUMN
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.readers.text import convert_to_text
from optmatch_warehouse.settings import Join


def join_tables(left: Table, right_tables: list[Table], join: Join) -> Table:
    """Return one row per pair of rows with equal keys. A `left` row with none gets a reason.

    Raises:
        OptMatchError: a table lacks a key column.
    """
    right_on = join.right_on or join.on
    right = pl.concat(
        [table.frame.with_columns(_key=_build_key(table, right_on)) for table in right_tables],
        how="diagonal_relaxed",
    )
    frame = left.frame.with_columns(_key=_build_key(left, join.on))
    added_names = [name for name in right.columns if name not in frame and name != REASON_COLUMN]
    right_reason = pl.col(REASON_COLUMN) if REASON_COLUMN in right else pl.lit(None, pl.String)
    right = right.select("_key", *added_names, _right_reason=right_reason, _has_match=True)
    frame = frame.join(
        right.unique(maintain_order=True), "_key", "left", maintain_order="left_right"
    )
    reasons = [
        pl.col(r"^_(right_)?reason$"),
        pl.when(pl.col("_has_match").is_null()).then(
            pl.lit(f"{join.files} has no row with this {', '.join(right_on)}")
        ),
    ]
    frame = frame.with_columns(pl.coalesce(reasons).alias(REASON_COLUMN))
    headers = {name: header for table in right_tables for name, header in table.headers.items()}
    frame = frame.drop("_key", "_right_reason", "_has_match")
    return Table(frame, headers | left.headers, left.delimiter)


def find_unjoined_keys(left_tables: list[Table], right: Table, join: Join) -> pl.DataFrame:
    """Return a rejected record for each key of `right` that none of `left_tables` has."""
    right_on = join.right_on or join.on
    keys = right.frame.select(source_path=PATH_COLUMN, match_id=_build_key(right, right_on))
    for table in left_tables:
        left_keys = table.frame.select(match_id=_build_key(table, join.on))
        keys = keys.join(left_keys, "match_id", "anti", maintain_order="left")
    reason = pl.lit(f"no joined table has a row with this {', '.join(join.on)}")
    return keys.unique(maintain_order=True).with_columns(reason=reason, is_unplayed=True)


def has_columns(table: Table, headers: list[str]) -> bool:
    """Return whether `table` has all the columns `headers`."""
    return all(normalize_name(header) in table.frame for header in headers)


def _build_key(table: Table, headers: list[str]) -> pl.Expr:
    if not has_columns(table, headers):
        raise OptMatchError(f"a joined table lacks the key columns {', '.join(headers)}")
    names = map(normalize_name, headers)
    parts = [convert_to_text(name, table.frame.schema[name]) for name in names]
    return pl.concat_str(parts, separator="|")
