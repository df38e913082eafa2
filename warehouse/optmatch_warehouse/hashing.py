"""Hashes of appearance and stint rows, which do not depend on row or column order."""

import operator
import zlib
from functools import reduce

import polars as pl

_UNHASHED_COLUMNS = {"match_id", "updated_at", "source_path"}
# A sum of up to 4,096 hashes of 51 bits does not overflow.
_HASH_DIVISOR = 2**13


def build_row_hash(rows: pl.DataFrame) -> pl.Expr:
    """Return a hash of the values of each row, for which a null equals an absent column.

    `won` is left out where there is a `score`, so a row has the same hash before and after `won`
    is derived. Columns that start with an underscore are internal and also left out.
    """
    hashes = [pl.repeat(0, pl.len(), dtype=pl.UInt64)]
    for column in rows.iter_columns():
        name = column.name
        if name in _UNHASHED_COLUMNS or name.startswith("_") or column.null_count() == len(column):
            continue
        value = pl.col(name).cast(pl.UInt8) if column.dtype == pl.Boolean else pl.col(name)
        value_hash = value.hash(zlib.crc32(name.encode()))
        if name == "won":
            value_hash = pl.when(value.is_not_null(), pl.col("score").is_null()).then(value_hash)
        elif column.has_nulls():
            value_hash = pl.when(value.is_not_null()).then(value_hash)
        hashes.append(value_hash.fill_null(0))
    return (reduce(operator.xor, hashes).hash() // _HASH_DIVISOR).cast(pl.Int64)


def build_content_hash(row_hash_sum: pl.Expr) -> pl.Expr:
    """Return a match's hash from the sum of its rows' hashes, `match_id` and `updated_at`."""
    content = pl.struct(row_hash_sum.alias("_sum"), "match_id", "updated_at")
    return content.hash().reinterpret(signed=True)
